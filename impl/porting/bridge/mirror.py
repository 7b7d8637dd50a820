"""Keeps an `impl` optimizer in sync with torch's ``param_groups`` and ``state``.

Those two are the source of truth, and users may change them as they would for any torch optimizer.
The optimizer holds arrays on the same memory. Before each step, the mirror checks whether anything
has been replaced or moved. If so, it gives the optimizer its parameters and state again.
"""

from contextlib import suppress
from copy import deepcopy
from functools import partial
from itertools import chain, compress
from operator import is_, itemgetter
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import optree
import torch

from impl.operands import Array, Variable
from impl.optimizer.base import Members, Optimizer
from impl.optimizer.groups import Group
from impl.optimizer.state import Entry
from impl.porting.bridge.options import Options
from impl.porting.bridge.tensors import as_array, as_tensor, plain

TorchState: TypeAlias = dict[torch.Tensor, Entry]

_params = itemgetter("params")


def _is_alike(a: object, b: object) -> bool:
    """Some dialects keep a setting in float32."""
    if isinstance(a, float) and isinstance(b, float):
        return bool(np.float32(a) == np.float32(b))
    return a == b


class _Snapshot(NamedTuple):
    """Everything that must stay unchanged for the optimizer's arrays to remain valid."""

    #: The groups, the parameters, and all that is in the state.
    objects: list[object]
    #: The sizes of the groups, and where the tensors' elements lie.
    places: list[object]

    def matches(self, now: Self) -> bool:
        return (
            len(self.objects) == len(now.objects)
            and all(map(is_, self.objects, now.objects))
            and self.places == now.places
        )


