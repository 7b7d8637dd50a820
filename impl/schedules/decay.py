"""Learning rates that decay. Each is computed in the dtype of its step."""

import math
from collections.abc import Callable
from itertools import accumulate, count
from operator import mul

import numpy as np

from impl.schedules.curves import picked
from impl.schedules.numbers import Numbers, floor, power, smaller, where


def periods(step: Numbers, period: Numbers, staircase: bool) -> Numbers:
    """step / period, which a staircase rounds down."""
    return floor(step / period) if staircase else step / period


def exponential(x: Numbers, base: Numbers, rate: Numbers) -> Numbers:
    """base·rateˣ, where x counts steps or `periods`."""
    return base * power(rate, x)


def natural_exponential(x: Numbers, base: Numbers, rate: Numbers) -> Numbers:
    """base·exp(−rate·x)"""
    exponent = -rate * x
    factor: Numbers = math.exp(exponent) if type(exponent) is float else np.exp(exponent)
    return base * factor


def inverse_time(x: Numbers, base: Numbers, rate: Numbers) -> Numbers:
    """base / (1 + rate·x)"""
    return base / (1 + rate * x)


def polynomial(
    step: Numbers,
    base: Numbers,
    end: Numbers,
    length: Numbers,
    degree: Numbers,
    cycle: bool = False,
) -> Numbers:
    """(base − end)·(1 − step / length)^degree + end, and then ``end``.

    With ``cycle`` the length grows instead, to the next multiple of itself.
    """
    if cycle:
        length = length * np.maximum(np.ceil(step / length), 1)
    return (base - end) * power(1 - smaller(step, length) / length, degree) + end


def noam(step: Numbers, base: Numbers, width: float, warmup: float) -> Numbers:
    """base·min(step^−½, step·warmup^−³ᐟ²) / √width. Vaswani et al., 2017, section 5.3."""
    scale: float = width**-0.5
    factor: Numbers = smaller(where(step == 0, 1.0, step) ** -0.5, step * warmup**-1.5)
    return base * scale * factor


def running_product(step: Numbers, factor: Callable[[int], float]) -> Numbers:
    """factor(1)·factor(2)⋯factor(step)"""
    if type(step) is float and step.is_integer():
        return float(math.prod(map(factor, range(1, int(step) + 1)), start=1.0))
    return picked(accumulate(map(factor, count(1)), mul, initial=1.0), np.maximum(step, 0))
