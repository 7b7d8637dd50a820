"""Rates that fall. Each is computed in the dtype of its step."""

from collections.abc import Callable
from itertools import accumulate, count
from operator import mul
from typing import Any

import numpy as np

from impl.schedules.curves import picked


def _periods(step: Any, period: Any, staircase: bool) -> Any:
    return np.floor(step / period) if staircase else step / period


def exponential(step: Any, base: Any, rate: Any, period: Any = 1, staircase: bool = False) -> Any:
    """base·rate^(step / period)"""
    return base * np.power(rate, _periods(step, period, staircase))


def natural_exponential(
    step: Any, base: Any, rate: Any, period: Any = 1, staircase: bool = False
) -> Any:
    """base·exp(−rate·step / period)"""
    return base * np.exp(-rate * _periods(step, period, staircase))


def inverse_time(step: Any, base: Any, rate: Any, period: Any = 1, staircase: bool = False) -> Any:
    """base / (1 + rate·step / period)"""
    return base / (1 + rate * _periods(step, period, staircase))


def polynomial(step: Any, base: Any, end: Any, length: Any, power: Any, cycle: bool = False) -> Any:
    """(base − end)·(1 − step / length)^power + end, and then ``end``.

    With ``cycle`` the length grows instead, to the next multiple of itself.
    """
    if cycle:
        length = length * np.maximum(np.ceil(step / length), 1)
    return (base - end) * np.power(1 - np.minimum(step, length) / length, power) + end


def noam(step: Any, base: Any, width: float, warmup: float) -> Any:
    """base·min(step^−½, step·warmup^−³ᐟ²) / √width. Vaswani et al., 2017, section 5.3."""
    return base * width**-0.5 * np.minimum(np.where(step, step, 1) ** -0.5, step * warmup**-1.5)


def running_product(step: Any, factor: Callable[[int], float]) -> Any:
    """factor(1)·factor(2)⋯factor(step)"""
    return picked(accumulate(map(factor, count(1)), mul, initial=1.0), np.maximum(step, 0))
