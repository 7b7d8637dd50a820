"""Scalars that record the arithmetic done with them, so that compiled code can repeat it.

Ordinary Python turns hyperparameters into coefficients. That code is run once with symbols, which
record its operations on a tape. So each formula is written once, and serves both backends.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin


class NotRecordableError(TypeError):
    """The code has done something that a tape cannot hold."""


def _to_float32(a: float) -> float:
    return float(np.float32(a))


def _holds(a: float) -> float:
    """Records a branch. It gives NaN if the condition no longer holds, which voids the run."""
    return 1.0 if a else np.nan


#: What a tape can hold, with its source for compiled code. Comparisons give 0 or 1.
OPERATIONS: dict[Callable[..., Any], str] = {
    np.add: "a + b",
    np.subtract: "a - b",
    np.multiply: "a * b",
    np.divide: "a / b",
    np.floor_divide: "a // b",
    np.remainder: "a % b",
    np.power: "a ** b",
    np.negative: "-a",
    np.absolute: "abs(a)",
    np.sqrt: "np.sqrt(a)",
    np.exp: "np.exp(a)",
    np.equal: "a == b",
    np.not_equal: "a != b",
    np.less: "a < b",
    np.less_equal: "a <= b",
    np.greater: "a > b",
    np.greater_equal: "a >= b",
    np.bitwise_and: "a != 0 and b != 0",
    np.bitwise_or: "a != 0 or b != 0",
    np.where: "b if a else c",
    _to_float32: "np.float32(a)",
    _holds: "1.0 if a else np.nan",
}
_CODES = {operation: code for code, operation in enumerate(OPERATIONS)}
_ON_FLOATS: dict[object, Callable[..., Any]] = {
    np.bitwise_and: np.logical_and,
    np.bitwise_or: np.logical_or,
}


class Instruction(NamedTuple):
    """An operation's position in `OPERATIONS`, and the registers of its result and operands."""

    operation: int
    result: int
    a: int
    b: int = 0
    c: int = 0


class Tape:
    def __init__(self, has_values: bool) -> None:
        """``has_values`` says that the inputs have values now. Only then may code branch on them,
        and the tape is good only for inputs that take the same branches."""
        self.has_values = has_values
        #: The value of each input, constant and result.
        self.registers: list[float] = []
        self.instructions: list[Instruction] = []

    def symbol(self, value: Any = 0.0) -> "Symbol":
        """A new input or constant, of the type of ``value``."""
        if isinstance(value, Symbol):
            return value
        if type(value) is np.ndarray and not value.ndim:
            # A NumPy scalar turns itself into this before it is compared with a symbol.
            value = value[()]
        if not isinstance(value, int | float | np.float32):
            raise NotRecordableError(f"a tape holds only floats, not {value!r}")
        self.registers.append(float(value))
        kind = type(value) if isinstance(value, np.floating) else float
        return Symbol(self, len(self.registers) - 1, kind)

    def write(self, operation: Callable[..., Any], operands: Sequence["Symbol"]) -> "Symbol":
        """The operation, in float64."""
        if operation not in OPERATIONS:
            raise NotRecordableError(f"a rule's preparation cannot use {operation.__name__}")
        registers = [operand.register for operand in operands]
        with np.errstate(all="ignore"):
            value = _ON_FLOATS.get(operation, operation)(*(self.registers[r] for r in registers))
        result = self.symbol(float(value))
        self.instructions.append(Instruction(_CODES[operation], result.register, *registers))
        return result


class Symbol(NDArrayOperatorsMixin):
    """It stands for a ``float``, an ``np.float32`` or an ``np.float64``, and rounds as they do.

    It cannot be turned into a number, so no code can take it for a constant by mistake.
    """

    def __init__(self, tape: Tape, register: int, kind: type) -> None:
        self.tape, self.register, self.kind = tape, register, kind

    def astype(self, kind: type) -> "Symbol":
        narrows = kind is np.float32 and self.kind is not np.float32
        symbol = self.tape.write(_to_float32, [self]) if narrows else self
        return Symbol(self.tape, symbol.register, kind)

    def _apply(self, operation: Callable[..., Any], given: Sequence[object]) -> "Symbol":
        operands = [self.tape.symbol(operand) for operand in given]
        kinds = {operand.kind for operand in operands}
        kind = next(kind for kind in (np.float64, np.float32, float) if kind in kinds)
        if kind is np.float32 and operation in (np.power, np.exp):
            raise NotRecordableError(f"in float32, {operation.__name__} depends on the CPU")
        return self.tape.write(operation, [x.astype(kind) for x in operands]).astype(kind)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **_: Any) -> "Symbol":
        return self._apply(ufunc, inputs)

    def __array_function__(
        self, function: Callable[..., Any], kinds: object, args: Sequence[object], _: object
    ) -> "Symbol":
        return self._apply(function, args)

    def __array__(self, *_: object, **__: object) -> NoReturn:
        raise NotRecordableError("a symbol has no array")

    def __bool__(self) -> bool:
        if not self.tape.has_values:
            raise TypeError(
                "a rule's preparation cannot branch on a hyperparameter: use ops.select"
            )
        is_true = bool(self.tape.registers[self.register])
        self.tape.write(_holds, [self if is_true else self.astype(float) == 0])
        return is_true


def typed(kind: type, value: Any) -> Any:
    """``kind(value)``, for a number or a symbol."""
    return value.astype(kind) if type(value) is Symbol else kind(value)
