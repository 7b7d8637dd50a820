"""Adam and its variants. A learning rate may be a schedule, which is called with the step count,
starting from 0."""

from __future__ import annotations

from numpy.typing import DTypeLike

from impl.optax import moments
from impl.optax.base import GradientTransformationExtraArgs as Transformation
from impl.optax.base import Mask, ScalarOrSchedule
from impl.optax.dialect import OPTIMIZERS
from impl.optax.fusing import chain
from impl.optax.scaling import (
    add_decayed_weights,
    scale_by_learning_rate,
    scale_by_optimistic_gradient,
)
from impl.optax.tensors import scale_by_trust_ratio
from impl.records import Algorithm, Epsilon, Record, Slot, Traits, algorithms

MOMENTS = {"mu": Slot.FIRST_MOMENT, "nu": Slot.SECOND_MOMENT}
_IN_THE_GRADIENT = Traits(epsilon=Epsilon.IN_THE_GRADIENT)
_NESTEROV_ADAM = Algorithm("Nesterov Adam", "Nadam")
_OPTIMISTIC = Algorithm("Optimistic Adam", "Adam")


@Record(OPTIMIZERS, algorithms.ADAM, slots=MOMENTS)
def adam(
    learning_rate: ScalarOrSchedule,
    b1: float = 0.9,
    b2: float = 0.999,
    eps: float = 1e-8,
    eps_root: float = 0.0,
    mu_dtype: DTypeLike | None = None,
    *,
    nesterov: bool = False,
) -> Transformation:
    """Adam, which divides a moving average of the gradient by the square root of a moving average
    of its square. At its defaults it takes the same steps as torch's Adam.

        m ← b1·m + (1 − b1)·g
        v ← b2·v + (1 − b2)·g²
        m̂ = m / (1 − b1ᵗ)
        v̂ = v / (1 − b2ᵗ)
        w ← w − lr·m̂ / (√(v̂ + eps_root) + eps)
    """
    direction = moments.scale_by_adam(b1, b2, eps, eps_root, mu_dtype, nesterov=nesterov)
    return chain(direction, scale_by_learning_rate(learning_rate))


@Record(OPTIMIZERS, algorithms.ADAMW, slots=MOMENTS)
def adamw(
    learning_rate: ScalarOrSchedule,
    b1: float = 0.9,
    b2: float = 0.999,
    eps: float = 1e-8,
    eps_root: float = 0.0,
    mu_dtype: DTypeLike | None = None,
    weight_decay: float = 1e-4,
    mask: Mask = None,
    *,
    nesterov: bool = False,
) -> Transformation:
    """Adam with decoupled weight decay, which shrinks the weights directly instead of being added
    to the gradient. torch's default weight decay is 100 times as large.

        d = m̂ / (√(v̂ + eps_root) + eps)
        w ← w − lr·(d + weight_decay·w)

    Here m̂ and v̂ are Adam's two averages after bias correction.
    """
    return chain(
        moments.scale_by_adam(b1, b2, eps, eps_root, mu_dtype, nesterov=nesterov),
        add_decayed_weights(weight_decay, mask),
        scale_by_learning_rate(learning_rate),
    )


@Record(OPTIMIZERS, _NESTEROV_ADAM, slots=MOMENTS)
def nadam(
    learning_rate: ScalarOrSchedule,
    b1: float = 0.9,
    b2: float = 0.999,
    eps: float = 1e-8,
    eps_root: float = 0.0,
    mu_dtype: DTypeLike | None = None,
    *,
    nesterov: bool = True,
) -> Transformation:
    """Adam with Nesterov momentum. It keeps ``b1`` constant, whereas torch's and Keras's Nadam
    increase it gradually."""
    return adam(learning_rate, b1, b2, eps, eps_root, mu_dtype, nesterov=nesterov)


@Record(OPTIMIZERS, _NESTEROV_ADAM, slots=MOMENTS)
def nadamw(
    learning_rate: ScalarOrSchedule,
    b1: float = 0.9,
    b2: float = 0.999,
    eps: float = 1e-8,
    eps_root: float = 0.0,
    mu_dtype: DTypeLike | None = None,
    weight_decay: float = 1e-4,
    mask: Mask = None,
    *,
    nesterov: bool = True,
) -> Transformation:
    """AdamW with Nesterov momentum: `nadam` with decoupled weight decay.

        d = m̂ / (√(v̂ + eps_root) + eps)
        w ← w − lr·(d + weight_decay·w)

    Here m̂ is the first moment in its Nesterov form.
    """
    return adamw(
        learning_rate, b1, b2, eps, eps_root, mu_dtype, weight_decay, mask, nesterov=nesterov
    )


