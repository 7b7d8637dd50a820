"""The optimizers that are not variants of Adam."""

from __future__ import annotations

import numpy as np
from numpy.typing import DTypeLike

from impl.optax import moments, scaling, tensors
from impl.optax.base import GradientTransformationExtraArgs as Transformation
from impl.optax.base import Mask, ScalarOrSchedule
from impl.optax.clipping import clip_by_block_rms
from impl.optax.dialect import OPTIMIZERS
from impl.optax.fusing import chain
from impl.optax.masking import masked
from impl.optax.scaling import add_decayed_weights, identity, scale, scale_by_learning_rate, trace
from impl.records import Algorithm, Decay, Epsilon, Record, Role, Slot, Takes, Traits, algorithms

_VELOCITY = {"trace": Slot.VELOCITY}
_COUPLED = Traits(decay=Decay.COUPLED)


@Record(OPTIMIZERS, algorithms.MOMENTUM, slots=_VELOCITY)
def sgd(
    learning_rate: ScalarOrSchedule,
    momentum: float | None = None,
    nesterov: bool = False,
    accumulator_dtype: DTypeLike | None = None,
) -> Transformation:
    """Stochastic gradient descent, with optional momentum. As in torch, the learning rate is
    applied after the momentum.

        trace ← momentum·trace + g
        w ← w − lr·trace
    """
    direction = identity() if momentum is None else trace(momentum, nesterov, accumulator_dtype)
    return chain(direction, scale_by_learning_rate(learning_rate))


@Record(OPTIMIZERS, Algorithm("SignSGD", "Sign"))
def sign_sgd(learning_rate: ScalarOrSchedule) -> Transformation:
    """SignSGD, which moves each weight by the learning rate, against the sign of its gradient."""
    return chain(scaling.scale_by_sign(), scale_by_learning_rate(learning_rate))


@Record(
    OPTIMIZERS,
    Algorithm("Signum", "Sign"),
    arguments={"beta": Role.BETA1},
    slots={"ema": Slot.FIRST_MOMENT},
)
def signum(
    learning_rate: ScalarOrSchedule, beta: float = 0.9, accumulator_dtype: DTypeLike | None = None
) -> Transformation:
    """Signum: SignSGD with momentum. It moves each weight by the learning rate, against the sign of
    the gradient's moving average.

        m ← beta·m + (1 − beta)·g
        w ← w − lr·sign(m)
    """
    average = scaling.ema(beta, debias=False, accumulator_dtype=accumulator_dtype)
    return chain(average, scaling.scale_by_sign(), scale_by_learning_rate(learning_rate))


@Record(OPTIMIZERS, algorithms.LION, slots={"mu": Slot.FIRST_MOMENT})
def lion(
    learning_rate: ScalarOrSchedule,
    b1: float = 0.9,
    b2: float = 0.99,
    mu_dtype: DTypeLike | None = None,
    weight_decay: float = 1e-3,
    mask: Mask = None,
) -> Transformation:
    """Lion, which steps by the sign of a mix of the gradient and its moving average. It has weight
    decay by default, whereas Keras's Lion has none.

        d = sign(b1·m + (1 − b1)·g)
        w ← w − lr·(d + weight_decay·w)
        m ← b2·m + (1 − b2)·g
    """
    return chain(
        scaling.scale_by_lion(b1, b2, mu_dtype),
        add_decayed_weights(weight_decay, mask),
        scale_by_learning_rate(learning_rate),
    )


