"""TensorFlow's variables and sessions, and its switch between eager execution and graphs."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike
from optree import tree_leaves

from impl.errors import REFUSALS, also
from impl.flow.structures import Nest
from impl.graph import modes
from impl.graph.executor import FeedDict, Run, evaluate
from impl.graph.modes import Graph, Stateful
from impl.graph.nodes import Node
from impl.graph.operand import as_operand
from impl.graph.training import is_deferred
from impl.graph.variables import Update, VariableNode, assignment, replaced, write
from impl.tf.errors import InvalidArgumentError
from impl.tf.ops import as_array


class Variable(VariableNode):
    """It keeps a copy of its initial value. An assignment gives the variable itself."""

    home: "Variable"

    def __init__(
        self,
        initial_value: Any,
        trainable: bool = True,
        name: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        value = initial_value() if callable(initial_value) else initial_value
        self._initial = as_array(value.eval() if is_deferred(value) else value, dtype)
        super().__init__(self._initial.copy(), name or "Variable", trainable)
        modes.default_graph()._add(self)

    def assign(
        self,
        value: object,
        use_locking: bool = False,
        name: str | None = None,
        read_value: bool = True,
    ) -> Node | None:
        """Give the variable a value of its own dtype and shape.

        That happens at once, unless the value is not known yet or a graph is being built. Then it
        happens each time that the result is run. It is atomic, whatever ``use_locking`` is.
        """
        return self._assigned(replaced, value, read_value)

    def assign_add(
        self,
        delta: object,
        use_locking: bool = False,
        name: str | None = None,
        read_value: bool = True,
    ) -> Node | None:
        return self._assigned(np.add, delta, read_value)

    def assign_sub(
        self,
        delta: object,
        use_locking: bool = False,
        name: str | None = None,
        read_value: bool = True,
    ) -> Node | None:
        return self._assigned(np.subtract, delta, read_value)

    def _assigned(self, update: Update, value: object, read_value: bool) -> Node | None:
        """Without ``read_value``: the op if it has yet to run, and else None."""
        result = assignment(self, update, value)
        if read_value:
            return result
        return result.inputs[0] if result._waits() else None

    @property
    def initializer(self) -> Node:
        """An op that gives it its initial value again."""
        return _initializer([self.home])

    def _restarter(self) -> Callable[[], None]:
        return self._restart

    def _restart(self) -> None:
        write(self, replaced, self._initial)
        self._restarts += 1


def assign(ref: object, value: object) -> VariableNode:
    variable = as_operand(ref)
    if not isinstance(variable, VariableNode):
        raise TypeError(f"ref must be a variable, not {type(ref).__name__}")
    return assignment(variable, replaced, value)


class _Initializer(Node):
    """A class of its own, so that a session can tell when it runs one."""


def _initializer(members: Iterable[Stateful]) -> Node:
    restarts = [member._restarter() for member in members]

    def compute(run: Run) -> None:
        run.reads.before_a_step()
        for restart in restarts:
            restart()

    return _Initializer(compute)


def global_variables_initializer() -> Node:
    """An op that gives the default graph's variables their initial values again, and so the slots
    of the optimizers' ops that have been built so far. A variable has its value from the start."""
    return _initializer(modes.default_graph()._stateful())


class Session:
    """It keeps no values: a variable's is in its array. Inside a ``with``, ops are built and do
    not run, as in TensorFlow."""

    def __init__(self, *, graph: Graph | None = None) -> None:
        self.graph = graph or modes.default_graph()
        self._entered = ExitStack()
        self._has_initialized = False

    def run(self, fetches: Nest, feed_dict: FeedDict | None = None) -> Nest:
        """The values of a nest of operands; None for an op. Only what they need is run."""
        if any(isinstance(x, _Initializer) for x in tree_leaves(fetches)):
            self._has_initialized = True
            self.graph._owner = self
        elif self._has_initialized and self.graph._owner is not self:
            raise NotImplementedError(
                "another session has since initialized this graph's variables, and in impl a "
                "graph's sessions share their values: give each session a Graph of its own"
            )
        try:
            return evaluate(fetches, feed_dict or {})
        except REFUSALS as error:
            raise also(InvalidArgumentError, error) from None

    def close(self) -> None: ...

    def __enter__(self) -> Self:
        self._entered.enter_context(self.graph.as_default())
        return self

    def __exit__(self, *error: object) -> None:
        self._entered.close()


def disable_eager_execution() -> None:
    """From now on, in every thread, ops are built and run only in a session."""
    modes.process.eager = False


def enable_eager_execution() -> None:
    modes.process.eager = True


def executing_eagerly() -> bool:
    return not modes.deferring()


def reset_default_graph() -> None:
    modes.process.graph = Graph()
