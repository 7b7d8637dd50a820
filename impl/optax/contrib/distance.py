"""Prodigy, which estimates its own learning rate. Mishchenko and Defazio, "Prodigy", 2023."""

from __future__ import annotations

import numpy as np

from impl.arguments import number
from impl.operands import Array
from impl.optax.base import GradientTransformationExtraArgs as Transformation
from impl.optax.base import (
    Mask,
    ScalarOrSchedule,
    State,
    Tree,
    each,
    leaves,
    on_arrays,
    require_shape,
    required,
    zeros,
)
from impl.optax.counts import ZERO, Decay, safe_increment, value_at
from impl.optax.dialect import CONTRIB
from impl.optax.fusing import chain
from impl.optax.scaling import add_decayed_weights, scale_by_state
from impl.optax.states import ProdigyState
from impl.optax.tensors import several
from impl.optax.wrappers import dtypes_of
from impl.records import Algorithm, Record, Role, Slot
from impl.rules.adam import descend, with_epsilon_hat
from impl.rules.averages import blend


@Record(
    CONTRIB,
    Algorithm(
        "Prodigy",
        "Adam",
        elementwise=False,
        equation="d ← max(d, Σ⟨g, w₀ − w⟩ / ‖Σg‖₁);  w ← w − d·lr·(Adam's direction for d·g)",
    ),
    arguments={"betas[0]": Role.BETA1, "betas[1]": Role.BETA2},
    slots={"exp_avg": Slot.FIRST_MOMENT, "exp_avg_sq": Slot.SECOND_MOMENT},
)
def prodigy(
    learning_rate: ScalarOrSchedule = 1.0,
    betas: tuple[float, float] = (0.9, 0.999),
    beta3: float | None = None,
    eps: float = 1e-8,
    estim_lr0: float = 1e-6,
    estim_lr_coef: float = 1.0,
    weight_decay: float = 0.0,
    safeguard_warmup: bool = False,
    weight_decay_mask: Mask = None,
) -> Transformation:
    """Prodigy: AdamW that estimates its own learning rate. It multiplies the learning rate by
    ``estim_lr``, a lower bound on the distance from the initial weights to the optimum."""
    first, second = (Decay("betas", beta) for beta in betas)
    b1, b2, eps = first.value, second.value, number("eps", eps)
    b3 = b2**0.5 if beta3 is None else number("beta3", beta3)
    decay = add_decayed_weights(weight_decay, weight_decay_mask)
    decayed_and_scaled = chain(decay, scale_by_state()).update

    def init(params: Tree) -> ProdigyState:
        dtype, start = dtypes_of(params)[0], each(np.array, params)
        estimate, nothing = np.array(estim_lr0, dtype), np.zeros((), dtype)
        return ProdigyState(
            zeros(params), zeros(params), zeros(params), start, estimate, nothing, ZERO
        )

    def update(updates: Tree, state: ProdigyState, params: Tree) -> tuple[Tree, State]:
        count, estimate = safe_increment(state.count), state.estim_lr
        powers = (beta.power(count, estimate.itemsize < 8) for beta in (first, second))
        given = value_at("learning_rate", learning_rate, state.count)
        rate = estimate * with_epsilon_hat(given, b1, b2, eps, *powers)["rate"]
        weight = (estimate if safeguard_warmup else rate) / estim_lr0

        def one(
            g: Array, w: Array, m: Array, v: Array, total: Array, start: Array
        ) -> tuple[Array, ...]:
            require_shape(g, "a gradient", start, "its parameter")
            scaled = estimate * g
            m, v = blend(m, scaled, b1, 1 - b1), blend(v, scaled * scaled, b2, 1 - b2)
            return m, v, blend(total, scaled, b3, weight), np.sum(g * (start - w))

        m, v, totals, gains = several(4, one, updates, required(params), *state[:4])
        gained = blend(
            state.numerator_weighted, sum(leaves(gains)), b3, estimate / estim_lr0 * rate
        )
        size = sum(np.sum(np.abs(total)) for total in leaves(totals))
        estimate = np.maximum(estimate, estim_lr_coef * gained / size)
        directions = each(lambda m, v: descend(0, m, v, -1, estimate * eps), m, v)
        updates, _ = decayed_and_scaled(directions, (decay.init(params), -rate), params)
        return updates, ProdigyState(m, v, totals, state.params0, estimate, gained, count)

    return on_arrays(init, update)
