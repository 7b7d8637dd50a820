"""Adam and its relatives. Kingma and Ba, "Adam: A Method for Stochastic Optimization", 2015.

m averages g with β₁, and v averages g² with β₂. With c₁ = 1 − β₁ᵗ and c₂ = 1 − β₂ᵗ:

    the paper's Algorithm 1, torch:     w ← w − lr · (m / c₁) / (√(v / c₂) + ε)
    the paper's "ε̂" form, TensorFlow:   w ← w − lr · (√c₂ / c₁) · m / (√v + ε)

The first is the second with ε·√c₂ for ε. They differ most early on, for small gradients.
"""

from impl.engine import rule
from impl.engine.ops import X, maximum, power, raised_to, sqrt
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
    m, v = lerp(m, g, keep1, mix1), blend(v, g * g, keep2, mix2)
    return _descend(w, m, v, rate, epsilon), m, v


@rule(_corrected)
def amsgrad(
    w: X, g: X, m: X, v: X, top: X, /, rate: X, epsilon: X, keep1: X, mix1: X, keep2: X, mix2: X
) -> tuple[X, ...]:
    """`adam` with the largest v so far. Reddi et al., "On the Convergence of Adam", 2018."""
    m, v = lerp(m, g, keep1, mix1), blend(v, g * g, keep2, mix2)
    top = maximum(top, v)
    return _descend(w, m, top, rate, epsilon), m, v, top


@rule(_hat)
def adam_hat(
    w: X, g: X, m: X, v: X, /, rate: X, epsilon: X, keep1: X, mix1: X, keep2: X, mix2: X
) -> tuple[X, ...]:
    m, v = approach(m, g, keep1, mix1), approach(v, g * g, keep2, mix2)
    return _descend(w, m, v, rate, epsilon), m, v


@rule(_hat)
def nesterov_adam_hat(
    w: X, g: X, m: X, v: X, /, rate: X, epsilon: X, keep1: X, mix1: X, keep2: X, mix2: X
) -> tuple[X, ...]:
    """`adam_hat` that steps along β₁·m + (1 − β₁)·g."""
    m, v = approach(m, g, keep1, mix1), approach(v, g * g, keep2, mix2)
    return _descend(w, blend(m, g, keep1, mix1), v, rate, epsilon), m, v


@rule(_hat)
def amsgrad_hat(
    w: X, g: X, m: X, v: X, top: X, /, rate: X, epsilon: X, keep1: X, mix1: X, keep2: X, mix2: X
) -> tuple[X, ...]:
    """`adam_hat` with the largest v so far. Unlike `amsgrad`'s, that never becomes NaN."""
    m, v = approach(m, g, keep1, mix1), approach(v, g * g, keep2, mix2)
    top = raised_to(top, v)
    return _descend(w, m, top, rate, epsilon), m, v, top


def _adamax(
    lr: float, beta1: float, beta2: float, epsilon: float, beta1_power: float
) -> dict[str, float]:
    return dict(_averages(beta1, beta2), rate=lr / (1 - beta1_power), epsilon=epsilon)


@rule(_adamax)
def adamax(
    w: X, g: X, m: X, u: X, /, rate: X, epsilon: X, keep1: X, mix1: X, keep2: X
) -> tuple[X, ...]:
    """u ← max(β₂·u, |g|);  w ← w − lr / c₁ · m / (u + ε). Section 7.1 of the paper."""
    m, u = approach(m, g, keep1, mix1), raised_to(keep2 * u, abs(g))
    return w - rate * (m / (u + epsilon)), m, u


def nadam_momentum(beta1: float, momentum_decay: float, t: float) -> float:
    """μₜ = β₁·(1 − 0.96^(t·decay) / 2). The caller keeps the product of these."""
    return float(beta1 * (1 - 0.5 * power(0.96, t * momentum_decay)))


def _nadam(
    lr: float,
    beta1: float,
    beta2: float,
    epsilon: float,
    momentum_decay: float,
    mu_product: float,
    t: float,
) -> dict[str, float]:
    mu, mu_next = (nadam_momentum(beta1, momentum_decay, step) for step in (t, t + 1))
    root = sqrt(1 - power(beta2, t))
    return dict(
        _averages(beta1, beta2),
        g_rate=lr * root * (1 - mu) / (1 - mu_product),
        m_rate=lr * root * mu_next / (1 - mu_product * mu_next),
        epsilon=epsilon * root,
    )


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
    m, v = lerp(m, g, keep1, mix1), blend(v, g * g, keep2, mix2)
    return w - (g_rate * g + m_rate * m) / (sqrt(v) + epsilon), m, v
