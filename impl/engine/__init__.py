"""Runs rules on arrays, with NumPy or with Numba. It knows no optimizer and no framework."""

from impl.engine.backends import Backend, backend_named, complete, jit_enabled, plan, use_backend
from impl.engine.batch import Batch, Operands
from impl.engine.rule import Rule, Step, modifier, rule, tensor_rule
from impl.engine.threads import get_num_threads, set_num_threads

__all__ = [
    "Backend",
    "Batch",
    "Operands",
    "Rule",
    "Step",
    "backend_named",
    "complete",
    "get_num_threads",
    "jit_enabled",
    "modifier",
    "plan",
    "rule",
    "set_num_threads",
    "tensor_rule",
    "use_backend",
]
