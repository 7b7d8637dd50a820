"""Values that remember how they came about. `impl.graph.backward` follows that record.

Only what has run is on the record, so branches and loops need no gradients of their own.
"""

from collections.abc import Callable, Iterable
from itertools import count
from typing import Any, TypeVar

import numpy as np

from impl.graph import kernels
from impl.graph.operand import Operand, called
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

    def _records(self) -> bool:
        return True

    def _result(self, function: Callable[..., Any], inputs: tuple[Any, ...], dtype: Any) -> Any:
        array = called(function, [array_of(x) for x in inputs])
        # Nothing is kept of a value that no gradient can pass, so that a long loop does not grow.
        passes = dtype.kind == "f" and kernels.passes_gradient(function) and self._records()
        if passes and any(map(is_tracked, inputs)):
            return type(self)(array, None, function, inputs)
        return type(self)(array)

    @property
    def tracked(self) -> bool:
        return self.source is not None or self.function is not None

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.array, dtype, copy=copy)

    def __bool__(self) -> bool:
        return bool(self.array)


def array_of(value: Any) -> Any:
    return value.array if isinstance(value, Tensor) else value


def is_tracked(value: Any) -> bool:
    return isinstance(value, Tensor) and value.tracked


def history(loss: Any, since: int = 0) -> list[Tensor]:
    """What the loss was computed from. A result from before the serial ``since`` is a constant."""

    def recent(values: Iterable[Any]) -> list[Tensor]:
        return [x for x in values if is_tracked(x) and (x.serial >= since or x.source is not None)]

    return reached(recent([loss]), lambda tensor: recent(tensor.inputs))


class Reads:
    """The variables' values on a record. Each is the variable's own array until that is written."""

    def __init__(self) -> None:
        self.tensors: dict[int, Tensor] = {}

    def of(self, array: Array, kind: type[Tensor] = Tensor) -> Any:
        if id(array) not in self.tensors:
            self.tensors[id(array)] = kind(array, array)
        return self.tensors[id(array)]

    def before_writing(self, array: Array) -> None:
        if (tensor := self.tensors.pop(id(array), None)) is not None and tensor.array is array:
            tensor.array = array.copy()

    def before_a_step(self) -> None:
        """An optimizer may write to any of them."""
        for tensor in self.tensors.values():
            tensor.array = tensor.array.copy()
        self.tensors.clear()
