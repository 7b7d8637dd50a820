"""What is close enough. There is one measure, `excess`, and a policy for each question.

A policy says how far a value may be off. docs/conformance.md and docs/checking.md give the reasons.

| The question | Its policy |
|---|---|
| Is this the step of the framework's trace? | `traces.Measure` |
| Is this the step that a user's kernel should have taken from its own weights? | `logs.Judge` |
| Do two ops stay together, where each rounds its settings in its own way? | `between_ops` |
| Is a step in half precision grossly wrong? | `in_half_precision` |
| Do two ways through one framework give the same numbers? | `between_paths` |
| Has a contender in a benchmark done the same work? | `for_the_same_work` |
"""

from functools import cache
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike

from impl.operands import Array

#: In ε of the dtype.
TOLERANCE = 512.0
#: How far a gradient is moved to find a tie, in ε: about the rounding that an average gathers.
_NUDGE = 8


def excess(observed: Any, expected: Any, allowed: ArrayLike) -> Array:
    """The error as a share of what is allowed, so that more than 1 differs.

    Values that are equal or both NaN have none. Otherwise NaN and Inf have no tolerance.
    """
    same = (observed == expected) | ((observed != observed) & (expected != expected))
    with np.errstate(all="ignore"):
        share = np.abs(np.asarray(observed, float) - np.asarray(expected, float)) / allowed
    return np.where(same, 0.0, np.where(np.isnan(share), np.inf, share))


def largest_of(dtype: str) -> float:
    finfo: Any = ml_dtypes.finfo
    return float(finfo(dtype).max)


@cache
def epsilon_of(dtype: str) -> float:
    finfo: Any = ml_dtypes.finfo
    return float(finfo(dtype).eps)


@cache
def smallest_normal_of(dtype: str) -> float:
    finfo: Any = ml_dtypes.finfo
    return float(finfo(dtype).smallest_normal)


def finite(values: ArrayLike) -> Array:
    """With 0 for NaN and Inf."""
    return np.where(np.isfinite(values), values, 0)


def nudge(size: ArrayLike, epsilon: float) -> Array:
    """How far to move a gradient of this size either way. An outcome that jumps between the two is
    at a **tie**, where rounding decides a sign or a threshold, and either side is right."""
    return finite(_NUDGE * epsilon * np.asarray(size))


def between_ops(expected: Array, are_rates: bool) -> Array:
    """That of conformance in float32, to which some frameworks round their settings.

    ``expected`` goes by step. A weight is held to its largest size so far, and a rate to its own.
    """
    sizes = finite(np.abs(expected))
    largest = np.maximum.accumulate(sizes)
    units = TOLERANCE * sizes + 2 * largest if are_rates else 2 * TOLERANCE * largest
    return epsilon_of("float32") * units


def in_half_precision(expected: Array, largest_update: Array, dtype: str) -> Array:
    """Half of the element's largest update, beyond 4 ε of its weight."""
    weight = np.maximum(np.abs(expected), smallest_normal_of(dtype))
    allowed: Array = 0.5 * largest_update + 4 * epsilon_of(dtype) * weight
    return allowed


def between_paths(expected: Array) -> Array:
    """More than float32's rounding."""
    allowed: Array = 1e-5 * np.abs(expected) + 1e-12
    return allowed


def for_the_same_work(expected: Array, dtype: str) -> Array:
    """After three steps, on weights that are near 1."""
    units = TOLERANCE if dtype == "float32" else 2
    allowed: Array = units * epsilon_of(dtype) * np.maximum(np.abs(expected), 1)
    return allowed
