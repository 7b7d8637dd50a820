"""The interface of a gradient transformation, and helpers for the pytrees that it takes."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import optree
from numpy.typing import DTypeLike

from impl.engine.pure import InOnePass
from impl.errors import also
from impl.operands import Array
from impl.rules import modifiers

#: Arrays in dicts, lists and tuples. As in JAX, None is a branch with no leaves.
Tree: TypeAlias = Any
State: TypeAlias = Any
Schedule: TypeAlias = Callable[[Any], Any]
ScalarOrSchedule: TypeAlias = float | Schedule
#: A tree of booleans, which may stop short of the leaves, or a function that makes one.
Mask: TypeAlias = Tree | Callable[[Tree], Tree]

_SUM = modifiers.coupled_decay(decay=1.0)


class GradientTransformation(NamedTuple):
    """``init(params)`` gives a state, and ``update(updates, state, params)`` gives new updates and
    a new state. Neither changes its arguments."""

    init: Callable[[Tree], State]
    update: Callable[..., tuple[Tree, State]]


class GradientTransformationExtraArgs(GradientTransformation):
    """A transformation whose ``update`` accepts extra keywords, such as the loss as ``value``."""


class EmptyState(NamedTuple):
    pass


def init_empty_state(params: Tree) -> EmptyState:
    return EmptyState()


def with_extra_args_support(tx: GradientTransformation) -> GradientTransformationExtraArgs:
    if isinstance(tx, GradientTransformationExtraArgs):
        return tx

    def update(updates: Tree, state: State, params: Tree = None, **_: object) -> tuple[Tree, State]:
        return tx.update(updates, state, params)

    return GradientTransformationExtraArgs(tx.init, update)


def on_arrays(
    init: Callable[[Tree], State], update: Callable[..., tuple[Tree, State]]
) -> GradientTransformationExtraArgs:
    """A transformation that is written in NumPy. As in JAX, Inf and NaN raise no warning."""

    @np.errstate(all="ignore")
    def quiet(updates: Tree, state: State, params: Tree = None, **_: object) -> tuple[Tree, State]:
        new_updates, new_state = update(_as_arrays(updates), state, params)
        return _as_arrays(new_updates), new_state

    return GradientTransformationExtraArgs(init, quiet)


def _as_arrays(tree: Tree) -> Tree:
    arrays, structure = flattened(tree)
    return structure.unflatten(arrays)


def stateless(f: Callable[[Tree, Tree], Tree]) -> GradientTransformationExtraArgs:
    """The transformation that gives ``f(updates, params)``."""
    return on_arrays(init_empty_state, lambda updates, state, params: (f(updates, params), state))


def set_to_zero() -> GradientTransformationExtraArgs:
    """Freezes the parameters."""
    return stateless(lambda updates, _: zeros(updates))


def each(function: Callable[..., object], tree: Tree, *others: Tree) -> Tree:
    return optree.tree_map(function, tree, *others)


def leaves(tree: Tree) -> list[Any]:
    found: list[Any] = optree.tree_leaves(tree)
    return found


def filled(tree: Tree, value: float, dtype: DTypeLike | None = None) -> Tree:
    return each(lambda x: np.full(np.shape(x), value, dtype or np.asarray(x).dtype), tree)


def zeros(tree: Tree, dtype: DTypeLike | None = None) -> Tree:
    return filled(tree, 0, dtype)


def required(params: Tree) -> Tree:
    if params is None:
        raise ValueError("this transformation needs params: call update(updates, state, params)")
    return params


def require_shape(array: Array, name: str, other: Array, other_name: str) -> None:
    """JAX would broadcast some shapes, and so change the parameter's."""
    if array.shape != other.shape:
        message = f"{name} has shape {array.shape}, but {other_name} has shape {other.shape}"
        raise also(TypeError, ValueError(message))


def flattened(tree: Tree) -> tuple[list[Array], Any]:
    """The tree's leaves as arrays, and its structure."""
    found, structure = optree.tree_flatten(tree)
    return [*map(np.asarray, found)], structure


_in_one_pass = InOnePass()


def apply_updates(params: Tree, updates: Tree) -> Tree:
    """Returns ``params + updates`` as new arrays, in the parameters' dtypes. None stays None."""
    weights, structure = flattened(params)
    try:
        changes = structure.flatten_up_to(updates)
    except ValueError:
        pairs = optree.tree_map(_unless_none, params, updates, none_is_leaf=True)
        changes = structure.flatten_up_to(pairs)
    sums = _in_one_pass(_SUM, [changes, weights])
    return structure.unflatten(sums[0] if sums else _sums(weights, changes))


def _unless_none(weight: Array | None, change: Tree) -> Tree:
    return None if weight is None else change


@np.errstate(all="ignore")
def _sums(weights: list[Any], changes: list[Any]) -> list[Array]:
    sums = []
    for weight, change in zip(weights, map(np.asarray, changes), strict=True):
        require_shape(change, "an update", weight, "its parameter")
        sums.append(np.asarray(weight + change, weight.dtype))
    return sums