@Record(
    OPTIMIZERS,
    algorithms.RPROP,
    arguments={
        "eta_minus": Role.SHRINK_FACTOR,
        "eta_plus": Role.GROWTH_FACTOR,
        "min_step_size": Role.LEAST_STEP_SIZE,
        "max_step_size": Role.LARGEST_STEP_SIZE,
    },
)
def rprop(
    learning_rate: float,
    eta_minus: float = 0.5,
    eta_plus: float = 1.2,
    min_step_size: float = 1e-6,
    max_step_size: float = 50.0,
) -> Transformation:
    """Resilient backpropagation (Rprop). Each weight has its own step size, which grows while the
    gradient keeps its sign and shrinks when the sign flips.

    optax itself applies each update one step late. This implementation applies it at once.
    """
    direction = scaling.scale_by_rprop(
        learning_rate, eta_minus, eta_plus, min_step_size, max_step_size
    )
    return chain(direction, scale(-1.0))


@Record(OPTIMIZERS, Algorithm("Optimistic descent", "SGD"))
def optimistic_gradient_descent(
    learning_rate: ScalarOrSchedule, alpha: float = 1.0, beta: float = 1.0
) -> Transformation:
    """Optimistic gradient descent, for min-max problems such as GANs. It extrapolates from the last
    two gradients."""
    direction = scaling.scale_by_optimistic_gradient(alpha, beta)
    return chain(direction, scale_by_learning_rate(learning_rate))


@Record(
    OPTIMIZERS,
    Algorithm("Polyak", "SGD", elementwise=False, equation="w ← w − (loss − least loss) / ‖g‖²·g"),
    arguments={"scaling": Role.RATE},
    takes=Takes(loss=True),
)
def polyak_sgd(
    max_learning_rate: float = 1.0,
    scaling: ScalarOrSchedule = 1.0,
    f_min: float = 0.0,
    eps: float = 0.0,
    variant: str = "sps",
) -> Transformation:
    """SGD with the Polyak step size, which is computed from how far the loss is above its minimum.
    Pass the loss to ``update`` as ``value``.

        d = scaling·g
        size = (value − f_min) / (‖d‖² + eps)
        w ← w − min(size, max_learning_rate)·d
    """
    return chain(sgd(scaling), tensors.scale_by_polyak(f_min, max_learning_rate, eps, variant))


@Record(
    OPTIMIZERS,
    algorithms.ADAGRAD,
    arguments={"initial_accumulator_value": Role.INITIAL_ACCUMULATOR},
    slots={"sum_of_squares": Slot.SECOND_MOMENT},
    traits=Traits(epsilon=Epsilon.INSIDE_THE_ROOT),
)
def adagrad(
    learning_rate: ScalarOrSchedule, initial_accumulator_value: float = 0.1, eps: float = 1e-7
) -> Transformation:
    """Adagrad, which divides each gradient by the square root of the sum of its past squares. As in
    Keras, epsilon is inside the square root."""
    direction = moments.scale_by_rss(initial_accumulator_value, eps)
    return chain(direction, scale_by_learning_rate(learning_rate))


@Record(
    OPTIMIZERS,
    algorithms.ADADELTA,
    arguments={"rho": Role.RHO},
    slots={"e_g": Slot.SECOND_MOMENT, "e_x": Slot.SQUARED_UPDATES},
    traits=_COUPLED,
)
def adadelta(
    learning_rate: ScalarOrSchedule | None = None,
    rho: float = 0.9,
    eps: float = 1e-6,
    weight_decay: float = 0.0,
    weight_decay_mask: Mask = None,
) -> Transformation:
    """Adadelta, which scales each gradient by the ratio of recent update sizes to recent gradient
    sizes. It takes the same steps as torch's Adadelta.

    Without a learning rate the update is not negated, so it points uphill.
    """
    return chain(
        add_decayed_weights(weight_decay, weight_decay_mask),
        moments.scale_by_adadelta(rho, eps),
        scale_by_learning_rate(learning_rate),
    )


