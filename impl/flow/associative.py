"""All prefixes under an associative function, in about 2·log₂(n) calls on whole slices.

Blelloch, "Prefix Sums and Their Applications", 1990.
"""

from collections.abc import Callable

import numpy as np
from optree import tree_map

from impl.flow.structures import Nest, alike, length_of
from impl.operands import Array


def associative_scan(
    combine: Callable[[Nest, Nest], Nest], xs: Nest, axis: int, reverse: bool
) -> Nest:
    """Element k combines elements 0 to k, or with ``reverse``, the last down to k."""

    def cut(nest: Nest, *bounds: int | None) -> Nest:
        """Each leaf, sliced along the axis."""

        def cut_leaf(x: Array) -> Array:
            leading_axes = (slice(None),) * (axis % x.ndim)
            return x[(*leading_axes, slice(*bounds))]

        return tree_map(cut_leaf, nest)

    def combined(earlier: Nest, later: Nest) -> Nest:
        return alike(combine(earlier, later), later, "the function's result", "its input")

    def prefixes(nest: Nest, count: int) -> Nest:
        result = tree_map(lambda x: x.copy(), nest)
        if count > 1:
            odd = prefixes(combined(cut(nest, 0, -1, 2), cut(nest, 1, None, 2)), count // 2)
            tree_map(np.copyto, cut(result, 1, None, 2), odd)
        if count > 2:
            even = combined(cut(odd, (count - 1) // 2), cut(result, 2, None, 2))
            tree_map(np.copyto, cut(result, 2, None, 2), even)
        return result

    count = length_of(xs, "the input", axis)
    order = -1 if reverse else 1
    return cut(prefixes(cut(xs, None, None, order), count), None, None, order)
