"""Paddle 3. It crashes in a process that has imported TensorFlow."""

from __future__ import annotations

from typing import Any

import paddle

from reference.adapters import subclasses
from reference.drivers.schedulers import PaddleScheduler

VERSION = paddle.__version__


def configure(threads: int) -> None:
    paddle.base.core.set_num_threads(threads)


def inventory() -> list[str]:
    optimizer = paddle.optimizer
    return [
        *subclasses("paddle.optimizer", optimizer, optimizer.Optimizer),
        *subclasses("paddle.optimizer.lr", optimizer.lr, optimizer.lr.LRScheduler),
    ]


STEPPERS: dict[str, Any] = {"paddle.scheduler": lambda case: PaddleScheduler(case, paddle)}
CONTENDERS: dict[str, Any] = {}
