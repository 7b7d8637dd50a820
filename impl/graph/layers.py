"""Differentiable layers. Images are laid out as batch, height, width and channels."""

from collections.abc import Sequence

import numpy as np

from impl.graph.autodiff import anp, differentiable, log_softmax, softmax, total
from impl.graph.windows import Pair, Window, pixels
from impl.operands import Array

#: x·wᵀ. Written out, so that the gradient of w is laid out as w is.
dense = differentiable(lambda x, w: x @ w.T, lambda g, _, x, w: g @ w, lambda g, _, x, w: g.T @ x)


def _inside(x: Array, widths: Sequence[Pair]) -> tuple[slice, ...]:
    return tuple(slice(before, before + n) for (before, _), n in zip(widths, x.shape, strict=True))


def _padded(x: Array, widths: Sequence[Pair]) -> Array:
    if not any(map(any, widths)):
        return x
    result = np.zeros([n + sum(ends) for n, ends in zip(x.shape, widths, strict=True)], x.dtype)
    result[_inside(x, widths)] = x
    return result


padded = differentiable(_padded, lambda g, _, x, widths: g[_inside(x, widths)])


def _patches(x: Array, window: Window, fill: float) -> Array:
    """Batch, row, column, the window's row and column, and channels."""
    return pixels(window, *x.shape[1:3], window_first=False).patches(x, fill)


def _patches_gradient(g: Array, _: Array, x: Array, window: Window, fill: float) -> Array:
    return pixels(window, *x.shape[1:3], window_first=False).summed(g)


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
    cut = pixels(window, *x.shape[1:3], window_first=True).patches(x, -np.inf)
    maxima: Array = cut.max(axis=(1, 2))
    return maxima


def _max_pool_gradient(g: Array, maxima: Array, x: Array, window: Window) -> Array:
    """Of equal maxima, the first takes the whole gradient."""
    layout = pixels(window, *x.shape[1:3], window_first=True)
    # NaN equals nothing, so the padding never wins.
    cut, unclaimed = layout.patches(x, np.nan), np.ones(maxima.shape, bool)
    for i, j in np.ndindex(*window.size):
        wins = (cut[:, i, j] == maxima) & unclaimed
        unclaimed ^= wins
        np.multiply(g, wins, out=cut[:, i, j])
    return layout.summed(cut)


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
