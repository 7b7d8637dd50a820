"""The ops that a small model needs. Each runs at once if its inputs have values."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from impl.flow.arithmetic import OPERATORS, converted, require_kind
from impl.flow.values import TensorFlowValue
from impl.graph import autodiff, kernels, modes
from impl.graph.autodiff import anp
from impl.graph.eager import EagerTensor
from impl.graph.kernels import Kernel
from impl.graph.nodes import Constant, Feed
from impl.graph.operand import apply, as_operand, binary, matched, operate, unary
from impl.graph.operand import cast as _cast
from impl.graph.slices import on_values

Axis = int | Sequence[int] | None


def placeholder(
    dtype: DTypeLike, shape: Sequence[int | None] | None = None, name: str | None = None
) -> Any:
    return Feed(dtype, shape, name or "Placeholder")


def as_array(value: Any, dtype: DTypeLike | None) -> Any:
    """A new array of a value that is known now."""
    if dtype is None:
        return np.array(as_operand(value))
    # NumPy's arrays are cast, and Python's numbers must fit the kind.
    if hasattr(value, "dtype") or not np.size(value):
        return np.array(value, dtype)
    return converted(value, np.dtype(dtype))


def constant(
    value: Any,
    dtype: DTypeLike | None = None,
    shape: Sequence[int] | None = None,
    name: str = "Const",
) -> Any:
    """A tensor. Python's floats become float32, and its integers int32, or int64 if they need it.

    Its operators are TensorFlow's: a number or an array beside it takes its dtype, an integer wraps
    round, and dividing one by zero is an error.
    """
    if isinstance(value, EagerTensor) and shape is None and (dtype is None or value.dtype == dtype):
        return value
    if isinstance(value, EagerTensor):
        raise TypeError("constant gives a tensor no other dtype or shape: use cast or reshape")
    array = as_array(value, dtype)
    if shape is not None:
        array = (
            np.full(shape, array.item(), array.dtype) if array.size == 1 else array.reshape(shape)
        )
    array.flags.writeable = False
    return Constant(array) if modes.in_graph_mode() else TensorFlowValue.of(array)


def gather(
    params: Any,
    indices: Any,
    validate_indices: None = None,
    axis: int | None = None,
    batch_dims: int = 0,
    name: str | None = None,
) -> Any:
    """The rows of ``params`` at ``indices``. Its gradient is sparse, so an optimizer applies its
    sparse rule. A negative index is an error."""
    return gathered(kernels.gather, params, indices, axis or batch_dims)


def gathered(kernel: kernels.Kernel, params: Any, indices: Any, axis: int | None) -> Any:
    if axis:
        raise NotImplementedError("gather takes only the axis 0, with no batch_dims")
    rows = as_operand(indices)
    require_kind(rows.dtype, "i", "gather's indices")
    return apply(kernel, as_operand(params), rows)


def identity(input: Any, name: str | None = None) -> Any:
    return on_values(lambda x: apply(kernels.identity, as_operand(x)), input)


def stop_gradient(input: Any, name: str | None = None) -> Any:
    return on_values(lambda x: apply(kernels.stop_gradient, as_operand(x)), input)


def cast(x: Any, dtype: DTypeLike, name: str | None = None) -> Any:
    return on_values(lambda values: _cast(values, dtype), x)


def _unary(op: str, function: Callable[..., Any], kinds: str = "f") -> Callable[..., Any]:
    return lambda x, name=None: unary(function, x, kinds, op)


def _operator(op: str) -> Callable[..., Any]:
    return lambda x, y, name=None: operate(OPERATORS[op], x, y)


def _binary(op: str, function: Callable[..., Any], kinds: str) -> Callable[..., Any]:
    def call(x: Any, y: Any, name: str | None = None) -> Any:
        x, y = matched(x, y)
        require_kind(x.dtype, kinds, op)
        return apply(function, x, y)

    return call


def _reduction(op: str, function: Callable[..., Any], linear: Any = None) -> Callable[..., Any]:
    def reduce(
        input_tensor: Any, axis: Axis = None, keepdims: bool = False, name: str | None = None
    ) -> Any:
        axes = None if axis is None else tuple(map(operator.index, np.ravel(axis)))
        kernel = Kernel(lambda x: function(x, axes, keepdims), linear=linear)
        return unary(kernel, input_tensor, "fiu", op)

    return reduce


def _normalising(op: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def normalise(logits: Any, axis: int | None = None, name: str | None = None) -> Any:
        def checked(x: Any) -> Any:
            if not x.ndim:
                raise ValueError(f"the logits of {op} must have an axis")
            return function(x, -1 if axis is None else axis) if x.size else x

        return unary(checked, logits, "f", op)

    return normalise


add, subtract, multiply, pow = map(_operator, ("add", "sub", "mul", "pow"))
less, less_equal, greater, greater_equal = map(_operator, ("lt", "le", "gt", "ge"))
equal, not_equal = _operator("eq"), _operator("ne")
maximum = _binary("maximum", autodiff.maximum, "fiu")
minimum = _binary("minimum", autodiff.minimum, "fiu")
logical_and = _binary("logical_and", np.logical_and, "b")
logical_or = _binary("logical_or", np.logical_or, "b")
logical_not = _unary("logical_not", np.logical_not, "b")
negative, abs = _unary("negative", kernels.negative, "fi"), _unary("abs", autodiff.absolute, "fi")
square, sqrt = _unary("square", anp.square, "fiu"), _unary("sqrt", autodiff.sqrt)
exp, log = _unary("exp", anp.exp), _unary("log", anp.log)
tanh, sigmoid = _unary("tanh", autodiff.tanh), _unary("sigmoid", autodiff.sigmoid)
relu, relu6 = _unary("relu", autodiff.relu, "fiu"), _unary("relu6", autodiff.relu6, "fiu")
softmax = _normalising("softmax", autodiff.softmax)
log_softmax = _normalising("log_softmax", autodiff.log_softmax)
reduce_sum = _reduction("reduce_sum", autodiff.total, "together")
reduce_mean = _reduction("reduce_mean", autodiff.mean, "together")
reduce_max = _reduction("reduce_max", autodiff.largest)
reduce_min = _reduction("reduce_min", autodiff.smallest)


def divide(x: Any, y: Any, name: str | None = None) -> Any:
    return operate(OPERATORS["truediv"], x, y)


def clip_by_value(t: Any, clip_value_min: Any, clip_value_max: Any, name: str | None = None) -> Any:
    return on_values(lambda x: maximum(minimum(as_operand(x), clip_value_max), clip_value_min), t)


def where(condition: Any, x: Any, y: Any, name: str | None = None) -> Any:
    """Both sides are computed, so a NaN in the gradient of either may come through. `cond` has
    none."""
    mask, (x, y) = as_operand(condition), matched(x, y)
    require_kind(mask.dtype, "b", "where's condition")
    return apply(kernels.where, mask, x, y, dtype=x.dtype)


def matmul(
    a: Any, b: Any, transpose_a: bool = False, transpose_b: bool = False, name: str | None = None
) -> Any:
    def turned(x: Any, turn: bool) -> Any:
        return anp.swapaxes(x, -1, -2) if turn else x

    def product(a: Any, b: Any) -> Any:
        return kernels.matmul(turned(a, transpose_a), turned(b, transpose_b))

    return binary(Kernel(product, linear="in each"), a, b)


def reshape(tensor: Any, shape: Sequence[int], name: str | None = None) -> Any:
    kernel = Kernel(lambda x: anp.reshape(x, tuple(shape)), linear="together")
    return apply(kernel, as_operand(tensor))
