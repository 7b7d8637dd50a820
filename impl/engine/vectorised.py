"""The NumPy backend: a rule's update, called on whole arrays."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from impl.engine.batch import Batch
from impl.engine.checks import checked
from impl.engine.rule import Rule
from impl.operands import Array

_Stages = list[tuple[Rule, Array]]


@dataclass
class _Piece:
    """A dense tensor, or some distinct rows of a sparse one."""

    stages: _Stages
    state: list[Array]
    where: Any
    grad: Array
    #: The new values, kept while they are written, so that an interrupted write can be redone.
    new: list[Array] | None = None


def plan(batches: Sequence[Batch]) -> Callable[[], None]:
    pieces: deque[_Piece] = deque()
    for batch, tensors in zip(batches, checked(batches), strict=True):
        for tensor in tensors[:1]:
            with np.errstate(over="ignore"):
                stages = [(r, np.array(r.prepared(h), tensor.grad.dtype)) for r, h in batch.step]
        for tensor in tensors:
            if tensor.rows is None:
                pieces.append(_Piece(stages, tensor.state, ..., tensor.grad))
            else:
                for turn in _turns(tensor.rows):
                    pieces.append(
                        _Piece(stages, tensor.state, tensor.rows[turn], tensor.grad[turn])
                    )

    def run() -> None:
        while pieces:
            piece = pieces[0]
            if piece.new is None:
                with np.errstate(all="ignore"):
                    piece.new = _updated(piece.stages, piece.state, piece.where, piece.grad)
            for array, value in zip(piece.state, piece.new, strict=True):
                array[piece.where] = value
            pieces.popleft()

    return run


def _updated(stages: _Stages, state: list[Array], where: Any, g: Array) -> list[Array]:
    old = [array[where] for array in state]
    new = old.copy()
    first = 1
    for rule, coefficients in stages:
        slots = slice(first, first + len(rule.slots))
        new[0], *rest = rule.update(new[0], g, *new[slots], *coefficients)
        if rule.modifies:
            g = rest.pop(0)
        new[slots] = rest
        first = slots.stop
    # A rule may return one of its inputs as another slot, and the writes will change those.
    return [x.copy() if any(x is y for y in old) else x for x in new]


def _turns(rows: Array) -> Iterator[Any]:
    """Positions in ``rows``: those of every row's first occurrence, then of its second, ..."""
    order = np.argsort(rows, kind="stable")
    ordered = rows[order]
    occurrence = np.arange(len(rows)) - np.searchsorted(ordered, ordered)
    by_turn = order[np.argsort(occurrence, kind="stable")]
    yield from np.split(by_turn, np.cumsum(np.bincount(occurrence))[:-1])
