"""The loops as machine code, around a body that Numba has compiled.

They are not cached on disk, as Numba cannot cache a function of another.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core.errors import TypingError
from numba.extending import overload
from numba.np.numpy_support import as_dtype
from optree import tree_leaves, tree_map

from impl.flow import forms
from impl.flow.errors import ShapeError
from impl.flow.structures import Nest, typed


def _over_tuples(leaf: Callable[[Any, Any], Any], whole: Any = None) -> Any:
    """A compiled function of a nest and of something else, given its form for the leaves' types."""
    whole = whole or (lambda nest, other: None)

    @overload(whole, strict=False)
    def choose(nest: Any, other: Any) -> Any:
        if isinstance(nest, types.NoneType):
            return lambda nest, other: None
        if not isinstance(nest, types.BaseTuple):
            return leaf(nest, other)
        paired = isinstance(other, types.BaseTuple)
        if not len(nest):
            return lambda nest, other: ()
        if paired:
            return lambda nest, other: (whole(nest[0], other[0]),) + whole(nest[1:], other[1:])  # noqa: RUF005
        return lambda nest, other: (whole(nest[0], other),) + whole(nest[1:], other)  # noqa: RUF005

    return whole


def _allocation(y: Any, count: Any) -> Any:
    if isinstance(y, types.Array):
        return lambda y, count: np.empty((count,) + y.shape, y.dtype)  # noqa: RUF005
    dtype = as_dtype(y).type
    return lambda y, count: np.empty(count, dtype)


def _storing(y: Any, row: Any) -> Any:
    if not isinstance(y, types.Array):
        return lambda y, row: row.fill(y)

    def store(y: Any, row: Any) -> None:
        if y.shape != row.shape[1:]:
            raise ShapeError("an output's shape is not that of the first")
        row[0] = y

    return store


def _casting(new: Any, old: Any) -> Any:
    """Numba makes ``0.9 * x`` float64 where NumPy keeps float32, so the width is put back."""
    source, target = (as_dtype(getattr(x, "dtype", x)) for x in (new, old))
    if source.kind != target.kind or getattr(new, "ndim", 0) != getattr(old, "ndim", 0):
        return None
    dtype = target.type
    if not isinstance(new, types.Array):
        return lambda new, old: dtype(new)

    def cast(new: Any, old: Any) -> Any:
        if new.shape != old.shape:
            raise ShapeError("the body's result does not have the shape of the loop's state")
        return new.astype(dtype)

    return cast


_taken = _over_tuples(lambda x, i: lambda x, i: x[i])
_row = _over_tuples(lambda y, i: lambda y, i: y[i : i + 1])
_allocated = _over_tuples(_allocation)
_stored = _over_tuples(_storing)
_over_tuples(_casting, forms.kept)
overload(forms.paired)(lambda result: lambda result: result)


def _as_state(new: Any, state: Any) -> Any: ...


@overload(_as_state, strict=False)
def _(new: Any, state: Any) -> Any:
    lone = len(state) == 1 and not (isinstance(new, types.BaseTuple) and len(new) == 1)
    return (lambda new, state: (new,)) if lone else (lambda new, state: new)


@cache
def _scanner(form: forms.Form) -> Any:
    step = numba.njit(form)

    def run(body: Any, carry: Nest, xs: Nest, count: int, first: int, stride: int) -> Any:
        carry, y = step(body, carry, _taken(xs, first))
        ys = _allocated(y, count)
        _stored(y, _row(ys, first))
        for k in range(1, count):
            i = np.uint64(first + k * stride)
            carry, y = step(body, carry, _taken(xs, i))
            _stored(y, _row(ys, i))
        return carry, ys

    return numba.njit(run)


@numba.njit
def _repeat(holds: Any, body: Any, state: Any, most: int) -> Any:
    while most != 0 and holds(*state):
        state, most = forms.kept(_as_state(body(*state), state), state), most - 1
    return state


def _like(new: Nest, old: Nest) -> Nest:
    """Compiled code hands its scalars back as Python's."""
    return tree_map(lambda x, model: np.asarray(x, model.dtype)[()], new, old)


def _as_under_numpy(ys: Nest, form: forms.Form, body: Any, carry: Nest, xs: Nest) -> Nest:
    """Numba widens what NumPy does not. Where it may have, the body in Python says what is
    meant."""
    given = {x.dtype for x in tree_leaves((carry, xs))}
    if all(y.dtype in given or y.itemsize < 8 for y in tree_leaves(ys)):
        return ys
    start = typed((carry, tree_map(lambda x: x[0], xs)))
    try:
        with np.errstate(all="ignore"):
            like = typed((form(body.py_func, *start)[1], start))[0]
        return tree_map(lambda y, model: y.astype(model.dtype, copy=False), ys, like)
    except Exception:
        # It is a body that only Numba can run.
        return ys


def _explained(error: TypingError) -> TypeError:
    return TypeError(
        "the jitted body cannot be compiled into this loop. It must take the loop's state and "
        f"return one of the same structure, kinds of dtype and ranks. Numba says: {error}"
    )


def scan(form: forms.Form, body: Any, carry: Nest, xs: Nest, count: int, reverse: bool) -> Any:
    first, stride = (count - 1, -1) if reverse else (0, 1)
    try:
        last, ys = _scanner(form)(body, carry, xs, count, first, stride)
    except TypingError as error:
        raise _explained(error) from None
    return _like(last, carry), _as_under_numpy(ys, form, body, carry, xs)


def while_loop(holds: Any, body: Any, state: Nest, most: int | None) -> Any:
    try:
        return _like(_repeat(holds, body, state, -1 if most is None else max(most, 0)), state)
    except TypingError as error:
        raise _explained(error) from None
