"""FTRL-Proximal (McMahan et al., "Ad Click Prediction: a View from the Trenches", 2013).

The accumulator n sums the squared gradients, and z is the linear term:

    P(x) = x^(−lr_power)
    σ = (P(n + g²) − P(n)) / lr
    n ← n + g²
    z ← z + g + 2·l2_shrinkage·w − σ·w

The new weight is 0 where |z| ≤ l1. Elsewhere it is:

    w ← (l1·sign(z) − z) / (P(n) / lr + 2·l2)

An op that takes `beta` adds beta / (2·lr) to l2. With `multiply_linear_by_lr`, the op stores lr·z
instead of z, which allows a learning rate of 0.
"""

from collections.abc import Callable
from functools import cache

from impl.engine import Rule, rule
from impl.engine.ops import X, clip, like, power, select, sign, sqrt, square


def _coefficients(
    lr: float,
    l1: float,
    l2: float,
    lr_power: float,
    l2_shrinkage: float = 0.0,
    multiply_linear_by_lr: float = False,
) -> dict[str, float]:
    by_lr = multiply_linear_by_lr != 0
    unit = select(by_lr, lr, 1.0)
    return dict(
        unit=unit,
        per_lr=1 / select(by_lr, 1.0, lr),
        l1=l1 * unit,
        l2=2 * l2 * unit,
        shrinkage=2 * l2_shrinkage,
        exponent=-lr_power,
    )


def with_beta(l2: X, beta: X, lr: X) -> X:
    """The L2 penalty that includes the paper's β, for which the raw ops have no argument."""
    return l2 + beta / (2 * lr)


def _root(x: X, exponent: X) -> X:
    return sqrt(x)


def _plain(g: X, w: X, shrinkage: X) -> X:
    return g


def _shrunk(g: X, w: X, shrinkage: X) -> X:
    return g + shrinkage * w


def _selected(z: X, l1: X, q: X) -> X:
    return select(abs(z) > l1, (l1 * sign(z) - z) / q, like(z, 0))


def _clipped(z: X, l1: X, q: X) -> X:
    return (clip(z, -l1, l1) - z) / q


@cache
def _variant(P: Callable[..., X], gradient: Callable[..., X], solve: Callable[..., X]) -> Rule:
    @rule(_coefficients)
    def ftrl(
        w: X, g: X, n: X, z: X, /, unit: X, per_lr: X, l1: X, l2: X, shrinkage: X, exponent: X
    ) -> tuple[X, X, X]:
        before = P(n, exponent)
        n = n + square(g)
        after = P(n, exponent)
        z = z + (unit * gradient(g, w, shrinkage) - (after - before) * per_lr * w)
        return solve(z, l1, after * per_lr + l2), n, z

    return ftrl


def ftrl(lr_power: float, *, shrinkage: bool, clipped: bool = False) -> Rule:
    """The rule for a power; the usual −0.5 needs only square roots.

    ``clipped`` writes the threshold as (clip(z, ±l1) − z) / q, as TensorFlow's sparse op does.
    That keeps a NaN, and gives NaN for 0 / 0, where the dense op's comparison gives w = 0.
    """
    return _variant(
        _root if lr_power == -0.5 else power,
        _shrunk if shrinkage else _plain,
        _clipped if clipped else _selected,
    )
