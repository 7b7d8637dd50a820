"""The base of torch's optimizers."""

from collections.abc import Collection, Mapping
from copy import deepcopy
from operator import methodcaller
from typing import Any, ClassVar

import numpy as np

from impl.arguments import number
from impl.engine import Step
from impl.operands import Array
from impl.optimizer.base import Members, Progress
from impl.optimizer.grouped import Counts, GroupedOptimizer
from impl.optimizer.groups import Group, named
from impl.optimizer.state import Entry, filled
from impl.records import declared
from impl.rules import modifiers
from impl.torch.dialect import OPTIMIZERS
from impl.torch.optim import groups, saved
from impl.torch.optim.groups import Params

_rate = methodcaller("get", "lr")


class Optimizer(GroupedOptimizer):
    """Keeps `param_groups` and `state` as torch does. Both may be changed between steps.

    Counters such as ``state[w]["step"]`` have the parameter's dtype. For float64 that is torch
    under ``torch.set_default_dtype(torch.float64)``; otherwise torch keeps them in float32.
    """

    #: Options that an earlier torch did not save, with the values that it behaved as if it had.
    _LATER_OPTIONS: ClassVar[Mapping[str, Any]] = {}
    _FREE = GroupedOptimizer._FREE | {"lr"}

    def __init__(self, params: Params, defaults: dict[str, Any]) -> None:
        if defaults.get("fused") and defaults.get("foreach"):
            raise RuntimeError("fused and foreach cannot both be True")
        self.defaults = defaults
        super().__init__()
        self._add_groups(groups.as_groups(params))

    def _step(self, group: Group, counts: Counts) -> Step:
        if group.get("differentiable"):
            raise ValueError("differentiable=True is not supported: arrays record no gradients")
        step: Step = modifiers.ascent() if self._option(group, "maximize") else ()
        return step + self._decay(group) + self._rule(group, counts)

    def _rates(self) -> list[float]:
        return [*map(_rate, self.param_groups)]

    def _at_rate(self, group: Group, rate: float) -> Group:
        return group | {"lr": rate}

    def _option_names(self) -> Collection[str]:
        return self.defaults

    def _option(self, group: Group, name: str) -> Any:
        """0 if this optimizer has no such option. As in torch, the key is then the user's own."""
        return group[name] if name in self.defaults else 0

    def _decay(self, group: Group) -> Step:
        decay = number("weight_decay", self._option(group, "weight_decay"))
        if decay and self._option(group, "decoupled_weight_decay"):
            return modifiers.decoupled_decay(lr=number("lr", group["lr"]), decay=decay)
        return modifiers.coupled_decay(decay=decay) if decay else ()

    def add_param_group(self, param_group: Group) -> None:
        """Add parameters, with options of their own where they give any."""
        self._add_groups([param_group])

    def _add_groups(self, given: list[Group]) -> None:
        new = groups.new_groups(given, self.defaults, self.param_groups)
        for group in new:
            self._check(group)
        # As in torch, the caller's dicts become the groups.
        for theirs, group in zip(given, new, strict=True):
            theirs.update(group)
        self.param_groups += given

    def state_dict(self) -> dict[str, Any]:
        """The state and the options, under torch's keys. A copy: later steps do not change it."""
        return saved.pack(self.param_groups, self.state)

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Resume from a `state_dict`, this class's or torch's. A rejected one changes nothing."""
        param_groups = saved.unpack_groups(state_dict, self.param_groups, self._loaded_options)
        for group in param_groups:
            self._check(group)
        entries = saved.unpack_entries(state_dict, param_groups, self._restored)
        self.param_groups, self._state = param_groups, entries

    def _restored(self, group: Group, w: Array, saved: Entry, where: str) -> Entry:
        entry = filled(self._new_state(group, w), saved, where)
        # Keep extra entries, such as a momentum buffer from before the momentum was set to 0.
        for name in saved.keys() - entry.keys():
            value = saved[name]
            entry[name] = np.array(value) if hasattr(value, "__array__") else deepcopy(value)
        return entry

    def _loaded_options(self, saved: Mapping[str, object], where: str) -> Group:
        if missing := self.defaults.keys() - {*saved, *self._LATER_OPTIONS, *groups.HINTS}:
            raise ValueError(f"{where} lacks {sorted(missing)}: is it another optimizer's?")
        own = {key for group in self.param_groups for key in group}
        if foreign := (_known_options() & saved.keys()) - {*own, *self.defaults, *groups.HINTS}:
            raise ValueError(f"{where} has {sorted(foreign)}: is it another optimizer's?")
        return {**self.defaults, **self._LATER_OPTIONS, **saved}

    def _settings(self, group: int = 0) -> dict[str, object]:
        return {name: self.param_groups[group][name] for name in self.defaults}

    def _assign(self, group: int, name: str, value: object) -> None:
        self.param_groups[group][name] = value

    def _group_of(self, members: Members) -> Group:
        return {**self.defaults, **members.settings, **named(members.variables, 0)}

    def _progress(self, position: int) -> Progress:
        if not self._COUNTERS:
            return Progress(None)
        entry = self.state.get(self._parameters()[position], {})
        return Progress(int(entry.get("step", 0)), float(entry.get("mu_product", 1)))

    def _counters_at(self, group: Group, progress: Progress) -> Mapping[str, float | None]:
        return {"step": progress.steps or 0, "mu_product": progress.momentum_product}


def _known_options() -> set[str]:
    """The names of the arguments of all of torch's optimizers."""
    records = [record for record in declared() if record.dialect is OPTIMIZERS]
    return {name for record in records for name in record.signature} - {"params"}


def refuse_sparse_decay(group: Group, name: str) -> None:
    if group["weight_decay"]:
        raise ValueError(f"{name} is sparse, which torch does not allow with weight_decay")