@Record(
    OPTIMIZERS, Algorithm("AMSGrad", "Adam"), slots=MOMENTS | {"nu_max": Slot.LARGEST_SECOND_MOMENT}
)
def amsgrad(
    learning_rate: ScalarOrSchedule,
    b1: float = 0.9,
    b2: float = 0.999,
    eps: float = 1e-8,
    eps_root: float = 0.0,
    mu_dtype: DTypeLike | None = None,
    bias_correction_mu: bool = True,
    bias_correction_nu: bool = True,
) -> Transformation:
    """AMSGrad: Adam that divides by the largest bias-corrected second moment so far. torch and
    Keras take the maximum first, and apply the bias correction to that.

        v_max ← max(v_max, v̂)
        w ← w − lr·m̂ / (√(v_max + eps_root) + eps)
    """
    direction = moments.scale_by_amsgrad(
        b1, b2, eps, eps_root, mu_dtype, bias_correction_mu, bias_correction_nu
    )
    return chain(direction, scale_by_learning_rate(learning_rate))


@Record(OPTIMIZERS, algorithms.ADAMAX, slots=MOMENTS, traits=_IN_THE_GRADIENT)
def adamax(
    learning_rate: ScalarOrSchedule, b1: float = 0.9, b2: float = 0.999, eps: float = 1e-8
) -> Transformation:
    """Adamax: Adam that divides by a decaying maximum of the gradient's magnitude. As in torch,
    epsilon is added inside the maximum."""
    return chain(moments.scale_by_adamax(b1, b2, eps), scale_by_learning_rate(learning_rate))


@Record(
    OPTIMIZERS,
    Algorithm("AdamaxW", "Adamax", form="Adamax"),
    slots=MOMENTS,
    traits=_IN_THE_GRADIENT,
)
def adamaxw(
    learning_rate: ScalarOrSchedule,
    b1: float = 0.9,
    b2: float = 0.999,
    eps: float = 1e-8,
    weight_decay: float = 1e-4,
    mask: Mask = None,
) -> Transformation:
    """Adamax with decoupled weight decay.

        nu ← max(b2·nu, |g| + eps)
        w ← w − lr·(m̂ / nu + weight_decay·w)

    Here m̂ is the moving average of the gradient after bias correction.
    """
    return chain(
        moments.scale_by_adamax(b1, b2, eps),
        add_decayed_weights(weight_decay, mask),
        scale_by_learning_rate(learning_rate),
    )


@Record(OPTIMIZERS, algorithms.RADAM, slots=MOMENTS)
def radam(
    learning_rate: ScalarOrSchedule,
    b1: float = 0.9,
    b2: float = 0.999,
    eps: float = 1e-8,
    eps_root: float = 0.0,
    threshold: float = 5.0,
    *,
    nesterov: bool = False,
) -> Transformation:
    """Rectified Adam (RAdam), which has a built-in warm-up. It takes plain momentum steps until the
    second moment has averaged enough gradients, and then takes Adam's steps scaled by r.

        ρ∞ = 2 / (1 − b2) − 1
        ρ = ρ∞ − 2·t·b2ᵗ / (1 − b2ᵗ)
        r² = (ρ − 4)(ρ − 2)ρ∞ / ((ρ∞ − 4)(ρ∞ − 2)ρ)
        w ← w − lr·r·m̂ / (√(v̂ + eps_root) + eps)

    While ρ is below ``threshold``, the step is −lr·m̂. It adds epsilon after the bias correction,
    whereas torch's RAdam adds it before.
    """
    direction = moments.scale_by_radam(b1, b2, eps, eps_root, threshold, nesterov=nesterov)
    return chain(direction, scale_by_learning_rate(learning_rate))


@Record(OPTIMIZERS, Algorithm("AdaBelief", "Adam"), slots=MOMENTS)
def adabelief(
    learning_rate: ScalarOrSchedule,
    b1: float = 0.9,
    b2: float = 0.999,
    eps: float = 1e-16,
    eps_root: float = 1e-16,
    weight_decay: float | None = None,
    weight_decay_mask: Mask = None,
    *,
    nesterov: bool = False,
) -> Transformation:
    """AdaBelief: Adam whose second moment measures how far the gradient is from its moving average,
    so that steady gradients give larger steps.

        v ← b2·v + (1 − b2)·(g − m)² + eps_root
        w ← w − lr·m̂ / (√v̂ + eps)

    Here m is Adam's first moment, and a hat marks bias correction.
    """
    links = [moments.scale_by_belief(b1, b2, eps, eps_root, nesterov=nesterov)]
    if weight_decay is not None:
        links.append(add_decayed_weights(weight_decay, weight_decay_mask))
    return chain(*links, scale_by_learning_rate(learning_rate))


