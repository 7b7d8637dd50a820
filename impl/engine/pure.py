"""Steps that leave their arrays unchanged, and return an update and new slots instead."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from impl.engine import backends
from impl.engine.batch import Batch
from impl.engine.rule import Step, as_update
from impl.operands import Array, DType

_AS_UPDATE = as_update()


class InOnePass:
    """Takes steps that all have the same rules, and the same names of hyperparameters."""

    def __init__(self) -> None:
        self._by_dtype: dict[DType, Callable[..., list[list[Array]] | None]] = {}

    def __call__(self, step: Step, columns: list[list[Any]]) -> list[list[Array]] | None:
        """The new arrays, or None if they need `updates_by_copying`.

        ``columns`` has the list of the parameters, that of their gradients, which are arrays, and
        one for each slot. The result has the list of the updates, and one for each slot.
        `impl.engine.rule.as_update` says what an update is.
        """
        if not columns[1]:
            return [[] for _ in columns[1:]]
        if not backends.is_compiled():
            return None
        dtype = columns[1][0].dtype
        take = self._by_dtype.get(dtype)
        if take is None:
            take = backends.compiled_module("pure").taker(step + _AS_UPDATE, dtype)
            self._by_dtype[dtype] = take
        return take(step, columns)


def compiled_squared_norm(arrays: list[Array]) -> float | None:
    """The squared L2 norm of all of the arrays together, or None if NumPy must compute it."""
    if not backends.is_compiled():
        return None
    total: float = backends.compiled_module("pure").squared_norm(id(arrays))
    return None if total < 0 else total


def updates_by_copying(step: Step, columns: Sequence[list[Array]]) -> list[list[Array]]:
    """As `InOnePass`, on any backend. A parameter's arrays must have one shape and dtype."""
    params, gradients, *slots = columns
    updates, *new_slots = ([np.array(x, order="C") for x in column] for column in (params, *slots))
    tensors = list(zip(updates, gradients, *new_slots, strict=True))
    names = ["the update", "the gradient", *["a slot"] * len(slots)]
    batches = [
        Batch(step + _AS_UPDATE, [x for x in tensors if x[0].dtype == dtype], lambda _: names)
        for dtype in dict.fromkeys(x.dtype for x in updates)
    ]
    if batches:
        backends.plan(batches)()
    return [updates, *new_slots]
