"""All prefixes under an associative function, in about 2·log₂(n) calls on whole slices.

Blelloch, "Prefix Sums and Their Applications", 1990.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from optree import tree_flatten, tree_leaves

from impl.flow.structures import Nest, alike, length_of
from impl.operands import Array

Leaves: TypeAlias = list[Array]

_ODD = slice(1, None, 2)
#: The even positions that have an odd one after them, and those that have one before them.
_BEFORE_ODD, _AFTER_ODD = slice(0, -1, 2), slice(2, None, 2)
_BACKWARDS = slice(None, None, -1)


def associative_scan(
    combine: Callable[[Nest, Nest], Nest], xs: Nest, axis: int, reverse: bool
) -> Nest:
    """Element k combines elements 0 to k, or with ``reverse``, the last down to k."""
    length = length_of(xs, "the input", axis)
    inputs, structure = tree_flatten(xs)
    leading_axes = [(slice(None),) * (axis % x.ndim) for x in inputs]

    def cut(leaves: Leaves, part: slice) -> Leaves:
        """Each leaf, sliced along the axis."""
        return [x[(*axes, part)] for x, axes in zip(leaves, leading_axes, strict=True)]

    def write(leaves: Leaves, part: slice, values: Leaves) -> None:
        for x, axes, value in zip(leaves, leading_axes, values, strict=True):
            np.copyto(np.asarray(x)[(*axes, part)], np.asarray(value))

    def combined(earlier: Leaves, later: Leaves) -> Leaves:
        a, b = structure.unflatten(earlier), structure.unflatten(later)
        leaves: Leaves = tree_leaves(alike(combine(a, b), b, "the function's result", "its input"))
        return leaves

    def prefixes(leaves: Leaves, count: int) -> Leaves:
        """Scans the combined pairs to get the odd positions, and fills in the even ones."""
        result = [x.copy() for x in leaves]
        if count > 1:
            pairs = combined(cut(leaves, _BEFORE_ODD), cut(leaves, _ODD))
            odd = prefixes(pairs, count // 2)
            write(result, _ODD, odd)
        if count > 2:
            even = combined(cut(odd, slice((count - 1) // 2)), cut(result, _AFTER_ODD))
            write(result, _AFTER_ODD, even)
        return result

    if not reverse:
        return structure.unflatten(prefixes(inputs, length))
    return structure.unflatten(cut(prefixes(cut(inputs, _BACKWARDS), length), _BACKWARDS))
