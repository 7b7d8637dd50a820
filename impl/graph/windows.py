"""A window's patches of a batch of images, and the way back for their gradients.

Both ways are ``np.take`` of whole pixels. A strided copy or sum would loop over a few channels at a
time, which takes several times as long.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from impl.operands import Array

Pair = tuple[int, int]


class Window(NamedTuple):
    size: tuple[int, ...]
    stride: Pair
    dilation: Pair
    #: Whether to pad, the odd row or column last, so that a stride of 1 keeps the image's size.
    same: bool

    @property
    def reach(self) -> list[int]:
        return [(k - 1) * d + 1 for k, d in zip(self.size, self.dilation, strict=True)]

    def padding(self, image: Pair) -> list[Pair]:
        """Before and after the rows, and the columns, of an image of this height and width."""
        sides = []
        for length, reach, stride in zip(image, self.reach, self.stride, strict=True):
            extra = max(reach - 1 - (length - 1) % stride, 0) if self.same else 0
            sides.append((extra // 2, extra - extra // 2))
        return sides


class Pixels:
    """Which pixel each place in the patches shows. The one past the image's last is the padding."""

    def __init__(self, window: Window, height: int, width: int, window_first: bool) -> None:
        self._image = height, width
        numbers = np.arange(height * width).reshape(height, width)
        padding = window.padding(self._image)
        every = sliding_window_view(
            np.pad(numbers, padding, constant_values=numbers.size), window.reach
        )
        (down, across), (tall, wide) = window.stride, window.dilation
        shown = every[::down, ::across, ::tall, ::wide]
        self._shown = np.ascontiguousarray(shown.transpose(2, 3, 0, 1) if window_first else shown)
        self._places = _places(self._shown.ravel(), numbers.size)

    def patches(self, images: Array, fill: float) -> Array:
        return np.take(_in_a_row(images, fill), self._shown, axis=1)

    def summed(self, patches: Array) -> Array:
        """For each pixel, the sum of the places that show it."""
        row = _in_a_row(patches, 0)
        total: Array = np.take(row, self._places[0], axis=1)
        for places in self._places[1:]:
            total += np.take(row, places, axis=1)
        return total.reshape(len(patches), *self._image, patches.shape[-1])


#: A patch's axes are its row and column, and the window's. ``window_first`` swaps the two pairs.
pixels = lru_cache(maxsize=256)(Pixels)


def _in_a_row(batch: Array, fill: float) -> Array:
    """Each sample's pixels along one axis, with one more at the end."""
    count, *middle, channels = batch.shape
    length = int(np.prod(middle))
    row = np.empty((count, length + 1, channels), batch.dtype)
    row[:, :-1], row[:, -1] = batch.reshape(count, length, channels), fill
    return row


def _places(shown: Array, count: int) -> Array:
    """Row k has the k-th place that shows each pixel, or else the place past the last."""
    order = np.argsort(shown, kind="stable")
    order = order[shown[order] < count]
    pixel = shown[order]
    rank = np.arange(len(order)) - np.searchsorted(pixel, pixel)
    places = np.full((rank.max(initial=0) + 1, count), len(shown))
    places[rank, pixel] = order
    return places
