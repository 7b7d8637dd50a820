"""Choosing one of several branches."""

from collections.abc import Callable, Sequence
from typing import TypeAlias, TypeVar

import numpy as np

from impl.flow.errors import SelectorSizeError, SelectorTypeError, callable_body
from impl.flow.structures import Nest

T = TypeVar("T")
Branch: TypeAlias = Callable[[], Nest]


def selector(name: str, value: T, kinds: str) -> T:
    """``value``, if its dtype is of one of the kinds: ``"b"`` or ``"iu"``."""
    dtype = value.dtype if hasattr(value, "dtype") else np.asarray(value).dtype
    if dtype.kind not in kinds:
        wanted = "boolean" if kinds == "b" else "an integer"
        raise SelectorTypeError(f"{name} must be {wanted}, but has dtype {dtype}")
    return value


def only_value(name: str, value: object) -> float:
    """As a Python boolean, integer or float."""
    array = np.asarray(value)
    if array.size != 1:
        raise SelectorSizeError(f"{name} must hold one value, but has shape {array.shape}")
    item: float = array.item()
    return item


def truth(name: str, predicate: object) -> bool:
    """The value of a boolean, or of an array of exactly one."""
    if type(predicate) in (bool, np.bool_):
        return bool(predicate)
    return bool(only_value(name, selector(name, predicate, "b")))


def first_true(truths: Sequence[object]) -> int:
    """The position of the first true value; one past the end, the default's, if there is none."""
    return next((i for i, true in enumerate(truths) if true), len(truths))


def pairs_of(pairs: object, default: Branch | None) -> tuple[list[object], list[Branch]]:
    """The predicates of ``pred_fn_pairs``, and its functions with the default after them."""
    if not isinstance(pairs, list | tuple):
        raise TypeError(f"pred_fn_pairs must be a list or tuple, not {type(pairs).__name__}")
    if not pairs:
        raise ValueError("pred_fn_pairs is empty")
    predicates, branches = [], []
    for i, pair in enumerate(pairs):
        if not isinstance(pair, tuple) or len(pair) != 2:
            raise TypeError(f"pred_fn_pairs[{i}] must be a tuple of a predicate and a function")
        predicates.append(selector(f"the predicate of pred_fn_pairs[{i}]", pair[0], "b"))
        branches.append(callable_body(f"the function of pred_fn_pairs[{i}]", pair[1]))
    return predicates, branches + _default(default)


def keyed(given: object, default: Branch | None) -> tuple[list[int], list[Branch]]:
    """The keys of ``branch_fns`` in order, and its functions with the default after them."""
    if not isinstance(given, list | tuple | dict):
        raise TypeError(f"branch_fns must be a list, tuple or dict, not {type(given).__name__}")
    if not given:
        raise ValueError("branch_fns is empty")
    pairs = list(given.items() if isinstance(given, dict) else given)
    if all(map(callable, pairs)):
        pairs = list(enumerate(pairs))
    found = {}
    for pair in pairs:
        if not isinstance(pair, tuple) or len(pair) != 2 or not isinstance(pair[0], int):
            raise TypeError("branch_fns must hold functions, or pairs of an integer and a function")
        if pair[0] in found:
            raise ValueError(f"branch_fns has the key {pair[0]} twice")
        found[pair[0]] = callable_body(f"branch_fns[{pair[0]}]", pair[1])
    return sorted(found), [found[key] for key in sorted(found)] + _default(default)


def _default(default: Branch | None) -> list[Branch]:
    return [] if default is None else [callable_body("default", default)]
