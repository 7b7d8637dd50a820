"""Making and assigning variables."""

from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike

from impl.arguments import integer, number
from impl.graph import kernels
from impl.graph.nodes import Node, building, with_effect
from impl.graph.operand import Operand, computed
from impl.operands import Array
from impl.paddle.fluid import initializer
from impl.paddle.fluid.framework import (
    Data,
    Stored,
    VarBase,
    Variable,
    default_main_program,
    in_dygraph_mode,
    new_variable,
    unique_name,
)


def data(name: str, shape: Sequence[int | None], dtype: DTypeLike = "float32") -> Data:
    """A value that each run is fed, under this name. None or −1 stands for any length."""
    fed = default_main_program().vars[name] = Data(dtype, shape, name)
    return fed


def create_global_var(
    shape: Sequence[int],
    value: float,
    dtype: DTypeLike,
    persistable: bool = False,
    force_cpu: bool = False,
    name: str | None = None,
) -> Stored | VarBase:
    """A variable that keeps its value from run to run, whatever ``persistable`` is."""
    first = np.full(shape, number("value", value), dtype)
    return new_variable(first, name or unique_name("global_var"), trainable=False)


def create_parameter(
    shape: Sequence[int],
    dtype: DTypeLike,
    name: str | None = None,
    attr: None = None,
    is_bias: bool = False,
    default_initializer: Callable[[Sequence[int]], Array] | None = None,
) -> Stored | VarBase:
    if attr is not None:
        raise NotImplementedError("attr is not supported: give name and default_initializer")
    start = default_initializer or (initializer.Constant() if is_bias else initializer.Xavier())
    return new_variable(
        start(shape).astype(dtype), name or unique_name("parameter"), trainable=True
    )


def assign(input: Operand | Array, output: Any = None) -> Operand:
    """Copy a variable or an array into ``output``, or into a new variable."""
    if not isinstance(input, Operand | np.ndarray):
        raise TypeError(f"input must be a variable or an array, not {type(input).__name__}")
    if in_dygraph_mode():
        if output is None:
            return input + 0 if isinstance(input, VarBase) else VarBase(np.array(input))
        output.set_value(input)
        return cast(VarBase, output)
    value = input if isinstance(input, Node) else np.array(input)

    def copy(x: object) -> Operand | Array:
        return computed(kernels.identity, [x], value.dtype)

    if output is None:
        return Variable(lambda _, x: copy(x), [value], value.dtype)
    if not isinstance(output, Variable):
        raise TypeError(f"output must be a variable, not {type(output).__name__}")
    if value.dtype != output.dtype:
        raise TypeError(f"{output.name!r} has dtype {output.dtype}, and cannot take {value.dtype}")
    op = Variable(lambda run, x: run.assign(output, copy(x)), [value], output.dtype)
    output.assigned += (with_effect(op),)
    return output


def fill_constant(
    shape: Sequence[int],
    dtype: DTypeLike,
    value: float,
    force_cpu: bool = False,
    out: Operand | None = None,
) -> Operand:
    exact = value if isinstance(value, int) else number("value", value)
    return assign(np.full(shape, exact, dtype), out)


def increment(x: Operand, value: float = 1.0, in_place: bool = True) -> Operand:
    return assign(x + value, x) if in_place else x + value


def autoincreased_step_counter(
    counter_name: str | None = None, begin: int = 1, step: int = 1
) -> Any:
    """An int64 that starts at ``begin`` − 1, and grows by ``step`` before all else in each run.

    A second call with the same name gives the same counter.
    """
    program, name = default_main_program(), counter_name or "@STEP_COUNTER@"
    if name not in program.vars:
        counter = new_variable(np.array([integer("begin", begin) - 1], np.int64), name, False)
        first: list[Node] = []
        with building(first):
            increment(counter, integer("step", step))
        program.block[:0] = first
    return program.vars[name]
