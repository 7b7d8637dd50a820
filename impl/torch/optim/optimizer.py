"""The base of torch's optimizers."""

import inspect
from collections.abc import Mapping
from typing import Any, ClassVar

from impl.arguments import number
from impl.engine import Step
from impl.grouped.groups import Group, State
from impl.grouped.optimizer import GroupedOptimizer, Tick
from impl.operands import Array
from impl.rules import modifiers
from impl.torch.optim import groups, saved
from impl.torch.optim.groups import Params


class Optimizer(GroupedOptimizer):
    """Keeps `param_groups` and `state` as torch does. Both may be changed between steps.

    Counters such as ``state[w]["step"]`` have the parameter's dtype. For float64 that is torch
    under ``torch.set_default_dtype(torch.float64)``; otherwise torch keeps them in float32.
    """

    #: Options that an earlier torch did not save, with the values that it behaved as if it had.
    _LATER_OPTIONS: ClassVar[Mapping[str, Any]] = {}

    def __init__(self, params: Params, defaults: dict[str, Any]) -> None:
        if defaults.get("fused") and defaults.get("foreach"):
            raise RuntimeError("fused and foreach cannot both be True")
        self.defaults = defaults
        super().__init__()
        for group in groups.as_groups(params):
            self.add_param_group(group)

    def _step(self, group: Group, tick: Tick) -> Step:
        if group.get("differentiable"):
            raise ValueError("differentiable=True is not supported: arrays record no gradients")
        step: Step = modifiers.ascent() if self._option(group, "maximize") else ()
        return step + self._decay(group) + self._rule(group, tick)

    def _option(self, group: Group, name: str) -> Any:
        """0 if this optimizer has none of that name. As in torch, such a key is the user's own."""
        return group[name] if name in self.defaults else 0

    def _decay(self, group: Group) -> Step:
        decay = self._option(group, "weight_decay")
        decay = decay if type(decay) in (int, float) else number("weight_decay", decay)
        if decay and self._option(group, "decoupled_weight_decay"):
            return modifiers.decoupled_decay(lr=number("lr", group["lr"]), decay=decay)
        return modifiers.coupled_decay(decay=decay) if decay else ()

    def add_param_group(self, param_group: Group) -> None:
        """Add parameters, with options of their own where they give any."""
        group = groups.new_group(param_group, self.defaults, self.param_groups)
        self._check(group)
        # As in torch, the caller's dict becomes the group.
        param_group.update(group)
        self.param_groups.append(param_group)

    def state_dict(self) -> dict[str, Any]:
        """The state and the options, under torch's keys. A copy: later steps do not change it."""
        return saved.pack(self.param_groups, self.state)

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Go on from a `state_dict`, this class's or torch's. If it is refused, nothing changes."""
        param_groups = saved.unpack_groups(
            state_dict,
            self.param_groups,
            self.defaults,
            self._LATER_OPTIONS,
            _options_of(Optimizer),
        )
        for group in param_groups:
            self._check(group)
        state = saved.unpack_states(state_dict, param_groups, self._restored)
        self.param_groups, self.state = param_groups, state

    def _restored(self, group: Group, w: Array, state: State, where: str) -> State:
        return saved.filled(self._new_state(group, w), state, where)


def _options_of(kind: type) -> set[str]:
    """The names of the arguments of all optimizers that derive from a class."""
    own = inspect.signature(kind).parameters if kind.__module__.startswith("impl.") else ()
    return set(own).union(*map(_options_of, kind.__subclasses__()))


def refuse_sparse_decay(group: Group, name: str) -> None:
    if group["weight_decay"]:
        raise ValueError(f"{name} is sparse, which torch does not allow with weight_decay")
