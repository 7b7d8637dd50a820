"""Step counts, and the scalars that optax works out from them."""

from array import array
from typing import Any

import numpy as np

from impl.arguments import number
from impl.engine.ops import single
from impl.optax.base import ScalarOrSchedule

ZERO, _ONE, _MOST = np.int32(0), np.int32(1), 2**31 - 1


def safe_increment(count: Any) -> Any:
    """Adds 1, but stops at the largest int32 instead of overflowing."""
    return count + _ONE if count < _MOST else count


def value_at(name: str, setting: ScalarOrSchedule, count: Any) -> float:
    return number(name, setting(count) if callable(setting) else setting)


class Decay:
    """The β of a moving average."""

    def __init__(self, name: str, value: object) -> None:
        self.value = number(name, value)
        self._single = single(self.value)

    def power(self, count: Any, is_single: bool) -> float:
        """βᵗ. JAX has no float64 unless it is enabled, and 1 − βᵗ magnifies float32's rounding."""
        t = int(count)
        try:
            power: float = array("f", (self._single**t,))[0] if is_single else self.value**t
        except OverflowError:
            return np.inf
        return power
