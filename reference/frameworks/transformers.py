"""Hugging Face's schedules and its Adafactor, on torch."""

from __future__ import annotations

import re
from typing import Any

import torch
import transformers
from transformers import optimization

from reference.case import Case, Stepper, resolve
from reference.drivers.optimizers import TorchStepper
from reference.drivers.schedulers import HuggingFaceScheduler
from reference.frameworks import torch as on_torch
from reference.optimizers.torch import TorchAdapter
from reference.workload import OF_A_CASE, Contender, OfACase, Workload, of_optimizer

VERSION = transformers.__version__

configure = on_torch.configure


def inventory() -> list[str]:
    names = [name for name in vars(optimization) if re.fullmatch(r"get_\w*schedule(_\w+)?", name)]
    return [f"transformers.{name}" for name in ("Adafactor", "GreedyLR", *names)]


def _scheduler(case: Case) -> Stepper:
    return HuggingFaceScheduler(case, torch, lambda: torch.zeros(1), optimization)


STEPPERS: dict[str, Any] = {
    "transformers.optimizer": lambda case: TorchStepper(case, optimization, TorchAdapter),
    "transformers.scheduler": _scheduler,
    "source": lambda case: on_torch.program(case, transformers=optimization),
}


def _timed_optimizer(workload: Workload, mode: str) -> Contender:
    return of_optimizer(
        workload, TorchAdapter(workload.setup(), resolve(optimization, workload.op))
    )


CONTENDERS = {
    "transformers.optimizer": _timed_optimizer,
    OF_A_CASE: lambda workload, mode: OfACase(workload, _scheduler),
}
