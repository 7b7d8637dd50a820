"""Ops that leave a sparse gradient sparse. Made dense, it would reach every row of its variable."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from impl.flow.arithmetic import Operator
from impl.flow.values import TensorFlowValue
from impl.graph.nodes import Node
from impl.graph.operand import Operand
from impl.operands import IndexedSlices


class Gradient(Node):
    """Only a run shows whether its value is an array or `IndexedSlices`."""

    def __neg__(self) -> Any:
        return on_values(lambda values: -values, self)

    def _operate(self, op: Operator, x: Any, y: Any) -> Any:
        if op.compares:
            return super()._operate(op, x, y)
        # In TensorFlow only a tensor beside it, which has the operator, makes it dense.
        other = y if x is self else x
        if isinstance(other, Operand | TensorFlowValue) and not isinstance(other, Gradient):
            return super()._operate(op, x, y)
        x, y = (Node(_dense, [v], v.dtype) if isinstance(v, Gradient) else v for v in (x, y))
        return (x if isinstance(x, Node) else y)._operate(op, x, y)


def _dense(_: Any, gradient: Any) -> Any:
    if isinstance(gradient, IndexedSlices):
        raise TypeError("this gradient is an IndexedSlices, which has no arithmetic operators")
    return gradient


def _values(_: Any, gradient: Any) -> Any:
    return gradient.values if isinstance(gradient, IndexedSlices) else gradient


def _with_values(_: Any, gradient: Any, values: Any) -> Any:
    return replace(gradient, values=values) if isinstance(gradient, IndexedSlices) else values


def on_values(op: Callable[[Any], Any], x: Any) -> Any:
    """``op(x)``. Of a sparse gradient it sees only the rows that are there."""
    if isinstance(x, IndexedSlices):
        return replace(x, values=op(x.values))
    if not isinstance(x, Gradient):
        return op(x)
    values = op(Node(_values, [x], x.dtype))
    result = Gradient(_with_values, [x, values], values.dtype)
    result.differentiable = (values,)
    return result
