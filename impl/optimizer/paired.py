"""The base of ``tf.train``'s and TensorFlow Java's optimizers, which first meet their variables in
``apply_gradients``, each paired with its gradient."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from impl.arguments import number
from impl.engine import complete
from impl.engine.recording import STAND_IN
from impl.errors import also
from impl.memory import ByMemory, refuse_overlap, slot_for
from impl.operands import (
    Array,
    Gradient,
    Parameter,
    Variable,
    fill_from,
    float_parameter,
    is_float,
)
from impl.optimizer.plan import Bucket, Planner, Request, Update, Writes
from impl.optimizer.state import Entry
from impl.optimizer.ungrouped import Counts, UngroupedOptimizer
from impl.records import record_of

#: The version of what `PairedOptimizer.state_dict` gives.
FORMAT = 1

#: A group's learning rate, and any other value that Python computes for each step.
Varying: TypeAlias = dict[str, Any]


class Kind(NamedTuple):
    group: int
    #: Whether the gradient came as rows. It may be dense by now.
    was_sparse: bool = False


_DENSE = Kind(0)


@dataclass(slots=True)
class Pair:
    gradient: Gradient | None
    array: Array
    #: The variable as it was given, and where.
    given: Parameter
    position: int
    kind: Kind = _DENSE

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
        if type(variable) is np.ndarray and is_float(variable.dtype):
            array = variable
        else:
            array = float_parameter(variable, _label(variable, i))
        if with_none or gradient is not None:
            pairs.append(Pair(gradient, array, variable, i))
    return pairs


class PairedOptimizer(UngroupedOptimizer):
    _STRUCTURE = UngroupedOptimizer._STRUCTURE | {"_in_graph"}
    _FREE = UngroupedOptimizer._FREE | {"learning_rate"}

    def __init__(self, fixed: Mapping[str, object]) -> None:
        """``fixed`` are the settings that only the constructor takes."""
        super().__init__()
        self._planner = Planner(meets_parameters=True)
        self._fixed: dict[str, Any] = dict(fixed)
        #: The variables whose slots a TensorFlow graph would have by now.
        self._in_graph: ByMemory[None] = ByMemory()
        self._state.shared = [self._first_counters()]

    def _slots(self) -> Mapping[str, float]:
        """Each slot's name and starting value, in the order in which the rule takes them."""
        return {}

    def apply_gradients(self, grads_and_vars: Iterable[tuple[Any, Parameter]]) -> object:
        raise NotImplementedError

    def _request(self, pairs: list[Pair], varying: list[Varying], counts: list[Counts]) -> Request:
        """``varying`` and ``counts`` go by group. It may put other gradients into ``pairs``."""
        raise NotImplementedError

    def _take(self, items: Sequence[Any], groups: Sequence[int] = ()) -> None:
        """Take one step. ``groups`` has the group of each pair, if there are several."""
        raise NotImplementedError

    def _take_at(
        self,
        varying: list[Varying],
        items: Sequence[Any],
        groups: Sequence[int],
        global_step: Array | None = None,
    ) -> None:
        """As `_take`. ``global_step`` goes up by 1."""
        given = [value for own in varying for value in own.values()]
        # A recording includes the groups of its pairs, but apply_gradients passes no groups.
        may_replay = bool(groups) or not self._other_groups
        if may_replay and self._replays.take(self, tuple(items), given, global_step):
            return
        pairs = self._pairs(items)
        if not pairs:
            return
        if groups:
            for pair in pairs:
                pair.kind = Kind(groups[pair.position])
        writes = self._plan(pairs, varying)
        if global_step is not None:
            writes.append(partial(np.copyto, global_step, global_step + 1))
        complete(*writes)
        is_whole = may_replay and len(pairs) == len(items)
        if is_whole and self._is_time_to_record(item[0] for item in items):
            request = partial(self._recorded, partial(self._symbolic_request, pairs, varying))
            self._record_step(given, request, [pair.given for pair in pairs], global_step)

    def _pairs(self, items: Sequence[Any]) -> list[Pair]:
        return as_pairs(items)

    def _plan(self, pairs: list[Pair], varying: list[Varying]) -> Writes:
        """Check a step, and change nothing."""
        return self._planner.step(self._state, self._request(pairs, varying, self._counts()))

    def _symbolic_request(
        self, pairs: list[Pair], varying: list[Varying], given: list[Any], counts: list[Counts]
    ) -> Request:
        symbols = iter(given)
        pairs = [replace(pair, gradient=STAND_IN) for pair in pairs]
        return self._request(pairs, [{key: next(symbols) for key in x} for x in varying], counts)

    def _request_for(
        self, pairs: list[Pair], update: Callable[[Bucket], Update], counted: list[Counts]
    ) -> Request:
        """A bucket's kind is a `Kind`."""
        gradients, arrays, kinds = [], [], []
        for pair in pairs:
            gradients.append(pair.gradient)
            arrays.append(pair.array)
            kinds.append(pair.kind)
        return Request(
            arrays,
            gradients,
            kinds,
            update,
            label=lambda i: pairs[i].label,
            new_entry=lambda i: self._holder(kinds[i].group)._entry_for(arrays[i]),
            counted=counted,
        )

    def _entry_for(self, array: Array) -> Entry:
        return {name: slot_for(array, fill) for name, fill in self._slots().items()}

    def _slot(self, variable: Parameter, name: str) -> Array | None:
        return self._state.lined_up(variable).get(name)

    def _create_slots(self, pairs: list[Pair]) -> None:
        """Give slots to the variables that have none, ahead of their first step."""
        self._state.refuse_strangers([pair.array for pair in pairs], lambda i: pairs[i].label)
        for pair in pairs:
            if not self._state.get(pair.array):
                self._state.add(pair.array, self._entry_for(pair.array))

    def _add_to_graph(self, pairs: list[Pair]) -> None:
        """Note the variables of an op that will take a step later."""
        self._in_graph.update((pair.array, None) for pair in pairs)

    def _restarter(self) -> Callable[[], None]:
        """The reset for TensorFlow's initializer, which leaves out any slot created after it."""
        return partial(self._start_again, self._in_graph.owners())

    def _start_again(self, variables: list[Array]) -> None:
        for variable in variables:
            for name, slot in self._state.get(variable, {}).items():
                slot[...] = self._slots()[name]
        self._counters.update(self._first_counters())

    def _parameters(self) -> list[Array]:
        return self._state.owners()

    def _new_entry(self, position: int) -> Entry:
        return self._holder(self._group_at(position))._entry_for(self._parameters()[position])

    def _slot_layout(self) -> object:
        return self._slots()

    def _as_group(self, index: int) -> Self:
        group = super()._as_group(index)
        group._fixed = dict(self._fixed)
        return group

    def _step_all(self, gradients: list[Gradient | None]) -> None:
        items = list(zip(gradients, self._parameters(), strict=True))
        groups = [*map(self._group_at, range(len(items)))]
        op: Any = record_of(self).target
        if type(self).apply_gradients is op.apply_gradients:
            self._take(items, groups)
            return
        # A user's subclass overrides apply_gradients, which takes no groups.
        for index, holder in enumerate(self._groups):
            grouped = zip(items, groups, strict=True)
            if own := [item for item, group in grouped if group == index and item[0] is not None]:
                holder.apply_gradients(own)

    def _saved_name(self) -> str:
        return f"{type(self).__module__.split('.')[:2][-1]}.{type(self).__name__}"

    def state_dict(self, var_list: Sequence[Parameter]) -> dict[str, Any]:
        """Return copies of the counters and of these variables' slots, without hyperparameters."""
        entries = [self._state.lined_up(variable) for variable in var_list]
        return {
            "format": FORMAT,
            "optimizer": self._saved_name(),
            "counters": {name: getattr(self, name) for name in self._counters},
            "slots": [
                {name: np.copy(slot) for name, slot in entry.items()} or None for entry in entries
            ],
        }

    def load_state_dict(self, state_dict: Mapping[str, Any], var_list: Sequence[Parameter]) -> None:
        """Restore a `state_dict` for these variables. If it raises an error, nothing changes."""
        if not isinstance(state_dict, Mapping):
            raise TypeError(f"state_dict must be a dict, not {type(state_dict).__name__}")
        if missing := {"format", "optimizer", "counters", "slots"} - set(state_dict):
            raise ValueError(f"state_dict lacks {sorted(missing)}")
        if state_dict["format"] != FORMAT:
            raise ValueError(
                f"state_dict has format {state_dict['format']!r}, but impl reads format {FORMAT}"
            )
        if state_dict["optimizer"] != self._saved_name():
            raise ValueError(
                f"state_dict was saved by {state_dict['optimizer']}, not by {self._saved_name()}"
            )
        if missing := self._counters.keys() - set(state_dict["counters"]):
            raise ValueError(f"state_dict lacks the counters {sorted(missing)}")
        counters = {
            name: np.array(number(name, state_dict["counters"][name]), counter.dtype)
            for name, counter in self._counters.items()
        }
        self._state.replace(self._restored(state_dict["slots"], var_list))
        self._counters.update(counters)

    def _restored(
        self, saved: Sequence[Mapping[str, object] | None], variables: Sequence[Parameter]
    ) -> list[tuple[Array, Entry]]:
        if len(saved) != len(variables):
            raise ValueError(f"the state is for {len(saved)} variables, not {len(variables)}")
        arrays = [float_parameter(w, f"variable {i}") for i, w in enumerate(variables)]
        refuse_overlap(arrays, "variable {}".format)
        restored: list[tuple[Array, Entry]] = []
        for i, (array, slots) in enumerate(zip(arrays, saved, strict=True)):
            if slots is None:
                restored.append((array, {}))
                continue
            entry = self._entry_for(array)
            if slots.keys() != entry.keys():
                raise ValueError(
                    f"variable {i} has the saved slots {sorted(slots)}, not {sorted(entry)}"
                )
            for name, slot in entry.items():
                fill_from(slot, slots[name], f"the saved slot {name!r} of variable {i}")
            restored.append((array, entry))
        return restored
