"""The operators that can be trained, as functions of their inputs."""

from collections.abc import Callable
from math import prod
from typing import NamedTuple, Protocol

from impl.graph import autodiff, layers
from impl.graph.autodiff import Function, anp
from impl.graph.windows import Pair, Window
from impl.operands import Array

Shape = tuple[int, ...]

#: The schema's fused activations, by number.
_ACTIVATIONS: dict[int, Function] = {0: lambda x: x, 1: autodiff.relu, 3: autodiff.relu6}
_OTHER_ACTIVATIONS = {2: "RELU_N1_TO_1", 4: "TANH", 5: "SIGN_BIT"}
#: A window of twice the image sees all of it from every position, and the rest is padding, which
#: takes memory. This much more is allowed, for the fixed dilations of models run on small images.
_OVERHANG = 128
#: The schema's number for the padding that keeps an image's size.
_SAME = 0


class Options(Protocol):
    """The schema's object for an operator's options, or None. Its fields depend on the operator:
    these are a window's, and the rest are read with a default."""

    padding: int
    strideH: int
    strideW: int
    filterHeight: int
    filterWidth: int


class Kind(NamedTuple):
    #: From its options and the shape of one sample's output.
    build: Callable[[Options, Shape], Function]
    #: The positions of the inputs that training changes, and of those that are integers.
    trained: tuple[int, ...] = ()
    integers: tuple[int, ...] = ()


def _fused(options: Options, function: Function) -> Function:
    code = getattr(options, "fusedActivationFunction", 0)
    if code not in _ACTIVATIONS:
        name = _OTHER_ACTIVATIONS.get(code, code)
        raise NotImplementedError(f"has the fused activation {name}, which cannot be trained")
    return lambda *inputs: _ACTIVATIONS[code](function(*inputs))


def _biased(options: Options, product: Function) -> Function:
    return _fused(options, lambda x, w, b=None: product(x, w) if b is None else product(x, w) + b)


def dilation(options: Options) -> Pair:
    return getattr(options, "dilationHFactor", 1), getattr(options, "dilationWFactor", 1)


def _window(options: Options, size: Shape, x: Array) -> Window:
    stride = (options.strideH, options.strideW)
    window = Window(size, stride, dilation(options), same=options.padding == _SAME)
    if min(*window.size, *window.stride, *window.dilation) < 1:
        raise ValueError(f"its window's size, stride and dilation must be positive: {window[:3]}")
    if any(k > 2 * n + _OVERHANG for k, n in zip(window.reach, x.shape[1:3], strict=True)):
        raise ValueError(
            f"its window of size {window.size} and dilation {window.dilation} is far larger than "
            f"the image of {x.shape[1:3]}"
        )
    return window


def _fully_connected(options: Options, shape: Shape) -> Function:
    if getattr(options, "weightsFormat", 0):
        raise NotImplementedError("has its weights shuffled")

    def product(x: Array, w: Array) -> Array:
        if x.ndim == 2 and len(shape) == 1:
            return layers.dense(x, w)
        flat = layers.dense(anp.reshape(x, (-1, w.shape[1])), w)
        if prod(x.shape[1:]) * len(w) != prod(shape) * w.shape[1]:
            raise ValueError(f"weights of shape {w.shape} cannot map {x.shape[1:]} to {shape}")
        return anp.reshape(flat, (len(x), *shape))

    return _biased(options, product)


def _conv2d(x: Array, w: Array, window: Window) -> Array:
    groups, rest = divmod(x.shape[3], w.shape[3])
    if groups > 1 and not rest and not len(w) % groups:
        raise NotImplementedError(f"has {groups} groups, and grouped convolution is not supported")
    return layers.conv2d(x, w, window)


def _convolution(function: Function) -> Kind:
    def build(options: Options, _: Shape) -> Function:
        return _biased(options, lambda x, w: function(x, w, _window(options, w.shape[1:3], x)))

    return Kind(build, trained=(1, 2))


def _pool(function: Function) -> Kind:
    def build(options: Options, _: Shape) -> Function:
        size = (options.filterHeight, options.filterWidth)
        return _fused(options, lambda x: function(x, _window(options, size, x)))

    return Kind(build)


def _reshape(_: Options, shape: Shape) -> Function:
    def reshape(x: Array, new_shape: Array | None = None) -> Array:
        if prod(x.shape[1:]) != prod(shape):
            raise ValueError(f"a sample of shape {x.shape[1:]} cannot take the shape {shape}")
        return anp.reshape(x, (len(x), *shape))

    return reshape


def softmax_beta(options: Options) -> float:
    return getattr(options, "beta", 1.0)


def _softmax(options: Options, _: Shape) -> Function:
    beta = softmax_beta(options)
    return lambda x: autodiff.softmax(x if beta == 1 else x * beta, -1)


def _mean(options: Options, _: Shape) -> Function:
    def mean(x: Array, axes: Array) -> Array:
        given = axes.reshape(-1).tolist()
        distinct = tuple({axis + x.ndim if axis < 0 else axis for axis in given})
        if 0 in distinct:
            raise NotImplementedError("takes its mean over the batch")
        summed = autodiff.total(x, distinct, bool(getattr(options, "keepDims", False)))
        return summed / prod(x.shape[axis] for axis in distinct)

    return mean


def _pad(x: Array, widths: Array) -> Array:
    if widths[0].any() or widths.min() < 0:
        raise NotImplementedError(f"pads the batch axis, or pads by less than 0: {widths.tolist()}")
    return layers.padded(x, widths.tolist())


KINDS = {
    "FULLY_CONNECTED": Kind(_fully_connected, trained=(1, 2)),
    "CONV_2D": _convolution(_conv2d),
    "DEPTHWISE_CONV_2D": _convolution(layers.depthwise_conv2d),
    "MAX_POOL_2D": _pool(layers.max_pool),
    "AVERAGE_POOL_2D": _pool(layers.average_pool),
    "RESHAPE": Kind(_reshape, integers=(1,)),
    "SOFTMAX": Kind(_softmax),
    "RELU": Kind(lambda *_: autodiff.relu),
    "RELU6": Kind(lambda *_: autodiff.relu6),
    "ADD": Kind(lambda options, _: _fused(options, anp.add)),
    "MUL": Kind(lambda options, _: _fused(options, anp.multiply)),
    "MEAN": Kind(_mean, integers=(1,)),
    "PAD": Kind(lambda *_: _pad, integers=(1,)),
}
