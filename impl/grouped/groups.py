"""Parameter groups and per-parameter state, as dicts."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from impl.arguments import number
from impl.memory import ByMemory
from impl.operands import Array, Parameter

Group: TypeAlias = dict[str, Any]
State: TypeAlias = dict[str, Any]


class States(ByMemory[State]):
    """``optimizer.state``: as in torch, looking a parameter up gives it an empty entry."""

    def __getitem__(self, parameter: Parameter) -> State:
        if parameter not in self:
            self[parameter] = {}
        return super().__getitem__(parameter)

    def get(self, parameter: Parameter, default: Any = None) -> Any:
        return self[parameter] if parameter in self else default  # noqa: SIM401

    def pop(self, parameter: Parameter, *default: Any) -> Any:
        if parameter in self or not default:
            state = super().__getitem__(parameter)
            del self[parameter]
            return state
        return default[0]


def parameters(groups: list[Group]) -> list[Array]:
    """All parameters, in the order in which ``step`` takes their gradients."""
    return [parameter for group in groups for parameter in group["params"]]


def label(groups: list[Group], position: int) -> str:
    """What errors call the parameter at a position."""
    within = position
    for group in groups:
        if within < len(names := group.get("param_names", ())):
            return f"parameter {names[within]!r}"
        within -= len(group["params"])
        if within < 0:
            break
    return f"parameter {position}"


def defaults_from(arguments: Mapping[str, Any]) -> Group:
    """A constructor's options, given its ``locals()``, so that none has to be named twice."""
    return {
        k: v for k, v in arguments.items() if k not in ("self", "params", "parameters", "__class__")
    }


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
    return [x if type(x := group[name]) is float else number(name, x) for name in names]
