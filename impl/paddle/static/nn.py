"""The control flow of ``paddle.static.nn``."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from impl.flow import errors
from impl.flow.branches import Branch, first_true, keyed, only_value, pairs_of, selector, truth
from impl.flow.errors import callable_body, raising
from impl.flow.forms import Function
from impl.flow.structures import Nest
from impl.flow.values import TorchValue
from impl.graph import control
from impl.paddle.dialect import CONTROL_FLOW
from impl.records import Record, algorithms

__all__ = ["case", "cond", "switch_case", "while_loop"]

_translated = raising({errors.DtypeError: RuntimeError})


def _optional_branch(name: str, branch: Branch | None) -> Branch:
    if branch is None:
        return lambda: None
    return callable_body(name, branch)


@Record(CONTROL_FLOW, algorithms.TWO_WAY_BRANCH)
@_translated
def cond(
    pred: object,
    true_fn: Branch | None = None,
    false_fn: Branch | None = None,
    name: str | None = None,
    return_names: object = None,
) -> Nest:
    """``true_fn()`` if ``pred`` is true; else ``false_fn()``. One that is left out gives None."""
    branches = [_optional_branch("true_fn", true_fn), _optional_branch("false_fn", false_fn)]
    return control.choose(
        lambda p: first_true([truth("pred", p)]),
        [selector("pred", pred, "b")],
        branches,
        TorchValue,
    )


@Record(CONTROL_FLOW, algorithms.FIRST_TRUE_CASE)
@_translated
def case(
    pred_fn_pairs: Sequence[tuple[object, Branch]],
    default: Branch | None = None,
    name: str | None = None,
) -> Nest:
    """The result of the first pair whose predicate is true. If none is, that of ``default``, or of
    the last pair, where TensorFlow raises an error."""
    predicates, branches = pairs_of(pred_fn_pairs, default)

    def pick(*predicates: object) -> int:
        return min(first_true([truth("a predicate", p) for p in predicates]), len(branches) - 1)

    return control.choose(pick, predicates, branches, TorchValue)


@Record(CONTROL_FLOW, algorithms.INDEXED_BRANCH)
@_translated
def switch_case(
    branch_index: object,
    branch_fns: Sequence[Branch] | Sequence[tuple[int, Branch]] | Mapping[int, Branch],
    default: Branch | None = None,
    name: str | None = None,
) -> Nest:
    """The result of the function with that key. If there is none, that of ``default``, or of the
    highest key. Unlike TensorFlow's, the keys may have gaps."""
    keys, branches = keyed(branch_fns, default)

    def pick(index: object) -> int:
        key = int(only_value("branch_index", index))
        return keys.index(key) if key in keys else len(branches) - 1

    return control.choose(
        pick, [selector("branch_index", branch_index, "iu")], branches, TorchValue
    )


@Record(CONTROL_FLOW, algorithms.WHILE_LOOP)
@raising({errors.SelectorSizeError: TypeError})
def while_loop(
    cond: Function,
    body: Function,
    loop_vars: Nest,
    is_test: bool = False,
    name: str | None = None,
) -> list[Nest]:
    """``loop_vars = body(*loop_vars)`` while ``cond(*loop_vars)``, as in a static graph."""
    cond, body = callable_body("cond", cond), callable_body("body", body)
    if not isinstance(loop_vars, list | tuple):
        raise TypeError(f"loop_vars must be a list or tuple, not {type(loop_vars).__name__}")
    if not loop_vars:
        raise ValueError("loop_vars is empty")
    state = control.as_state(tuple(loop_vars), TorchValue)
    return list(control.while_loop(cond, body, state, TorchValue))
