"""The base of Keras's and TensorFlow's optimizers, which have one step count for all parameters.

Their frameworks have no groups: the settings are the optimizer's. The bridge into torch needs
groups all the same. There, a further group is a shallow copy of the optimizer, with the same state
and settings of its own. The optimizer itself is the first group, and takes the step for all.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Self, TypeAlias

import numpy as np

from impl.arguments import number
from impl.engine.recording import Counter, Recording
from impl.operands import Array
from impl.optimizer.base import Members, Optimizer, Progress
from impl.optimizer.plan import Request
from impl.optimizer.state import Counters, Entry
from impl.records import Role, record_of
from impl.symbols import Symbol

#: The values of a group's counters. Each is a Python number, or a NumPy float narrower than that.
Counts: TypeAlias = dict[str, Any]


def _value(counter: Array) -> Any:
    return counter[()] if counter.itemsize < 8 else counter.item()


def _symbol(counter: Counter) -> Symbol:
    """What stands for `_value`."""
    return counter.before.astype(np.float32) if counter.kind is np.float32 else counter.before


def assignment(array: Array, value: Any) -> Callable[[], None]:
    """A write that can be repeated."""
    if isinstance(value, np.ndarray):
        return partial(np.copyto, array, np.array(value, array.dtype))
    return partial(array.fill, value)


class UngroupedOptimizer(Optimizer):
    _STRUCTURE = Optimizer._STRUCTURE | {"_other_groups", "_group_indices"}

    def __init__(self) -> None:
        super().__init__()
        #: Which group this object holds the settings of.
        self._group = 0
        self._other_groups: list[Any] = []
        #: The group of each parameter, once it has been given groups.
        self._group_indices: list[int] = []

    @property
    def _groups(self) -> list[Self]:
        return [self, *self._other_groups]

    def _holder(self, group: int) -> Self:
        """The object that has a group's settings."""
        return self._other_groups[group - 1] if group else self

    @property
    def _counters(self) -> Counters:
        return self._state.shared[self._group]

    def _first_counters(self) -> Counters:
        """New counters, as they are before the first step."""
        return {}

    def _counts(self) -> list[Counts]:
        """The values of each group's counters."""
        return [{name: _value(x) for name, x in own.items()} for own in self._state.shared]

    def _recorded(
        self,
        request: Callable[[list[Any], list[Counts]], Request],
        recording: Recording,
        given: list[Any],
    ) -> Request:
        """``request`` takes what comes with a step, and the values of the counters."""
        for container in (self._other_groups, self._group_indices, self._state.shared):
            recording.watch(container)
        for group in self._other_groups:
            recording.watch_settings(vars(group))
        counters = []
        for own in self._state.shared:
            recording.watch(own)
            counters.append({name: recording.counter([array]) for name, array in own.items()})
        counts = [{name: _symbol(x) for name, x in own.items()} for own in counters]
        made = request(given, counts)
        for recorded, values in zip(counters, made.counted, strict=True):
            for name, value in values.items():
                recorded[name].set(value)
        return made

    def _own_settings(self) -> dict[str, object]:
        raise NotImplementedError

    def _set(self, name: str, value: object) -> None:
        setattr(self, name, value)

    def _slot_layout(self) -> object:
        """Equal for settings that need the same slots."""
        raise NotImplementedError

    def _own_progress(self) -> Progress:
        return Progress(None)

    def _set_progress(self, progress: Progress) -> None:
        """Set the counters."""

    def _hold(self, groups: Sequence[Members]) -> None:
        """Take the variables of these groups."""
        self._group_indices = [i for i, group in enumerate(groups) for _ in group.variables]

    def _group_at(self, position: int) -> int:
        return self._group_indices[position] if position < len(self._group_indices) else 0

    def _settings(self, group: int = 0) -> dict[str, object]:
        return self._holder(group)._own_settings()

    def _assign(self, group: int, name: str, value: object) -> None:
        holder = self._holder(group)
        record = record_of(self)
        if name == record.argument(Role.RATE):
            holder._set(name, value)
            return
        layout, old = holder._slot_layout(), holder._own_settings()[name]
        holder._set(name, value)
        if holder._slot_layout() != layout:
            holder._set(name, old)
            raise ValueError(
                f"{name}={value!r} needs different optimizer state than {name}={old!r}, with which "
                f"this {record.op} was built. Set it when you create the parameter group"
            )

    def _progress(self, position: int) -> Progress:
        return self._holder(self._group_at(position))._own_progress()

    def _restart(self, position: int, progress: Progress) -> None:
        parameter = self._parameters()[position]
        if not self._state.get(parameter):
            self._state.add(parameter, self._new_entry(position))
        self._holder(self._group_at(position))._set_progress(progress)

    def _entries(self) -> list[Entry]:
        shared = self._state.shared
        return [entry | shared[self._group_at(i)] for i, entry in enumerate(super()._entries())]

    def _as_group(self, index: int) -> Self:
        """A copy that shares the state, and whose settings can be changed on their own."""
        group = object.__new__(type(self))
        vars(group).update(vars(self))
        group._group, group._other_groups = index, []
        return group

    def _regroup(self, groups: Sequence[Members]) -> None:
        present = self._own_settings()
        self._other_groups = [self._as_group(index) for index in range(1, len(groups))]
        for holder, group in zip(self._groups, groups, strict=False):
            for name, value in group.settings.items():
                if value != present[name]:
                    holder._set(name, value)
        self._hold(groups)
        self._state.shared = [holder._first_counters() for holder in self._groups]
        self._state.replace(
            (variable, without(entry, self._counters))
            for group in groups
            for variable, entry in zip(group.variables, group.entries, strict=True)
        )
        self._take_counters(groups)

    def _take_counters(self, groups: Sequence[Members]) -> None:
        """Set the counters from the groups' entries. A group with none copies another group's."""
        under_way, joining = [], []
        for holder, group in zip(self._groups, groups, strict=False):
            if take_counters(holder._counters, group.entries):
                under_way.append(holder)
            else:
                joining.append(holder)
        if under_way:
            for holder in joining:
                holder._join(under_way[0])

    def _join(self, leader: Self) -> None:
        take_counters(self._counters, [leader._counters])
        record = record_of(self)
        ours, theirs = (record.by_role(holder._own_settings()) for holder in (self, leader))
        if any(ours.get(beta) != theirs.get(beta) for beta in (Role.BETA1, Role.BETA2)):
            self._set_progress(Progress(leader._own_progress().steps))


def without(entry: Entry, counters: Counters) -> Entry:
    return {name: value for name, value in entry.items() if name not in counters}


def take_counters(counters: Counters, entries: Sequence[Entry]) -> bool:
    """Copy their values from the entries that have them, which must agree. False if none has."""
    having = [entry for entry in entries if entry.keys() >= counters.keys()]
    if not having:
        return False
    for name, counter in counters.items():
        values = {repr(number(name, entry[name])) for entry in having}
        if len(values) > 1:
            raise ValueError(
                f"all parameters of a group must have the same {name}, but have {sorted(values)}"
            )
        counter[...] = having[0][name]
    return True


class SharedCounter:
    """An attribute whose value is in the optimizer's state. It is a Python number, or a float32."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, optimizer: UngroupedOptimizer | None, owner: type) -> Any:
        if optimizer is None:
            return self
        return _value(optimizer._counters[self._name])

    def __set__(self, optimizer: UngroupedOptimizer, value: float | np.number[Any]) -> None:
        counters, new = optimizer._counters, np.array(value)
        if counters[self._name].dtype == new.dtype:
            counters[self._name][...] = new
        else:
            counters[self._name] = new
