"""What a step takes besides plain arrays: named parameters and sparse gradients."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
_FLOATS = frozenset((FLOAT32, FLOAT64, np.dtype(np.float16)))


def is_float(dtype: DType) -> bool:
    """Whether it is one of the four float dtypes that the engine supports."""
    # bfloat16 goes by its name, as ml_dtypes is slow to import.
    return dtype in _FLOATS or (dtype.type.__name__ == "bfloat16" and dtype.isnative)


def computed_in(dtype: DType) -> DType:
    """Half precision is computed in float32, and each result is rounded once."""
    return FLOAT32 if dtype.itemsize == 2 else dtype


def widened(array: Array) -> Array:
    """In the dtype that it is computed in. Only half precision is copied."""
    return array.astype(FLOAT32) if array.itemsize == 2 else array


#: The attributes of a variable that the frameworks' optimizers read, and that ours do not.
_UNREAD = ("trainable", "requires_grad", "stop_gradient", "constraint", "regularizer", "need_clip")


class Variable:
    """A named parameter. It holds the array itself, and is accepted wherever an array is."""

    def __init__(self, array: Array, name: str) -> None:
        if not isinstance(name, str):
            raise TypeError(f"name must be a string, not {type(name).__name__}")
        self.array = in_place_array(array, f"variable {name!r}")
        self.name = name
        if array is not self.array:
            self._given = array

    def __setstate__(self, state: dict[str, object]) -> None:
        """If `array` was a view of the given array, make it a view of that array's copy."""
        vars(self).update(state)
        if "_given" in state:
            self.array = in_place_array(self._given, "the array")

    def __setattr__(self, name: str, value: object) -> None:
        if name in _UNREAD and type(self) is Variable:
            raise AttributeError(
                f"impl's optimizers would ignore a variable's {name}. Leave the variable out of "
                "the optimizer, give it its own parameter group, or apply the effect yourself"
            )
        super().__setattr__(name, value)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    @property
    def dtype(self) -> DType:
        return self.array.dtype

    def numpy(self) -> Array:
        """A copy of its value, as in the frameworks. ``array`` is what steps update."""
        return self.array.copy()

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
    #: The parameter's shape. If it is given, a step checks it.
    dense_shape: ArrayLike | None = None

    def __neg__(self) -> "IndexedSlices":
        return IndexedSlices(-np.asanyarray(self.values), self.indices, self.dense_shape)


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


def held_array(value: object, name: str) -> Array:
    """As `in_place_array`, for an array that an optimizer keeps.

    A ``memmap`` or another subclass stays the object that was given. So if the optimizer and the
    array are deep-copied together, the copy of the optimizer holds the copy of the array.
    """
    plain = in_place_array(value, name)
    held: Array = value if isinstance(value, np.ndarray) else getattr(value, "_given", plain)
    return held


def float_parameter(value: object, name: str) -> Array:
    """As `held_array`, and of a dtype that the engine computes in."""
    float_array(value, name)
    return held_array(value, name)


def float_array(value: object, name: str) -> Array:
    """As `in_place_array`, and of a dtype that the engine computes in."""
    array = in_place_array(value, name)
    if not is_float(array.dtype):
        raise TypeError(
            f"{name} has dtype {array.dtype}; it must be float64, float32, float16 or bfloat16"
        )
    return array


def fill_from(slot: Array, saved: object, name: str) -> None:
    """Copy saved values into a slot of the same shape."""
    array = np.asarray(saved)
    if array.dtype.kind not in "fi" and not is_float(array.dtype):
        raise TypeError(f"{name} has dtype {array.dtype}; it must hold floats or signed integers")
    if array.shape != slot.shape:
        raise ValueError(f"{name} has shape {array.shape}, not {slot.shape}")
    slot[...] = array
