"""Adagrad and Adadelta: each element's rate falls with the size of its past gradients."""

from impl.engine import rule
from impl.engine.ops import X, like, select, sqrt, square
from impl.rules.averages import blend, weights


def _decayed(
    lr: float, epsilon: float = 0.0, lr_decay: float = 0.0, t: float = 1.0
) -> dict[str, float]:
    return dict(lr=lr / (1 + (t - 1) * lr_decay), epsilon=epsilon)


def _descend(w: X, g: X, n: X, lr: X, epsilon: X) -> X:
    return w - lr * g / (sqrt(n) + epsilon)


@rule(_decayed)
def adagrad(w: X, g: X, n: X, /, lr: X, epsilon: X) -> tuple[X, X]:
    """n ← n + g²;  w ← w − lr / (1 + (t − 1)·lr_decay) · g / (√n + ε).

    Duchi, Hazan and Singer, "Adaptive Subgradient Methods", 2011.
    """
    n = n + square(g)
    return _descend(w, g, n, lr, epsilon), n


def _inside(w: X, g: X, n: X, lr: X, epsilon: X) -> X:
    return w - lr * g / sqrt(n + epsilon)


@rule(_decayed)
def adagrad_inside(w: X, g: X, n: X, /, lr: X, epsilon: X) -> tuple[X, X]:
    """n ← n + g²;  w ← w − lr·g / √(n + ε): Keras's."""
    n = n + square(g)
    return _inside(w, g, n, lr, epsilon), n


@rule(_decayed)
def guarded_adagrad_inside(w: X, g: X, n: X, /, lr: X, epsilon: X) -> tuple[X, X]:
    """n ← n + g²;  w ← w − lr·g / √(n + ε), or no step unless n is above 0: optax's."""
    n = n + square(g)
    return select(n > 0, _inside(w, g, n, lr, epsilon), w - like(g, 0) * g), n


@rule(_decayed)
def frozen_adagrad(w: X, g: X, n: X, /, lr: X, epsilon: X) -> tuple[X, X]:
    """As `adagrad`, with n left as it is."""
    return _descend(w, g, n, lr, epsilon), n


@rule(lambda lr, rho, epsilon: dict(lr=lr, epsilon=epsilon, **weights(rho)), fades=True)
def adadelta(w: X, g: X, n: X, u: X, /, lr: X, keep: X, mix: X, epsilon: X) -> tuple[X, X, X]:
    """n averages g², and u averages d², where d = g·√(u + ε) / √(n + ε);  w ← w − lr·d.

    Zeiler, "ADADELTA: An Adaptive Learning Rate Method", 2012.
    """
    n = blend(n, square(g), keep, mix)
    ratio = sqrt(u + epsilon) / sqrt(n + epsilon)
    return w - lr * (ratio * g), n, blend(u, ratio * ratio * square(g), keep, mix)
