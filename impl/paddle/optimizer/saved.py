"""``state_dict``: Paddle's keys, ``<parameter>_<slot>_<n>``, and its shapes."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from impl.operands import Array, fill_from
from impl.optimizer.groups import Group
from impl.optimizer.state import Entry, State


def _members(groups: list[Group]) -> Iterator[tuple[Group, Array, str]]:
    for group in groups:
        for w, name in zip(group["params"], group["param_names"], strict=True):
            yield group, w, name


def _shape(w: Array, full_size: bool) -> tuple[int, ...]:
    """The shape of a saved counter. Some of Paddle's optimizers repeat it for each element."""
    return w.shape if full_size else (1,)


def pack(groups: list[Group], states: State, full_size: bool) -> dict[str, Any]:
    return {
        f"{name}_{key}_0": np.full(_shape(w, full_size), x) if np.isscalar(x) else x.copy()
        for _, w, name in _members(groups)
        for key, x in states.get(w, {}).items()
    }


def unpack(
    saved: Mapping[str, Any],
    groups: list[Group],
    present: State,
    new_state: Callable[[Group, Array], Entry],
    full_size: bool,
) -> State:
    """``saved`` needs all of a parameter's state, or none if the parameter has not stepped yet."""
    # Paddle's n counts the optimizers that the process has made for that parameter.
    left = {re.sub(r"_\d+$", "", str(key)): key for key in saved}
    if len(left) < len(saved):
        raise ValueError(f"state_dict has {sorted(saved.keys() - set(left.values()))} twice")
    states = State()
    for group, w, name in _members(groups):
        state = new_state(group, w)
        keys = {slot: left.pop(f"{name}_{slot}", "") for slot in state}
        if not any(keys.values()) and not present.get(w):
            continue
        if missing := [f"{name}_{slot}_0" for slot, key in keys.items() if not key]:
            raise ValueError(f"state_dict lacks {missing}")
        for slot, key in keys.items():
            if isinstance(state[slot], np.ndarray):
                fill_from(state[slot], saved[key], f"{key} in state_dict")
                continue
            copies = np.full(_shape(w, full_size), state[slot])
            fill_from(copies, saved[key], f"{key} in state_dict")
            state[slot] = next(copies.flat, state[slot])
            if state[slot] < 0:
                raise ValueError(f"{key} in state_dict is negative")
            # Paddle's copies drift apart by rounding, between a vector's body and its tail.
            if not np.allclose(copies, state[slot], rtol=1e-3, atol=1e-35):
                raise ValueError(f"{key} in state_dict must be the same for all elements")
        states[w] = state
    if left:
        raise ValueError(
            f"state_dict has {sorted(left.values(), key=str)}, which belong to no parameter and "
            "slot here: is it another optimizer's, or do the parameters' names differ?"
        )
    return states
