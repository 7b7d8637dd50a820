"""Parameter groups, as torch takes them."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from impl.grouped.groups import Group, parameters
from impl.memory import refuse_overlap
from impl.operands import Parameter, Variable, float_array

Params: TypeAlias = Iterable[Parameter] | Iterable[tuple[str, Parameter]] | Iterable[Group]

#: Options that only choose among torch's implementations. They change nothing here.
HINTS = ("foreach", "fused", "capturable")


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
