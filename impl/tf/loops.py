"""TensorFlow's loops. ``parallel_iterations``, ``swap_memory`` and ``infer_shape`` are hints."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
from optree import tree_flatten, tree_leaves, tree_map

from impl.flow import errors, forms, loops
from impl.flow.errors import EmptyError, callable_body, raising
from impl.flow.forms import Function
from impl.flow.structures import Nest, alike, length_of
from impl.flow.values import FromNumPy
from impl.graph import control
from impl.graph.eager import open_tape
from impl.graph.nodes import Node, ShapePattern, fits
from impl.graph.operand import Operand, apply, as_operand
from impl.operands import Array
from impl.records import Record, algorithms
from impl.tf.dialect import CONTROL_FLOW
from impl.tf.errors import InvalidArgumentError
from impl.tf.ops import stop_gradient

_translated = raising({errors.EmptyError: InvalidArgumentError})


def _passed(result: Nest, back_prop: bool) -> Nest:
    """As in TensorFlow, a loop that runs eagerly under a tape ignores ``back_prop``."""
    is_taped = open_tape.get() is not None and not control.deferred(result)
    return result if back_prop or is_taped else tree_map(stop_gradient, result)


@Record(CONTROL_FLOW, algorithms.WHILE_LOOP)
@_translated
def while_loop(
    cond: Function,
    body: Function,
    loop_vars: Nest,
    shape_invariants: Nest = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    maximum_iterations: object = None,
    name: str | None = None,
) -> Nest:
    """``loop_vars = body(*loop_vars)`` while ``cond(*loop_vars)``.

    A value keeps its dtype, and its shape unless ``shape_invariants`` gives each one's as a list
    with None for a length that may change.
    """
    cond, body = callable_body("cond", cond), callable_body("body", body)
    if not isinstance(loop_vars, list | tuple):
        raise TypeError(f"loop_vars must be a list or tuple, not {type(loop_vars).__name__}")
    if parallel_iterations < 1:
        raise TypeError(f"parallel_iterations must be at least 1, but is {parallel_iterations}")
    state = tuple(control.as_state(loop_vars, FromNumPy))
    if shape_invariants is not None:
        cond = _holding(cond, tree_flatten(state)[1].flatten_up_to(tuple(shape_invariants)))
    last = control.while_loop(
        cond, body, state, FromNumPy, maximum_iterations, shape_invariants is None
    )
    return _passed(tree_flatten(loop_vars)[1].unflatten(tree_leaves(last)), back_prop)


def _within(pattern: ShapePattern, x: Array) -> Array:
    if not fits(x.shape, pattern):
        raise ValueError(f"the shape {x.shape} does not match its shape_invariants, {pattern}")
    return x


def _holding(cond: Function, patterns: list[ShapePattern]) -> Function:
    def checked(*state: Nest) -> object:
        for leaf, pattern in zip(tree_leaves(state), patterns, strict=True):
            # As an op, since in a graph only a run shows the shape.
            apply(partial(_within, pattern), as_operand(leaf))
        return cond(*state)

    return checked


def _elements(elems: Nest) -> Nest:
    return control.settled(elems, FromNumPy)


def _started(elems: Nest, initializer: Nest, reverse: bool) -> tuple[Nest, Nest]:
    """The first carry, and the elements that are left."""
    carry, xs = control.as_state(initializer, FromNumPy), _elements(elems)
    if initializer is not None:
        return carry, xs
    if not control.deferred(xs) and not length_of(xs, "elems"):
        raise EmptyError("elems is empty, and there is no initializer")
    first, rest = (-1, slice(-1)) if reverse else (0, slice(1, None))
    return tree_map(lambda x: x[first], xs), tree_map(lambda x: x[rest], xs)


@Record(CONTROL_FLOW, algorithms.SCAN)
@_translated
def scan(
    fn: Function,
    elems: Nest,
    initializer: Nest = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    reverse: bool = False,
    name: str | None = None,
) -> Nest:
    """Each value of ``a = fn(a, x)``, stacked. With no initializer, the first element is the
    first."""
    first, xs = _started(elems, initializer, reverse)
    body, start = callable_body("fn", fn), control.as_scan_state(first, xs, FromNumPy)
    _, ys = control.scan(forms.accumulating, body, start, xs, FromNumPy, None, reverse)

    def with_first(a: Operand | Array, y: Operand | Array) -> object:
        return loops.joined(np.concatenate, [y, a[None]] if reverse else [a[None], y])

    if initializer is None:
        ys = tree_map(with_first, first, ys)
    return _passed(ys, back_prop)


def _fold(name: str, reverse: bool) -> Callable[..., Nest]:
    def fold(
        fn: Function,
        elems: Nest,
        initializer: Nest = None,
        parallel_iterations: int = 10,
        back_prop: bool = True,
        swap_memory: bool = False,
        name: str | None = None,
    ) -> Nest:
        """The last value of ``a = fn(a, x)``: foldl goes from the first element, foldr from the
        last."""
        start = _started(elems, initializer, reverse)
        last, _ = control.scan(
            forms.folding, callable_body("fn", fn), *start, FromNumPy, None, reverse
        )
        return _passed(last, back_prop)

    fold.__name__ = fold.__qualname__ = name
    return Record(CONTROL_FLOW, algorithms.FOLD)(_translated(fold))


foldl, foldr = _fold("foldl", reverse=False), _fold("foldr", reverse=True)


@Record(CONTROL_FLOW, algorithms.MAP)
@raising({errors.DtypeError: InvalidArgumentError})
def map_fn(
    fn: Function,
    elems: Nest,
    dtype: Nest = None,
    parallel_iterations: int | None = None,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    name: str | None = None,
    fn_output_signature: Nest = None,
) -> Nest:
    """``fn`` of each element, stacked. Its result must have the structure and dtypes of an element,
    or those of ``fn_output_signature``, a nest of dtypes."""
    xs, body = _elements(elems), callable_body("fn", fn)
    signature = dtype if fn_output_signature is None else fn_output_signature
    like = xs if signature is None else tree_map(lambda d: Node(None, (), np.dtype(d)), signature)
    source = (
        "an element, with no fn_output_signature," if signature is None else "fn_output_signature"
    )

    def checked(result: Nest) -> Nest:
        return alike(result, like, "the result of fn", source, shapes=False)

    if not control.is_built(xs, FromNumPy) and not length_of(xs, "elems"):
        # Eagerly, TensorFlow never calls fn, and so cannot know the shape of a result.
        return tree_map(lambda model: FromNumPy.of(np.zeros(0, model.dtype)), like)
    _, ys = control.scan(forms.mapping, body, (), xs, FromNumPy, outputs=checked)
    return _passed(checked(ys), back_prop)


@Record(CONTROL_FLOW, algorithms.MAP)
@raising({errors.LengthError: InvalidArgumentError})
def vectorized_map(
    fn: Function, elems: Nest, fallback_to_while_loop: bool = True, warn: bool = True
) -> Nest:
    """``fn`` of each element, stacked. An array of length 1 serves for every element.

    It is a loop here, and so as fast as `map_fn`: jit ``fn`` for speed. It must not assign.
    """
    xs = _elements(elems)
    if not control.deferred(xs):
        lengths = {x.shape[:1] for x in tree_leaves(xs)} - {(1,), ()}
        if lengths:
            rows = np.zeros(max(lengths), int)
            xs = tree_map(lambda x: x[rows] if x.shape[:1] == (1,) else x, xs)
    return control.vectorized(callable_body("fn", fn), xs, FromNumPy)
