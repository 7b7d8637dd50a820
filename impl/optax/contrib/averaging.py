"""Schedule-free optimizers. Defazio et al., "The Road Less Scheduled", 2024."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from impl.arguments import number
from impl.engine.pure import InOnePass
from impl.operands import FLOAT32, Array
from impl.optax.base import (
    GradientTransformation,
    ScalarOrSchedule,
    State,
    Tree,
    apply_updates,
    each,
    flattened,
    required,
    with_extra_args_support,
)
from impl.optax.base import GradientTransformationExtraArgs as Transformation
from impl.optax.counts import safe_increment, value_at
from impl.optax.dialect import CONTRIB
from impl.optax.fusing import chain
from impl.optax.moments import scale_by_rms
from impl.optax.optimizers import sgd
from impl.optax.scaling import add_decayed_weights, scale_by_learning_rate
from impl.optax.schedules import warmup_constant_schedule
from impl.optax.states import ScheduleFreeState
from impl.optax.wrappers import dtypes_of
from impl.records import Algorithm, Decay, Record, Role, Slot, Takes, Traits, algorithms
from impl.rules.schedule_free import following, mean_iterate, next_weight

_WARMUP = {"warmup_steps": Role.WARMUP_STEPS}
_in_one_pass = InOnePass()


def schedule_free_eval_params(state: ScheduleFreeState, params: Tree) -> Tree:
    """Returns the averaged weights to evaluate and deploy, which differ from the trained ones."""
    return each(
        lambda w, z: np.asarray(mean_iterate(w, z, state.b1, 1 - state.b1)), params, state.z
    )


def _followed(params: Tree, steps: Tree, z: Tree, share: Any, b1: float) -> tuple[Tree, Tree]:
    """The updates and the new z, when z takes these steps and has this share in the mean."""
    hyper = dict(old=1 - share, new=share, keep1=b1, mix1=1 - b1)
    arrays, structure = flattened(steps)
    columns = [structure.flatten_up_to(params), arrays, structure.flatten_up_to(z)]
    if results := _in_one_pass(following(**hyper), columns):
        return structure.unflatten(results[0]), structure.unflatten(results[1])

    # z may have a narrower dtype, and is then rounded before it is used.
    def change(w: Array, old_z: Array, new_z: Array) -> Array:
        return np.asarray(next_weight(mean_iterate(w, old_z, b1, 1 - b1), new_z, **hyper) - w)

    stepped = apply_updates(z, steps)
    return each(change, params, z, stepped), stepped


@Record(
    CONTRIB,
    Algorithm("schedule_free", "Composition", elementwise=False),
    takes=Takes(optimizer=True),
)
def schedule_free(
    base_optimizer: GradientTransformation,
    learning_rate: ScalarOrSchedule,
    b1: float = 0.9,
    weight_lr_power: float = 2.0,
    state_dtype: DTypeLike | None = None,
) -> Transformation:
    """Wraps an optimizer so that it averages its iterates instead of needing a decaying learning
    rate. z takes the base optimizer's steps, and x is the weighted mean of all z.

        c = (largest lr so far)^weight_lr_power
        x ← x + (c / Σc)·(z − x)
        w = b1·x + (1 − b1)·z

    Train with w, and evaluate with x, which `schedule_free_eval_params` returns.
    """
    inner, b1 = with_extra_args_support(base_optimizer), number("b1", b1)

    def init(params: Tree) -> ScheduleFreeState:
        dtype = (dtypes_of(params) or [FLOAT32])[0]
        z = each(lambda w: np.array(w, state_dtype), params)
        nothing = np.zeros((), dtype)
        return ScheduleFreeState(
            np.array(b1, dtype), nothing, np.int32(1), nothing.copy(), inner.init(params), z
        )

    @np.errstate(all="ignore")
    def update(
        updates: Tree, state: ScheduleFreeState, params: Tree = None, **extra_args: object
    ) -> tuple[Tree, State]:
        largest = np.maximum(
            state.max_lr, value_at("learning_rate", learning_rate, state.step_count)
        )
        weight = largest**weight_lr_power
        total = state.weight_sum + weight
        share = weight / total if total else total
        steps, own = inner.update(
            updates, state.base_optimizer_state, required(params), **extra_args
        )
        changes, z = _followed(params, steps, state.z, share, b1)
        count = safe_increment(state.step_count)
        return changes, ScheduleFreeState(state.b1, total, count, largest, own, z)

    return Transformation(init, update)


def _warmed_up(rate: float, steps: int | None) -> ScalarOrSchedule:
    return rate if steps is None else warmup_constant_schedule(0, rate, steps)


@Record(
    CONTRIB,
    Algorithm(
        "ScheduleFreeSGD",
        "SGD",
        equation="z ← z − lr·(g + λ·w);  x = the mean of all z;  w = β₁·x + (1 − β₁)·z",
    ),
    arguments=_WARMUP,
    traits=Traits(decay=Decay.COUPLED),
)
def schedule_free_sgd(
    learning_rate: float = 1.0,
    warmup_steps: int | None = None,
    b1: float = 0.9,
    weight_decay: float | None = None,
    weight_lr_power: float = 2.0,
    state_dtype: DTypeLike | None = None,
) -> Transformation:
    """Schedule-free SGD, which averages its iterates instead of decaying the learning rate. It is
    `schedule_free` around `sgd`."""
    rate = _warmed_up(learning_rate, warmup_steps)
    base = sgd(rate)
    if weight_decay is not None:
        base = chain(add_decayed_weights(weight_decay), base)
    return schedule_free(base, rate, b1, weight_lr_power, state_dtype)


@Record(
    CONTRIB,
    algorithms.SCHEDULE_FREE,
    arguments=_WARMUP,
    slots={"nu": Slot.SECOND_MOMENT},
    traits=Traits(
        conventions={
            "average": "weighs each step in its average by a power of the largest learning rate"
        }
    ),
)
def schedule_free_adamw(
    learning_rate: float = 0.0025,
    warmup_steps: int | None = None,
    b1: float = 0.9,
    b2: float = 0.999,
    eps: float = 1e-8,
    weight_decay: float = 0.0,
    weight_lr_power: float = 2.0,
    state_dtype: DTypeLike | None = None,
) -> Transformation:
    """Schedule-free AdamW, which averages its iterates instead of decaying the learning rate. It is
    `schedule_free` around AdamW without momentum.

        z ← z − lr·(g / (√v̂ + eps) + weight_decay·w)
        w = b1·x + (1 − b1)·z

    Here x is a weighted mean of all z, and v̂ is Adam's bias-corrected second moment. Keras's
    version gives all steps the same weight, and its warm-up does not start at 0.
    """
    rate = _warmed_up(learning_rate, warmup_steps)
    base = chain(
        scale_by_rms(b2, eps, eps_in_sqrt=False, bias_correction=True),
        add_decayed_weights(weight_decay),
        scale_by_learning_rate(rate),
    )
    return schedule_free(base, rate, b1, weight_lr_power, state_dtype)
