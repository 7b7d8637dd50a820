"""Small programs that both sides run as they are written: see `reference.drivers.source`.

This is where a program goes that the random search has found to differ.
"""

from dataclasses import replace

from suites.catalogue.programs import (
    gradients,
    optimizers,
    sparse,
    tensorflow,
    tensors,
    torch_and_paddle,
)
from suites.catalogue.programs.program import Program
from suites.catalogue.record import Op

PROGRAMS = (
    gradients.PROGRAMS | optimizers.PROGRAMS | tensorflow.PROGRAMS | torch_and_paddle.PROGRAMS
)


def with_programs(op: Op) -> Op:
    return replace(op, configs=[*op.configs, *(x.config(op.id) for x in PROGRAMS.get(op.id, []))])


def _op(name: str, family: str, programs: list[Program]) -> Op:
    configs = [program.config(name) for program in programs]
    return Op(name, "graph", family, "tensorflow", configs, ["float32"])


OPS = [
    _op("tf.constant", "Tensors", tensors.CONSTANT),
    _op("tf.gather", "Tensors", sparse.GATHER),
    _op("tf.Variable.assign", "Variables", tensors.ASSIGN),
]
