"""The control flow of ``keras.ops``."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np
from optree import tree_map

from impl.errors import InvalidArgumentError
from impl.flow import associative, errors, forms
from impl.flow.branches import first_true, only_value
from impl.flow.errors import LengthError, callable_body, raising
from impl.flow.forms import Function
from impl.flow.jitted import python_of
from impl.flow.structures import Nest, copies, is_plain, length_of
from impl.flow.values import FromNumPy
from impl.graph import control, modes
from impl.graph.nodes import Node, constant_value
from impl.keras.dialect import CONTROL_FLOW
from impl.records import Record, algorithms

__all__ = [
    "associative_scan",
    "cond",
    "fori_loop",
    "map",
    "scan",
    "switch",
    "vectorized_map",
    "while_loop",
]

_translated = raising({})
_branching = raising({errors.StructureError: TypeError})


@Record(CONTROL_FLOW, algorithms.TWO_WAY_BRANCH)
@_branching
def cond(pred: object, true_fn: Function, false_fn: Function) -> Nest:
    """``true_fn()`` if ``pred`` is true or not 0; else ``false_fn()``."""
    branches = [callable_body("true_fn", true_fn), callable_body("false_fn", false_fn)]

    def pick(pred: object) -> int:
        return first_true([only_value("pred", pred)])

    # In a graph, Keras builds only one branch if it knows the predicate.
    known = None
    if isinstance(pred, Node):
        known = constant_value(pred)
    elif is_plain(pred):
        known = pred
    if known is not None and modes.in_graph_mode():
        return branches[pick(known)]()
    return control.choose(pick, [pred], branches, FromNumPy)


@Record(CONTROL_FLOW, algorithms.INDEXED_BRANCH)
@_branching
def switch(index: object, branches: Sequence[Function], *operands: Nest) -> Nest:
    """``branches[index](*operands)``, with the index clamped to its range. In TensorFlow's and
    Paddle's ``switch_case``, a negative one takes the last branch instead."""
    calls = [partial(callable_body(f"branches[{k}]", f), *operands) for k, f in enumerate(branches)]
    if not calls:
        raise ValueError("branches is empty")

    def pick(index: object) -> int:
        return min(max(int(only_value("index", index)), 0), len(calls) - 1)

    return control.choose(pick, [index], calls, FromNumPy)


@Record(CONTROL_FLOW, algorithms.WHILE_LOOP)
@_translated
def while_loop(
    cond: Function, body: Function, loop_vars: Nest, maximum_iterations: object = None
) -> Nest:
    """``loop_vars = body(*loop_vars)`` while ``cond(*loop_vars)``. It may be a lone value."""
    several = isinstance(loop_vars, tuple | list)
    state = control.as_state(tuple(loop_vars) if several else (loop_vars,), FromNumPy)
    cond, body = callable_body("cond", cond), callable_body("body", body)
    last = control.while_loop(cond, body, state, FromNumPy, maximum_iterations)
    return last if several else last[0]


@Record(CONTROL_FLOW, algorithms.WHILE_LOOP)
@_translated
def fori_loop(lower: object, upper: object, body_fun: Function, init_val: Nest) -> Nest:
    """``value = body_fun(i, value)`` for i from ``lower`` up to ``upper``, exclusive."""
    first, end, value = control.as_state((lower, upper, init_val), FromNumPy)
    body = callable_body("body_fun", body_fun)
    (_, last), _ = control.scan(forms.counting, body, (first, value), None, FromNumPy, end - first)
    return last


@Record(CONTROL_FLOW, algorithms.SCAN)
@_translated
def scan(
    f: Function,
    init: Nest,
    xs: Nest = None,
    length: int | None = None,
    reverse: bool = False,
    unroll: int | bool = 1,
) -> tuple[Nest, Nest]:
    """``carry, y = f(carry, x)`` for each x. Gives the last carry, and the y stacked.

    A y of None stands for zeros like the carry. ``unroll`` is a hint.
    """
    if not isinstance(unroll, int) or (unroll < 1 and unroll is not False):
        raise ValueError(f"unroll must be a positive integer or a boolean, but is {unroll!r}")
    if xs is None and length is None:
        raise ValueError("scan needs xs or a length")
    xs = control.settled(xs, FromNumPy)
    carry = control.as_scan_state(init, xs, FromNumPy)
    if xs is not None and not control.deferred(xs):
        count = length_of(xs, "xs")
        if length not in (None, count):
            raise LengthError(f"length is {length}, but xs has {count} elements")
        length = count
    body = callable_body("f", f)
    at_once = not control.is_built((carry, xs), FromNumPy)
    if at_once and length == 0:
        # Keras never calls f then, and takes the outputs to be like the carry.
        last, ys = control.settled(carry, FromNumPy), None
    else:
        last, ys = control.scan(forms.carrying, body, carry, xs, FromNumPy, length, reverse)
    if ys is None and at_once and not control.deferred(last):
        ys = tree_map(lambda c: FromNumPy.of(np.zeros((length or 0, *c.shape), c.dtype)), last)
    return last, ys


@Record(CONTROL_FLOW, algorithms.ASSOCIATIVE_SCAN)
@_translated
def associative_scan(f: Function, elems: Nest, reverse: bool = False, axis: int = 0) -> Nest:
    """Each prefix along ``axis`` under ``f``, which is given whole slices along that axis."""
    xs = control.require_arrays(control.settled(elems, FromNumPy), "associative_scan")
    return associative.associative_scan(callable_body("f", f), xs, axis, reverse)


@Record(CONTROL_FLOW, algorithms.MAP)
@raising({errors.DtypeError: ValueError})
def map(f: Function, xs: Nest) -> Nest:
    """``f`` of each element, stacked. As in Keras, ``f`` is called an extra time on the first
    element, so its side effects happen an extra time too."""
    body, elements = callable_body("f", f), control.settled(xs, FromNumPy)
    if not control.is_built(elements, FromNumPy):
        if not length_of(elements, "xs"):
            raise InvalidArgumentError("xs is empty, and Keras's map needs its first element")
        python_of(body)(copies(tree_map(lambda x: x[0], elements)))
    return control.scan(forms.mapping, body, (), elements, FromNumPy)[1]


@Record(CONTROL_FLOW, algorithms.MAP)
@raising({LengthError: InvalidArgumentError})
def vectorized_map(function: Function, elements: Nest) -> Nest:
    """As `map`. It is a loop here: jit ``function`` for speed."""
    xs = control.settled(elements, FromNumPy)
    return control.vectorized(callable_body("function", function), xs, FromNumPy)
