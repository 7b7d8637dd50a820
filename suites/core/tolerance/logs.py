"""How far a log's column may be from what is expected. docs/checking.md gives the reasons."""

import math
from typing import Any, NamedTuple

import numpy as np

from impl.operands import Array
from impl.records import Role, algorithms, flattened
from suites.catalogue.record import HALVES
from suites.core.log import Log
from suites.core.spec import Spec
from suites.core.tolerance import TOLERANCE, epsilon_of, excess, finite, smallest_normal_of

#: In ε of a weight: the rounding of its own arithmetic in one step, and in each of a sum of steps.
_ROUNDING, _DRIFT = 4, 2
#: The same for a weight that has had no gradient yet, so that only its decay is rounded.
_IDLE_DRIFT = 1
#: In ε of half precision: an update's own arithmetic, and what its state gathers in each step.
_HALF_TOLERANCE, _HALF_GROWTH = 4, 0.5
#: In ε of bfloat16, for an update that is worked out through products in that format.
THROUGH_BFLOAT16 = 8


class Block(NamedTuple):
    """Some steps of one column, from ``first`` on."""

    column: str
    first: int
    expected: Array
    observed: Array
    #: The most that a step may be off by, and all steps so far together.
    allowed: Array
    allowed_in_all: Array
    #: The larger share of those two that it is off by. More than 1 differs.
    excess: Array


class Judge:
    """One column's running measures."""

    def __init__(self, column: str, log: Log, spec: Spec, dtype: str) -> None:
        self.column, self.log, self.schedules = column, log, spec.schedules
        self.precision, self.epsilon = log.precision(column), epsilon_of(dtype)
        # Rounding β to the dtype moves 1 − β, and with it a step, by this many ε.
        decays = [
            x for x in flattened(log.settings).values() if isinstance(x, float) and 0.5 < x < 1
        ]
        self.tolerance = self.epsilon * (TOLERANCE + 0.5 / (1 - max(decays, default=0)))
        self._in_half, self._least = dtype in HALVES, smallest_normal_of(dtype)
        #: Whether an element's update is held to the largest of its tensor.
        self._by_tensor = not spec.record.algorithm.elementwise
        self._coarsest = 0.0
        if spec.op.bfloat16:
            self._coarsest = THROUGH_BFLOAT16 * epsilon_of("bfloat16")
        settings = spec.by_meaning(log.settings)
        if spec.record.algorithm is algorithms.ADADELTA and settings.get(Role.EPSILON):
            # Its updates start as the root of its epsilon, which in float16 may be subnormal.
            self._coarsest = self.epsilon * self._least / settings[Role.EPSILON]
        # The error of a weight that is worked out anew from slots is not a step's.
        anew = spec.record.algorithm.weights_from_slots or settings.get(Role.EMA_OVERWRITE)
        self.stepwise = column == "param" and not spec.schedules and not anew
        start = finite(np.abs(log.params[0])) if column == "param" else 0.0
        if spec.schedules:
            # A rate on its way to a peak is worked out from that peak.
            start = np.max(settings.get(Role.MAX_RATE, 0), initial=0)
        self._kept: dict[str, Any] = {"size": start, "slack": self.precision.of(log.params[0])}

    def _largest(self, name: str, values: Array) -> Array:
        """So far, over the blocks."""
        found: Array = np.maximum(
            np.maximum.accumulate(finite(np.abs(values))), self._kept.get(name, 0)
        )
        self._kept[name] = found[-1]
        return found

    def _sum(self, name: str, values: Array) -> Array:
        found: Array = self._kept.get(name, 0) + np.cumsum(values, 0)
        self._kept[name] = found[-1]
        return found

    def _tolerance_at(self, steps: Array) -> Any:
        """The share of its size by which an update may be off."""
        if self._in_half:
            return self._coarsest + self.epsilon * (_HALF_TOLERANCE + _HALF_GROWTH * steps)
        return self._coarsest + self.tolerance

    def _of_its_tensor(self, sizes: Array) -> Array:
        """For each element, the largest in its tensor at that step."""
        counts = [math.prod(shape) for shape in self.log.shapes]
        starts = np.cumsum([0, *counts[:-1]])
        return np.repeat(np.maximum.reduceat(sizes, starts, axis=1), counts, axis=1)

    def _from_inputs(self, rows: slice, change: Array, largest: Array) -> Any:
        """What the printing of the gradients and the rates may have done to a step."""
        found: Any = 0.0
        if "grad" in self.log.printed:
            # An adaptive rule hides a nudge that is the same at each step, but not one that varies.
            g = np.abs(self.log.grads[rows])
            scale = np.where(g > 0, g, self._largest("grad", g))
            found = 4 * finite(self.log.precision("grad").of(g) / scale) * largest
        if self.log.rates is not None and "lr" in self.log.printed:
            rates, precision = self.log.rates[rows, None], self.log.precision("lr")
            reach = self._largest("reach", change / rates)
            found = found + 2 * np.maximum(
                precision.of(rates) * reach, precision.relative * largest
            )
        return found

    def block(self, first: int, outcomes: Array, observed: Array, before: Any) -> Block:
        """``outcomes`` has, for each step, those of the gradient as it is, lower and higher."""
        expected, steps = outcomes[:, 0], np.arange(first, first + len(observed))[:, None]
        rows, printed = slice(first - 1, first - 1 + len(observed)), self.precision.of(observed)
        size, change = finite(np.abs(expected)), finite(np.abs(expected - before))
        width = 2 * finite(np.ptp(outcomes, axis=1))
        tolerance, totals = self._tolerance_at(steps), np.zeros(())
        if self._by_tensor:
            change = self._of_its_tensor(change)
        if self._in_half:
            # A nudge of this size moves any update by much, so only a jump is allowed for.
            width = np.where(width > self._largest("jump", change), width, 0)
        if self.schedules:
            # Rounding gathers over the steps, and moves the step itself along the curve.
            largest = self._largest("size", size)
            drift = _DRIFT * steps * (size + np.minimum(change, largest))
            rounding = self.epsilon * (drift + _ROUNDING * largest)
            allowed = in_all = tolerance * size + rounding + printed
        elif self.stepwise:
            updates = self._largest("update", change)
            unit = self.epsilon * np.maximum(size, finite(np.abs(before))).clip(self._least)
            inputs = width + self._from_inputs(rows, change, updates)
            own = tolerance * updates + _ROUNDING * unit + printed
            allowed = own + inputs + self.precision.of(before)
            is_idle = self._largest("gradient", self.log.grads[rows]) == 0
            drift = np.where(is_idle & (not self.log.course.rows), _IDLE_DRIFT, _DRIFT)
            each = tolerance * change + drift * (unit + self.epsilon * updates) + inputs
            in_all, totals = (
                own + self._sum("slack", each),
                self._sum("total", finite(observed - expected)),
            )
        else:
            largest = self._largest("size", size) + self._largest("update", change)
            allowed = in_all = (
                (tolerance + _DRIFT * steps * self.epsilon) * largest
                + self._from_inputs(rows, size + change, largest)
                + (width + printed + self.precision.of(before))
            )
        worst = np.maximum(excess(observed, expected, allowed), excess(totals, 0.0, in_all))
        return Block(self.column, first, expected, observed, allowed, in_all, worst)
