"""The usual mistakes in control flow. Each is made by changing the arguments of the right op."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import optree

from impl.records import Algorithm, algorithms
from suites.check.flow.calls import MERGE, SWITCH
from suites.check.flow.selectors import Function


class Arguments:
    """A call's arguments, which can be read and replaced by position or by name."""

    def __init__(self, op: Function, args: tuple[object, ...], kwargs: dict[str, object]) -> None:
        self.bound = inspect.signature(op).bind(*args, **kwargs)
        self.bound.apply_defaults()
        self.values = self.bound.arguments

    def _name(self, key: int | str) -> str:
        return key if isinstance(key, str) else list(self.values)[key]

    def __getitem__(self, key: int | str) -> Any:
        return self.values[self._name(key)]

    def __setitem__(self, key: int | str, value: object) -> None:
        self.values[self._name(key)] = value


class Mistake(NamedTuple):
    cause: str
    change: Callable[[Arguments], None]

    def made_in(self, op: Function) -> Function:
        def wrong(*args: object, **kwargs: object) -> object:
            arguments = Arguments(op, args, kwargs)
            self.change(arguments)
            return op(*arguments.bound.args, **arguments.bound.kwargs)

        return wrong


def _negating(position: int, arguments: Arguments) -> None:
    arguments[position] = np.logical_not(arguments[position])


def _last_true_case(arguments: Arguments) -> None:
    pairs = list(arguments[0])
    last = max((i for i, (predicate, _) in enumerate(pairs) if predicate), default=-1)
    arguments[0] = [(np.array(i == last), function) for i, (_, function) in enumerate(pairs)]


def _last_live_input(arguments: Arguments) -> None:
    last = max(i for i, x in enumerate(arguments[0]) if x is not None)
    arguments[0] = [x if i == last else None for i, x in enumerate(arguments[0])]


def _out_of_range(instead: Callable[[int, int], int], arguments: Arguments) -> None:
    index, count = int(arguments[0]), len(arguments[1])
    if not 0 <= index < count:
        arguments[0] = np.int32(instead(index, count))


def _is_counted(arguments: Arguments) -> bool:
    """A for loop has its bounds where a while loop has its functions."""
    return not callable(arguments[0])


def _round_more(arguments: Arguments) -> None:
    if _is_counted(arguments):
        arguments[1] = arguments[1] + 1
        return
    goes_on, extra = arguments[0], iter([True])
    arguments[0] = lambda *state: bool(goes_on(*state)) or next(extra, False)


def _round_less(arguments: Arguments) -> None:
    if _is_counted(arguments):
        arguments[1] = arguments[1] - 1
        return
    goes_on, body = arguments[0], arguments[1]

    def also_after_this_round(*state: object) -> bool:
        after = body(*state)
        return bool(
            goes_on(*state) and goes_on(*(after if isinstance(after, tuple | list) else [after]))
        )

    arguments[0] = also_after_this_round


def _body_first(arguments: Arguments) -> None:
    if _is_counted(arguments):
        arguments[1] = np.maximum(arguments[1], arguments[0] + 1)
        return
    goes_on, first = arguments[0], iter([True])
    arguments[0] = lambda *state: next(first, False) or bool(goes_on(*state))


def _limit(change: Callable[[int], int | None], arguments: Arguments) -> None:
    if arguments.values.get("maximum_iterations") is not None:
        arguments["maximum_iterations"] = change(arguments["maximum_iterations"])


def _elements(part: slice, arguments: Arguments) -> None:
    arguments[1] = optree.tree_map(lambda x: x[part], arguments[1])


def _direction(change: Callable[[bool], bool], arguments: Arguments) -> None:
    arguments["reverse"] = change(arguments["reverse"])


def _operands_swapped(arguments: Arguments) -> None:
    combine = arguments[0]
    arguments[0] = lambda first, second: combine(second, first)


_OUT = "an index that is out of range"
_WRONG_WAY = "it goes through the elements in the wrong direction"
_DIRECTIONS = [
    Mistake("reverse=True has no effect", partial(_direction, lambda reverse: False)),
    Mistake(_WRONG_WAY, partial(_direction, lambda reverse: not reverse)),
]
_BACKWARDS = Mistake(_WRONG_WAY, partial(_elements, slice(None, None, -1)))
_ONE_LESS = [
    Mistake(
        "it runs one iteration too few, and leaves out the last element",
        partial(_elements, slice(-1)),
    ),
    Mistake(
        "it runs one iteration too few, and leaves out the first element",
        partial(_elements, slice(1, None)),
    ),
]

MISTAKES: dict[Algorithm, list[Mistake]] = {
    algorithms.TWO_WAY_BRANCH: [Mistake("it takes the other branch", partial(_negating, 0))],
    SWITCH: [Mistake("its outputs are swapped: the false side comes first", partial(_negating, 1))],
    MERGE: [Mistake("it takes the last live input, and not the first", _last_live_input)],
    algorithms.FIRST_TRUE_CASE: [
        Mistake("it takes the last true case, and not the first", _last_true_case)
    ],
    algorithms.INDEXED_BRANCH: [
        Mistake(f"{_OUT} wraps around", partial(_out_of_range, lambda i, n: i % n)),
        Mistake(
            f"{_OUT} counts from the end if it is negative",
            partial(_out_of_range, lambda i, n: i + n if i < 0 else i),
        ),
        Mistake(f"{_OUT} is clamped", partial(_out_of_range, lambda i, n: min(max(i, 0), n - 1))),
        Mistake(f"{_OUT} takes the first branch", partial(_out_of_range, lambda i, n: 0)),
        Mistake(f"{_OUT} takes the last branch", partial(_out_of_range, lambda i, n: n - 1)),
    ],
    algorithms.WHILE_LOOP: [
        Mistake("it runs one iteration too many", _round_more),
        Mistake("it runs one iteration too few", _round_less),
        Mistake("it runs one iteration too many: the body runs before the first test", _body_first),
        Mistake("maximum_iterations has no effect", partial(_limit, lambda most: None)),
        Mistake(
            "it runs one iteration too many for maximum_iterations",
            partial(_limit, lambda n: n + 1),
        ),
        Mistake(
            "it runs one iteration too few for maximum_iterations",
            partial(_limit, lambda n: max(n - 1, 0)),
        ),
    ],
    algorithms.SCAN: _DIRECTIONS,
    algorithms.FOLD: [_BACKWARDS, *_ONE_LESS],
    algorithms.MAP: [_BACKWARDS, *_ONE_LESS],
    algorithms.ASSOCIATIVE_SCAN: [
        *_DIRECTIONS,
        Mistake("it combines each pair in the wrong order", _operands_swapped),
    ],
}
