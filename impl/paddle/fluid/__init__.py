"""The ``fluid`` API of Paddle 1.8: enough of it to schedule and train a small model."""

from impl.paddle.fluid import clip, dygraph, initializer, layers, optimizer, regularizer
from impl.paddle.fluid.executor import CPUPlace, Executor
from impl.paddle.fluid.framework import (
    Program,
    Variable,
    default_main_program,
    default_startup_program,
    in_dygraph_mode,
    program_guard,
)
from impl.paddle.fluid.layers.tensor import data

__all__ = [
    "CPUPlace",
    "Executor",
    "Program",
    "Variable",
    "clip",
    "data",
    "default_main_program",
    "default_startup_program",
    "dygraph",
    "in_dygraph_mode",
    "initializer",
    "layers",
    "optimizer",
    "program_guard",
    "regularizer",
]
