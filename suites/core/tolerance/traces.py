"""How far a run may be from a framework's trace. docs/conformance.md gives the reasons."""

import math
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np

from impl.operands import Array
from reference.case import Case
from reference.trace import Trace
from suites.catalogue.record import HALVES, Arrays, Op
from suites.core.tolerance import TOLERANCE, epsilon_of, excess, finite

#: bfloat16 has 8 bits and float16 has 11, so 512 of their ε would pass nearly anything.
_HALF_TOLERANCE = 4


def _epsilon(dtype: str) -> float:
    """A half's tolerance is applied as a smaller ε, so that one line serves in every plot."""
    epsilon = epsilon_of(dtype)
    return epsilon * _HALF_TOLERANCE / TOLERANCE if dtype in HALVES else epsilon


def _largest(values: Array) -> Array:
    largest: Array = np.max(finite(np.abs(values)), axis=0, initial=0)
    return largest


class Measure:
    """Error in units of ε·(largest update + largest magnitude), for each element of each slot."""

    def __init__(
        self,
        reference: Trace,
        dtype: str,
        magnitudes: Mapping[str, Array] = {},
        bfloat16: Sequence[str] = (),
        is_program: bool = False,
    ) -> None:
        """A program's results may have any dtype, and those in float64 are held to its ε."""
        self.epsilon = _epsilon(dtype)
        self.units: Arrays = {}
        self._reference = reference
        self._flat: dict[tuple[str, ...], tuple[Array, Array]] = {}
        adjacent = np.diff(reference.steps) == 1
        for name, values in reference.values.items():
            if values.dtype.kind == "f" or values.dtype == "bfloat16":
                wide = values.astype(np.float64)
                with np.errstate(all="ignore"):
                    updates = np.diff(wide, axis=0)[adjacent[len(reference.steps) - len(wide) :]]
                size = np.maximum(_largest(wide), magnitudes.get(name, 0))
                epsilon = _epsilon("bfloat16" if name.partition("/")[0] in bfloat16 else dtype)
                if is_program and values.dtype == np.float64:
                    epsilon = _epsilon("float64")
                self.units[name] = epsilon * (_largest(updates) + size)

    @classmethod
    def of(cls, op: Op, case: Case, trace: Trace) -> Self:
        is_program = case.driver == "source"
        has_steps = not is_program and len(trace.steps) > 1
        magnitudes = op.magnitudes(case, trace) if op.magnitudes and has_steps else {}
        bfloat16 = op.bfloat16(case) if op.bfloat16 else ()
        return cls(trace, case.dtype, magnitudes, bfloat16, is_program)

    @np.errstate(all="ignore")
    def worst(self, ours: Arrays, names: tuple[str, ...], position: int) -> float:
        """The largest of these slots' `errors` from the reference's state at a position, found in
        one go. NaN if any value is not finite."""
        if names not in self._flat:
            self._flat[names] = self._flattened(names)
        states, units = self._flat[names]
        flat = np.concatenate([ours[name].ravel() for name in names], dtype=float)
        theirs = states[position - len(self._reference.steps)]
        return float((np.abs(flat - theirs) / units).max(initial=0))

    def _flattened(self, names: tuple[str, ...]) -> tuple[Array, Array]:
        """A row for each of the reference's last states that have all of these slots; and units."""
        slots = {name: self._reference.values[name] for name in names}
        count = min(map(len, slots.values()))
        states = [x[-count:].reshape(count, math.prod(x.shape[1:])) for x in slots.values()]
        units = [np.broadcast_to(self.units.get(k, 0.0), x.shape[1:]) for k, x in slots.items()]
        least = np.maximum(np.concatenate(units, axis=None), 5e-324)
        return np.concatenate(states, axis=1, dtype=float), least

    def errors(self, name: str, ours: Array, theirs: Array) -> Array:
        """In its units. Integers have no tolerance."""
        if name not in self.units:
            return np.where(ours == theirs, 0.0, np.inf)
        return excess(ours, theirs, self.units[name])
