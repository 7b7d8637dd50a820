"""A model's file as other tools write it, and what an export has kept of it."""

from __future__ import annotations

import io
import zipfile
import zlib
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, Callable, ContextManager, Iterable, NamedTuple
from unittest.mock import patch

import flatbuffers
import numpy as np

from reference.drivers.circle import schema, tables

if TYPE_CHECKING:
    from circle_schema.v0_10.circle.Model import ModelT
    from circle_schema.v0_10.circle.SubGraph import SubGraphT
    from circle_schema.v0_10.circle.Tensor import TensorT


def _new(kind: str, **fields: object) -> Any:
    table = getattr(schema(kind), f"{kind}T")()
    vars(table).update(fields)
    return table


def _add_buffer(file: ModelT, content: bytes) -> int:
    file.buffers.append(_new("Buffer", data=np.frombuffer(content, np.uint8)))
    return len(file.buffers) - 1


def _as_converted(file: ModelT) -> None:
    """With all that a converter adds, and that training does not need."""
    graph = file.subgraphs[0]
    for tensor in graph.tensors:
        tensor.quantization = _new("QuantizationParameters")
    graph.tensors[0].shapeSignature = np.array([-1, *graph.tensors[0].shape[1:]], np.int32)
    x, y = ([_new("TensorMap", name="x", tensorIndex=k[0])] for k in (graph.inputs, graph.outputs))
    file.signatureDefs = [_new("SignatureDef", inputs=x, outputs=y, signatureKey="serve")]
    version = _new("Metadata", name="min_runtime_version", buffer=_add_buffer(file, b"1.5.0"))
    file.metadata = [version, *(file.metadata or ())]
    file.metadataBuffer = np.array([_add_buffer(file, b"notes")], np.int32)


def _renumbered(file: ModelT) -> None:
    """A constant is the first tensor, the input the last, and some between are never used."""
    graph = file.subgraphs[0]
    count = len(graph.tensors)
    _move_tensors(graph, [count + 18, *range(count - 1)])


def _far_apart(file: ModelT) -> None:
    """The first constants get numbers at which the hash tables of C++'s library grow."""
    graph, far = file.subgraphs[0], [1109, 2357, 5087, 10273]
    _move_tensors(graph, [0, *far, *range(1, len(graph.tensors) - len(far))])


def _move_tensors(graph: SubGraphT, places: list[int]) -> None:
    """Unused tensors fill the gaps."""
    moved, unused = dict(zip(places, graph.tensors)), _new("Tensor", shape=[1], name="unused")
    graph.tensors = [moved.get(k, unused) for k in range(max(places) + 1)]
    # The last is for an input that is left out.
    numbers = np.array([*places, -1], np.int32)
    for part in (graph, *graph.operators):
        part.inputs, part.outputs = numbers[part.inputs], numbers[part.outputs]


def _in_the_older_field(file: ModelT) -> None:
    for code in file.operatorCodes:
        code.builtinCode = 0


def _in_the_newer_field(file: ModelT) -> None:
    for k, code in enumerate(file.operatorCodes):
        code.deprecatedBuiltinCode = 127 if k % 2 else 0


def _without_options(file: ModelT) -> None:
    """Remove the options of every operator but the first."""
    for operator in file.subgraphs[0].operators[1:]:
        operator.builtinOptions, operator.builtinOptionsType = None, 0


def _with_two_subgraphs(file: ModelT) -> None:
    file.subgraphs *= 2


def _with_a_plan(file: ModelT) -> None:
    file.metadata = [
        _new("Metadata", name="OfflineMemoryAllocation", buffer=_add_buffer(file, b"plan"))
    ]


def _with_a_kernel_as_metadata(file: ModelT) -> None:
    file.metadata = [_new("Metadata", name="first kernel", buffer=_kernel(file).buffer)]


def _without_its_last_operator(file: ModelT) -> None:
    del file.subgraphs[0].operators[-1]


def _setting(part: Callable[[ModelT], object], **fields: object) -> Callable[[ModelT], None]:
    return lambda file: vars(part(file)).update(fields)


def _kernel(file: ModelT) -> TensorT:
    return file.subgraphs[0].tensors[1]


def _first_options(file: ModelT) -> object:
    return file.subgraphs[0].operators[0].builtinOptions


def _with_two_outputs(file: ModelT) -> None:
    graph = file.subgraphs[0]
    graph.outputs = np.append(graph.outputs, graph.operators[0].outputs)


