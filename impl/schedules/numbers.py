"""What the formulas compute with.

A scheduler that takes one step gives a Python float, for which NumPy's functions take ten times as
long as Python's. These take either.
"""

import math
from typing import Any, TypeAlias

import numpy as np

from impl.operands import Array

#: One step or rate, or an array of them. A NumPy scalar sets the dtype that a formula works in.
Numbers: TypeAlias = float | np.floating[Any] | Array


def floor(x: Numbers) -> Numbers:
    return x // 1 if type(x) is float else np.floor(x)


def power(base: Numbers, exponent: Numbers) -> Numbers:
    """Python's would make a complex number of a negative base, and raise for 0 or an overflow."""
    if type(base) is float and type(exponent) is float and 0.0 <= base <= 1.0 and exponent >= 0.0:
        return math.pow(base, exponent)
    return np.power(base, exponent)


def smaller(x: Numbers, y: Numbers) -> Numbers:
    """``x`` decides which it is."""
    if type(x) is float:
        return y if y < x else x
    return np.minimum(x, y)


def where(condition: bool | np.bool_ | Array, x: Numbers, y: Numbers) -> Numbers:
    if type(condition) is bool:
        return x if condition else y
    return np.where(condition, x, y)
