"""Muon (Jordan et al., "Muon", 2024) makes the momentum update of a matrix nearly orthogonal.

NS(X) repeats this Newton-Schulz iteration `ns_steps` times, on the transpose if X is tall:

    A = X·Xᵀ
    X ← a·X + (b·A + c·A²)·X
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from impl.engine import Rule, tensor_rule
from impl.engine.ops import X
from impl.rules.averages import lerp, weights


def orthogonal(x: X, a: X, b: X, c: X, steps: X, narrow: Callable[[X], X]) -> X:
    """The Newton-Schulz iteration. ``narrow`` rounds each product, as the framework stores it."""
    if x.shape[0] > x.shape[1]:
        return orthogonal(x.T, a, b, c, steps, narrow).T
    for _ in range(int(steps)):
        gram = narrow(x.dot(x.T))
        # It is symmetric, and BLAS halves the work for a product with a transpose.
        polynomial = gram.dot(gram.T)
        polynomial *= c
        polynomial += b * gram
        product = narrow(polynomial).dot(x)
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
    """The factor that gives the update the RMS of a typical Adam update."""
    return float(rms * max(rows, columns) ** 0.5)


@cache
def in_bfloat16(scale: Callable[[int, int], float]) -> Rule:
    """torch's rule, for a function that scales the learning rate by the matrix's shape."""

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
        """In torch, m is a moving average, and NS runs in bfloat16 whatever the dtype.

        The factor s depends on the matrix's shape, as `adjust_lr_fn` chooses:

            m ← μ·m + (1 − μ)·g
            u = μ·m + (1 − μ)·g
            w ← w − lr·s·NS(u / max(‖u‖, ε))

        Without Nesterov momentum, u is m.
        """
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
    """In Keras, m is a decaying sum of the gradients, whereas torch's is an average.

    The factor s is rms_rate·√max(rows, columns), or 1 if `rms_rate` is None:

        m ← μ·m + g
        u = μ·m + g
        w ← w − lr·s·NS(u / (‖u‖ + 1e-7))

    Without Nesterov momentum, u is m.
    """
    m = m + (g + (momentum - 1) * m)
    x = g + momentum * m if nesterov else m
    return w - lr * orthogonal(x / (np.linalg.norm(x) + 1e-7), a, b, c, steps, np.asarray), m
