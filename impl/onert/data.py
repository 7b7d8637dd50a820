"""Samples and their labels, checked against a model."""

import warnings

import numpy as np
from numpy.typing import ArrayLike

from impl.operands import Array


def _numbers(value: ArrayLike, name: str) -> Array:
    array = np.asarray(value)
    if array.dtype.kind not in "fiub":
        raise TypeError(f"{name} must be an array of numbers, but has dtype {array.dtype}")
    return array


def _wanted(shape: tuple[int, ...]) -> str:
    return f"({', '.join(['samples', *map(str, shape)])})"


def samples(x: ArrayLike, shape: tuple[int, ...], advice: str) -> Array:
    """``x``, if each sample has this ``shape``. If not, ``advice`` ends the error's message.

    The samples keep their dtype, so that a large set is not copied.
    """
    array = _numbers(x, "x")
    if array.shape[1:] != shape or array.ndim == 0:
        mismatch = f"x has shape {array.shape}, but the model takes {_wanted(shape)}"
        raise ValueError(f"{mismatch}. {advice}" if advice else mismatch)
    if not len(array):
        raise ValueError("x has no samples")
    return array


def labels(y: ArrayLike, count: int, shape: tuple[int, ...]) -> Array:
    """One for each of ``count`` samples: in the shape of the model's output, or as class
    numbers."""
    array, classes = _numbers(y, "y"), shape[-1]
    if array.shape[:1] != (count,):
        raise ValueError(f"y has shape {array.shape}, but x has {count} samples")
    if array.shape[1:] == shape:
        return array
    has_class_numbers = array.shape[1:] in (shape[:-1], (*shape[:-1], 1))
    # If the model gives one row of classes for a sample, any shape with one number for each serves.
    size_of_any_shape = count if classes == np.prod(shape) else 0
    if not has_class_numbers and array.size != size_of_any_shape:
        raise ValueError(f"y has shape {array.shape}, but the model gives {_wanted(shape)}")
    if classes == 1:
        return array.reshape(count, *shape)
    wrong = ~np.isin(array, np.arange(classes))
    if wrong.any():
        at = int(np.argwhere(wrong)[0, 0])
        raise ValueError(
            f"y[{at}] is {array[wrong][0]}, but a class index must be an integer "
            f"from 0 to {classes - 1}"
        )
    return array.reshape(count, *shape[:-1]).astype(np.intp)


def targets(y: Array, shape: tuple[int, ...]) -> Array:
    """The result of `labels`, in float32 and in the output's shape."""
    whole = y if y.shape[1:] == shape else y[..., None] == np.arange(shape[-1])
    return whole.astype(np.float32, copy=False)


def check_probabilities(y: Array, shape: tuple[int, ...]) -> None:
    """Checks that the result of `labels` suits cross-entropy."""
    if shape[-1] == 1:
        raise ValueError(
            f"the model gives {_wanted(shape)}, and the cross-entropy of one class is always 0: "
            "set loss to mean_squared_error"
        )
    if y.shape[1:] != shape:
        return
    if y.min() < 0:
        at = np.argwhere(y < 0)[0, 0]
        raise ValueError(f"y[{at}] has a negative value, but cross-entropy takes probabilities")
    sums = y.sum(-1, dtype=float)
    off = np.abs(sums - 1) > 0.01
    if off.any():
        warnings.warn(
            f"y[{np.argwhere(off)[0, 0]}] sums to {sums[off][0]:.4g} over its classes, but "
            "cross-entropy takes probabilities, which sum to 1",
            stacklevel=4,
        )


def require_finite(array: Array, name: str) -> None:
    if array.dtype.kind == "f" and not max(-array.min(), array.max()) <= np.finfo(np.float32).max:
        bad = ~(np.abs(array) <= np.finfo(np.float32).max)
        raise ValueError(
            f"{name}[{np.argwhere(bad)[0, 0]}] has a value that is not finite in float32"
        )
