"""A model's file again, with its constants as they are now."""

from collections.abc import Mapping
from copy import copy

import numpy as np
from circle_schema.v0_10.circle.Buffer import BufferT
from circle_schema.v0_10.circle.SubGraph import SubGraphT

from impl.onert.model import Model
from impl.onert.order import Use
from impl.operands import Array


def exported(model: Model) -> bytes:
    """Converters store equal constants once, and training makes them differ, so each use of a
    constant gets a tensor and a buffer."""
    source = model.container.file
    graph = copy(source.subgraphs[0])
    graph.tensors, graph.operators = list(graph.tensors), [copy(op) for op in graph.operators]
    numbers = _number_tensors(model, graph)

    buffers, spare = list(source.buffers), _spare_buffers(model)
    named: set[int] = set()
    for use, value in model.constants.items():
        tensor = graph.tensors[numbers[use]] = copy(source.subgraphs[0].tensors[use.tensor])
        if use.tensor in named:
            tensor.name = model.label(use)
        named.add(use.tensor)
        if tensor.buffer in spare:
            spare.remove(tensor.buffer)
            buffers[tensor.buffer] = _buffer(value)
        else:
            tensor.buffer = len(buffers)
            buffers.append(_buffer(value))
    return model.container.packed(graph, buffers)


def _number_tensors(model: Model, graph: SubGraphT) -> dict[Use, int]:
    """Give each use a tensor in ``graph``, so that its checkpoints keep the source's order."""
    numbers: dict[Use, int] = {}
    taken: set[int] = set()
    for use in model.order:
        if use.tensor in taken:
            numbers[use] = len(graph.tensors)
            graph.tensors.append(graph.tensors[use.tensor])
        else:
            numbers[use] = use.tensor
            taken.add(use.tensor)
    _connect(model, graph, numbers)
    pairs = zip(model.order, model.order_of(graph), strict=True)
    numbers = {use: new.tensor for use, new in pairs}
    _connect(model, graph, numbers)
    return numbers


def _connect(model: Model, graph: SubGraphT, numbers: Mapping[Use, int]) -> None:
    for op, stored in zip(model.operators, graph.operators, strict=True):
        stored.inputs = [-1 if x is None else numbers.get(x, x) for x in op.inputs]


def _spare_buffers(model: Model) -> set[int]:
    """Those that only the operators' constants use, and that may therefore be overwritten."""
    file, constants = model.container.file, {use.tensor for use in model.constants}
    tensors = file.subgraphs[0].tensors
    others = {0, *(tensor.buffer for i, tensor in enumerate(tensors) if i not in constants)}
    others.update(entry.buffer for entry in file.metadata or ())
    if file.metadataBuffer is not None:
        others.update(file.metadataBuffer.tolist())
    return {tensors[i].buffer for i in constants} - others


def _buffer(value: Array) -> BufferT:
    buffer = BufferT()
    buffer.data = value.astype(value.dtype.newbyteorder("<")).reshape(-1).view(np.uint8)
    return buffer
