"""``torch.cond`` and ``while_loop``, and the loops in ``torch._higher_order_ops``.

A body may write to its arguments and return them as they are, which torch forbids.
"""

from __future__ import annotations

from functools import partial

import numpy as np
from optree import tree_leaves, tree_map

from impl.arguments import flag, integer, one_of
from impl.flow import associative, errors, forms
from impl.flow.branches import first_true, only_value
from impl.flow.errors import EmptyError, LengthError, callable_body, raising
from impl.flow.forms import Function
from impl.flow.structures import Nest, copies, length_of
from impl.flow.values import TorchValue
from impl.graph import control
from impl.records import Record, algorithms
from impl.torch.dialect import CONTROL_FLOW

_translated = raising({errors.MisuseError: RuntimeError})


def _moved(nest: Nest, source: int, target: int) -> Nest:
    if source == target:
        return nest
    control.require_arrays(nest, "a dim other than 0")
    return tree_map(
        lambda x: TorchValue.of(np.moveaxis(x, source, target)) if target < x.ndim else x, nest
    )


def _axis(xs: Nest, dim: int) -> int:
    integer("dim", dim)
    if not control.deferred(xs):
        length_of(xs, "xs", dim)
    return dim if dim >= 0 else int(dim + tree_leaves(xs)[0].ndim)


@Record(CONTROL_FLOW, algorithms.TWO_WAY_BRANCH)
@_translated
def cond(pred: object, true_fn: Function, false_fn: Function, operands: Nest = ()) -> Nest:
    """``true_fn(*operands)`` if ``pred`` is true or not 0; else ``false_fn(*operands)``."""
    if not isinstance(operands, tuple | list):
        raise errors.StructureError(
            f"operands must be a tuple or list, not {type(operands).__name__}"
        )
    bodies = callable_body("true_fn", true_fn), callable_body("false_fn", false_fn)
    tensors = copies(control.as_state(tuple(operands), TorchValue))
    branches = [partial(body, *tensors) for body in bodies]
    return control.choose(
        lambda p: first_true([only_value("pred", p)]), [pred], branches, TorchValue
    )


@Record(CONTROL_FLOW, algorithms.WHILE_LOOP)
@_translated
def while_loop(cond_fn: Function, body_fn: Function, carried_inputs: Nest) -> Nest:
    """``carried_inputs = body_fn(*carried_inputs)`` while ``cond_fn(*carried_inputs)``."""
    if not isinstance(carried_inputs, tuple | list):
        raise errors.StructureError("carried_inputs must be a tuple or list")
    holds, body = callable_body("cond_fn", cond_fn), callable_body("body_fn", body_fn)
    state = control.as_state(tuple(carried_inputs), TorchValue)
    last = control.while_loop(holds, body, state, TorchValue)
    return list(last) if isinstance(carried_inputs, list) else last


@Record(CONTROL_FLOW, algorithms.SCAN)
@_translated
def scan(
    combine_fn: Function,
    init: Nest,
    xs: Nest,
    *,
    dim: int = 0,
    reverse: bool = False,
    length: int | None = None,
) -> tuple[Nest, Nest]:
    """``carry, y = combine_fn(carry, x)`` for each x along ``dim``. Gives the last carry, and the y
    stacked along ``dim``. If ``xs`` is None, it runs ``length`` times with None for x."""
    body = callable_body("combine_fn", combine_fn)
    carry, xs = control.as_state(init, TorchValue), control.settled(xs, TorchValue)
    if length is not None and (type(length) is not int or length < 0):
        raise LengthError(f"length must be an integer of at least 0, but is {length!r}")
    if not tree_leaves(xs):
        if length is None:
            return init, []
        # The steps are counted along an array of one axis.
        xs, dim = None, _axis(np.empty(0), dim)
    else:
        dim = _axis(xs, dim)
        if length is not None:
            control.require_arrays(xs, "a scan with both length and xs")
            count = length_of(xs, "xs", dim)
            if length != count:
                raise LengthError(f"length is {length}, but xs has {count} elements")
    last, ys = control.scan(
        forms.carrying,
        body,
        carry,
        _moved(xs, dim, 0),
        TorchValue,
        length,
        flag("reverse", reverse),
    )
    return last, _moved(ys, 0, dim)


@Record(CONTROL_FLOW, algorithms.MAP)
@_translated
def map(f: Function, xs: Nest, *args: Nest) -> Nest:
    """``f(x, *args)`` for each element of ``xs``, stacked."""
    xs, args = control.settled(xs, TorchValue), control.as_state(args, TorchValue)
    if not control.deferred(xs) and not length_of(xs, "xs"):
        raise EmptyError("xs is empty along dim 0")
    return control.scan(forms.mapping, callable_body("f", f), args, xs, TorchValue)[1]


@Record(CONTROL_FLOW, algorithms.ASSOCIATIVE_SCAN)
@raising(
    {
        errors.NotCallableError: ValueError,
        LengthError: ValueError,
        errors.MisuseError: RuntimeError,
    }
)
def associative_scan(
    combine_fn: Function, xs: Nest, dim: int, reverse: bool = False, combine_mode: str = "pointwise"
) -> Nest:
    """Each prefix along ``dim`` under ``combine_fn``.

    ``"generic"`` calls it on one pair of elements at a time. ``"pointwise"`` calls it on whole
    slices, which is far faster.
    """
    one_of("combine_mode", combine_mode, ("pointwise", "generic"))
    body, xs = callable_body("combine_fn", combine_fn), control.settled(xs, TorchValue)

    control.require_arrays(xs, "associative_scan")

    def one_by_one(earlier: Nest, later: Nest) -> Nest:
        pairs = earlier, later
        return control.scan(forms.mapping, lambda pair: body(*pair), (), pairs, TorchValue)[1]

    dim = _axis(xs, dim)
    combine = one_by_one if combine_mode == "generic" else body
    prefixes = associative.associative_scan(
        combine, _moved(xs, dim, 0), 0, flag("reverse", reverse)
    )
    return _moved(prefixes, 0, dim)
