"""optax: the update and its application in one jitted function, with the buffers donated."""

from __future__ import annotations

from typing import Any

import jax
import optax

from reference.workload import Contender, Workload


def optimizer(workload: Workload, mode: str) -> Contender:
    args = dict(workload.args)
    transformation = getattr(optax, args.pop("name"))(**args)
    params = [jax.numpy.array(x) for x in workload.params()]
    grads = [jax.numpy.array(x) for x in workload.grads()]
    held = [params, transformation.init(params)]

    def step(params: Any, state: Any, grads: Any) -> Any:
        updates, state = transformation.update(grads, state, params)
        return optax.apply_updates(params, updates), state

    jitted = jax.jit(step, donate_argnums=(0, 1))

    def call() -> None:
        held[:] = jitted(*held, grads)
        held[0][-1].block_until_ready()

    return Contender(workload, call, lambda: held[0][-1].copy())


CONTENDERS = {"optax.optimizer": optimizer}
