"""Functions that take either a Python float or an array.

A scheduler that takes one step gives a Python float, for which NumPy's functions take ten times as
long as Python's own.
"""

import math
from typing import Any, TypeAlias

import numpy as np

from impl.engine.backends import compiled_module, is_compiled
from impl.operands import FLOAT32, Array

#: One step or learning rate, or an array of them. A NumPy scalar sets a formula's dtype.
Numbers: TypeAlias = float | np.floating[Any] | Array

#: From this many float32 powers on, compiled code takes them. Fewer are not worth loading Numba.
_MANY = 20_000


def floor(x: Numbers) -> Numbers:
    return x // 1 if type(x) is float else np.floor(x)


def power(base: Numbers, exponent: Numbers) -> Numbers:
    """NumPy handles the cases in which Python would raise an error or give a complex number."""
    if type(base) is float and type(exponent) is float and 0.0 <= base <= 1.0 and exponent >= 0.0:
        return math.pow(base, exponent)
    if _are_many_powers(base, exponent) and is_compiled():
        powers: Array = compiled_module("powers").powers(base, exponent)
        return powers
    return np.power(base, exponent)


def _are_many_powers(base: Any, exponent: Any) -> bool:
    is_long = type(exponent) is np.ndarray and exponent.size >= _MANY and exponent.dtype == FLOAT32
    return is_long and type(base) in (float, np.float32)


def smaller(x: Numbers, y: Numbers) -> Numbers:
    """The minimum. The type of ``x`` decides whether Python or NumPy computes it."""
    if type(x) is float:
        return y if y < x else x
    return np.minimum(x, y)


def where(condition: bool | np.bool_ | Array, x: Numbers, y: Numbers) -> Numbers:
    if type(condition) is bool:
        return x if condition else y
    return np.where(condition, x, y)
