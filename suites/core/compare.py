"""The two checks: does a stepper take the reference's steps, and does it stay with its run?"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from reference.case import Case, Stepper
from reference.trace import Refusal, Trace, run, snapshot
from suites.catalogue.record import Arrays, Way
from suites.core.ties import Ties
from suites.core.tolerance import TOLERANCE
from suites.core.tolerance.traces import Measure

CHECKS = ("stepwise", "free-running")

#: The errors that `impl` raises for Java's exceptions.
_FROM_JAVA = {
    "IllegalArgumentException": "ValueError",
    "TFInvalidArgumentException": "InvalidArgumentError",
}


@dataclass(frozen=True)
class Difference:
    """The first place where two runs diverge."""

    way: Way
    step: int
    text: str
    slot: str = ""
    element: tuple[int, ...] | None = None


@dataclass
class Comparison:
    difference: Difference | None = None
    #: For each check, the worst error at each step that it compared.
    errors: dict[str, dict[int, float]] = field(default_factory=lambda: {c: {} for c in CHECKS})
    #: Each (step, slot, element) at which a sign or threshold was within rounding of a tie.
    ties: set[tuple[int, str, int]] = field(default_factory=set)

    def differs(self, difference: Difference) -> None:
        if self.difference is None or difference.step < self.difference.step:
            self.difference = difference


def compare(
    build: Callable[[Case], Stepper],
    case: Case,
    reference: Trace,
    measure: Measure,
    *,
    refused: str | None = None,
    stop_early: bool = False,
) -> Comparison:
    """``refused`` is for an invalid input: the text by which the stepper's error must name it."""
    result = Comparison()
    if reference.steps:
        for check in CHECKS:
            if not (stop_early and result.difference):
                _Walk(build, case, reference, measure, result, check).run(stop_early)
    if reference.refusal or refused or (result.difference and result.difference.way == "refuses"):
        ours = run(build, case).refusal
        if difference := _refusals(ours, reference.refusal, refused):
            # What happens at the refusal must not hide a wrong step before it.
            if result.difference and result.difference.way == "refuses":
                result.difference = None
            result.differs(difference)
    return result


def compare_runs(
    ours: Trace, reference: Trace, measure: Measure, who: str, is_whole: bool
) -> Comparison:
    """The free-running check alone, of a run that is over. It allows for no tie.

    Unless ``ours`` is the whole state, the rest of the reference's is not compared.
    """
    result = Comparison()
    for position, step in enumerate(reference.steps):
        if step not in ours.steps:
            break
        state, theirs = ours.state(step), reference.state(position)
        if not is_whole:
            theirs = {name: theirs[name] for name in state if name in theirs}
        if state.get("structure") != theirs.get("structure"):
            text = f"step {step}: {who} gives other lists, tuples or dicts than the reference"
            result.differs(Difference("value", step, text, "structure"))
            break
        if difference := _layouts(state, theirs, step, who):
            result.differs(difference)
            break
        errors = {name: measure.errors(name, state[name], theirs[name]) for name in theirs}
        if step:
            result.errors[CHECKS[1]][step] = _worst(errors)
        for difference in _values(errors, state, theirs, CHECKS[1], step, who):
            result.differs(difference)
    if refusal := ours.refusal:
        text = f"step {refusal.step}: {who} raises {refusal.kinds[0]}: {refusal.message}"
        result.differs(Difference("refuses", refusal.step, text))
    return result


def _values(
    errors: Arrays, ours: Arrays, theirs: Arrays, check: str, step: int, who: str = "impl"
) -> Iterator[Difference]:
    for name, error in errors.items():
        if (error > TOLERANCE).any():
            at = tuple(int(i) for i in np.argwhere(error > TOLERANCE)[0])
            text = (
                f"{check}, step {step}, {name}{list(at) if at else ''}: {who} has "
                f"{ours[name][at]}, the reference {theirs[name][at]} (error {error[at]:.3g})"
            )
            yield Difference("value", step, text, name, at)


