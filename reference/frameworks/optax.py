"""optax. It is only a peer in the benchmarks, and the reference of no op."""

from __future__ import annotations

import os
from importlib.metadata import version
from typing import Any

import jax
import optax

from reference.workload import Contender, Workload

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


def _timed_optimizer(workload: Workload, mode: str) -> Contender:
    """The update and its application in one jitted function, with the buffers donated."""
    args = dict(workload.args)
    transformation = getattr(optax, args.pop("name"))(**args)
    params = [jax.numpy.array(x) for x in workload.params()]
    grads = [jax.numpy.array(x) for x in workload.grads()]
    held = [params, transformation.init(params)]

    def step(params: object, state: object, grads: object) -> tuple[object, object]:
        updates, state = transformation.update(grads, state, params)
        return optax.apply_updates(params, updates), state

    jitted = jax.jit(step, donate_argnums=(0, 1))

    def call() -> None:
        held[:] = jitted(*held, grads)
        held[0][-1].block_until_ready()

    return Contender(workload, call, lambda: held[0][-1].copy())


CONTENDERS = {"optax.optimizer": _timed_optimizer}
