"""The order of the tensors in onert's checkpoints, which name none of them.

It is the order in which onert walks a C++ ``unordered_map``, after its compiler has copied the
graph's operands from map to map and added some of its own. So this follows those steps, on a model
of libstdc++'s hash table. A test holds it to real onert on random graphs.
"""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

#: The numbers of buckets that the table goes through as it grows.
_SIZES = (13, 29, 59, 127, 257, 541, 1109, 2357, 5087, 10273, 20753, 42043, 85229, 172933, 351061)


class _Table:
    """A key goes in front of its bucket's others, and a new bucket in front of all."""

    def __init__(self, keys: Iterable[int] = ()) -> None:
        self._buckets: dict[int, list[int]] = {}
        self._count, self._size = 0, _SIZES[0]
        for key in keys:
            self.add(key)

    def add(self, key: int) -> None:
        self._count += 1
        keys = [key]
        if self._count > self._size:
            keys = [*self, key]
            self._buckets, self._size = {}, _SIZES[bisect_left(_SIZES, self._count)]
        for k in keys:
            self._buckets.setdefault(k % self._size, []).append(k)

    def __iter__(self) -> Iterator[int]:
        return (key for bucket in reversed(self._buckets.values()) for key in reversed(bucket))


class Use(NamedTuple):
    """A constant, as one operator's input. onert gives each operator a copy of its own."""

    operator: int
    tensor: int


def checkpoint_order(
    tensors: int,
    inputs: Sequence[Sequence[int]],
    outputs: Sequence[int],
    ends: tuple[int, int],
    constants: Collection[int],
) -> list[Use]:
    """``inputs`` and ``outputs`` are each operator's, and ``ends`` the model's input and output."""
    operators = _Table(range(len(inputs)))
    users: dict[int, list[int]] = {}
    for operator, given in enumerate(inputs):
        for tensor in dict.fromkeys(given):
            users.setdefault(tensor, []).append(operator)
    used = {*users, *outputs, *ends}
    loaded = [tensor for tensor in _Table(range(tensors)) if tensor in used]

    # The loss is one more operator, with two more operands: the labels and its value.
    operands, operators, labels = _Table(loaded), _Table(operators), tensors
    operands.add(labels)
    operands.add(labels + 1)
    operators.add(len(inputs))
    operands, fresh = _Table(operands), labels + 2

    uses: dict[int, Use] = {}
    for operator in _Table(operators):
        if operator == len(inputs):
            # The loss has no constants.
            continue
        for tensor in inputs[operator]:
            if tensor in constants and tensor not in uses:
                uses[tensor] = Use(operator, tensor)
                for other in _Table(users[tensor]):
                    if other != operator:
                        uses[fresh] = Use(other, tensor)
                        operands.add(fresh)
                        fresh += 1

    # Data crosses to and from the training backend through a copy of each end.
    outside = {ends[0], labels}
    for copy, end in enumerate([key for key in operands if key in (*ends, labels)], fresh):
        operands.add(copy)
        if end == ends[1]:
            outside.add(copy)
    backend = _Table(_Table(key for key in operands if key not in outside))
    return [uses[key] for key in _Table(key for key in backend if key in uses)]
