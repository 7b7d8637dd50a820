"""An optimizer with Paddle's calls."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any, Callable, Sequence

import numpy as np

from reference.codec import TAGGED_BFLOAT16, is_bfloat16
from reference.optimizers.protocol import Ability, Adapter, Gradient, Setup, in_groups

if TYPE_CHECKING:
    from paddle import Tensor

    from reference.optimizers.protocol import Array, Objective

_SCHEDULER = "LR_Scheduler"


def as_tensor(array: Array) -> Tensor:
    """To Paddle, an array of uint16 is bfloat16."""
    plain = array.view("uint16") if is_bfloat16(array.dtype) else array
    return import_module("paddle").to_tensor(np.array(plain, order="C"))


def as_parameter(array: Array, name: str) -> Tensor:
    kind = import_module("paddle").base.framework.EagerParamBase
    return kind.from_tensor(as_tensor(array), name=name)


def set_gradient(param: Tensor, gradient: Gradient | None) -> None:
    paddle = import_module("paddle")
    param.clear_gradient(False)
    if gradient is None:
        return
    if gradient.indices is None:
        param.grad = as_tensor(gradient.values)
    else:
        # Only an embedding's backward pass makes a sparse gradient.
        rows = paddle.nn.functional.embedding(as_tensor(gradient.indices), param, sparse=True)
        rows.backward(as_tensor(gradient.values))


class PaddleAdapter(Adapter):
    """``make`` is the optimizer's class, or anything that takes ``parameters`` and settings."""

    cannot: frozenset[Ability] = frozenset(
        {Ability.STRIDES, Ability.OTHER_CHANGES, Ability.SAVING_SETTINGS}
    )

    def __init__(self, setup: Setup, make: Callable[..., Any]) -> None:
        super().__init__(setup)
        self.names = list(setup.names) or [f"w{i}" for i in range(len(setup.weights))]
        self.params = [self.parameter(*pair) for pair in zip(setup.weights, self.names)]
        self.optimizer = make(parameters=in_groups(setup, self.params), **setup.settings)

    def parameter(self, weight: Array, name: str) -> Tensor:
        return as_parameter(weight, name)

    def shown(self, value: object) -> object:
        """A weight or a part of the state, as an array where it is a tensor."""
        if not isinstance(value, import_module("paddle").Tensor):
            return value
        array = np.asarray(value)
        return array.view(TAGGED_BFLOAT16) if array.dtype == "uint16" else array

    def step(self, gradients: Sequence[Gradient | None]) -> None:
        call = self.bare_step(gradients)
        # Paddle numbers a slot's name across the process, and loads a slot by that name.
        with import_module("paddle").utils.unique_name.guard():
            call()

    def bare_step(self, gradients: Sequence[Gradient | None]) -> Callable[[], object]:
        for param, gradient in zip(self.params, gradients):
            set_gradient(param, gradient)
        step: Callable[[], object] = self.optimizer.step
        return step

    def minimize(self, objective: Objective) -> None:
        def closure() -> Tensor:
            loss, gradients = objective(self.weights())
            for param, gradient in zip(self.params, gradients):
                param.grad = as_tensor(gradient)
            return import_module("paddle").to_tensor(loss, self.params[0].dtype)

        self.optimizer.step(closure)

    def set(self, name: str, value: object, group: int | None = None) -> None:
        if name != "learning_rate" or group is not None:
            raise ValueError("Paddle can change only the learning rate, and only for all groups")
        self.optimizer.set_lr(value)

    def weights(self) -> list[Any]:
        return [self.shown(param) for param in self.params]

    def gradients(self) -> list[Any]:
        return [self.shown(param.grad) for param in self.params]

    def state(self) -> dict[str, object]:
        saved = self.optimizer.state_dict()
        if "state" in saved:
            # L-BFGS has one state for all tensors.
            return {f"{name}/0": value for name, value in saved["state"].items()}
        state = {}
        for i, name in enumerate(self.names):
            for key in saved:
                # A key is the tensor's name, the slot's name and a number.
                if key.startswith(f"{name}_"):
                    slot = key[len(name) + 1 :].rpartition("_")[0]
                    state[f"{slot}/{i}"] = self.shown(saved[key])
        return state

    def save(self) -> dict[str, object]:
        saved = self.optimizer.state_dict()
        return {key: x if key == _SCHEDULER else x.clone() for key, x in saved.items()}

    def load(self, saved: dict[str, object]) -> None:
        self.optimizer.set_state_dict(saved)
