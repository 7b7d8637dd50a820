"""A model's file as other tools write it, and what an export has kept of it."""

from __future__ import annotations

import io
import zipfile
import zlib
from typing import Any, Callable

import flatbuffers
import numpy as np

from reference.drivers.circle import schema


def _new(kind: str, **fields: Any) -> Any:
    table = getattr(schema(kind), f"{kind}T")()
    vars(table).update(fields)
    return table


def _add_buffer(file: Any, content: bytes) -> int:
    file.buffers.append(_new("Buffer", data=np.frombuffer(content, np.uint8)))
    return len(file.buffers) - 1


def _as_converted(file: Any) -> None:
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


def _renumbered(file: Any) -> None:
    """A constant is the first tensor, the input the last, and some between are never used."""
    graph = file.subgraphs[0]
    unused = [_new("Tensor", name=f"unused {k}", shape=np.ones(1, np.int32)) for k in range(19)]
    graph.tensors = [*graph.tensors[1:], *unused, graph.tensors[0]]
    numbers = np.array([len(graph.tensors) - 1, *range(len(graph.tensors) - 1), -1], np.int32)
    for part in (graph, *graph.operators):
        part.inputs, part.outputs = numbers[part.inputs], numbers[part.outputs]


def _in_the_older_field(file: Any) -> None:
    for code in file.operatorCodes:
        code.builtinCode = 0


def _in_the_newer_field(file: Any) -> None:
    for k, code in enumerate(file.operatorCodes):
        code.deprecatedBuiltinCode = 127 if k % 2 else 0


def _without_options(file: Any) -> None:
    """All but the first operator's."""
    for operator in file.subgraphs[0].operators[1:]:
        operator.builtinOptions, operator.builtinOptionsType = None, 0


def _with_two_subgraphs(file: Any) -> None:
    file.subgraphs *= 2


def _with_a_plan(file: Any) -> None:
    file.metadata = [
        _new("Metadata", name="OfflineMemoryAllocation", buffer=_add_buffer(file, b"plan"))
    ]


def _setting(part: Callable[[Any], Any], **fields: Any) -> Callable[[Any], None]:
    return lambda file: vars(part(file)).update(fields)


def _kernel(file: Any) -> Any:
    return file.subgraphs[0].tensors[1]


def _first_options(file: Any) -> Any:
    return file.subgraphs[0].operators[0].builtinOptions


def _with_two_outputs(file: Any) -> None:
    graph = file.subgraphs[0]
    graph.outputs = np.append(graph.outputs, graph.operators[0].outputs)


_EDITS: dict[str, Callable[[Any], None]] = {
    "as converted": _as_converted,
    "renumbered": _renumbered,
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
    tables = [_EDITS[name] for name in edits if name in _EDITS]
    if tables:
        file, builder = schema("Model").ModelT.InitFromPackedBuf(content), flatbuffers.Builder()
        for edit in tables:
            edit(file)
        builder.Finish(file.Pack(builder), b"CIR0")
        content = bytes(builder.Output())
    for name in edits:
        content = _EDITS_OF_BYTES.get(name, bytes)(content)
    return content


def kept(content: bytes) -> dict[str, Any]:
    """All of a FlatBuffer but its weights, as checksums by part."""
    file = schema("Model").ModelT.InitFromPackedBuf(content)
    graph = file.subgraphs[0]

    def names(numbers: Any) -> list[Any]:
        return [graph.tensors[k].name if k >= 0 else int(k) for k in numbers]

    root = schema("Model").Model.GetRootAs(content).Subgraphs(0)
    parts = {
        # The sixth field is TensorFlow Lite's index of debug metadata.
        "subgraph": (graph.name, names(graph.inputs), names(graph.outputs), root._tab.Offset(14)),
        "tensors": sorted((x.name, x.shape.tolist(), x.type) for x in graph.tensors),
        "operators": [(x.opcodeIndex, names(x.inputs), names(x.outputs)) for x in graph.operators],
        "metadata": [(x.name, bytes(file.buffers[x.buffer].data)) for x in file.metadata or ()],
        "signatures": [x.signatureKey for x in file.signatureDefs or ()],
        "buffers": len(file.buffers),
    }
    return {f"export/{k}": np.int64(zlib.crc32(repr(x).encode())) for k, x in parts.items()}
