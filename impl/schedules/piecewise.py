"""Schedules that are constant between boundaries."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from impl.operands import Array
from impl.schedules.numbers import Numbers


def multi_step(
    step: ArrayLike, base: Numbers, milestones: Iterable[float], gamma: Numbers
) -> Numbers:
    """base·γᵏ, where k counts the milestones at or before the step; in the dtype of γ."""
    if type(step) is float and type(gamma) is float:
        count = 0
        for milestone in milestones:
            if not step < milestone:
                count += 1
        return base * gamma**count
    passed = np.searchsorted(sorted(milestones), step, side="right")
    factor: Numbers = gamma ** passed.astype(np.result_type(gamma, 1.0))
    return base * factor


def constant_pieces(
    step: Numbers,
    boundaries: Sequence[float] | Array,
    values: Sequence[float] | Array,
    *,
    early: bool,
) -> Numbers:
    """``values[k]`` between boundaries k − 1 and k, and the last value after the last boundary.

    With ``early`` a boundary's own step has the new value, as in torch and Paddle. In Keras and
    TensorFlow it has the old one.
    """
    # The first boundary beyond the step decides, so one that is out of order never does.
    if type(step) is float:
        for k, boundary in enumerate(boundaries):
            if step < boundary or (not early and step == boundary):
                return values[k]
        return values[-1]
    highest = np.fmax.accumulate([-np.inf, *boundaries])[1:]
    passed = np.searchsorted(highest, step, side="right" if early else "left")
    return np.asarray(values)[np.where(passed < len(highest), passed, -1)]
