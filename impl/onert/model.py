"""A ``.circle`` or ``.tflite`` file, checked and ready to run.

Circle's schema is a superset of TensorFlow Lite's, so ``circle_schema`` reads and writes both.
"""

import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from circle_schema.v0_10.circle.Buffer import BufferT
from circle_schema.v0_10.circle.BuiltinOperator import BuiltinOperator
from circle_schema.v0_10.circle.Model import ModelT
from circle_schema.v0_10.circle.TensorType import TensorType

from impl.onert import metadata
from impl.onert.operators import KINDS, Function, dilation
from impl.onert.order import Use, checkpoint_order
from impl.operands import Array

_SUFFIXES = {b"CIR0": ".circle", b"TFL3": ".tflite"}
_DTYPES = {TensorType.FLOAT32: "<f4", TensorType.INT32: "<i4", TensorType.INT64: "<i8"}
#: What reading a FlatBuffer raises where an offset or a size leads outside it.
_DAMAGE = (
    struct.error,
    ValueError,
    TypeError,
    IndexError,
    KeyError,
    AttributeError,
    OverflowError,
    MemoryError,
    ZeroDivisionError,
)


class ModelError(ValueError):
    pass


def _name(enum: type, code: int) -> str:
    return next((name for name, value in vars(enum).items() if value == code), str(code))


def _listed(vector: Any) -> list[int]:
    return [] if vector is None else [int(x) for x in vector]


@dataclass
class Operator:
    kind: str
    function: Function
    #: A tensor's number, a `Use` for a constant, or None for an input that is left out.
    inputs: list[Any]
    output: int
    dilated: bool

    @property
    def trained(self) -> list[Use]:
        """The constants that training changes."""
        return [
            x
            for k, x in enumerate(self.inputs)
            if k in KINDS[self.kind].trained and isinstance(x, Use)
        ]


