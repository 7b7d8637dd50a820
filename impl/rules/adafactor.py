"""Adafactor. Shazeer and Stern, "Adaptive Learning Rates with Sublinear Memory Cost", 2018.

v averages g² with the weight t^decay. For a matrix, only the averages of its rows and columns are
kept, and v is their product over their mean. With u = g / √v:

    w ← w − min(lr, 1 / √t) · max(ε₂, RMS(w)) · u / max(1, RMS(u) / d)

torch holds √v above ε₁, and takes RMS(w) before its weight decay. Keras adds ε₁ to g².
"""

from typing import Any

import numpy as np

from impl.engine import tensor_rule
from impl.engine.ops import X, power, sqrt, square
from impl.rules.averages import blend, lerp

_Shape = tuple[int, ...]


def _coefficients(
    lr: float, decay: float, t: float, weight_decay: float = 0.0, **others: float
) -> dict[str, float]:
    mix = power(t, decay)
    rate = min(lr, 1 / sqrt(t))
    return dict(others, rate=rate, shrink=1 - lr * weight_decay, keep=1 - mix, mix=mix)


def _root_mean(x: X) -> X:
    return np.sqrt(np.sum(x) / x.dtype.type(x.size))


def _change(w: X, g: X, v: X, rate: X, epsilon2: X, limit: X, larger: np.ufunc) -> X:
    """``larger`` passes over a NaN, as in torch, or keeps it, as in Keras."""
    size = rate * larger(epsilon2, _root_mean(w * w))
    return size / larger(1, _root_mean(square(g) / v) / limit) * (g / sqrt(v))


def factors(shape: _Shape) -> list[_Shape]:
    """The shapes of the rows' and the columns' averages."""
    return [(*shape[:-1], 1), (*shape[:-2], 1, shape[-1])]


@tensor_rule(factors, _coefficients)
def floored_matrix(
    w: X,
    g: X,
    rows: X,
    columns: X,
    /,
    rate: X,
    shrink: X,
    keep: X,
    mix: X,
    epsilon1: X,
    epsilon2: X,
    limit: X,
) -> tuple[Any, ...]:
    rows = lerp(rows, np.mean(g * g, axis=-1, keepdims=True), keep, mix)
    columns = lerp(columns, np.mean(g * g, axis=-2, keepdims=True), keep, mix)
    v = rows * columns / np.maximum(np.mean(rows, axis=-2, keepdims=True), epsilon1)
    floored = np.maximum(v, epsilon1 * epsilon1)
    return shrink * w - _change(w, g, floored, rate, epsilon2, limit, np.fmax), rows, columns


@tensor_rule(lambda shape: [shape], _coefficients)
def floored_vector(
    w: X, g: X, v: X, /, rate: X, shrink: X, keep: X, mix: X, epsilon1: X, epsilon2: X, limit: X
) -> tuple[Any, ...]:
    v = lerp(v, g * g, keep, mix)
    floored = np.maximum(v, epsilon1 * epsilon1)
    return shrink * w - _change(w, g, floored, rate, epsilon2, limit, np.fmax), v


@tensor_rule(lambda shape: [shape[:-1], (*shape[:-2], shape[-1]), shape], _coefficients)
def padded_matrix(
    w: X,
    g: X,
    rows: X,
    columns: X,
    v: X,
    /,
    rate: X,
    keep: X,
    mix: X,
    epsilon1: X,
    epsilon2: X,
    limit: X,
) -> tuple[Any, ...]:
    """Keras stores the whole of v as well, so it saves no memory."""
    padded = square(g) + epsilon1
    rows = blend(rows, np.mean(padded, axis=-1), keep, mix)
    columns = blend(columns, np.mean(padded, axis=-2), keep, mix)
    v = (rows / np.mean(rows, axis=-1, keepdims=True))[..., None] * columns[..., None, :]
    return w - _change(w, g, v, rate, epsilon2, limit, np.maximum), rows, columns, v


@tensor_rule(lambda shape: [shape], _coefficients)
def padded_vector(
    w: X, g: X, v: X, /, rate: X, keep: X, mix: X, epsilon1: X, epsilon2: X, limit: X
) -> tuple[Any, ...]:
    v = blend(v, square(g) + epsilon1, keep, mix)
    return w - _change(w, g, v, rate, epsilon2, limit, np.maximum), v
