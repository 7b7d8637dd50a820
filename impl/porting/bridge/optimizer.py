"""The ``torch.optim.Optimizer`` that `impl.as_torch_optimizer` gives."""

from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from itertools import groupby
from types import NoneType
from typing import Any

import numpy as np
import torch

from impl.memory import ByMemory, footprint
from impl.optimizer.base import Optimizer, require_optimizer
from impl.optimizer.groups import Group
from impl.porting.bridge import saved
from impl.porting.bridge.mirror import Mirror, TorchState
from impl.porting.bridge.saved import StateDict
from impl.porting.bridge.tensors import as_array, gradients
from impl.porting.forms import is_optimizer
from impl.records import Role, record_of

Closure = Callable[[], torch.Tensor | float]


def _built(given: Any, options: Mapping[str, object]) -> Optimizer:
    """The optimizer itself, or a new one of its class."""
    if not is_optimizer(given):
        optimizer = require_optimizer(given, "optimizer")
        if options:
            raise TypeError(f"{', '.join(options)} can be given only with an optimizer's class")
        return optimizer
    record = record_of(given)
    # The user goes on driving what the rate is read from. Any other object is ours to change.
    rate = options.get(record.argument(Role.RATE) or "")
    arguments = deepcopy(dict(options), {id(rate): rate})
    if name := record.argument(Role.PARAMETERS):
        arguments[name] = [np.zeros((2, 2), np.float32)]
    return require_optimizer(given(**arguments), "optimizer")


