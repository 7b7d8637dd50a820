"""Optimizers, schedulers and control flow on NumPy arrays, under each framework's own names.

An op's path is the framework's with ``impl.`` in front: ``impl.torch.optim.Adam``,
``impl.tf.raw_ops.ResourceApplyFtrl``. Only the dialects and the names below are public.
"""

from impl import keras, onert, paddle, tf, tfjava, torch
from impl.engine import get_num_threads, set_num_threads, use_backend
from impl.flow.batched import batched_cond, batched_switch
from impl.operands import IndexedSlices, Variable
from impl.porting import as_torch_optimizer
from impl.porting.state import convert_state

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
    "paddle",
    "set_num_threads",
    "tf",
    "tfjava",
    "torch",
    "use_backend",
]
