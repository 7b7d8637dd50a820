"""A branch for each element of an array."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike
from optree import tree_leaves, tree_map

from impl.flow.branches import selector
from impl.flow.errors import LengthError, ShapeError, callable_body
from impl.flow.structures import Nest, alike
from impl.operands import Array


def batched_switch(
    index: ArrayLike, branches: Sequence[Callable[..., Nest]], *operands: Nest
) -> Nest:
    """Row i of the result is ``branches[index[i]]`` of row i of the operands.

    Each branch is called once, with its own rows only, and not at all if it has none. So it cannot
    spoil other rows with a NaN or a warning. ``index`` may have any shape that the operands'
    shapes begin with. An index out of range takes the last branch, as in TensorFlow and Paddle.
    """
    chosen = selector("index", np.asarray(index), "iu")
    calls = [callable_body(f"branches[{k}]", branch) for k, branch in enumerate(branches)]
    if not calls:
        raise ValueError("branches is empty")
    operands = tree_map(np.asarray, operands)
    for leaf in tree_leaves(operands):
        if leaf.shape[: chosen.ndim] != chosen.shape:
            raise LengthError(
                f"an operand has shape {leaf.shape}, which does not begin with {chosen.shape}"
            )
    flat = tree_map(lambda x: x.reshape(chosen.size, *x.shape[chosen.ndim :]), operands)
    keys = chosen.reshape(-1)
    last = len(calls) - 1
    result = None
    for k, call in enumerate(calls):
        rows = np.flatnonzero(keys == k if k < last else (keys < 0) | (keys >= last))
        # With no rows at all, the last branch still has to say what a result looks like.
        if len(rows) or (k == last and result is None):
            result = _scattered(call, flat, rows, result, len(keys), f"branch {k}'s result")
    return tree_map(lambda y: y.reshape((*chosen.shape, *y.shape[1:])), result)


def _scattered(
    call: Callable[..., Nest], operands: Nest, rows: Array, result: Nest, count: int, name: str
) -> Nest:
    own = tree_map(np.asarray, call(*tree_map(lambda x: x.take(rows, axis=0), operands)))
    for leaf in tree_leaves(own):
        if leaf.shape[:1] != rows.shape:
            raise ShapeError(f"{name} has shape {leaf.shape}, but it was given {len(rows)} rows")
    if result is None:
        result = tree_map(lambda y: np.empty((count, *y.shape[1:]), y.dtype), own)
    ours, theirs = (tree_map(lambda y: y[:0], x) for x in (own, result))
    alike(ours, theirs, name, "an earlier branch's")
    tree_map(lambda whole, part: whole.__setitem__(rows, part), result, own)
    return result


def batched_cond(
    pred: ArrayLike, true_fn: Callable[..., Nest], false_fn: Callable[..., Nest], *operands: Nest
) -> Nest:
    """As `batched_switch`, for an array of predicates."""
    branches = [callable_body("false_fn", false_fn), callable_body("true_fn", true_fn)]
    return batched_switch(
        selector("pred", np.asarray(pred), "b").view(np.uint8), branches, *operands
    )
