"""Parameter groups, as torch takes them."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from impl.memory import refuse_overlap
from impl.operands import Parameter, Variable, float_parameter
from impl.optimizer.groups import Group, listed, parameters
from impl.records import Role
from impl.torch.dialect import OPTIMIZERS

Params: TypeAlias = Iterable[Parameter] | Iterable[tuple[str, Parameter]] | Iterable[Group]

#: Options that only choose among torch's implementations. They change nothing here.
HINTS = {name for name, role in OPTIMIZERS.arguments.items() if role in (Role.HINT, Role.FUSED)}

_ALL_OR_NONE = "either all params have names or none has"


def as_groups(params: Params) -> list[Group]:
    if isinstance(params, np.ndarray | Variable | Mapping | str) or not isinstance(
        params, Iterable
    ):
        raise TypeError(f"params must be a list of arrays or of dicts, not {type(params).__name__}")
    items: list[Any] = list(params)
    if not items:
        raise ValueError("params is empty")
    return items if isinstance(items[0], dict) else [{"params": items}]


def new_groups(given: list[Group], defaults: Group, others: list[Group]) -> list[Group]:
    """``given``, each with its parameters as a list of arrays and the defaults filled in."""
    known, groups = parameters(others), []
    for group in given:
        groups.append(_new_group(group, defaults, len(known)))
        known += groups[-1]["params"]
    if len({"param_names" in group for group in others + groups}) > 1:
        raise ValueError(_ALL_OR_NONE)
    refuse_overlap(known, "parameter {}".format)
    return groups


def _new_group(given: Group, defaults: Group, first: int) -> Group:
    """``first`` is the position of its first parameter."""
    if not isinstance(given, dict):
        raise TypeError(f"param_group must be a dict, not {type(given).__name__}")
    if "params" not in given:
        raise KeyError("param_group has no 'params'")
    items = listed(given["params"])
    group = given | {key: value for key, value in defaults.items() if key not in given}
    group["params"] = [
        float_parameter(item[1] if isinstance(item, tuple) else item, f"parameter {i}")
        for i, item in enumerate(items, first)
    ]
    if names := [item[0] for item in items if isinstance(item, tuple)]:
        if len(names) < len(items):
            raise ValueError(_ALL_OR_NONE)
        group["param_names"] = names
    return group
