"""Small models as data, and as the ``.circle`` files that onert and `impl` both read.

A model lists its operators. Each has a ``kind``, ``inputs`` by name, the ``name`` and ``shape`` of
its output without the batch, and options as the schema spells them. The input is ``x``. A case's
``start`` has the constants.
"""

from __future__ import annotations

import importlib
from typing import Any

import flatbuffers
import numpy as np

_OPTIONS = {
    "FULLY_CONNECTED": "FullyConnectedOptions",
    "CONV_2D": "Conv2DOptions",
    "DEPTHWISE_CONV_2D": "DepthwiseConv2DOptions",
    "MAX_POOL_2D": "Pool2DOptions",
    "AVERAGE_POOL_2D": "Pool2DOptions",
    "SOFTMAX": "SoftmaxOptions",
    "ADD": "AddOptions",
    "MUL": "MulOptions",
    "MEAN": "ReducerOptions",
    "PAD": "PadOptions",
}
_TYPES = {"float32": 0, "int32": 2, "int8": 9}


def schema(name: str) -> Any:
    return importlib.import_module(f"circle_schema.v0_10.circle.{name}")


def _table(builder: Any, name: str, **fields: Any) -> Any:
    module = schema(name)
    module.Start(builder)
    for field, value in fields.items():
        getattr(module, f"Add{field}")(builder, value)
    return module.End(builder)


def tables(builder: Any, offsets: list[Any]) -> Any:
    builder.StartVector(4, len(offsets), 4)
    for offset in reversed(offsets):
        builder.PrependUOffsetTRelative(offset)
    return builder.EndVector()


def _integers(builder: Any, values: Any) -> Any:
    return builder.CreateNumpyVector(np.array(values, np.int32))


def _buffer(builder: Any, content: bytes) -> Any:
    builder.Prep(16, len(content))
    return _table(builder, "Buffer", Data=builder.CreateByteVector(content))


def build(
    shape: list[int], model: list[dict[str, Any]], constants: dict[str, Any], metadata: bytes = b""
) -> bytes:
    """``shape`` is that of one sample. Equal constants share a buffer, as converters make them."""
    builder = flatbuffers.Builder()
    shapes = {"x": [1, *shape], **{name: x.shape for name, x in constants.items()}}
    shapes.update({op["name"]: [1, *op["shape"]] for op in model})
    names, kinds = list(shapes), sorted({op["kind"] for op in model})
    contents = list(dict.fromkeys([b"", *(x.tobytes() for x in constants.values()), metadata]))
    buffers = [_buffer(builder, x) if x else _table(builder, "Buffer") for x in contents]

    def tensor(name: str) -> Any:
        value = constants.get(name, np.zeros(0, np.float32))
        return _table(
            builder,
            "Tensor",
            Shape=_integers(builder, shapes[name]),
            Name=builder.CreateString(name),
            Type=_TYPES[value.dtype.name],
            Buffer=contents.index(value.tobytes()),
        )

    def operator(op: dict[str, Any]) -> Any:
        fields = {
            "OpcodeIndex": kinds.index(op["kind"]),
            "Inputs": _integers(builder, [names.index(x) if x else -1 for x in op["inputs"]]),
            "Outputs": _integers(builder, [names.index(op["name"])]),
        }
        if op["kind"] in _OPTIONS:
            name, options = _OPTIONS[op["kind"]], {k: x for k, x in op.items() if k[0].isupper()}
            fields["BuiltinOptions"] = _table(builder, name, **options)
            fields["BuiltinOptionsType"] = getattr(schema("BuiltinOptions").BuiltinOptions, name)
        return _table(builder, "Operator", **fields)

    graph = _table(
        builder,
        "SubGraph",
        Tensors=tables(builder, [tensor(name) for name in names]),
        Operators=tables(builder, [operator(op) for op in model]),
        Inputs=_integers(builder, [0]),
        Outputs=_integers(builder, [len(names) - 1]),
        Name=builder.CreateString("main"),
    )
    numbers = [getattr(schema("BuiltinOperator").BuiltinOperator, kind) for kind in kinds]
    codes = [
        _table(builder, "OperatorCode", DeprecatedBuiltinCode=k, BuiltinCode=k) for k in numbers
    ]
    entry = {"Name": builder.CreateString("CIRCLE_TRAINING"), "Buffer": contents.index(metadata)}
    root = _table(
        builder,
        "Model",
        OperatorCodes=tables(builder, codes),
        Subgraphs=tables(builder, [graph]),
        Buffers=tables(builder, buffers),
        Metadata=tables(builder, [_table(builder, "Metadata", **entry)] if metadata else []),
    )
    builder.Finish(root, b"CIR0")
    return bytes(builder.Output())


def training_metadata(info: dict[str, Any], trainable: list[int]) -> bytes:
    """What a model's ``CIRCLE_TRAINING`` holds, for the fields of a ``TrainInfo``."""
    builder, adam = flatbuffers.Builder(), info["opt"] == "adam"
    mse = info["loss"] == "mean_squared_error"
    builder.StartObject(4)
    options = info.get("adam_opt", (0.9, 0.999, 1e-7)) if adam else ()
    for slot, value in enumerate([info["learning_rate"], *options]):
        builder.PrependFloat32Slot(slot, value, 0)
    optimizer = builder.EndObject()
    builder.StartObject(1)
    loss, indices = builder.EndObject(), _integers(builder, trainable)
    builder.StartObject(11)
    choices = {1: adam, 2: 1 + adam, 4: 1 + mse, 5: 2 + mse, 9: info["reduction_type"] == "sum"}
    for slot, choice in choices.items():
        builder.PrependInt8Slot(slot, int(choice), 0)
    for slot, offset in {3: optimizer, 6: loss, 10: indices}.items():
        builder.PrependUOffsetTRelativeSlot(slot, offset, 0)
    builder.PrependInt32Slot(7, info.get("epochs", 1), 0)
    builder.PrependInt32Slot(8, info["batch_size"], 0)
    builder.Finish(builder.EndObject(), b"CTR0")
    return bytes(builder.Output())
