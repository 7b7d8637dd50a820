"""PyTorch's optimizers and schedulers."""

from impl.torch import optim

__all__ = ["optim"]
