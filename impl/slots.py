"""Slots for optimizers that first meet their parameters in ``apply_gradients``."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from impl.engine import Batch, Step, plan
from impl.errors import also
from impl.memory import ByMemory, overlapping, refuse_overlap, seen_as, slot_for
from impl.operands import (
    Array,
    DType,
    Gradient,
    Parameter,
    Variable,
    fill_from,
    float_array,
    in_place_array,
    is_float,
)


class Pair(NamedTuple):
    gradient: Gradient | None
    array: Array
    #: The variable as it was given, and where.
    given: Parameter
    position: int
    #: Pairs of one dtype and one kind take the same step.
    kind: Any = None

    @property
    def label(self) -> str:
        return _label(self.given, self.position)


def _label(variable: object, position: int) -> str:
    """What errors call it."""
    if isinstance(variable, Variable):
        return f"variable {variable.name!r}"
    return f"variable {position}"


def as_pairs(
    grads_and_vars: Iterable[tuple[Gradient | None, Parameter]], with_none: bool = False
) -> list[Pair]:
    """The pairs that have a gradient, or all of them."""
    pairs = []
    for i, pair in enumerate(grads_and_vars):
        if not isinstance(pair, (tuple, list)) or len(pair) != 2:
            error = TypeError(f"grads_and_vars[{i}] must be a pair of a gradient and a variable")
            raise also(ValueError, error)
        gradient, variable = pair
        plain = type(variable) is np.ndarray and is_float(variable.dtype)
        array: Any = variable if plain else float_array(variable, _label(variable, i))
        if with_none or gradient is not None:
            pairs.append(Pair(gradient, array, variable, i))
    return pairs


class Slots:
    """The named slots of each parameter, found again from any view of the same elements."""

    def __init__(self, fills: Mapping[str, float]) -> None:
        #: Each slot's name and starting value, in the order in which the rule takes them.
        self.fills = dict(fills)
        self._arrays: ByMemory[tuple[Array, ...]] = ByMemory()
        #: The parameters whose slots a TensorFlow graph would have by now.
        self.in_graph: ByMemory[None] = ByMemory()

    def __bool__(self) -> bool:
        """Whether any parameter has slots yet."""
        return bool(self._arrays)

    def copies(self, parameters: Sequence[Parameter]) -> list[dict[str, Array] | None]:
        """Each parameter's slots by name, or None if it has none yet."""
        found = (self._find(in_place_array(w, "each of var_list")) for w in parameters)
        return [
            (slots and dict(zip(self.fills, map(np.copy, slots), strict=True))) or None
            for slots in found
        ]

    def restored(
        self, saved: Sequence[Mapping[str, Any] | None], parameters: Sequence[Parameter]
    ) -> "Slots":
        """New slots for the parameters, with the values that `copies` gave."""
        if len(saved) != len(parameters):
            raise ValueError(f"the state is for {len(saved)} variables, not {len(parameters)}")
        arrays = [float_array(w, f"variable {i}") for i, w in enumerate(parameters)]
        refuse_overlap(arrays, "variable {}".format)
        result = Slots(self.fills)
        result.in_graph = self.in_graph
        for i, (w, values) in enumerate(zip(arrays, saved, strict=True)):
            if values is None:
                continue
            if values.keys() != self.fills.keys():
                raise ValueError(
                    f"variable {i} has the saved slots {sorted(values)}, not {sorted(self.fills)}"
                )
            slots = result._arrays[w] = tuple(slot_for(w, 0) for _ in self.fills)
            for name, slot in zip(self.fills, slots, strict=True):
                fill_from(slot, values[name], f"the saved slot {name!r} of variable {i}")
        return result

    def get(self, parameter: Parameter, name: str) -> Array | None:
        slots = self._find(in_place_array(parameter, "variable"))
        return None if slots is None else dict(zip(self.fills, slots, strict=True)).get(name)

    def create(self, pairs: list[Pair]) -> None:
        """Give slots to the parameters that have none, ahead of their first step."""
        new = [pair for pair in pairs if self._find(pair.array) is None]
        refuse_overlap([pair.array for pair in new], lambda i: new[i].label)
        self._refuse_overlap(new)
        self._arrays.update((pair.array, self._filled(pair.array)) for pair in new)

    def add_to_graph(self, grads_and_vars: list[Any]) -> None:
        """Note the variables of an op that will take a step later."""
        self.in_graph.update((pair.array, None) for pair in as_pairs(grads_and_vars))

    def refill(self, parameters: Iterable[Array]) -> None:
        """Their slots go back to the starting values."""
        for slots in filter(None, map(self._find, parameters)):
            for slot, fill in zip(slots, self.fills.values(), strict=True):
                slot[...] = fill

    def _filled(self, parameter: Array) -> tuple[Array, ...]:
        return tuple(slot_for(parameter, fill) for fill in self.fills.values())

    def plan(self, pairs: list[Pair], step_for: Callable[[DType, Any], Step]) -> Callable[[], None]:
        """As `impl.engine.plan`. New slots are kept only if the step is accepted."""
        alike: dict[tuple[DType, Any], list[tuple[Pair, tuple[Array, ...]]]] = {}
        new = []
        for pair in pairs:
            slots = self._find(pair.array) if self.fills else ()
            if slots is None:
                slots = self._filled(pair.array)
                new.append((pair, slots))
            alike.setdefault((pair.array.dtype, pair.kind), []).append((pair, slots))
        batches = []
        for key, members in alike.items():
            step = step_for(*key)
            used = sum([len(rule.slots) for rule, _ in step])
            tensors = [(pair.array, pair.gradient, *slots[:used]) for pair, slots in members]
            batches.append(Batch(step, tensors, partial(self._names, members, used)))
        run = plan(batches)
        if new:
            self._refuse_overlap([pair for pair, _ in new])
            self._arrays.update((pair.array, slots) for pair, slots in new)
        return run

    def _find(self, parameter: Array) -> tuple[Array, ...] | None:
        slots = self._arrays.by_id.get(id(parameter))
        if slots is None and (owner := self._arrays.owner(parameter)) is not None:
            return tuple(seen_as(slot, owner, parameter) for slot in self._arrays[owner])
        return slots

    def _names(self, members: list[tuple[Pair, Any]], used: int, position: int) -> list[str]:
        label = members[position][0].label
        slots = [f"slot {name!r} of {label}" for name in self.fills]
        return [label, f"the gradient of {label}", *slots[:used]]

    def _refuse_overlap(self, new: list[Pair]) -> None:
        """No element of an earlier parameter may get a second set of slots."""
        known = self._arrays.owners()
        for first, second in overlapping([*known, *(pair.array for pair in new)]):
            raise ValueError(
                f"{new[second - len(known)].label} overlaps in memory with a variable of shape "
                f"{known[first].shape} that this optimizer has updated before"
            )