_EDITS: dict[str, Callable[[ModelT], None]] = {
    "as converted": _as_converted,
    "renumbered": _renumbered,
    "far apart": _far_apart,
    "a kernel as metadata": _with_a_kernel_as_metadata,
    "an output that nothing gives": _without_its_last_operator,
    "an offset of 1": _setting(lambda file: file.buffers[0], offset=1),
    "an offset of 2": _setting(lambda file: file.buffers[0], offset=2),
    "no name": _setting(lambda file: file.subgraphs[0], name=None),
    "older codes": _in_the_older_field,
    "newer codes": _in_the_newer_field,
    "no options": _without_options,
    "a memory plan": _with_a_plan,
    "two subgraphs": _with_two_subgraphs,
    "two outputs": _with_two_outputs,
    "a compressed kernel": _setting(_kernel, compressionType=1),
    "a fused tanh": _setting(_first_options, fusedActivationFunction=4),
    "shuffled weights": _setting(_first_options, weightsFormat=1),
}


class _Field(NamedTuple):
    """A field that Circle's schema lacks. It holds a number, or a vector of empty tables."""

    table: str
    position: int
    number: int = 0
    tables: int | None = None

    def written(self, builder: flatbuffers.Builder) -> ContextManager[object]:
        """Inside a ``with``, the builder adds it to each such table."""
        vector = None
        if self.tables is not None:
            builder.StartObject(0)
            vector = tables(builder, [builder.EndObject()] * self.tables)

        def end(builder: flatbuffers.Builder) -> object:
            builder.current_vtable += [0] * (self.position + 1 - len(builder.current_vtable))
            if vector is None:
                builder.PrependInt32Slot(self.position, self.number, 0)
            else:
                builder.PrependUOffsetTRelativeSlot(self.position, vector, 0)
            return builder.EndObject()

        return patch.object(schema(self.table), f"{self.table}End", end)


_FIELDS = {
    "a debug index": _Field("SubGraph", 5, number=7),
    "channels first": _Field("SubGraph", 5, number=1),
    "no external groups": _Field("Model", 8, tables=0),
    "no external buffers": _Field("Model", 9, tables=0),
    "an external buffer": _Field("Model", 9, tables=1),
    "a newer field of the model": _Field("Model", 10, number=1),
    "a newer field of an operator code": _Field("OperatorCode", 8, number=1),
}


def _zipped(content: bytes) -> bytes:
    whole = io.BytesIO(content)
    with zipfile.ZipFile(whole, "a") as archive:
        archive.writestr(zipfile.ZipInfo("labels.txt"), "cat\ndog\n")
    return whole.getvalue()


_EDITS_OF_BYTES: dict[str, Callable[[bytes], bytes]] = {
    "tflite": lambda content: content[:4] + b"TFL3" + content[8:],
    "zipped": _zipped,
}


def edited(content: bytes, edits: list[str]) -> bytes:
    if set(edits) - set(_EDITS_OF_BYTES):
        file, builder = schema("Model").ModelT.InitFromPackedBuf(content), flatbuffers.Builder()
        with ExitStack() as stack:
            for name in edits:
                if name in _EDITS:
                    _EDITS[name](file)
                elif name in _FIELDS:
                    stack.enter_context(_FIELDS[name].written(builder))
            builder.Finish(file.Pack(builder), b"CIR0")
        content = bytes(builder.Output())
    for name in edits:
        if name in _EDITS_OF_BYTES:
            content = _EDITS_OF_BYTES[name](content)
    return content


def _attached(content: bytes) -> dict[str, bytes]:
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return {}
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def kept(content: bytes, wanted: list[str]) -> dict[str, np.int64]:
    """Some parts of a file other than its weights, as checksums."""
    file = schema("Model").ModelT.InitFromPackedBuf(content)
    graph = file.subgraphs[0]

    def names(numbers: Iterable[int]) -> list[bytes | int]:
        return [graph.tensors[k].name if k >= 0 else int(k) for k in numbers]

    root = schema("Model").Model.GetRootAs(content).Subgraphs(0)
    parts = {
        "identifier": content[4:8],
        "attached files": _attached(content),
        # TensorFlow Lite has it as the sixth field.
        "debug index": root._tab.GetSlot(14, -1, flatbuffers.number_types.Int32Flags),
        "subgraph": (graph.name, names(graph.inputs), names(graph.outputs)),
        "tensors": sorted((x.name, x.shape.tolist(), x.type) for x in graph.tensors),
        "operators": [(x.opcodeIndex, names(x.inputs), names(x.outputs)) for x in graph.operators],
        "metadata": [(x.name, bytes(file.buffers[x.buffer].data)) for x in file.metadata or ()],
        "signatures": [x.signatureKey for x in file.signatureDefs or ()],
        "buffers": len(file.buffers),
    }
    return {f"export/{k}": np.int64(zlib.crc32(repr(parts[k]).encode())) for k in wanted}
