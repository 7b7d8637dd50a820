"""TensorFlow's branches. They run at once, so only the branch that is taken is called."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from impl.errors import REFUSALS, also
from impl.flow.branches import callable_branch, first_true, truth
from impl.tf.errors import InvalidArgumentError

T = TypeVar("T")


def cond(
    pred: object,
    true_fn: Callable[[], T] | None = None,
    false_fn: Callable[[], T] | None = None,
    name: str | None = None,
) -> T:
    """``true_fn()`` if ``pred``, a boolean or an array of one, is true; else ``false_fn()``."""
    if_true, if_false = callable_branch("true_fn", true_fn), callable_branch("false_fn", false_fn)
    try:
        taken = truth("pred", pred)
    except REFUSALS as error:
        raise also(InvalidArgumentError, error) from None
    return if_true() if taken else if_false()


def case(
    pred_fn_pairs: Sequence[tuple[object, Callable[[], Any]]],
    default: Callable[[], Any] | None = None,
    exclusive: bool = False,
    strict: bool = False,
    name: str = "case",
) -> Any:
    """The result of the first pair whose predicate is true, or of ``default``.

    It is an error if none is true and there is no default, or if several are and ``exclusive``
    is set. Unless ``strict`` is, a list or tuple of one result is unpacked.
    """
    if not isinstance(pred_fn_pairs, list | tuple):
        raise TypeError(
            f"pred_fn_pairs must be a list or tuple, not {type(pred_fn_pairs).__name__}"
        )
    if not pred_fn_pairs:
        raise ValueError("pred_fn_pairs is empty")
    truths, branches = [], []
    for i, pair in enumerate(pred_fn_pairs):
        if not isinstance(pair, tuple) or len(pair) != 2:
            raise TypeError(f"pred_fn_pairs[{i}] must be a tuple of a predicate and a function")
        try:
            truths.append(truth(f"the predicate of pred_fn_pairs[{i}]", pair[0]))
        except ValueError as error:
            raise also(InvalidArgumentError, error) from None
        branches.append(callable_branch(f"the function of pred_fn_pairs[{i}]", pair[1]))
    if default is not None:
        branches.append(callable_branch("default", default))
    if exclusive and sum(truths) > 1:
        positions = [i for i, true in enumerate(truths) if true]
        raise InvalidArgumentError(f"exclusive=True, but predicates {positions} are all true")
    taken = first_true(truths)
    if taken == len(branches):
        raise InvalidArgumentError("no predicate is true, and there is no default")
    result = branches[taken]()
    # TensorFlow unpacks where it chooses, and a lone branch leaves it no choice to make.
    if not strict and len(branches) > 1 and isinstance(result, list | tuple) and len(result) == 1:
        return result[0]
    return result
