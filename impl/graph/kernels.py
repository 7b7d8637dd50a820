"""The graph's functions whose gradient is not simply autograd's."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from impl.errors import InvalidArgumentError, also
from impl.flow import arithmetic
from impl.flow.arithmetic import DType
from impl.flow.rehearsal import rehearsing
from impl.graph import autodiff
from impl.graph.autodiff import Function, anp
from impl.operands import Array, IndexedSlices

#: Whatever NumPy takes between brackets.
Index: TypeAlias = Array | tuple[Any, ...]
#: How a function is linear in its floats: as a sum is, as a product is, or as a quotient is.
Linearity: TypeAlias = Literal["together", "in each", "in the first"]


class Piece(NamedTuple):
    """A gradient that is 0 outside ``x[selection]``."""

    selection: Index
    values: Array


#: What one use of a value adds to that value's gradient.
Contribution: TypeAlias = Array | IndexedSlices | Piece


@dataclass(frozen=True)
class Kernel:
    function: Function
    #: ``backward(g, *inputs)`` gives each input's gradient, at no more cost than the function's.
    backward: Callable[..., Sequence[Contribution | None]] | None = None
    #: Whether ``backward`` may be given a sparse ``g``.
    takes_sparse: bool = False
    passes_gradient: bool = True
    #: For each input, if its gradient is the result's own times a sign. That may stay sparse.
    signs: tuple[int, ...] = ()
    linear: Linearity | None = None

    def __call__(self, *inputs: Array) -> Array:
        return self.function(*inputs)


def passes_gradient(function: Function) -> bool:
    return not isinstance(function, Kernel) or function.passes_gradient


identity = Kernel(lambda x: x, signs=(1,))
negative = Kernel(operator.neg, signs=(-1,))
stop_gradient = Kernel(autodiff.plain, passes_gradient=False)
add = Kernel(operator.add, signs=(1, 1))
subtract = Kernel(operator.sub, signs=(1, -1))
floor_divide = Kernel(arithmetic.floor_of_quotient, passes_gradient=False)
stack = Kernel(lambda *rows: anp.stack(rows), lambda g, *rows: list(g), linear="together")
where = Kernel(autodiff.where, linear="together")


def _gather(params: Array, indices: Array) -> Array:
    if not params.ndim:
        raise InvalidArgumentError("params must have at least one axis")
    if rehearsing.get():
        return np.zeros((*indices.shape, *params.shape[1:]), params.dtype)
    outside = (indices < 0) | (indices >= len(params))
    if outside.any():
        index = np.extract(outside, indices)[0]
        raise InvalidArgumentError(f"indices has {index}, which is not in [0, {len(params)})")
    return params[indices]


def _gathered_rows(g: Array, params: Array, indices: Array) -> list[IndexedSlices | None]:
    values = g.reshape(indices.size, *params.shape[1:])
    return [IndexedSlices(values, indices.reshape(-1), params.shape), None]


#: Its gradient is sparse, so an optimizer leaves the other rows alone.
gather = Kernel(_gather, _gathered_rows, linear="together")
#: Java's, whose gradient is dense.
dense_gather = Kernel(_gather, lambda g, params, indices: [Piece(indices, g), None])


def indexing(index_of: Callable[..., Index]) -> Kernel:
    """``x[index_of(*values)]``, for the inputs ``x`` and ``values``."""

    def take(x: Array, *values: Array) -> Array:
        try:
            return x[index_of(*values)]
        except IndexError as error:
            raise also(InvalidArgumentError, error) from None

    def backward(g: Array, x: Array, *values: Array) -> list[Piece | None]:
        return [Piece(index_of(*values), g), *(None for _ in values)]

    return Kernel(take, backward, linear="together")


def casting(source: DType, target: DType) -> Kernel:
    if source == target:
        return identity
    return Kernel(lambda x: anp.astype(x, target), passes_gradient=target.kind == "f", signs=(1,))


def _matmul(a: Array, b: Array) -> Array:
    if min(a.ndim, b.ndim) < 2:
        raise InvalidArgumentError(f"matmul takes matrices, not the shapes {a.shape} and {b.shape}")
    product: Array = anp.matmul(a, b)
    return product


matmul = Kernel(_matmul)


#: For Python's operators, where `impl.flow.arithmetic`'s own function will not do.
OPERATORS: dict[str, Function] = {
    "add": add,
    "sub": subtract,
    "mul": Kernel(operator.mul, linear="in each"),
    "truediv": Kernel(operator.truediv, linear="in the first"),
    "floordiv": floor_divide,
    "pow": autodiff.power,
    "matmul": Kernel(anp.matmul, linear="in each"),
}
