"""The state and the methods that Keras's optimizers share with its optimizer wrappers."""

import re
from collections.abc import Iterable, MutableMapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from impl.engine import complete
from impl.keras.configs import Configurable
from impl.keras.optimizers.members import Member
from impl.memory import ByMemory, refuse_overlap
from impl.operands import Array, Gradient, Parameter, Variable, fill_from, float_parameter
from impl.optimizer.base import Members
from impl.optimizer.plan import Writes
from impl.optimizer.state import Counters
from impl.optimizer.ungrouped import UngroupedOptimizer, assignment


class Base(Configurable, UngroupedOptimizer):
    def __init__(self, name: str | None) -> None:
        super().__init__()
        self.name = name or re.sub("(?<=[a-z])(?=[A-Z])", "_", type(self).__name__).lower()
        #: None if the learning rate follows a schedule.
        self._rate_array: Array | None = np.zeros((), np.float32)
        self._unbuild()
        self._state.shared = [self._first_counters()]

    def _unbuild(self) -> None:
        self.built = False
        self._members: ByMemory[Member] = ByMemory()
        #: By the ``id`` of each variable as it was given, which its member keeps alive.
        self._as_given: dict[int, Member] = {}
        self._state.clear()

    def _first_counters(self) -> Counters:
        return {"iteration": np.zeros((), np.int64)}

    def _parts(self) -> list["Base"]:
        """This optimizer and those that it drives."""
        return [self]

    def _decays(self, w: Array, name: str) -> bool:
        return True

    def _make_state(self) -> None:
        """Create the optimizer state that the members do not have yet."""
        raise NotImplementedError

    def _listed_state(self) -> list[Variable]:
        """What the build has made, in Keras's order."""
        raise NotImplementedError

    def _plan(self, grads: list[Gradient | None], members: list[Member]) -> Writes:
        """Check a step, and change nothing."""
        raise NotImplementedError

    def _take(self, grads: Sequence[Gradient | None], variables: Sequence[Parameter]) -> None:
        """Take a step, once it is built."""
        complete(*self._plan(list(grads), self._find(variables)))

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A copy's variables are other objects."""
        vars(self).update(state)
        self._as_given = {id(member.variable): member for member in self._as_given.values()}

    @property
    def variables(self) -> list[Variable]:
        """All of the state, in the order and under the names of Keras's."""
        variables = [Variable(self._counters["iteration"], "iteration")]
        if self._rate_array is not None:
            variables.append(Variable(self._rate_array, "learning_rate"))
        return variables + self._listed_state() if self.built else variables

    def build(self, var_list: Sequence[Parameter]) -> None:
        """Make the slots. After this the optimizer takes no other variables."""
        if self.built:
            return
        try:
            self._hold([Members(var_list, {}, ())])
            self._make_state()
        except BaseException:
            self._unbuild()
            raise

    def _hold(self, groups: Sequence[Members]) -> None:
        members: list[Member] = []
        for index, group in enumerate(groups):
            for variable in group.variables:
                members.append(self._member(variable, len(members), index))
        refuse_overlap([member.w for member in members], lambda i: members[i].label)
        self._as_given = {id(member.variable): member for member in members}
        self._members = ByMemory((member.w, member) for member in members)
        super()._hold(groups)
        self.built = True

    def _member(self, variable: Parameter, position: int, group: int) -> Member:
        """A variable that the optimizer already had keeps its name and its weight decay setting."""
        w = float_parameter(variable, f"variable {position}")
        if before := self._as_given.get(id(variable)) or self._members.get(w):
            return Member(variable, w, before.name, position, group, before.decays)
        name = variable.name if isinstance(variable, Variable) else f"variable_{position}"
        return Member(variable, w, name, position, group, self._decays(w, name))

    def _all_members(self) -> list[Member]:
        return list(self._as_given.values())

    def _find(self, variables: Sequence[Parameter]) -> list[Member]:
        try:
            return [*map(self._as_given.__getitem__, map(id, variables))]
        except KeyError:
            return [self._seen_as(variable, i) for i, variable in enumerate(variables)]

    def _seen_as(self, variable: Parameter, position: int) -> Member:
        """The member that has the same memory as ``variable``, with that view of the memory."""
        w = float_parameter(variable, f"variable {position}")
        member = self._members.get(w)
        if member is None:
            raise ValueError(
                f"variable {position} is not one of those that the optimizer was built for"
            )
        return member if w is member.w else replace(member, w=w)

    def _parameters(self) -> list[Array]:
        return self._members.owners()

    def _step_all(self, gradients: list[Gradient | None]) -> None:
        given = [
            (gradient, member)
            for gradient, member in zip(gradients, self._as_given.values(), strict=True)
            if gradient is not None
        ]
        if type(self).apply is Base.apply and type(self).apply_gradients is Base.apply_gradients:
            self._take([pair[0] for pair in given], [pair[1].variable for pair in given])
        else:
            # A user's subclass has calls of its own.
            pairs = zip(gradients, self._parameters(), strict=True)
            self.apply_gradients([pair for pair in pairs if pair[0] is not None])

    def apply_gradients(self, grads_and_vars: Iterable[tuple[Gradient | None, Parameter]]) -> int:
        """As `apply`. Like Keras's, it returns the first of `variables`, a count of calls."""
        pairs = list(grads_and_vars)
        if {*map(len, pairs)} != {2}:
            raise ValueError(
                "grads_and_vars must be a non-empty list of (gradient, variable) pairs"
            )
        self.apply(*zip(*pairs))  # noqa: B905
        calls: int = self._counters["iteration"].item()
        return calls

    def apply(
        self,
        grads: Sequence[Gradient | None],
        trainable_variables: Sequence[Parameter] | None = None,
    ) -> None:
        """Update all of the variables, or none on an error. A None gradient skips its variable."""
        if isinstance(grads, np.ndarray) or isinstance(trainable_variables, np.ndarray):
            raise TypeError("grads and trainable_variables must be lists, not arrays")
        if len(grads) == 0:
            return
        if trainable_variables is None and not self.built:
            raise ValueError("without trainable_variables, the optimizer must be built first")
        variables = self._parameters() if trainable_variables is None else list(trainable_variables)
        if len(grads) != len(variables):
            raise ValueError(
                f"grads has {len(grads)} entries, but there are {len(variables)} variables"
            )
        if self.built:
            self._take(grads, variables)
        else:
            complete(*self._plan_first(list(grads), variables))

    def _plan_first(self, grads: list[Gradient | None], variables: Sequence[Parameter]) -> Writes:
        """If the step is refused, the optimizer is not built either."""
        unbuilt = [part for part in self._parts() if not part.built]
        try:
            self.build(variables)
            return self._plan(grads, self._find(variables))
        except BaseException:
            for part in unbuilt:
                part._unbuild()
            raise

    def set_weights(self, weights: Sequence[Any]) -> None:
        """Set all of `variables`, or none on an error. Unlike Keras, it rejects a short list."""
        if not self.built:
            raise ValueError("the optimizer must be built before its weights are set")
        variables = self.variables
        if len(weights) != len(variables):
            raise ValueError(
                f"weights has {len(weights)} arrays, but the optimizer has {len(variables)}"
            )
        values = [np.empty_like(variable.array) for variable in variables]
        for i, (value, weight) in enumerate(zip(values, weights, strict=True)):
            fill_from(value, weight, f"weights[{i}], for {variables[i].name},")
        complete(*map(assignment, [variable.array for variable in variables], values))

    def save_own_variables(self, store: MutableMapping[str, Any]) -> None:
        store.update({str(i): variable.array.copy() for i, variable in enumerate(self.variables)})

    def load_own_variables(self, store: MutableMapping[str, Any]) -> None:
        self.set_weights([store[str(i)] for i in range(len(store))])
