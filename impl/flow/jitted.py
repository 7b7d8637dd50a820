"""Runs a loop as machine code if its body is jitted, and if that gives what the plain body gives.

Each function returns None where it cannot be sure of that. The caller then runs the body as Python.
"""

import sys
from collections.abc import Callable
from importlib import import_module
from typing import TypeGuard, TypeVar

import numpy as np
from optree import tree_leaves, tree_map

from impl.flow import forms, loops
from impl.flow.arithmetic import is_number
from impl.flow.errors import MisuseError
from impl.flow.exactness import Jitted, grows_integers, is_exact
from impl.flow.forms import Form, Function
from impl.flow.loops import Settle, State
from impl.flow.rehearsal import rehearsing
from impl.flow.structures import Nest, copies, is_plain
from impl.flow.values import FromNumPy, Value
from impl.operands import Array

T = TypeVar("T")


def python_of(function: Function) -> Function:
    """The plain function behind a jitted one."""
    return function.py_func if _is_jitted(function) else function


def _is_jitted(function: object) -> TypeGuard[Jitted]:
    # Whoever has jitted a function has imported Numba.
    numba = sys.modules.get("numba")
    return bool(numba and numba.extending.is_jitted(function))


def _fits(nest: Nest) -> bool:
    """Compiled code takes tuples of arrays, but no lists, dicts or float16."""
    leaves = tree_leaves(nest, is_leaf=lambda x: x is not None and type(x) is not tuple)
    return all(is_plain(x) and np.asarray(x).dtype != np.float16 for x in leaves)


def _plain(nest: Nest) -> Nest:
    return tree_map(lambda x: np.array(x)[()], nest)


def _tensors(arrays: Nest, like: Nest) -> Nest:
    return tree_map(lambda x, model: np.asarray(x).view(type(model)), arrays, like)


def _numbers_in(nest: Nest) -> list[bool]:
    return [is_number(leaf) for leaf in tree_leaves(nest)]


def _widened(nest: Nest) -> Nest:
    """Python's numbers in the widths in which Python computes them."""
    return tree_map(lambda x: np.array(x).view(FromNumPy) if is_number(x) else x, nest)


def _with_numbers(tensors: Nest, like: Nest) -> Nest:
    return tree_map(lambda x, model: x.item() if is_number(model) else x, tensors, like)


def _started(state: Nest, first_result: Nest) -> Nest:
    """The state with each Python number in the dtype that the first round gives it."""

    def start(leaf: object, result: Value) -> object:
        return np.array(leaf, result.dtype).view(type(result)) if is_number(leaf) else leaf

    return tree_map(start, state, first_result)


def _attempt(run: Callable[[], T]) -> T | None:
    """None if it fails. The plain body gives a clearer error, and may divide a float by zero."""
    errors = import_module("numba.core.errors")
    try:
        return run()
    except (errors.NumbaError, ArithmeticError, MisuseError):
        return None


def scan(
    form: Form, body: Function, carry: Nest, xs: Nest, count: int, reverse: bool, settle: Settle
) -> tuple[Nest, Nest] | None:
    if not (count and _is_jitted(body) and _fits((carry, xs))):
        return None
    first = tree_map(lambda x: x[-1 if reverse else 0], xs)
    # Numba widens what the frameworks do not, so the plain body shows the dtypes that are meant.
    new = carry
    y = carry if form is forms.accumulating else ()
    if form in (forms.carrying, forms.mapping) or any(_numbers_in(carry)):
        new, y = form(body.py_func, *copies((carry, first)))
        # Such as max(0, x): what it returns for one element says nothing of the others.
        if any(_numbers_in(y)) or not _fits((new, y)):
            return None
        if form not in forms.KEEP_NUMBERS:
            new, y = settle((new, y))
        elif count > 1:
            second, _ = form(body.py_func, *copies((new, first)))
            if _numbers_in(second) != _numbers_in(new):
                return None
    start = _started(carry, settle(_widened(new)))
    if not (_is_same(start, carry) and is_exact(body, (start, first))):
        return None
    compiled = import_module("impl.flow.compiled")
    result = _attempt(lambda: compiled.scan(form, body, *_plain((start, xs)), count, reverse))
    if result is None or _may_wrap(new, body):
        return None
    last, ys = result
    if any(_is_cut(*pair) for pair in zip(tree_leaves(ys), tree_leaves(y), strict=True)):
        return None
    ys = tree_map(lambda rows, model: rows.astype(model.dtype, copy=False), ys, y)
    return settle(_with_numbers(_tensors(last, start), new)), _tensors(ys, y)


def _is_same(start: Nest, state: Nest) -> bool:
    """Whether no Python number has lost its fraction, as 0.5 would if the body made it an int."""
    pairs = zip(tree_leaves(start), tree_leaves(state), strict=True)
    return all(x.dtype.kind == "f" or x.item() == was for x, was in pairs if is_number(was))


def _may_wrap(state: Nest, *functions: Jitted) -> bool:
    has_integer = any(type(leaf) is int for leaf in tree_leaves(state))
    return has_integer and any(map(grows_integers, functions))


def _is_cut(rows: Array, model: Array) -> bool:
    """Whether casting the rows to the model's dtype would truncate floats."""
    return bool(rows.dtype.kind == "f" and model.dtype.kind != "f")


def while_loop(
    holds: Function, body: Function, state: State, most: int | None, between: Settle
) -> Nest:
    """``between`` makes a round's result the next state."""
    if not (_is_jitted(holds) and _is_jitted(body) and _fits(state)) or rehearsing.get():
        return None
    # Rounds run as Python until it is clear which of Python's numbers become tensors.
    numbers = None
    while any(_numbers_in(state)) and _numbers_in(state) != numbers:
        if most == 0 or not holds.py_func(*state):
            return None
        numbers = _numbers_in(state)
        state = between(loops.advanced(body.py_func, copies(state), True, keep_numbers=True))
        most = None if most is None else most - 1
    start = _widened(state)
    if not (_fits(start) and is_exact(holds, start) and is_exact(body, start)):
        return None
    compiled = import_module("impl.flow.compiled")

    def run(rounds: int | None) -> Nest:
        return _attempt(lambda: compiled.while_loop(holds, body, _plain(start), rounds))

    # One round compiles both, which shows their types. A loop that wraps might never end.
    if most == 0 or run(1) is None or _may_wrap(state, holds, body):
        return None
    last = run(most)
    return None if last is None else _with_numbers(_tensors(last, start), state)
