"""RAdam (Liu et al., "On the Variance of the Adaptive Learning Rate and Beyond", 2020).

The moments m and v are Adam's. ρ estimates how many steps v spans, and approaches ρ∞:

    m ← β₁·m + (1 − β₁)·g
    v ← β₂·v + (1 − β₂)·g²
    m̂ = m / (1 − β₁ᵗ)
    ρ∞ = 2 / (1 − β₂) − 1
    ρ = ρ∞ − 2·t·β₂ᵗ / (1 − β₂ᵗ)

While ρ ≤ 5, the step does not use v:

    w ← w − lr·m̂

After that, it is Adam's step in the "ε̂" form, multiplied by the rectification term r:

    f(x) = (x − 4)·(x − 2) / x
    r = √(f(ρ) / f(ρ∞))
    w ← w − lr·r·√(1 − β₂ᵗ)·m̂ / (√v + ε)
"""

from collections.abc import Callable

from impl.engine import Rule
from impl.engine.ops import X, select, sqrt, square
from impl.rules.adam import descend, moments, powers
from impl.rules.averages import blend, lerp


def longest_span(beta2: X) -> X:
    """ρ∞: the number of steps that v spans in the long run."""
    return 2 / (1 - beta2) - 1


def rectifier_squared(span: X, limit: X) -> X:
    return (span - 4) * (span - 2) * limit / ((limit - 4) * (limit - 2) * span)


def span_at(t: X, limit: X, beta2_power: X) -> X:
    return limit - 2 * t * beta2_power / (1 - beta2_power)


def _rectified(
    lr: float,
    beta1: float,
    beta2: float,
    epsilon: float,
    beta1_power: float,
    beta2_power: float,
    span: float,
) -> dict[str, float]:
    limit, rate = longest_span(beta2), lr / (1 - beta1_power)
    adapts = span > 5
    ratio = rectifier_squared(span, limit)
    rate = rate * sqrt(select(adapts, ratio * (1 - beta2_power), 1.0))
    return dict(moments(beta1, beta2), rate=rate, epsilon=epsilon, adapts=select(adapts, 1.0, 0.0))


def _at_step(lr: float, beta1: float, beta2: float, epsilon: float, t: float) -> dict[str, float]:
    now = powers(beta1, beta2, t)
    span = span_at(t, longest_span(beta2), now["beta2_power"])
    return _rectified(lr, beta1, beta2, epsilon, span=span, **now)


def next_shortfall(shortfall: X, beta2: X, beta2_power: X) -> X:
    """t·β₂ᵗ / (1 − β₂ᵗ), from its value one step earlier. The span is ρ∞ minus twice this."""
    return (shortfall * (beta2 - beta2_power) + beta2_power) / (1 - beta2_power)


def _update(first: Callable[..., X]) -> Callable[..., tuple[X, ...]]:
    def radam(
        w: X,
        g: X,
        m: X,
        v: X,
        /,
        rate: X,
        epsilon: X,
        adapts: X,
        keep1: X,
        mix1: X,
        keep2: X,
        mix2: X,
    ) -> tuple[X, ...]:
        m, v = first(m, g, keep1, mix1), blend(v, square(g), keep2, mix2)
        return descend(w, m, v, rate, epsilon) if adapts else w - rate * m, m, v

    return radam


#: torch's counts steps. Paddle's keeps the powers and the span as running values.
radam = Rule(_update(lerp), _at_step, fades=True)
running_radam = Rule(_update(blend), _rectified, fades=True)
