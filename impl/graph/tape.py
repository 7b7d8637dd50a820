"""Values that record how they were computed. `impl.graph.backward` follows that record.

Only what has run is on the record, so branches and loops need no gradients of their own.
"""

from collections.abc import Callable, Iterable
from itertools import count
from typing import Any, Protocol, TypeGuard, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from impl.flow.arithmetic import DType
from impl.graph import kernels
from impl.graph.autodiff import Function
from impl.graph.operand import Operand, called
from impl.operands import Array


class Numbered(Protocol):
    serial: int


T = TypeVar("T")
N = TypeVar("N", bound=Numbered)
K = TypeVar("K", bound="Tensor")

#: Numbers operands as they are made, which puts each after its inputs.
serials = count()


def reached(ends: Iterable[N], inputs: Callable[[N], Iterable[N]]) -> list[N]:
    """The ends and all that they come from, in the order of creation. It does not recurse."""
    found: dict[int, N] = {}
    stack = list(ends)
    while stack:
        item = stack.pop()
        if id(item) not in found:
            found[id(item)] = item
            stack += inputs(item)
    return sorted(found.values(), key=lambda item: item.serial)


class Tensor(Operand):
    RANK = 1

    def __init__(
        self,
        array: ArrayLike,
        source: Array | None = None,
        function: Function | None = None,
        inputs: tuple[object, ...] = (),
    ) -> None:
        self.array = np.asarray(array)
        #: For a variable's value, the variable's own array.
        self.source = source
        self.function = function
        #: Other tensors, and arrays.
        self.inputs: tuple[Any, ...] = inputs
        self.serial = next(serials)
        self.dtype, self.shape = self.array.dtype, self.array.shape

    def _result(self, function: Function, inputs: tuple[object, ...], dtype: DType) -> "Tensor":
        return result_of(type(self), function, inputs, dtype, record=True)

    @property
    def tracked(self) -> bool:
        return self.source is not None or self.function is not None

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self.array, dtype, copy=copy)

    def __bool__(self) -> bool:
        return bool(self.array)


def result_of(
    kind: type[K], function: Function, inputs: tuple[object, ...], dtype: DType, record: bool
) -> K:
    """``function`` of the inputs' values. With ``record``, it records how it was computed."""
    array = called(function, [array_of(x) for x in inputs])
    # Nothing is kept of a value that no gradient can pass, so that a long loop does not grow.
    passes_gradient = record and dtype.kind == "f" and kernels.passes_gradient(function)
    if passes_gradient and any(map(is_tracked, inputs)):
        return kind(array, None, function, inputs)
    return kind(array)


def array_of(value: Tensor | T) -> Array | T:
    return value.array if isinstance(value, Tensor) else value


def is_tracked(value: object) -> TypeGuard[Tensor]:
    return isinstance(value, Tensor) and value.tracked


def history(loss: object, since: int = 0) -> list[Tensor]:
    """What the loss was computed from. A result from before the serial ``since`` is a constant."""

    def recent(values: Iterable[object]) -> list[Tensor]:
        return [x for x in values if is_tracked(x) and (x.serial >= since or x.source is not None)]

    return reached(recent([loss]), lambda tensor: recent(tensor.inputs))


class Reads:
    """The variables' values on a record. Each is the variable's own array until that is written."""

    def __init__(self) -> None:
        self.tensors: dict[int, Tensor] = {}

    def of(self, array: Array, kind: type[Tensor] = Tensor) -> Tensor:
        if id(array) not in self.tensors:
            self.tensors[id(array)] = kind(array, array)
        return self.tensors[id(array)]

    def before_writing(self, array: Array) -> None:
        tensor = self.tensors.pop(id(array), None)
        if tensor is not None and tensor.array is array:
            tensor.array = array.copy()

    def before_a_step(self) -> None:
        """An optimizer may write to any of them."""
        for tensor in self.tensors.values():
            tensor.array = tensor.array.copy()
        self.tensors.clear()
