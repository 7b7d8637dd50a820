"""The step of an optimizer that is given its parameters when it is built."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple, TypeAlias, cast

import numpy as np

from impl.engine import Batch, Operands, Step, complete, plan
from impl.engine.rule import getter
from impl.errors import REFUSALS, also
from impl.grouped import groups
from impl.grouped.groups import Group, State, States
from impl.memory import seen_as, slot_for
from impl.operands import Array, Gradient, IndexedSlices, Parameter, float_array

#: Parameters, each with its position among all of the optimizer's.
Members: TypeAlias = Iterable[tuple[int, Array]]


class Tick(NamedTuple):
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
    positions: list[int]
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
        return {name: dtype.type(value) for name, value in counters.items()}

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
            yield group, enumerate(group["params"], first)
            first += len(group["params"])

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
        loss, gradients = (
            (None, self._listed(grads)) if closure is None else self._evaluated(closure)
        )
        try:
            cohorts: list[Cohort] = []
            for group, members in self._parts(gradients):
                cohorts += self._cohorts(group, members, gradients)
            run = plan([self._batch(cohort) for cohort in cohorts])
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
        count = sum([len(group["params"]) for group in self.param_groups])
        if len(grads) != count:
            raise ValueError(f"grads has {len(grads)} entries, but there are {count} parameters")
        return cast(list[Any], grads)

    def _cohorts(self, group: Group, members: Members, grads: list[Any]) -> Iterable[Cohort]:
        """Sort a group's parameters by the step that they take, and change nothing.

        This loop is most of the cost of a step on small tensors.
        """
        slots, counted = tuple(self._slots(group)), len(self._COUNTERS)
        keys = (*self._COUNTERS, *slots)
        read = getter(keys)
        states = self._state.by_id
        cohorts: dict[tuple[Any, ...], Cohort] = {}
        for i, w in members:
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
                fault = (
                    "lacks" if isinstance(error, KeyError) else "has a counter that is no number:"
                )
                name = groups.label(self.param_groups, i)
                raise ValueError(f"the state of {name} {fault} {error}") from None
            if (cohort := cohorts.get(key)) is None:
                before = dict(zip(keys, key[2:], strict=False))
                counters = self._stored(self._advance(group, before, w.dtype), w.dtype)
                tick = Tick(
                    before, dict(zip(counters, map(float, counters.values()), strict=True)), new
                )
                cohort = cohorts[key] = Cohort(group, slots, tick, counters, [], [], [])
            cohort.positions.append(i)
            cohort.tensors.append((w, grad, *values[counted:]))
            cohort.states.append(state)
        return cohorts.values()

    def _found_or_new(self, group: Group, w: Parameter, position: int) -> tuple[State, bool]:
        array = float_array(w, groups.label(self.param_groups, position))
        state, owner = self.state.get(array), self.state.owner(array)
        if state and owner is not None and owner is not array:
            # The group now holds another view of these elements, so the slots turn with it.
            state.update(
                {
                    k: seen_as(x, owner, array)
                    for k, x in state.items()
                    if np.shape(x) == owner.shape != ()
                }
            )
            self.state[array] = self.state.pop(owner)
        return (state, False) if state else (self._new_state(group, array), True)

    def _batch(self, cohort: Cohort) -> Batch:
        def names(member: int) -> list[str]:
            name = groups.label(self.param_groups, cohort.positions[member])
            return [name, *(f"{part} of {name}" for part in ("the gradient", *cohort.slots))]

        return Batch(self._step(cohort.group, cohort.tick), cohort.tensors, names)

    def __repr__(self) -> str:
        options = [{k: v for k, v in g.items() if k != "params"} for g in self.param_groups]
        return f"{type(self).__name__}({options})"
