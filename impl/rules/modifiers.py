"""Options that go before or after any update, in the same pass over memory."""

import numpy as np

from impl.engine import Rule, modifier, rule
from impl.engine.ops import Summed, X, clip, like, sign
from impl.operands import widened
from impl.rules.averages import blend, weights


@modifier()
def ascent(w: X, g: X, /) -> tuple[X, X]:
    """g ← −g, which maximizes the objective."""
    return w, -g


@modifier()
def coupled_decay(w: X, g: X, /, decay: X) -> tuple[X, X]:
    """g ← g + λ·w: an L2 penalty, which an adaptive rule then rescales with the gradient."""
    return w, g + decay * w


@modifier()
def l1_decay(w: X, g: X, /, decay: X) -> tuple[X, X]:
    """g ← g + λ·sign(w): an L1 penalty."""
    return w, g + decay * sign(w)


@modifier(lambda lr, decay: dict(shrink=1 - lr * decay))
def decoupled_decay(w: X, g: X, /, shrink: X) -> tuple[X, X]:
    """w ← (1 − lr·λ)·w. Loshchilov and Hutter, "Decoupled Weight Decay Regularization", 2019."""
    return shrink * w, g


@modifier()
def scaled(w: X, g: X, /, factor: X) -> tuple[X, X]:
    return w, factor * g


@modifier()
def clipped(w: X, g: X, /, low: X, high: X) -> tuple[X, X]:
    return w, clip(g, low, high)


#: The most elements that are squared at once.
_BLOCK = 2**16


def _sum_of_squares(flat: X) -> X:
    """Splits the array where NumPy's pairwise sum does, so that the result rounds the same way."""
    if flat.size <= _BLOCK:
        return np.add.reduce(np.square(widened(flat)))
    half = flat.size // 16 * 8
    return _sum_of_squares(flat[:half]) + _sum_of_squares(flat[half:])


def squared_norm(arrays: list[X]) -> X:
    """The squared L2 norm of all of the arrays together."""
    return sum(_sum_of_squares(np.ravel(x, "K")) for x in arrays)


def limit_of(norm: X, bound: float) -> X:
    return 1.0 if norm < bound else bound / norm


def norm_limit(gradients: list[X], bound: float) -> float:
    """The factor that clips the gradients' global L2 norm to a bound (Pascanu et al., 2013)."""
    with np.errstate(all="ignore"):
        return float(limit_of(np.sqrt(squared_norm(gradients)), bound))


@rule()
def accumulate(w: X, g: X, total: X, /) -> tuple[X, X]:
    """Gradient accumulation: add the gradient to a total, and leave the weight unchanged."""
    return w, total + g


@modifier()
def accumulated(w: X, g: X, total: X, /, count: X) -> tuple[X, X, X]:
    """g ← the mean of this gradient and the accumulated ones. The total is reset to 0."""
    return w, (g + total) / count, like(total, 0)


def _as_summed(w: X, g: X, squares: X, sizes: X, /) -> tuple[X, ...]:
    g = np.asarray(g).view(Summed)
    g.squares, g.sizes = squares, sizes
    return w, g, squares, sizes


#: Keras squares a sparse gradient's repeated rows before it sums them. This hands the next rule
#: those sums, of the squares and of the absolute values, along with the gradient's own.
repeated = Rule(_as_summed, modifies=True, shapes=lambda shape: [shape] * 2)


@rule(lambda momentum, overwrite: dict(weights(momentum), overwrite=overwrite))
def moving_average(w: X, g: X, average: X, /, keep: X, mix: X, overwrite: X) -> tuple[X, X]:
    """After an update, keep a moving average of w in a slot, and optionally overwrite w with it."""
    average = blend(average, w, keep, mix)
    return average if overwrite else w, average
