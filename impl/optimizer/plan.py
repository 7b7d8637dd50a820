"""The one way from an optimizer's parameters and state to the engine's batches.

A **plan** is a layout: which parameters take the same step, and where their state is. It is kept
from step to step, until the layout changes. Gradients and hyperparameters are no part of it, and
come with each step. Slots and counters are read from their entries each time, so whatever a user
has written there is seen.
"""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from operator import is_, itemgetter
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from impl import engine
from impl.engine import Batch, Step
from impl.errors import REFUSALS
from impl.operands import Array, DType, float_array, is_float
from impl.optimizer.state import Entry, State

#: Calls that together take a step. Each may be repeated, as `impl.engine.complete` needs.
Writes: TypeAlias = list[Callable[[], object]]


@dataclass(slots=True)
class Bucket:
    """Parameters that take the same step: they have one kind, one dtype and equal counters."""

    kind: Any
    dtype: DType
    #: Whether their entries are new, and so not yet in the state.
    is_new: bool
    #: Whether their counters are arrays. As torch does with its tensors, a step writes into those.
    counts_in_place: bool
    positions: list[int] = field(default_factory=list)
    weights: list[Array] = field(default_factory=list)
    #: Their entries; and what their slots are read from, which differs for another view.
    entries: list[Entry] = field(default_factory=list)
    slots: list[Entry] = field(default_factory=list)

    def counters(self, names: Collection[str]) -> dict[str, float]:
        """The values that all of them have."""
        values = {}
        for name in names:
            values[name] = float(self.entries[0][name])
            if len(self.entries) > 1:
                column = [*map(itemgetter(name), self.entries)]
                if self.counts_in_place:
                    column = [*map(float, column)]
                if column.count(column[0]) < len(column):
                    raise ValueError(f"the parameters no longer have the same {name}")
        return values


class Update(NamedTuple):
    """What one bucket does in one step."""

    step: Step
    #: The slots that the step takes, in its order.
    slots: Collection[str]
    #: The values that it leaves in each parameter's counters.
    counters: Mapping[str, object] = {}
    #: What each parameter's slots are read from, if that is not its entry.
    sources: Sequence[Entry] | None = None


class Request(NamedTuple):
    """One step of an optimizer. All of its lists go by the parameters' positions."""

    parameters: Sequence[Array]
    gradients: Sequence[object]
    #: Parameters of different kinds take different steps. One of the kind None takes no step.
    kinds: list[Any]
    update: Callable[[Bucket], Update]
    #: What errors call a parameter.
    label: Callable[[int], str]
    new_entry: Callable[[int], Entry]
    #: What else, fixed for a parameter, decides its step. It is asked only for a new layout.
    variant: Callable[[int], Hashable] | None = None


class Plan:
    def __init__(self, state: State, request: Request, counters: Sequence[str]) -> None:
        """``counters`` are the names of the counters in an entry."""
        self._state, self._changes, self._counters = state, state.changes, counters
        self._parameters, self._kinds = list(request.parameters), list(request.kinds)
        buckets: dict[Hashable, Bucket] = {}
        for position, kind in enumerate(request.kinds):
            if kind is not None:
                self._place(position, request, buckets)
        self._buckets = list(buckets.values())
        #: False if the next step will have another layout, or might have it unnoticed.
        self.can_be_kept = not any(
            bucket.is_new or not all(map(is_, bucket.entries, bucket.slots))
            for bucket in self._buckets
        )

    def _place(self, position: int, request: Request, buckets: dict[Hashable, Bucket]) -> None:
        weight = parameter = request.parameters[position]
        if type(weight) is not np.ndarray or not is_float(weight.dtype):
            weight = float_array(parameter, request.label(position))
        entry = self._state.get(parameter, {})
        # To torch, a slot of None is one that has yet to be started.
        if any(value is not None for value in entry.values()):
            slots, is_new = self._state.lined_up(parameter), False
        else:
            slots = entry = request.new_entry(position)
            is_new = bool(entry)
        try:
            counters = [entry[name] for name in self._counters]
            values = tuple(map(float, counters))
        except KeyError as error:
            raise ValueError(f"the state of {request.label(position)} lacks {error}") from None
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"the state of {request.label(position)} has a counter that is no number: {error}"
            ) from None
        in_place = bool(counters) and all(map(_is_writable, counters))
        kind = request.kinds[position]
        variant = request.variant(position) if request.variant else None
        key = kind, variant, weight.dtype, is_new, in_place, values
        if key not in buckets:
            buckets[key] = Bucket(kind, weight.dtype, is_new, in_place)
        bucket = buckets[key]
        bucket.positions.append(position)
        bucket.weights.append(weight)
        bucket.entries.append(entry)
        bucket.slots.append(slots)

    def fits(self, state: State, request: Request) -> bool:
        return (
            state is self._state
            and state.changes == self._changes
            and request.kinds == self._kinds
            and all(map(is_, request.parameters, self._parameters))
        )

    def step(self, request: Request) -> Writes:
        """Check a step, and change nothing."""
        batches: list[Batch] = []
        writes: Writes = []
        for bucket in self._buckets:
            update = request.update(bucket)
            batches.append(_batch(bucket, update, request))
            if update.counters:
                writes.append(_counting(bucket, update.counters))
            if bucket.is_new:
                writes.append(partial(self._keep, bucket))
        writes.append(engine.plan(batches))
        return writes

    def _keep(self, bucket: Bucket) -> None:
        for position, entry in zip(bucket.positions, bucket.entries, strict=True):
            self._state.add(self._parameters[position], entry)


