"""The bridge's ``state_dict``.

It has torch's layout. For a torch op that is all, so the stock optimizer reads it. Any other op's
also has the key ``impl``, with the format's version, the op, and the state of a Paddle scheduler.
"""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import numpy as np
import optree
import torch

from impl.optimizer.base import Members, Optimizer
from impl.optimizer.grouped import GroupedOptimizer
from impl.optimizer.groups import Group
from impl.optimizer.paired import PairedOptimizer
from impl.optimizer.state import Entry
from impl.paddle.optimizer.lr import LRScheduler
from impl.porting.bridge.mirror import Mirror
from impl.porting.bridge.tensors import as_array, as_tensor, plain
from impl.records import record_of
from impl.torch.optim import Optimizer as TorchOptimizer

FORMAT = 2

StateDict = dict[str, Any]


def mark(optimizer: Optimizer, state_dict: StateDict) -> None:
    if not isinstance(optimizer, TorchOptimizer):
        state_dict["impl"] = {"format": FORMAT, "op": record_of(optimizer).op}
        if isinstance(schedule := optimizer._schedule(), LRScheduler):
            state_dict["impl"]["schedule"] = schedule.state_dict()


def restore_schedule(optimizer: Optimizer, state_dict: StateDict) -> None:
    if isinstance(schedule := optimizer._schedule(), LRScheduler):
        if "schedule" not in state_dict.get("impl", {}):
            raise ValueError("state_dict lacks the state of the learning rate's scheduler")
        schedule.set_state_dict(state_dict["impl"]["schedule"])


def to_load(mirror: Mirror, groups: list[Group], state_dict: StateDict) -> StateDict:
    """Check a saved state, and convert it to the current format for torch's ``load_state_dict``."""
    op = record_of(mirror.optimizer).op
    # torch.distributed.checkpoint drops the mark, and a stock optimizer's has none.
    about = state_dict.get("impl", {"format": FORMAT, "op": op})
    if about["op"] != op:
        raise ValueError(f"state_dict was saved by {about['op']}, not by {op}")
    if about["format"] not in (1, FORMAT):
        raise ValueError(
            f"state_dict has format {about['format']!r}, but impl reads formats 1 and {FORMAT}"
        )
    saved_sizes, sizes = (
        [len(group["params"]) for group in each] for each in (state_dict["param_groups"], groups)
    )
    if saved_sizes != sizes:
        raise ValueError(
            f"state_dict has groups of {saved_sizes} parameters, but the optimizer has {sizes}"
        )
    if about["format"] == 1:
        state_dict = _from_format_1(mirror, groups, state_dict)
    return state_dict | {
        "param_groups": [_options(mirror, *pair) for pair in enumerate(state_dict["param_groups"])],
        "state": {
            key: _uncast(mirror.optimizer, entry) for key, entry in state_dict["state"].items()
        },
    }


def _options(mirror: Mirror, index: int, saved: Group) -> Group:
    where = f"param_groups[{index}] of state_dict"
    group = mirror.optimizer._loaded_options(saved, where)
    if missing := mirror.options.defaults.keys() - group.keys():
        raise ValueError(f"{where} lacks {sorted(missing)}: is it another optimizer's?")
    return group


def _uncast(optimizer: Optimizer, entry: Entry) -> Entry:
    """torch casts each tensor but ``step`` to its parameter's dtype, which would round a counter.
    It leaves a NumPy scalar alone. Slots are copied, so that two optimizers never share one."""
    kept = {}
    for name, value in entry.items():
        may_count = name in optimizer._COUNTERS or not isinstance(optimizer, GroupedOptimizer)
        if isinstance(value, torch.Tensor) and value.ndim == 0 and may_count:
            value = as_array(value.cpu(), name)[()]
        elif isinstance(value, torch.Tensor):
            value = value.clone()
        kept[name] = value
    return kept


def _from_format_1(mirror: Mirror, groups: list[Group], saved: StateDict) -> StateDict:
    """Convert format 1, in which ``state`` had each group's state in its dialect's own layout."""
    if saved["state"].keys() != set(range(len(groups))):
        raise ValueError(f"state_dict must have the state of {len(groups)} groups")
    migrated: StateDict = {"state": {}, "param_groups": []}
    scratch = mirror.without_state(keep_schedule=False)
    variables = dict(zip(scratch.params, scratch.variables, strict=True))
    for index, (ours, theirs) in enumerate(zip(groups, saved["param_groups"], strict=True)):
        # It showed some options of other optimizers of its dialect, and lacked a wrapped one's.
        foreign = mirror.options.near_misses(theirs)
        group = ours | {name: x for name, x in theirs.items() if name not in foreign}
        migrated["param_groups"].append(group)
        for param in ours["params"]:
            variables[param].array = np.zeros_like(as_array(param, "a parameter"))
        options = {name: plain(group[name]) for name in mirror.options.defaults}
        members = Members(
            variables=[variables[param] for param in ours["params"]],
            settings=scratch.settings(options),
            entries=[{} for _ in ours["params"]],
        )
        optimizer = deepcopy(scratch.optimizer, {id(v): v for v in scratch.variables})
        optimizer._regroup([members])
        _load_own(optimizer, optree.tree_map(_as_array, saved["state"][index]))
        for key, entry in zip(theirs["params"], optimizer._entries(), strict=True):
            if entry:
                migrated["state"][key] = optree.tree_map(_as_tensor, entry)
        mark(optimizer, migrated)
    return migrated


def _as_array(value: object) -> object:
    return as_array(value.cpu(), "the saved state") if isinstance(value, torch.Tensor) else value


def _as_tensor(value: object) -> object:
    return as_tensor(value) if isinstance(value, np.ndarray | np.generic) else value


def _load_own(optimizer: Any, saved: Mapping[str, object] | list[object]) -> None:
    """What the optimizer's own dialect saves."""
    if isinstance(optimizer, PairedOptimizer) and isinstance(saved, Mapping):
        optimizer.load_state_dict(saved, optimizer._parameters())
    elif isinstance(saved, Mapping):
        optimizer.load_state_dict(saved)
    else:
        optimizer.set_weights(saved)
