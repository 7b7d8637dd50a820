"""AdEMAMix."""

from __future__ import annotations

from functools import partial

from numpy.typing import DTypeLike

from impl.optax.base import GradientTransformationExtraArgs as Transformation
from impl.optax.base import Mask, ScalarOrSchedule, Tree, zeros
from impl.optax.counts import ZERO, safe_increment, value_at
from impl.optax.dialect import CONTRIB
from impl.optax.fusing import Advanced, Piece, chain
from impl.optax.moments import Betas
from impl.optax.scaling import add_decayed_weights, scale_by_learning_rate
from impl.optax.states import ScaleByAdemamixState
from impl.records import Algorithm, Record, Slot
from impl.rules import adam_variants


def scale_by_ademamix(
    b1: float = 0.9,
    b2: float = 0.999,
    b3: ScalarOrSchedule = 0.9999,
    alpha: ScalarOrSchedule = 6.0,
    eps: float = 1e-8,
    eps_root: float = 0.0,
    mu_dtype: DTypeLike | None = None,
) -> Transformation:
    """u ← (m̂1 + alpha·m2) / (√(v̂ + eps_root) + eps), where m2 is a slow average, with b3.

    As in optax, ``mu_dtype`` holds only until the first update.
    """
    betas = Betas(b1, b2, eps, eps_root)

    def init(params: Tree) -> ScaleByAdemamixState:
        return ScaleByAdemamixState(ZERO, ZERO, *(zeros(params, mu_dtype) for _ in range(3)))

    def advance(state: ScaleByAdemamixState, _: object, is_single: bool) -> Advanced:
        count = safe_increment(state.count)
        step = adam_variants.ademamix(
            **betas.rooted(count, is_single),
            beta3=value_at("b3", b3, state.count_m2),
            share=value_at("alpha", alpha, state.count_m2),
        )
        return step, partial(ScaleByAdemamixState, count, safe_increment(state.count_m2))

    return Transformation(init, Piece(advance, ["m1", "m2", "nu"]))


@Record(
    CONTRIB,
    Algorithm("AdEMAMix", "Adam"),
    slots={"m1": Slot.FIRST_MOMENT, "nu": Slot.SECOND_MOMENT},
)
def ademamix(
    learning_rate: ScalarOrSchedule,
    b1: float = 0.9,
    b2: float = 0.999,
    b3: ScalarOrSchedule = 0.9999,
    alpha: ScalarOrSchedule = 5.0,
    eps: float = 1e-8,
    eps_root: float = 0.0,
    mu_dtype: DTypeLike | None = None,
    weight_decay: float = 0.0,
    mask: Mask = None,
) -> Transformation:
    """AdEMAMix: AdamW with a second, much slower moving average of the gradient, so that old
    gradients keep contributing.

        m2 ← b3·m2 + (1 − b3)·g
        d = (m̂ + alpha·m2) / (√(v̂ + eps_root) + eps)
        w ← w − lr·(d + weight_decay·w)
    """
    return chain(
        scale_by_ademamix(b1, b2, b3, alpha, eps, eps_root, mu_dtype),
        add_decayed_weights(weight_decay, mask),
        scale_by_learning_rate(learning_rate),
    )