@Record(
    OPTIMIZERS,
    algorithms.RMSPROP,
    arguments={
        "decay": Role.RHO,
        "initial_scale": Role.INITIAL_ACCUMULATOR,
        "eps_in_sqrt": Role.EPSILON_INSIDE,
        "bias_correction": Role.BIAS_CORRECTION,
        "centered": Role.CENTERED,
    },
    slots={"nu": Slot.SECOND_MOMENT, "mu": Slot.FIRST_MOMENT} | _VELOCITY,
    traits=Traits(epsilon=Epsilon.INSIDE_THE_ROOT, rate_inside_velocity=True, velocity_sign=-1),
)
def rmsprop(
    learning_rate: ScalarOrSchedule,
    decay: float = 0.9,
    eps: float = 1e-8,
    initial_scale: float = 0.0,
    eps_in_sqrt: bool = True,
    centered: bool = False,
    momentum: float | None = None,
    nesterov: bool = False,
    bias_correction: bool = False,
) -> Transformation:
    """RMSprop, which divides each gradient by its recent root mean square, and then applies any
    momentum. By default epsilon is inside the square root, as in Keras and unlike in torch.

        nu ← decay·nu + (1 − decay)·g²
        w ← w − lr·g / √(nu + eps)
    """
    scale_by = moments.scale_by_stddev if centered else moments.scale_by_rms
    return chain(
        scale_by(decay, eps, initial_scale, eps_in_sqrt, bias_correction),
        scale_by_learning_rate(learning_rate),
        identity() if momentum is None else trace(momentum, nesterov),
    )


@Record(
    OPTIMIZERS,
    Algorithm(
        "SM3",
        "Adagrad",
        elementwise=False,
        equation="n ≈ Σg², kept by axis;  m ← β·m + (1 − β)·g / √(n + ε);  w ← w − lr·m",
    ),
    traits=Traits(epsilon=Epsilon.INSIDE_THE_ROOT),
)
def sm3(learning_rate: float, momentum: float = 0.9, eps: float = 1e-8) -> Transformation:
    """SM3: Adagrad with momentum that saves memory by keeping one vector for each axis of a
    parameter, instead of one sum for each element.

    For a matrix:

        n[i, j] = min(row[i], column[j]) + g[i, j]²
        row[i] ← max of n[i, :]
        column[j] ← max of n[:, j]
        m ← momentum·m + (1 − momentum)·g / √(n + eps)
        w ← w − lr·m
    """
    return chain(tensors.scale_by_sm3(momentum, eps=eps), scale(-learning_rate))


@Record(
    OPTIMIZERS,
    Algorithm(
        "NovoGrad",
        "Lamb",
        elementwise=False,
        equation="v ← β₂·v + (1 − β₂)·‖g‖²;  m ← β₁·m + g / (√v + ε) + λ·w;  w ← w − lr·m",
    ),
    slots={"mu": Slot.VELOCITY},
    traits=_COUPLED,
)
def novograd(
    learning_rate: ScalarOrSchedule,
    b1: float = 0.9,
    b2: float = 0.25,
    eps: float = 1e-6,
    eps_root: float = 0.0,
    weight_decay: float = 0.0,
) -> Transformation:
    """NovoGrad: momentum on gradients that are normalized for each tensor, by a moving average of
    the tensor's squared gradient norm."""
    direction = tensors.scale_by_novograd(b1, b2, eps, eps_root, weight_decay)
    return chain(direction, scale_by_learning_rate(learning_rate))


@Record(
    OPTIMIZERS,
    Algorithm(
        "LARS",
        "Lamb",
        elementwise=False,
        equation="d = g + λ·w;  b ← μ·b − lr·trust·‖w‖ / (‖d‖ + ε)·d;  w ← w + b",
    ),
    slots=_VELOCITY,
    traits=Traits(decay=Decay.COUPLED, rate_inside_velocity=True, velocity_sign=-1),
)
def lars(
    learning_rate: ScalarOrSchedule,
    weight_decay: float = 0.0,
    weight_decay_mask: Mask = True,
    trust_coefficient: float = 0.001,
    eps: float = 0.0,
    trust_ratio_mask: Mask = True,
    momentum: float = 0.9,
    nesterov: bool = False,
) -> Transformation:
    """LARS (layer-wise adaptive rate scaling): momentum on steps that are rescaled for each tensor
    in proportion to the norm of its weights. You, Gitman and Ginsburg, 2017."""
    ratio = tensors.scale_by_trust_ratio(trust_coefficient=trust_coefficient, eps=eps)
    return chain(
        add_decayed_weights(weight_decay, weight_decay_mask),
        masked(ratio, trust_ratio_mask),
        scale_by_learning_rate(learning_rate),
        trace(momentum, nesterov),
    )


