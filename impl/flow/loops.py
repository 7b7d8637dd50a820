"""The two loops that all others are made of, in Python.

``settle`` makes a body's results into the tensors that the next round is given: it reads a variable
now, and gives a Python number its dtype.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from optree import tree_flatten, tree_leaves, tree_map

from impl.flow.branches import truth
from impl.flow.errors import EmptyError, StructureError
from impl.flow.forms import Form, Function
from impl.flow.rehearsal import rehearsal, rehearsing
from impl.flow.structures import Nest, alike, copies, length_of
from impl.flow.values import Value, bare

Settle: TypeAlias = Callable[[Nest], Nest]
#: A while loop's values, which its condition and its body take as their arguments.
State: TypeAlias = tuple[Nest, ...]


def joined(join: Callable[..., object], parts: list[object]) -> object:
    """``np.stack`` or ``np.concatenate`` of tensors, as a tensor."""
    whole = join([*map(bare, parts)])
    kinds = [type(part) for part in parts if isinstance(part, Value)]
    return whole.view(kinds[0]) if kinds and isinstance(whole, np.ndarray) else whole


def scan(
    form: Form,
    body: Function,
    carry: Nest,
    xs: Nest,
    length: int | None,
    reverse: bool,
    settle: Settle,
) -> tuple[Nest, Nest]:
    """The last carry, and each step's y stacked in the order of ``xs``."""
    count = length_of(xs, "the input") if length is None else length
    if not count:
        return settle(carry), empty_stack(_rehearsed(form, body, carry, xs, settle), settle)
    leaves, structure = tree_flatten(xs)
    ys: list[Nest] = []
    positions = reversed(range(count)) if reverse else range(count)
    for i in positions:
        carry, y = form(body, carry, structure.unflatten([leaf[i] for leaf in leaves]))
        if ys:
            y = alike(y, ys[0], f"output {i}", "the first")
        carry, y = settle((carry, y))
        if tree_leaves(y):
            # A later round may write to an array that this one has returned.
            ys.append(copies(y))
    if not ys:
        return carry, y
    if reverse:
        ys.reverse()
    return carry, tree_map(lambda *rows: joined(np.stack, [*rows]), *ys)


def empty_stack(y: Nest, settle: Settle) -> Nest:
    """A stack of zero rows, each with the shape and dtype of ``y``."""
    return settle(tree_map(lambda x: np.zeros((0, *(x.shape or ())), x.dtype), settle(y)))


def _rehearsed(form: Form, body: Function, carry: Nest, xs: Nest, settle: Settle) -> Nest:
    """Calls the body on zeros, to learn the shapes and dtypes of its output."""
    zeros = settle(tree_map(lambda x: np.zeros(x.shape[1:], x.dtype), xs))
    try:
        with rehearsal():
            return settle(form(body, carry, zeros)[1])
    except (ArithmeticError, np.linalg.LinAlgError) as error:
        raise EmptyError(
            "the input is empty, so the body was called on zeros to learn the shape of its "
            f"result, and it failed: {error}"
        ) from error


def advanced(body: Function, state: State, shapes: bool, keep_numbers: bool = False) -> Nest:
    """The state after one iteration. A lone value need not be returned in a tuple."""
    new = body(*state)
    lone = len(state) == 1 and not (isinstance(new, tuple | list) and len(new) == 1)
    if not lone and not isinstance(new, tuple | list):
        raise StructureError(f"the body must return {len(state)} values, as the loop's state has")
    new = (new,) if lone else tuple(new)
    return alike(new, state, "the body's result", "the loop's state", shapes, keep_numbers)


def while_loop(
    holds: Function,
    advance: Callable[[State], State],
    state: State,
    most: int | None,
) -> State:
    """``state = advance(state)`` while ``holds(*state)``, at most ``most`` times.

    As in TensorFlow, the condition is also evaluated once that limit is reached.
    """
    count = 0
    while not rehearsing.get() and truth("the loop's condition", holds(*state)) and count != most:
        state = advance(state)
        count += 1
    return state
