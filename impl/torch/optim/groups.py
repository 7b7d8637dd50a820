"""Parameter groups and per-parameter state, in torch's shapes."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from impl.arguments import number
from impl.memory import ByMemory, refuse_overlap
from impl.operands import Array, Parameter, Variable, float_array

Group: TypeAlias = dict[str, Any]
State: TypeAlias = dict[str, Any]
Params: TypeAlias = Iterable[Parameter] | Iterable[tuple[str, Parameter]] | Iterable[Group]

#: Options that only choose among torch's implementations. They change nothing here.
HINTS = ("foreach", "fused", "capturable")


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


def as_groups(params: Params) -> list[Group]:
    if isinstance(params, np.ndarray | Variable | Mapping | str) or not isinstance(
        params, Iterable
    ):
        raise TypeError(f"params must be a list of arrays or of dicts, not {type(params).__name__}")
    items: list[Any] = list(params)
    if not items:
        raise ValueError("params is empty")
    return items if isinstance(items[0], dict) else [{"params": items}]


def new_group(given: Group, defaults: Mapping[str, Any], others: list[Group]) -> Group:
    """``given`` with its parameters as a list of arrays and the defaults filled in."""
    if not isinstance(given, dict):
        raise TypeError(f"param_group must be a dict, not {type(given).__name__}")
    if "params" not in given:
        raise KeyError("param_group has no 'params'")
    params = given["params"]
    if isinstance(params, set):
        raise TypeError("params must keep their order from run to run, which a set does not")
    items = [params] if isinstance(params, np.ndarray | Variable) else list(params)
    names = [item[0] for item in items if isinstance(item, tuple)]
    known = parameters(others)
    group = {**given, **{key: value for key, value in defaults.items() if key not in given}}
    group["params"] = [
        float_array(item[1] if isinstance(item, tuple) else item, f"parameter {i}")
        for i, item in enumerate(items, len(known))
    ]
    if names:
        group["param_names"] = names
    if 0 < len(names) < len(items) or any(
        ("param_names" in g) != ("param_names" in group) for g in others
    ):
        raise ValueError("either all params have names or none has")
    refuse_overlap(known + group["params"], "parameter {}".format)
    return group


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
    return {k: v for k, v in arguments.items() if k not in ("self", "params", "__class__")}


def pair(name: str, value: Any) -> tuple[float, float]:
    try:
        first, second = value
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be a pair of numbers, but is {value!r}") from None
    return number(name + "[0]", first), number(name + "[1]", second)


def numbers(group: Group, *names: str) -> list[float]:
    """Options as floats. They are read at each step, since users and schedulers set them."""
    return [x if type(x := group[name]) is float else number(name, x) for name in names]
