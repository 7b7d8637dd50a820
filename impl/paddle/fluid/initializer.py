"""``fluid.initializer``. Each gives a parameter's first value, from its shape."""

from collections.abc import Sequence
from math import prod

import numpy as np
from numpy.typing import ArrayLike

from impl.arguments import number
from impl.operands import Array

__all__ = ["Constant", "NumpyArrayInitializer", "Xavier"]


class Constant:
    def __init__(self, value: float = 0.0) -> None:
        self._value = number("value", value)

    def __call__(self, shape: Sequence[int]) -> Array:
        return np.full(shape, self._value)


class NumpyArrayInitializer:
    def __init__(self, value: ArrayLike) -> None:
        self._value = np.array(value)

    def __call__(self, shape: Sequence[int]) -> Array:
        if self._value.shape != tuple(shape):
            raise ValueError(f"value has shape {self._value.shape}, not {tuple(shape)}")
        return self._value


class Xavier:
    """Uniform, from NumPy's global generator. Glorot and Bengio, 2010."""

    def __call__(self, shape: Sequence[int]) -> Array:
        fans = (shape[0] + shape[1]) * prod(shape[2:]) if len(shape) > 1 else 2 * prod(shape)
        bound = (6 / max(fans, 1)) ** 0.5
        return np.asarray(np.random.uniform(-bound, bound, shape))