class Bridge(torch.optim.Optimizer):  # type: ignore[misc]
    """One of `impl`'s optimizers, on the memory of torch's parameters and of its `state`."""

    state: TorchState
    param_groups: list[Group]

    def __init__(
        self, given: object, params: Iterable[object], options: Mapping[str, object]
    ) -> None:
        self._mirror = Mirror(_built(given, options))
        self._is_built = False
        super().__init__(params, dict(self._mirror.options.defaults))
        is_under_way = given is self._optimizer and bool(self._optimizer._parameters())
        if is_under_way:
            self._go_on_from_its_state()
        self._follow()
        if not is_under_way:
            self._require_names()
        self._is_built = True

    @property
    def _optimizer(self) -> Optimizer:
        return self._mirror.optimizer

    def _follow(self) -> None:
        self._mirror.follow(self.param_groups, self.state)

    def _go_on_from_its_state(self) -> None:
        """For an optimizer that has parameters already. They must be those of the first group."""
        optimizer, first = self._optimizer, self.param_groups[0]
        arrays = [as_array(param, f"parameter {i}") for i, param in enumerate(first["params"])]
        if [*map(footprint, arrays)] != [*map(footprint, optimizer._parameters())]:
            raise ValueError(
                f"this {record_of(optimizer).op} already has different parameters: pass a new "
                "optimizer, or its class and arguments"
            )
        self._mirror.params = list(first["params"])
        self._mirror.show(self.state, always=True)
        self._mirror.params = []
        if optimizer._group_at(len(arrays) - 1):
            self.param_groups[:1] = self._its_groups(first)

    def _its_groups(self, whole: Group) -> list[Group]:
        groups = []
        for index, run in groupby(range(len(whole["params"])), self._optimizer._group_at):
            positions = list(run)
            group = whole | self._mirror.options.of(self._optimizer._settings(index))
            for key in whole.keys() & {"params", "param_names"}:
                group[key] = [whole[key][position] for position in positions]
            groups.append(group)
        return groups

    def _require_names(self) -> None:
        is_picked = self._optimizer._name_filter()
        if is_picked is None or "param_names" in self.param_groups[0]:
            return
        if not any(is_picked(variable.name) for variable in self._mirror.variables):
            raise ValueError(
                f"this {record_of(self._optimizer).op} selects parameters by name, but these "
                "parameters have no names: pass model.named_parameters()"
            )

    def add_param_group(self, param_group: Group) -> None:
        if "lr" in param_group and self._optimizer._innermost()._schedule() is not None:
            raise TypeError("the learning rate follows a schedule, so a group cannot have its own")
        super().add_param_group(param_group)
        if self._is_built:
            try:
                self._follow()
            except BaseException:
                self.param_groups.pop()
                raise

    def step(self, closure: Closure | None = None) -> torch.Tensor | float | None:
        """Update all of the parameters, or none."""
        if record_of(self._optimizer).takes.closure:
            return self._search(closure)
        loss = None
        if closure is not None:
            with torch.enable_grad():
                loss = closure()
        self._take_step()
        return loss

    @torch.compiler.disable
    def _take_step(self) -> None:
        mirror = self._mirror
        mirror.follow(self.param_groups, self.state)
        grads = gradients(mirror.params)
        stepped = mirror.params
        if NoneType in map(type, grads):
            stepped = [p for p, grad in zip(stepped, grads, strict=True) if grad is not None]
        if stepped:
            try:
                mirror.optimizer._step_all(grads)
            finally:
                # A Ctrl-C is raised after the step has finished, so the state must be shown too.
                mirror.show(self.state)
            # So that autograd refuses a graph that was built on the old values.
            torch.autograd.graph.increment_version(stepped)

    @torch.compiler.disable
    def _search(self, closure: Closure | None) -> torch.Tensor | float:
        if closure is None or len(self.param_groups) > 1:
            raise ValueError("L-BFGS needs a closure, and all of the parameters in one group")
        self._follow()
        params = self._mirror.params
        losses: list[torch.Tensor | float] = []

        def evaluate() -> tuple[float, list[object]]:
            if losses:
                torch.autograd.graph.increment_version(params)
            with torch.enable_grad():
                losses.append(closure())
            return float(torch.as_tensor(losses[-1]).detach()), [*gradients(params)]

        optimizer: Any = self._optimizer
        try:
            optimizer.step(closure=evaluate)
        finally:
            self._mirror.show(self.state, always=True)
        torch.autograd.graph.increment_version(params)
        return losses[0]

    # Saving and loading are torch's own, with the user's hooks. Ours run closest to the state.

    def state_dict(self) -> StateDict:
        def mark(_: object, state_dict: StateDict) -> None:
            saved.mark(self._optimizer, state_dict)

        self._mirror.show_settings()
        with self.register_state_dict_post_hook(mark, prepend=True):
            state_dict: StateDict = super().state_dict()
        return state_dict

    def load_state_dict(self, state_dict: StateDict) -> None:
        """Load a saved state. If it raises an error, nothing changes."""
        before = self.state, self.param_groups
        loading: StateDict = {}

        def prepare(_: object, given: StateDict) -> StateDict:
            loading.update(saved.to_load(self._mirror, self.param_groups, given))
            return loading

        def check(_: object) -> None:
            try:
                self._take_loaded_state()
                saved.restore_schedule(self._optimizer, loading)
            except BaseException:
                self.state, self.param_groups = before
                raise
            finally:
                self._mirror.forget()
                self._follow()

        with (
            self.register_load_state_dict_pre_hook(prepare),
            self.register_load_state_dict_post_hook(check, prepend=True),
        ):
            super().load_state_dict(state_dict)

    def _take_loaded_state(self) -> None:
        mirror = self._mirror
        loaded = {param: set(entry) for param, entry in self.state.items() if entry}
        mirror.forget()
        self._follow()
        where = ByMemory(
            (variable, f"the saved state of parameter {variable.name!r}")
            for variable in mirror.variables
        )
        for param, variable in zip(mirror.params, mirror.variables, strict=True):
            # What the optimizer has had to start anew was missing.
            if param in loaded and (missing := self.state[param].keys() - loaded[param]):
                raise ValueError(f"{where[variable]} lacks {sorted(missing)}")
        self._optimizer._check_state(where.__getitem__)

    def __getstate__(self) -> dict[str, object]:
        own = {"_mirror": self._mirror.without_state(keep_schedule=True), "_is_built": True}
        return {**super().__getstate__(), **own}
