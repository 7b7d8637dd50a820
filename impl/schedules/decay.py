"""Rates that fall. Each is computed in the dtype of its step."""

from collections.abc import Callable
from itertools import accumulate, count
from operator import mul

import numpy as np

from impl.schedules.curves import picked
from impl.schedules.numbers import Numbers


def _periods(step: Numbers, period: Numbers, staircase: bool) -> Numbers:
    return np.floor(step / period) if staircase else step / period


def exponential(
    step: Numbers, base: Numbers, rate: Numbers, period: Numbers = 1, staircase: bool = False
) -> Numbers:
    """base·rate^(step / period)"""
    return base * np.power(rate, _periods(step, period, staircase))


def natural_exponential(
    step: Numbers, base: Numbers, rate: Numbers, period: Numbers = 1, staircase: bool = False
) -> Numbers:
    """base·exp(−rate·step / period)"""
    return base * np.exp(-rate * _periods(step, period, staircase))


def inverse_time(
    step: Numbers, base: Numbers, rate: Numbers, period: Numbers = 1, staircase: bool = False
) -> Numbers:
    """base / (1 + rate·step / period)"""
    return base / (1 + rate * _periods(step, period, staircase))


def polynomial(
    step: Numbers, base: Numbers, end: Numbers, length: Numbers, power: Numbers, cycle: bool = False
) -> Numbers:
    """(base − end)·(1 − step / length)^power + end, and then ``end``.

    With ``cycle`` the length grows instead, to the next multiple of itself.
    """
    if cycle:
        length = length * np.maximum(np.ceil(step / length), 1)
    return (base - end) * np.power(1 - np.minimum(step, length) / length, power) + end


def noam(step: Numbers, base: Numbers, width: float, warmup: float) -> Numbers:
    """base·min(step^−½, step·warmup^−³ᐟ²) / √width. Vaswani et al., 2017, section 5.3."""
    scale: float = width**-0.5
    factor: Numbers = np.minimum(np.where(step, step, 1) ** -0.5, step * warmup**-1.5)
    return base * scale * factor


def running_product(step: Numbers, factor: Callable[[int], float]) -> Numbers:
    """factor(1)·factor(2)⋯factor(step)"""
    return picked(accumulate(map(factor, count(1)), mul, initial=1.0), np.maximum(step, 0))
