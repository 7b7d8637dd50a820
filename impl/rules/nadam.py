"""Nadam (Dozat, "Incorporating Nesterov Momentum into Adam", 2016).

The momentum μ follows a schedule with the momentum decay ψ, and Π is its running product:

    μₜ = β₁·(1 − 0.96^(t·ψ) / 2)
    Πₜ = μ₁·μ₂⋯μₜ

The moments m and v are Adam's, and the step looks ahead along m:

    m ← β₁·m + (1 − β₁)·g
    v ← β₂·v + (1 − β₂)·g²
    m̂ = μₜ₊₁·m / (1 − Πₜ₊₁)
        + (1 − μₜ)·g / (1 − Πₜ)
    v̂ = v / (1 − β₂ᵗ)
    w ← w − lr·m̂ / (√v̂ + ε)
"""

from collections.abc import Callable
from math import prod

import numpy as np

from impl.engine import Rule, rule
from impl.engine.ops import X, power, single, sqrt, square
from impl.engine.rule import Prepare
from impl.rules.adam import moments
from impl.rules.averages import approach, blend, lerp
from impl.symbols import typed

BASE = 0.96


def _momentum(beta1: X, decayed: X) -> X:
    return beta1 * (1 - 0.5 * decayed)


def momentum_from(beta1: X, momentum_decay: X, base_power: X) -> X:
    """μₜ = β₁·(1 − (0.96ᵗ)^decay / 2), given 0.96ᵗ."""
    return _momentum(beta1, power(base_power, momentum_decay))


def momentum_at(beta1: X, momentum_decay: X, t: X, base: X = BASE) -> X:
    """μₜ. The caller keeps the product of these."""
    return momentum_from(beta1, t * momentum_decay, base)


def product_after(beta1: float, momentum_decay: float, steps: int) -> float:
    """Πₜ, if β₁ has not changed."""
    return float(prod(momentum_at(beta1, momentum_decay, t) for t in range(1, steps + 1)))


def _float32_power(base: X, exponent: X) -> X:
    """Correctly rounded, and so the same on every CPU, which NumPy's float32 power is not."""
    return single(power(single(base), exponent))


def float32_momenta(beta1: float, momentum_decay: float, t: int, before: float) -> dict[str, float]:
    """μₜ, μₜ₊₁ and Πₜ in float32 arithmetic, given Πₜ₋₁."""
    momenta = []
    for step in (t, t + 1):
        exponent = np.float32(momentum_decay) * typed(np.float32, step)
        decayed = typed(np.float32, _float32_power(BASE, typed(float, exponent)))
        momenta.append(_momentum(np.float32(beta1), decayed))
    mu, mu_next = momenta
    named = dict(mu=mu, mu_next=mu_next, mu_product=typed(np.float32, before) * mu)
    return {name: typed(float, value) for name, value in named.items()}


def _coefficients(
    lr: float,
    epsilon: float,
    mu_next: float,
    one_minus_beta2_power: float,
    one_minus_mu: float,
    one_minus_product: float,
    one_minus_next_product: float,
) -> dict[str, float]:
    root = sqrt(one_minus_beta2_power)
    return dict(
        g_rate=lr * root * one_minus_mu / one_minus_product,
        m_rate=lr * root * mu_next / one_minus_next_product,
        epsilon=epsilon * root,
    )


def _in_float32(
    lr: float,
    beta1: float,
    beta2: float,
    epsilon: float,
    mu: float,
    mu_next: float,
    mu_product: float,
    t: float,
) -> dict[str, float]:
    terms = [_float32_power(beta2, t), mu, mu_product, mu_product * mu_next]
    complements = [single(1 - single(term)) for term in terms]
    averaging = {name: single(x) for name, x in moments(single(beta1), single(beta2)).items()}
    return averaging | _coefficients(lr, epsilon, mu_next, *complements)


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
    return moments(beta1, beta2) | _coefficients(
        lr, epsilon, mu_next, 1 - beta2_power, 1 - mu, 1 - mu_product, 1 - mu_product * mu_next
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
    @rule(prepare, fades=True)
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
#: TensorFlow Java's, whose scalars are float32 whatever the variable's dtype.
float32_nadam = _with_nesterov(blend, blend, _in_float32)
