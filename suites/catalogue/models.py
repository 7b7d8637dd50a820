"""Small models, in the form of `reference.drivers.circle`."""

from math import ceil, prod
from typing import Any

import numpy as np

from suites.catalogue.record import Arrays, Random

RELU: dict[str, Any] = {"FusedActivationFunction": 1}
RELU6: dict[str, Any] = {"FusedActivationFunction": 3}
SAME, VALID = 0, 1


class Network:
    """Each method adds an operator on the last one's output, and gives the name of its own."""

    def __init__(self, random: Random, *shape: int) -> None:
        self.random, self.shapes = random, {"x": list(shape)}
        self.operators: list[dict[str, Any]] = []
        self.constants: Arrays = {}
        self.last = "x"

    @property
    def shape(self) -> list[int]:
        return self.shapes[self.last]

    def add(self, kind: str, *more: Any, shape: list[int] | None = None, **options: Any) -> str:
        name, inputs = f"{kind.lower()}_{len(self.operators)}", [self.last]
        for k, value in enumerate(more):
            if isinstance(value, np.ndarray):
                self.constants[value_name := f"{name}/{k}"] = value
                value = value_name
            inputs.append(value)
        self.shapes[name], self.last = shape or self.shape, name
        self.operators.append(
            dict(kind=kind, inputs=inputs, name=name, shape=self.shape, **options)
        )
        return name

    def noise(self, *shape: int, fan: int = 9) -> Any:
        return (self.random.uniform(-2, 2, shape) / fan**0.5).astype(np.float32)

    def dense(self, units: int, bias: bool = True, **options: Any) -> str:
        w = self.noise(units, fan := prod(self.shape), fan=fan)
        return self.add(
            "FULLY_CONNECTED", w, self.noise(units) if bias else None, shape=[units], **options
        )

    def dense_on_rows(self, units: int) -> str:
        weights = self.noise(units, self.shape[-1]), self.noise(units)
        shape = [*self.shape[:-1], units]
        return self.add("FULLY_CONNECTED", *weights, shape=shape, KeepNumDims=True)

    def _slide(
        self,
        kind: str,
        size: tuple[int, int],
        channels: int,
        *more: Any,
        stride: tuple[int, int] = (1, 1),
        dilation: tuple[int, int] = (1, 1),
        padding: int = SAME,
        **options: Any,
    ) -> str:
        lost = [(size[axis] - 1) * dilation[axis] if padding == VALID else 0 for axis in (0, 1)]
        sides = [ceil((self.shape[axis] - lost[axis]) / stride[axis]) for axis in (0, 1)]
        options |= dict(StrideH=stride[0], StrideW=stride[1], Padding=padding)
        if dilation != (1, 1):
            options |= dict(DilationHFactor=dilation[0], DilationWFactor=dilation[1])
        return self.add(kind, *more, shape=[*sides, channels], **options)

    def conv(self, channels: int, size: tuple[int, int], **options: Any) -> str:
        w = self.noise(channels, *size, self.shape[2], fan=prod(size) * self.shape[2])
        return self._slide("CONV_2D", size, channels, w, self.noise(channels), **options)

    def depthwise(self, size: tuple[int, int], multiplier: int = 1, **options: Any) -> str:
        channels = self.shape[2] * multiplier
        weights = self.noise(1, *size, channels, fan=prod(size)), self.noise(channels)
        return self._slide(
            "DEPTHWISE_CONV_2D", size, channels, *weights, DepthMultiplier=multiplier, **options
        )

    def pool(self, kind: str, size: tuple[int, int], **options: Any) -> str:
        return self._slide(
            f"{kind}_POOL_2D",
            size,
            self.shape[2],
            FilterHeight=size[0],
            FilterWidth=size[1],
            **options,
        )

    def reshape(self, *shape: int) -> str:
        return self.add("RESHAPE", np.array([-1, *shape], np.int32), shape=list(shape))

    def softmax(self, beta: float = 1.0) -> str:
        return self.add("SOFTMAX", Beta=beta)


def mlp(random: Random) -> Network:
    """It ends in logits, and its second operator from the end has no weights."""
    net = Network(random, 5)
    net.dense(6, **RELU)
    net.dense(4)
    net.add("RELU")
    net.dense(3)
    return net


def cnn(random: Random) -> Network:
    """It ends in a softmax."""
    net = Network(random, 6, 5, 2)
    net.conv(2, (3, 3), **RELU)
    net.pool("MAX", (2, 2), stride=(2, 2), padding=VALID)
    net.depthwise((2, 2), padding=VALID, **RELU6)
    net.reshape(prod(net.shape))
    net.dense(3)
    net.softmax()
    return net


def residual(random: Random) -> Network:
    net = Network(random, 5, 4, 2)
    net.add("PAD", np.array([[0, 0], [1, 0], [0, 2], [0, 0]], np.int32), shape=[6, 6, 2])
    skip = net.conv(3, (2, 3), stride=(2, 2))
    net.add("RELU6")
    net.conv(3, (3, 3))
    net.add("ADD", skip, **RELU)
    net.add("MUL", skip)
    net.add("MEAN", np.array([1, 2], np.int32), shape=[3], KeepDims=False)
    net.dense(3, bias=False)
    return net


def deep(random: Random, layers: int = 25) -> Network:
    """It has enough tensors for onert's tables to grow, which changes a checkpoint's order."""
    net = Network(random, 2)
    for _ in range(layers):
        name = net.dense(2)
        net.constants[f"{name}/0"] = np.eye(2, dtype=np.float32) + net.noise(2, 2, fan=400)
        net.constants[f"{name}/1"] /= 10
    return net


def equal_biases(random: Random) -> Network:
    """Its file holds the two once, as a converter would write it."""
    net = Network(random, 2)
    for name in (net.dense(3), net.dense(3)):
        net.constants[f"{name}/1"] = np.zeros(3, np.float32)
    return net


def tied_weights(random: Random) -> Network:
    """Three operators have one tensor as their kernel, and the last has no bias."""
    net = Network(random, 2)
    first = net.dense(2)
    for bias in (True, False):
        name = net.dense(2, bias)
        del net.constants[f"{name}/0"]
        net.operators[-1]["inputs"][1] = f"{first}/0"
    return net


def per_pixel(random: Random) -> Network:
    """It gives logits for each position of an image."""
    net = Network(random, 3, 4, 2)
    net.conv(3, (3, 3))
    return net


def around(add: Any) -> Any:
    """A model of what ``add`` adds, between a convolution and a dense layer."""

    def build(random: Random) -> Network:
        net = Network(random, 5, 6, 1)
        net.conv(2, (1, 2))
        # Large enough to reach the top of a ReLU6.
        net.constants["conv_2d_0/0"] *= 6
        add(net)
        net.reshape(prod(net.shape))
        net.dense(3)
        return net

    return build


def digits(random: Random, convolves: bool) -> Network:
    """For the benchmark: 784-256-10, or two convolutions on 28 × 28."""
    net = Network(random, 28, 28, 1) if convolves else Network(random, 784)
    if convolves:
        for channels in (8, 16):
            net.conv(channels, (3, 3), **RELU)
            net.pool("MAX", (2, 2), stride=(2, 2), padding=VALID)
        net.reshape(prod(net.shape))
    else:
        net.dense(256, **RELU)
    net.dense(10)
    net.softmax()
    return net
