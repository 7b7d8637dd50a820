"""``Switch`` and ``Merge``, the dataflow ops that TensorFlow's branches are lowered to."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from impl.flow import errors
from impl.flow.branches import selector, truth
from impl.flow.errors import raising
from impl.flow.values import FromNumPy
from impl.graph.bodies import later
from impl.graph.control import is_built, settled
from impl.graph.eager import EagerTensor, decided
from impl.graph.operand import DEAD, as_operand
from impl.operands import Variable
from impl.records import Algorithm, Record
from impl.tf.dialect import RAW_OPS
from impl.tf.errors import InvalidArgumentError


class Switched(NamedTuple):
    output_false: Any
    output_true: Any


class Merged(NamedTuple):
    output: Any
    value_index: Any


@Record(RAW_OPS, Algorithm("Switch", family="Dataflow"))
@raising({errors.SelectorSizeError: InvalidArgumentError})
def Switch(data: Any, pred: Any, name: str | None = None) -> Switched:
    """Forwards ``data`` to the output that ``pred`` selects. The other output is dead, and so is
    everything that `impl.tf`'s ops and operators compute from it, until it reaches a `Merge`."""

    def switched(_: Any, data: Any, pred: Any) -> Switched:
        if pred is DEAD:
            return Switched(DEAD, DEAD)
        return Switched(DEAD, data) if truth("pred", pred) else Switched(data, DEAD)

    args = (
        settled(as_operand(data), FromNumPy),
        pred if pred is DEAD else selector("pred", pred, "b"),
    )
    if is_built(args, FromNumPy):
        return later(switched, args, Switched(args[0], args[0]))  # type: ignore[no-any-return]
    if isinstance(pred, EagerTensor | Variable):
        return switched(None, decided(args[0]), pred)
    return switched(None, *args)


@Record(RAW_OPS, Algorithm("Merge", family="Dataflow"))
def Merge(inputs: Sequence[Any], name: str | None = None) -> Merged:
    """The first input that is not dead, and its position."""

    def merged(_: Any, *inputs: Any) -> Merged:
        live = (Merged(x, np.int32(i)) for i, x in enumerate(inputs) if x is not DEAD)
        return next(live, Merged(DEAD, DEAD))

    if not isinstance(inputs, list | tuple):
        raise TypeError(f"inputs must be a list, not {type(inputs).__name__}")
    args = [settled(as_operand(x), FromNumPy) for x in inputs]
    if not args:
        raise ValueError("inputs is empty")
    if len(dtypes := {str(x.dtype) for x in args if x is not DEAD}) > 1:
        raise TypeError(f"inputs must have one dtype, but have {sorted(dtypes)}")
    return (
        later(merged, args, Merged(args[0], np.int32(0)))
        if is_built(args, FromNumPy)
        else merged(None, *args)
    )
