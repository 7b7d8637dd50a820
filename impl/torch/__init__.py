"""PyTorch."""

from importlib import import_module
from typing import TYPE_CHECKING

from impl.torch import optim

if TYPE_CHECKING:
    from impl.torch.control_flow import associative_scan, cond, map, scan, while_loop

__all__ = ["associative_scan", "cond", "map", "optim", "scan", "while_loop"]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Control flow is imported on first use, as an optimizer needs none of it."""
        if name not in __all__:
            raise AttributeError(f"module 'impl.torch' has no attribute {name!r}")
        globals()[name] = getattr(import_module("impl.torch.control_flow"), name)
        return globals()[name]
