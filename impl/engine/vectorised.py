"""The NumPy backend: a rule's update, called on whole arrays."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from impl.engine import subnormals
from impl.engine.batch import Batch
from impl.engine.checks import Tensor, checked
from impl.engine.heap import reuse_freed_memory
from impl.engine.rule import Rule, Step, as_update
from impl.operands import Array, DType, computed_in, widened

_Prepared = list[tuple[Rule, Array]]


@dataclass
class _Piece:
    """A dense tensor, or some distinct rows of a sparse one."""

    rules: _Prepared
    state: list[Array]
    where: Any
    grad: Array
    #: The new values, kept while they are written, so that an interrupted write can be redone.
    new: list[Array] | None = None


def plan(batches: Sequence[Batch]) -> Callable[[], None]:
    return plan_checked(batches, checked(batches))


def plan_checked(batches: Sequence[Batch], operands: list[list[Tensor]]) -> Callable[[], None]:
    reuse_freed_memory()
    pieces: deque[_Piece] = deque()
    for batch, tensors in zip(batches, operands, strict=True):
        rules = _prepared(batch.step, tensors[0].grad.dtype) if tensors else []
        for tensor in tensors:
            if tensor.rows is None:
                pieces.append(_Piece(rules, tensor.state, ..., tensor.grad))
            else:
                for turn in _turns(tensor.rows):
                    pieces.append(_Piece(rules, tensor.state, tensor.rows[turn], tensor.grad[turn]))

    return partial(_take, pieces)


@np.errstate(all="ignore")
def _take(pieces: deque[_Piece]) -> None:
    while pieces:
        piece = pieces[0]
        if piece.new is None:
            piece.new, _ = _updated(piece.rules, piece.state, piece.where, piece.grad)
        for array, value in zip(piece.state, piece.new, strict=True):
            array[piece.where] = value
        pieces.popleft()


def gradient_after(step: Step, w: Array, g: Array, *slots: Array) -> Array:
    """The gradient after some modifiers have been applied. No array is written."""
    with np.errstate(all="ignore"):
        return _updated(_prepared(step, g.dtype), [w, *slots], ..., g)[1] if step else g


def _prepared(step: Step, dtype: DType) -> _Prepared:
    with np.errstate(over="ignore"):
        return [(rule, np.array(rule.prepared(hyper), computed_in(dtype))) for rule, hyper in step]


def _updated(
    rules: _Prepared, state: list[Array], where: Any, g: Array
) -> tuple[list[Array], Array]:
    old, g = [widened(array[where]) for array in state], widened(g)
    new = old.copy()
    first, gives_updates = 1, any(rule is as_update for rule, _ in rules)
    for rule, coefficients in rules:
        slots = slice(first, first + len(rule.slots))
        from_zero = gives_updates and not rule.modifies
        w, *rest = rule.update(
            np.zeros_like(g) if from_zero else new[0], g, *new[slots], *coefficients
        )
        if subnormals.are_flushed(rule, state[0].dtype) and not g.all():
            epsilon = dict(zip(rule.coefficients, coefficients, strict=True)).get("epsilon", 1.0)
            old_w = w if from_zero else new[0]
            least = subnormals.limit(g, old_w, w, epsilon, np.finfo(w.dtype).smallest_normal)
            rest = [subnormals.flushed(slot, least) for slot in rest]
        if from_zero:
            g = w
        elif rule.modifies:
            new[0], g = w, rest.pop(0)
        else:
            new[0] = w
        new[slots] = rest
        first = slots.stop
    # A rule may return one of its inputs as another slot, and the writes will change those.
    inputs = {*map(id, old)}
    return [x.copy() if id(x) in inputs else x for x in new], g


def _turns(rows: Array) -> Iterator[Any]:
    """Positions in ``rows``: those of every row's first occurrence, then of its second, ..."""
    order = np.argsort(rows, kind="stable")
    ordered = rows[order]
    occurrence = np.arange(len(rows)) - np.searchsorted(ordered, ordered)
    by_turn = order[np.argsort(occurrence, kind="stable")]
    yield from np.split(by_turn, np.cumsum(np.bincount(occurrence))[:-1])
