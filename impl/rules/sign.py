"""In this family, the step depends on the sign of the gradient or of its moving average."""

from collections.abc import Callable

from impl.engine import Rule, rule
from impl.engine.ops import X, clip, exp, like, select, sign
from impl.rules.averages import blend, weights


@rule(lambda lr, alpha, sign_decay, beta: dict(weights(beta), lr=lr, alpha=alpha, decay=sign_decay))
def add_sign(w: X, g: X, m: X, /, lr: X, alpha: X, decay: X, keep: X, mix: X) -> tuple[X, X]:
    """AddSign (Bello et al., "Neural Optimizer Search with Reinforcement Learning", 2017).

    The step is longer where the gradient agrees in sign with its moving average m:

        m ← β·m + (1 − β)·g
        s = sign(g)·sign(m)
        w ← w − lr·(α + sign_decay·s)·g
    """
    m = blend(m, g, keep, mix)
    return w - lr * (alpha + decay * (sign(g) * sign(m))) * g, m


def _power_sign(lr: float, logbase: float, sign_decay: float, beta: float) -> dict[str, float]:
    # The exponential has three values, so the loop only has to choose.
    return dict(weights(beta), lr=lr, up=exp(logbase * sign_decay), down=exp(-logbase * sign_decay))


@rule(_power_sign)
def power_sign(w: X, g: X, m: X, /, lr: X, up: X, down: X, keep: X, mix: X) -> tuple[X, X]:
    """PowerSign (Bello et al., "Neural Optimizer Search with Reinforcement Learning", 2017).

    The step is longer where the gradient agrees in sign with its moving average m:

        m ← β·m + (1 − β)·g
        s = sign(g)·sign(m)
        w ← w − lr·exp(logbase·sign_decay·s)·g
    """
    m = blend(m, g, keep, mix)
    agreement = sign(g) * sign(m)
    scale = select(agreement > 0, up, select(agreement < 0, down, like(g, 1) + agreement))
    return w - lr * scale * g, m


def _resized(size: X, agreement: X, shrink: X, grow: X, least: X, most: X) -> X:
    size = size * select(agreement > 0, grow, select(agreement < 0, shrink, like(size, 1)))
    return clip(size, least, most)


def _rprop(direction: Callable[[X], X]) -> Rule:
    @rule()
    def rprop(
        w: X, g: X, last: X, size: X, /, shrink: X, grow: X, least: X, most: X
    ) -> tuple[X, X, X]:
        """Rprop (Riedmiller and Braun, 1993) keeps a step size Δ for each element.

        The factor η is η₊ where g·g_previous > 0, η₋ where it is negative, and 1 elsewhere. Where
        it is negative, g is then taken as 0, so that element takes no step.

            Δ ← clip(η·Δ, Δ_min, Δ_max)
            w ← w − Δ·sign(g)
            g_previous ← g
        """
        agreement = g * last
        size = _resized(size, agreement, shrink, grow, least, most)
        g = select(agreement < 0, like(g, 0), g)
        return w - size * direction(g), g, size

    return rprop


def _sign_or_zero(g: X) -> X:
    return select(g == g, sign(g), like(g, 0))


#: On a NaN gradient, torch takes no step, and Paddle makes the weight NaN.
rprop, strict_rprop = _rprop(_sign_or_zero), _rprop(sign)


@rule()
def remembering_rprop(
    w: X, g: X, size: X, last: X, /, shrink: X, grow: X, least: X, most: X
) -> tuple[X, X, X]:
    """optax's Rprop keeps a step size Δ for each element, and its last step u.

    The factor η is η₊ where g·u > 0, and η₋ where it is negative. Where g·u is 0, Δ is unchanged.
    Where it is negative, the new u is 0, so that element takes no step.

        Δ ← clip(η·Δ, Δ_min, Δ_max)
        u ← Δ·sign(g)
        w ← w − u
    """
    agreement = g * last
    resized = _resized(
        size, select(agreement > 0, agreement, like(g, -1)), shrink, grow, least, most
    )
    size = select(agreement == 0, size, resized)
    last = select(agreement < 0, like(g, 0), size * sign(g))
    return w - last, size, last


@rule()
def sign_descent(w: X, g: X, /, lr: X) -> tuple[X]:
    """signSGD (Bernstein et al., "signSGD", 2018).

    It uses only the sign of the gradient:

        w ← w − lr·sign(g)
    """
    return (w - lr * sign(g),)


@rule(lambda lr, beta1, beta2: dict(weights(beta2), lr=lr, keep1=beta1, mix1=1 - beta1))
def lion(w: X, g: X, m: X, /, lr: X, keep1: X, mix1: X, keep: X, mix: X) -> tuple[X, X]:
    """Lion (Chen et al., "Symbolic Discovery of Optimization Algorithms", 2023).

    The step uses the momentum m from before its update:

        w ← w − lr·sign(β₁·m + (1 − β₁)·g)
        m ← β₂·m + (1 − β₂)·g
    """
    return w - lr * sign(blend(m, g, keep1, mix1)), blend(m, g, keep, mix)
