"""Tensors as arrays and arrays as tensors, on the same memory."""

from importlib import import_module
from operator import attrgetter

import numpy as np
import torch

from impl.operands import Array, Gradient, IndexedSlices

_grad = attrgetter("grad")


def as_array(tensor: torch.Tensor, name: str) -> Array:
    if tensor.device.type != "cpu":
        raise ValueError(
            f"{name} is on {tensor.device}, but impl can update only tensors on the CPU"
        )
    if tensor.layout != torch.strided:
        raise TypeError(f"{name} has the layout {tensor.layout}, and must be dense")
    if tensor.dtype == torch.bfloat16:
        bits = tensor.detach().view(torch.int16).numpy()
        return np.asarray(bits.view(import_module("ml_dtypes").bfloat16))
    return np.asarray(tensor.detach().numpy())


def as_tensor(array: Array | np.generic) -> torch.Tensor:
    """A NumPy scalar has no memory to share, and is copied."""
    if array.dtype.name == "bfloat16":
        return torch.from_numpy(np.asarray(array).view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(np.asarray(array))


def gradients(params: list[torch.Tensor]) -> list[Gradient | None]:
    try:
        # The usual case takes no Python for each tensor. torch raises for any other.
        return [*map(torch.Tensor.numpy, map(_grad, params))]
    except (TypeError, RuntimeError):
        return [_gradient(param.grad) for param in params]


def _gradient(grad: torch.Tensor | None) -> Gradient | None:
    if grad is None:
        return None
    if not grad.is_sparse or grad.sparse_dim() != 1:
        return as_array(grad.to_dense(), "a gradient")
    # To torch, repeated rows mean their sum.
    grad = grad.coalesce()
    return IndexedSlices(as_array(grad.values(), "a gradient"), grad.indices()[0].numpy())


def plain(option: object) -> object:
    """An option with numbers in the place of its tensors. One that has none stays as it is."""
    if isinstance(option, torch.Tensor):
        return option.item()
    if isinstance(option, list) or (
        isinstance(option, tuple) and any(map(torch.is_tensor, option))
    ):
        return type(option)(map(plain, option))
    return option
