"""The one way from an optimizer's parameters and state to the engine's batches.

A **plan** is a layout: which parameters take the same step, and where their state is. It is kept
from step to step, until the layout changes. Gradients and hyperparameters are no part of it, and
come with each step. Slots and counters are read from their entries each time, so whatever a user
has written there is seen.
"""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from operator import add, is_, itemgetter
from typing import Any, TypeAlias

import numpy as np

from impl import engine
from impl.engine import Batch, Step
from impl.engine.recording import Recording
from impl.engine.rule import getter
from impl.errors import REFUSALS
from impl.operands import Array, DType, float_array, is_float
from impl.optimizer.state import Entry, State
from impl.symbols import NotRecordableError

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
    #: While a step is recorded, what stands for their counters.
    symbols: dict[str, Any] | None = None

    def counters(self, names: Collection[str]) -> dict[str, float]:
        """The values that all of them have."""
        if self.symbols is not None:
            return self.symbols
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


@dataclass(slots=True)
class Update:
    """What one bucket does in one step."""

    step: Step
    #: The slots that the step takes, in its order.
    slots: Collection[str]
    #: The values that it leaves in each parameter's counters.
    counters: Mapping[str, object] | None = None
    #: What each parameter's slots are read from, if that is not its entry.
    sources: Sequence[Entry] | None = None


@dataclass(slots=True)
class Request:
    """One step of an optimizer. All of its lists go by the parameters' positions."""

    parameters: Sequence[Array]
    gradients: Sequence[object]
    #: Parameters of different kinds take different steps. A kind of None means no step.
    #: The plan keeps this list.
    kinds: Sequence[Hashable]
    update: Callable[[Bucket], Update]
    #: What errors call a parameter.
    label: Callable[[int], str]
    new_entry: Callable[[int], Entry]
    #: What else, fixed for a parameter, decides its step. It is asked only for a new layout.
    variant: Callable[[int], Hashable] | None = None
    #: For each group of `State.shared`, the values that the step leaves in its counters.
    counted: Sequence[Mapping[str, Any]] = ()


class Plan:
    def __init__(self, state: State, request: Request, counters: tuple[str, ...]) -> None:
        """``counters`` are the names of the counters in an entry."""
        self._state, self._changes = state, state.changes
        self._parameters, self._kinds = list(request.parameters), request.kinds
        #: False if the next step will have another layout, or might have it unnoticed.
        self.can_be_kept = True
        self._counters, self._read_counters = counters, getter(counters)
        buckets: dict[Hashable, Bucket] = {}
        for position, kind in enumerate(request.kinds):
            if kind is not None:
                self._place(position, kind, request, buckets)
        self._buckets = list(buckets.values())

    def _place(
        self, position: int, kind: Hashable, request: Request, buckets: dict[Hashable, Bucket]
    ) -> None:
        weight = parameter = request.parameters[position]
        if type(weight) is not np.ndarray or not is_float(weight.dtype):
            weight = float_array(parameter, request.label(position))
        owner, entry = self._state.find(parameter) or (parameter, {})
        slots, is_new = entry, False
        if _is_unstarted(entry):
            slots = entry = request.new_entry(position)
            is_new = bool(entry)
        elif owner is not parameter:
            slots = self._state.lined_up(parameter)
        if is_new or slots is not entry:
            self.can_be_kept = False
        try:
            counters = self._read_counters(entry)
            values = tuple(map(float, counters))
        except KeyError as error:
            raise ValueError(f"the state of {request.label(position)} lacks {error}") from None
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"a counter in the state of {request.label(position)} is not a number: {error}"
            ) from None
        in_place = bool(counters) and type(counters[0]) is np.ndarray and _can_fill(counters)
        variant = request.variant(position) if request.variant else None
        key = kind, variant, weight.dtype, is_new, in_place, values
        bucket = buckets.get(key)
        if bucket is None:
            bucket = buckets[key] = Bucket(kind, weight.dtype, is_new, in_place)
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
        # It goes first, as it may still run out of memory before it writes.
        writes.insert(0, engine.plan(batches))
        for counters, values in zip(self._state.shared, request.counted):  # noqa: B905
            for name, value in values.items():
                writes.append(partial(counters[name].fill, value))
        return writes

    def record(self, request: Request, recording: Recording) -> None:
        """Add the buckets of a request whose numbers are the recording's symbols."""
        for bucket in self._buckets:
            counters = {}
            for name in self._counters:
                if bucket.counts_in_place:
                    counters[name] = recording.counter([entry[name] for entry in bucket.entries])
                else:
                    counters[name] = recording.counter(bucket.entries, name)
            symbols = {name: counter.before for name, counter in counters.items()}
            update = request.update(replace(bucket, symbols=symbols))
            if update.sources:
                raise NotRecordableError("the step picks other slots each time")
            for name, value in (update.counters or {}).items():
                counters[name].set(value)
            for entry in bucket.entries:
                recording.watch(entry, free=() if bucket.counts_in_place else self._counters)
            recording.batches.append(_batch(bucket, update, request))
            recording.positions += bucket.positions

    def _keep(self, bucket: Bucket) -> None:
        for position, entry in zip(bucket.positions, bucket.entries, strict=True):
            self._state.add(self._parameters[position], entry)


