"""Makes a gradient through control flow dense or sparse wherever TensorFlow's is.

TensorFlow's graphs give a gradient of zeros for a value that the run did not use. Zeros differ from
no gradient: they make a sparse gradient dense, and FTRL then rewrites every row.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from optree import tree_leaves, tree_map

from impl.flow.structures import Nest
from impl.graph import kernels
from impl.graph.autodiff import anp
from impl.graph.kernels import Kernel
from impl.graph.operand import Operand, computed
from impl.graph.tape import is_tracked
from impl.operands import Array

_tie = Kernel(
    lambda x, *others: x, lambda g, x, *others: [g, *map(np.zeros_like, others)], takes_sparse=True
)


def tied(result: Nest, inputs: Iterable[object]) -> Nest:
    """The same values, through which each of the inputs gets a gradient of zeros."""
    others = list({id(x): x for x in inputs if is_tracked(x)}.values())

    def tie(leaf: object) -> object:
        dtype = getattr(leaf, "dtype", None)
        if dtype is None:
            return leaf
        return computed(_tie, [leaf, *others], dtype) if others and dtype.kind == "f" else leaf

    return tree_map(tie, result)


def as_whole_tensors(result: Nest, elements: Sequence[Nest], inputs: Nest) -> Nest:
    """The result of ``vectorized_map`` in a graph, with the gradient that TensorFlow gives it.

    TensorFlow applies the body's ops to whole tensors, and those that only add, negate or cast
    keep a gradient sparse. So these are applied again here, to the stacked rows.
    """
    rows_of_inputs = zip(*map(tree_leaves, elements), strict=True)
    wholes: dict[tuple[int, ...], Operand | Array] = {
        tuple(map(id, rows)): x for rows, x in zip(rows_of_inputs, tree_leaves(inputs), strict=True)
    }

    def lifted(rows: Sequence[Any]) -> Operand | Array:
        first = rows[0]
        key = tuple(map(id, rows))
        if key in wholes:
            return wholes[key]
        kernel = first.function if is_tracked(first) else None
        is_shared = all(is_tracked(row) and row.function is kernel for row in rows)
        if not (isinstance(kernel, Kernel) and kernel.signs and is_shared):
            return computed(kernels.stack, rows, first.dtype)
        columns = zip(*(row.inputs for row in rows), strict=True)
        operands = [_with_rank(lifted(column), 1 + len(first.shape)) for column in columns]
        return computed(kernel, operands, first.dtype)

    def whole(y: object) -> object:
        return lifted(y.inputs) if is_tracked(y) and y.function is kernels.stack else y

    return tree_map(whole, result)


def _with_rank(x: Operand | Array, rank: int) -> Operand | Array:
    """With new axes after its first, so that its rows broadcast as they did alone."""
    if len(x.shape) == rank:
        return x
    new_axes = (1,) * (rank - len(x.shape))
    shape = (x.shape[0], *new_axes, *x.shape[1:])
    return computed(lambda x: anp.reshape(x, shape), [x], x.dtype)
