"""Tensors that depend on no variable: NumPy arrays whose operators are a framework's.

A body's ``x / 2`` or ``x + np.ones(3)`` must have the dtype that it has in the framework, and only
the type of ``x`` can decide that. As with the frameworks' own tensors, NumPy's functions see plain
arrays, and return plain arrays.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, ClassVar, TypeVar

import numpy as np
from optree import tree_map

from impl.engine import sparse
from impl.errors import InvalidArgumentError, also
from impl.flow import arithmetic
from impl.flow.arithmetic import (
    INT32,
    INT64,
    OPERATORS,
    DType,
    MixedDtypesError,
    Operator,
    is_number,
)
from impl.operands import FLOAT32, Array, IndexedSlices

T = TypeVar("T")

_UFUNCS: dict[np.ufunc, str] = {
    np.add: "add",
    np.subtract: "sub",
    np.multiply: "mul",
    np.true_divide: "truediv",
    np.floor_divide: "floordiv",
    np.remainder: "mod",
    np.power: "pow",
    np.bitwise_and: "and",
    np.bitwise_or: "or",
    np.bitwise_xor: "xor",
}
_FLOAT16 = np.dtype(np.float16)
_NUMERIC_KINDS = frozenset("fiub")
_OPERANDS = (np.ndarray, np.generic, list, tuple)


def bare(value: T) -> T | Array:
    """The plain array behind a `Value`. Anything else is returned as it is."""
    return np.asarray(value) if isinstance(value, Value) else value


def refuse_list(index: object) -> None:
    if isinstance(index, list):
        raise TypeError(
            "TensorFlow reads a list as one index for each axis, and NumPy as rows to take: "
            "use a tuple, gather, or numpy()"
        )


def dense(value: IndexedSlices | T) -> Array | T:
    """A sparse gradient as an array, which is how an op takes it. Anything else as it is."""
    if not isinstance(value, IndexedSlices):
        return value
    if value.dense_shape is None:
        raise ValueError("an op takes an IndexedSlices only if it has a dense_shape")
    values = np.asarray(value.values)
    like = np.broadcast_to(values.dtype.type(0), tuple(np.asarray(value.dense_shape)))
    return sparse.densified(value, "the IndexedSlices", like, "its dense form")


class Value(np.ndarray[Any, Any]):
    #: What a Python integer becomes.
    INTEGER: ClassVar[DType] = INT32

    @classmethod
    def of(cls, value: object) -> "Value":
        """A number or an array as a tensor, with no copy. A tensor stays as it is."""
        if type(value) is np.ndarray and value.dtype.isnative:
            return value.view(cls)
        if isinstance(value, Value):
            return value
        if isinstance(value, np.generic):
            return np.asarray(value).view(cls)
        return arithmetic.with_default_dtype(value, cls.INTEGER).view(cls)

    def numpy(self) -> Array | np.generic:
        """A plain copy; a NumPy scalar if it has no axes."""
        return np.array(self)[()]

    def _compute(self, op: Operator, x: object, y: object) -> object:
        raise NotImplementedError

    def _operate(self, op: Operator, x: object, y: object) -> object:
        other = y if x is self else x
        if not (isinstance(other, _OPERANDS) or is_number(other)):
            return NotImplemented
        with np.errstate(all="ignore"):
            if {self.dtype.kind, np.asarray(other).dtype.kind} <= _NUMERIC_KINDS:
                return self._compute(op, x, y)
            return self.of(op.function(bare(x), bare(y)))

    def __neg__(self) -> Any:
        return self._unary(np.negative, "fi")

    def __abs__(self) -> Any:
        return self._unary(np.absolute, "fi")

    def __invert__(self) -> Any:
        return self._unary(np.invert, "biu")

    def _unary(self, function: np.ufunc, kinds: str) -> "Value":
        return self.of(function(np.asarray(self)))

    def __getitem__(self, index: Any) -> Any:
        try:
            return self.of(np.asarray(self)[index])
        except IndexError as error:
            raise also(InvalidArgumentError, error) from None

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        is_operator = ufunc in _UFUNCS and method == "__call__" and not kwargs
        if is_operator and isinstance(inputs[0], np.generic):
            # A NumPy scalar never leaves its operator to an array on its right.
            return self._operate(OPERATORS[_UFUNCS[ufunc]], *inputs)
        inputs, kwargs = tree_map(bare, (inputs, kwargs))
        return getattr(ufunc, method)(*inputs, **kwargs)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()]

    def __array_function__(
        self,
        function: Callable[..., object],
        types: Iterable[type],
        args: Iterable[object],
        kwargs: Mapping[str, object],
    ) -> object:
        if not all(issubclass(kind, np.ndarray) for kind in types):
            return NotImplemented
        args, kwargs = tree_map(bare, (args, kwargs))
        return function(*args, **kwargs)

    def __repr__(self) -> str:
        return repr(np.asarray(self)[()])

    def __str__(self) -> str:
        return str(np.asarray(self))

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(np.asarray(self)[()])

    def __round__(self, digits: int | None = None) -> Any:
        scalar: Any = self.numpy()
        return round(scalar, digits)


arithmetic.with_operators(Value)


class TensorFlowValue(Value):
    """A number or an array is converted to the tensor's dtype. Two tensors' dtypes must match."""

    def _operate(self, op: Operator, x: object, y: object) -> object:
        return super()._operate(op, dense(x), dense(y))

    def _compute(self, op: Operator, x: object, y: object) -> object:
        kind = like_inputs(x, y)
        try:
            arithmetic.require_kind(self.dtype, op.kinds, op.name)
            a, b = (self._matched(value) for value in (x, y))
        except MixedDtypesError:
            if kind is TensorFlowValue:
                raise
            return kind.of(_numpy_result(op, bare(x), bare(y)))
        if op.name == "truediv":
            dtype = arithmetic.quotient_dtype(self.dtype)
            a, b = a.astype(dtype, copy=False), b.astype(dtype, copy=False)
        return kind.of(op.function(a, b))

    def __getitem__(self, index: Any) -> Any:
        refuse_list(index)
        return super().__getitem__(index)

    def _matched(self, value: object) -> Array:
        if not isinstance(value, Value):
            return arithmetic.converted(value, self.dtype)
        if value.dtype != self.dtype:
            raise MixedDtypesError(
                f"cannot combine tensors of dtypes {self.dtype} and {value.dtype}: cast one of them"
            )
        return np.asarray(value)

    def _unary(self, function: np.ufunc, kinds: str) -> "Value":
        if type(self) is TensorFlowValue:
            arithmetic.require_kind(self.dtype, kinds, function.__name__)
        return super()._unary(function, kinds)


class FromNumPy(TensorFlowValue):
    """A NumPy array or a Python number that was given to TensorFlow's or Keras's control flow.

    It gives TensorFlow's result wherever that has one. Where TensorFlow refuses two dtypes, as for
    ``x + i`` with a counter, it gives NumPy's.
    """


def like_inputs(*inputs: object) -> type[TensorFlowValue]:
    """The class of the result of a TensorFlow op on these inputs."""
    return FromNumPy if any(isinstance(x, FromNumPy) for x in inputs) else TensorFlowValue


def _numpy_result(op: Operator, x: Any, y: Any) -> Array:
    dtype = np.result_type(*(v if is_number(v) else np.asarray(v) for v in (x, y)))
    return op.function(np.asarray(x).astype(dtype), np.asarray(y).astype(dtype))


class TorchValue(Value):
    """torch's promotion, which Paddle has too.

    A float beats an integer, and an integer a boolean. Among those of one kind, a tensor with axes
    beats one with none, and that one beats a Python number. A number is divided by a tensor as a
    product with that one's reciprocal.
    """

    INTEGER = INT64

    def _compute(self, op: Operator, x: Any, y: Any) -> object:
        if op.name == "truediv" and is_number(x) and x != 1:
            return (1 / y) * x
        dtype = self.dtype if self._keeps_dtype(y if x is self else x) else self._promoted(x, y)
        if op.name == "truediv" and dtype.kind != "f":
            dtype = FLOAT32
        if dtype == _FLOAT16 and op.name in ("mul", "truediv") and any(map(is_number, (x, y))):
            # The number is not rounded to float16 first.
            return self.of(op.function(np.float32(bare(x)), np.float32(bare(y))).astype(dtype))
        function = arithmetic.floor_divide if op.name == "floordiv" else op.function
        a, b = np.asarray(x).astype(dtype, copy=False), np.asarray(y).astype(dtype, copy=False)
        return self.of(function(a, b))

    def _keeps_dtype(self, other: object) -> bool:
        """The usual cases of `_promoted`, which are quick to tell."""
        if isinstance(other, np.ndarray):
            return bool(other.dtype == self.dtype)
        kind = self.dtype.kind
        return (type(other) is float and kind == "f") or (type(other) is int and kind in "fi")

    def _promoted(self, x: object, y: object) -> DType:
        ranks = [_rank(value) for value in (x, y)]
        arrays = [np.asarray(self.of(_without_dtype(value))) for value in (x, y)]
        winners = [a.dtype for a, rank in zip(arrays, ranks, strict=True) if rank == max(ranks)]
        return np.result_type(*winners)


def _without_dtype(value: object) -> object:
    """torch takes a NumPy scalar as a Python number, of which only the kind counts."""
    if is_number(value) or isinstance(value, np.generic):
        return {"b": False, "f": 0.0}.get(np.asarray(value).dtype.kind, 0)
    return value


def _rank(value: object) -> tuple[int, int]:
    kind = {"b": 0, "f": 2}.get(np.asarray(value).dtype.kind, 1)
    if is_number(_without_dtype(value)):
        return kind, 0
    return kind, 2 if np.asarray(value).ndim else 1
