"""Which memory an array covers. Slots, locks and the ban on overlap all go by that."""

from collections.abc import Callable, Hashable, Iterable, Iterator, MutableMapping, Sequence
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.lib.array_utils import byte_bounds

from impl.operands import Array, Parameter, in_place_array

T = TypeVar("T")


def overlapping(arrays: Sequence[Array]) -> Iterator[tuple[int, int]]:
    """The pairs of positions, lower first, whose arrays share an element."""
    spans = sorted((*byte_bounds(array), i) for i, array in enumerate(arrays) if array.size)
    reaching: list[tuple[int, int]] = []
    for start, end, i in spans:
        reaching = [(far, j) for far, j in reaching if far > start]
        for _, j in reaching:
            # Bounds alone would refuse views that interleave, such as two columns of a matrix.
            if np.shares_memory(arrays[i], arrays[j]):
                yield min(i, j), max(i, j)
        reaching.append((end, i))


def refuse_overlap(arrays: Sequence[Array], label: Callable[[int], str]) -> None:
    """``label`` says what the error calls the array at a position."""
    for first, second in overlapping(arrays):
        raise ValueError(f"{label(first)} and {label(second)} overlap in memory")


def _axes(array: Array) -> list[tuple[int, int]]:
    """Each axis that has a step, as (distance in bytes, length), innermost first."""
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


def footprint(array: Array) -> Hashable:
    """Equal for two views of the same elements, whatever their shapes and order."""
    if not array.size:
        return id(array)
    runs: list[tuple[int, int]] = []
    for stride, length in _axes(array):
        if runs and stride == runs[-1][0] * runs[-1][1]:
            runs[-1] = (runs[-1][0], runs[-1][1] * length)
        else:
            runs.append((stride, length))
    return byte_bounds(array)[0], array.dtype, *runs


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

    It keeps the first view alive, so that no later array can be given its address.
    """

    def __init__(self, items: Iterable[tuple[Parameter, T]] = ()) -> None:
        self._owners: dict[Hashable, Array] = {}
        #: Values by the ``id`` of their first view, for look-ups in a step's inner loop.
        self.by_id: dict[int, T] = {}
        for parameter, value in items:
            self[parameter] = value

    def owner(self, parameter: Parameter) -> Array | None:
        """The view under which these elements were first stored."""
        return self._owners.get(footprint(in_place_array(parameter, "the key")))

    def values(self) -> Any:
        return self.by_id.values()

    def owners(self) -> list[Array]:
        return list(self._owners.values())

    def __contains__(self, parameter: Any) -> bool:
        return self.owner(parameter) is not None

    def __getitem__(self, parameter: Parameter) -> T:
        owner = self.owner(parameter)
        if owner is None:
            raise KeyError("no state is kept for this parameter")
        return self.by_id[id(owner)]

    def __setitem__(self, parameter: Parameter, value: T) -> None:
        array = in_place_array(parameter, "the key")
        self.by_id[id(self._owners.setdefault(footprint(array), array))] = value

    def __delitem__(self, parameter: Parameter) -> None:
        del self.by_id[id(self._owners.pop(footprint(in_place_array(parameter, "the key"))))]

    def __iter__(self) -> Iterator[Array]:
        return iter(self._owners.values())

    def __len__(self) -> int:
        return len(self._owners)

    def __reduce__(self) -> tuple[Any, ...]:
        # A copy's arrays have other addresses, so its keys are worked out anew.
        return type(self), (list(self.items()),)
