"""Runs a loop as machine code if its body is jitted, and if that gives what the plain body gives.

Each function returns None where it cannot be sure of that. The caller then runs the body as Python.
"""

import dis
import inspect
import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from itertools import pairwise
from types import CodeType
from typing import Any

import numpy as np
from optree import tree_leaves, tree_map

from impl.flow import forms, loops
from impl.flow.arithmetic import is_number
from impl.flow.errors import MisuseError
from impl.flow.forms import Form
from impl.flow.loops import Settle
from impl.flow.rehearsal import rehearsing
from impl.flow.structures import Nest, is_plain
from impl.flow.values import FromNumPy, Value

#: Numba computes narrow integers in 64 bits. Cutting the result down gives the same as wrapping at
#: each of these operators, unless one of the second kind has seen the wide value in between.
_WRAPS = {"+", "-", "*", "**", "<<", "UNARY_NEGATIVE", "UNARY_INVERT"}
_SEES_WIDTH = {"/", "//", "%", ">>", "COMPARE_OP", "CALL", "CALL_KW", "BINARY_SUBSCR"}
_CONSTANTS = "LOAD_CONST", "LOAD_SMALL_INT"


def python_of(function: Any) -> Any:
    """The plain function behind a jitted one."""
    return function.py_func if _is_jitted(function) else function


def _is_jitted(function: Any) -> bool:
    # Whoever has jitted a function has imported Numba.
    numba = sys.modules.get("numba")
    return bool(numba and numba.extending.is_jitted(function))


@cache
def _operations(code: CodeType) -> frozenset[str]:
    found, before = set(), ""
    for step in dis.get_instructions(code):
        name = step.argrepr.removesuffix("=") if step.opname == "BINARY_OP" else step.opname
        # Taking an item of a tuple by a constant index is no arithmetic.
        if not (name in ("BINARY_SUBSCR", "[]") and before in _CONSTANTS):
            found.add("BINARY_SUBSCR" if name == "[]" else name)
        if name == "**" and before not in _CONSTANTS:
            found.add("** of a value")
        before = step.opname
    return frozenset(found)


def _has_wide_float(function: Any) -> bool:
    """Whether it uses a Python float that float32 cannot hold, other than as a call's argument."""
    steps = dis.get_instructions(function)
    numbers = [x.argval for x, after in pairwise(steps) if "CALL" not in after.opname]
    outside = inspect.getclosurevars(function)
    numbers += [*outside.nonlocals.values(), *outside.globals.values()]
    with np.errstate(over="ignore"):
        return any(type(x) is float and float(np.float32(x)) != x for x in numbers)


def _fits(nest: Nest) -> bool:
    """Compiled code takes tuples of arrays, but no lists, dicts or float16."""
    if type(nest) is tuple:
        return all(map(_fits, nest))
    return nest is None or (is_plain(nest) and np.asarray(nest).dtype != np.float16)


def _is_exact(function: Any, arguments: Nest) -> bool:
    operations = _operations(function.py_func.__code__)
    leaves = [np.asarray(x) for x in tree_leaves(arguments)]
    integers = [x for x in leaves if x.dtype.kind in "iu"]
    floats = {x.dtype.itemsize for x in leaves if x.dtype.kind == "f"}
    # Numba's // of floats is Python's, and it raises an integer to a negative power with no error.
    if (floats and "//" in operations) or (not floats and "** of a value" in operations):
        return False
    # Numba compares float32's 0.1 with float64's, and finds it greater.
    if 4 in floats and operations & {"COMPARE_OP", "%"} and _has_wide_float(function.py_func):
        return False
    # Numba divides an array of integers by zero with no error.
    if any(x.ndim for x in integers) and operations & {"//", "%"}:
        return False
    narrow = any(x.itemsize < 8 or x.dtype.kind == "u" for x in integers)
    return not (narrow and operations & _WRAPS and operations & _SEES_WIDTH)


def _copies(nest: Nest) -> Nest:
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


def _given(nest: Nest) -> Nest:
    return tree_map(lambda x: x if is_number(x) else x.copy(), nest)


def _started(state: Nest, first_result: Nest) -> Nest:
    """The state with each Python number in the dtype that the first round gives it."""

    def start(leaf: Any, result: Value) -> Any:
        return np.array(leaf, result.dtype).view(type(result)) if is_number(leaf) else leaf

    return tree_map(start, state, first_result)


def _attempt(run: Callable[[], Any]) -> Any:
    """The plain body says best what is wrong with it, and it may divide a float by zero."""
    errors = import_module("numba.core.errors")
    try:
        return run()
    except (errors.NumbaError, ArithmeticError, MisuseError):
        return None


def scan(
    form: Form, body: Any, carry: Nest, xs: Nest, count: int, reverse: bool, settle: Settle
) -> tuple[Nest, Nest] | None:
    if not (count and _is_jitted(body) and _fits((carry, xs))):
        return None
    first = tree_map(lambda x: x[-1 if reverse else 0], xs)
    # Numba widens what the frameworks do not, so the plain body shows the dtypes that are meant.
    new, y = carry, carry if form is forms.accumulating else ()
    if form in (forms.carrying, forms.mapping) or any(_numbers_in(carry)):
        new, y = form(body.py_func, *_given((carry, first)))
        # Such as max(0, x): what it returns for one element says nothing of the others.
        if any(_numbers_in(y)) or not _fits((new, y)):
            return None
        if form not in forms.KEEP_NUMBERS:
            new, y = settle((new, y))
        elif count > 1:
            second, _ = form(body.py_func, *_given((new, first)))
            if _numbers_in(second) != _numbers_in(new):
                return None
    start = _started(carry, settle(_widened(new)))
    if not (_is_same(start, carry) and _is_exact(body, (start, first))):
        return None
    compiled = import_module("impl.flow.compiled")
    result = _attempt(lambda: compiled.scan(form, body, *_copies((start, xs)), count, reverse))
    if result is None:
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


def _is_cut(rows: Any, model: Any) -> bool:
    return bool(rows.dtype.kind == "f" and model.dtype.kind != "f")


def while_loop(
    holds: Any, body: Any, state: tuple[Any, ...], most: int | None, between: Settle
) -> Any:
    """``between`` makes a round's result the next state."""
    if not (_is_jitted(holds) and _is_jitted(body) and _fits(state)) or rehearsing.get():
        return None
    # Rounds run as Python until it is clear which of Python's numbers become tensors.
    numbers = None
    while any(_numbers_in(state)) and _numbers_in(state) != numbers:
        if most == 0 or not holds.py_func(*state):
            return None
        numbers = _numbers_in(state)
        state = between(loops.advanced(body.py_func, _given(state), True, keep_numbers=True))
        most = None if most is None else most - 1
    start = _widened(state)
    if not (_fits(start) and _is_exact(holds, start) and _is_exact(body, start)):
        return None
    compiled = import_module("impl.flow.compiled")
    last = _attempt(lambda: compiled.while_loop(holds, body, _copies(start), most))
    return None if last is None else _with_numbers(_tensors(last, start), state)
