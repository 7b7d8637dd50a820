"""optax. It is only a peer in the benchmarks, and the reference of no op."""

from __future__ import annotations

import os
from importlib.metadata import version
from typing import Any

import jax

VERSION = f"{version('optax')}, on JAX {version('jax')}"


def configure(threads: int) -> None:
    """JAX takes as many threads as the process has cores.

    It reads its way of dispatch once, so one process cannot time both. A step that is awaited is
    faster inline: on two cores, the best times of Adam's at 1e3, 1e5, 1e6 and 2.5e7 elements were
    0.95, 0.63, 0.83 and 0.99 of those with asynchronous dispatch.
    """
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])


def inventory() -> list[str]:
    return []


STEPPERS: dict[str, Any] = {}
