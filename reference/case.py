"""A case: all that a run of one op depends on, as data that either side can act on."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Callable

from reference.codec import encode

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Case:
    #: The path of the op in its framework.
    op: str
    #: Which kind of `Stepper` knows how to call the op.
    driver: str
    dtype: str
    steps: int
    #: Arguments that stay as they are.
    args: dict[str, Any] = field(default_factory=dict)
    #: The arrays that the run starts from.
    start: Arrays = field(default_factory=dict)
    #: Inputs that change, each with the step as its first axis.
    feeds: Arrays = field(default_factory=dict)

    def feed(self, step: int) -> Arrays:
        """The inputs of a step, counted from 1."""
        return {name: values[step - 1, ...] for name, values in self.feeds.items()}

    def digest(self) -> str:
        """Ties a recorded trace to the very inputs that it came from."""
        return hashlib.sha256(encode(vars(self))).hexdigest()[:16]


class Stepper:
    """Drives one op through a case. Optimizers, schedulers and branches all look like this."""

    #: How the framework ran, for the report.
    mode = "eager"
    #: Whether a benchmark may repeat a step past the end of the case, as the work stays the same.
    is_endless = False

    def __init__(self, case: Case) -> None:
        self.case = case

    def step(self, feed: Arrays) -> None:
        raise NotImplementedError

    def bare_step(self, feed: Arrays) -> Callable[[], object]:
        """A step with these inputs already converted, for benchmarks."""
        return partial(self.step, feed)

    def state(self) -> dict[str, Any]:
        """Everything that is compared, by name. A name may appear late, but never vanishes."""
        raise NotImplementedError

    def load(self, state: Arrays, step: int) -> None:
        """Load the state that another run had after ``step``. Only `impl`'s side needs this."""
        raise NotImplementedError


def resolve(root: Any, op: str) -> Any:
    """What an op's path names, given the object that its first part stands for."""
    for name in op.split(".")[1:]:
        root = getattr(root, name)
    return root
