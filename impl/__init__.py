"""Optimizers, schedulers and control flow on NumPy arrays, under each framework's own names.

An op's path is the framework's with ``impl.`` in front: ``impl.torch.optim.Adam``,
``impl.tf.raw_ops.ResourceApplyFtrl``. Only the dialects and the names below are public.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from impl.engine import get_num_threads, set_num_threads, use_backend
from impl.operands import IndexedSlices, Variable
from impl.records.record import DIALECTS

if TYPE_CHECKING:
    from impl import keras, onert, optax, paddle, tf, tfjava, torch, transformers
    from impl.flow.batched import batched_cond, batched_switch
    from impl.porting import as_torch_optimizer
    from impl.porting.state import convert_state

# These and the dialects are imported on first use, as most programs need only one of them.
_MODULES = {
    "batched_cond": "impl.flow.batched",
    "batched_switch": "impl.flow.batched",
    "as_torch_optimizer": "impl.porting",
    "convert_state": "impl.porting.state",
}

__all__ = [
    "IndexedSlices",
    "Variable",
    "as_torch_optimizer",
    "batched_cond",
    "batched_switch",
    "convert_state",
    "get_num_threads",
    "keras",
    "onert",
    "optax",
    "paddle",
    "set_num_threads",
    "tf",
    "tfjava",
    "torch",
    "transformers",
    "use_backend",
]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in _MODULES:
            return getattr(import_module(_MODULES[name]), name)
        if name in __all__ or name in DIALECTS:
            return import_module(f"impl.{name}")
        raise AttributeError(f"module 'impl' has no attribute {name!r}")
