"""What all operands share: the operators, and one way to apply a function to them."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, Union, overload

import numpy as np
from numpy.typing import DTypeLike

from impl.flow import arithmetic
from impl.flow.arithmetic import BOOL, DType, MixedDtypesError, Operator
from impl.flow.values import TensorFlowValue, Value, bare, dense, like_inputs, refuse_list
from impl.graph import autodiff, kernels, modes
from impl.graph.autodiff import Function, anp
from impl.operands import Array, IndexedSlices, Variable

#: What an op gives: an operand, or a constant tensor if no input was an operand.
TensorLike: TypeAlias = Union["Operand", Value]

#: Types that are not operands, and how `as_operand` wraps each in one. The module that defines the
#: wrapper adds its entry, as `impl.graph.variables` does for `impl.Variable`.
WRAPPERS: list[tuple[type, Callable[..., "Operand"]]] = []


@overload
def apply(
    function: Function, first: "Operand", /, *rest: object, dtype: DTypeLike | None = None
) -> "Operand": ...
@overload
def apply(
    function: Function, first: "Operand | Array", /, *rest: object, dtype: DTypeLike | None = None
) -> TensorLike: ...
def apply(
    function: Function, first: "Operand | Array", /, *rest: object, dtype: DTypeLike | None = None
) -> TensorLike:
    """``function`` of the inputs' values: later if one has no value yet, and else now.

    ``dtype`` is the result's, if that is not the first input's.
    """
    inputs = (first, *rest)
    result_dtype = np.dtype(first.dtype if dtype is None else dtype)
    used = [x._used() if isinstance(x, Operand) else bare(x) for x in inputs]
    result = computed(function, used, result_dtype)
    return result if isinstance(result, Operand) else like_inputs(*inputs).of(result)


def computed(function: Function, inputs: Sequence[object], dtype: DType) -> "Operand | Array":
    """As `apply`, on inputs that are ready: no variable is among them, or it is to be deferred."""
    inputs = [dense(x) for x in inputs]
    operands = [x for x in inputs if isinstance(x, Operand)]
    if operands:
        return max(operands, key=lambda x: x.RANK)._result(function, tuple(inputs), dtype)
    return called(function, inputs)


def called(function: Function, arrays: Sequence[object]) -> Array:
    """The result shares no memory with an input, which may be a variable's own array."""
    with np.errstate(all="ignore"):
        result = np.asarray(function(*arrays))
    shared = result.base is not None or any(result is array for array in arrays)
    return result.copy() if shared else result


def as_input(value: object) -> object:
    """What a node takes in the place of ``value``."""
    return value._as_input() if isinstance(value, Operand) else bare(value)


def as_operand(value: object) -> TensorLike:
    """An operand or a constant tensor. Python's numbers are float32 and int32, as in TensorFlow."""
    if isinstance(value, (Operand, TensorFlowValue)):
        return value
    for kind, wrap in WRAPPERS:
        if isinstance(value, kind):
            return wrap(value)
    if isinstance(value, (list, tuple)) and any(map(_holds_operands, value)):
        return apply(kernels.stack, *matched(*map(_packed, value)))
    tensor = TensorFlowValue.of(bare(dense(value)))
    if tensor.dtype.kind not in "fiub":
        raise TypeError(f"an operand must be numeric, not {value!r}")
    return tensor


def _holds_operands(value: object) -> bool:
    if isinstance(value, (list, tuple)):
        return any(map(_holds_operands, value))
    return isinstance(value, (Operand, Variable))


def _packed(value: object) -> object:
    """An operand, if it is or holds one. Numbers and arrays are left to find their dtype."""
    is_tensor = _holds_operands(value) or isinstance(value, IndexedSlices)
    return as_operand(value) if is_tensor else value


def _precedence(value: object) -> int:
    """Of an op's inputs, the first of the highest precedence gives the others their dtype."""
    if isinstance(value, NumberOperand):
        return 1
    if isinstance(value, Operand):
        return 4
    if isinstance(value, TensorFlowValue):
        return 3 if type(value) is TensorFlowValue else 2
    return 0


def matched(*values: object) -> list["Operand | Array"]:
    """The values in one dtype: that of the first tensor among them, or else of the first."""
    given = [_packed(x) for x in values]
    leader = as_operand(max(given, key=_precedence))
    if isinstance(leader, Operand) and not isinstance(leader, NumberOperand):
        return [leader._coerced(x) for x in given]
    kind = like_inputs(*given)
    results = [_coerced(x, leader.dtype) for x in given]
    return [x if isinstance(x, Operand) else x.view(kind) for x in results]


def _coerced(value: object, dtype: DType) -> "Operand | Array":
    if isinstance(value, NumberOperand):
        return value._as(dtype)
    if not (isinstance(value, Operand) or type(value) is TensorFlowValue):
        return arithmetic.converted(bare(value), dtype)
    if value.dtype != dtype and not isinstance(value, Dead):
        raise MixedDtypesError(
            f"cannot combine tensors of dtypes {dtype} and {value.dtype}: cast one of them"
        )
    return value


def binary(function: Function, x: object, y: object, dtype: DTypeLike | None = None) -> TensorLike:
    return apply(function, *matched(x, y), dtype=dtype)


