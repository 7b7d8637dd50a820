"""The ops that a small model needs. Given an operand they make one; given arrays, they compute."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from impl.errors import REFUSALS, also
from impl.graph import autodiff
from impl.graph.autodiff import anp
from impl.graph.executor import evaluate
from impl.graph.nodes import Feed, Node, VariableNode, assignment
from impl.graph.operand import BOOL, apply, as_operand, binary, indexed, matched
from impl.graph.operand import cast as _cast
from impl.tf.errors import InvalidArgumentError

float32, float64, int32, int64 = map(np.dtype, ("float32", "float64", "int32", "int64"))

Axis = int | Sequence[int] | None


class Variable(VariableNode):
    """A variable of the graph. Given a writable array, it holds that array itself; it copies a
    constant or a variable."""

    def __init__(
        self,
        initial_value: ArrayLike,
        trainable: bool = True,
        name: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        array = as_operand(initial_value) if dtype is None else initial_value
        own = type(array) is np.ndarray and array.flags.writeable
        super().__init__(
            np.array(array, dtype, copy=None if own else True), name or "Variable", trainable
        )

    def assign(self, value: Any) -> Any:
        return assign(self, value)

    def assign_add(self, delta: Any) -> Any:
        return assign(self, self + delta)

    def assign_sub(self, delta: Any) -> Any:
        return assign(self, self - delta)


class Session:
    """It keeps nothing: a variable's value is in its array."""

    def run(self, fetches: Any, feed_dict: Mapping[Any, Any] | None = None) -> Any:
        """The values of a nest of operands; None for an op. Only what they need is run."""
        try:
            return evaluate(fetches, feed_dict or {})
        except REFUSALS as error:
            raise also(InvalidArgumentError, error) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None: ...


def placeholder(
    dtype: DTypeLike, shape: Sequence[int | None] | None = None, name: str | None = None
) -> Any:
    return Feed(dtype, shape, name or "Placeholder")


def global_variables_initializer() -> Any:
    """An op that does nothing: a variable has its value from the start."""
    return Node(lambda _: None)


def gather(params: Any, indices: Any, name: str | None = None) -> Any:
    """The rows of ``params`` at ``indices``."""
    return indexed(as_operand(params), as_operand(indices))


def constant(value: ArrayLike, dtype: DTypeLike | None = None) -> Any:
    array = np.array(as_operand(value) if dtype is None else value, dtype)
    array.flags.writeable = False
    return array


def assign(ref: Any, value: Any) -> Any:
    """An op that writes to a variable when it is run."""
    if not isinstance(variable := as_operand(ref), VariableNode):
        raise TypeError(f"ref must be a variable, not {type(ref).__name__}")
    return assignment(variable, stop_gradient(matched(variable, value)[1]))


def stop_gradient(input: Any) -> Any:
    result = apply(autodiff.plain, as_operand(input))
    if isinstance(result, Node):
        result.stop_gradient = True
    return result


def cast(x: Any, dtype: DTypeLike) -> Any:
    return _cast(x, dtype)


def _unary(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x, name=None: apply(function, as_operand(x))


def _binary(function: Callable[..., Any], dtype: DTypeLike | None = None) -> Callable[..., Any]:
    return lambda x, y, name=None: binary(function, x, y, dtype)


def _reduction(function: Callable[..., Any]) -> Callable[..., Any]:
    def reduce(
        input_tensor: Any, axis: Axis = None, keepdims: bool = False, name: str | None = None
    ) -> Any:
        axes = tuple(axis) if isinstance(axis, Sequence) else axis
        return apply(lambda x: function(x, axis=axes, keepdims=keepdims), as_operand(input_tensor))

    return reduce


def _normalising(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda logits, axis=-1, name=None: apply(lambda x: function(x, axis), as_operand(logits))


add, subtract, multiply = _binary(anp.add), _binary(anp.subtract), _binary(anp.multiply)
pow = _binary(autodiff.power)
maximum = _binary(autodiff.maximum)
minimum = _binary(autodiff.minimum)
less, less_equal = _binary(anp.less, BOOL), _binary(anp.less_equal, BOOL)
greater, greater_equal = _binary(anp.greater, BOOL), _binary(anp.greater_equal, BOOL)
equal, not_equal = _binary(anp.equal, BOOL), _binary(anp.not_equal, BOOL)
logical_and, logical_or = _binary(np.logical_and), _binary(np.logical_or)
logical_not, negative, abs = _unary(np.logical_not), _unary(anp.negative), _unary(autodiff.absolute)
square, sqrt, exp, log = _unary(anp.square), _unary(autodiff.sqrt), _unary(anp.exp), _unary(anp.log)
tanh, sigmoid = _unary(autodiff.tanh), _unary(autodiff.sigmoid)
relu, relu6 = _unary(autodiff.relu), _unary(autodiff.relu6)
softmax, log_softmax = _normalising(autodiff.softmax), _normalising(autodiff.log_softmax)
reduce_sum, reduce_mean = _reduction(autodiff.total), _reduction(autodiff.mean)
reduce_max, reduce_min = _reduction(anp.max), _reduction(anp.min)


def divide(x: Any, y: Any, name: str | None = None) -> Any:
    x, y = matched(x, y)
    return x / y


def clip_by_value(t: Any, clip_value_min: Any, clip_value_max: Any) -> Any:
    return maximum(minimum(t, clip_value_max), clip_value_min)


def where(condition: Any, x: Any, y: Any) -> Any:
    """Both sides are computed, so a NaN in the gradient of either may come through. `cond` has
    none."""
    x, y = matched(x, y)
    return apply(autodiff.where, as_operand(condition), x, y, dtype=x.dtype)


def matmul(
    a: Any, b: Any, transpose_a: bool = False, transpose_b: bool = False, name: str | None = None
) -> Any:
    def turned(x: Any, turn: bool) -> Any:
        return anp.swapaxes(x, -1, -2) if turn else x

    return binary(lambda a, b: anp.matmul(turned(a, transpose_a), turned(b, transpose_b)), a, b)


def reshape(tensor: Any, shape: Sequence[int]) -> Any:
    return apply(lambda x: anp.reshape(x, tuple(shape)), as_operand(tensor))
