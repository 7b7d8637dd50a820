"""A ``.circle`` or ``.tflite`` file, checked and ready to run."""

import struct
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from circle_schema.v0_10.circle.BuiltinOperator import BuiltinOperator
from circle_schema.v0_10.circle.Operator import OperatorT
from circle_schema.v0_10.circle.SubGraph import SubGraphT
from circle_schema.v0_10.circle.Tensor import TensorT
from circle_schema.v0_10.circle.TensorType import TensorType

from impl.graph.autodiff import Function
from impl.onert import metadata
from impl.onert.container import SUFFIXES, Container, UnsupportedError, text
from impl.onert.operators import KINDS
from impl.onert.order import Use, checkpoint_order
from impl.operands import Array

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


def _listed(vector: Iterable[int] | None) -> list[int]:
    return [] if vector is None else [int(x) for x in vector]


@dataclass
class Operator:
    kind: str
    function: Function
    #: A tensor's number, a `Use` for a constant, or None for an input that is left out.
    inputs: list[Any]
    output: int
    #: The schema's object, or None.
    options: Any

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
        if content[4:8] not in SUFFIXES:
            raise ModelError(f"{path} is not a .circle or .tflite model")
        #: Each operator's own copy of each of its constants.
        self.constants: dict[Use, Array] = {}
        with self._blaming("is truncated or corrupt"):
            self.container = Container(content)
            self._file, self.suffix = self.container.file, self.container.suffix
            self._graph = self._file.subgraphs[0]
            ends = _listed(self._graph.inputs), _listed(self._graph.outputs)
            if [len(end) for end in ends] != [1, 1]:
                raise ModelError(
                    f"{path} has {len(ends[0])} inputs and {len(ends[1])} outputs, not one of each"
                )
            (self.input,), (self.output,) = ends
            self._check_tensors()
            self._read_operators()
            self.container.check_exportable()
            self._check_memory_plan()
            self.order = self.order_of(self._graph)
            self._labels = self._distinct_names()

    def _read_operators(self) -> None:
        try:
            self.operators = [self._operator(*item) for item in enumerate(self._graph.operators)]
            self._check_shapes()
        except ModelError as error:
            if self.dynamic_axes:
                raise ModelError(f"{str(error).rstrip('.')}. {self.shape_advice}") from None
            raise

    @property
    def dynamic_axes(self) -> list[int]:
        """The input's axes, after the batch, whose size the model leaves open."""
        signature = _listed(self._graph.tensors[self.input].shapeSignature)
        return [axis for axis, size in enumerate(signature) if axis and size < 0]

    @property
    def shape_advice(self) -> str:
        """What to add to an error about shapes, if anything."""
        if not self.dynamic_axes:
            return ""
        return (
            f"The input's axes {self.dynamic_axes} are dynamic in its shape_signature, and only "
            f"its stored shape {self.shape(self.input)} runs. onert cannot train dynamic axes: "
            "convert the model with the size of your samples."
        )

    @contextmanager
    def _blaming(self, fault: str) -> Iterator[None]:
        try:
            yield
        except ModelError:
            raise
        except UnsupportedError as error:
            raise ModelError(f"{self.path} {error}") from None
        except _DAMAGE as error:
            raise ModelError(f"{self.path} {fault}: {error}") from None

    def name(self, tensor: int) -> str:
        return text(self._graph.tensors[tensor].name) or f"#{tensor}"

    def shape(self, tensor: int) -> tuple[int, ...]:
        return tuple(_listed(self._graph.tensors[tensor].shape))

    def shape_of(self, source: int | Use) -> tuple[int, ...]:
        """Of an operator's input, which may be a constant."""
        return self.shape(source.tensor if isinstance(source, Use) else source)

    def _data(self, tensor: TensorT) -> Array | None:
        data = self._file.buffers[tensor.buffer].data
        return None if data is None or not len(data) else data

    def _check_tensors(self) -> None:
        for i, tensor in enumerate(self._graph.tensors):
            where, kind = f"{self.path}: tensor {self.name(i)!r}", _name(TensorType, tensor.type)
            if kind in ("INT4", "UINT4", "INT8", "UINT8", "INT16", "FLOAT16"):
                raise ModelError(
                    f"{where} is {kind}: the model is quantised, and cannot be trained"
                )
            if tensor.sparsity:
                raise ModelError(f"{where} is sparse, and cannot be trained")

    def _check_memory_plan(self) -> None:
        """An export adds a tensor for each further use of a constant."""
        planned = any(x.name == b"OfflineMemoryAllocation" for x in self._file.metadata or ())
        if planned and len({use.tensor for use in self.constants}) < len(self.constants):
            raise ModelError(
                f"{self.path} has the metadata OfflineMemoryAllocation, which would not fit once "
                "each operator has its own copy of the shared constants. Plan its memory after "
                "training"
            )

    def _constant(self, i: int) -> Array:
        tensor, shape = self._graph.tensors[i], self.shape(i)
        data, dtype = self._data(tensor), np.dtype(_DTYPES[tensor.type])
        assert data is not None
        if min(shape, default=0) < 0 or prod(shape) * dtype.itemsize != len(data):
            raise ValueError(f"tensor {self.name(i)!r} has shape {shape}, but {len(data)} bytes")
        return np.frombuffer(data, dtype).reshape(shape).astype(dtype.newbyteorder("="))

    def _operator(self, position: int, stored: OperatorT) -> Operator:
        code = self._file.operatorCodes[stored.opcodeIndex]
        # Numbers over 126 do not fit the older field.
        older = code.deprecatedBuiltinCode
        number = code.builtinCode if older in (0, 127) else older
        kind = _name(BuiltinOperator, number)
        where = f"{self.path}: operator {position}, {kind},"
        if kind not in KINDS:
            hint = " Convert the model with a fixed batch size of 1." if kind == "SHAPE" else ""
            raise ModelError(
                f"{where} cannot be trained. The supported operators are {', '.join(KINDS)}.{hint}"
            )
        (output,) = _listed(stored.outputs)
        inputs: list[Any] = _listed(stored.inputs)
        for k, i in enumerate(inputs):
            tensor = self._graph.tensors[i]
            wanted = ("INT32", "INT64") if k in KINDS[kind].integers else ("FLOAT32",)
            found = _name(TensorType, tensor.type)
            if i < 0:
                inputs[k] = None
            elif found not in wanted:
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
                stored.builtinOptions,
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
        """Runs an empty batch, which takes no memory however large a sample is."""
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
            raise ValueError("no operator computes its output, or the output has only a batch axis")

    def run(self, x: Array, constants: Mapping[Use, Array]) -> Array:
        values: dict[Any, Any] = {None: None, self.input: x, **constants}
        for op in self.operators:
            values[op.output] = op.function(*[values[x] for x in op.inputs])
        output: Array = values[self.output]
        return output

    def _averages_positions(self, op: Operator) -> bool:
        if op.kind == "MEAN":
            last = len(self.shape_of(op.inputs[0])) - 1
            return not np.isin(self.constants[op.inputs[1]], (-1, last)).any()
        return op.kind == "AVERAGE_POOL_2D"

    @property
    def ends_in_softmax(self) -> bool:
        """Whether the last operator is Softmax, apart from reshapes and averages over positions."""
        makers = {op.output: op for op in self.operators}
        last = makers.get(self.output)
        for _ in self.operators:
            if last and (last.kind == "RESHAPE" or self._averages_positions(last)):
                last = makers.get(last.inputs[0])
        return bool(last and last.kind == "SOFTMAX")

    def settings(self, changes: Mapping[str, object]) -> metadata.Settings | None:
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

    def order_of(self, graph: SubGraphT) -> list[Use]:
        """The order in checkpoints, for its subgraph or for a copy with more constants."""
        inputs = [[i for i in _listed(op.inputs) if i >= 0] for op in graph.operators]
        constants = {i for i, tensor in enumerate(graph.tensors) if self._data(tensor) is not None}
        outputs = [op.output for op in self.operators]
        return checkpoint_order(
            len(graph.tensors), inputs, outputs, (self.input, self.output), constants
        )

    def _distinct_names(self) -> dict[Use, str]:
        uses: dict[str, Use] = {}
        for use in self.constants:
            name = self.name(use.tensor)
            while name in uses:
                name += f"@{use.operator}"
            uses[name] = use
        return {use: name for name, use in uses.items()}

    def label(self, use: Use) -> str:
        """A constant's name. Where several operators share it, all but the first add their
        position."""
        return self._labels[use]
