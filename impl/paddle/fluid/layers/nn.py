"""Arithmetic. As in fluid, a reduction over all axes has the shape [1]."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import DTypeLike

from impl.flow.arithmetic import BOOL
from impl.graph import autodiff
from impl.graph.autodiff import Function, anp
from impl.graph.operand import Operand, TensorLike, apply, binary
from impl.graph.operand import cast as _cast
from impl.paddle.fluid.layers.tensor import assign


def _variable(x: object) -> Operand:
    if not isinstance(x, Operand):
        raise TypeError(f"the input must be a variable, not {type(x).__name__}")
    return x


def _unary(function: Function) -> Callable[..., Operand]:
    return lambda x, name=None: apply(function, _variable(x))


def _binary(function: Function, dtype: DTypeLike | None = None) -> Callable[..., Operand]:
    def op(x: Operand, y: Operand, cond: Operand | None = None) -> Operand:
        result = binary(function, _variable(x), _variable(y), dtype)
        assert isinstance(result, Operand)
        return result if cond is None else assign(result, cond)

    return op


def _reduction(function: Function) -> Callable[..., Operand]:
    def reduce(
        input: Operand,
        dim: int | Sequence[int] | None = None,
        keep_dim: bool = False,
        name: str | None = None,
    ) -> Operand:
        # An empty list means all axes.
        axis = (tuple(dim) or None) if isinstance(dim, Sequence) else dim
        return apply(lambda x: anp.atleast_1d(function(x, axis, keep_dim)), _variable(input))

    return reduce


square = _unary(anp.square)
sqrt = _unary(autodiff.sqrt)
exp = _unary(anp.exp)
log = _unary(anp.log)
relu = _unary(autodiff.relu)
tanh = _unary(autodiff.tanh)
sigmoid = _unary(autodiff.sigmoid)
less_than = _binary(anp.less, BOOL)
less_equal = _binary(anp.less_equal, BOOL)
greater_than = _binary(anp.greater, BOOL)
greater_equal = _binary(anp.greater_equal, BOOL)
equal = _binary(anp.equal, BOOL)
not_equal = _binary(anp.not_equal, BOOL)
logical_and = _binary(np.logical_and)
logical_or = _binary(np.logical_or)
logical_not = _unary(np.logical_not)
matmul = _binary(anp.matmul)
reduce_sum = _reduction(autodiff.total)
reduce_mean = _reduction(autodiff.mean)


def mean(x: Operand, name: str | None = None) -> Operand:
    return reduce_mean(x)


def softmax(
    input: Operand, use_cudnn: bool = False, name: str | None = None, axis: int = -1
) -> Operand:
    return apply(lambda x: autodiff.softmax(x, axis), _variable(input))


def square_error_cost(input: Operand, label: Operand) -> Operand:
    return square(_variable(input) - _variable(label))


def cast(x: Operand, dtype: DTypeLike) -> TensorLike:
    return _cast(_variable(x), dtype)
