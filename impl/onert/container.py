"""Reading and writing a ``.circle`` or ``.tflite`` file, so that nothing in it is lost.

``circle_schema`` serves for both. Circle's schema began as a superset of TensorFlow Lite's, but
each has since added fields, some at the same positions. What that package would drop or misread
is carried over here, or refused by name.
"""

import sys
from collections.abc import Iterator
from copy import copy
from functools import cache
from typing import Any, Protocol

import numpy as np
from circle_schema.v0_10.circle import SubGraph
from circle_schema.v0_10.circle.Buffer import BufferT
from circle_schema.v0_10.circle.Model import Model, ModelT
from circle_schema.v0_10.circle.SubGraph import SubGraphT
from flatbuffers import Builder
from flatbuffers import number_types as types
from flatbuffers.table import Table

from impl.onert import archive

SUFFIXES = {b"CIR0": ".circle", b"TFL3": ".tflite"}

# Positions of the fields that the two schemas read differently.
#: Of a tensor: TensorFlow Lite's ``external_buffer``, and Circle's ``compression_type``.
_STORAGE = 10
#: Of a subgraph: TensorFlow Lite's ``debug_metadata_index``, and Circle's old ``data_format``.
_DEBUG_INDEX = _DATA_FORMAT = 5
#: Of the model, in TensorFlow Lite alone: ``external_buffer_groups`` and ``external_buffers``.
_EXTERNAL = (8, 9)


class UnsupportedError(Exception):
    """Its message is worded to follow the file's name."""


class _Reader(Protocol):
    """One of the schema's generated views of a table."""

    _tab: Table


class _Packable(Protocol):
    def Pack(self, builder: Builder) -> int:
        """Write it, and give its offset."""


def text(stored: bytes | None) -> str:
    return bytes(stored or b"").decode(errors="replace")


def _entry(position: int) -> int:
    """Where a table's vtable has the field at this position."""
    return 4 + 2 * position


def _scalar(reader: _Reader, position: int, kind: type, default: int = 0) -> int:
    return int(reader._tab.GetSlot(_entry(position), default, kind))


def _items(reader: _Reader, vector: str) -> list[Any]:
    return [getattr(reader, vector)(i) for i in range(getattr(reader, f"{vector}Length")())]


def _has_items(table: Table, position: int) -> bool:
    """Whether the vector at this position is there, and is not empty."""
    offset = table.Offset(_entry(position))
    return bool(offset and table.VectorLen(offset))


@cache
def _field_count(kind: type) -> int:
    """How many fields the schema gives a table. Its generated code tells only a builder."""
    builder = Builder(0)
    sys.modules[kind.__module__].Start(builder)
    return len(builder.current_vtable)


def _newer_fields(table: Table, kind: type) -> list[int]:
    """The positions of the fields that a table has and the schema lacks."""
    vtable = table.Pos - table.Get(types.SOffsetTFlags, table.Pos)
    stored = (table.Get(types.VOffsetTFlags, vtable) - _entry(0)) // 2
    return [k for k in range(_field_count(kind), stored) if table.Offset(_entry(k))]


