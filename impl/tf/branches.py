"""TensorFlow's branches. On arrays they run at once, and call only the branch that is taken."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from impl.flow import errors
from impl.flow.branches import Branch, first_true, keyed, only_value, pairs_of, selector, truth
from impl.flow.errors import callable_body, raising
from impl.flow.structures import Nest
from impl.flow.values import FromNumPy
from impl.graph.control import choose
from impl.records import Record, algorithms
from impl.tf.dialect import CONTROL_FLOW
from impl.tf.errors import InvalidArgumentError


@Record(CONTROL_FLOW, algorithms.TWO_WAY_BRANCH)
@raising(
    {
        errors.SelectorTypeError: InvalidArgumentError,
        errors.SelectorSizeError: InvalidArgumentError,
        errors.StructureError: TypeError,
    }
)
def cond(
    pred: object,
    true_fn: Branch | None = None,
    false_fn: Branch | None = None,
    name: str | None = None,
) -> Nest:
    """``true_fn()`` if ``pred``, a boolean or an array of one, is true; else ``false_fn()``."""
    branches = [callable_body("true_fn", true_fn), callable_body("false_fn", false_fn)]
    return choose(
        lambda p: first_true([truth("pred", p)]), [selector("pred", pred, "b")], branches, FromNumPy
    )


@Record(CONTROL_FLOW, algorithms.FIRST_TRUE_CASE)
@raising({errors.SelectorSizeError: InvalidArgumentError, errors.StructureError: TypeError})
def case(
    pred_fn_pairs: Sequence[tuple[object, Branch]],
    default: Branch | None = None,
    exclusive: bool = False,
    strict: bool = False,
    name: str = "case",
) -> Nest:
    """The result of the first pair whose predicate is true, or of ``default``.

    It is an error if none is true and there is no default, or if several are and ``exclusive``
    is set. Unless ``strict`` is, a list or tuple of one result is unpacked.
    """
    predicates, branches = pairs_of(pred_fn_pairs, default)

    def pick(*predicates: object) -> int:
        truths = [truth("a predicate", predicate) for predicate in predicates]
        if exclusive and sum(truths) > 1:
            positions = [i for i, true in enumerate(truths) if true]
            raise InvalidArgumentError(f"exclusive=True, but predicates {positions} are all true")
        taken = first_true(truths)
        if taken == len(branches):
            raise InvalidArgumentError("no predicate is true, and there is no default")
        return taken

    result = choose(pick, predicates, branches, FromNumPy)
    # TensorFlow unpacks where it chooses, and a lone branch leaves it no choice to make.
    if not strict and len(branches) > 1 and isinstance(result, list | tuple) and len(result) == 1:
        return result[0]
    return result


@Record(CONTROL_FLOW, algorithms.INDEXED_BRANCH)
@raising({errors.SelectorSizeError: InvalidArgumentError, errors.StructureError: TypeError})
def switch_case(
    branch_index: object,
    branch_fns: Sequence[Branch] | Sequence[tuple[int, Branch]] | Mapping[int, Branch],
    default: Branch | None = None,
    name: str = "switch_case",
) -> Nest:
    """The result of the function with that index. One out of range, on either side, takes
    ``default``, or else the last function. Keras's ``switch`` takes the first for a negative
    one."""
    keys, branches = keyed(branch_fns, default)
    if keys != list(range(len(keys))):
        raise ValueError(f"the keys of branch_fns must run from 0 with no gap, but are {keys}")

    def pick(index: object) -> int:
        k = only_value("branch_index", index)
        return int(k) if k in keys else len(branches) - 1

    return choose(pick, [selector("branch_index", branch_index, "iu")], branches, FromNumPy)
