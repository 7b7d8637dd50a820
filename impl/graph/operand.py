"""What all operands share: the operators, and one way to apply a function to them."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from impl.graph import autodiff
from impl.graph.autodiff import anp
from impl.operands import Variable

BOOL = np.dtype(bool)


def apply(function: Callable[..., Any], *inputs: Any, dtype: DTypeLike | None = None) -> Any:
    """``function`` of the inputs' values: later, now with a record, or on plain arrays just now.

    ``dtype`` is the result's, if that is not the first input's.
    """
    operands = [x for x in inputs if isinstance(x, Operand)]
    if not operands:
        return function(*inputs)
    leader = max(operands, key=lambda x: x.RANK)
    return leader._result(function, inputs, np.dtype(inputs[0].dtype if dtype is None else dtype))


def as_operand(value: Any) -> Any:
    """An operand or an array. Python's numbers are float32 and int32, as in the frameworks."""
    if isinstance(value, Operand):
        return value
    if isinstance(value, Variable):
        # The class of graph variables derives from this module's.
        from impl.graph.nodes import VariableNode

        return VariableNode(value.array, value.name)
    array = np.asarray(value)
    if array.dtype.kind not in "fiub":
        raise TypeError(f"an operand must be numbers, not {value!r}")
    narrow = {"f": np.float32, "i": np.int32}.get(array.dtype.kind)
    return array if hasattr(value, "dtype") or not narrow else array.astype(narrow)


def matched(*values: Any) -> list[Any]:
    """The values in one dtype: that of the first operand among them, or of the first array."""
    values = tuple(as_operand(x) if isinstance(x, Variable) else x for x in values)
    ranked = sorted(values, key=lambda x: (not isinstance(x, Operand), not hasattr(x, "dtype")))
    if isinstance(leader := as_operand(ranked[0]), Operand):
        return [leader._coerced(x) for x in values]
    return [_converted(x, leader.dtype) for x in values]


def _converted(value: Any, dtype: np.dtype[Any]) -> Any:
    array = np.asarray(value)
    if not np.can_cast(array.dtype, dtype, "same_kind"):
        raise TypeError(f"{array.dtype} cannot stand beside an operand of dtype {dtype}; cast one")
    return array.astype(dtype)


def binary(function: Callable[..., Any], x: Any, y: Any, dtype: DTypeLike | None = None) -> Any:
    return apply(function, *matched(x, y), dtype=dtype)


def cast(x: Any, dtype: DTypeLike) -> Any:
    target = np.dtype(dtype)
    keep = (lambda x: x) if target.kind == "f" else autodiff.plain
    return apply(lambda x: anp.astype(keep(x), target), as_operand(x), dtype=target)


def indexed(x: Any, index: Any) -> Any:
    """``x[index]``, where the index, its items and their bounds may be operands too."""
    items = index if isinstance(index, tuple) else (index,)
    parts = [(i.start, i.stop, i.step) if isinstance(i, slice) else (i,) for i in items]
    given = [value for part in parts for value in part if isinstance(value, Operand)]

    def take(x: Any, *values: Any) -> Any:
        rest = iter(values)
        filled = [[next(rest) if isinstance(v, Operand) else v for v in part] for part in parts]
        return x[tuple(slice(*part) if len(part) == 3 else part[0] for part in filled)]

    return apply(take, x, *given)


def _operator(function: Callable[..., Any], dtype: DTypeLike | None = None) -> Any:
    return lambda self, other: binary(function, self, other, dtype)


def _both_ways(function: Callable[..., Any]) -> tuple[Any, Any]:
    return _operator(function), lambda self, other: binary(function, other, self)


class Operand:
    #: Of several inputs, the one of the highest rank decides what the result is.
    RANK = 0
    dtype: Any
    #: None until it is computed.
    shape: Any = None

    def _result(self, function: Callable[..., Any], inputs: tuple[Any, ...], dtype: Any) -> Any:
        raise NotImplementedError

    def _coerced(self, other: Any) -> Any:
        """The other side of an operator, in this one's dtype."""
        if not isinstance(other, Operand):
            return _converted(other, self.dtype)
        if other.dtype != self.dtype and other.RANK < Dead.RANK:
            raise TypeError(f"operands of dtypes {self.dtype} and {other.dtype} meet; cast one")
        return other

    def _divided(self, x: Any, y: Any) -> Any:
        return binary(operator.truediv, x, y, self.dtype if self.dtype.kind == "f" else float)

    __add__, __radd__ = _both_ways(operator.add)
    __sub__, __rsub__ = _both_ways(operator.sub)
    __mul__, __rmul__ = _both_ways(operator.mul)
    __floordiv__, __rfloordiv__ = _both_ways(lambda x, y: autodiff.plain(x) // autodiff.plain(y))
    __mod__, __rmod__ = _both_ways(operator.mod)
    __pow__, __rpow__ = _both_ways(autodiff.power)
    __matmul__, __rmatmul__ = _both_ways(anp.matmul)
    __and__, __rand__ = _both_ways(operator.and_)
    __or__, __ror__ = _both_ways(operator.or_)
    __lt__, __le__ = _operator(operator.lt, BOOL), _operator(operator.le, BOOL)
    __gt__, __ge__ = _operator(operator.gt, BOOL), _operator(operator.ge, BOOL)
    __eq__, __ne__ = _operator(operator.eq, BOOL), _operator(operator.ne, BOOL)
    __hash__ = object.__hash__
    # So that NumPy leaves ``array * operand`` to the operand.
    __array_ufunc__: Any = None
    __iter__ = None

    def __truediv__(self, other: Any) -> Any:
        return self._divided(self, other)

    def __rtruediv__(self, other: Any) -> Any:
        return self._divided(other, self)

    def __neg__(self) -> Any:
        return apply(operator.neg, self)

    def __abs__(self) -> Any:
        return apply(autodiff.absolute, self)

    def __invert__(self) -> Any:
        return apply(operator.invert, self)

    def __getitem__(self, index: Any) -> Any:
        return indexed(self, index)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        """What `impl.flow` does to its leaves."""
        if function in (np.stack, np.concatenate):
            join = getattr(anp, function.__name__)
            return apply(lambda *xs: join(xs, *args[1:], **kwargs), *matched(*args[0]))
        return NotImplemented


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
