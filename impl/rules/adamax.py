"""Adamax is Adam with the infinity norm u as its second moment (Kingma and Ba, 2015, section 7.1).

The first moment m and its bias correction c₁ are Adam's:

    m ← β₁·m + (1 − β₁)·g
    c₁ = 1 − β₁ᵗ
"""

from collections.abc import Callable

from impl.engine import Rule, rule
from impl.engine.ops import X, absolute, maximum, raised_to
from impl.rules.adam import moments
from impl.rules.averages import Average, approach, blend, lerp


def _adamax(
    lr: float, beta1: float, beta2: float, epsilon: float, beta1_power: float
) -> dict[str, float]:
    return dict(moments(beta1, beta2), rate=lr / (1 - beta1_power), epsilon=epsilon)


def _infinity_norm(larger: Callable[[X, X], X]) -> Rule:
    @rule(_adamax, fades=True)
    def adamax(
        w: X, g: X, m: X, u: X, /, rate: X, epsilon: X, keep1: X, mix1: X, keep2: X
    ) -> tuple[X, ...]:
        """TensorFlow and Keras add ε to the divisor.

        So ε never enters u:

            u ← max(β₂·u, |g|)
            w ← w − (lr / c₁)·m / (u + ε)
        """
        m, u = approach(m, g, keep1, mix1), larger(keep2 * u, absolute(g))
        return w - rate * (m / (u + epsilon)), m, u

    return adamax


adamax, strict_adamax = _infinity_norm(raised_to), _infinity_norm(maximum)


def _floored(first: Average) -> Rule:
    @rule(_adamax, fades=True)
    def floored_adamax(
        w: X, g: X, m: X, u: X, /, rate: X, epsilon: X, keep1: X, mix1: X, keep2: X
    ) -> tuple[X, ...]:
        """torch and optax add ε to the gradient's magnitude.

        So u is at least ε:

            u ← max(β₂·u, |g| + ε)
            w ← w − (lr / c₁)·m / u
        """
        m, u = first(m, g, keep1, mix1), maximum(keep2 * u, absolute(g) + epsilon)
        return w - rate * (m / u), m, u

    return floored_adamax


floored_adamax, blended_floored_adamax = _floored(lerp), _floored(blend)


@rule(_adamax, fades=True)
def creeping_adamax(
    w: X, g: X, m: X, u: X, /, rate: X, epsilon: X, keep1: X, mix1: X, keep2: X
) -> tuple[X, ...]:
    """Paddle adds ε to the decayed norm.

    So ε accumulates in u from step to step:

        u ← max(|g|, β₂·u + ε)
        w ← w − (lr / c₁)·m / u
    """
    m, u = blend(m, g, keep1, mix1), raised_to(absolute(g), keep2 * u + epsilon)
    return w - rate * (m / u), m, u
