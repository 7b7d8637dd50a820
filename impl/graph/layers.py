"""Differentiable layers. Images are laid out as batch, height, width and channels."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from impl.graph.autodiff import anp, differentiable, log_softmax, softmax, total
from impl.operands import Array

Pair = tuple[int, int]

#: x·wᵀ. Written out, so that the gradient of w is laid out as w is.
dense = differentiable(lambda x, w: x @ w.T, lambda g, _, x, w: g @ w, lambda g, _, x, w: g.T @ x)


def _inside(x: Array, widths: Sequence[Pair]) -> tuple[slice, ...]:
    return tuple(slice(before, before + n) for (before, _), n in zip(widths, x.shape, strict=True))


def _padded(x: Array, widths: Sequence[Pair], fill: float = 0) -> Array:
    if not any(map(any, widths)):
        return x
    result = np.full(
        [n + sum(ends) for n, ends in zip(x.shape, widths, strict=True)], fill, x.dtype
    )
    result[_inside(x, widths)] = x
    return result


padded = differentiable(_padded, lambda g, _, x, widths: g[_inside(x, widths)])


class Window(NamedTuple):
    size: tuple[int, ...]
    stride: Pair
    dilation: Pair
    #: Whether to pad, the odd row or column last, so that a stride of 1 keeps the image's size.
    same: bool

    @property
    def reach(self) -> list[int]:
        return [(k - 1) * d + 1 for k, d in zip(self.size, self.dilation, strict=True)]

    def padding(self, shape: tuple[int, ...]) -> list[Pair]:
        """Before and after each axis of a batch of images."""
        sides = []
        for length, reach, stride in zip(shape[1:3], self.reach, self.stride, strict=True):
            extra = max(reach - 1 - (length - 1) % stride, 0) if self.same else 0
            sides.append((extra // 2, extra - extra // 2))
        return [(0, 0), *sides, (0, 0)]

    def views(self, x: Array) -> Array:
        """Of a padded image: batch, row, column, the window's row and column, and channels."""
        (down, across), (tall, wide) = self.stride, self.dilation
        windows = sliding_window_view(x, tuple(self.reach), (1, 2), writeable=True)
        return windows[:, ::down, ::across, :, ::tall, ::wide].transpose(0, 1, 2, 4, 5, 3)


def _patches(x: Array, window: Window, fill: float) -> Array:
    return np.ascontiguousarray(window.views(_padded(x, window.padding(x.shape), fill)))


def _patches_gradient(g: Array, _: Array, x: Array, window: Window, fill: float) -> Array:
    widths = window.padding(x.shape)
    whole = _padded(np.zeros_like(x), widths)
    views = window.views(whole)
    for i, j in np.ndindex(*window.size):
        views[:, :, :, i, j] += g[:, :, :, i, j]
    return whole[_inside(x, widths)]


patches = differentiable(_patches, _patches_gradient)


def conv2d(x: Array, kernel: Array, window: Window) -> Array:
    """``kernel`` is laid out as outputs, height, width and inputs."""
    cut = patches(x, window, 0)
    if cut.shape[3:] != kernel.shape[1:]:
        raise ValueError(f"a kernel of shape {kernel.shape} does not fit {x.shape[3]} channels")
    width = int(np.prod(kernel.shape[1:]))
    flat = dense(anp.reshape(cut, (-1, width)), anp.reshape(kernel, (-1, width)))
    return anp.reshape(flat, (*cut.shape[:3], len(kernel)))


_by_channel = differentiable(
    lambda cut, kernel: np.einsum("nyxijc,ijcm->nyxcm", cut, kernel),
    lambda g, _, cut, kernel: np.einsum("nyxcm,ijcm->nyxijc", g, kernel),
    lambda g, _, cut, kernel: np.einsum("nyxcm,nyxijc->ijcm", g, cut),
)


def depthwise_conv2d(x: Array, kernel: Array, window: Window) -> Array:
    """``kernel`` is laid out as 1, height, width, and the outputs of each channel in turn."""
    result = _by_channel(patches(x, window, 0), anp.reshape(kernel, (*window.size, x.shape[3], -1)))
    return anp.reshape(result, (*result.shape[:3], kernel.shape[3]))


def _max_pool(x: Array, window: Window) -> Array:
    views = window.views(_padded(x, window.padding(x.shape), -np.inf))
    return reduce(np.maximum, (views[:, :, :, i, j] for i, j in np.ndindex(*window.size)))


def _max_pool_gradient(g: Array, maxima: Array, x: Array, window: Window) -> Array:
    """Of equal maxima, the first takes the whole gradient."""
    widths, unclaimed = window.padding(x.shape), np.ones(maxima.shape, bool)
    # NaN equals nothing, so the padding never wins.
    padded = _padded(x, widths, np.nan)
    whole = np.zeros_like(padded)
    seen, targets = window.views(padded), window.views(whole)
    for i, j in np.ndindex(*window.size):
        wins = (seen[:, :, :, i, j] == maxima) & unclaimed
        unclaimed ^= wins
        targets[:, :, :, i, j] += g * wins
    return whole[_inside(x, widths)]


max_pool = differentiable(_max_pool, _max_pool_gradient)


def average_pool(x: Array, window: Window) -> Array:
    """Padding does not count."""
    ones = np.ones((min(len(x), 1), *x.shape[1:3], 1), x.dtype)
    counts: Array = _patches(ones, window, 0).sum((3, 4))
    return total(patches(x, window, 0), (3, 4)) / counts


def squared_error(prediction: Array, target: Array) -> Array:
    """The sum over the batch of each sample's mean."""
    return total(anp.square(prediction - target)) / int(np.prod(target.shape[1:]))


_FLOOR = 1e-20

#: −Σ y·log p, of probabilities and of logits. The second's gradient takes each y to sum to 1.
cross_entropy = differentiable(
    lambda p, y: -np.sum(y * np.log(np.maximum(p, _FLOOR))),
    lambda g, _, p, y: -g * y / np.maximum(p, _FLOOR),
)
softmax_cross_entropy = differentiable(
    lambda z, y: -np.sum(y * log_softmax(z, -1)), lambda g, _, z, y: g * (softmax(z, -1) - y)
)
