"""Adam and its relatives. Kingma and Ba, "Adam: A Method for Stochastic Optimization", 2015.

m averages g with β₁, and v averages g² with β₂. With c₁ = 1 − β₁ᵗ and c₂ = 1 − β₂ᵗ:

    the paper's Algorithm 1, torch:     w ← w − lr · (m / c₁) / (√(v / c₂) + ε)
    the paper's "ε̂" form, TensorFlow:   w ← w − lr · (√c₂ / c₁) · m / (√v + ε)

The first is the second with ε·√c₂ for ε. They differ most early on, for small gradients.
"""

from collections.abc import Callable

import numpy as np

from impl.engine import Rule, rule, tensor_rule
from impl.engine.ops import X, absolute, maximum, power, raised_to, sqrt, square
from impl.rules.averages import approach, blend, lerp


def _averages(beta1: float, beta2: float) -> dict[str, float]:
    return {"keep1": beta1, "mix1": 1 - beta1, "keep2": beta2, "mix2": 1 - beta2}


def powers(beta1: float, beta2: float, t: float) -> dict[str, float]:
    """β₁ᵗ and β₂ᵗ, which TensorFlow's ops take from their caller."""
    return {"beta1_power": power(beta1, t), "beta2_power": power(beta2, t)}


def _hat(
    lr: float, beta1: float, beta2: float, epsilon: float, beta1_power: float, beta2_power: float
) -> dict[str, float]:
    rate = lr * sqrt(1 - beta2_power) / (1 - beta1_power)
    return dict(_averages(beta1, beta2), rate=rate, epsilon=epsilon)


def _corrected(lr: float, beta1: float, beta2: float, epsilon: float, t: float) -> dict[str, float]:
    beta1_power, beta2_power = power(beta1, t), power(beta2, t)
    return _hat(lr, beta1, beta2, epsilon * sqrt(1 - beta2_power), beta1_power, beta2_power)


def _descend(w: X, m: X, v: X, rate: X, epsilon: X) -> X:
    return w - rate * m / (sqrt(v) + epsilon)


@rule(_corrected)
def adam(
    w: X, g: X, m: X, v: X, /, rate: X, epsilon: X, keep1: X, mix1: X, keep2: X, mix2: X
) -> tuple[X, ...]:
    m, v = lerp(m, g, keep1, mix1), blend(v, square(g), keep2, mix2)
    return _descend(w, m, v, rate, epsilon), m, v


@rule(_corrected)
def amsgrad(
    w: X, g: X, m: X, v: X, top: X, /, rate: X, epsilon: X, keep1: X, mix1: X, keep2: X, mix2: X
) -> tuple[X, ...]:
    """`adam` with the largest v so far. Reddi et al., "On the Convergence of Adam", 2018."""
    m, v = lerp(m, g, keep1, mix1), blend(v, square(g), keep2, mix2)
    top = maximum(top, v)
    return _descend(w, m, top, rate, epsilon), m, v, top


@rule(_hat)
def adam_hat(
    w: X, g: X, m: X, v: X, /, rate: X, epsilon: X, keep1: X, mix1: X, keep2: X, mix2: X
) -> tuple[X, ...]:
    m, v = approach(m, g, keep1, mix1), approach(v, square(g), keep2, mix2)
    return _descend(w, m, v, rate, epsilon), m, v


@rule(_hat)
def blended_adam_hat(
    w: X, g: X, m: X, v: X, /, rate: X, epsilon: X, keep1: X, mix1: X, keep2: X, mix2: X
) -> tuple[X, ...]:
    """`adam_hat` with the other form of average."""
    m, v = blend(m, g, keep1, mix1), blend(v, square(g), keep2, mix2)
    return _descend(w, m, v, rate, epsilon), m, v


@rule(_hat)
def nesterov_adam_hat(
    w: X, g: X, m: X, v: X, /, rate: X, epsilon: X, keep1: X, mix1: X, keep2: X, mix2: X
) -> tuple[X, ...]:
    """`adam_hat` that steps along β₁·m + (1 − β₁)·g."""
    m, v = approach(m, g, keep1, mix1), approach(v, square(g), keep2, mix2)
    return _descend(w, blend(m, g, keep1, mix1), v, rate, epsilon), m, v


