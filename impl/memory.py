"""Works out which memory an array covers, for slots, locks and the check for overlap."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, MutableMapping, Sequence
from itertools import combinations
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.lib.array_utils import byte_bounds

from impl.operands import Array, Parameter, held_array

T = TypeVar("T")

#: Up to this many arrays, trying each pair is quicker than finding their bounds.
_FEW = 4


class _Span(NamedTuple):
    """A range of bytes, and the position of the array that lies in it."""

    start: int
    end: int
    position: int


def overlapping(arrays: Sequence[Array]) -> Iterator[tuple[int, int]]:
    """The pairs of positions, lower first, whose arrays share an element."""
    if _have_owners_of_their_own(arrays):
        return
    if len(arrays) <= _FEW:
        pairs = combinations(range(len(arrays)), 2)
        yield from ((i, j) for i, j in pairs if np.shares_memory(arrays[i], arrays[j]))
        return
    spans = [_Span(*byte_bounds(array), i) for i, array in enumerate(arrays) if array.size]
    for cluster in _clusters(spans):
        # Views that interleave, such as the columns of a matrix, all have nearly the same bounds.
        for candidates in _clusters(_within_a_period(cluster, arrays)):
            bounds = [_Span(*byte_bounds(arrays[i]), i) for _, _, i in candidates]
            for i, j in _meeting(bounds):
                if np.shares_memory(arrays[i], arrays[j]):
                    yield min(i, j), max(i, j)


def _have_owners_of_their_own(arrays: Sequence[Array]) -> bool:
    """Whether each is, or is a view of, another array that NumPy allocated."""
    owners = [array if array.base is None else array.base for array in arrays]
    for owner in owners:
        if type(owner) is not np.ndarray or not owner.flags.owndata:
            return False
    return len({*map(id, owners)}) == len(owners)


def _clusters(spans: list[_Span]) -> Iterator[list[_Span]]:
    """The groups of two or more spans that are connected by overlaps."""
    cluster: list[_Span] = []
    end = 0
    for span in sorted(spans):
        if span.start >= end:
            if len(cluster) > 1:
                yield cluster
            cluster = []
        cluster.append(span)
        end = max(end, span.end)
    if len(cluster) > 1:
        yield cluster


def _meeting(spans: list[_Span]) -> Iterator[tuple[int, int]]:
    """The positions of each pair of spans that share a byte."""
    reaching: list[_Span] = []
    for span in sorted(spans):
        reaching = [earlier for earlier in reaching if earlier.end > span.start]
        for earlier in reaching:
            yield earlier.position, span.position
        reaching.append(span)


def _within_a_period(cluster: list[_Span], arrays: Sequence[Array]) -> list[_Span]:
    """Where each array's bytes lie, modulo the distance at which all of them repeat."""
    widths, distances = [], []
    for span in cluster:
        array = arrays[span.position]
        runs = _runs(array)
        is_packed = bool(runs) and runs[0][0] == array.itemsize
        widths.append(array.itemsize * runs.pop(0)[1] if is_packed else array.itemsize)
        distances += [distance for distance, _ in runs]
    period = math.gcd(*distances)
    if not period:
        return cluster
    folded = []
    for span, width in zip(cluster, widths, strict=True):
        start = (span.start - cluster[0].start) % period
        if start + width > period:
            start, width = 0, period
        folded.append(_Span(start, start + width, span.position))
    return folded


def refuse_overlap(arrays: Sequence[Array], label: Callable[[int], str]) -> None:
    """``label`` says what the error calls the array at a position."""
    for first, second in overlapping(arrays):
        raise ValueError(f"{label(first)} and {label(second)} overlap in memory")


def _axes(array: Array) -> list[tuple[int, int]]:
    """Each axis that is longer than 1, as (stride in bytes, length), innermost first."""
    return sorted((abs(s), n) for s, n in zip(array.strides, array.shape, strict=True) if n > 1)


def repeats_elements(array: Array) -> bool:
    """Whether two positions of the array are one element, as in a broadcast view."""
    if array.flags.forc:
        return False
    extent = array.itemsize
    for stride, length in _axes(array):
        if stride < extent:
            # The axes do not nest, which only hand-made strides bring about: count to be sure.
            offsets = sum(np.ix_(*(np.arange(n) * s for s, n in _axes(array))))
            return bool((np.diff(np.sort(offsets, axis=None)) < array.itemsize).any())
        extent += stride * (length - 1)
    return False


