"""The two loops that all others are made of. Given a Numba-jitted body, each runs compiled."""

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np
from optree import tree_flatten, tree_leaves, tree_map

from impl.flow import forms
from impl.flow.branches import truth
from impl.flow.errors import EmptyError, StructureError
from impl.flow.forms import Form
from impl.flow.structures import Nest, alike, is_plain, length_of, typed


def _compiles(functions: list[Any], nest: Nest) -> bool:
    """Compiled code takes tuples of arrays, but no lists, dicts or float16."""

    def fits(x: Nest) -> bool:
        if type(x) is tuple:
            return all(map(fits, x))
        return x is None or (is_plain(x) and x.dtype != np.float16)

    # Whoever has jitted a function has imported Numba.
    numba = sys.modules.get("numba")
    return bool(numba and all(map(numba.extending.is_jitted, functions)) and fits(nest))


def scan(
    form: Form, body: Any, carry: Nest, xs: Nest, length: int | None = None, reverse: bool = False
) -> tuple[Nest, Nest]:
    """The last carry, and each step's y stacked in the order of ``xs``."""
    count = length_of(xs, "the input") if length is None else length
    if not count:
        return carry, _no_outputs(form, body, carry, xs)
    if _compiles([body], (carry, xs)):
        return import_module("impl.flow.compiled").scan(form, body, carry, xs, count, reverse)  # type: ignore[no-any-return]
    leaves, structure = tree_flatten(xs)
    ys: list[Nest] = []
    for i in reversed(range(count)) if reverse else range(count):
        x = structure.unflatten([leaf[i] for leaf in leaves])
        carry, y = form(body, carry, x)
        if ys:
            ys.append(typed(alike(y, ys[0], f"output {i}", "the first")))
        elif tree_leaves(y):
            # Beside its inputs, a Python number takes their dtype.
            ys.append(typed((y, carry, x))[0])
    return carry, tree_map(lambda *rows: np.stack(rows), *ys[:: -1 if reverse else 1]) if ys else y


def _no_outputs(form: Form, body: Any, carry: Nest, xs: Nest) -> Nest:
    """Where only the body knows what a y looks like, it is called once, on zeros."""
    known: dict[Form, Nest] = {forms.folding: (), forms.counting: (), forms.accumulating: carry}
    if (y := known.get(form)) is None:
        zeros = tree_map(lambda x: np.zeros(x.shape[1:], x.dtype)[()], xs)
        try:
            with np.errstate(all="ignore"):
                y = typed((form(body, typed(carry), zeros)[1], carry, zeros))[0]
        except (ArithmeticError, np.linalg.LinAlgError) as error:
            raise EmptyError(
                "the input is empty, so the body was called on zeros to learn the shape of its "
                f"result, and it failed: {error}"
            ) from error
    return tree_map(lambda y: np.zeros((0, *(y.shape or ())), y.dtype), y)


def advanced(body: Any, state: tuple[Any, ...], shapes: bool) -> tuple[Any, ...]:
    """The state after one iteration. A lone value need not be returned in a tuple."""
    new = body(*state)
    lone = len(state) == 1 and not (isinstance(new, tuple | list) and len(new) == 1)
    if not lone and not isinstance(new, tuple | list):
        raise StructureError(f"the body must return {len(state)} values, as the loop's state has")
    new = (new,) if lone else tuple(new)
    return tuple(alike(new, state, "the body's result", "the loop's state", shapes))


def while_loop(
    holds: Any,
    body: Any,
    state: tuple[Any, ...],
    most: int | None = None,
    shapes: bool = True,
    hand_over: Callable[[Any, tuple[Any, ...], int], Any] = lambda *_: None,
) -> tuple[Any, ...]:
    """``state = body(*state)`` while ``holds(*state)``, at most ``most`` times.

    ``shapes`` forbids a change of shape. ``hand_over(predicate, state, iterations)`` may take over
    a loop whose predicate cannot be decided here, by returning its result.
    """
    if shapes and _compiles([holds, body], state):
        return import_module("impl.flow.compiled").while_loop(holds, body, state, most)  # type: ignore[no-any-return]
    count = 0
    while most is None or count < most:
        predicate = holds(*state)
        if not is_plain(predicate) and (result := hand_over(predicate, state, count)):
            return tuple(result)
        if not truth("the loop's condition", predicate):
            break
        state, count = advanced(body, state, shapes), count + 1
    return state
