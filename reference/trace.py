"""A trace: the state after each step of a case's run."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Callable, Iterable

import numpy as np

from reference.case import Case, Stepper

if TYPE_CHECKING:
    from reference.case import Arrays


@dataclass(frozen=True)
class Refusal:
    """An error that ended a run."""

    #: The step that raised it; 0 is the constructor.
    step: int
    #: The names of the error's class and of its base classes.
    kinds: list[str]
    message: str
    #: Whether the state had changed by then.
    wrote: bool


@dataclass(frozen=True)
class Trace:
    #: The steps after which the state was kept; 0 is the start.
    steps: list[int]
    #: Each part of the state over those steps. One that appeared late has only the last of them.
    values: Arrays
    mode: str
    refusal: Refusal | None = None
    #: The framework's version.
    version: str = ""

    def state(self, position: int) -> Arrays:
        """The state after ``steps[position]``."""
        back = len(self.steps) - position
        return {name: x[-back, ...] for name, x in self.values.items() if len(x) >= back}

    def only(self, steps: Iterable[int]) -> Trace:
        """The trace with the other steps left out."""
        kept = np.isin(self.steps, list(steps))
        values = {name: x[kept[len(kept) - len(x) :]] for name, x in self.values.items()}
        return replace(self, steps=np.compress(kept, self.steps).tolist(), values=values)

    def to_data(self) -> dict[str, Any]:
        return dict(vars(self), refusal=self.refusal and vars(self.refusal))

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Trace:
        fields: dict[str, Any] = dict(data, refusal=data["refusal"] and Refusal(**data["refusal"]))
        return cls(**fields)


def snapshot(stepper: Stepper) -> Arrays:
    return {name: np.asarray(value).copy() for name, value in stepper.state().items()}


def identical(first: Arrays, second: Arrays) -> bool:
    return {k: x.tobytes() for k, x in first.items()} == {k: x.tobytes() for k, x in second.items()}


def refusal(error: Exception, step: int, before: Arrays, after: Arrays) -> Refusal:
    kinds = [kind.__name__ for kind in type(error).__mro__]
    return Refusal(step, kinds, str(error), not identical(before, after))


def run(build: Callable[[Case], Stepper], case: Case) -> Trace:
    """Run a case to its end, or to the first error."""
    try:
        stepper = build(case)
    except Exception as error:
        return Trace([], {}, "", refusal(error, 0, {}, {}))
    states, refused = [snapshot(stepper)], None
    for step in range(1, case.steps + 1):
        feed = case.feed(step)
        try:
            stepper.step(feed)
        except Exception as error:
            refused = refusal(error, step, states[-1], snapshot(stepper))
            break
        states.append(snapshot(stepper))
    values = {name: np.stack([s[name] for s in states if name in s]) for name in states[-1]}
    return Trace(list(range(len(states))), values, stepper.mode, refused)
