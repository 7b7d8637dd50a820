"""Ops that leave a sparse gradient sparse. Made dense, it would reach every row of its variable."""

import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from impl.flow.arithmetic import Operator
from impl.flow.values import TensorFlowValue
from impl.graph.executor import Run
from impl.graph.nodes import Node
from impl.graph.operand import Operand, TensorLike
from impl.operands import Array, IndexedSlices


class Gradient(Node):
    """Only a run shows whether its value is an array or `IndexedSlices`."""

    def __neg__(self) -> "Gradient":
        return self.with_values(operator.neg)

    def with_values(self, op: Callable[[Node], TensorLike]) -> "Gradient":
        """With ``op`` of its values, which are its rows if it is sparse."""
        values = op(Node(_values, [self], self.dtype))
        result = Gradient(_with_values, [self, values], values.dtype)
        result.differentiable = (values,)
        return result

    def _operate(self, op: Operator, x: object, y: object) -> object:
        if op.compares:
            return super()._operate(op, x, y)
        # In TensorFlow only a tensor beside it, which has the operator, makes it dense.
        other = y if x is self else x
        if isinstance(other, Operand | TensorFlowValue) and not isinstance(other, Gradient):
            return super()._operate(op, x, y)
        x, y = _only_if_dense(x), _only_if_dense(y)
        node = x if isinstance(x, Node) else y
        assert isinstance(node, Node)
        return node._operate(op, x, y)


def _only_if_dense(side: object) -> object:
    return Node(_dense, [side], side.dtype) if isinstance(side, Gradient) else side


def _dense(_: Run, gradient: object) -> object:
    if isinstance(gradient, IndexedSlices):
        raise TypeError("this gradient is an IndexedSlices, which has no arithmetic operators")
    return gradient


def _values(_: Run, gradient: object) -> object:
    return gradient.values if isinstance(gradient, IndexedSlices) else gradient


def _with_values(_: Run, gradient: object, values: Array) -> Array | IndexedSlices:
    return replace(gradient, values=values) if isinstance(gradient, IndexedSlices) else values


def on_values(op: Callable[[object], Any], x: object) -> Any:
    """``op(x)``. Of a sparse gradient it sees only the rows that are there."""
    if isinstance(x, IndexedSlices):
        return replace(x, values=op(x.values))
    return x.with_values(op) if isinstance(x, Gradient) else op(x)