def operate(op: Operator, x: object, y: object) -> TensorLike:
    """A binary operator, as TensorFlow has it."""
    left, right = matched(x, y)
    if not isinstance(left, Dead):
        arithmetic.require_kind(left.dtype, op.kinds, op.name)
    if op.name == "truediv" and left.dtype.kind != "f":
        dtype = arithmetic.quotient_dtype(left.dtype)
        left, right = cast(left, dtype), cast(right, dtype)
    function = kernels.OPERATORS.get(op.name, op.function)
    return apply(function, left, right, dtype=BOOL if op.compares else None)


def unary(function: Function, x: object, kinds: str, name: str) -> TensorLike:
    tensor = as_operand(x)
    if not isinstance(tensor, Dead):
        arithmetic.require_kind(tensor.dtype, kinds, name)
    return apply(function, tensor)


def cast(x: object, dtype: DTypeLike) -> TensorLike:
    tensor, target = as_operand(x), np.dtype(dtype)
    return apply(kernels.casting(tensor.dtype, target), tensor, dtype=target)


def indexed(x: "Operand", index: object) -> "Operand":
    """``x[index]``, where the index, its items and their bounds may be operands too."""
    refuse_list(index)
    items = index if isinstance(index, tuple) else (index,)
    parts = [(i.start, i.stop, i.step) if isinstance(i, slice) else (i,) for i in items]
    operands = [value for part in parts for value in part if isinstance(value, Operand)]

    def index_of(*values: Array) -> kernels.Index:
        rest = iter(values)
        filled = [[next(rest) if isinstance(v, Operand) else bare(v) for v in p] for p in parts]
        return tuple(slice(*part) if len(part) == 3 else part[0] for part in filled)

    return apply(kernels.indexing(index_of), x, *operands)


class Operand:
    #: Of several inputs, the one of the highest rank decides what the result is.
    RANK: float
    #: None for a node that has no single value.
    dtype: Any
    #: None until it is computed.
    shape: Any = None

    def _used(self) -> "Operand":
        """What an op that is called now takes in its place."""
        return self

    def _as_input(self) -> "Operand":
        """What a node takes in its place."""
        return self

    def _result(self, function: Function, inputs: tuple[object, ...], dtype: DType) -> "Operand":
        """``function`` of the inputs, of which this one has the highest rank."""
        raise NotImplementedError

    def _coerced(self, other: object) -> "Operand | Array":
        """The other side of an operator, in this one's dtype."""
        return _coerced(other, self.dtype)

    def _operate(self, op: Operator, x: object, y: object) -> object:
        other = y if x is self else x
        if other is None or isinstance(other, str):
            return NotImplemented
        if op.name in ("eq", "ne") and modes.in_graph_mode():
            # TensorFlow's graphs compare by identity, and have `equal` for the values.
            return x is y if op.name == "eq" else x is not y
        return operate(op, x, y)

    __hash__ = object.__hash__
    # So that NumPy leaves ``array * operand`` to the operand.
    __array_ufunc__: Any = None
    __iter__: Any = None

    if TYPE_CHECKING:
        # `with_operators` adds them, where a type checker does not see it.
        def __add__(self, other: object) -> "Operand": ...

        __sub__ = __mul__ = __truediv__ = __floordiv__ = __mod__ = __pow__ = __matmul__ = __add__
        __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rpow__ = __rmatmul__ = __add__
        __lt__ = __le__ = __gt__ = __ge__ = __and__ = __or__ = __xor__ = __add__

    def __neg__(self) -> TensorLike:
        return unary(kernels.negative, self, "fi", "negative")

    def __abs__(self) -> TensorLike:
        return unary(autodiff.absolute, self, "fi", "abs")

    def __invert__(self) -> TensorLike:
        return unary(operator.invert, self, "biu", "invert")

    def __getitem__(self, index: object) -> "Operand":
        return indexed(self, index)

    def __array_function__(
        self,
        function: Callable[..., object],
        types: object,
        args: tuple[Any, ...],
        kwargs: Mapping[str, object],
    ) -> object:
        """What `impl.flow` does to its leaves. To any other function it is its value."""
        if function is np.stack and len(args) == 1 and not kwargs:
            return apply(kernels.stack, *matched(*args[0]))
        if function in (np.stack, np.concatenate):
            join = getattr(anp, function.__name__)
            return apply(lambda *xs: join(xs, *args[1:], **kwargs), *matched(*args[0]))
        return function(*map(_values, args), **{key: _values(x) for key, x in kwargs.items()})


def _values(given: object) -> object:
    if type(given) is list:
        return [_values(item) for item in given]
    if type(given) is tuple:
        return tuple(_values(item) for item in given)
    return np.asarray(given) if isinstance(given, Operand) else given


arithmetic.with_operators(Operand)


class NumberOperand(Operand):
    """It stands for a Python number, and so takes the dtype of a tensor beside it."""

    def _as(self, dtype: DType) -> Operand:
        """The number as a tensor of that dtype."""
        raise NotImplementedError


class Dead(Operand):
    """The output of a raw ``Switch`` that was not taken. Whatever is computed from it is dead
    too."""

    RANK = 3
    dtype = np.dtype(np.float32)

    def _result(self, function: Function, inputs: tuple[object, ...], dtype: DType) -> "Dead":
        return self

    def _coerced(self, other: object) -> "Dead":
        return self

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        raise ValueError(
            "this value is dead: it comes from the side of a Switch that was not taken"
        )

    def __repr__(self) -> str:
        return "<dead>"


DEAD = Dead()
