"""The one store of an optimizer's slots and step counts."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from impl.arguments import number
from impl.memory import ByMemory, overlapping, seen_as, slot_for
from impl.operands import Array, Parameter, fill_from, in_place_array

#: One parameter's slots and counters, under its dialect's names.
Entry: TypeAlias = dict[str, Any]
#: Counters that parameters share. Each is a 0-d array, and is written in place.
Counters: TypeAlias = dict[str, Array]


class State(ByMemory[Entry]):
    """An entry for each parameter. As in torch, looking a parameter up gives it an empty one."""

    def __init__(self, items: Iterable[tuple[Parameter, Entry]] = ()) -> None:
        super().__init__(items)
        #: For a dialect that counts the steps of all parameters together. Some counters are
        #: products of hyperparameters, so each group has its own.
        self.shared: list[Counters] = [{}]
        #: In a deep copy, the parameters that were copied along and have taken no step since.
        self._copied: ByMemory[None] = ByMemory()

    def __getitem__(self, parameter: Parameter) -> Entry:
        if parameter not in self:
            self[parameter] = {}
        return super().__getitem__(parameter)

    def get(self, parameter: Parameter, default: Any = None) -> Any:
        found = self.find(parameter)
        return default if found is None else found[1]

    def pop(self, parameter: Parameter, *default: Any) -> Any:
        if parameter not in self and default:
            return default[0]
        entry = super().__getitem__(parameter)
        del self[parameter]
        return entry

    def has_slots(self) -> bool:
        for _, entry in self._items.values():  # noqa: SIM110
            if entry:
                return True
        return False

    def add(self, parameter: Parameter, entry: Entry) -> None:
        """Fill a parameter's entry. A caller who holds the empty one sees it filled."""
        self[parameter].update(entry)
        self.changes += 1

    def replace(self, items: Iterable[tuple[Parameter, Entry]]) -> None:
        entries = list(items)
        self.clear()
        self._copied.clear()
        self.update(entries)

    def lined_up(self, parameter: Parameter) -> Entry:
        """A parameter's entry, or an empty dict. For another view than its owner it is a new dict,
        whose slots are views that match that view element for element."""
        owner, entry = self.find(parameter) or (None, {})
        view = in_place_array(parameter, "the parameter")
        if owner is None or (owner.shape, owner.strides) == (view.shape, view.strides):
            return entry
        turned = dict(entry)
        for name, slot in entry.items():
            if isinstance(slot, np.ndarray) and slot.ndim and slot.shape == owner.shape:
                turned[name] = seen_as(slot, owner, view)
                if slot.size and not np.shares_memory(turned[name], slot):
                    # The user has put in a slot with another layout, which has no such view.
                    entry[name] = slot_for(np.asarray(owner), 0)
                    entry[name][...] = slot
                    turned[name] = seen_as(entry[name], owner, view)
        return turned

    def refuse_strangers(self, parameters: Sequence[Array], label: Callable[[int], str]) -> None:
        """Raise if a parameter that is new to the optimizer would get a second set of slots.

        This is for optimizers that first see their parameters when they step.
        """
        new = [i for i, parameter in enumerate(parameters) if parameter not in self]
        if self._copied:
            self._refuse_originals(parameters, new, label)
        if not new:
            return
        known = self.owners()
        labels = {len(known) + k: label(i) for k, i in enumerate(new)}
        for first, second in overlapping(known + [parameters[i] for i in new]):
            if first >= len(known):
                raise ValueError(f"{labels[first]} and {labels[second]} overlap in memory")
            raise ValueError(
                f"{labels[second]} overlaps in memory with a variable of shape "
                f"{known[first].shape} that this optimizer has updated before"
            )

    def _refuse_originals(
        self, parameters: Sequence[Array], new: list[int], label: Callable[[int], str]
    ) -> None:
        for parameter in parameters:
            self._copied.pop(parameter, None)
        waiting = {(copy.shape, copy.dtype) for copy in self._copied}
        for i in new:
            if (parameters[i].shape, parameters[i].dtype) in waiting:
                raise ValueError(
                    f"{label(i)} is new to this optimizer, which is a copy. Its optimizer state "
                    "belongs to a copy of a variable of this shape and dtype. Copy the optimizer "
                    "and its variables in one call, or move the state with state_dict and "
                    "load_state_dict"
                )

    def __reduce__(self) -> tuple[object, ...]:
        return *super().__reduce__(), {"shared": self.shared}

    def __setstate__(self, state: dict[str, list[Counters]]) -> None:
        self.shared = state["shared"]
        self._copied = ByMemory((owner, None) for owner, entry in self.items() if entry)


def filled(fresh: Entry, saved: Mapping[str, object], where: str) -> Entry:
    """A new entry, given the values of a saved one that must have all of its keys."""
    if missing := fresh.keys() - saved.keys():
        raise ValueError(f"{where} lacks {sorted(missing)}")
    for name, value in fresh.items():
        if isinstance(value, np.generic):
            fresh[name] = type(value)(number(f"{name} in {where}", saved[name]))
        else:
            fill_from(value, saved[name], f"{name} in {where}")
    return fresh
