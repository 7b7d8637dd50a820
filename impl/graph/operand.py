"""What all operands share: the operators, and one way to apply a function to them."""

import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from impl.flow import arithmetic
from impl.flow.arithmetic import BOOL, MixedDtypesError, Operator
from impl.flow.values import TensorFlowValue, bare, dense, like_inputs, refuse_list
from impl.graph import autodiff, kernels, modes
from impl.graph.autodiff import anp
from impl.operands import IndexedSlices, Variable


def apply(function: Callable[..., Any], *inputs: Any, dtype: DTypeLike | None = None) -> Any:
    """``function`` of the inputs' values: later if one has no value yet, and else now.

    ``dtype`` is the result's, if that is not the first input's.
    """
    dtype = np.dtype(inputs[0].dtype if dtype is None else dtype)
    used = [x._used() if isinstance(x, Operand) else bare(x) for x in inputs]
    result = computed(function, used, dtype)
    return result if isinstance(result, Operand) else like_inputs(*inputs).of(result)


def computed(function: Callable[..., Any], inputs: Sequence[Any], dtype: np.dtype[Any]) -> Any:
    """As `apply`, on inputs that are ready: no variable is among them, or it is to be deferred."""
    inputs = [dense(x) for x in inputs]
    if operands := [x for x in inputs if isinstance(x, Operand)]:
        return max(operands, key=lambda x: x.RANK)._result(function, tuple(inputs), dtype)
    return called(function, inputs)


def called(function: Callable[..., Any], arrays: Sequence[Any]) -> Any:
    """The result shares no memory with an input, which may be a variable's own array."""
    with np.errstate(all="ignore"):
        result = np.asarray(function(*arrays))
    shared = result.base is not None or any(result is array for array in arrays)
    return result.copy() if shared else result


def as_operand(value: Any) -> Any:
    """An operand or a constant tensor. Python's numbers are float32 and int32, as in TensorFlow."""
    if isinstance(value, Operand | TensorFlowValue):
        return value
    if isinstance(value, Variable):
        # The class of graph variables derives from this module's.
        from impl.graph.variables import VariableNode

        return VariableNode(value.array, value.name)
    if isinstance(value, list | tuple) and any(map(_holds_operands, value)):
        return apply(kernels.stack, *matched(*map(_packed, value)))
    tensor = TensorFlowValue.of(bare(dense(value)))
    if tensor.dtype.kind not in "fiub":
        raise TypeError(f"an operand must be numbers, not {value!r}")
    return tensor


def _holds_operands(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_holds_operands, value))
    return isinstance(value, Operand | Variable)


def _packed(value: Any) -> Any:
    """An operand, if it is or holds one. Numbers and arrays are left to find their dtype."""
    is_tensor = _holds_operands(value) or isinstance(value, IndexedSlices)
    return as_operand(value) if is_tensor else value


def _precedence(value: Any) -> int:
    if isinstance(value, Operand):
        return 1 if value.number is not None else 4
    if isinstance(value, TensorFlowValue):
        return 3 if type(value) is TensorFlowValue else 2
    return 0


def matched(*values: Any) -> list[Any]:
    """The values in one dtype: that of the first tensor among them, or else of the first."""
    given = [_packed(x) for x in values]
    leader = as_operand(max(given, key=_precedence))
    if isinstance(leader, Operand) and leader.number is None:
        return [leader._coerced(x) for x in given]
    kind = like_inputs(*given)
    results = [_coerced(x, leader.dtype) for x in given]
    return [x if isinstance(x, Operand) else x.view(kind) for x in results]


def _coerced(value: Any, dtype: np.dtype[Any]) -> Any:
    if isinstance(value, Operand) and value.number is not None:
        return value._as(dtype)
    if not (isinstance(value, Operand) or type(value) is TensorFlowValue):
        return arithmetic.converted(bare(value), dtype)
    if value.dtype != dtype and not isinstance(value, Dead):
        raise MixedDtypesError(f"tensors of dtypes {dtype} and {value.dtype} meet; cast one")
    return value


def binary(function: Callable[..., Any], x: Any, y: Any, dtype: DTypeLike | None = None) -> Any:
    return apply(function, *matched(x, y), dtype=dtype)


def operate(op: Operator, x: Any, y: Any) -> Any:
    """A binary operator, as TensorFlow has it."""
    x, y = matched(x, y)
    if not isinstance(x, Dead):
        arithmetic.require_kind(x.dtype, op.kinds, op.name)
    if op.name == "truediv" and x.dtype.kind != "f":
        x, y = (cast(value, arithmetic.quotient_dtype(x.dtype)) for value in (x, y))
    function = kernels.OPERATORS.get(op.name, op.function)
    return apply(function, x, y, dtype=BOOL if op.compares else None)


