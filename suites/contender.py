"""Times a user's kernel in a benchmark, after checking it. A worker loads this as a framework."""

import os
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

from reference.optimizers.protocol import Ability, Setup
from reference.workload import Contender, UnavailableError, Workload, of_optimizer
from suites import catalogue
from suites.check.factory import Factory
from suites.check.in_process import check_factory
from suites.core.spec import Spec
from suites.users import load_function

#: The environment variable that tells the worker which factory to load.
VARIABLE = "SAMESTEP_CONTENDER"
#: The version that is reported for a user's kernel.
VERSION = "unknown"


@cache
def _factory() -> Callable[..., Any]:
    return load_function(os.environ[VARIABLE])


def configure(threads: int) -> None:
    _factory()
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(threads)


@cache
def _fault(op: str, dtype: str, settings: tuple[tuple[str, object], ...]) -> str:
    """A benchmark gives every setting, so the kernel's own defaults do not matter."""
    answer = check_factory(_factory(), op, dict(settings), dtype=dtype, accept=["defaults"])
    return "" if answer.conforms else f"{answer.detail} Cause: {answer.cause or 'unknown'}"


def _timed(workload: Workload, mode: str) -> Contender:
    if workload.rows or workload.dead_units or workload.dtype != "float32":
        raise UnavailableError("a contender is timed only on dense float32 gradients and new state")
    given = {**workload.args, **workload.slots}
    if fault := _fault(workload.op, workload.dtype, tuple(given.items())):
        raise ValueError(f"it does not pass samestep check, so it was not timed. {fault}")
    kernel = Factory(_factory(), Spec.of_kernel(workload.op), given, workload.dtype)
    if len(workload.shapes) > 1 and Ability.SEVERAL_TENSORS in kernel.cannot:
        raise UnavailableError(f"it cannot {Ability.SEVERAL_TENSORS.value}")
    return of_optimizer(workload, kernel.start(Setup(workload.params())).inner)


CONTENDERS = {op.bench.driver: _timed for op in catalogue.OPS.values() if op.bench}
