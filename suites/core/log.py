"""What a user's optimizer did: over the steps, and for each element."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from impl.operands import Array
from reference.optimizers.protocol import Group
from suites.core.precision import Precision
from suites.core.spec import Settings


@dataclass(frozen=True)
class Course:
    """How a run departs from one flat tensor that has a dense gradient at every step.

    Steps are counted from 0 here.
    """

    #: The tensors, whose elements follow one another in a log's rows. If there are none, each
    #: element's steps depend on no other's.
    shapes: Sequence[tuple[int, ...]] = ()
    groups: Sequence[Group] = ()
    #: The steps and the tensors that have no gradient.
    absent: Collection[tuple[int, int]] = ()
    #: For a sparse gradient: by step, the row of the one tensor that each of its rows belongs to.
    rows: Sequence[Sequence[int]] = ()
    #: The settings that change before a step.
    changes: Mapping[int, Settings] = field(default_factory=dict)
    #: The steps before which the state is saved, and loaded into a new optimizer.
    resumes: Collection[int] = ()
    #: The parameter's shape, if it is transposed in memory.
    transposed_weights: tuple[int, int] | None = None

    def with_overrides(self, change: Callable[[Settings], Settings]) -> Self:
        """With other settings in its groups and its changes."""
        if not (self.groups or self.changes):
            return self
        return replace(
            self,
            groups=tuple(group._replace(settings=change(group.settings)) for group in self.groups),
            changes={step: change(settings) for step, settings in self.changes.items()},
        )


@dataclass(frozen=True)
class Log:
    #: What the answer calls it.
    name: str
    #: All of the op's settings, and the names of those that were chosen and not defaults.
    settings: Settings
    chosen: frozenset[str]
    #: By step, from 0, and by element. A scheduler's one element is its rate.
    params: Array
    #: The same for the gradients, the rates and the slots, but from step 1.
    grads: Array
    rates: Array | None = None
    slots: dict[str, Array] = field(default_factory=dict)
    #: What the user calls each element, if not its position.
    indices: Array | None = None
    #: The parameter's shape, if its gradient was handed over transposed in memory.
    transposed: tuple[int, int] | None = None
    #: For each column that has been through text: ``param``, ``grad``, ``lr`` or a slot.
    printed: dict[str, Precision] = field(default_factory=dict)
    #: The step and the index of a last row that has no line end.
    unfinished: tuple[int, int] | None = None
    course: Course = field(default_factory=Course)

    @property
    def chosen_settings(self) -> Settings:
        return {name: self.settings[name] for name in self.chosen}

    @property
    def width(self) -> int:
        """Its number of elements."""
        return int(self.params.shape[1])

    @property
    def shapes(self) -> Sequence[tuple[int, ...]]:
        only = self.transposed or self.course.transposed_weights or (self.width,)
        return self.course.shapes or [only]

    def precision(self, column: str) -> Precision:
        return self.printed.get(column, Precision())

    def shortfalls(self, dtype: str) -> dict[str, str]:
        """The columns that printing has cost something, with what they have left."""
        columns = {"param": self.params, "grad": self.grads, "lr": self.rates, **self.slots}
        return {
            name: left
            for name, values in columns.items()
            if values is not None and (left := self.precision(name).shortfall(values, dtype))
        }

    @property
    def still(self) -> Any:
        """For each element, whether it never moves."""
        return (self.params == self.params[0]).all(axis=0)

    def index(self, position: int) -> int:
        return position if self.indices is None else int(self.indices[position])

    def part(self, steps: int | None = None, elements: Any = slice(None)) -> Self:
        """Its first steps, for some of its elements. Tensors with shapes cannot be split."""
        is_whole = self.course.shapes or (isinstance(elements, slice) and elements == slice(None))
        if is_whole:
            elements, indices, course = slice(None), self.indices, self.course
        else:
            indices = (np.arange(self.width) if self.indices is None else self.indices)[elements]
            course = replace(self.course, transposed_weights=None)
        return replace(
            self,
            params=self.params[: None if steps is None else steps + 1, elements],
            grads=self.grads[:steps, elements],
            rates=None if self.rates is None else self.rates[:steps],
            slots={name: x[:steps, elements] for name, x in self.slots.items()},
            indices=indices,
            transposed=self.transposed if is_whole else None,
            course=course,
        )
