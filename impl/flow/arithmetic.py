"""The frameworks' type promotion and arithmetic, where they differ from NumPy's."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import numpy as np

from impl.errors import InvalidArgumentError
from impl.flow.rehearsal import rehearsing
from impl.operands import FLOAT32, FLOAT64, Array

DType: TypeAlias = np.dtype[np.generic]

BOOL, INT32, INT64 = np.dtype(bool), np.dtype(np.int32), np.dtype(np.int64)
_NUMBERS = (bool, int, float, complex)


class MixedDtypesError(InvalidArgumentError, TypeError):
    """Dtypes that TensorFlow does not combine, or that an op does not accept."""


def is_number(value: object) -> bool:
    """Whether it is a Python number, with no dtype. NumPy's float64 is a ``float`` too."""
    return type(value) in _NUMBERS


def with_default_dtype(value: object, integer: DType = INT32) -> Array:
    """An array as it is, in this machine's byte order. Python's floats become float32, and its
    integers ``integer``, or int64 if one of them needs that."""
    array = np.asarray(value)
    if hasattr(value, "dtype") or _holds_arrays(value):
        return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder())
    if array.dtype.kind in "uO":
        raise ValueError(f"{value!r} is not a number that a tensor can hold")
    if array.dtype.kind == "i":
        return array.astype(integer if _survives(array, integer) else INT64)
    if array.dtype.kind == "f":
        with np.errstate(over="ignore"):
            narrow = array.astype(FLOAT32)
        if (np.isinf(narrow) & np.isfinite(array)).any():
            raise ValueError(f"{value!r} is too large for float32: give a dtype")
        return narrow
    return array


def _holds_arrays(value: object) -> bool:
    while isinstance(value, list | tuple) and value:
        value = value[0]
    return hasattr(value, "dtype")


def _survives(array: Array, dtype: DType) -> bool:
    with np.errstate(all="ignore"):
        return bool((array.astype(dtype) == array).all())


def converted(value: object, dtype: DType) -> Array:
    """A number, a list or an array in the dtype of the tensor that it is combined with."""
    array = np.asarray(value)
    if array.dtype.kind not in "fiub":
        raise TypeError(f"an operand must be numeric, not {value!r}")
    if dtype.kind == "f" or array.dtype == dtype:
        with np.errstate(over="ignore"):
            return array.astype(dtype)
    if hasattr(value, "dtype"):
        # TensorFlow would truncate these silently.
        if not _survives(array, dtype):
            raise TypeError(
                f"an array of {array.dtype} that is combined with a tensor is converted to "
                f"its dtype {dtype}, which cannot hold its values: cast the tensor, or call numpy()"
            )
    elif array.dtype.kind == "f" or dtype == BOOL:
        raise MixedDtypesError(
            f"cannot combine {value!r} with a tensor of dtype {dtype}: cast the tensor"
        )
    elif not (_survives(array, dtype) or _survives(array, INT32)):
        raise MixedDtypesError(f"{value!r} is too large for a tensor of dtype {dtype}")
    return array.astype(dtype)


def require_kind(dtype: DType, kinds: str, op: str) -> None:
    if dtype.kind not in kinds:
        raise MixedDtypesError(f"{op} does not support the dtype {dtype}")


def quotient_dtype(dtype: DType) -> DType:
    """The result's dtype for TensorFlow's ``/``."""
    if dtype.kind == "f":
        return dtype
    return FLOAT32 if dtype.itemsize <= 2 else FLOAT64


def _require_divisor(x: Array, y: Array) -> None:
    if y.dtype.kind != "f" and x.size and not y.all() and not rehearsing.get():
        raise InvalidArgumentError("integer division by zero")


def floor_divide(x: Array, y: Array) -> Array:
    _require_divisor(x, y)
    return x // y


def floor_of_quotient(x: Array, y: Array) -> Array:
    """TensorFlow's ``//``. For floats, 1 // 0.1 is 10, where Python's is 9."""
    return np.floor(x / y) if x.dtype.kind == "f" else floor_divide(x, y)


def power(x: Array, y: Array) -> Array:
    if y.dtype.kind == "i" and (y < 0).any():
        raise InvalidArgumentError("an integer cannot be raised to a negative power")
    return x**y


def remainder(x: Array, y: Array) -> Array:
    _require_divisor(x, y)
    return x % y


@dataclass(frozen=True)
class Operator:
    """One of Python's binary operators, on two arrays of one dtype."""

    #: As in its special method: "add" for ``__add__``.
    name: str
    function: Callable[..., Array]
    #: The kinds of dtype that TensorFlow takes.
    kinds: str = "fiu"
    compares: bool = False


OPERATORS = {
    op.name: op
    for op in (
        Operator("add", operator.add),
        Operator("sub", operator.sub),
        Operator("mul", operator.mul),
        Operator("truediv", operator.truediv),
        Operator("floordiv", floor_of_quotient),
        Operator("mod", remainder),
        Operator("pow", power, "fi"),
        Operator("matmul", operator.matmul),
        Operator("and", operator.and_, "biu"),
        Operator("or", operator.or_, "biu"),
        Operator("xor", operator.xor, "biu"),
        Operator("lt", operator.lt, compares=True),
        Operator("le", operator.le, compares=True),
        Operator("gt", operator.gt, compares=True),
        Operator("ge", operator.ge, compares=True),
        Operator("eq", operator.eq, "fiub", compares=True),
        Operator("ne", operator.ne, "fiub", compares=True),
    )
}


class Operates(Protocol):
    def _operate(self, op: Operator, x: object, y: object) -> object:
        """``x op y``, where one of the two is this object."""


def with_operators(cls: type[Operates]) -> None:
    """Give a class all of `OPERATORS`, by way of its method ``_operate``.

    A tensor never changes, so ``x += y`` makes a new one.
    """

    def add(op: Operator) -> None:
        def forward(self: Operates, other: object) -> object:
            return self._operate(op, self, other)

        def reflected(self: Operates, other: object) -> object:
            return self._operate(op, other, self)

        setattr(cls, f"__{op.name}__", forward)
        if not op.compares:
            setattr(cls, f"__i{op.name}__", forward)
            setattr(cls, f"__r{op.name}__", reflected)

    for op in OPERATORS.values():
        add(op)
