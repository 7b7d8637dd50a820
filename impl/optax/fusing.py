"""``chain``, which takes a run of element-wise transformations in one pass over memory."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any, TypeAlias

import numpy as np

from impl.engine import Step
from impl.engine.pure import InOnePass, updates_by_copying
from impl.operands import Array, DType, is_float
from impl.optax.base import (
    GradientTransformation,
    GradientTransformationExtraArgs,
    State,
    Tree,
    flattened,
    require_shape,
    required,
    with_extra_args_support,
)
from impl.optax.dialect import OPTIMIZERS
from impl.records import Algorithm, Record, Takes

#: The rules of one update, and the new state. For a state with slots, the second is instead a
#: function that builds the state from its new slots.
Advanced: TypeAlias = tuple[Step, State]
_Update: TypeAlias = Callable[..., tuple[Tree, State]]


@dataclass(frozen=True)
class Piece:
    """The ``update`` of an element-wise transformation."""

    #: Takes the state, the arrays of the updates, and whether none of those is float64. It must
    #: return the same rules at each call, though their hyperparameters may change.
    advance: Callable[[State, list[Array], bool], Advanced]
    #: The fields of the state that are its rules' slots, in their order.
    slots: Sequence[str] = ()
    needs_params: bool = False
    #: Whether `advance` looks at the updates, which must then be those that reach this piece.
    reads_updates: bool = False
    #: The slots that keep their dtype when the gradient's is wider, with the decay rate of each.
    narrow: Mapping[str, float] = field(default_factory=dict)

    @cached_property
    def _alone(self) -> _Run:
        return _Run([self])

    def __call__(
        self, updates: Tree, state: State, params: Tree = None, **_: object
    ) -> tuple[Tree, State]:
        updates, (state,) = self._alone.update(updates, [state], params)
        return updates, state


@lru_cache(maxsize=256)
def _pass_for(rules: Hashable) -> InOnePass:
    """Runs with the same rules share one, since `inject_hyperparams` makes a run at every step."""
    return InOnePass()


class _Run:
    """Consecutive element-wise transformations, which run in one pass over memory."""

    def __init__(self, pieces: list[Piece]) -> None:
        self._pieces = pieces
        self._in_one_pass: InOnePass | None = None
        self._needs_params = any(piece.needs_params for piece in pieces)

    def update(
        self, updates: Tree, states: Sequence[State], params: Tree
    ) -> tuple[Tree, list[State]]:
        gradients, structure = flattened(updates)
        is_single = True
        for gradient in gradients:
            if gradient.itemsize == 8:
                is_single = False
        leaves_of = structure.flatten_up_to
        columns = [leaves_of(required(params)) if self._needs_params else gradients, gradients]
        step: Step = ()
        new, unfinished = [], []
        for k, piece in enumerate(self._pieces):
            rules, state = piece.advance(states[k], gradients, is_single)
            step += rules
            new.append(state)
            if piece.slots:
                unfinished.append((k, len(columns) - 1, len(columns) - 1 + len(piece.slots)))
                for name in piece.slots:
                    columns.append(leaves_of(getattr(states[k], name)))
        if not step:
            return updates, new
        if self._in_one_pass is None:
            self._in_one_pass = _pass_for(tuple([(rule, *hyper) for rule, hyper in step]))
        results = self._in_one_pass(step, columns)
        results = results or _plainly(self._pieces, step, columns, structure.paths())
        trees = [*map(structure.unflatten, results)]
        for k, start, end in unfinished:
            new[k] = new[k](*trees[start:end])
        return trees[0], new


def _plainly(
    pieces: Sequence[Piece], step: Step, columns: list[list[Any]], paths: Sequence[object]
) -> list[list[Array]]:
    """The fallback for any layout and dtype. As in JAX, a parameter's arrays are promoted to one
    dtype."""
    fields = [(name, piece.narrow.get(name)) for piece in pieces for name in piece.slots]
    params, gradients, *slots = ([*map(np.asarray, column)] for column in columns)
    for i, (gradient, path) in enumerate(zip(gradients, paths, strict=True)):
        name = f"the gradient at {path}"
        if not is_float(gradient.dtype):
            raise TypeError(f"{name} has dtype {gradient.dtype}, but must be a real float array")
        require_shape(gradient, name, params[i], "its parameter")
        for (slot_name, _), column in zip(fields, slots, strict=True):
            require_shape(gradient, name, column[i], f"its {slot_name}")
        dtype = np.result_type(gradient, params[i], *(column[i] for column in slots))
        params[i], gradients[i] = np.asarray(params[i], dtype), np.asarray(gradient, dtype)
        for (_, decay), column in zip(fields, slots, strict=True):
            column[i] = _widened(column[i], dtype, decay)
    updates, *new_slots = updates_by_copying(step, [params, gradients, *slots])
    for (_, decay), new, old in zip(fields, new_slots, columns[2:], strict=True):
        if decay is not None:
            with np.errstate(over="ignore"):
                new[:] = map(np.asarray, new, (np.asarray(x).dtype for x in old))
    return [updates, *new_slots]


@np.errstate(all="ignore")
def _widened(slot: Array, dtype: DType, decay: float | None) -> Array:
    """Converts a low-precision slot to ``dtype``, keeping optax's rounding.

    optax multiplies the slot by its decay in the slot's own dtype, where 0.9 may be 0.898. The rule
    multiplies in the wider dtype, so it is given optax's product divided by the decay.
    """
    if slot.dtype == dtype or not decay:
        return np.asarray(slot, dtype)
    return np.asarray(np.asarray(slot * slot.dtype.type(decay), dtype) / decay, dtype)


class _Chain:
    """The ``update`` of a chain. Nested chains are flattened, so that their links can be fused."""

    def __init__(self, updates: Sequence[_Update]) -> None:
        self._inner = [update if isinstance(update, _Chain) else None for update in updates]
        self._is_flat = not any(self._inner)
        self._links: list[_Update] = []
        for update, inner in zip(updates, self._inner, strict=True):
            self._links += inner._links if inner else [update]
        grouped: list[list[Piece] | _Update] = []
        for link in self._links:
            if not isinstance(link, Piece):
                grouped.append(link)
            elif grouped and isinstance(grouped[-1], list) and not link.reads_updates:
                grouped[-1].append(link)
            else:
                grouped.append([link])
        self._runs = [_Run(x) if isinstance(x, list) else x for x in grouped]

    def _flat(self, state: Sequence[State]) -> Sequence[State]:
        if len(state) != len(self._inner):
            raise ValueError(
                f"the state has {len(state)} parts, but the chain has {len(self._inner)} "
                "transformations. Use the state that this chain's init returned."
            )
        if self._is_flat:
            return state
        flat: list[State] = []
        for inner, part in zip(self._inner, state):  # noqa: B905
            flat += inner._flat(part) if inner else [part]
        return flat

    def _nested(self, flat: Iterator[State]) -> tuple[State, ...]:
        if self._is_flat:
            return tuple(islice(flat, len(self._inner)))
        return tuple([inner._nested(flat) if inner else next(flat) for inner in self._inner])

    def __call__(
        self, updates: Tree, state: State, params: Tree = None, **extra_args: object
    ) -> tuple[Tree, State]:
        old, nests = self._flat(state), not self._is_flat
        new: list[State] = []
        for run in self._runs:
            if isinstance(run, _Run):
                updates, parts = run.update(updates, old[len(new) :], params)
                new += parts
            else:
                updates, part = run(updates, old[len(new)], params, **extra_args)
                new.append(part)
        return updates, self._nested(iter(new)) if nests else tuple(new)


@Record(
    OPTIMIZERS, Algorithm("chain", "Composition", elementwise=False), takes=Takes(optimizer=True)
)
def chain(*args: GradientTransformation) -> GradientTransformationExtraArgs:
    """Applies transformations in order, passing each one's updates to the next. The state is a
    tuple of their states."""
    links = [with_extra_args_support(link) for link in args]
    return GradientTransformationExtraArgs(
        lambda params: tuple(link.init(params) for link in links),
        _Chain([link.update for link in links]),
    )
