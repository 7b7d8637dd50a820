"""The one measure of error, and the one tolerance. docs/conformance.md gives the reasons."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reference.trace import Trace
from suites.catalogue.record import Arrays

TOLERANCE = 512.0


def _largest(values: NDArray[Any]) -> Any:
    return np.max(np.abs(values), axis=0, initial=0, where=np.isfinite(values))


class Measure:
    """Error in units of ε·(largest update + largest magnitude), for each element of each slot."""

    def __init__(self, reference: Trace, dtype: str, magnitudes: Mapping[str, Any] = {}) -> None:
        self.epsilon = float(np.finfo(dtype).eps)
        self.units: Arrays = {}
        adjacent = np.diff(reference.steps) == 1
        for name, values in reference.values.items():
            if values.dtype.kind == "f":
                wide = values.astype(np.float64)
                with np.errstate(all="ignore"):
                    updates = np.diff(wide, axis=0)[adjacent[len(reference.steps) - len(wide) :]]
                size = np.maximum(_largest(wide), magnitudes.get(name, 0))
                self.units[name] = self.epsilon * (_largest(updates) + size)

    def errors(self, name: str, ours: Any, theirs: Any) -> NDArray[Any]:
        """0 where they are equal or both NaN. Integers, NaN and Inf have no tolerance."""
        same = (ours == theirs) | ((ours != ours) & (theirs != theirs))
        if name not in self.units:
            return np.where(same, 0.0, np.inf)
        with np.errstate(all="ignore"):
            error = np.abs(np.subtract(ours, theirs, dtype=np.float64)) / self.units[name]
        return np.where(same, 0.0, np.where(np.isnan(error), np.inf, error))