class Mirror:
    def __init__(self, optimizer: Optimizer) -> None:
        self.optimizer, self.options = optimizer, Options(optimizer)
        #: The tensors that the optimizer steps, in its order. Frozen integer ones are left out.
        self.params: list[torch.Tensor] = []
        #: One for each. It stays the same object if the tensor's memory moves.
        self.variables: list[Variable] = []
        self.forget()

    def forget(self) -> None:
        """The next `follow` starts from the groups and the state alone."""
        self._seen: _Snapshot | None = None
        #: The tensors in the state, by the ``id`` of their arrays.
        self._tensors: dict[int, tuple[Array, torch.Tensor]] = {}
        self._slots: list[torch.Tensor] = []
        #: For each key of the state, whether it is a parameter. Any other is the user's own.
        self._is_entry: list[bool] = []
        #: The groups, each with its options as the optimizer last had them and its number of keys.
        self._groups: list[Group] = []
        self._given: list[dict[str, object]] = []
        self._key_counts: list[int] = []
        self._changes = -1

    def follow(self, groups: list[Group], state: TorchState) -> None:
        """Before a step: take over whatever has changed."""
        self._follow_options()
        if self._seen is None or not self._seen.matches(self._look(groups, state)):
            self._hand_over(groups, state)

    def show(self, state: TorchState, always: bool = False) -> None:
        """After a step: put any new slots into the state, and a scheduled rate into the groups."""
        if always or self.optimizer._state.changes != self._changes:
            self._show_entries(state)
            self._seen = None
        if self.optimizer._innermost()._schedule() is not None:
            self._show_rates()

    def _look(self, groups: list[Group], state: TorchState) -> _Snapshot:
        params = [*chain.from_iterable(map(_params, groups))]
        # A tensor is slow to hash, so nothing is looked up.
        entries = [*compress(state.values(), self._is_entry)]
        objects = [*groups, *params, *state, *entries]
        with suppress(TypeError):
            # If the user's own keys have moved, one of these is not a dict, and the check fails.
            objects += chain.from_iterable(map(dict.values, entries))
        places = [
            *map(len, map(_params, groups)),
            *map(torch.Tensor.data_ptr, params + self._slots),
            *map(torch.Tensor.stride, params),
            *map(torch.Tensor.numel, params),
        ]
        return _Snapshot(objects, places)

    # From torch to the optimizer.

    def _follow_options(self) -> None:
        for index, group in enumerate(self._groups):
            if len(group) != self._key_counts[index]:
                self.options.refuse_near_misses(group)
                self._key_counts[index] = len(group)
            given = self._given[index]
            for name, old in given.items():
                if group[name] is not old:
                    value = plain(group[name])
                    if value != old:
                        for setting in self.options.settings({name: value}).items():
                            self.optimizer._innermost()._assign(index, *setting)
                    given[name] = value

    def _hand_over(self, groups: list[Group], state: TorchState) -> None:
        self.show_settings()
        self.forget()
        for group in groups:
            self.options.refuse_near_misses(group)
        given = [{name: plain(group[name]) for name in self.options.defaults} for group in groups]
        shares = self._take_parameters(groups)
        # A counter that the optimizer starts at once must become a tensor, and be handed back.
        while True:
            self.optimizer._regroup(
                [
                    Members(
                        variables=[variable for _, variable in share],
                        settings=self.settings(options),
                        entries=[self._as_arrays(state, *pair) for pair in share],
                    )
                    for share, options in zip(shares, given, strict=True)
                ]
            )
            if self._show_entries(state):
                break
        self._groups, self._given = list(groups), given
        self._key_counts = [len(group) for group in groups]
        self._slots = [tensor for _, tensor in self._tensors.values()]
        params = set(self.params)
        self._is_entry = [key in params for key in state]
        self._changes = self.optimizer._state.changes
        self._seen = self._look(groups, state)
        self.show(state)

    def _take_parameters(self, groups: list[Group]) -> list[list[tuple[torch.Tensor, Variable]]]:
        known = dict(zip(self.params, self.variables, strict=True))
        shares: list[list[tuple[torch.Tensor, Variable]]] = []
        count = 0
        for group in groups:
            shares.append([])
            names = group.get("param_names", ())
            for i, param in enumerate(group["params"]):
                name = names[i] if i < len(names) else f"param_{count + i}"
                if param.is_floating_point() or param.is_complex():
                    array = as_array(param, f"parameter {name!r}")
                    variable = known.get(param) or Variable(array, name)
                    variable.array = array
                    shares[-1].append((param, variable))
            count += len(group["params"])
        self.params = [param for share in shares for param, _ in share]
        self.variables = [variable for share in shares for _, variable in share]
        return shares

    def settings(self, options: dict[str, object]) -> dict[str, object]:
        """A group's. A learning rate that follows a schedule is shown there, and not read."""
        if self.optimizer._innermost()._schedule() is not None:
            options = {name: value for name, value in options.items() if name != "lr"}
        return self.options.settings(options)

    def _as_arrays(self, state: TorchState, param: torch.Tensor, variable: Variable) -> Entry:
        shown, entry = state.get(param, {}), {}
        for name, value in shown.items():
            if isinstance(value, torch.Tensor) and value.is_sparse:
                shown[name] = value.to_dense()
            elif isinstance(value, np.generic):
                shown[name] = as_tensor(value)
            elif name in self.optimizer._COUNTERS and isinstance(value, int | float):
                shown[name] = torch.tensor(float(value))
            if value is not None:
                where = f"{name} in the state of parameter {variable.name!r}"
                entry[name] = optree.tree_map(partial(self._as_array, where), shown[name])
        return entry

    def _as_array(self, where: str, value: object) -> object:
        if not isinstance(value, torch.Tensor):
            return value
        array = as_array(value, where)
        self._tensors[id(array)] = array, value
        return array

    # From the optimizer to torch.

    def _show_entries(self, state: TorchState) -> bool:
        """False if it had to copy a scalar, which the state then no longer shares."""
        shares_all = True

        def shown(value: object) -> object:
            nonlocal shares_all
            if isinstance(value, np.generic):
                shares_all = False
                return as_tensor(value)
            if not isinstance(value, np.ndarray):
                return value
            if id(value) not in self._tensors:
                self._tensors[id(value)] = value, as_tensor(value)
            return self._tensors[id(value)][1]

        for param, entry in zip(self.params, self.optimizer._entries(), strict=True):
            if entry:
                state[param].update({k: optree.tree_map(shown, x) for k, x in entry.items()})
        return shares_all

    def show_settings(self) -> None:
        """Put into the groups what the user has set on the optimizer itself."""
        holder = self.optimizer._innermost()
        for index, (group, given) in enumerate(zip(self._groups, self._given, strict=True)):
            for name, value in self.options.of(holder._settings(index)).items():
                if plain(group[name]) == given[name] and not _is_alike(value, given[name]):
                    group[name] = given[name] = value

    def _show_rates(self) -> None:
        holder = self.optimizer._innermost()
        for index, (group, given) in enumerate(zip(self._groups, self._given, strict=True)):
            group["lr"] = given["lr"] = self.options.of(holder._settings(index))["lr"]

    # Copies.

    def without_state(self, keep_schedule: bool) -> Self:
        """A copy that has no slot and no weight, and so is small. It still knows its variables."""
        arrays = [variable.array for variable in self.variables]
        for entry in self.optimizer._entries():
            arrays += [x for x in optree.tree_leaves(entry) if np.ndim(x)]
        memo: dict[int, Any] = {id(array): np.zeros(0, array.dtype) for array in arrays}
        if keep_schedule:
            schedule = self.optimizer._innermost()._schedule()
            memo[id(schedule)] = schedule
        copy = object.__new__(type(self))
        copy.optimizer, copy.variables = deepcopy((self.optimizer, self.variables), memo)
        copy.options, copy.params = self.options, list(self.params)
        copy.forget()
        return copy
