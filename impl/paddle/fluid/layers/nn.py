"""Arithmetic. As in fluid, a reduction over all axes has the shape [1]."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from impl.flow.arithmetic import BOOL
from impl.graph import autodiff
from impl.graph.autodiff import anp
from impl.graph.operand import Operand, apply, binary
from impl.graph.operand import cast as _cast
from impl.paddle.fluid.layers.tensor import assign


def _variable(x: Any) -> Any:
    if not isinstance(x, Operand):
        raise TypeError(f"the input must be a variable, not {type(x).__name__}")
    return x


def _unary(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x, name=None: apply(function, _variable(x))


def _binary(function: Callable[..., Any], dtype: Any = None) -> Callable[..., Any]:
    def op(x: Any, y: Any, cond: Any = None) -> Any:
        result = binary(function, _variable(x), _variable(y), dtype)
        return result if cond is None else assign(result, cond)

    return op


def _reduction(function: Callable[..., Any]) -> Callable[..., Any]:
    def reduce(
        input: Any, dim: int | Sequence[int] | None = None, keep_dim: bool = False, name: Any = None
    ) -> Any:
        axis = tuple(dim) or None if isinstance(dim, Sequence) else dim
        return apply(lambda x: anp.atleast_1d(function(x, axis, keep_dim)), _variable(input))

    return reduce


square, sqrt, exp, log = _unary(anp.square), _unary(autodiff.sqrt), _unary(anp.exp), _unary(anp.log)
relu, tanh, sigmoid = _unary(autodiff.relu), _unary(autodiff.tanh), _unary(autodiff.sigmoid)
less_than, less_equal = _binary(anp.less, BOOL), _binary(anp.less_equal, BOOL)
greater_than, greater_equal = _binary(anp.greater, BOOL), _binary(anp.greater_equal, BOOL)
equal, not_equal = _binary(anp.equal, BOOL), _binary(anp.not_equal, BOOL)
logical_and, logical_or = _binary(np.logical_and), _binary(np.logical_or)
logical_not, matmul = _unary(np.logical_not), _binary(anp.matmul)
reduce_sum, reduce_mean = _reduction(autodiff.total), _reduction(autodiff.mean)


def mean(x: Any, name: str | None = None) -> Any:
    return reduce_mean(x)


def softmax(input: Any, use_cudnn: bool = False, name: str | None = None, axis: int = -1) -> Any:
    return apply(lambda x: autodiff.softmax(x, axis), _variable(input))


def square_error_cost(input: Any, label: Any) -> Any:
    return square(_variable(input) - _variable(label))


def cast(x: Any, dtype: Any) -> Any:
    return _cast(_variable(x), dtype)