def _refusals(ours: Refusal | None, theirs: Refusal | None, named: str | None) -> Difference | None:
    def said(refusal: Refusal) -> str:
        message = refusal.message.strip().partition("\n")[0]
        return refusal.kinds[0] + (f": {message}" if message else "")

    if theirs and (not ours or ours.step > theirs.step):
        text = f"impl accepts, and the reference raises {said(theirs)}"
        return Difference("accepts", theirs.step, text)
    if not ours:
        return None
    if ours.wrote:
        return Difference("writes", ours.step, f"impl wrote before it raised {said(ours)}")
    if named is None or not re.search(rf"(?<!\w){re.escape(named)}(?!\w)", ours.message):
        cause = "on an input that is meant to be valid" if named is None else f"without {named!r}"
        return Difference("error", ours.step, f"impl raises {cause}: {said(ours)}")
    if not theirs or ours.step < theirs.step:
        text = f"the reference accepts, and impl raises {said(ours)}"
        return Difference("refuses", ours.step, text)
    if _FROM_JAVA.get(theirs.kinds[0], theirs.kinds[0]) not in ours.kinds:
        text = f"the reference raises {said(theirs)}; impl {said(ours)}"
        return Difference("error", ours.step, text)
    if theirs.wrote:
        return Difference("partial write", theirs.step, "both raise, but the reference wrote first")
    return None


class _Walk:
    """One check, over the steps that the reference took."""

    def __init__(
        self,
        build: Callable[[Case], Stepper],
        case: Case,
        reference: Trace,
        measure: Measure,
        result: Comparison,
        check: str,
    ) -> None:
        self.build, self.case, self.reference = build, case, reference
        self.measure, self.result, self.check = measure, result, check
        self.ties = Ties(case, measure)

    def run(self, stop_early: bool) -> None:
        steps, step = self.reference.steps, 0
        try:
            stepper = self.build(self.case)
            before = self._judge(stepper, {}, 0)
            for position in range(1, len(steps)):
                if before is None or (stop_early and self.result.difference):
                    return
                first = steps[position - 1] + 1
                if self.check == "stepwise":
                    if first != steps[position]:
                        continue
                    before = self.reference.state(position - 1)
                    stepper.load(before, first - 1)
                for step in range(first, steps[position] + 1):
                    if first < step == steps[position]:
                        before = snapshot(stepper)
                    stepper.step(self.case.feed(step))
                before = self._judge(stepper, before, position)
        except Exception as error:
            text = f"impl raises {type(error).__name__}: {error}"
            self.result.differs(Difference("refuses", step, text))

    def _judge(self, stepper: Stepper, before: Arrays, position: int) -> Arrays | None:
        """Compare the stepper's state with the reference's. It returns that state, or None if the
        two are not even alike."""
        step, theirs = self.reference.steps[position], self.reference.state(position)
        ours = snapshot(stepper)
        if difference := _layouts(ours, theirs, step):
            self.result.differs(difference)
            return None
        if (worst := self.measure.worst(ours, tuple(theirs), position)) <= TOLERANCE:
            if step:
                self.result.errors[self.check][step] = worst
            return ours
        errors = {name: self.measure.errors(name, ours[name], theirs[name]) for name in theirs}
        failed = self.result.difference
        if step and _worst(errors) > TOLERANCE and not (failed and failed.step <= step):
            for name, tied in self.ties.find(stepper, before, step, theirs).items():
                tied &= errors[name] > TOLERANCE
                self.result.ties |= {(step, name, int(i)) for i in np.flatnonzero(tied)}
                errors[name][tied] = 0
                ours[name][tied] = theirs[name][tied]
            stepper.load(ours, step)
        if step:
            self.result.errors[self.check][step] = _worst(errors)
        for difference in _values(errors, ours, theirs, self.check, step):
            self.result.differs(difference)
        return snapshot(stepper)


def _worst(errors: Arrays) -> float:
    return max(float(error.max(initial=0)) for error in errors.values())


def _layouts(ours: Arrays, theirs: Arrays, step: int, who: str = "impl") -> Difference | None:
    def layout(array: Any) -> str:
        return "absent" if array is None else f"{array.dtype}{list(array.shape)}"

    for name in theirs | ours:
        a, b = ours.get(name), theirs.get(name)
        if a is None or b is None or a.dtype != b.dtype or a.shape != b.shape:
            text = f"step {step}, {name}: {layout(a)} in {who}, {layout(b)} in the reference"
            return Difference("layout", step, text, name)
    return None
