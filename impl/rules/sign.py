"""Rules that step further where the gradient agrees in sign with its average m.

Bello et al., "Neural Optimizer Search with Reinforcement Learning", 2017.
"""

from impl.engine import rule
from impl.engine.ops import X, exp, like, select, sign
from impl.rules.averages import blend, weights


@rule(lambda lr, alpha, sign_decay, beta: dict(weights(beta), lr=lr, alpha=alpha, decay=sign_decay))
def add_sign(w: X, g: X, m: X, /, lr: X, alpha: X, decay: X, keep: X, mix: X) -> tuple[X, X]:
    """w ← w − lr·(α + decay·sign(g)·sign(m))·g"""
    m = blend(m, g, keep, mix)
    return w - lr * (alpha + decay * (sign(g) * sign(m))) * g, m


def _power_sign(lr: float, logbase: float, sign_decay: float, beta: float) -> dict[str, float]:
    # The exponential has three values, so the loop only has to choose.
    return dict(weights(beta), lr=lr, up=exp(logbase * sign_decay), down=exp(-logbase * sign_decay))


@rule(_power_sign)
def power_sign(w: X, g: X, m: X, /, lr: X, up: X, down: X, keep: X, mix: X) -> tuple[X, X]:
    """w ← w − lr·exp(logbase·decay·sign(g)·sign(m))·g"""
    m = blend(m, g, keep, mix)
    agreement = sign(g) * sign(m)
    scale = select(agreement > 0, up, select(agreement < 0, down, like(g, 1) + agreement))
    return w - lr * scale * g, m
