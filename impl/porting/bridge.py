"""`impl`'s optimizers in a real torch loop. This is the one module of `impl` that imports torch."""

from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from importlib import import_module
from inspect import signature
from operator import attrgetter
from typing import Any

import numpy as np
import optree
import torch

from impl.grouped.optimizer import GroupedOptimizer
from impl.memory import footprint
from impl.operands import Array, IndexedSlices
from impl.porting.handles import Handle, handle_of, new
from impl.porting.options import as_settings, options_of, refuse_near_misses

FORMAT = 1


def _array(tensor: Any, name: str) -> Array:
    """The tensor's own memory."""
    if tensor.device.type != "cpu":
        raise ValueError(f"{name} is on {tensor.device}, and impl steps only tensors on the CPU")
    if tensor.layout != torch.strided:
        raise TypeError(f"{name} has the layout {tensor.layout}, and must be dense")
    if tensor.dtype == torch.bfloat16:
        bits = tensor.detach().view(torch.int16).numpy()
        return np.asarray(bits.view(import_module("ml_dtypes").bfloat16))
    return np.asarray(tensor.detach().numpy())


def _tensor(array: Any) -> Any:
    if not isinstance(array, np.ndarray | np.generic):
        return array
    if array.dtype.name == "bfloat16":
        return torch.from_numpy(np.asarray(array).view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(np.asarray(array))


def _gradient(param: Any) -> Any:
    if (grad := param.grad) is None or not grad.is_sparse:
        return None if grad is None else _array(grad, "a gradient")
    if grad.sparse_dim() != 1:
        return _array(grad.to_dense(), "a gradient")
    # To torch, repeated rows mean their sum.
    grad = grad.coalesce()
    return IndexedSlices(_array(grad.values(), "a gradient"), grad.indices()[0].numpy())


def _value(option: Any) -> Any:
    return option.item() if torch.is_tensor(option) else option


@dataclass
class _Inner:
    """The optimizer of one group."""

    handle: Handle
    addresses: list[int]
    #: The group's options as the optimizer last had them.
    options: dict[str, Any]
    #: The positions of the parameters whose slots are not yet in the bridge's ``state``.
    unshown: set[int]
    #: How many keys the group had when they were last checked.
    size: int = 0

    def follow(self, group: Mapping[str, Any]) -> None:
        if len(group) != self.size:
            refuse_near_misses(group, self.options, self.handle.op)
            self.size = len(group)
        for name, old in self.options.items():
            if group[name] is old or (value := _value(group[name])) == old:
                continue
            for change in as_settings(self.handle, name, value).items():
                self.handle.assign(*change)
            self.options[name] = value


class Bridge(torch.optim.Optimizer):  # type: ignore[misc]
    """Each group has an optimizer of its own, and that one's settings as its options."""

    def __init__(self, optimizer: Any, params: Iterable[Any], options: Mapping[str, Any]) -> None:
        #: The optimizer that was given, which serves the first group; and how to make more like it.
        self._given = None if isinstance(optimizer, type) else handle_of(optimizer)
        if self._given and options:
            raise TypeError(f"{', '.join(options)} can be given only with an optimizer's class")
        if self._given and isinstance(optimizer, GroupedOptimizer):
            optimizer, takes = (
                type(optimizer),
                signature(type(optimizer)).parameters.keys() - {"parameters"},
            )
            options = {name: x for name, x in self._given.settings().items() if name in takes}
            options |= {self._given.RATE: self._given.given_rate} if self._given.scheduled else {}
        elif self._given and self._given.params:
            optimizer = None
        #: The user goes on driving what the rate is read from, so every copy shares that.
        self._rate = self._given.given_rate if self._given else options.get("learning_rate")
        self._recipe, self._inner = (self._copy(optimizer), dict(options)), list[_Inner]()
        self._model = self._given or self._new([np.zeros((2, 2), np.float32)], ["w"], {})
        self._usual = options_of(self._model)
        super().__init__(params, dict(self._usual))

    def _copy(self, original: Any) -> Any:
        return deepcopy(original, {id(self._rate): self._rate})

    def _own_settings(self, group: Mapping[str, Any]) -> dict[str, Any]:
        """Where a group departs from the optimizer. Its rate decides no slot, and is set later."""
        settings: dict[str, Any] = {}
        for name, usual in self._usual.items():
            if name != "lr" and (value := _value(group[name])) != usual:
                value = float(value) if (type(value), type(usual)) == (int, float) else value
                settings |= as_settings(self._model, name, value)
        return settings

    def _new(self, arrays: list[Array], names: list[str], own: Mapping[str, Any]) -> Handle:
        optimizer, options = self._recipe
        if isinstance(optimizer, type) and (self._inner or not self._given):
            takes = {name: x for name, x in own.items() if name in signature(optimizer).parameters}
            return new(optimizer, arrays, self._copy(options) | takes, names)
        if self._inner and optimizer is None:
            raise ValueError("an optimizer that is built already can serve only one group")
        handle = (
            self._given if self._given and not self._inner else handle_of(self._copy(optimizer))
        )
        if not handle.params:
            for setting in own.items():
                handle.assign(*setting)
            handle.adopt(arrays, names)
        if [*map(footprint, handle.params)] != [*map(footprint, arrays)]:
            raise ValueError(
                f"this {handle.op} has other parameters: give a new one, or its class and arguments"
            )
        return handle

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        super().add_param_group(param_group)
        try:
            self._inner.append(self._inner_for(self.param_groups[-1]))
        except BaseException:
            self.param_groups.pop()
            raise

    def _inner_for(self, group: dict[str, Any]) -> _Inner:
        first = sum(len(inner.addresses) for inner in self._inner)
        if first and group.get("global_clipnorm"):
            raise ValueError("global_clipnorm needs all of the parameters in one group")
        names = group.get("param_names") or [
            f"param_{first + i}" for i in range(len(group["params"]))
        ]
        pairs = zip(group["params"], names, strict=True)
        arrays = [_array(param, f"parameter {name!r}") for param, name in pairs]
        refuse_near_misses(group, self._usual, self._model.op)
        handle = self._new(arrays, names, self._own_settings(group))
        addresses = [param.data_ptr() for param in group["params"]]
        inner = _Inner(handle, addresses, options_of(handle), set(range(len(arrays))))
        inner.follow(group)
        return inner

    def _grads(self, group: dict[str, Any], inner: _Inner) -> list[Any]:
        if [*map(torch.Tensor.data_ptr, group["params"])] != inner.addresses:
            raise RuntimeError(
                "a parameter's memory has moved: make the optimizer after model.to(...)"
            )
        try:
            # The usual case takes no Python for each tensor. torch raises for any other.
            return [*map(torch.Tensor.numpy, map(attrgetter("grad"), group["params"]))]
        except (TypeError, RuntimeError):
            return [*map(_gradient, group["params"])]

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Each group's step is all or nothing."""
        pairs = list(zip(self.param_groups, self._inner, strict=True))
        for group, inner in pairs:
            inner.follow(group)
        if self._inner[0].handle.op.endswith("LBFGS"):
            return self._search(closure)
        with torch.enable_grad():
            loss = closure() if closure else None
        for (group, inner), grads in [(pair, self._grads(*pair)) for pair in pairs]:
            if stepped := [
                p for p, grad in zip(group["params"], grads, strict=True) if grad is not None
            ]:
                inner.handle.step(grads)
                # So that autograd refuses a graph that was built on the old values.
                torch.autograd.graph.increment_version(stepped)
                self._show(group, inner)
        return loss

    def _search(self, closure: Callable[[], Any] | None) -> Any:
        if closure is None or len(self._inner) > 1:
            raise ValueError("L-BFGS needs a closure, and all of the parameters in one group")
        losses = []

        def evaluate() -> tuple[float, list[Any]]:
            with torch.enable_grad():
                losses.append(closure())
            return float(torch.as_tensor(losses[-1]).detach()), self._grads(
                self.param_groups[0], self._inner[0]
            )

        self._inner[0].handle.optimizer.step(closure=evaluate)
        return losses[0]

    def _show(self, group: dict[str, Any], inner: _Inner) -> None:
        """`state` has views of the slots. A rate that follows a schedule of its own is kept
        current."""
        for i in list(inner.unshown):
            if slots := inner.handle.slots(i):
                self.state[group["params"][i]] = {name: _tensor(x) for name, x in slots.items()}
            if slots or group["params"][i].grad is not None:
                inner.unshown.remove(i)
        if "lr" in group and inner.handle.scheduled:
            group["lr"] = inner.options["lr"] = inner.handle.settings()[inner.handle.RATE]

    def state_dict(self) -> dict[str, Any]:
        """``state`` has a copy of each group's, in its dialect's layout, as tensors."""
        saved: dict[str, Any] = super().state_dict()
        states = {
            i: optree.tree_map(_tensor, inner.handle.save()) for i, inner in enumerate(self._inner)
        }
        return saved | {"state": states, "impl": {"format": FORMAT, "op": self._inner[0].handle.op}}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """If it is refused, nothing changes."""
        about, op = state_dict.get("impl", {}), self._inner[0].handle.op
        if about.get("op") != op:
            raise ValueError(
                f"state_dict is of {about.get('op', 'another optimizer')}, not of {op}"
            )
        if about["format"] != FORMAT:
            raise ValueError(f"state_dict has format {about['format']!r}, and impl reads {FORMAT}")
        sizes = [
            [len(group["params"]) for group in groups]
            for groups in (state_dict["param_groups"], self.param_groups)
        ]
        if sizes[0] != sizes[1] or state_dict["state"].keys() != set(range(len(sizes[0]))):
            raise ValueError(
                f"state_dict has groups of {sizes[0]} parameters, and the optimizer of {sizes[1]}"
            )
        groups = [
            {**ours, **deepcopy(theirs), "params": ours["params"]}
            for ours, theirs in zip(self.param_groups, state_dict["param_groups"], strict=True)
        ]
        self._restore(groups, state_dict["state"])

    def _restore(self, groups: list[dict[str, Any]], states: Mapping[int, Any]) -> None:
        arrays = optree.tree_map(
            lambda x: _array(x.cpu(), "") if torch.is_tensor(x) else x, dict(states)
        )
        before = [inner.handle.save() for inner in self._inner]
        try:
            for i, inner in enumerate(self._inner):
                inner.handle.load(arrays[i])
        except BaseException:
            for inner, saved in zip(self._inner, before, strict=True):
                inner.handle.load(saved)
            raise
        self.param_groups = groups
        self.state.clear()
        for group, inner in zip(groups, self._inner, strict=True):
            # It has the last step's settings now, and the group has the next one's.
            inner.options, inner.unshown = (
                options_of(inner.handle),
                set(range(len(inner.addresses))),
            )
            self._show(group, inner)

    def __getstate__(self) -> dict[str, Any]:
        if self._recipe[0] is None:
            raise TypeError(
                "the optimizer was built before it was bridged: save its state_dict instead"
            )
        return dict(
            recipe=self._recipe, groups=self.param_groups, states=self.state_dict()["state"]
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        optimizer, options = state["recipe"]
        groups = [{key: x for key, x in group.items() if key != "lr"} for group in state["groups"]]
        Bridge.__init__(self, optimizer, groups, options)
        self._restore(state["groups"], state["states"])
