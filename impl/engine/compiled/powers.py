"""Many float32 powers of one base, for the curve of a schedule.

NumPy and Numba call the C library for each element, unless the CPU has AVX-512. This loop is plain
arithmetic, which the compiler vectorises. It works in float64, as the C library does, so each
result is within 0.51 units in the last place of the true power.
"""

import math
from typing import Any

import numpy as np
from numba import types

from impl.engine.compiled.jit import compile_function
from impl.operands import Array

#: The Taylor series of 2ˣ, highest term first. For |x| ≤ ½ its error is below 3e-10.
_SERIES = tuple(math.log(2) ** k / math.factorial(k) for k in reversed(range(9)))
#: Adding this rounds a float64 to an integer, and leaves that integer in its lowest bits.
_ROUNDER = 1.5 * 2**52
#: Beyond 2 to this power, or below its inverse, a float32 is infinite or 0.
_MOST = 160.0


def _fill(results: Any, logarithm: float, exponents: Any) -> None:
    """Each result is 2ˣ = 2^(x − n)·2ⁿ, where n is the integer nearest to x."""
    for i in range(len(exponents)):
        x = logarithm * exponents[i]
        if abs(x) > _MOST:
            x = math.copysign(_MOST, x)
        rounded = np.float64(x + _ROUNDER)
        fraction = x - (rounded - _ROUNDER)
        series = 0.0
        for term in _SERIES:
            series = series * fraction + term
        two_to_the_n = np.int64((rounded.view(np.int64) + 1023) << 52).view(np.float64)
        results[i] = series * two_to_the_n


_floats = types.float32[::1]
# Fused multiply-adds are both faster and more accurate.
_compiled = compile_function(
    _fill, types.void(_floats, types.float64, _floats), fastmath={"contract"}
)


def powers(base: float, exponents: Array) -> Array:
    """``np.power(base, exponents)`` for float32 exponents."""
    rounded = np.float32(base)
    if not 0 < rounded < np.inf:
        return np.power(rounded, exponents)
    if rounded == 1:
        return np.ones_like(exponents)
    results = np.empty(exponents.shape, np.float32)
    flat = np.require(exponents, requirements=["C", "A"]).ravel()
    _compiled(results.ravel(), math.log2(rounded), flat)
    return results