def _amsgrad_hat(larger: Callable[[X, X], X]) -> Rule:
    @rule(_hat)
    def amsgrad_hat(
        w: X, g: X, m: X, v: X, top: X, /, rate: X, epsilon: X, keep1: X, mix1: X, keep2: X, mix2: X
    ) -> tuple[X, ...]:
        """`adam_hat` with the largest v so far."""
        m, v = approach(m, g, keep1, mix1), approach(v, square(g), keep2, mix2)
        top = larger(top, v)
        return _descend(w, m, top, rate, epsilon), m, v, top

    return amsgrad_hat


#: TensorFlow's op keeps its old maximum beside a NaN, and Keras takes the NaN.
amsgrad_hat, strict_amsgrad_hat = _amsgrad_hat(raised_to), _amsgrad_hat(maximum)


def _adamax(
    lr: float, beta1: float, beta2: float, epsilon: float, beta1_power: float
) -> dict[str, float]:
    return dict(_averages(beta1, beta2), rate=lr / (1 - beta1_power), epsilon=epsilon)


def _infinity_norm(larger: Callable[[X, X], X]) -> Rule:
    @rule(_adamax)
    def adamax(
        w: X, g: X, m: X, u: X, /, rate: X, epsilon: X, keep1: X, mix1: X, keep2: X
    ) -> tuple[X, ...]:
        """u ← max(β₂·u, |g|);  w ← w − lr / c₁ · m / (u + ε). Section 7.1 of the paper."""
        m, u = approach(m, g, keep1, mix1), larger(keep2 * u, absolute(g))
        return w - rate * (m / (u + epsilon)), m, u

    return adamax


adamax, strict_adamax = _infinity_norm(raised_to), _infinity_norm(maximum)


@rule(_adamax)
def floored_adamax(
    w: X, g: X, m: X, u: X, /, rate: X, epsilon: X, keep1: X, mix1: X, keep2: X
) -> tuple[X, ...]:
    """u ← max(β₂·u, |g| + ε);  w ← w − lr / c₁ · m / u"""
    m, u = lerp(m, g, keep1, mix1), maximum(keep2 * u, absolute(g) + epsilon)
    return w - rate * (m / u), m, u


def _radam(lr: float, beta1: float, beta2: float, epsilon: float, t: float) -> dict[str, float]:
    fading, limit = power(beta2, t), 2 / (1 - beta2) - 1
    length = limit - 2 * t * fading / (1 - fading)
    rate = lr / (1 - power(beta1, t))
    if length > 5:
        ratio = (length - 4) * (length - 2) * limit / ((limit - 4) * (limit - 2) * length)
        rate *= sqrt(ratio * (1 - fading))
    return dict(_averages(beta1, beta2), rate=rate, epsilon=epsilon, adapts=float(length > 5))


@rule(_radam)
def radam(
    w: X, g: X, m: X, v: X, /, rate: X, epsilon: X, adapts: X, keep1: X, mix1: X, keep2: X, mix2: X
) -> tuple[X, ...]:
    """`adam_hat` at a rectified rate, once v spans more than 5 steps; w ← w − lr·m / c₁ before.

    Liu et al., "On the Variance of the Adaptive Learning Rate and Beyond", 2020.
    """
    m, v = lerp(m, g, keep1, mix1), blend(v, square(g), keep2, mix2)
    return _descend(w, m, v, rate, epsilon) if adapts else w - rate * m, m, v


def nadam_momentum(beta1: float, momentum_decay: float, t: float, base: float = 0.96) -> float:
    """μₜ = β₁·(1 − 0.96^(t·decay) / 2). The caller keeps the product of these."""
    return float(beta1 * (1 - 0.5 * power(base, t * momentum_decay)))


