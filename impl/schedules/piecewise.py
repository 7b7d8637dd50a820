"""Schedules that are constant between boundaries."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike


def multi_step(step: ArrayLike, base: Any, milestones: Iterable[float], gamma: Any) -> Any:
    """base·γᵏ, where k counts the milestones at or before the step; in the dtype of γ."""
    passed = np.searchsorted(sorted(milestones), step, side="right")
    return base * gamma ** passed.astype(np.result_type(gamma, 1.0))
