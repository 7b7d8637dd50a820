"""optax. It is only a peer in the benchmarks, and the reference of no op."""

from __future__ import annotations

import os
from importlib.metadata import version
from typing import Any

VERSION = f"{version('optax')}, on JAX {version('jax')}"


def configure(threads: int) -> None:
    """JAX takes as many threads as the process has cores."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])


def inventory() -> list[str]:
    return []


STEPPERS: dict[str, Any] = {}
