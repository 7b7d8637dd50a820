"""Inputs that are designed to expose mistakes.

They take only exactly rounded arithmetic, so a seed gives the same bits on every machine.
"""

from collections.abc import Callable
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reference.case import Case
from suites.catalogue.record import Random

Array = NDArray[Any]
Shape = tuple[int, ...]

#: Past 256, where a counter of one byte wraps.
LONG = 300
#: For edge cases, whose point is made at once.
SHORT = 6

_DECADES = np.array([1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 1.0, 10.0])


def _cycled(values: Array, shape: Shape) -> Array:
    return np.resize(values, shape)


def weights(random: Random, shape: Shape, dtype: str) -> Array:
    """A third start at 0, where no large weight can hide an error in a small update."""
    return np.asarray(random.uniform(-1, 1, shape) * _cycled(np.array([1, 0, 0.01]), shape), dtype)


def gradients(random: Random, steps: int, shape: Shape, dtype: str) -> Array:
    """Each element has a decade and a drift of its own. Signs flip, and a few values are 0."""
    size = (steps, *shape)
    noise = random.uniform(-1, 1, size) + random.uniform(-0.5, 0.5, shape)
    return np.asarray(noise * _cycled(_DECADES, shape) * (random.rand(*size) > 0.02), dtype)


def row_gradients(
    random: Random, steps: int, shape: Shape, dtype: str, count: int
) -> tuple[Array, Array]:
    """Values and indices. Rows repeat within a step, and the last row is never touched."""
    indices = random.randint(0, shape[0] - 1, (steps, count), np.int64)
    dense = gradients(random, steps * count, shape, dtype)
    values = dense[np.arange(steps * count), indices.reshape(-1)]
    return values.reshape(steps, count, *shape[1:]), indices


def spoil(grads: Array) -> Array:
    """Put NaN and both infinities in the second step, in a vector's body and in its tail."""
    step = grads[1].reshape(-1)
    for start, value in enumerate((np.nan, np.inf, -np.inf)):
        step[start::5] = value
    return grads


def rates(random: Random, steps: int, lr: float) -> Array:
    """A rate that changes at every step."""
    return lr * random.uniform(0.5, 1.5, steps)


def powers(beta: float, steps: int, dtype: str) -> Array:
    """βᵗ for t from 1, as the caller of TensorFlow's Adam supplies it."""
    return np.array(_exact_powers(float(np.array(beta, dtype)), steps), dtype)


@cache
def _exact_powers(beta: float, steps: int) -> list[float]:
    return [float(Fraction(beta) ** t) for t in range(1, steps + 1)]


def changed(arrays: str, name: str, change: Callable[[Array], Array]) -> Callable[[Case], None]:
    """An edit to one of a case's ``"start"`` or ``"feeds"`` arrays."""

    def edit(case: Case) -> None:
        getattr(case, arrays)[name] = change(getattr(case, arrays)[name])

    return edit


def cut_short(array: Array) -> Array:
    return array[..., :-1]


def other_dtype(array: Array) -> Array:
    return array.astype("float64" if array.dtype == "float32" else "float32")


def last_index(value: int) -> Callable[[Array], Array]:
    """Replaces the last index of the last step, so that valid rows and steps go before it."""

    def change(indices: Array) -> Array:
        indices[-1, -1] = value
        return indices

    return change
