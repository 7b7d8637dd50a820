"""Parameters and their groups, as Paddle takes them."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from impl.arguments import number
from impl.memory import refuse_overlap
from impl.operands import Parameter, Variable
from impl.optimizer.groups import Group, named, parameters
from impl.paddle.clip import ClipGradBase
from impl.paddle.regularizer import L2Decay, WeightDecayRegularizer

Parameters: TypeAlias = Iterable[Parameter] | Iterable[Group] | None
Penalty: TypeAlias = float | WeightDecayRegularizer | None
Clip: TypeAlias = ClipGradBase | None


def as_groups(given: Parameters, defaults: Group, own: Collection[str]) -> list[Group]:
    """Each with all of the options. ``own`` names those that a group may have of its own."""
    if given is None:
        raise AttributeError("parameters must be given")
    if isinstance(given, np.ndarray | Variable | Mapping | str) or not isinstance(given, Iterable):
        raise TypeError(
            f"parameters must be a list of arrays or of dicts, not {type(given).__name__}"
        )
    items: list[Any] = list(given)
    if not items:
        raise ValueError("parameters is empty")
    groups: list[Group] = []
    count = 0
    for i, item in enumerate(items if isinstance(items[0], dict) else [{"params": items}]):
        if not isinstance(item, dict) or "params" not in item:
            raise AssertionError(f"group {i} of parameters must be a dict with 'params'")
        if ignored := item.keys() - {"params", "learning_rate", *own}:
            raise ValueError(
                f"group {i} of parameters has {sorted(ignored)}, which Paddle would ignore; "
                f"a group may set {sorted(['learning_rate', *own])}"
            )
        members = named(item["params"], count)
        count += len(members["params"])
        groups.append(
            {
                **defaults,
                "learning_rate": 1.0,
                "grouped": isinstance(items[0], dict),
                **item,
                **members,
            }
        )
    refuse_overlap(parameters(groups), "parameter {}".format)
    names = [name for group in groups for name in group["param_names"]]
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise ValueError(f"two parameters are named {repeated!r}, and state is saved by name")
    return groups


def regularizer(value: Penalty) -> WeightDecayRegularizer | None:
    if value is None or isinstance(value, WeightDecayRegularizer):
        return value
    return L2Decay(number("weight_decay", value))
