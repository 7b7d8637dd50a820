"""``state_dict``: torch's layout, read with more care than torch reads it."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from itertools import count, islice
from typing import Any

import numpy as np

from impl.arguments import number
from impl.grouped.groups import Group, State, States, label, parameters
from impl.operands import Array, fill_from
from impl.torch.optim.groups import HINTS


def pack(groups: list[Group], states: States) -> dict[str, Any]:
    numbers = count()
    packed = [{**g, "params": list(islice(numbers, len(g["params"])))} for g in groups]
    state = {i: states[w] for i, w in enumerate(parameters(groups)) if states.get(w)}
    return deepcopy({"state": state, "param_groups": packed})


def unpack_groups(
    saved: Mapping[str, Any],
    groups: list[Group],
    defaults: Group,
    later: Mapping[str, Any],
    known: set[str],
) -> list[Group]:
    """The saved options, on the parameters of ``groups``. ``known`` are those of any optimizer, and
    ``later`` has the values of those that an earlier release did not save."""
    if not isinstance(saved, Mapping):
        raise TypeError(f"state_dict must be a dict, not {type(saved).__name__}")
    for key in ("state", "param_groups"):
        if key not in saved:
            raise ValueError(f"state_dict lacks {key!r}")
    if len(saved["param_groups"]) != len(groups):
        raise ValueError(
            f"state_dict has {len(saved['param_groups'])} param_groups, "
            f"but the optimizer has {len(groups)}"
        )
    result = []
    for i, (theirs, ours) in enumerate(zip(saved["param_groups"], groups, strict=True)):
        where = f"param_groups[{i}] of state_dict"
        if missing := {"params", *defaults} - {*theirs, *later, *HINTS, "differentiable"}:
            raise ValueError(f"{where} lacks {sorted(missing)}: is it another optimizer's?")
        if foreign := (known & theirs.keys()) - {*ours, *HINTS, "differentiable"}:
            raise ValueError(f"{where} has {sorted(foreign)}: is it another optimizer's?")
        if len(theirs["params"]) != len(ours["params"]):
            raise ValueError(
                f"{where} has {len(theirs['params'])} params, "
                f"but the optimizer's has {len(ours['params'])}"
            )
        names = {"param_names": ours["param_names"]} if "param_names" in ours else {}
        result.append(
            {**defaults, **later, **names, **deepcopy(dict(theirs)), "params": ours["params"]}
        )
    return result


def unpack_states(
    saved: Mapping[str, Any],
    groups: list[Group],
    restore: Callable[[Group, Array, State, str], State],
) -> States:
    """The saved states, each as ``restore`` checks and copies it."""
    keys = [key for group in saved["param_groups"] for key in group["params"]]
    if stray := saved["state"].keys() - set(keys):
        raise ValueError(
            f"state_dict has state for {sorted(stray, key=str)}, which are in no group"
        )
    states = States()
    members = [(group, w) for group in groups for w in group["params"]]
    for i, (key, (group, w)) in enumerate(zip(keys, members, strict=True)):
        # torch has written None for a momentum buffer that did not exist yet.
        entry = {k: v for k, v in saved["state"].get(key, {}).items() if v is not None}
        if entry:
            where = f"the saved state of {label(groups, i)}"
            states[w] = restore(group, w, entry, where)
    return states


def filled(state: State, entry: State, where: str) -> State:
    """A new state, with the values of a saved one that has all of its keys."""
    if missing := state.keys() - entry.keys():
        raise ValueError(f"{where} lacks {sorted(missing)}")
    for name, value in entry.items():
        if name not in state:
            # Such as a momentum buffer, from before the momentum was set to 0.
            state[name] = np.array(value) if hasattr(value, "__array__") else deepcopy(value)
        elif isinstance(state[name], np.generic):
            state[name] = type(state[name])(number(f"{name} in {where}", value))
        else:
            fill_from(state[name], value, f"{name} in {where}")
    return state
