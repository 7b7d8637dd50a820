"""PyTorch."""

from impl.torch import optim
from impl.torch.control_flow import associative_scan, cond, map, scan, while_loop

__all__ = ["associative_scan", "cond", "map", "optim", "scan", "while_loop"]
