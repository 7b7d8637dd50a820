"""The step of an optimizer that is given its parameters when it is built."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Any, ClassVar, TypeAlias

import numpy as np

from impl.engine import Batch, Operands, Step, complete, plan
from impl.engine.rule import getter
from impl.errors import REFUSALS, also
from impl.grouped import groups
from impl.grouped.groups import Group, State, States
from impl.memory import seen_as, slot_for
from impl.operands import Array, Gradient, IndexedSlices, Parameter, computed_in, float_array

#: Some parameters' positions among all of the optimizer's, and those parameters.
Members: TypeAlias = tuple[Sequence[int], Sequence[Array]]

_ARRAYS = {np.ndarray}
_dtype = attrgetter("dtype")


@dataclass(slots=True)
class Tick:
    """One step of a parameter's counters."""

    before: Mapping[str, float]
    after: Mapping[str, float]
    #: Whether its state is new, and so not yet in the optimizer's.
    first: bool


@dataclass(slots=True)
class Cohort:
    """Parameters of one group that take the same step: one dtype, and the same counters."""

    group: Group
    slots: tuple[str, ...]
    tick: Tick
    #: The counters after the step, as they are stored.
    counters: State
    positions: Any
    tensors: list[Operands]
    states: list[State]


class GroupedOptimizer:
    """A subclass fills `param_groups`, and says which slots and which step their options need."""

    #: The scalars in a parameter's state, and where they start.
    _COUNTERS: ClassVar[Mapping[str, float]] = {"step": 0.0}
    #: Whether it takes dense gradients.
    _DENSE: ClassVar[bool] = True

    #: What the framework raises for a step that it refuses.
    _ERROR: ClassVar[type[Exception]] = RuntimeError

    def __init__(self) -> None:
        self._state = States()
        self.param_groups: list[Group] = []

    @property
    def state(self) -> States:
        """Each parameter's counters and slots, by name."""
        return self._state

    @state.setter
    def state(self, states: Mapping[Any, State]) -> None:
        self._state = States(states.items())

    def _slots(self, group: Group) -> Mapping[str, float]:
        """The slots that these options need, in the rule's order, and where they start."""
        raise NotImplementedError

    def _rule(self, group: Group, tick: Tick) -> Step:
        """The update."""
        raise NotImplementedError

    def _first_counters(self, group: Group) -> Mapping[str, float]:
        return self._COUNTERS

    def _advance(
        self, group: Group, counters: Mapping[str, float], dtype: np.dtype[Any]
    ) -> Mapping[str, Any]:
        """The counters one step on."""
        return {"step": counters["step"] + 1} if counters else counters

    def _sparse(
        self, group: Group, grad: IndexedSlices, name: str, w: Array, w_name: str
    ) -> Gradient:
        """What the rule gets for a sparse gradient."""
        raise TypeError(f"{name} is sparse, and {type(self).__name__} takes only dense gradients")

    def _stored(self, counters: Mapping[str, float], dtype: np.dtype[Any]) -> State:
        return dict(zip(counters, map(computed_in(dtype).type, counters.values())))  # noqa: B905

    def _new_state(self, group: Group, w: Array) -> State:
        state: State = self._stored(self._first_counters(group), w.dtype)
        return state | {name: slot_for(w, fill) for name, fill in self._slots(group).items()}

    def _step(self, group: Group, tick: Tick) -> Step:
        """The rule, after the options that all of a framework's optimizers share."""
        raise NotImplementedError

    def _parts(self, grads: list[Any]) -> Iterator[tuple[Group, Members]]:
        """Options, each with the parameters that take them in this step."""
        first = 0
        for group in self.param_groups:
            params = group["params"]
            yield group, (range(first, first := first + len(params)), params)

    def _check(self, group: Group) -> None:
        """Raise if no step could be taken with these options."""
        start = self._first_counters(group)
        self._step(group, Tick(start, self._advance(group, start, np.dtype(float)), False))

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Does nothing, as no gradient is kept. It lets a training loop run unchanged."""

    def step(
        self,
        grads: Iterable[Gradient | None] | None = None,
        *,
        closure: Callable[[], tuple[Any, Iterable[Gradient | None]]] | None = None,
    ) -> Any:
        """Update all of the parameters, or none.

        ``grads`` has one gradient for each parameter, group after group; None skips one. Instead,
        ``closure`` may return the loss and those gradients, and then the loss is returned.
        """
        if (grads is None) == (closure is None):
            raise TypeError("step takes either grads or a closure that returns (loss, grads)")
        if closure is None:
            loss, gradients = None, self._listed(grads)
        else:
            loss, gradients = self._evaluated(closure)
        try:
            cohorts: list[Cohort] = []
            for group, members in self._parts(gradients):
                cohorts += self._cohorts(group, members, gradients)
            run = plan([*map(self._batch, cohorts)])
        except REFUSALS as error:
            raise also(self._ERROR, error) from None
        complete(partial(self._count, cohorts), run)
        return loss

    def _count(self, cohorts: list[Cohort]) -> None:
        for cohort in cohorts:
            for state in cohort.states:
                state.update(cohort.counters)
            if cohort.tick.first:
                for operands, state in zip(cohort.tensors, cohort.states, strict=True):
                    self.state[operands[0]].update(state)

    def _evaluated(self, closure: Callable[[], Any]) -> tuple[Any, list[Any]]:
        result = closure()
        if not isinstance(result, tuple) or len(result) != 2:
            raise TypeError("closure must return a tuple of the loss and the gradients")
        return result[0], self._listed(result[1])

    def _listed(self, grads: Any) -> list[Any]:
        if type(grads) is not list:
            if isinstance(grads, np.ndarray | Mapping) or not isinstance(grads, Iterable):
                raise TypeError(
                    f"grads must be a list, one for each parameter, not {type(grads).__name__}"
                )
            grads = list(grads)
        count = 0
        for group in self.param_groups:
            count += len(group["params"])
        if len(grads) != count:
            raise ValueError(f"grads has {len(grads)} entries, but there are {count} parameters")
        return grads  # type: ignore[no-any-return]

    def _cohorts(self, group: Group, members: Members, grads: list[Any]) -> Iterable[Cohort]:
        """Sort a group's parameters by the step that they take, and change nothing."""
        slots, counted = tuple(self._slots(group)), len(self._COUNTERS)
        keys = (*self._COUNTERS, *slots)
        read = getter(keys)
        states = self._state.by_id
        if whole := self._one_cohort(group, members, grads, slots, read):
            return (whole,)
        cohorts: dict[tuple[Any, ...], Cohort] = {}
        for i, w in zip(*members, strict=True):
            if (grad := grads[i]) is None:
                continue
            state, new = states.get(id(w)), False
            if not state:
                state, new = self._found_or_new(group, w, i) if keys else ({}, False)
            if type(grad) is IndexedSlices:
                name = groups.label(self.param_groups, i)
                grad = self._sparse(group, grad, f"the gradient of {name}", w, name)
            elif not self._DENSE:
                name = groups.label(self.param_groups, i)
                raise TypeError(f"the gradient of {name} is dense, and must be impl.IndexedSlices")
            try:
                values = read(state)
                key: tuple[Any, ...] = (w.dtype, new, *map(float, values[:counted]))
            except (KeyError, TypeError, ValueError) as error:
                missing = isinstance(error, KeyError)
                fault = "lacks" if missing else "has a counter that is no number:"
                name = groups.label(self.param_groups, i)
                raise ValueError(f"the state of {name} {fault} {error}") from None
            if (cohort := cohorts.get(key)) is None:
                before = dict(zip(keys, key[2:], strict=False))
                cohort = cohorts[key] = self._cohort(group, slots, before, w.dtype, new)
            cohort.positions.append(i)
            cohort.tensors.append((w, grad, *values[counted:]))
            cohort.states.append(state)
        return cohorts.values()

    def _one_cohort(
        self, group: Group, members: Members, grads: list[Any], slots: tuple[str, ...], read: Any
    ) -> Cohort | None:
        """The usual case, with no loop in Python: dense gradients, and equal counters."""
        positions, params = members
        if len(params) < len(grads):
            grads = [grads[i] for i in positions]
        if not self._DENSE or {*map(type, grads)} != _ARRAYS or len({*map(_dtype, params)}) != 1:
            return None
        counted, states, columns = len(self._COUNTERS), [], []
        try:
            if slots or counted:
                states = [*map(self._state.by_id.__getitem__, map(id, params))]
                columns = [*zip(*map(read, states))]  # noqa: B905
            before = {}
            for name, column in zip(self._COUNTERS, columns):  # noqa: B905
                if column.count(column[0]) < len(column):
                    return None
                before[name] = float(column[0])
        except (KeyError, TypeError, ValueError):
            return None
        cohort = self._cohort(group, slots, before, params[0].dtype, False)
        cohort.positions, cohort.states = positions, states if counted else []
        cohort.tensors = [*zip(params, grads, *columns[counted:])]  # noqa: B905
        return cohort

    def _cohort(
        self, group: Group, slots: tuple[str, ...], before: dict[str, float], dtype: Any, new: bool
    ) -> Cohort:
        counters: State = {}
        if before:
            counters = self._stored(self._advance(group, before, computed_in(dtype)), dtype)
        after = dict(zip(counters, map(float, counters.values())))  # noqa: B905
        return Cohort(group, slots, Tick(before, after, new), counters, [], [], [])

    def _found_or_new(self, group: Group, w: Parameter, position: int) -> tuple[State, bool]:
        array = float_array(w, groups.label(self.param_groups, position))
        state, owner = self.state.get(array), self.state.owner(array)
        if state and owner is not None and owner is not array:
            # The group now holds another view of these elements, so the slots turn with it.
            whole = [k for k, x in state.items() if np.shape(x) == owner.shape != ()]
            state.update({k: seen_as(state[k], owner, array) for k in whole})
            self.state[array] = self.state.pop(owner)
        return (state, False) if state else (self._new_state(group, array), True)

    def _batch(self, cohort: Cohort) -> Batch:
        step = self._step(cohort.group, cohort.tick)
        return Batch(step, cohort.tensors, partial(self._names, cohort))

    def _names(self, cohort: Cohort, member: int) -> list[str]:
        name = groups.label(self.param_groups, cohort.positions[member])
        return [name, *(f"{part} of {name}" for part in ("the gradient", *cohort.slots))]

    def __repr__(self) -> str:
        options = [{k: v for k, v in g.items() if k != "params"} for g in self.param_groups]
        return f"{type(self).__name__}({options})"
