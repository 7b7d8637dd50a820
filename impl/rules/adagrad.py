"""In this family, each element's step shrinks as its past gradients grow."""

from impl.engine import rule
from impl.engine.ops import X, like, scaled_square, select, sqrt, square
from impl.rules.averages import blend, weights


def _decayed(
    lr: float, epsilon: float = 0.0, lr_decay: float = 0.0, t: float = 1.0
) -> dict[str, float]:
    return dict(lr=lr / (1 + (t - 1) * lr_decay), epsilon=epsilon)


def _descend(w: X, g: X, n: X, lr: X, epsilon: X) -> X:
    return w - lr * g / (sqrt(n) + epsilon)


@rule(_decayed)
def adagrad(w: X, g: X, n: X, /, lr: X, epsilon: X) -> tuple[X, X]:
    """Adagrad (Duchi, Hazan and Singer, "Adaptive Subgradient Methods", 2011).

    The accumulator n sums the squared gradients:

        n ← n + g²
        α = lr / (1 + (t − 1)·lr_decay)
        w ← w − α·g / (√n + ε)
    """
    n = n + square(g)
    return _descend(w, g, n, lr, epsilon), n


def _inside(w: X, g: X, n: X, lr: X, epsilon: X) -> X:
    return w - lr * g / sqrt(n + epsilon)


@rule(_decayed)
def adagrad_inside(w: X, g: X, n: X, /, lr: X, epsilon: X) -> tuple[X, X]:
    """Keras's Adagrad adds ε inside the square root.

    The accumulator n sums the squared gradients:

        n ← n + g²
        w ← w − lr·g / √(n + ε)
    """
    n = n + square(g)
    return _inside(w, g, n, lr, epsilon), n


@rule(_decayed)
def guarded_adagrad_inside(w: X, g: X, n: X, /, lr: X, epsilon: X) -> tuple[X, X]:
    """optax's Adagrad adds ε inside the square root.

    The accumulator n sums the squared gradients:

        n ← n + g²
        w ← w − lr·g / √(n + ε)

    An element takes no step unless its n is above 0.
    """
    n = n + square(g)
    return select(n > 0, _inside(w, g, n, lr, epsilon), w - like(g, 0) * g), n


@rule(_decayed)
def frozen_adagrad(w: X, g: X, n: X, /, lr: X, epsilon: X) -> tuple[X, X]:
    """Adagrad that reads the accumulator n and does not update it.

    The step is otherwise the same:

        α = lr / (1 + (t − 1)·lr_decay)
        w ← w − α·g / (√n + ε)
    """
    return _descend(w, g, n, lr, epsilon), n


@rule(lambda lr, rho, epsilon: dict(lr=lr, epsilon=epsilon, **weights(rho)), fades=True)
def adadelta(w: X, g: X, n: X, u: X, /, lr: X, keep: X, mix: X, epsilon: X) -> tuple[X, X, X]:
    """Adadelta (Zeiler, "ADADELTA: An Adaptive Learning Rate Method", 2012).

    It keeps moving averages of the squared gradient, n, and of the squared update, u:

        n ← ρ·n + (1 − ρ)·g²
        d = g·√(u + ε) / √(n + ε)
        u ← ρ·u + (1 − ρ)·d²
        w ← w − lr·d
    """
    n = blend(n, square(g), keep, mix)
    ratio = sqrt(u + epsilon) / sqrt(n + epsilon)
    return w - lr * (ratio * g), n, blend(u, scaled_square(g, ratio), keep, mix)
