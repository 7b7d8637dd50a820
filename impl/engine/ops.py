"""The functions that a rule may call, each for whole arrays and for one compiled element."""

import math
from array import array
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import numpy as np

#: An array under NumPy and one float under Numba; always of the parameter's dtype.
X: TypeAlias = Any

F = TypeVar("F", bound=Callable[..., Any])

#: The form of each primitive that is compiled for a single element.
ELEMENT_FORMS: dict[Callable[..., Any], Callable[..., Any]] = {}


def _primitive(element_form: Callable[..., Any]) -> Callable[[F], F]:
    def register(array_form: F) -> F:
        ELEMENT_FORMS[array_form] = element_form
        return array_form

    return register


@_primitive(lambda x: math.sqrt(x))
def sqrt(x: X) -> X:
    return math.sqrt(x) if type(x) is float else np.sqrt(x)


@_primitive(lambda x: math.exp(x))
def exp(x: X) -> X:
    return math.exp(x) if type(x) is float else np.exp(x)


@_primitive(lambda x, y: x**y)
def power(x: X, y: X) -> X:
    if type(x) is float and isinstance(y, (int, float)):
        return math.pow(x, y)
    return np.power(x, y)


@_primitive(lambda condition, x, y: x if condition else y)
def select(condition: X, x: X, y: X) -> X:
    if type(condition) is bool and type(x) is float and type(y) is float:
        return x if condition else y
    return np.where(condition, x, y)


def single(x: X) -> X:
    """For a preparation: ``x`` rounded to float32, and still a float64."""
    if isinstance(x, (float, int)):
        return array("f", (x,))[0]
    return x.astype(np.float32).astype(float)


@_primitive(lambda x, value: type(x)(value))
def like(x: X, value: float) -> X:
    """A literal in the dtype of ``x``. Under Numba a bare one would make float32 float64."""
    return x.dtype.type(value)


class Summed(np.ndarray[Any, Any]):
    """A gradient that is a sum of repeated rows, which the functions below take one by one."""

    squares: X = None
    sizes: X = None


@_primitive(lambda g: g * g)
def square(g: X) -> X:
    return g * g if getattr(g, "squares", None) is None else g.squares


@_primitive(lambda g, factor: (factor * g) * (factor * g))
def scaled_square(g: X, factor: X) -> X:
    """(factor·g)², which is finite even where g² overflows and the factor is therefore 0."""
    return square(factor * g) if getattr(g, "squares", None) is None else factor**2 * g.squares


@_primitive(lambda g, v: g * (g / v))
def square_over(g: X, v: X) -> X:
    """g² / v, which is 0 where g² overflows and v is therefore infinite."""
    return g * (g / v) if getattr(g, "squares", None) is None else g.squares / v


@_primitive(lambda g: abs(g))
def absolute(g: X) -> X:
    return abs(g) if getattr(g, "sizes", None) is None else g.sizes


def sign(x: X) -> X:
    """−1, 0 or 1; NaN stays NaN."""
    return select(x > 0, like(x, 1), select(x < 0, like(x, -1), x))


def maximum(x: X, y: X) -> X:
    """The larger, or NaN if either is."""
    return select((x < y) | (y != y), y, x)


def raised_to(x: X, y: X) -> X:
    """``y`` where it is larger than ``x``. As in C++'s ``max``, a NaN in ``y`` is passed over."""
    return select(x < y, y, x)


def clip(x: X, low: X, high: X) -> X:
    """``x`` held within the bounds; NaN stays NaN."""
    x = select(x < low, low, x)
    return select(x > high, high, x)
