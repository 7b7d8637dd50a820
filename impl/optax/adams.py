"""Adam and its variants. A learning rate may be a schedule, which is asked from a count of 0."""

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
    """u = −lr·m̂ / (√(v̂ + eps_root) + eps). At its defaults it is torch's Adam."""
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
    """`adam`'s update, less lr·weight_decay·w. torch's default decay is 100 times as large."""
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
    """`adam` with Nesterov's momentum. It does not warm b1 up, as torch's and Keras's Nadam do."""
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
    """`adamw` with Nesterov's momentum."""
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
    """`adam` with the largest v̂ so far. torch and Keras take the largest v, and correct that."""
    direction = moments.scale_by_amsgrad(
        b1, b2, eps, eps_root, mu_dtype, bias_correction_mu, bias_correction_nu
    )
    return chain(direction, scale_by_learning_rate(learning_rate))


@Record(OPTIMIZERS, algorithms.ADAMAX, slots=MOMENTS, traits=_IN_THE_GRADIENT)
def adamax(
    learning_rate: ScalarOrSchedule, b1: float = 0.9, b2: float = 0.999, eps: float = 1e-8
) -> Transformation:
    """nu ← max(b2·nu, |g| + eps);  u = −lr·m̂ / nu, as in torch."""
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
    """`adamax`'s update, less lr·weight_decay·w."""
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
    """`adam` at a rectified rate, once v spans ``threshold`` steps. It adds eps after the bias
    correction, where torch's adds it before."""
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
    """`adam`, where v averages (g − m)², and gains ``eps_root`` at each step."""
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
    """`adam`, where v ← v − (1 − b2)·sign(v − g²)·g², from 1e-6."""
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
    """`adamw` with an average of the gradient's changes, which decays by b2.

    The average of the squares decays by b3.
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
    """`adamw`'s update, rescaled to lr·‖w‖. As in Paddle, and not in Keras, the decay is part of
    what is rescaled."""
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
    """u = −lr·(alpha·d + beta·(d − the last d)), where d is Adam's direction."""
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
    """u = −lr·d − optimism·(d − the last d), where d is Adam's direction. optax has deprecated it
    for `optimistic_adam_v2`."""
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
