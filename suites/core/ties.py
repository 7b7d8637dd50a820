"""Ties: elements at which rounding decides a sign or a threshold, so that either outcome is right.

No rule has to say where its ties are. A step is taken twice more, with the gradient a few ε lower
and higher. A smooth update hardly moves. One that jumps by more than the tolerance is at a tie, and
the reference conforms if it lies within that jump.

Only the gradient may explain a jump, so each of these steps must give the same result twice. And
ties are rare, so a run that needs many is not excused.
"""

import numpy as np

from reference.case import Case, Stepper
from reference.trace import identical, snapshot
from suites.catalogue.record import Arrays
from suites.core.tolerance import TOLERANCE, nudge
from suites.core.tolerance.traces import Measure

#: The most steps of one run that may have ties.
_MOST_STEPS = 3


class Ties:
    def __init__(self, case: Case, measure: Measure) -> None:
        self.case, self.measure = case, measure
        self._steps_left = _MOST_STEPS

    def find(self, stepper: Stepper, before: Arrays, step: int, theirs: Arrays) -> Arrays:
        """For each slot, which elements are at a tie. The stepper must be reloaded afterwards."""

        def taken(direction: int) -> Arrays:
            stepper.load(before, step - 1)
            stepper.step(self._nudged(step, direction))
            return snapshot(stepper)

        ours, outcomes = snapshot(stepper), [taken(-1), taken(1)]
        repeats = [(0, ours), (-1, outcomes[0]), (0, ours), (0, ours), (1, outcomes[1])]
        self._steps_left -= 1
        if self._steps_left < 0 or not all(identical(taken(way), first) for way, first in repeats):
            return {}
        tied = {}
        for name in self.measure.units.keys() & theirs.keys():
            low, high = np.sort([outcome[name] for outcome in outcomes], axis=0)
            jump = self.measure.errors(name, low, high)
            miss = self.measure.errors(name, np.clip(theirs[name], low, high), theirs[name])
            tied[name] = np.asarray((jump > TOLERANCE) & np.isfinite(jump) & (miss <= TOLERANCE))
        return tied

    def _nudged(self, step: int, direction: int) -> Arrays:
        feed = self.case.feed(step)
        for name, grad in feed.items():
            if name.startswith(("grad", "delta")):
                size = np.abs(self.case.feeds[name][:step]).max(axis=0)
                # A row of a sparse gradient belongs to another element at each step.
                size = np.abs(grad) if any("indices" in key for key in feed) else size
                shift = direction * nudge(np.where(grad == 0, 0, size), self.measure.epsilon)
                with np.errstate(all="ignore"):
                    feed[name] = np.asarray(grad + shift, grad.dtype)
        return feed