def unary(function: Callable[..., Any], x: Any, kinds: str, name: str) -> Any:
    x = as_operand(x)
    if not isinstance(x, Dead):
        arithmetic.require_kind(x.dtype, kinds, name)
    return apply(function, x)


def cast(x: Any, dtype: DTypeLike) -> Any:
    x, target = as_operand(x), np.dtype(dtype)
    return apply(kernels.casting(x.dtype, target), x, dtype=target)


def indexed(x: Any, index: Any) -> Any:
    """``x[index]``, where the index, its items and their bounds may be operands too."""
    refuse_list(index)
    items = index if isinstance(index, tuple) else (index,)
    parts = [(i.start, i.stop, i.step) if isinstance(i, slice) else (i,) for i in items]
    given = [value for part in parts for value in part if isinstance(value, Operand)]

    def index_of(*values: Any) -> Any:
        rest = iter(values)
        filled = [[next(rest) if isinstance(v, Operand) else bare(v) for v in p] for p in parts]
        return tuple(slice(*part) if len(part) == 3 else part[0] for part in filled)

    return apply(kernels.indexing(index_of), x, *given)


class Operand:
    #: Of several inputs, the one of the highest rank decides what the result is.
    RANK: float
    dtype: Any
    #: None until it is computed.
    shape: Any = None
    #: If it stands for a Python number, and so takes the dtype of a tensor beside it: that number.
    number: Any = None

    def _used(self) -> "Operand":
        """What an op that is called now takes in its place."""
        return self

    def _as_input(self) -> Any:
        """What a node takes in its place."""
        return self

    def _as(self, dtype: np.dtype[Any]) -> "Operand":
        """Its `number` in a dtype."""
        raise NotImplementedError

    def _result(self, function: Callable[..., Any], inputs: tuple[Any, ...], dtype: Any) -> Any:
        raise NotImplementedError

    def _coerced(self, other: Any) -> Any:
        """The other side of an operator, in this one's dtype."""
        return _coerced(other, self.dtype)

    def _operate(self, op: Operator, x: Any, y: Any) -> Any:
        other = y if x is self else x
        if other is None or isinstance(other, str):
            return NotImplemented
        if op.name in ("eq", "ne") and modes.in_graph_mode():
            # TensorFlow's graphs compare by identity, and have `equal` for the values.
            return op.function(id(x), id(y))
        return operate(op, x, y)

    __hash__ = object.__hash__
    # So that NumPy leaves ``array * operand`` to the operand.
    __array_ufunc__: Any = None
    __iter__: Any = None

    if TYPE_CHECKING:
        # `with_operators` adds them, where a type checker does not see it.
        def __add__(self, other: Any) -> Any: ...

        __sub__ = __mul__ = __truediv__ = __floordiv__ = __mod__ = __pow__ = __matmul__ = __add__
        __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rpow__ = __rmatmul__ = __add__
        __lt__ = __le__ = __gt__ = __ge__ = __and__ = __or__ = __xor__ = __add__

    def __neg__(self) -> Any:
        return unary(kernels.negative, self, "fi", "negative")

    def __abs__(self) -> Any:
        return unary(autodiff.absolute, self, "fi", "abs")

    def __invert__(self) -> Any:
        return unary(operator.invert, self, "biu", "invert")

    def __getitem__(self, index: Any) -> Any:
        return indexed(self, index)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        """What `impl.flow` does to its leaves. To any other function it is its value."""
        if function is np.stack and len(args) == 1 and not kwargs:
            return apply(kernels.stack, *matched(*args[0]))
        if function in (np.stack, np.concatenate):
            join = getattr(anp, function.__name__)
            return apply(lambda *xs: join(xs, *args[1:], **kwargs), *matched(*args[0]))
        return function(*_values(args), **{key: _values(x) for key, x in kwargs.items()})


def _values(given: Any) -> Any:
    if type(given) in (list, tuple):
        return type(given)(map(_values, given))
    return np.asarray(given) if isinstance(given, Operand) else given


arithmetic.with_operators(Operand)


class Dead(Operand):
    """The output of a raw ``Switch`` that was not taken. Whatever is computed from it is dead
    too."""

    RANK = 3
    dtype = np.dtype(np.float32)

    def _result(self, function: Callable[..., Any], inputs: tuple[Any, ...], dtype: Any) -> Any:
        return self

    def _coerced(self, other: Any) -> Any:
        return self

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        raise ValueError(
            "this value is dead: it comes from the side of a Switch that was not taken"
        )

    def __repr__(self) -> str:
        return "<dead>"


DEAD = Dead()
