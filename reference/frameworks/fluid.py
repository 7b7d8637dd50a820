"""The ``fluid`` API of Paddle 1.8, which needs Python 3.7 or earlier."""

from __future__ import annotations

from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import paddle
from paddle import fluid

from reference.case import Case, Stepper
from reference.drivers.fluid import FluidScheduler, Imperative, Scheduled, Switches
from reference.drivers.source import Source
from reference.frameworks import subclasses
from reference.workload import OF_A_CASE, Contender, OfACase, Workload

VERSION = paddle.__version__


def configure(threads: int) -> None:
    fluid.core.set_num_threads(threads)


def inventory() -> list[str]:
    base = fluid.dygraph.learning_rate_scheduler.LearningRateDecay
    return subclasses("paddle.fluid.dygraph", fluid.dygraph, base)


def _afresh(stepper: Any, case: Case) -> Stepper:
    """With names that start from 0, and no variable of an earlier case."""
    # A guard that an error has broken out of leaves the imperative mode on.
    fluid.framework._dygraph_tracer_ = None
    fluid.unique_name.switch()
    fluid.executor._switch_scope(fluid.Scope())
    built: Stepper = stepper(case, fluid)
    return built


def _called(scheduler: Any, steps: range) -> Any:
    """A call gives the learning rate, and takes a step."""
    return np.concatenate([scheduler().numpy() for _ in steps])


def _program(case: Case, fluid: Any) -> Source:
    """What Paddle 3 has in ``static.nn`` is in ``layers`` here."""
    return Source(case, fluid=fluid, static=SimpleNamespace(nn=fluid.layers), stepped=_called)


STEPPERS: dict[str, Any] = {
    "source": partial(_afresh, _program),
    "fluid.scheduler": partial(_afresh, FluidScheduler),
    "fluid.imperative": partial(_afresh, Imperative),
    "fluid.scheduled": partial(_afresh, Scheduled),
    "fluid.switch": partial(_afresh, Switches),
}


def _timed_case(workload: Workload, mode: str) -> Contender:
    return OfACase(workload, STEPPERS[workload.args["driver"]])


CONTENDERS = {OF_A_CASE: _timed_case}
