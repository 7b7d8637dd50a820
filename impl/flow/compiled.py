"""The loops as machine code, around a body that Numba has compiled.

They are not cached on disk, as Numba cannot cache a function of another.
"""

# Numba joins tuples only with +.
# ruff: noqa: RUF005

import time
from collections.abc import Callable, Iterator
from functools import cache
from typing import TypeAlias

import numba
import numpy as np
from numba import types
from numba.extending import overload
from numba.np.numpy_support import as_dtype
from optree import tree_map

from impl.flow import forms
from impl.flow.errors import ShapeError
from impl.flow.forms import Function
from impl.flow.structures import Nest
from impl.operands import Array

_BURST_SECONDS = 0.02

#: Given the Numba types of two arguments, the code to compile for them, or None to refuse them.
_Overload: TypeAlias = Callable[[types.Type, types.Type], Callable[..., object] | None]


def _over_tuples(leaf: _Overload) -> Callable[[Nest, Nest, object], Nest]:
    """A compiled function of a nest, of its twin or None, and of a number. ``leaf`` gives its form
    for two leaves' types."""

    def whole(nest: Nest, twin: Nest, k: object) -> Nest: ...

    @overload(whole, strict=False, jit_options={"forceinline": True})
    def choose(nest: types.Type, twin: types.Type, k: types.Type) -> Callable[..., object] | None:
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


def _allocation(y: types.Type, _: types.Type) -> Callable[..., Array]:
    if isinstance(y, types.Array):
        return lambda y, _, count: np.empty((count,) + y.shape, y.dtype)
    dtype = as_dtype(y).type
    return lambda y, _, count: np.empty(count, dtype)


def _storing(y: types.Type, ys: types.Type) -> Callable[..., None]:
    def store_scalar(y: float, ys: Array, i: int) -> None:
        ys[i] = y

    def store_array(y: Array, ys: Array, i: int) -> None:
        if y.shape != ys.shape[1:]:
            raise ShapeError("an output has a different shape from the first output")
        ys[i] = y

    return store_array if isinstance(y, types.Array) else store_scalar


def _casting(new: types.Type, old: types.Type) -> Callable[..., object] | None:
    """Numba makes ``0.9 * x`` float64 where NumPy keeps float32, so the width is put back."""
    source, target = (as_dtype(getattr(x, "dtype", x)) for x in (new, old))
    kinds = {source.kind, target.kind}
    changes_kind = len(kinds) > 1 and kinds != {"i", "u"}
    changes_rank = getattr(new, "ndim", 0) != getattr(old, "ndim", 0)
    if changes_kind or changes_rank:
        return None
    dtype = target.type
    if not isinstance(new, types.Array):
        return lambda new, old, _: dtype(new)

    def cast(new: Array, old: Array, _: object) -> Array:
        if new.shape != old.shape:
            raise ShapeError("the body's result does not have the shape of the loop's state")
        return new.astype(dtype)

    return cast


_taken = _over_tuples(lambda *_: lambda x, _, i: x[i])
_allocated = _over_tuples(_allocation)
_stored = _over_tuples(_storing)
_cast = _over_tuples(_casting)
overload(forms.kept, strict=False)(lambda new, old: lambda new, old: _cast(new, old, 0))
overload(forms.passed, strict=False)(lambda new, old: lambda new, old: _cast(new, old, 0))
overload(forms.paired)(lambda result: lambda result: result)


def _as_state(new: Nest, state: Nest) -> Nest:
    """A body's result as a tuple. Only compiled code calls it, which gets the overload."""


@overload(_as_state, strict=False)
def _(new: types.Type, state: types.Type) -> Callable[..., object]:
    lone = len(state) == 1 and not (isinstance(new, types.BaseTuple) and len(new) == 1)
    return (lambda new, state: (new,)) if lone else (lambda new, state: new)


@cache
def _scanner(form: forms.Form) -> Callable[..., tuple[Nest, Nest]]:
    step = numba.njit(form, forceinline=True)

    def run(
        body: Function, carry: Nest, xs: Nest, count: int, first: int, stride: int
    ) -> tuple[Nest, Nest]:
        carry, y = step(body, carry, _taken(xs, None, first))
        ys = _allocated(y, None, count)
        _stored(y, ys, first)
        for k in range(1, count):
            i = np.uint64(first + k * stride)
            carry, y = step(body, carry, _taken(xs, None, i))
            _stored(y, ys, i)
        return carry, ys

    compiled: Callable[..., tuple[Nest, Nest]] = numba.njit(run)
    return compiled


@numba.njit
def _repeat(holds: Function, body: Function, state: Nest, most: int) -> tuple[Nest, int]:
    """The state, and how many of the rounds were left when the condition failed."""
    while most != 0 and holds(*state):
        state, most = forms.kept(_as_state(body(*state), state), state), most - 1
    return state, most


def _bursts(total: int | None) -> Iterator[int]:
    """Numbers of rounds that add up to ``total``. Python sees a Ctrl-C only between them."""
    rounds = 64
    while total is None or total > 0:
        rounds = rounds if total is None else min(rounds, total)
        start = time.perf_counter()
        yield rounds
        total = None if total is None else total - rounds
        if time.perf_counter() - start < _BURST_SECONDS:
            rounds *= 4


def _like(new: Nest, old: Nest) -> Nest:
    """``new`` in the dtypes of ``old``, since compiled code returns Python scalars."""
    return tree_map(lambda x, model: np.asarray(x, model.dtype)[()], new, old)


def scan(
    form: forms.Form, body: Function, carry: Nest, xs: Nest, count: int, reverse: bool
) -> tuple[Nest, Nest]:
    """On plain arrays and NumPy scalars. The outputs have the dtypes that Numba gives them."""
    if form is forms.counting:
        for rounds in _bursts(count):
            carry = _like(_scanner(form)(body, carry, xs, rounds, 0, 1)[0], carry)
        return carry, ()
    first, stride = (count - 1, -1) if reverse else (0, 1)
    last, ys = _scanner(form)(body, carry, xs, count, first, stride)
    return _like(last, carry), ys


def while_loop(holds: Function, body: Function, state: Nest, most: int | None) -> Nest:
    for rounds in _bursts(most):
        last, left = _repeat(holds, body, state, rounds)
        state = _like(last, state)
        if left:
            break
    return state
