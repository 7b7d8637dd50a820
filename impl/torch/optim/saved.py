"""Writes and reads ``state_dict`` in torch's layout, with stricter checks than torch's."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from itertools import count, islice
from typing import Any

from impl.operands import Array
from impl.optimizer.groups import Group, label, parameters
from impl.optimizer.state import Entry, State


def pack(groups: list[Group], states: State) -> dict[str, Any]:
    numbers = count()
    packed = [{**g, "params": list(islice(numbers, len(g["params"])))} for g in groups]
    state = {i: states[w] for i, w in enumerate(parameters(groups)) if states.get(w)}
    return deepcopy({"state": state, "param_groups": packed})


def unpack_groups(
    saved: Mapping[str, Any],
    groups: list[Group],
    options: Callable[[Mapping[str, object], str], Group],
) -> list[Group]:
    """The saved options, as ``options`` checks and completes them, on the parameters of
    ``groups``."""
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
        loaded = options(deepcopy(theirs), where)
        if "params" not in theirs:
            raise ValueError(f"{where} lacks ['params']")
        if len(theirs["params"]) != len(ours["params"]):
            raise ValueError(
                f"{where} has {len(theirs['params'])} params, "
                f"but the optimizer's has {len(ours['params'])}"
            )
        names = {"param_names": ours["param_names"]} if "param_names" in ours else {}
        result.append(names | loaded | {"params": ours["params"]})
    return result


def unpack_entries(
    saved: Mapping[str, Any],
    groups: list[Group],
    restore: Callable[[Group, Array, Entry, str], Entry],
) -> State:
    """The saved states, each as ``restore`` checks and copies it."""
    keys = [key for group in saved["param_groups"] for key in group["params"]]
    if stray := saved["state"].keys() - set(keys):
        raise ValueError(
            f"state_dict has state for {sorted(stray, key=str)}, which are in no group"
        )
    states = State()
    members = [(group, w) for group in groups for w in group["params"]]
    for i, (key, (group, w)) in enumerate(zip(keys, members, strict=True)):
        # torch has written None for a momentum buffer that did not exist yet.
        entry = {k: v for k, v in saved["state"].get(key, {}).items() if v is not None}
        if entry:
            where = f"the saved state of {label(groups, i)}"
            states[w] = restore(group, w, entry, where)
    return states
