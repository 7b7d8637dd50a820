"""Small models as data, and as the ``.circle`` files that onert and `impl` both read.

A model lists its operators. Each has a ``kind``, ``inputs`` by name, the ``name`` and ``shape`` of
its output without the batch, and options as the schema spells them. The input is ``x``. A case's
``start`` has the constants.
"""

from __future__ import annotations

import importlib
from enum import IntEnum
from types import ModuleType
from typing import TYPE_CHECKING, Any, Sequence

import numpy as np
from flatbuffers import Builder

if TYPE_CHECKING:
    from reference.case import Arrays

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


def schema(name: str) -> ModuleType:
    return importlib.import_module(f"circle_schema.v0_10.circle.{name}")


def _table(builder: Builder, name: str, **fields: float) -> int:
    """Like all that writes to a builder, it returns the offset of what it wrote."""
    module = schema(name)
    module.Start(builder)
    for field, value in fields.items():
        getattr(module, f"Add{field}")(builder, value)
    return int(module.End(builder))


def tables(builder: Builder, offsets: list[int]) -> int:
    builder.StartVector(4, len(offsets), 4)
    for offset in reversed(offsets):
        builder.PrependUOffsetTRelative(offset)
    return int(builder.EndVector())


def _integers(builder: Builder, values: Sequence[int]) -> int:
    return int(builder.CreateNumpyVector(np.array(values, np.int32)))


def _buffer(builder: Builder, content: bytes) -> int:
    builder.Prep(16, len(content))
    return _table(builder, "Buffer", Data=builder.CreateByteVector(content))


def build(
    shape: list[int], model: list[dict[str, Any]], constants: Arrays, metadata: bytes = b""
) -> bytes:
    """``shape`` is that of one sample. Equal constants share a buffer, as converters make them."""
    builder = Builder()
    shapes: dict[str, Sequence[int]] = {
        "x": [1, *shape],
        **{name: x.shape for name, x in constants.items()},
    }
    shapes.update({op["name"]: [1, *op["shape"]] for op in model})
    names, kinds = list(shapes), sorted({op["kind"] for op in model})
    contents = list(dict.fromkeys([b"", *(x.tobytes() for x in constants.values()), metadata]))
    buffers = [_buffer(builder, x) if x else _table(builder, "Buffer") for x in contents]

    def tensor(name: str) -> int:
        value = constants.get(name, np.zeros(0, np.float32))
        return _table(
            builder,
            "Tensor",
            Shape=_integers(builder, shapes[name]),
            Name=builder.CreateString(name),
            Type=_TYPES[value.dtype.name],
            Buffer=contents.index(value.tobytes()),
        )

    def operator(op: dict[str, Any]) -> int:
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


class _TrainingField(IntEnum):
    """The slots of the table ``ModelTraining``."""

    OPTIMIZER = 1
    OPTIMIZER_OPTIONS_TYPE = 2
    OPTIMIZER_OPTIONS = 3
    LOSS = 4
    LOSS_OPTIONS_TYPE = 5
    LOSS_OPTIONS = 6
    EPOCHS = 7
    BATCH_SIZE = 8
    LOSS_REDUCTION = 9
    TRAINABLE_OPS = 10


def training_metadata(info: dict[str, Any], trainable: list[int]) -> bytes:
    """What a model's ``CIRCLE_TRAINING`` holds, for the fields of a ``TrainInfo``."""
    builder, field = Builder(), _TrainingField
    is_adam, is_mse = info["opt"] == "adam", info["loss"] == "mean_squared_error"
    builder.StartObject(4)
    options = info.get("adam_opt", (0.9, 0.999, 1e-7)) if is_adam else ()
    for slot, value in enumerate([info["learning_rate"], *options]):
        builder.PrependFloat32Slot(slot, value, 0)
    optimizer_options = builder.EndObject()
    builder.StartObject(1)
    loss_options = builder.EndObject()
    trainable_ops = _integers(builder, trainable)

    builder.StartObject(max(field) + 1)
    builder.PrependInt8Slot(field.OPTIMIZER, 1 if is_adam else 0, 0)
    builder.PrependInt8Slot(field.OPTIMIZER_OPTIONS_TYPE, 2 if is_adam else 1, 0)
    builder.PrependInt8Slot(field.LOSS, 2 if is_mse else 1, 0)
    builder.PrependInt8Slot(field.LOSS_OPTIONS_TYPE, 3 if is_mse else 2, 0)
    builder.PrependInt8Slot(field.LOSS_REDUCTION, 1 if info["reduction_type"] == "sum" else 0, 0)
    builder.PrependUOffsetTRelativeSlot(field.OPTIMIZER_OPTIONS, optimizer_options, 0)
    builder.PrependUOffsetTRelativeSlot(field.LOSS_OPTIONS, loss_options, 0)
    builder.PrependUOffsetTRelativeSlot(field.TRAINABLE_OPS, trainable_ops, 0)
    builder.PrependInt32Slot(field.EPOCHS, info.get("epochs", 1), 0)
    builder.PrependInt32Slot(field.BATCH_SIZE, info["batch_size"], 0)
    builder.Finish(builder.EndObject(), b"CTR0")
    return bytes(builder.Output())