@Record(
    OPTIMIZERS, Algorithm("Yogi", "Adam"), slots=MOMENTS, traits=Traits(second_moment_start=1e-6)
)
def yogi(
    learning_rate: ScalarOrSchedule, b1: float = 0.9, b2: float = 0.999, eps: float = 1e-3
) -> Transformation:
    """Yogi: Adam whose second moment changes additively, so that the effective learning rate grows
    more slowly when gradients become small. The second moment starts at 1e-6.

        v ← v − (1 − b2)·sign(v − g²)·g²
        w ← w − lr·m̂ / (√v̂ + eps)

    Here m is Adam's first moment, and a hat marks bias correction.
    """
    return chain(moments.scale_by_yogi(b1, b2, eps), scale_by_learning_rate(learning_rate))


@Record(OPTIMIZERS, Algorithm("Adan", "Nadam"))
def adan(
    learning_rate: ScalarOrSchedule,
    b1: float = 0.98,
    b2: float = 0.92,
    b3: float = 0.99,
    eps: float = 1e-8,
    eps_root: float = 1e-8,
    weight_decay: float = 0.0,
    mask: Mask = None,
) -> Transformation:
    """Adan (adaptive Nesterov momentum): AdamW with a third moving average, of the change in the
    gradient from one step to the next.

        Δ = g − previous g
        d ← b2·d + (1 − b2)·Δ
        v ← b3·v + (1 − b3)·(g + (1 − b2)·Δ)²
        s = (m̂ + (1 − b2)·d̂) / (√(v̂ + eps_root) + eps)
        w ← w − lr·(s + weight_decay·w)

    A hat marks bias correction. On the first step, Δ is 0.
    """
    return chain(
        moments.scale_by_adan(b1, b2, b3, eps, eps_root),
        add_decayed_weights(weight_decay, mask),
        scale_by_learning_rate(learning_rate),
    )


@Record(
    OPTIMIZERS,
    algorithms.LAMB,
    slots=MOMENTS,
    traits=Traits(
        conventions={
            "weight decay": "adds {weight_decay:g}·w to Adam's update before it rescales that"
        }
    ),
)
def lamb(
    learning_rate: ScalarOrSchedule,
    b1: float = 0.9,
    b2: float = 0.999,
    eps: float = 1e-6,
    eps_root: float = 0.0,
    weight_decay: float = 0.0,
    mask: Mask = None,
) -> Transformation:
    """LAMB: AdamW whose update is rescaled for each tensor in proportion to the norm of its
    weights, for training with large batches.

        d = m̂ / (√(v̂ + eps_root) + eps) + weight_decay·w
        w ← w − lr·(‖w‖ / ‖d‖)·d

    The weight decay is part of the rescaled update, as in Paddle and unlike in Keras.
    """
    return chain(
        moments.scale_by_adam(b1, b2, eps, eps_root),
        add_decayed_weights(weight_decay, mask),
        scale_by_trust_ratio(),
        scale_by_learning_rate(learning_rate),
    )


@Record(OPTIMIZERS, _OPTIMISTIC, slots=MOMENTS)
def optimistic_adam_v2(
    learning_rate: ScalarOrSchedule,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    b1: float = 0.9,
    b2: float = 0.999,
    eps: float = 1e-8,
    eps_root: float = 0.0,
    mu_dtype: DTypeLike | None = None,
    nesterov: bool = True,
) -> Transformation:
    """Optimistic Adam, for min-max problems such as GANs. It extrapolates from the last two Adam
    directions.

        d = m̂ / (√(v̂ + eps_root) + eps)
        w ← w − lr·(alpha·d + beta·(d − previous d))
    """
    return chain(
        moments.scale_by_adam(b1, b2, eps, eps_root, mu_dtype, nesterov=nesterov),
        scale_by_optimistic_gradient(alpha, beta),
        scale_by_learning_rate(learning_rate),
    )


@Record(OPTIMIZERS, _OPTIMISTIC, slots=MOMENTS)
def optimistic_adam(
    learning_rate: float,
    optimism: float | None = None,
    b1: float = 0.9,
    b2: float = 0.999,
    eps: float = 1e-8,
    eps_root: float = 0.0,
    mu_dtype: DTypeLike | None = None,
    *,
    nesterov: bool = True,
) -> Transformation:
    """Optimistic Adam, which extrapolates from the last two Adam directions. optax has deprecated
    it in favour of `optimistic_adam_v2`.

        d = m̂ / (√(v̂ + eps_root) + eps)
        w ← w − lr·d − optimism·(d − previous d)
    """
    if callable(learning_rate):
        raise ValueError("learning_rate cannot be a schedule here: use optimistic_adam_v2")
    return optimistic_adam_v2(
        1.0,
        alpha=learning_rate,
        beta=learning_rate if optimism is None else optimism,
        b1=b1,
        b2=b2,
        eps=eps,
        eps_root=eps_root,
        mu_dtype=mu_dtype,
        nesterov=nesterov,
    )
