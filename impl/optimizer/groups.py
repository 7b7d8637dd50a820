"""Groups of parameters, as dicts: ``params`` has the arrays, and the other keys are options."""

from typing import Any, TypeAlias

import numpy as np

from impl.arguments import number
from impl.operands import Array, Variable, float_parameter

Group: TypeAlias = dict[str, Any]


def listed(params: Any) -> list[Any]:
    """A group's ``params``, which may be one parameter or any iterable that keeps its order."""
    if isinstance(params, set):
        raise TypeError("params must keep their order from run to run, which a set does not")
    return [params] if isinstance(params, np.ndarray | Variable) else list(params)


def named(params: object, first: int) -> Group:
    """A group's ``params`` and ``param_names``. ``first`` is the position of its first one."""
    items = list(enumerate(listed(params), first))
    return {
        "params": [float_parameter(w, f"parameter {i}") for i, w in items],
        "param_names": [getattr(w, "name", f"param_{i}") for i, w in items],
    }


def parameters(groups: list[Group]) -> list[Array]:
    """All parameters, in the order in which ``step`` takes their gradients."""
    found: list[Array] = []
    for group in groups:
        found += group["params"]
    return found


def locate(groups: list[Group], position: int) -> tuple[int, int]:
    """The index of a parameter's group, and its own index in that group."""
    within = position
    for index, group in enumerate(groups):
        if within < len(group["params"]):
            return index, within
        within -= len(group["params"])
    raise IndexError(f"there is no parameter {position}")


def label(groups: list[Group], position: int) -> str:
    """What errors call the parameter at a position."""
    index, within = locate(groups, position)
    names = groups[index].get("param_names", ())
    return f"parameter {names[within]!r}" if within < len(names) else f"parameter {position}"


def pair(name: str, value: Any) -> tuple[float, float]:
    try:
        first, second = value
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be a pair of numbers, but is {value!r}") from None
    if type(first) is type(second) is float:
        return first, second
    return number(name + "[0]", first), number(name + "[1]", second)


def numbers(group: Group, *names: str) -> list[float]:
    """Options as floats. They are read at each step, since users and schedulers set them."""
    return [number(name, group[name]) for name in names]
