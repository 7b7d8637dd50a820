"""The graph's functions whose gradient is not simply autograd's."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from impl.errors import InvalidArgumentError, also
from impl.flow import arithmetic
from impl.flow.rehearsal import rehearsing
from impl.graph import autodiff
from impl.graph.autodiff import anp
from impl.operands import IndexedSlices


class Piece(NamedTuple):
    """A gradient that is 0 outside ``x[index]``."""

    index: Any
    values: Any


@dataclass(frozen=True)
class Kernel:
    function: Callable[..., Any]
    #: ``backward(g, *inputs)`` gives each input's gradient, at no more cost than the function's.
    backward: Callable[..., Sequence[Any]] | None = None
    #: Whether ``backward`` may be given a sparse ``g``.
    takes_sparse: bool = False
    passes_gradient: bool = True
    #: For each input, if its gradient is the result's own times a sign. That may stay sparse.
    signs: tuple[int, ...] = ()
    #: How it is linear in its floats: as a sum is, as a product is, or as a quotient is.
    linear: Literal["together", "in each", "in the first"] | None = None

    def __call__(self, *inputs: Any) -> Any:
        return self.function(*inputs)


def passes_gradient(function: Callable[..., Any]) -> bool:
    return not isinstance(function, Kernel) or function.passes_gradient


def read_by_gradient(function: Callable[..., Any], inputs: Sequence[Any], position: int) -> Any:
    """The inputs whose values it takes to compute the gradient of one of them."""
    kernel = function if isinstance(function, Kernel) else Kernel(function)
    if kernel.signs or kernel.linear == "together":
        return [x for x in inputs if x.dtype.kind != "f"]
    if kernel.linear == "in each" or (kernel.linear == "in the first" and position == 0):
        return [*inputs[:position], *inputs[position + 1 :]]
    return inputs


identity = Kernel(lambda x: x, signs=(1,))
negative = Kernel(operator.neg, signs=(-1,))
stop_gradient = Kernel(autodiff.plain, passes_gradient=False)
add = Kernel(operator.add, signs=(1, 1))
subtract = Kernel(operator.sub, signs=(1, -1))
floor_divide = Kernel(arithmetic.floor_of_quotient, passes_gradient=False)
stack = Kernel(lambda *rows: anp.stack(rows), lambda g, *rows: list(g), linear="together")
where = Kernel(autodiff.where, linear="together")


def _gather(params: Any, indices: Any) -> Any:
    if not params.ndim:
        raise InvalidArgumentError("params must have at least one axis")
    if rehearsing.get():
        return np.zeros((*indices.shape, *params.shape[1:]), params.dtype)
    outside = (indices < 0) | (indices >= len(params))
    if outside.any():
        index = np.extract(outside, indices)[0]
        raise InvalidArgumentError(f"indices has {index}, which is not in [0, {len(params)})")
    return params[indices]


def _gathered_rows(g: Any, params: Any, indices: Any) -> list[Any]:
    values = g.reshape(indices.size, *params.shape[1:])
    return [IndexedSlices(values, indices.reshape(-1), params.shape), None]


#: Its gradient is sparse, so an optimizer leaves the other rows alone.
gather = Kernel(_gather, _gathered_rows, linear="together")
#: Java's, whose gradient is dense.
dense_gather = Kernel(_gather, lambda g, params, indices: [Piece(indices, g), None])


def indexing(index_of: Callable[..., Any]) -> Kernel:
    """``x[index_of(*values)]``, for the inputs ``x`` and ``values``."""

    def take(x: Any, *values: Any) -> Any:
        try:
            return x[index_of(*values)]
        except IndexError as error:
            raise also(InvalidArgumentError, error) from None

    def backward(g: Any, x: Any, *values: Any) -> list[Any]:
        return [Piece(index_of(*values), g), *[None] * len(values)]

    return Kernel(take, backward, linear="together")


def casting(source: np.dtype[Any], target: np.dtype[Any]) -> Kernel:
    if source == target:
        return identity
    return Kernel(lambda x: anp.astype(x, target), passes_gradient=target.kind == "f", signs=(1,))


def _matmul(a: Any, b: Any) -> Any:
    if min(a.ndim, b.ndim) < 2:
        raise InvalidArgumentError(f"matmul takes matrices, not the shapes {a.shape} and {b.shape}")
    return anp.matmul(a, b)


matmul = Kernel(_matmul)


#: For Python's operators, where `impl.flow.arithmetic`'s own function will not do.
OPERATORS: dict[str, Callable[..., Any]] = {
    "add": add,
    "sub": subtract,
    "mul": Kernel(operator.mul, linear="in each"),
    "truediv": Kernel(operator.truediv, linear="in the first"),
    "floordiv": floor_divide,
    "pow": autodiff.power,
    "matmul": Kernel(anp.matmul, linear="in each"),
}
