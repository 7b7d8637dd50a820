"""Rules that need sums over their tensor, such as a norm, written as element-wise stages.

A stage is a function like a rule's update. Its arrays are found by name: ``w``, ``g``, the slots,
and the totals of earlier stages. Each of its results is a new value of an array, or the terms of a
total. Only the last stage may change ``w``.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import update_wrapper
from typing import NamedTuple

import numpy as np

from impl.engine.ops import X
from impl.engine.rule import Prepare, Rule, Update, arguments_of, with_arguments


class Total(NamedTuple):
    name: str
    #: -1 gives a total for each row, and -2 for each column. None gives one for the tensor.
    axis: int | None = None
    is_mean: bool = False

    def of(self, terms: X) -> X:
        terms = np.asarray(terms)
        total = terms.sum(self.axis, keepdims=self.axis is not None)
        # np.mean would warn of an empty tensor, in the middle of a step.
        return total / np.size(terms, self.axis) if self.is_mean else total


def mean(name: str, axis: int | None = None) -> Total:
    return Total(name, axis, is_mean=True)


class Reduced(NamedTuple):
    """The shape of a slot that has fewer values than its parameter."""

    #: The parameter's axis that it lacks: -1 or -2. With None it lacks all, and is one number.
    axis: int | None
    #: Whether it keeps that axis with a length of 1.
    keeps: bool = False

    def shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        if self.axis is None:
            return ()
        lengths = list(shape)
        if self.keeps:
            lengths[self.axis] = 1
        else:
            del lengths[self.axis]
        return tuple(lengths)


class Stage:
    def __init__(self, function: Update, results: Sequence[str | Total]) -> None:
        self.function, self.results = function, results
        self.arrays, self.coefficients = arguments_of(function)


def stage(*results: str | Total) -> Callable[[Update], Stage]:
    """Make a stage of a function that returns these arrays and the terms of these totals."""
    return lambda function: Stage(function, results)


class StagedRule(Rule):
    def __init__(
        self, prepare: Prepare, slots: Mapping[str, Reduced | None], *stages: Stage
    ) -> None:
        """A slot of None has the parameter's shape. The last stage gives the rule its name."""
        self.stages, self.reduced = stages, list(slots.values())
        #: Whether it takes a tensor as matrices, with rows and columns.
        self.is_factored = any(slot.axis for slot in self.reduced if slot)

        def update(*values: X) -> tuple[X, ...]:
            return self._on_arrays(values)

        coefficients = dict.fromkeys(name for stage in stages for name in stage.coefficients)
        update_wrapper(update, stages[-1].function)
        named = with_arguments(update, slots, coefficients)
        super().__init__(named, prepare, shapes=self._slot_shapes)

    def _slot_shapes(self, shape: tuple[int, ...]) -> list[tuple[int, ...]]:
        return [slot.shape(shape) if slot else shape for slot in self.reduced]

    def _on_arrays(self, values: Sequence[X]) -> tuple[X, ...]:
        named = dict(zip(("w", "g", *self.slots, *self.coefficients), values, strict=True))
        slots = zip(self.slots, self.reduced, strict=True)
        dropped = {name: x.axis for name, x in slots if x and x.axis and not x.keeps}
        for name, axis in dropped.items():
            named[name] = np.expand_dims(named[name], axis)
        for stage in self.stages:
            results = stage.function(*(named[x] for x in (*stage.arrays, *stage.coefficients)))
            for target, result in zip(stage.results, results, strict=True):
                if isinstance(target, Total):
                    named[target.name] = target.of(result)
                else:
                    named[target] = result
        for name, axis in dropped.items():
            named[name] = np.squeeze(named[name], axis)
        return tuple(named[name] for name in ("w", *self.slots))
