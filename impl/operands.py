"""What a step takes besides plain arrays: named parameters and sparse gradients."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

Array: TypeAlias = NDArray[Any]

FLOATS = (np.dtype(np.float32), np.dtype(np.float64))


class Variable:
    """A named parameter. It holds the array itself, not a copy, and stands wherever one does."""

    def __init__(self, array: Array, name: str) -> None:
        if not isinstance(name, str):
            raise TypeError(f"name must be a string, not {type(name).__name__}")
        self.array = in_place_array(array, f"variable {name!r}")
        self.name = name

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.array.dtype

    def numpy(self) -> Array:
        """The array that steps update."""
        return self.array

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self.array, dtype=dtype, copy=copy)

    def __repr__(self) -> str:
        return f"Variable({self.array!r}, {self.name!r})"


@dataclass(frozen=True, eq=False)
class IndexedSlices:
    """A sparse gradient: ``values[i]`` belongs to row ``indices[i]`` of its parameter.

    What a repeated index means is up to the dialect, as it is up to the framework.
    """

    values: ArrayLike
    indices: ArrayLike


Parameter: TypeAlias = Array | Variable
Gradient: TypeAlias = ArrayLike | IndexedSlices


def in_place_array(value: object, name: str) -> Array:
    """The plain array behind ``value``. Never a copy: an update to a copy would be lost."""
    if type(value) is np.ndarray:
        return value
    if isinstance(value, Variable):
        return value.array
    if isinstance(value, np.ndarray) and not isinstance(value, np.ma.MaskedArray):
        return np.asarray(value)
    raise TypeError(
        f"{name} is updated in place, so it must be a NumPy array or an impl.Variable, "
        f"not {type(value).__name__}"
    )


def float_array(value: object, name: str) -> Array:
    """As `in_place_array`, and of a dtype that the engine computes in."""
    array = in_place_array(value, name)
    if array.dtype not in FLOATS:
        raise TypeError(f"{name} has dtype {array.dtype}; it must be float32 or float64")
    return array


def fill_from(slot: Array, saved: object, name: str) -> None:
    """Copy saved values into a slot of the same shape."""
    array = np.asarray(saved)
    if array.dtype.kind not in "fi":
        raise TypeError(f"{name} has dtype {array.dtype}")
    if array.shape != slot.shape:
        raise ValueError(f"{name} has shape {array.shape}, not {slot.shape}")
    slot[...] = array
