"""The loops as machine code, around a body that Numba has compiled.

They are not cached on disk, as Numba cannot cache a function of another.
"""

# Numba joins tuples only with +.
# ruff: noqa: RUF005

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


def _over_tuples(leaf: Callable[[Any, Any], Any]) -> Any:
    """A compiled function of a nest, of its twin or None, and of a number. ``leaf`` gives its form
    for two leaves' types."""

    def whole(nest: Any, twin: Any, k: Any) -> Any: ...

    @overload(whole, strict=False, jit_options={"forceinline": True})
    def choose(nest: Any, twin: Any, k: Any) -> Any:
        if isinstance(nest, types.NoneType):
            return lambda nest, twin, k: None
        if not isinstance(nest, types.BaseTuple):
            return leaf(nest, twin)
        if isinstance(twin, types.NoneType) and len(nest):
            return lambda nest, twin, k: (whole(nest[0], None, k),) + whole(nest[1:], None, k)
        if len(nest):
            return lambda nest, twin, k: (
                (whole(nest[0], twin[0], k),) + whole(nest[1:], twin[1:], k)
            )
        return lambda nest, twin, k: ()

    return whole


def _allocation(y: Any, _: Any) -> Any:
    if isinstance(y, types.Array):
        return lambda y, _, count: np.empty((count,) + y.shape, y.dtype)
    dtype = as_dtype(y).type
    return lambda y, _, count: np.empty(count, dtype)


def _storing(y: Any, ys: Any) -> Any:
    def store_scalar(y: Any, ys: Any, i: Any) -> None:
        ys[i] = y

    def store_array(y: Any, ys: Any, i: Any) -> None:
        if y.shape != ys.shape[1:]:
            raise ShapeError("an output's shape is not that of the first")
        ys[i] = y

    return store_array if isinstance(y, types.Array) else store_scalar


def _casting(new: Any, old: Any) -> Any:
    """Numba makes ``0.9 * x`` float64 where NumPy keeps float32, so the width is put back."""
    source, target = (as_dtype(getattr(x, "dtype", x)) for x in (new, old))
    if source.kind != target.kind or getattr(new, "ndim", 0) != getattr(old, "ndim", 0):
        return None
    dtype = target.type
    if not isinstance(new, types.Array):
        return lambda new, old, _: dtype(new)

    def cast(new: Any, old: Any, _: Any) -> Any:
        if new.shape != old.shape:
            raise ShapeError("the body's result does not have the shape of the loop's state")
        return new.astype(dtype)

    return cast


_taken = _over_tuples(lambda *_: lambda x, _, i: x[i])
_allocated = _over_tuples(_allocation)
_stored = _over_tuples(_storing)
_cast = _over_tuples(_casting)
overload(forms.kept, strict=False)(lambda new, old: lambda new, old: _cast(new, old, 0))
overload(forms.paired)(lambda result: lambda result: result)


def _as_state(new: Any, state: Any) -> Any: ...


@overload(_as_state, strict=False)
def _(new: Any, state: Any) -> Any:
    lone = len(state) == 1 and not (isinstance(new, types.BaseTuple) and len(new) == 1)
    return (lambda new, state: (new,)) if lone else (lambda new, state: new)


@cache
def _scanner(form: forms.Form) -> Any:
    step = numba.njit(form, forceinline=True)

    def run(body: Any, carry: Nest, xs: Nest, count: int, first: int, stride: int) -> Any:
        carry, y = step(body, carry, _taken(xs, None, first))
        ys = _allocated(y, None, count)
        _stored(y, ys, first)
        for k in range(1, count):
            i = np.uint64(first + k * stride)
            carry, y = step(body, carry, _taken(xs, None, i))
            _stored(y, ys, i)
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
