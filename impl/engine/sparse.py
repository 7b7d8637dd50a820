"""Conversions of a sparse gradient, for dialects that do not apply its rows one after another."""

import numpy as np

from impl.engine.checks import gradient
from impl.operands import Array, IndexedSlices, computed_in, widened


def summed(slices: IndexedSlices, name: str, w: Array, w_name: str) -> IndexedSlices:
    """The same gradient with each row once."""
    values, rows = gradient(slices, name, w, w_name)
    assert rows is not None
    unique, position = np.unique(rows, return_inverse=True)
    if len(unique) == len(rows):
        return IndexedSlices(values, rows)
    return IndexedSlices(_scatter(values, position, len(unique)), unique)


def densified(slices: IndexedSlices, name: str, w: Array, w_name: str) -> Array:
    """The same gradient with zeros in the rows that it leaves out."""
    values, rows = gradient(slices, name, w, w_name)
    assert rows is not None
    return _scatter(values, rows, len(w))


def _scatter(values: Array, rows: Array, count: int) -> Array:
    total = np.zeros((count, *values.shape[1:]), computed_in(values.dtype))
    with np.errstate(all="ignore"):
        np.add.at(total, rows, widened(values))
        return total.astype(values.dtype, copy=False)
