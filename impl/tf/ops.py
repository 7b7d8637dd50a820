"""The ops that a small model needs. Each runs at once if its inputs have values."""

import operator
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from impl.flow.arithmetic import OPERATORS, converted, require_kind
from impl.flow.values import TensorFlowValue
from impl.graph import autodiff, kernels, modes
from impl.graph.autodiff import Function, anp
from impl.graph.eager import EagerTensor
from impl.graph.kernels import Kernel, Linearity
from impl.graph.nodes import Constant, Feed
from impl.graph.operand import TensorLike, apply, as_operand, binary, matched, operate, unary
from impl.graph.operand import cast as _cast
from impl.graph.slices import on_values
from impl.operands import Array

Axis: TypeAlias = int | Sequence[int] | None


class _UnaryOp(Protocol):
    def __call__(self, x: object, name: str | None = None) -> TensorLike: ...


class _BinaryOp(Protocol):
    def __call__(self, x: object, y: object, name: str | None = None) -> TensorLike: ...


def placeholder(
    dtype: DTypeLike, shape: Sequence[int | None] | None = None, name: str | None = None
) -> Feed:
    return Feed(dtype, shape, name or "Placeholder")


def as_array(value: Any, dtype: DTypeLike | None) -> Array:
    """A new array of a value that is known now."""
    if dtype is None:
        return np.array(as_operand(value))
    # NumPy's arrays are cast, and Python's numbers must fit the kind.
    if hasattr(value, "dtype") or not np.size(value):
        return np.array(value, dtype)
    return converted(value, np.dtype(dtype))


def constant(
    value: object,
    dtype: DTypeLike | None = None,
    shape: Sequence[int] | None = None,
    name: str = "Const",
) -> TensorLike:
    """A tensor. Python's floats become float32, and its integers int32, or int64 if they need it.

    Its operators are TensorFlow's: a number or an array beside it takes its dtype, an integer wraps
    round, and dividing one by zero is an error.
    """
    if isinstance(value, EagerTensor) and shape is None and (dtype is None or value.dtype == dtype):
        return value
    if isinstance(value, EagerTensor):
        raise TypeError("constant cannot change a tensor's dtype or shape: use cast or reshape")
    array = as_array(value, dtype)
    if shape is not None and array.size == 1:
        array = np.full(shape, array.item(), array.dtype)
    elif shape is not None:
        array = array.reshape(shape)
    array.flags.writeable = False
    return Constant(array) if modes.in_graph_mode() else TensorFlowValue.of(array)


def gather(
    params: object,
    indices: object,
    validate_indices: None = None,
    axis: int | None = None,
    batch_dims: int = 0,
    name: str | None = None,
) -> TensorLike:
    """The rows of ``params`` at ``indices``. Its gradient is sparse, so an optimizer applies its
    sparse rule. A negative index is an error."""
    return gathered(kernels.gather, params, indices, axis or batch_dims)


def gathered(
    kernel: kernels.Kernel, params: object, indices: object, axis: int | None
) -> TensorLike:
    if axis:
        raise NotImplementedError("gather takes only the axis 0, with no batch_dims")
    rows = as_operand(indices)
    require_kind(rows.dtype, "i", "gather's indices")
    return apply(kernel, as_operand(params), rows)


def identity(input: object, name: str | None = None) -> Any:
    return on_values(lambda x: apply(kernels.identity, as_operand(x)), input)


def stop_gradient(input: object, name: str | None = None) -> Any:
    return on_values(lambda x: apply(kernels.stop_gradient, as_operand(x)), input)


def cast(x: object, dtype: DTypeLike, name: str | None = None) -> Any:
    return on_values(lambda values: _cast(values, dtype), x)


def _unary(op: str, function: Function, kinds: str = "f") -> _UnaryOp:
    return lambda x, name=None: unary(function, x, kinds, op)


def _operator(op: str) -> _BinaryOp:
    return lambda x, y, name=None: operate(OPERATORS[op], x, y)


def _binary(op: str, function: Function, kinds: str) -> _BinaryOp:
    def call(x: object, y: object, name: str | None = None) -> TensorLike:
        left, right = matched(x, y)
        require_kind(left.dtype, kinds, op)
        return apply(function, left, right)

    return call


