"""How a loop calls its body. Each takes ``(body, carry, x)`` and gives the next carry and a y.

They are written once, for Python and for Numba, where `impl.flow.compiled` gives `kept`,
`passed` and `paired` other bodies.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from impl.flow.errors import StructureError
from impl.flow.structures import Nest, alike

#: A user's function: a loop's body or its condition.
Function: TypeAlias = Callable[..., Nest]
Form: TypeAlias = Callable[[Function, Nest, Nest], tuple[Nest, Nest]]


def kept(new: Nest, old: Nest) -> Nest:
    return alike(new, old, "the body's result", "the loop's state")


def passed(new: Nest, old: Nest) -> Nest:
    """As `kept`, for TensorFlow's eager loops, where a Python number keeps its own dtype."""
    return alike(new, old, "the body's result", "the loop's state", keep_numbers=True)


def paired(result: object) -> Sequence[Nest]:
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise StructureError("the body must return a pair of the carry and the output")
    return result


def carrying(body: Function, carry: Nest, x: Nest) -> tuple[Nest, Nest]:
    new, y = paired(body(carry, x))
    return kept(new, carry), y


def accumulating(body: Function, carry: Nest, x: Nest) -> tuple[Nest, Nest]:
    new = kept(body(carry, x), carry)
    return new, new


def folding(body: Function, carry: Nest, x: Nest) -> tuple[Nest, Nest]:
    return passed(body(carry, x), carry), ()


def mapping(body: Function, carry: Nest, x: Nest) -> tuple[Nest, Nest]:
    """The carry holds further arguments, which stay as they are."""
    return carry, body(x, *carry)


def counting(body: Function, carry: Nest, x: Nest) -> tuple[Nest, Nest]:
    i, value = carry
    return passed((i + 1, body(i, value)), carry), ()


#: TensorFlow and Keras run these as eager loops, which leave Python's numbers to Python.
KEEP_NUMBERS = folding, counting