def _nadam(
    lr: float,
    beta1: float,
    beta2: float,
    epsilon: float,
    momentum_decay: float,
    mu_product: float,
    t: float,
    base: float = 0.96,
) -> dict[str, float]:
    mu, mu_next = (nadam_momentum(beta1, momentum_decay, step, base) for step in (t, t + 1))
    root = sqrt(1 - power(beta2, t))
    return dict(
        _averages(beta1, beta2),
        g_rate=lr * root * (1 - mu) / (1 - mu_product),
        m_rate=lr * root * mu_next / (1 - mu_product * mu_next),
        epsilon=epsilon * root,
    )


def _with_nesterov(first: Callable[..., X], second: Callable[..., X]) -> Rule:
    @rule(_nadam)
    def nadam(
        w: X,
        g: X,
        m: X,
        v: X,
        /,
        g_rate: X,
        m_rate: X,
        epsilon: X,
        keep1: X,
        mix1: X,
        keep2: X,
        mix2: X,
    ) -> tuple[X, ...]:
        """w ← w − lr·((1 − μₜ)·g / (1 − Πₜ) + μₜ₊₁·m / (1 − Πₜ₊₁)) / (√(v / c₂) + ε), Πₜ = μ₁⋯μₜ.

        Dozat, "Incorporating Nesterov Momentum into Adam", 2016.
        """
        m, v = first(m, g, keep1, mix1), second(v, square(g), keep2, mix2)
        return w - (g_rate * g + m_rate * m) / (sqrt(v) + epsilon), m, v

    return nadam


nadam, approaching_nadam = _with_nesterov(lerp, blend), _with_nesterov(approach, approach)


def _lamb(
    lr: float, beta1: float, beta2: float, epsilon: float, beta1_power: float, beta2_power: float
) -> dict[str, float]:
    return dict(
        _hat(1.0, beta1, beta2, epsilon * sqrt(1 - beta2_power), beta1_power, beta2_power), lr=lr
    )


def trust_ratio(w: X, update: X) -> X:
    """‖w‖ / ‖update‖, or 1 if either is 0."""
    weight, size = np.sqrt(np.sum(w * w)), np.sqrt(np.sum(update * update))
    return weight / size if weight > 0 and size > 0 else 1


@tensor_rule(lambda shape: [shape] * 2, _lamb)
def lamb(
    w: X, g: X, m: X, v: X, /, lr: X, rate: X, epsilon: X, keep1: X, mix1: X, keep2: X, mix2: X
) -> tuple[X, ...]:
    """Algorithm 1's update, rescaled to lr·‖w‖. You et al., "Large Batch Optimization", 2020."""
    m, v = approach(m, g, keep1, mix1), approach(v, square(g), keep2, mix2)
    update = _descend(0, m, v, rate, epsilon)
    return w + lr * trust_ratio(w, update) * update, m, v


def _schedule_free(
    lr: float,
    beta1: float,
    beta2: float,
    epsilon: float,
    beta2_power: float,
    warmup: float,
    t: float,
) -> dict[str, float]:
    root, warm = sqrt(1 - beta2_power), min(t / warmup, 1) if warmup > 0 else 1
    return dict(
        _averages(beta1, beta2),
        rate=lr * warm * root,
        epsilon=epsilon * root,
        old=1 - 1 / t,
        new=1 / t,
    )


@rule(_schedule_free)
def schedule_free(
    w: X,
    g: X,
    z: X,
    v: X,
    /,
    rate: X,
    epsilon: X,
    keep1: X,
    mix1: X,
    keep2: X,
    mix2: X,
    old: X,
    new: X,
) -> tuple[X, ...]:
    """z takes RMSprop's step, x is the mean of all z, and w = β₁·x + (1 − β₁)·z.

    Defazio et al., "The Road Less Scheduled", 2024. x is not kept, but worked out from w and z.
    """
    x = (w - mix1 * z) / keep1
    v = approach(v, square(g), keep2, mix2)
    z = _descend(z, g, v, rate, epsilon)
    return blend(blend(x, z, old, new), z, keep1, mix1), z, v