class Model:
    """It has one input and one output, whose first axis is the batch."""

    def __init__(self, path: Path) -> None:
        self.path, content = path, path.read_bytes()
        if (suffix := _SUFFIXES.get(content[4:8])) is None:
            raise ModelError(f"{path} is not a .circle or .tflite model")
        self.suffix, self._identifier = suffix, content[4:8]
        #: Each operator's own copy of each of its constants.
        self.constants: dict[Use, Array] = {}
        with self._blaming("is truncated or corrupt"):
            self._file = ModelT.InitFromPackedBuf(content)
            self._graph = self._file.subgraphs[0]
            ends = _listed(self._graph.inputs), _listed(self._graph.outputs)
            if [len(end) for end in ends] != [1, 1]:
                raise ModelError(
                    f"{path} has {len(ends[0])} inputs and {len(ends[1])} outputs, not one of each"
                )
            (self.input,), (self.output,) = ends
            self._check_tensors()
            self.operators = [self._operator(*item) for item in enumerate(self._graph.operators)]
            self._check_shapes()
            self.order = self._order(self._graph)

    @contextmanager
    def _blaming(self, fault: str) -> Iterator[None]:
        try:
            yield
        except ModelError:
            raise
        except _DAMAGE as error:
            raise ModelError(f"{self.path} {fault}: {error}") from None

    def name(self, tensor: int) -> str:
        stored = bytes(self._graph.tensors[tensor].name or b"")
        return stored.decode(errors="replace") or f"#{tensor}"

    def shape(self, tensor: int) -> tuple[int, ...]:
        return tuple(_listed(self._graph.tensors[tensor].shape))

    def shape_of(self, source: int | Use) -> tuple[int, ...]:
        """Of an operator's input, which may be a constant."""
        return self.shape(source.tensor if isinstance(source, Use) else source)

    def _data(self, tensor: Any) -> Any:
        data = self._file.buffers[tensor.buffer].data
        return None if data is None or not len(data) else data

    def _check_tensors(self) -> None:
        for i, tensor in enumerate(self._graph.tensors):
            where, kind = f"{self.path}: tensor {self.name(i)!r}", _name(TensorType, tensor.type)
            if kind in ("INT4", "UINT4", "INT8", "UINT8", "INT16", "FLOAT16"):
                raise ModelError(
                    f"{where} is {kind}: the model is quantised, and cannot be trained"
                )
            if tensor.sparsity or self._file.buffers[tensor.buffer].offset > 1:
                raise ModelError(f"{where} is sparse, or stored outside the FlatBuffer")

    def _constant(self, i: int) -> Array:
        tensor, shape = self._graph.tensors[i], self.shape(i)
        data, dtype = self._data(tensor), np.dtype(_DTYPES[tensor.type])
        if min(shape, default=0) < 0 or prod(shape) * dtype.itemsize != len(data):
            raise ValueError(f"tensor {self.name(i)!r} has shape {shape}, but {len(data)} bytes")
        return np.frombuffer(data, dtype).reshape(shape).astype(dtype.newbyteorder("="))

    def _operator(self, position: int, stored: Any) -> Operator:
        code = self._file.operatorCodes[stored.opcodeIndex]
        # Numbers over 126 do not fit the older field.
        older = code.deprecatedBuiltinCode
        number = code.builtinCode if older in (0, 127) else older
        kind = _name(BuiltinOperator, number)
        where = f"{self.path}: operator {position}, {kind},"
        if kind not in KINDS:
            hint = " Convert the model with a fixed batch size of 1." if kind == "SHAPE" else ""
            raise ModelError(f"{where} cannot be trained. These can: {', '.join(KINDS)}.{hint}")
        (output,), inputs = _listed(stored.outputs), list[Any](_listed(stored.inputs))
        for k, i in enumerate(inputs):
            tensor = self._graph.tensors[i]
            wanted = ("INT32", "INT64") if k in KINDS[kind].integers else ("FLOAT32",)
            if i < 0:
                inputs[k] = None
            elif (found := _name(TensorType, tensor.type)) not in wanted:
                raise ModelError(f"{where} has an input of type {found}, not {wanted[0]}")
            elif self._data(tensor) is not None:
                inputs[k] = Use(position, i)
                self.constants[inputs[k]] = self._constant(i)
        with self._unsupported(where):
            return Operator(
                kind,
                KINDS[kind].build(stored.builtinOptions, self.shape(output)[1:]),
                inputs,
                output,
                dilation(stored.builtinOptions) != (1, 1),
            )

    @contextmanager
    def _unsupported(self, where: str) -> Iterator[None]:
        try:
            yield
        except NotImplementedError as error:
            raise ModelError(f"{where} {error}") from None
        except _DAMAGE as error:
            cause = f"tensor {error} has no value" if isinstance(error, KeyError) else error
            raise ModelError(f"{where} does not fit its inputs: {cause}") from None

    def _check_shapes(self) -> None:
        """By running a batch of no samples, which takes no memory however large a sample is."""
        values: dict[Any, Any] = {None: None, **self.constants}
        values[self.input] = np.zeros((0, *self.shape(self.input)[1:]), np.float32)
        for position, op in enumerate(self.operators):
            with self._unsupported(f"{self.path}: operator {position}, {op.kind},"):
                result = values[op.output] = op.function(*(values[x] for x in op.inputs))
                if result.shape != (0, *self.shape(op.output)[1:]):
                    raise ValueError(
                        f"it makes samples of shape {result.shape[1:]} for a tensor of shape "
                        f"{self.shape(op.output)}, whose first axis must be the batch"
                    )
        if self.output not in values or len(self.shape(self.output)) < 2:
            raise ValueError("no operator gives its output, or that has no axis after the batch")

    def run(self, x: Any, constants: Mapping[Use, Any]) -> Any:
        values: dict[Any, Any] = {None: None, self.input: x, **constants}
        for op in self.operators:
            values[op.output] = op.function(*[values[x] for x in op.inputs])
        return values[self.output]

    def _averages_positions(self, op: Operator) -> bool:
        if op.kind == "MEAN":
            last = len(self.shape_of(op.inputs[0])) - 1
            return not np.isin(self.constants[op.inputs[1]], (-1, last)).any()
        return op.kind == "AVERAGE_POOL_2D"

    @property
    def ends_in_softmax(self) -> bool:
        """Reshaping may follow it, and averaging over positions, which leaves probabilities."""
        makers = {op.output: op for op in self.operators}
        last = makers.get(self.output)
        for _ in self.operators:
            if last and (last.kind == "RESHAPE" or self._averages_positions(last)):
                last = makers.get(last.inputs[0])
        return bool(last and last.kind == "SOFTMAX")

    def settings(self, changes: Mapping[str, Any]) -> metadata.Settings | None:
        """Its own training settings with ``changes``, if it has any."""
        for entry in self._file.metadata or ():
            if entry.name == b"CIRCLE_TRAINING":
                try:
                    with self._blaming("has training metadata that cannot be used"):
                        return metadata.read(bytes(self._file.buffers[entry.buffer].data), changes)
                except ModelError:
                    if not changes.keys() >= metadata.ESSENTIAL:
                        raise
        return None

    def _order(self, graph: Any) -> list[Use]:
        inputs = [[i for i in _listed(op.inputs) if i >= 0] for op in graph.operators]
        constants = {i for i, tensor in enumerate(graph.tensors) if self._data(tensor) is not None}
        outputs = [op.output for op in self.operators]
        return checkpoint_order(
            len(graph.tensors), inputs, outputs, (self.input, self.output), constants
        )

    def label(self, use: Use) -> str:
        """A constant's name. Where several operators share it, all but the first add their
        position."""
        namesakes = [
            other for other in self.constants if self.name(other.tensor) == self.name(use.tensor)
        ]
        return self.name(use.tensor) + ("" if use == namesakes[0] else f"@{use.operator}")

    def exported(self) -> bytes:
        """The file again, with the constants as they are now.

        Converters store equal constants once, and training parts them, so each gets a tensor and a
        buffer. They are numbered so that this file's checkpoints keep the order of the source's.
        """
        file, graph = copy(self._file), copy(self._graph)
        graph.tensors, graph.operators = list(graph.tensors), [copy(op) for op in graph.operators]
        file.subgraphs = [graph, *file.subgraphs[1:]]

        def place(numbers: Mapping[Use, int]) -> None:
            for op, stored in zip(self.operators, graph.operators, strict=True):
                stored.inputs = [-1 if x is None else numbers.get(x, x) for x in op.inputs]

        numbers: dict[Use, int] = {}
        for use in self.order:
            shared = use.tensor in numbers.values()
            numbers[use] = len(graph.tensors) if shared else use.tensor
            graph.tensors += [graph.tensors[use.tensor]] * shared
        place(numbers)
        numbers = {use: new.tensor for use, new in zip(self.order, self._order(graph), strict=True)}
        place(numbers)

        others = [
            t
            for g in file.subgraphs
            for i, t in enumerate(g.tensors)
            if g is not graph or i not in numbers.values()
        ]
        kept = {0, *(item.buffer for item in (*others, *(file.metadata or ())))}
        file.buffers = [x if i in kept else BufferT() for i, x in enumerate(file.buffers)]
        free = [i for i in reversed(range(len(file.buffers))) if i not in kept]
        for use, i in numbers.items():
            tensor = graph.tensors[i] = copy(self._graph.tensors[use.tensor])
            tensor.name, tensor.buffer = self.label(use), free.pop() if free else len(file.buffers)
            value = self.constants[use]
            file.buffers[tensor.buffer : tensor.buffer + 1] = [_AlignedBuffer(value)]
        builder = flatbuffers.Builder()
        builder.Finish(file.Pack(builder), self._identifier)
        return bytes(builder.Output())


class _AlignedBuffer(BufferT):  # type: ignore[misc]
    """Runtimes read a buffer in place, so the schema has it start at a multiple of 16 bytes."""

    def __init__(self, value: Array) -> None:
        super().__init__()
        self.data = value.astype(value.dtype.newbyteorder("<")).reshape(-1).view(np.uint8)

    def Pack(self, builder: Any) -> Any:
        builder.Prep(16, len(self.data))
        return super().Pack(builder)
