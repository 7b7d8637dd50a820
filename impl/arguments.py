"""Checks on hyperparameters, shared by the dialects. Each error names its argument."""

import operator
from collections.abc import Sequence
from numbers import Real
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import DTypeLike

from impl.operands import Array, Variable
from impl.symbols import Symbol

Scalar: TypeAlias = float | np.floating[Any] | np.integer[Any] | Array | Variable


def number(name: str, value: object) -> float:
    """``value`` as a float, if it is a real number or an array of one."""
    if type(value) is float:
        return value
    if type(value) is int or isinstance(value, Real):
        try:
            return float(value)
        except OverflowError:
            raise ValueError(f"{name} is too large for a float") from None
    if type(value) is Symbol:
        return cast(float, value.astype(float))
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        if array.dtype.kind in "fiub" or array.dtype.name == "bfloat16":
            if array.size != 1:
                raise ValueError(f"{name} must be a scalar, but has shape {array.shape}")
            return float(array.item())
    raise TypeError(f"{name} must be a real number, not {value!r}")


def integer(name: str, value: Any) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None


def flag(name: str, value: object) -> bool:
    if value is True or value is False or isinstance(value, np.bool_):
        return bool(value)
    raise TypeError(f"{name} must be True or False, not {value!r}")


def require(holds: bool, name: str, value: object, expected: str) -> None:
    if not holds:
        raise ValueError(f"{name} must be {expected}, but is {value!r}")


def non_negative(**values: object) -> None:
    for name, value in values.items():
        require(number(name, value) >= 0, name, value, "at least 0")


def non_positive(**values: object) -> None:
    for name, value in values.items():
        require(number(name, value) <= 0, name, value, "at most 0")


def positive(**values: object) -> None:
    for name, value in values.items():
        require(number(name, value) > 0, name, value, "greater than 0")


def one_of(name: str, value: object, choices: Sequence[object]) -> None:
    require(value in choices, name, value, " or ".join(map(repr, choices)))


def fraction(**values: object) -> None:
    for name, value in values.items():
        require(0 <= number(name, value) <= 1, name, value, "from 0 to 1")


def whole(least: int, /, **values: object) -> None:
    """For frameworks that raise the same error for a wrong type as for a wrong size."""
    for name, value in values.items():
        holds = isinstance(value, int | np.integer) and value >= least
        require(bool(holds), name, value, f"an integer of at least {least}")


def function(name: str, value: object) -> None:
    if not callable(value):
        raise TypeError(f"{name} must be callable, not {type(value).__name__}")


def steps_in(dtype: DTypeLike, name: str, value: object) -> Any:
    """A step or an array of steps, as floats."""
    array = np.asarray(value)
    if array.dtype.kind not in "fiu":
        raise TypeError(f"{name} must be a number or an array of numbers, not {value!r}")
    return array.astype(dtype)