def _is_writable(counter: object) -> bool:
    return isinstance(counter, np.ndarray) and counter.flags.writeable


def _batch(bucket: Bucket, update: Update, request: Request) -> Batch:
    gradients = request.gradients
    if len(bucket.positions) < len(gradients):
        gradients = [gradients[position] for position in bucket.positions]
    sources = update.sources or bucket.slots
    try:
        # Column by column, so that Python runs no loop over the parameters.
        columns = [map(itemgetter(name), sources) for name in update.slots]
        tensors = [*zip(bucket.weights, gradients, *columns)]  # noqa: B905
    except KeyError as error:
        member = next(i for i, source in enumerate(sources) if error.args[0] not in source)
        label = request.label(bucket.positions[member])
        raise ValueError(f"the state of {label} lacks {error}") from None
    return Batch(update.step, tensors, partial(_operand_names, bucket, update, request))


def _operand_names(bucket: Bucket, update: Update, request: Request, member: int) -> list[str]:
    label = request.label(bucket.positions[member])
    slots = [f"slot {name!r} of {label}" for name in update.slots]
    return [label, f"the gradient of {label}", *slots]


def _counting(bucket: Bucket, counters: Mapping[str, object]) -> Callable[[], None]:
    if not bucket.counts_in_place:
        return partial(_replace_counters, bucket.entries, counters)
    arrays = [(entry[name], value) for name, value in counters.items() for entry in bucket.entries]
    for array, _ in arrays:
        if not _is_writable(array):
            raise ValueError("a counter is no longer an array")
    return partial(_fill_counters, arrays)


def _replace_counters(entries: list[Entry], counters: Mapping[str, object]) -> None:
    for entry in entries:
        entry.update(counters)


def _fill_counters(arrays: list[tuple[Array, object]]) -> None:
    for array, value in arrays:
        array.fill(value)


class Planner:
    """Keeps an optimizer's plan. A copy starts without one."""

    def __init__(self, counters: Sequence[str] = ()) -> None:
        self._counters = tuple(counters)
        self._plan: Plan | None = None

    def kept(self, state: State, request: Request) -> Writes | None:
        """The step by the kept plan, if that still serves."""
        plan = self._plan
        if plan is None or not plan.fits(state, request):
            return None
        try:
            return plan.step(request)
        except (*REFUSALS, KeyError):
            # The user may have changed an entry. If it is a real fault, a new plan will name it.
            return None

    def anew(self, state: State, request: Request) -> Writes:
        plan = Plan(state, request, self._counters)
        writes = plan.step(request)
        self._plan = plan if plan.can_be_kept else None
        return writes

    def step(self, state: State, request: Request) -> Writes:
        """Check a step, and change nothing."""
        return self.kept(state, request) or self.anew(state, request)

    def __reduce__(self) -> tuple[type["Planner"], tuple[Sequence[str]]]:
        return Planner, (self._counters,)
