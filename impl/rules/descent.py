"""Gradient descent, plain and with momentum."""

from impl.engine import rule
from impl.engine.ops import X, power, select
from impl.rules.averages import approach, blend, weights


@rule()
def gradient_descent(w: X, g: X, /, lr: X) -> tuple[X]:
    """w ← w − lr·g"""
    return (w - lr * g,)


def _damped(lr: float, momentum: float, dampening: float = 0.0) -> dict[str, float]:
    return dict(lr=lr, momentum=momentum, gain=1 - dampening)


@rule(_damped, fades=True)
def heavy_ball(w: X, g: X, b: X, /, lr: X, momentum: X, gain: X) -> tuple[X, X]:
    """b ← μ·b + (1 − dampening)·g;  w ← w − lr·b. Polyak, 1964.

    The rate is outside the buffer, so a new rate rescales all of the history at once.
    """
    b = momentum * b + gain * g
    return w - lr * b, b


@rule(_damped, fades=True)
def nesterov(w: X, g: X, b: X, /, lr: X, momentum: X, gain: X) -> tuple[X, X]:
    """As `heavy_ball`, with w ← w − lr·(g + μ·b). Sutskever et al., 2013."""
    b = momentum * b + gain * g
    return w - lr * (g + momentum * b), b


@rule(fades=True)
def velocity(w: X, g: X, v: X, /, lr: X, momentum: X) -> tuple[X, X]:
    """v ← μ·v − lr·g;  w ← w + v: Keras's momentum.

    The rate is inside the buffer. It equals `heavy_ball` only while the rate is constant.
    """
    v = momentum * v - lr * g
    return w + v, v


@rule(fades=True)
def nesterov_velocity(w: X, g: X, v: X, /, lr: X, momentum: X) -> tuple[X, X]:
    """As `velocity`, with w ← w + μ·v − lr·g."""
    v = momentum * v - lr * g
    return w + (momentum * v - lr * g), v


@rule(lambda lr, beta, power: dict(weights(beta), lr=lr / (1 - power)), fades=True)
def average_descent(w: X, g: X, m: X, /, lr: X, keep: X, mix: X) -> tuple[X, X]:
    """m ← β·m + (1 − β)·g;  w ← w − lr·m / (1 − βᵗ), or with no such correction."""
    m = blend(m, g, keep, mix)
    return w - lr * m, m


@rule(lambda lr, alpha, beta, is_first: dict(lr=lr, now=alpha + beta, back=beta, is_first=is_first))
def optimistic(w: X, g: X, last: X, /, lr: X, now: X, back: X, is_first: X) -> tuple[X, X]:
    """w ← w − lr·(α·g + β·(g − the last g)). Mokhtari, Ozdaglar and Pattathil, 2020."""
    return w - lr * (now * g - back * select(is_first != 0, g, last)), g


def averaging_schedule(
    lr: float, decay: float, alpha: float, start: float, t: float
) -> tuple[float, float]:
    """The rate of `averaged_descent` after step t, and the weight of the next w in the average."""
    return lr / power(1 + decay * lr * t, alpha), 1 / max(1, t - start)


@rule(lambda lr, decay, mix: dict(lr=lr, shrink=1 - decay * lr, mix=mix))
def averaged_descent(w: X, g: X, a: X, /, lr: X, shrink: X, mix: X) -> tuple[X, X]:
    """w ← (1 − λ·lr)·w − lr·g, and a averages w. Polyak and Juditsky, 1992."""
    w = shrink * w - lr * g
    return w, w if mix == 1 else approach(a, w, mix, mix)


@rule(lambda lr, count: dict(lr=lr / count))
def average_gradient(w: X, g: X, total: X, last: X, /, lr: X) -> tuple[X, X, X]:
    """w ← w − lr·(the mean of each batch's latest gradient). ``last`` is this batch's before.

    Schmidt, Le Roux and Bach, "Minimizing Finite Sums with the Stochastic Average Gradient", 2017.
    """
    total = total - last + g
    return w - lr * total, total, g