@Record(
    OPTIMIZERS,
    Algorithm(
        "Fromage", "Lamb", elementwise=False, equation="w ← (w − lr·‖w‖ / ‖g‖·g) / √(1 + lr²)"
    ),
)
def fromage(learning_rate: ScalarOrSchedule, min_norm: float = 1e-6) -> Transformation:
    """Fromage, which changes each tensor by a fixed fraction of its norm, and then shrinks it back
    to about its old norm. Bernstein et al., 2020."""

    def shrink(rate: float) -> float:
        return float(1 / (1 + rate**2) ** 0.5)

    ratio = tensors.scale_by_trust_ratio(min_norm)
    if callable(learning_rate):
        return chain(
            ratio,
            scale_by_learning_rate(lambda t: shrink(learning_rate(t)) * learning_rate(t)),
            add_decayed_weights(lambda t: shrink(learning_rate(t)) - 1),
        )
    factor = shrink(learning_rate)
    return chain(
        ratio, scale_by_learning_rate(learning_rate * factor), add_decayed_weights(factor - 1)
    )


@Record(
    OPTIMIZERS,
    algorithms.ADAFACTOR,
    arguments={
        "clipping_threshold": Role.UPDATE_CLIP,
        "weight_decay_rate": Role.WEIGHT_DECAY,
        "eps": Role.SQUARES_EPSILON,
    },
    traits=Traits(
        conventions={"factoring": "factors only axes of {min_dim_size_to_factor} elements or more"},
        epsilon=Epsilon.IN_THE_SQUARES,
        measures_before_decay=True,
        caps_rate=False,
    ),
)
def adafactor(
    learning_rate: ScalarOrSchedule | None = None,
    min_dim_size_to_factor: int = 128,
    decay_rate: float = 0.8,
    decay_offset: int = 0,
    multiply_by_parameter_scale: bool = True,
    clipping_threshold: float | None = 1.0,
    momentum: float | None = None,
    dtype_momentum: DTypeLike = np.float32,
    weight_decay_rate: float | None = None,
    eps: float = 1e-30,
    factored: bool = True,
    weight_decay_mask: Mask = None,
) -> Transformation:
    """Adafactor, which saves memory by estimating a matrix's second moment v from the averages of
    its rows and columns. It scales each step to the size of the weights.

        d = g / √v
        d ← d / max(1, RMS(d) / clipping_threshold)
        w ← w − lr·max(RMS(w), 1e-3)·d

    It factors only axes of ``min_dim_size_to_factor`` elements or more. It does not cap the
    learning rate at 1 / √t, and does not multiply the weight decay by the learning rate.
    """
    links = [
        tensors.scale_by_factored_rms(
            factored, decay_rate, decay_offset, min_dim_size_to_factor, eps
        )
    ]
    if clipping_threshold is not None:
        links.append(clip_by_block_rms(clipping_threshold))
    if learning_rate is not None:
        links.append(scale_by_learning_rate(learning_rate, flip_sign=False))
    if multiply_by_parameter_scale:
        links.append(tensors.scale_by_param_block_rms())
    if momentum is not None:
        links.append(scaling.ema(momentum, debias=False, accumulator_dtype=dtype_momentum))
    if weight_decay_rate is not None:
        links.append(add_decayed_weights(weight_decay_rate, weight_decay_mask))
    return chain(*links, scale(-1.0))
