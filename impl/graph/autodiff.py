"""The only module that imports ``autograd``, and the functions that need gradients of our own.

These keep float32 as it is, choose TensorFlow's subgradient, and can be differentiated twice.
While a gradient is taken, an ``Array`` here may be autograd's box around one.
"""

import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from autograd.core import make_vjp
from autograd.extend import defvjp, primitive
from autograd.numpy.numpy_vjps import unbroadcast_f
from autograd.tracer import getval, isbox

from impl.flow import arithmetic
from impl.operands import Array

if TYPE_CHECKING:
    # autograd has no types, and its functions have NumPy's signatures.
    import numpy as anp
else:
    import autograd.numpy as anp

__all__ = ["anp", "plain"]

#: A function of arrays, which `autograd` can differentiate.
Function: TypeAlias = Callable[..., Array]
Axes: TypeAlias = int | tuple[int, ...] | None

#: The array itself, which passes no gradient on.
plain: Callable[[Array], Array] = getval


def differentiable(function: Function, *gradients: Function | None) -> Function:
    """``function`` on plain arrays, with ``gradient(g, result, *arguments)`` for each argument."""

    def vjp_maker(position: int, gradient: Function) -> Callable[..., object]:
        def make(result: Array, *args: object) -> object:
            return unbroadcast_f(args[position], lambda g: gradient(g, result, *args))

        return make

    makers = [None if each is None else vjp_maker(i, each) for i, each in enumerate(gradients)]
    wrapped: Function = primitive(function)
    defvjp(wrapped, *makers)
    return wrapped


def _only(mask: Array, g: Array) -> Array:
    return anp.where(mask, g, g.dtype.type(0))


def _chooser(function: Function, first_wins: Function) -> Function:
    return differentiable(
        function,
        lambda g, _, x, y: _only(first_wins(x, y), g),
        lambda g, _, x, y: _only(~first_wins(x, y), g),
    )


def _sigmoid(x: Array) -> Array:
    small = np.exp(-np.abs(x))
    result: Array = np.where(x < 0, small, 1) / (1 + small)
    return result


def _log_softmax(x: Array, axis: int) -> Array:
    shifted: Array = x - x.max(axis, keepdims=True)
    log_of_sum: Array = np.log(np.exp(shifted).sum(axis, keepdims=True))
    return shifted - log_of_sum


def _softmax(x: Array, axis: int) -> Array:
    powers: Array = np.exp(x - x.max(axis, keepdims=True))
    sums: Array = powers.sum(axis, keepdims=True)
    return powers / sums


maximum, minimum = _chooser(np.maximum, np.greater_equal), _chooser(np.minimum, np.less_equal)
where = differentiable(
    np.where,
    None,
    lambda g, _, mask, x, y: _only(mask, g),
    lambda g, _, mask, x, y: _only(~mask, g),
)
power = differentiable(
    arithmetic.power,
    lambda g, _, x, y: g * y * x ** (y - 1),
    lambda g, result, x, y: g * result * anp.log(anp.where(x > 0, x, x.dtype.type(1))),
)
sqrt = differentiable(np.sqrt, lambda g, y, x: _only(g != 0, g / (2 * y)))
absolute = differentiable(np.abs, lambda g, _, x: g * np.sign(plain(x)))
tanh = differentiable(np.tanh, lambda g, y, x: g * (1 - y * y))
# As TensorFlow does, these multiply by the mask.
relu = differentiable(lambda x: np.maximum(x, 0), lambda g, y, x: g * (y > 0))
relu6 = differentiable(lambda x: np.clip(x, 0, 6), lambda g, y, x: g * ((y > 0) & (y < 6)))
sigmoid = differentiable(_sigmoid, lambda g, y, x: g * y * (1 - y))
softmax = differentiable(_softmax, lambda g, y, x, axis: (g - (g * y).sum(axis, keepdims=True)) * y)
log_softmax = differentiable(
    _log_softmax, lambda g, y, x, axis: g - g.sum(axis, keepdims=True) * anp.exp(y)
)


def total(x: Array, axis: Axes = None, keepdims: bool = False) -> Array:
    if x.dtype == np.float16:
        return anp.astype(total(anp.astype(x, np.float32), axis, keepdims), x.dtype)
    return anp.sum(x, axis=axis, keepdims=keepdims, dtype=x.dtype)


def mean(x: Array, axis: Axes, keepdims: bool) -> Array:
    """Integers are summed in 64 bits, and their mean is rounded towards 0."""
    if x.dtype.kind == "f":
        summed = total(x, axis, keepdims)
        return anp.astype(summed / (x.size // max(summed.size, 1)), x.dtype)
    summed = x.sum(axis, keepdims=keepdims)
    count = max(x.size // max(summed.size, 1), 1)
    quotient: Array = (summed - np.fmod(summed, count)) // count
    return quotient.astype(x.dtype)


def _extreme(function: Function, limit: str, infinity: float) -> Function:
    """A max or a min. An empty one gives the opposite limit, and ties share the gradient."""

    def reduce(x: Array, axis: Axes, keepdims: bool) -> Array:
        initial = infinity if x.dtype.kind == "f" else getattr(np.iinfo(x.dtype), limit)
        return function(x, axis, keepdims=keepdims, initial=initial)

    def gradient(g: Array, result: Array, x: Array, axis: Axes, keepdims: bool) -> Array:
        extreme = reduce(plain(x), axis, True)
        wins = (plain(x) == extreme).astype(x.dtype)
        shares = wins / wins.sum(axis, keepdims=True)
        shared: Array = shares * anp.reshape(g, np.shape(extreme))
        return shared

    return differentiable(reduce, gradient)


largest, smallest = _extreme(np.max, "min", -np.inf), _extreme(np.min, "max", np.inf)


def pulled_back(function: Function, position: int, g: Array, *inputs: Array) -> Array:
    """The gradient of one of a function's inputs, given that of its result."""

    def of_one(x: Array) -> Array:
        return function(*inputs[:position], x, *inputs[position + 1 :])

    backward, _ = make_vjp(of_one, inputs[position])
    return anp.astype(anp.reshape(backward(g), inputs[position].shape), inputs[position].dtype)


def _catch(
    _: Array, root: float, arrays: Sequence[Array], found: list[Array | None], i: int
) -> Callable[[Array], float]:
    def keep(g: Array) -> float:
        found[i] = np.asarray(g, arrays[i].dtype)
        return 0.0

    return keep


# Each array enters through a node of its own, which the backward pass visits or does not.
_entry = primitive(lambda root, arrays, found, i: arrays[i])
defvjp(_entry, _catch)


def value_and_gradients(
    function: Function, arrays: Sequence[Array], seed: float
) -> tuple[Array, list[Array | None]]:
    """``function(*arrays)``, and the gradient of its sum, weighted by ``seed``, for each array.

    A gradient has its array's dtype. It is None if the result does not depend on the array.
    """
    found: list[Array | None] = [None] * len(arrays)
    traced = []

    def rooted(root: float) -> Array:
        result = function(*(_entry(root, arrays, found, i) for i in range(len(arrays))))
        traced.append(isbox(result))
        return result

    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.filterwarnings("ignore", "Output seems independent")
        backward, value = make_vjp(rooted, 0.0)
        if traced[0]:
            backward(np.full(np.shape(value), seed, value.dtype))
    return value, found
