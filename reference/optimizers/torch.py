"""An optimizer with torch's calls."""

from __future__ import annotations

from copy import deepcopy
from importlib import import_module
from typing import TYPE_CHECKING, Any, Callable, Sequence

from reference.codec import TAGGED_BFLOAT16, is_bfloat16
from reference.optimizers.protocol import Ability, Adapter, Gradient, Setup, in_groups

if TYPE_CHECKING:
    from torch import Tensor

    from reference.optimizers.protocol import Array, Objective


def as_tensor(array: Array) -> Tensor:
    """A copy with the same strides, and with the alignment of torch's own allocator."""
    torch = import_module("torch")
    if is_bfloat16(array.dtype):
        return torch.tensor(array.view("int16")).view(torch.bfloat16)
    return torch.tensor(array)


def as_array(tensor: Tensor) -> Array:
    torch, dense = import_module("torch"), tensor.detach().cpu().to_dense()
    array: Array
    if dense.dtype == torch.bfloat16:
        array = dense.view(torch.int16).numpy().view(TAGGED_BFLOAT16)
    else:
        array = dense.numpy()
    return array


class TorchAdapter(Adapter):
    """``make`` is the optimizer's class, or anything else that takes ``params`` and settings."""

    cannot: frozenset[Ability] = frozenset()

    def __init__(self, setup: Setup, make: Callable[..., Any]) -> None:
        super().__init__(setup)
        self.params = [self.parameter(weight) for weight in setup.weights]
        self.optimizer = make(params=in_groups(setup, self.params), **setup.settings)

    def parameter(self, weight: Array) -> Tensor:
        return self.placed(as_tensor(weight))

    def placed(self, tensor: Tensor) -> Tensor:
        return tensor.to(self.setup.device) if self.setup.device else tensor

    def shown(self, value: object) -> object:
        """A weight or a part of the state, as an array where it is a tensor."""
        return as_array(value) if import_module("torch").is_tensor(value) else value

    def bare_step(self, gradients: Sequence[Gradient | None]) -> Callable[[], object]:
        for param, gradient in zip(self.params, gradients):
            param.grad = None if gradient is None else self.placed(_gradient(gradient, param.shape))
        self._given = [param.grad for param in self.params]
        step: Callable[[], object] = self.optimizer.step
        return step

    def minimize(self, objective: Objective) -> None:
        def closure() -> float:
            loss, gradients = objective(self.weights())
            for param, gradient in zip(self.params, gradients):
                param.grad = as_tensor(gradient)
            return loss

        self.optimizer.step(closure)

    def set(self, name: str, value: object, group: int | None = None) -> None:
        groups = self.optimizer.param_groups
        for options in groups if group is None else [groups[group]]:
            if hasattr(options.get(name), "fill_"):
                # As torch's schedulers do for a learning rate that is held as a tensor.
                options[name].fill_(value)
            else:
                options[name] = value

    def weights(self) -> list[Any]:
        return [self.shown(param) for param in self.params]

    def gradients(self) -> list[Any]:
        """The tensors that were given, even if the optimizer has since cleared ``param.grad``."""
        return [self.shown(gradient) for gradient in self._given]

    def state(self) -> dict[str, object]:
        return {
            f"{name}/{i}": self.shown(value)
            for i, param in enumerate(self.params)
            for name, value in self.optimizer.state.get(param, {}).items()
        }

    def save(self) -> object:
        return deepcopy(self.optimizer.state_dict())

    def load(self, saved: object) -> None:
        self.optimizer.load_state_dict(saved)


def _gradient(gradient: Gradient, shape: Sequence[int]) -> Tensor:
    values = as_tensor(gradient.values)
    if gradient.indices is None:
        return values
    rows = as_tensor(gradient.indices)[None]
    return import_module("torch").sparse_coo_tensor(rows, values, shape, check_invariants=True)
