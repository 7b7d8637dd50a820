"""Schedules that are constant between boundaries."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike


def multi_step(step: ArrayLike, base: Any, milestones: Iterable[float], gamma: Any) -> Any:
    """base·γᵏ, where k counts the milestones at or before the step; in the dtype of γ."""
    passed = np.searchsorted(sorted(milestones), step, side="right")
    return base * gamma ** passed.astype(np.result_type(gamma, 1.0))


def constant_pieces(
    step: Any, boundaries: Sequence[float], values: ArrayLike, *, early: bool
) -> Any:
    """``values[k]`` between boundaries k − 1 and k, and the last value after the last boundary.

    With ``early`` a boundary's own step has the new value, as in torch and Paddle. In Keras and
    TensorFlow it has the old one.
    """
    # The first boundary beyond the step decides, so one that is out of order never does.
    highest = np.fmax.accumulate([-np.inf, *boundaries])[1:]
    passed = np.searchsorted(highest, step, side="right" if early else "left")
    return np.asarray(values)[np.where(passed < len(highest), passed, -1)]
