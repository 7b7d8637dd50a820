"""optax, on JAX. float32 runs as JAX does by default, and float64 with that enabled."""

from __future__ import annotations

import inspect
import os
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from typing import Any

import jax
import optax

from reference.case import Case, Stepper
from reference.drivers.optax import OptaxStepper, called, schedule
from reference.drivers.source import Source
from reference.optimizers.optax import OptaxAdapter
from reference.workload import OF_A_CASE, Contender, OfACase, Workload, of_optimizer

VERSION = f"{version('optax')}+jax{version('jax')}"
BFLOAT16 = jax.numpy.bfloat16
#: A case of more steps than this repays compiling.
_WORTH_COMPILING = 100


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
    """The functions at its top level that give a schedule, or a whole optimizer."""
    found = []
    for name, member in vars(optax).items():
        function = member.func if isinstance(member, partial) else member
        if inspect.isfunction(function):
            gives_schedule = inspect.signature(function).return_annotation == optax.Schedule
            is_optimizer = function.__module__ == "optax._src.alias" or name == "dpsgd"
            if gives_schedule or is_optimizer:
                found.append(f"optax.{name}")
    return found


def _use(dtype: str) -> None:
    jax.config.update("jax_enable_x64", dtype == "float64")


def _optimizer(case: Case) -> Stepper:
    _use(case.dtype)
    stepper = OptaxStepper(case, optax, OptaxAdapter)
    if case.steps > _WORTH_COMPILING or case.args.get("$jit"):
        vars(stepper.adapter)["advance"], stepper.mode = jax.jit(stepper.adapter.advance), "jit"
    return stepper


def _schedule(case: Case) -> Stepper:
    _use(case.dtype)
    return schedule(case, optax, partial(jax.numpy.asarray, dtype=int))


def _program(case: Case) -> Stepper:
    _use(case.dtype)
    return Source(case, optax=optax, array=jax.numpy.asarray)


STEPPERS: dict[str, Any] = {
    "optax.optimizer": _optimizer,
    "optax.schedule": _schedule,
    "source": _program,
}


def _timed_optimizer(workload: Workload, mode: str) -> Contender:
    """The update and its application in one jitted function. Unless the mode is pure, the buffers
    are donated, so that it works in place."""
    _use(workload.dtype)
    adapter = OptaxAdapter(workload.setup(), partial(called, optax, workload.op))
    donated = () if mode == "jit, pure" else (0, 1)
    vars(adapter)["advance"] = jax.jit(adapter.advance, donate_argnums=donated)
    timed = of_optimizer(workload, adapter)
    # A view of a buffer would keep it from being donated.
    return Contender(workload, timed.call, lambda: adapter.params[-1].copy())


def _timed_case(case: Case) -> Stepper:
    """A schedule is given Python's integers, which spares it an array at each step."""
    if case.driver == "optax.optimizer":
        return _optimizer(replace(case, args={**case.args, "$jit": True}))
    _use(case.dtype)
    return schedule(case, optax, int)


CONTENDERS = {
    "optax.optimizer": _timed_optimizer,
    OF_A_CASE: lambda workload, mode: OfACase(workload, _timed_case),
}
