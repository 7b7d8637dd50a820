"""Where the form of a gradient through TensorFlow's control flow does not follow from what ran.

Its graphs give a gradient of zeros for a value that the run did not use. Zeros are not the same as
no gradient: they make a sparse gradient dense, and FTRL then rewrites every row.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from optree import tree_map

from impl.flow.structures import Nest
from impl.graph import kernels
from impl.graph.kernels import Kernel
from impl.graph.operand import computed
from impl.graph.tape import is_tracked
from impl.operands import IndexedSlices

_tie = Kernel(
    lambda x, *others: x, lambda g, x, *others: [g, *map(np.zeros_like, others)], takes_sparse=True
)


def tied(result: Nest, inputs: Iterable[Any]) -> Nest:
    """The same values, through which each of the inputs gets a gradient of zeros."""
    others = list({id(x): x for x in inputs if is_tracked(x)}.values())

    def tie(leaf: Any) -> Any:
        is_float = getattr(leaf, "dtype", None) is not None and leaf.dtype.kind == "f"
        return computed(_tie, [leaf, *others], leaf.dtype) if others and is_float else leaf

    return tree_map(tie, result)


def _only_dense(g: Any, x: Any) -> list[Any]:
    if isinstance(g, IndexedSlices):
        raise NotImplementedError(
            "a sparse gradient cannot pass a vectorized_map that only adds, negates or casts: "
            "apply those ops to the whole tensor"
        )
    return [g]


_guard = Kernel(lambda x: x, _only_dense, takes_sparse=True)


def guarded(result: Nest) -> Nest:
    """The result of ``vectorized_map``. TensorFlow makes it of ops on whole tensors, some of which
    keep a gradient sparse. A loop over the rows cannot, so it refuses such a gradient."""

    def keeps_sparse(row: Any) -> bool:
        kernel = row.function if is_tracked(row) else None
        if not isinstance(kernel, Kernel):
            return False
        return any(map(keeps_sparse, row.inputs)) if kernel.signs else kernel.indexes

    def guard(y: Any) -> Any:
        at_risk = is_tracked(y) and y.function is kernels.stack and keeps_sparse(y.inputs[0])
        return computed(_guard, [y], y.dtype) if at_risk else y

    return tree_map(guard, result)
