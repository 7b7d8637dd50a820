"""The NumPy backend: a rule's update, called on whole arrays."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from impl.engine.batch import Batch
from impl.engine.checks import Tensor, checked
from impl.engine.rule import Rule
from impl.operands import Array

_Stages = list[tuple[Rule, Array]]


def plan(batches: Sequence[Batch]) -> Callable[[], None]:
    work: list[tuple[_Stages, Tensor]] = []
    for batch, tensors in zip(batches, checked(batches), strict=True):
        if tensors:
            dtype = tensors[0].grad.dtype
            with np.errstate(over="ignore"):
                stages = [(r, np.array(r.prepared(hyper), dtype)) for r, hyper in batch.step]
            work += [(stages, tensor) for tensor in tensors]

    def run() -> None:
        with np.errstate(all="ignore"):
            for stages, tensor in work:
                if tensor.rows is None:
                    _update(stages, tensor.state, ..., tensor.grad)
                else:
                    for turn in _turns(tensor.rows):
                        _update(stages, tensor.state, tensor.rows[turn], tensor.grad[turn])

    return run


def _update(stages: _Stages, state: list[Array], where: Any, g: Array) -> None:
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
    # A rule may return one of its inputs as another slot, and the writes below change those.
    new = [x.copy() if any(x is y for y in old[:i]) else x for i, x in enumerate(new)]
    for array, value in zip(state, new, strict=True):
        array[where] = value


def _turns(rows: Array) -> Iterator[Any]:
    """Positions in ``rows``: those of every row's first occurrence, then of its second, ..."""
    order = np.argsort(rows, kind="stable")
    ordered = rows[order]
    occurrence = np.arange(len(rows)) - np.searchsorted(ordered, ordered)
    by_turn = order[np.argsort(occurrence, kind="stable")]
    yield from np.split(by_turn, np.cumsum(np.bincount(occurrence))[:-1])
