"""Programs, and fluid's operands: those of a program, and those of the imperative mode."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from impl.flow.arithmetic import DType, Operator, floor_divide
from impl.graph import backward, tape
from impl.graph.executor import Compute, Run
from impl.graph.modes import open_block
from impl.graph.nodes import Block, Feed, Node, building
from impl.graph.operand import Operand, TensorLike, binary, cast
from impl.graph.variables import VariableNode
from impl.operands import Array


class Program:
    """Ops that an executor runs in the order in which they were written."""

    def __init__(self) -> None:
        self.block: Block = []
        self.vars: dict[str, Any] = {}

    def all_parameters(self) -> list["Stored"]:
        return [x for x in self.vars.values() if isinstance(x, Stored) and x.is_parameter]


class _Defaults:
    """As in Paddle, a guard holds for every thread."""

    programs = (Program(), Program())
    imperative = False


@contextmanager
def overriding(name: str, value: object) -> Iterator[None]:
    """Overrides one of the defaults inside a ``with`` block."""
    outer = getattr(_Defaults, name)
    setattr(_Defaults, name, value)
    try:
        yield
    finally:
        setattr(_Defaults, name, outer)


_names: Counter[str] = Counter()


def default_main_program() -> Program:
    return _Defaults.programs[0]


def default_startup_program() -> Program:
    return _Defaults.programs[1]


def in_dygraph_mode() -> bool:
    return _Defaults.imperative


@contextmanager
def program_guard(main_program: Program, startup_program: Program | None = None) -> Iterator[None]:
    """Makes these the default programs inside a ``with`` block."""
    programs = (main_program, startup_program or default_startup_program())
    if not all(isinstance(program, Program) for program in programs):
        raise TypeError("main_program and startup_program must be fluid.Program objects")
    with overriding("programs", programs), building(None):
        yield


def unique_name(stem: str) -> str:
    _names[stem] += 1
    return f"{stem}_{_names[stem] - 1}"


@contextmanager
def fresh_names() -> Iterator[None]:
    """Numbers start from 0 again inside, so that a model built anew has its saved names."""
    global _names
    outer, _names = _names, Counter()
    try:
        yield
    finally:
        _names = outer


class _Arithmetic(Operand):
    """The right side of an operator is cast to the dtype of the left, even from float to
    integer."""

    def _coerced(self, other: object) -> Operand | Array:
        if isinstance(other, Operand):
            return other if other.dtype == self.dtype else cast(other, self.dtype)
        array = np.asarray(other).astype(self.dtype)
        if self.dtype.kind != "f" and np.any(array != other):
            raise AssertionError(
                f"{other} does not fit the dtype {self.dtype}: cast the variable to a float"
            )
        return array

    def _operate(self, op: Operator, x: object, y: object) -> object:
        if op.name == "truediv" and self.dtype.kind != "f":
            return binary(lambda x, y: floor_divide(x - np.fmod(x, y), y), x, y)
        return super()._operate(op, x, y)

    def astype(self, dtype: DTypeLike) -> TensorLike:
        return cast(self, dtype)


class Variable(_Arithmetic, Node):
    """An operand of a program. Making one adds its op to the default main program."""

    # So that control flow on it belongs to its program.
    RANK = 2.5

    def __init__(
        self, compute: Compute | None, inputs: Sequence[object] = (), dtype: DType | None = None
    ) -> None:
        super().__init__(compute, inputs, dtype)
        self.program = default_main_program()
        if self.compute and self.dtype is not None:
            self.name = unique_name("tmp")
            default_main_program().vars[self.name] = self

    def _block(self) -> Block:
        block = open_block.get()
        return default_main_program().block if block is None else block

    @classmethod
    def _node(
        cls, compute: Compute | None, inputs: Sequence[object], dtype: DType | None = None
    ) -> "Variable":
        return Variable(compute, inputs, dtype)


class Data(Feed, Variable):
    pass


class Stored(VariableNode, Variable):
    """A variable that keeps its value from run to run. The startup program initialises it."""

    EAGER = False

    def __init__(self, first: Array, name: str, trainable: bool) -> None:
        if name in default_main_program().vars:
            raise ValueError(f"the program already has a variable named {name!r}")
        super().__init__(first.copy(), name, trainable)
        self.is_parameter = trainable
        self._started = False
        self.program = default_main_program()
        default_main_program().vars[name] = self

        def start(run: Run) -> None:
            run.assign(self, first)
            self._started = True

        with building(default_startup_program().block):
            Variable(start)

    def read(self) -> Array:
        if not self._started:
            raise RuntimeError(f"{self.name!r} has no value: run the startup program first")
        return self.array


class VarBase(_Arithmetic, tape.Tensor):
    """An operand of the imperative mode, which has its value at once."""

    name = ""
    is_parameter = False
    _gradient: Array | None = None

    @property
    def stop_gradient(self) -> bool:
        return not self.tracked

    @stop_gradient.setter
    def stop_gradient(self, stop: bool) -> None:
        if stop:
            self.source, self.function, self.inputs = None, None, ()
        elif not self.tracked:
            self.source = self.array

    @property
    def trainable(self) -> bool:
        return self.tracked

    @trainable.setter
    def trainable(self, trainable: bool) -> None:
        self.stop_gradient = not trainable

    def numpy(self) -> Array:
        return self.array.copy()

    def backward(self) -> None:
        """Set the gradient of each parameter that this depends on, and then free the graph.

        As in Paddle 1.8.5, it replaces an earlier gradient and does not add to it.
        """
        record = tape.history(self)
        parameters: list[Any] = [x for x in record if x.source is not None]
        found = backward.gradients(self, [w.source for w in parameters])
        for parameter, gradient in zip(parameters, found, strict=True):
            if gradient is not None:
                parameter._gradient = gradient
        for tensor in record:
            tensor.function, tensor.inputs = None, ()

    def gradient(self) -> Array | None:
        return None if self._gradient is None else self._gradient.copy()

    def clear_gradient(self) -> None:
        """Sets it to zeros, so an optimizer with momentum still moves the parameter."""
        if self._gradient is not None:
            self._gradient = np.zeros_like(self._gradient)

    def set_value(self, value: ArrayLike) -> None:
        array = np.asarray(value)
        if (array.shape, array.dtype) != (self.shape, self.dtype):
            raise AssertionError(
                f"{self.name!r} is {self.dtype}{list(self.shape)}, "
                f"and cannot take {array.dtype}{list(array.shape)}"
            )
        self.array[...] = array

    def __float__(self) -> float:
        return float(self.array.item())

    def __repr__(self) -> str:
        return f"VarBase({self.array!r})"


def new_variable(first: Array, name: str, trainable: bool) -> Stored | VarBase:
    """A variable that keeps its value, of the class that the current mode uses."""
    if not in_dygraph_mode():
        return Stored(first, name, trainable)
    array = first.copy()
    variable = VarBase(array, array if trainable else None)
    variable.name, variable.is_parameter = name, trainable
    return variable