def _reduction(
    op: str, function: Function, linear: Linearity | None = None
) -> Callable[..., TensorLike]:
    def reduce(
        input_tensor: object, axis: Axis = None, keepdims: bool = False, name: str | None = None
    ) -> TensorLike:
        axes = None if axis is None else tuple(map(operator.index, np.ravel(axis)))
        kernel = Kernel(lambda x: function(x, axes, keepdims), linear=linear)
        return unary(kernel, input_tensor, "fiu", op)

    return reduce


def _normalising(op: str, function: Function) -> Callable[..., TensorLike]:
    def normalise(logits: object, axis: int | None = None, name: str | None = None) -> TensorLike:
        def checked(x: Array) -> Array:
            if not x.ndim:
                raise ValueError(f"the logits of {op} must have an axis")
            return function(x, -1 if axis is None else axis) if x.size else x

        return unary(checked, logits, "f", op)

    return normalise


add = _operator("add")
subtract = _operator("sub")
multiply = _operator("mul")
pow = _operator("pow")
less = _operator("lt")
less_equal = _operator("le")
greater = _operator("gt")
greater_equal = _operator("ge")
equal = _operator("eq")
not_equal = _operator("ne")
maximum = _binary("maximum", autodiff.maximum, "fiu")
minimum = _binary("minimum", autodiff.minimum, "fiu")
logical_and = _binary("logical_and", np.logical_and, "b")
logical_or = _binary("logical_or", np.logical_or, "b")
logical_not = _unary("logical_not", np.logical_not, "b")
negative = _unary("negative", kernels.negative, "fi")
abs = _unary("abs", autodiff.absolute, "fi")
square = _unary("square", anp.square, "fiu")
sqrt = _unary("sqrt", autodiff.sqrt)
exp = _unary("exp", anp.exp)
log = _unary("log", anp.log)
tanh = _unary("tanh", autodiff.tanh)
sigmoid = _unary("sigmoid", autodiff.sigmoid)
relu = _unary("relu", autodiff.relu, "fiu")
relu6 = _unary("relu6", autodiff.relu6, "fiu")
softmax = _normalising("softmax", autodiff.softmax)
log_softmax = _normalising("log_softmax", autodiff.log_softmax)
reduce_sum = _reduction("reduce_sum", autodiff.total, "together")
reduce_mean = _reduction("reduce_mean", autodiff.mean, "together")
reduce_max = _reduction("reduce_max", autodiff.largest)
reduce_min = _reduction("reduce_min", autodiff.smallest)


def divide(x: object, y: object, name: str | None = None) -> TensorLike:
    return operate(OPERATORS["truediv"], x, y)


def clip_by_value(
    t: object, clip_value_min: object, clip_value_max: object, name: str | None = None
) -> Any:
    return on_values(lambda x: maximum(minimum(as_operand(x), clip_value_max), clip_value_min), t)


def where(condition: object, x: object, y: object, name: str | None = None) -> TensorLike:
    """Both sides are computed, so a NaN in the gradient of either may come through. `cond` has
    none."""
    mask = as_operand(condition)
    if_true, if_false = matched(x, y)
    require_kind(mask.dtype, "b", "where's condition")
    return apply(kernels.where, mask, if_true, if_false, dtype=if_true.dtype)


def matmul(
    a: object,
    b: object,
    transpose_a: bool = False,
    transpose_b: bool = False,
    name: str | None = None,
) -> TensorLike:
    def turned(x: Array, turn: bool) -> Array:
        return anp.swapaxes(x, -1, -2) if turn else x

    def product(a: Array, b: Array) -> Array:
        return kernels.matmul(turned(a, transpose_a), turned(b, transpose_b))

    return binary(Kernel(product, linear="in each"), a, b)


def reshape(tensor: object, shape: Sequence[int], name: str | None = None) -> TensorLike:
    kernel = Kernel(lambda x: anp.reshape(x, tuple(shape)), linear="together")
    return apply(kernel, as_operand(tensor))
