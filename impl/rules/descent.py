"""This is a form of stochastic gradient descent (SGD)."""

from impl.engine import rule
from impl.engine.ops import X, power, select
from impl.rules.averages import approach, blend, weights


@rule()
def gradient_descent(w: X, g: X, /, lr: X) -> tuple[X]:
    """Plain gradient descent keeps no optimizer state.

    It steps against the gradient:

        w ← w − lr·g
    """
    return (w - lr * g,)


def _damped(lr: float, momentum: float, dampening: float = 0.0) -> dict[str, float]:
    return dict(lr=lr, momentum=momentum, gain=1 - dampening)


@rule(_damped, fades=True)
def heavy_ball(w: X, g: X, b: X, /, lr: X, momentum: X, gain: X) -> tuple[X, X]:
    """Heavy-ball momentum (Polyak, 1964).

    The buffer b sums the gradients, and decays by the momentum μ:

        b ← μ·b + (1 − dampening)·g
        w ← w − lr·b

    The learning rate is outside the buffer, so a new learning rate rescales all past gradients at
    once. torch applies no dampening at the first step.
    """
    b = momentum * b + gain * g
    return w - lr * b, b


@rule(_damped, fades=True)
def nesterov(w: X, g: X, b: X, /, lr: X, momentum: X, gain: X) -> tuple[X, X]:
    """Nesterov momentum (Sutskever et al., 2013).

    The step looks ahead along the buffer b:

        b ← μ·b + (1 − dampening)·g
        w ← w − lr·(g + μ·b)
    """
    b = momentum * b + gain * g
    return w - lr * (g + momentum * b), b


@rule(fades=True)
def velocity(w: X, g: X, v: X, /, lr: X, momentum: X) -> tuple[X, X]:
    """Keras's form of momentum has the learning rate inside the buffer.

    The velocity v sums the steps, and decays by the momentum μ:

        v ← μ·v − lr·g
        w ← w + v

    This equals torch's heavy-ball momentum only while the learning rate is constant.
    """
    v = momentum * v - lr * g
    return w + v, v


@rule(fades=True)
def nesterov_velocity(w: X, g: X, v: X, /, lr: X, momentum: X) -> tuple[X, X]:
    """Keras's form of Nesterov momentum has the learning rate inside the buffer.

    The step looks ahead along the velocity v:

        v ← μ·v − lr·g
        w ← w + μ·v − lr·g
    """
    v = momentum * v - lr * g
    return w + (momentum * v - lr * g), v


@rule(lambda lr, beta, power: dict(weights(beta), lr=lr / (1 - power)), fades=True)
def average_descent(w: X, g: X, m: X, /, lr: X, keep: X, mix: X) -> tuple[X, X]:
    """It steps along a moving average m of the gradient.

    With the bias correction, the step is:

        m ← β·m + (1 − β)·g
        w ← w − lr·m / (1 − βᵗ)

    Without the bias correction, the divisor is 1.
    """
    m = blend(m, g, keep, mix)
    return w - lr * m, m


@rule(lambda lr, alpha, beta, is_first: dict(lr=lr, now=alpha + beta, back=beta, is_first=is_first))
def optimistic(w: X, g: X, last: X, /, lr: X, now: X, back: X, is_first: X) -> tuple[X, X]:
    """Optimistic gradient descent (Mokhtari, Ozdaglar and Pattathil, 2020).

    It adds the change Δ in the gradient, which is 0 at the first step:

        Δ = g − g_previous
        w ← w − lr·(α·g + β·Δ)
    """
    return w - lr * (now * g - back * select(is_first != 0, g, last)), g


def averaging_schedule(
    lr: float, decay: float, alpha: float, start: float, t: float
) -> tuple[float, float]:
    """The η and μ of `averaged_descent` after step t."""
    return lr / power(1 + decay * lr * t, alpha), 1 / max(1, t - start)


@rule(lambda lr, decay, mix: dict(lr=lr, shrink=1 - decay * lr, mix=mix))
def averaged_descent(w: X, g: X, a: X, /, lr: X, shrink: X, mix: X) -> tuple[X, X]:
    """Averaged SGD (Polyak and Juditsky, 1992).

    The slot a is an average of the weights. The step size η starts at lr, and μ starts at 1:

        w ← (1 − λ·η)·w − η·g
        a ← a + μ·(w − a)
        η ← lr / (1 + λ·lr·t)^α
        μ ← 1 / max(1, t − t₀)
    """
    w = shrink * w - lr * g
    return w, w if mix == 1 else approach(a, w, mix, mix)


@rule(lambda lr, count: dict(lr=lr / count))
def average_gradient(w: X, g: X, total: X, last: X, /, lr: X) -> tuple[X, X, X]:
    """The stochastic average gradient (Schmidt, Le Roux and Bach, 2017).

    For each of n batches, yᵢ is its latest gradient, and d is their sum. For the current batch i:

        d ← d − yᵢ + g
        yᵢ ← g
        w ← w − lr·d / min(t, n)
    """
    total = total - last + g
    return w - lr * total, total, g