class Container:
    """``content`` begins with one of the identifiers in `SUFFIXES`."""

    def __init__(self, content: bytes) -> None:
        self._identifier = content[4:8]
        self.suffix = SUFFIXES[self._identifier]
        self._root = Model.GetRootAs(content)
        #: The FlatBuffer, as the schema's objects.
        self.file = ModelT.InitFromObj(self._root)
        self._check_storage()
        try:
            self._archive = archive.appended(content)
        except ValueError as error:
            raise UnsupportedError(str(error)) from None

    def _check_storage(self) -> None:
        graph, lite = self._root.Subgraphs(0), self.suffix == ".tflite"
        for tensor in _items(graph, "Tensors"):
            if _scalar(tensor, _STORAGE, types.Uint32Flags if lite else types.Int8Flags):
                how = "in an external_buffer, which is another file" if lite else "compressed"
                raise UnsupportedError(
                    f"has tensor {text(tensor.Name())!r} {how}. Save the model with plain weights "
                    "inside it"
                )
        if lite and any(_has_items(self._root._tab, position) for position in _EXTERNAL):
            raise UnsupportedError("lists external_buffers, which an export would lose")
        for i, buffer in enumerate(self.file.buffers):
            if buffer.offset > 1:
                raise UnsupportedError(
                    f"has buffer {i} outside its FlatBuffer. Convert it without buffer offsets"
                )
        if not lite and _scalar(graph, _DATA_FORMAT, types.Int8Flags):
            raise UnsupportedError("has the data_format CHANNELS_FIRST, which is not supported")

    def _tables(self) -> Iterator[tuple[Table, type]]:
        """Each table that an export writes again, and its class in the schema."""
        root, graph = self._root, self._root.Subgraphs(0)
        tensors, operators = _items(graph, "Tensors"), _items(graph, "Operators")
        readers = [root, graph, *tensors, *operators]
        readers += filter(None, (tensor.Quantization() for tensor in tensors))
        for vector in ("OperatorCodes", "Buffers", "Metadata", "SignatureDefs"):
            readers += _items(root, vector)
        for signature in _items(root, "SignatureDefs"):
            readers += _items(signature, "Inputs") + _items(signature, "Outputs")
        for reader in readers:
            yield reader._tab, type(reader)
        for reader, operator in zip(operators, self.file.subgraphs[0].operators, strict=True):
            if operator.builtinOptions is not None:
                yield reader.BuiltinOptions(), type(operator.builtinOptions)

    def _check_fields(self) -> None:
        for table, kind in self._tables():
            newer = _newer_fields(table, kind)
            if kind is Model and self.suffix == ".tflite":
                newer = [position for position in newer if position not in _EXTERNAL]
            if newer:
                name = kind.__module__.rpartition(".")[2]
                raise UnsupportedError(
                    f"has field {newer[0]} in its {name} table, which is newer than Circle's "
                    "schema 0.10, so an export would lose it"
                )

    def check_exportable(self) -> None:
        self._check_one_subgraph()
        self._check_fields()

    def _check_one_subgraph(self) -> None:
        """Equal constants share a buffer, so nothing says which weights two subgraphs share."""
        count = len(self.file.subgraphs)
        if count > 1:
            keys = [text(signature.signatureKey) for signature in self.file.signatureDefs or ()]
            named = f", for the signatures {', '.join(map(repr, keys))}" if keys else ""
            raise UnsupportedError(
                f"has {count} subgraphs{named}. Only the first would be trained, and onert trains "
                "none: convert one signature alone, with signature_keys"
            )

    def packed(self, graph: SubGraphT, buffers: list[BufferT]) -> bytes:
        """The file again, with another subgraph and buffers."""
        if self.suffix == ".tflite":
            index = _scalar(self._root.Subgraphs(0), _DEBUG_INDEX, types.Int32Flags, -1)
            graph = _LiteGraph(graph, index)
        file, builder = copy(self.file), Builder()
        file.subgraphs, file.buffers = [graph], [_AlignedBuffer(x) for x in buffers]
        builder.Finish(file.Pack(builder), self._identifier)
        content = bytes(builder.Output())
        return archive.append(content, self._archive) if self._archive else content


class _AlignedBuffer:
    """Runtimes read a buffer in place, so the schema has it start at a multiple of 16 bytes."""

    def __init__(self, buffer: BufferT) -> None:
        self._buffer = buffer

    def Pack(self, builder: Builder) -> int:
        if self._buffer.data is not None:
            builder.Prep(16, len(self._buffer.data))
        return int(self._buffer.Pack(builder))


class _LiteGraph:
    """A subgraph with the index of its debug metadata where TensorFlow Lite has it."""

    def __init__(self, graph: SubGraphT, debug_index: int) -> None:
        self._graph, self._debug_index = graph, debug_index

    def Pack(self, builder: Builder) -> int:
        graph = self._graph
        tensors, operators = _vector(builder, graph.tensors), _vector(builder, graph.operators)
        inputs = builder.CreateNumpyVector(np.asarray(graph.inputs, np.int32))
        outputs = builder.CreateNumpyVector(np.asarray(graph.outputs, np.int32))
        name = 0 if graph.name is None else builder.CreateString(graph.name)
        SubGraph.Start(builder)
        SubGraph.AddTensors(builder, tensors)
        SubGraph.AddInputs(builder, inputs)
        SubGraph.AddOutputs(builder, outputs)
        SubGraph.AddOperators(builder, operators)
        SubGraph.AddName(builder, name)
        builder.PrependInt32Slot(_DEBUG_INDEX, self._debug_index, -1)
        return int(SubGraph.End(builder))


def _vector(builder: Builder, tables: list[_Packable]) -> int:
    offsets = [table.Pack(builder) for table in tables]
    builder.StartVector(4, len(offsets), 4)
    for offset in reversed(offsets):
        builder.PrependUOffsetTRelative(offset)
    return int(builder.EndVector())
