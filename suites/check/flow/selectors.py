"""The three ops that take no function, each as a plain function of plain data.

TensorFlow's ``Switch`` and ``Merge`` have None for a dead value. fluid's ``Switch`` is a class, and
the user's must give from each ``with switch.case(condition)`` whether its block is to run.
"""

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import numpy as np

import impl
from impl.graph.operand import DEAD
from impl.paddle import fluid

Function = Callable[..., Any]
Pairs = Sequence[tuple[Any, Callable[[], object]]]

#: Every way in which three conditions can be true, or three inputs live.
PATTERNS = np.array(list(product([False, True], repeat=3)))


def switch(data: object, pred: object) -> tuple[object, ...]:
    return tuple(None if side is DEAD else side for side in impl.tf.raw_ops.Switch(data, pred))


def merge(inputs: Sequence[object]) -> tuple[object, ...]:
    return tuple(impl.tf.raw_ops.Merge([DEAD if x is None else x for x in inputs]))


def fluid_switch(pairs: Pairs, default: Callable[[], object] | None = None) -> object:
    """It runs a program that notes which block was taken, and then calls that one's function."""
    layers, program = fluid.layers, fluid.Program()
    with fluid.program_guard(program, fluid.Program()):
        taken: Any = layers.fill_constant([1], "int64", -1)
        conditions = [layers.fill_constant([1], "int64", int(x)) > 0 for x, _ in pairs]
        with layers.Switch() as blocks:
            for position, condition in enumerate(conditions):
                with blocks.case(condition):
                    layers.fill_constant([1], "int64", position, out=taken)
    position = fluid.Executor(fluid.CPUPlace()).run(program, fetch_list=[taken])[0].item()
    if position >= 0:
        return pairs[position][1]()
    return default() if default else None


def through_a_class(new_switch: Function) -> Function:
    """The user's ``Switch``, with the calls of `fluid_switch`. The last block to run counts."""

    def run(pairs: Pairs, default: Callable[[], object] | None = None) -> object:
        result = None
        with new_switch() as blocks:
            for condition, function in pairs:
                with blocks.case(np.array([condition])) as is_taken:
                    result = function() if is_taken else result
            if default:
                with blocks.default() as is_taken:
                    result = default() if is_taken else result
        return result

    return run
