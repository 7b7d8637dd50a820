"""Values that remember how they came about, and the gradients along that record.

Only what has run is on the record, so branches and loops need no gradients of their own.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import count
from typing import Any, TypeVar

import numpy as np

from impl.graph.autodiff import value_and_gradients
from impl.graph.operand import Operand
from impl.operands import Array

T = TypeVar("T")

#: Numbers operands as they are made, which puts each after its inputs.
serials = count()


def reached(ends: Iterable[T], inputs: Callable[[T], Iterable[T]]) -> list[T]:
    """The ends and all that they come from, in the order of their making. It does not recurse."""
    found: dict[int, Any] = {}
    stack = list(ends)
    while stack:
        if id(item := stack.pop()) not in found:
            found[id(item)] = item
            stack += inputs(item)
    return sorted(found.values(), key=lambda item: item.serial)


class Tensor(Operand):
    RANK = 1

    def __init__(
        self,
        array: Any,
        source: Array | None = None,
        function: Callable[..., Any] | None = None,
        inputs: tuple[Any, ...] = (),
    ) -> None:
        self.array = np.asarray(array)
        #: For a variable's value, the variable's own array.
        self.source = source
        self.function, self.inputs, self.serial = function, inputs, next(serials)
        self.dtype, self.shape = self.array.dtype, self.array.shape

    @classmethod
    def _made(cls, array: Any, function: Any, inputs: tuple[Any, ...]) -> "Tensor":
        return cls(array, None, function, inputs)

    def _result(self, function: Callable[..., Any], inputs: tuple[Any, ...], dtype: Any) -> Any:
        with np.errstate(all="ignore"):
            array = function(*(x.array if isinstance(x, Tensor) else x for x in inputs))
        # Nothing is kept of a value that no gradient can pass, so that a long loop does not grow.
        tracked = dtype.kind == "f" and any(isinstance(x, Tensor) and x.tracked for x in inputs)
        return self._made(array, *((function, inputs) if tracked else (None, ())))

    @property
    def tracked(self) -> bool:
        return self.source is not None or self.function is not None

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.array, dtype, copy=copy)

    def __bool__(self) -> bool:
        return bool(self.array)


def history(loss: Any) -> list[Tensor]:
    def inputs(tensor: Tensor) -> list[Tensor]:
        return [x for x in tensor.inputs if isinstance(x, Tensor) and x.tracked]

    return reached([loss], inputs) if isinstance(loss, Tensor) else []


def gradients(loss: Any, sources: Sequence[Array], seed: Any = 1) -> list[Array | None]:
    """Of the sum of ``loss``, for each variable's array; None for one that it does not depend
    on."""
    record, positions = history(loss), {id(array): i for i, array in enumerate(sources)}
    reads = [tensor for tensor in record if id(tensor.source) in positions]

    def replay(*arrays: Any) -> Any:
        values = dict(zip(map(id, reads), arrays, strict=True))
        for tensor in record:
            if tensor.function and any(id(x) in values for x in tensor.inputs):
                given = (values.get(id(x), getattr(x, "array", x)) for x in tensor.inputs)
                values[id(tensor)] = tensor.function(*given)
        return values[id(loss)]

    totals: list[Array | None] = [None] * len(sources)
    found = value_and_gradients(replay, [x.array for x in reads], seed)[1] if reads else []
    for read, gradient in zip(reads, found, strict=True):
        if gradient is not None:
            i = positions[id(read.source)]
            totals[i] = gradient if (earlier := totals[i]) is None else earlier + gradient
    return totals
