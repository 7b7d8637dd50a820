"""Muon: momentum whose update is made nearly orthogonal. Jordan et al., "Muon", 2024.

The update, scaled to a norm of 1, goes through X ← a·X + (b·A + c·A²)·X, with A = X·Xᵀ.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from impl.engine import Rule, tensor_rule
from impl.engine.ops import X
from impl.rules.averages import lerp, weights


def orthogonal(x: X, a: X, b: X, c: X, steps: X, narrow: Callable[[X], X]) -> X:
    """``narrow`` rounds each product, as the framework stores it."""
    if x.shape[0] > x.shape[1]:
        return orthogonal(x.T, a, b, c, steps, narrow).T
    for _ in range(int(steps)):
        gram = narrow(np.dot(x, x.T))
        # It is symmetric, and BLAS halves the work for a product with a transpose.
        polynomial = np.dot(gram, gram.T)
        polynomial *= c
        polynomial += b * gram
        product = np.dot(narrow(polynomial), x)
        product += a * x
        x = narrow(product)
    return x


def _bfloat16(x: X) -> X:
    # Imported late: no other rule needs it.
    from ml_dtypes import bfloat16

    return np.asarray(x).astype(bfloat16).astype(np.float32)


def aspect_scale(rows: int, columns: int) -> float:
    return float(max(1, rows / columns) ** 0.5)


def spectral_scale(rows: int, columns: int) -> float:
    """As `aspect_scale`, but below 1 for a wide matrix."""
    return float((rows / columns) ** 0.5)


def adam_scale(rows: int, columns: int, rms: float = 0.2) -> float:
    """Gives the update the RMS of a typical one of Adam's."""
    return float(rms * max(rows, columns) ** 0.5)


@cache
def in_bfloat16(scale: Callable[[int, int], float]) -> Rule:
    """torch's: m averages g, and the iteration runs in bfloat16 whatever the dtype."""

    @tensor_rule(lambda shape: [shape], lambda momentum, **others: others | weights(momentum))
    def muon(
        w: X,
        g: X,
        m: X,
        /,
        lr: X,
        keep: X,
        mix: X,
        nesterov: X,
        a: X,
        b: X,
        c: X,
        steps: X,
        epsilon: X,
    ) -> tuple[X, X]:
        m = lerp(m, g, keep, mix)
        x = _bfloat16(lerp(g, m, mix, keep) if nesterov else m)
        x = _bfloat16(x / np.maximum(_bfloat16(np.linalg.norm(x)), _bfloat16(epsilon)))
        x = orthogonal(x, np.float32(a), np.float32(b), np.float32(c), steps, _bfloat16)
        return w - lr * scale(*w.shape) * x, m

    return muon


@tensor_rule(lambda shape: [shape])
def in_own_dtype(
    w: X, g: X, m: X, /, lr: X, momentum: X, nesterov: X, a: X, b: X, c: X, steps: X
) -> tuple[X, X]:
    """Keras's: m sums g, where torch's averages it."""
    m = m + (g + (momentum - 1) * m)
    x = g + momentum * m if nesterov else m
    return w - lr * orthogonal(x / (np.linalg.norm(x) + 1e-7), a, b, c, steps, np.asarray), m
