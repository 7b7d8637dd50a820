"""What Keras's optimizers and its wrappers around them have in common: variables and calls."""

import re
from collections.abc import Callable, Iterable, MutableMapping, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from impl.engine import complete
from impl.keras.configs import Configurable
from impl.keras.optimizers.tracked import Tracked
from impl.memory import ByMemory, refuse_overlap
from impl.operands import Gradient, Parameter, Variable, fill_from, float_array

#: Calls that together take a step. Each may be repeated, as `impl.engine.complete` needs.
Parts: TypeAlias = list[Callable[[], object]]


def assignment(variable: Variable, value: Any) -> Callable[[], None]:
    if type(value) is int:
        return partial(variable.array.fill, value)
    return partial(np.copyto, variable.array, np.array(value, variable.dtype))


class Base(Configurable):
    def _begin(self, name: str | None) -> None:
        self.name = name or re.sub("(?<=[a-z])(?=[A-Z])", "_", type(self).__name__).lower()
        self._iterations = Variable(np.zeros((), np.int64), "iteration")
        self._rate_variable: Variable | None = Variable(np.zeros((), np.float32), "learning_rate")
        self._unbuild()

    def _unbuild(self) -> None:
        self.built = False
        self._tracked: ByMemory[Tracked] = ByMemory()
        #: By the ``id`` of each variable as it was given, which its record keeps alive.
        self._as_given: dict[int, Tracked] = {}
        self._built_variables: list[Variable] = []

    def _parts(self) -> list["Base"]:
        """This optimizer and those that it drives."""
        return [self]

    def _create(self, tracked: list[Tracked]) -> list[Variable]:
        """The optimizer's variables for these, in Keras's order."""
        raise NotImplementedError

    def _plan(self, grads: list[Gradient | None], tracked: list[Tracked]) -> Parts:
        """Check a step, and change nothing."""
        raise NotImplementedError

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A copy's variables are other objects."""
        vars(self).update(state)
        self._as_given = {id(one.variable): one for one in self._as_given.values()}

    @property
    def variables(self) -> list[Variable]:
        """All of the state, in the order and under the names of Keras's."""
        rate = [self._rate_variable] if self._rate_variable else []
        return [self._iterations, *rate, *self._built_variables]

    def build(self, var_list: Sequence[Parameter]) -> None:
        """Make the slots. After this the optimizer takes no other variables."""
        if self.built:
            return
        tracked = [Tracked(v, float_array(v, f"variable {i}"), i) for i, v in enumerate(var_list)]
        refuse_overlap([one.w for one in tracked], lambda i: tracked[i].label)
        self._built_variables = self._create(tracked)
        self._as_given = {id(one.variable): one for one in tracked}
        self._tracked, self.built = ByMemory((one.w, one) for one in tracked), True

    def _find(self, variables: Iterable[Parameter]) -> list[Tracked]:
        variables = list(variables)
        found: list[Any] = [*map(self._as_given.get, map(id, variables))]
        if None not in found:
            return found
        found = []
        for i, variable in enumerate(variables):
            w = float_array(variable, f"variable {i}")
            tracked = self._tracked.by_id.get(id(w)) or self._tracked.get(w)
            if tracked is None:
                raise ValueError(
                    f"variable {i} is not one of those that the optimizer was built for"
                )
            found.append(tracked.seen_as(w))
        return found

    def apply_gradients(self, grads_and_vars: Iterable[tuple[Gradient | None, Parameter]]) -> int:
        """As `apply`. Like Keras's, it returns the first of `variables`, a count of calls."""
        pairs = list(grads_and_vars)
        if {*map(len, pairs)} != {2}:
            raise ValueError(
                "grads_and_vars must be pairs of a gradient and a variable, and not empty"
            )
        self.apply(*zip(*pairs))  # noqa: B905
        return self._iterations.array.item()  # type: ignore[no-any-return]

    def apply(
        self,
        grads: Sequence[Gradient | None],
        trainable_variables: Sequence[Parameter] | None = None,
    ) -> None:
        """Take one step on all of the variables, or on none. A gradient of None skips its own."""
        if isinstance(grads, np.ndarray) or isinstance(trainable_variables, np.ndarray):
            raise TypeError("grads and trainable_variables must be lists, not arrays")
        if len(grads) == 0:
            return
        if trainable_variables is None and not self.built:
            raise ValueError("without trainable_variables, the optimizer must be built first")
        variables = list(self._tracked if trainable_variables is None else trainable_variables)
        if len(grads) != len(variables):
            raise ValueError(
                f"grads has {len(grads)} entries, but there are {len(variables)} variables"
            )
        unbuilt = [part for part in self._parts() if not part.built]
        try:
            self.build(variables)
            parts = self._plan(list(grads), self._find(variables))
        except BaseException:
            for part in unbuilt:
                part._unbuild()
            raise
        complete(*parts)

    def set_weights(self, weights: Sequence[Any]) -> None:
        """Set `variables`, all of them or none. Keras lets a list that is too short pass."""
        if not self.built:
            raise ValueError("the optimizer must be built before its weights are set")
        variables = self.variables
        if len(weights) != len(variables):
            raise ValueError(
                f"weights has {len(weights)} arrays, and the optimizer {len(variables)}"
            )
        values = [np.empty_like(variable.array) for variable in variables]
        for i, (value, weight) in enumerate(zip(values, weights, strict=True)):
            fill_from(value, weight, f"weights[{i}], for {variables[i].name},")
        complete(*map(assignment, variables, values))

    def save_own_variables(self, store: MutableMapping[str, Any]) -> None:
        store.update({str(i): variable.array.copy() for i, variable in enumerate(self.variables)})

    def load_own_variables(self, store: MutableMapping[str, Any]) -> None:
        self.set_weights([store[str(i)] for i in range(len(store))])