def _runs(array: Array) -> list[tuple[int, int]]:
    """As `_axes`, with each axis that continues the one before it merged into that one."""
    runs: list[tuple[int, int]] = []
    for stride, length in _axes(array):
        if runs and stride == runs[-1][0] * runs[-1][1]:
            runs[-1] = (runs[-1][0], runs[-1][1] * length)
        else:
            runs.append((stride, length))
    return runs


def footprint(array: Array) -> Hashable:
    """Equal for two views of the same elements, whatever their shapes and order."""
    if not array.size:
        return id(array)
    return byte_bounds(array)[0], array.dtype, *_runs(array)


def _flipped_like(array: Array, model: Array) -> Array:
    index: Any = (*(slice(None, None, -1 if stride < 0 else 1) for stride in model.strides), ...)
    flipped: Array = array[index]
    return flipped


def _outermost_first(array: Array) -> Array:
    return np.argsort(-np.abs(array.strides), kind="stable")


def _laid_out_like(flat: Array, model: Array) -> Array:
    """``flat`` in the model's shape, with its elements in the model's order in memory."""
    axes = _outermost_first(model)
    shaped = flat.reshape([model.shape[axis] for axis in axes]).transpose(np.argsort(axes))
    return _flipped_like(shaped, model)


def slot_for(parameter: Array, fill: float) -> Array:
    """A new slot, laid out like the parameter so that one loop runs straight through both."""
    if parameter.flags.c_contiguous:
        return np.full(parameter.shape, fill, parameter.dtype)
    return _laid_out_like(np.full(parameter.size, fill, parameter.dtype), parameter)


def seen_as(slot: Array, owner: Array, view: Array) -> Array:
    """The slot that `slot_for` made for ``owner``, lined up with another view of its elements."""
    if (view.shape, view.strides) == (owner.shape, owner.strides):
        return slot
    in_order = _flipped_like(slot, owner).transpose(_outermost_first(owner))
    return _laid_out_like(in_order.reshape(-1), view)


class ByMemory(MutableMapping[Parameter, T], Generic[T]):
    """A mapping from parameters in which every view of the same elements is the same key.

    It keeps the first view, the **owner**, alive, so that no later array can be given its address.
    """

    def __init__(self, items: Iterable[tuple[Parameter, T]] = ()) -> None:
        self._items: dict[Hashable, tuple[Array, T]] = {}
        #: The same by each owner's ``id``, as a footprint takes microseconds to work out.
        self._by_id: dict[int, tuple[Array, T]] = {}
        #: How often a key has been set or deleted.
        self.changes = 0
        for parameter, value in items:
            self[parameter] = value

    def _key(self, parameter: Parameter) -> Hashable:
        return footprint(held_array(parameter, "the key"))

    def find(self, parameter: Parameter) -> tuple[Array, T] | None:
        """The owner of these elements, and its value."""
        return self._by_id.get(id(parameter)) or self._items.get(self._key(parameter))

    def owners(self) -> list[Array]:
        return [owner for owner, _ in self._items.values()]

    def __contains__(self, parameter: Any) -> bool:
        return self.find(parameter) is not None

    def __getitem__(self, parameter: Parameter) -> T:
        found = self.find(parameter)
        if found is None:
            raise KeyError("no state is kept for this parameter")
        return found[1]

    def __setitem__(self, parameter: Parameter, value: T) -> None:
        key = self._key(parameter)
        owner = self._items[key][0] if key in self._items else held_array(parameter, "the key")
        self.changes += 1
        # In this order, an interrupt leaves the two in agreement.
        self._by_id.pop(id(owner), None)
        self._items[key] = owner, value
        self._by_id[id(owner)] = owner, value

    def __delitem__(self, parameter: Parameter) -> None:
        key = self._key(parameter)
        self.changes += 1
        self._by_id.pop(id(self._items[key][0]), None)
        del self._items[key]

    def clear(self) -> None:
        self.changes += 1
        self._by_id, self._items = {}, {}

    def __iter__(self) -> Iterator[Array]:
        return iter(self.owners())

    def __len__(self) -> int:
        return len(self._items)

    def __reduce__(self) -> tuple[object, ...]:
        # A copy's arrays have other addresses, so its keys are worked out anew.
        return type(self), (list(self._items.values()),)
