"""Small programs that both sides run as they are written: see `reference.drivers.source`.

This is where a program goes that the random search has found to differ.
"""

from dataclasses import replace

from suites.catalogue.programs import (
    curves,
    departures,
    fast_paths,
    fluid,
    gradients,
    graphs,
    jitted,
    keras_settings,
    line_searches,
    memory,
    methods,
    numbers,
    old_style,
    optax_and_transformers,
    optax_edges,
    optimizers,
    options,
    paddle_settings,
    signatures,
    sparse,
    tensorflow,
    tensorflow_flow_edges,
    tensorflow_gradient_edges,
    tensorflow_op_edges,
    tensorflow_settings,
    tensors,
    torch_and_paddle,
    torch_settings,
)
from suites.catalogue.programs.edges import edges_of
from suites.catalogue.programs.program import Program
from suites.catalogue.programs.signatures import signature_of
from suites.catalogue.record import Op

_BY_OP = (
    curves,
    departures,
    fast_paths,
    fluid,
    gradients,
    graphs,
    jitted,
    keras_settings,
    line_searches,
    memory,
    methods,
    numbers,
    old_style,
    optax_and_transformers,
    optax_edges,
    optimizers,
    options,
    paddle_settings,
    signatures,
    tensorflow,
    tensorflow_flow_edges,
    tensorflow_gradient_edges,
    tensorflow_op_edges,
    tensorflow_settings,
    torch_and_paddle,
    torch_settings,
)


def with_programs(op: Op) -> Op:
    programs = [x for module in _BY_OP for x in module.PROGRAMS.get(op.id, [])]
    programs += [*signature_of(op), *edges_of(op)]
    return replace(op, configs=[*op.configs, *(program.config(op.id) for program in programs)])


def _op(name: str, family: str, programs: list[Program]) -> Op:
    configs = [program.config(name) for program in programs]
    return Op(name, "graph", family, "tensorflow", configs, ["float32"])


OPS = [
    _op("tf.constant", "Tensors", tensors.CONSTANT),
    _op("tf.gather", "Tensors", sparse.GATHER),
    _op("tf.Variable.assign", "Variables", tensors.ASSIGN),
]
