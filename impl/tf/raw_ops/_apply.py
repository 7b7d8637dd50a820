"""What all the training ops do around their rule."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

from impl.arguments import flag
from impl.engine import Batch, Step, complete, plan
from impl.engine.locks import exclusive
from impl.errors import REFUSALS, also
from impl.operands import IndexedSlices, float_array, in_place_array
from impl.scalars import rounded
from impl.tf.errors import InvalidArgumentError

P = ParamSpec("P")

_DENSE = object()


def op(function: Callable[P, None]) -> Callable[P, None]:
    """Raise an op's input errors as `InvalidArgumentError`, as TensorFlow does, with its name."""

    @wraps(function)
    def checked(*args: P.args, **kwargs: P.kwargs) -> None:
        try:
            function(*args, **kwargs)
        except REFUSALS as error:
            error.args = (f"{function.__name__}: {error}",)
            raise also(InvalidArgumentError, error) from None

    return checked


def scalars(var: object, /, **hyper: Any) -> dict[str, float]:
    """The op's scalar inputs, in the dtype of ``var``."""
    return rounded(float_array(var, "var").dtype, hyper)


def apply(step: Step, use_locking: bool, indices: Any = _DENSE, /, **operands: Any) -> None:
    """Take the step on ``operands``: the variable, its gradient and its slots, by their names.

    With ``indices`` the gradient holds those rows, and rows that repeat are applied in turn.
    """
    names = list(operands)
    var, grad, *slots = operands.values()
    if isinstance(grad, IndexedSlices):
        raise TypeError(
            f"{names[1]} must be an array: a sparse op takes indices as a separate argument"
        )
    if indices is not _DENSE:
        grad = IndexedSlices(grad, indices)
    batches = [Batch(step, [(var, grad, *slots)], lambda _: names)]
    if flag("use_locking", use_locking):
        with exclusive(in_place_array(operands[name], name) for name in (names[0], *names[2:])):
            complete(plan(batches))
    else:
        complete(plan(batches))