def _is_unstarted(entry: Entry) -> bool:
    """Whether an entry has no state yet. In torch, a slot of None has not been initialized."""
    for value in entry.values():  # noqa: SIM110
        if value is not None:
            return False
    return True


def _can_fill(counters: Sequence[object]) -> bool:
    return all(type(counter) is np.ndarray and counter.flags.writeable for counter in counters)


def _batch(bucket: Bucket, update: Update, request: Request) -> Batch:
    gradients = request.gradients
    if len(bucket.positions) < len(gradients):
        gradients = [gradients[position] for position in bucket.positions]
    sources = update.sources or bucket.slots
    read_slots = getter(tuple(update.slots))
    try:
        if len(gradients) == 1:
            tensors = [(bucket.weights[0], gradients[0], *read_slots(sources[0]))]
        else:
            # Python runs no loop over the parameters here.
            pairs = zip(bucket.weights, gradients)  # noqa: B905
            tensors = [*map(add, pairs, map(read_slots, sources))] if update.slots else [*pairs]
        return Batch(update.step, tensors, partial(_operand_names, bucket, update, request))
    except KeyError as error:
        member = next(i for i, source in enumerate(sources) if error.args[0] not in source)
        label = request.label(bucket.positions[member])
        raise ValueError(f"the state of {label} lacks {error}") from None


def _operand_names(bucket: Bucket, update: Update, request: Request, member: int) -> list[str]:
    label = request.label(bucket.positions[member])
    slots = [f"slot {name!r} of {label}" for name in update.slots]
    return [label, f"the gradient of {label}", *slots]


def _counting(bucket: Bucket, counters: Mapping[str, object]) -> Callable[[], None]:
    if not bucket.counts_in_place:
        return partial(_replace_counters, bucket.entries, counters)
    columns = [([*map(itemgetter(name), bucket.entries)], x) for name, x in counters.items()]
    if any({*map(type, arrays)} != {np.ndarray} for arrays, _ in columns):
        raise ValueError("a counter is no longer an array")
    return partial(_fill_counters, columns)


def _replace_counters(entries: list[Entry], counters: Mapping[str, object]) -> None:
    for entry in entries:
        entry.update(counters)


def _fill_counters(columns: list[tuple[list[Array], object]]) -> None:
    for arrays, value in columns:
        for array in arrays:
            array.fill(value)


class Planner:
    """Keeps an optimizer's plan. A copy starts without one."""

    def __init__(self, counters: Sequence[str] = (), meets_parameters: bool = False) -> None:
        """``meets_parameters`` is for an optimizer that takes new ones in any step."""
        self._counters, self._meets_parameters = tuple(counters), meets_parameters
        self._plan: Plan | None = None

    def step(self, state: State, request: Request) -> Writes:
        """Check a step, and change nothing."""
        plan = self._plan
        if plan is not None and plan.fits(state, request):
            try:
                return plan.step(request)
            except (*REFUSALS, KeyError):
                # The user may have changed an entry. If the error is real, a new plan raises it.
                self._plan = None
        if self._meets_parameters:
            state.refuse_strangers(request.parameters, request.label)
        plan = Plan(state, request, self._counters)
        writes = plan.step(request)
        self._plan = plan if plan.can_be_kept else None
        return writes

    def record(self, state: State, request: Request, recording: Recording) -> None:
        """As `Plan.record`, for the layout of the last step."""
        if self._plan is None or not self._plan.fits(state, request):
            raise NotRecordableError("the next step has another layout")
        self._plan.record(request, recording)

    @property
    def has_plan(self) -> bool:
        return self._plan is not None

    def __reduce__(self) -> tuple[object, ...]:
        return Planner, (self._counters, self._meets_parameters)
