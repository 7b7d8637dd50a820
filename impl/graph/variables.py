"""Variables, and assignments to them."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from impl.engine.locks import exclusive
from impl.flow.rehearsal import rehearsing
from impl.flow.values import dense
from impl.graph import kernels, modes
from impl.graph.eager import NEEDS_GRAPH_MODE, EagerTensor, HasValue, open_tape, recipes
from impl.graph.executor import Run
from impl.graph.nodes import Node, with_effect
from impl.graph.operand import DEAD, WRAPPERS, Operand, apply, matched
from impl.graph.tape import array_of, is_tracked
from impl.operands import Array, Variable

#: The op whose body is running, if a body of that op must not change a variable.
forbids_effects: ContextVar[str | None] = ContextVar("forbids_effects", default=None)

#: Gives a variable's new value, from its old one and an assignment's operand.
Update: TypeAlias = Callable[[Array, Array], Array]


def replaced(old: Array, new: Array) -> Array:
    return new


class _Write(NamedTuple):
    """An assignment that took effect as it was made."""

    op: Node
    before: Array
    after: Array


class VariableNode(Variable, HasValue, Node):
    """An `impl.Variable` that is an operand too. Each use reads the array as it is then."""

    dtype: Any = None
    shape: Any = None
    #: Whether its framework has eager execution.
    EAGER = True

    def __init__(self, array: Array, name: str, trainable: bool = True) -> None:
        Variable.__init__(self, array, name)
        Node.__init__(self, None, (), self.array.dtype)
        self.shape = self.array.shape
        self.trainable = trainable and self.dtype.kind == "f"
        #: The variable itself, where this is a `view` of it.
        self.home = self
        self._latest: _Write | None = None
        #: How often the initializer has run.
        self._restarts = 0

    def read(self) -> Array:
        return self.array

    def value_in(self, run: Run) -> object:
        array = self.read()
        return run.reads.of(array) if run.recording and array.dtype.kind == "f" else array

    def assign_in(self, run: Run, value: object) -> None:
        run.reads.before_writing(self.array)
        write(self, replaced, array_of(value))
        if is_tracked(value):
            run.reads.tensors[id(self.array)] = value

    def numpy(self) -> Any:
        return HasValue.numpy(self)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("a variable owns its array, so it cannot be converted with copy=False")
        return np.array(self.array, dtype)

    def read_value(self) -> Operand:
        """Its value now, which a later assignment does not change."""
        return apply(kernels.identity, self)

    def view(self, op: Node) -> Self:
        """The same variable, for which a session first runs ``op``."""
        view = object.__new__(type(self))
        vars(view).update(vars(self.home), _latest=None)
        Node.__init__(view, None, [op], self.dtype)
        return view

    def _used(self) -> Operand:
        if modes.deferring() or not self.EAGER or self._waits():
            return self
        tape = open_tape.get()
        if tape is not None and self.dtype.kind == "f":
            tape.variables[id(self.array)] = self.home
            tensor = tape.reads.of(self.array, EagerTensor)
            assert isinstance(tensor, EagerTensor)
        else:
            tensor = EagerTensor(self.array)
        tensor.recipe = self
        return tensor

    def _waits(self) -> bool:
        """Whether it is the result of an assignment that has not run."""
        return any(type(op) is _Assignment for op in self.inputs)


def _as_node(variable: Variable) -> VariableNode:
    """A plain `impl.Variable` becomes an operand that reads and writes the same array."""
    return VariableNode(variable.array, variable.name)


WRAPPERS.append((Variable, _as_node))


def write(variable: VariableNode, update: Update, value: object) -> tuple[Array, Array]:
    """The array before and after. No other thread's write comes between the two."""
    with exclusive([variable.array]), np.errstate(all="ignore"):
        before = variable.array.copy()
        after = np.asarray(update(before, np.asarray(dense(value))))
        if after.shape != variable.shape:
            raise ValueError(
                f"{variable.name!r} has shape {variable.shape}, and cannot take {after.shape}"
            )
        variable.array[...] = after
        variable.home._latest = None
    return before, after


class _Assignment(Node):
    changes_state = stop_gradient = True

    def __init__(self, variable: VariableNode, update: Update, inputs: list[object]) -> None:
        def compute(run: Run, value: object, *_: object) -> None:
            if value is not DEAD:
                run.reads.before_writing(variable.array)
                write(variable, update, array_of(value))

        super().__init__(compute, inputs)


class _Done(_Assignment):
    """The recipe of an assignment that has taken effect as it was made.

    A program in TensorFlow 1's style expects it to take effect only when it is run. That is still
    possible if the initializer has run since, or if nothing else has written to the variable.
    """

    def __init__(self, variable: VariableNode, update: Update, inputs: list[object]) -> None:
        super().__init__(variable, update, inputs)
        self._variable = variable
        self._restarts: int | None = variable._restarts

    def prepare(self, run: Run) -> None:
        variable, latest = self._variable, self._variable._latest
        if self._restarts != variable._restarts:
            return
        if (
            not latest
            or latest.op is not self
            or latest.after.tobytes() != variable.array.tobytes()
        ):
            raise ValueError(
                f"an assignment to {variable.name!r} has already run eagerly, and the variable has "
                f"changed since, so a session cannot run it again. {NEEDS_GRAPH_MODE}"
            )
        write(variable, replaced, latest.before)
        self._restarts = None


def require_effects_allowed() -> None:
    op_name = forbids_effects.get()
    if op_name is not None:
        raise ValueError(f"the body of {op_name} must not change a variable: use a loop or a map")


def assignment(target: VariableNode, update: Update, value: object) -> VariableNode:
    """Write now if the value is known, and else when it is run. Gives the variable."""
    require_effects_allowed()
    variable = target.home
    _, value = matched(target, value)
    used = [x._used() if isinstance(x, Operand) else x for x in (value, target)]
    # Running it also runs the assignment that gave the target.
    inputs = [value, *target.inputs]
    if any(isinstance(x, Node) for x in used):
        return variable.view(with_effect(_Assignment(variable, update, inputs)))
    if value is DEAD or rehearsing.get():
        return variable
    tape = open_tape.get()
    if tape is not None:
        tape.reads.before_writing(variable.array)
    before, after = write(variable, update, np.array(used[0]))
    op = recipes.limited(_Done(variable, update, inputs))
    variable._latest = _Write(op, before, after)
    return variable.view(op)
