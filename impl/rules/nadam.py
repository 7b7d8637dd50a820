"""Nadam. Dozat, "Incorporating Nesterov Momentum into Adam", 2016.

w ← w − lr·((1 − μₜ)·g / (1 − Πₜ) + μₜ₊₁·m / (1 − Πₜ₊₁)) / (√(v / c₂) + ε),  Πₜ = μ₁⋯μₜ
"""

from collections.abc import Callable

from impl.engine import Rule, rule
from impl.engine.ops import X, power, sqrt, square
from impl.engine.rule import Prepare
from impl.rules.adam import moments
from impl.rules.averages import approach, blend, lerp

BASE = 0.96


def momentum_from(beta1: X, momentum_decay: X, base_power: X) -> X:
    """μₜ = β₁·(1 − (0.96ᵗ)^decay / 2), given 0.96ᵗ."""
    return beta1 * (1 - 0.5 * power(base_power, momentum_decay))


def momentum_at(beta1: float, momentum_decay: float, t: float, base: float = BASE) -> float:
    """μₜ. The caller keeps the product of these."""
    return float(momentum_from(beta1, t * momentum_decay, base))


def _given_momenta(
    lr: float,
    beta1: float,
    beta2: float,
    epsilon: float,
    beta2_power: float,
    mu: float,
    mu_next: float,
    mu_product: float,
) -> dict[str, float]:
    root = sqrt(1 - beta2_power)
    return dict(
        moments(beta1, beta2),
        g_rate=lr * root * (1 - mu) / (1 - mu_product),
        m_rate=lr * root * mu_next / (1 - mu_product * mu_next),
        epsilon=epsilon * root,
    )


def _at_step(
    lr: float,
    beta1: float,
    beta2: float,
    epsilon: float,
    momentum_decay: float,
    mu_product: float,
    t: float,
    base: float = BASE,
) -> dict[str, float]:
    mu, mu_next = (momentum_at(beta1, momentum_decay, step, base) for step in (t, t + 1))
    return _given_momenta(lr, beta1, beta2, epsilon, power(beta2, t), mu, mu_next, mu_product)


def _with_nesterov(first: Callable[..., X], second: Callable[..., X], prepare: Prepare) -> Rule:
    @rule(prepare)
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
        m, v = first(m, g, keep1, mix1), second(v, square(g), keep2, mix2)
        return w - (g_rate * g + m_rate * m) / (sqrt(v) + epsilon), m, v

    return nadam


nadam = _with_nesterov(lerp, blend, _at_step)
approaching_nadam = _with_nesterov(approach, approach, _at_step)
#: Paddle's, which keeps the powers as running values.
running_nadam = _with_nesterov(blend, blend, _given_momenta)
