"""Compiles the scalar preparations of a chain of rules, so that a step is given hyperparameters.

A preparation is ordinary Python that builds a dict, which Numba cannot compile. So it is called
once with symbols for its hyperparameters. Each operation on a symbol writes a line of source, and
Numba compiles those lines. The formula is thereby written once, for both backends.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NoReturn

import numpy as np
from numba import types
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

from impl.engine.compiled.jit import compile_callback
from impl.engine.compiled.machine import pointer
from impl.engine.compiled.table import MOST_COEFFICIENTS
from impl.engine.rule import Rule

#: Each rule of a chain, with the names of its hyperparameters in the order in which they come.
Chain = tuple[tuple[Rule, tuple[str, ...]], ...]

_SOURCE: dict[Callable[..., object], str] = {
    np.add: "{} + {}",
    np.subtract: "{} - {}",
    np.multiply: "{} * {}",
    np.divide: "{} / {}",
    np.power: "{} ** {}",
    np.negative: "-{}",
    np.absolute: "abs({})",
    np.sqrt: "np.sqrt({})",
    np.exp: "np.exp({})",
    np.equal: "{} == {}",
    np.not_equal: "{} != {}",
    np.less: "{} < {}",
    np.less_equal: "{} <= {}",
    np.greater: "{} > {}",
    np.greater_equal: "{} >= {}",
    np.bitwise_and: "{} & {}",
    np.bitwise_or: "{} | {}",
    np.where: "{1} if {0} else {2}",
}


class _Symbol(NDArrayOperatorsMixin):
    """A scalar that is known only when the step is taken. ``lines`` are those written so far."""

    def __init__(self, lines: list[str], expression: str) -> None:
        self.lines, self.name = lines, f"x{len(lines)}"
        lines.append(f"{self.name} = {expression}")

    def _apply(self, function: Callable[..., object], operands: Sequence[object]) -> "_Symbol":
        if function not in _SOURCE:
            raise TypeError(f"a rule's preparation cannot use {function.__name__}")
        return _Symbol(self.lines, _SOURCE[function].format(*map(_written, operands)))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **_: Any) -> "_Symbol":
        return self._apply(ufunc, inputs)

    def __array_function__(
        self, function: Callable[..., object], kinds: object, args: Sequence[object], _: object
    ) -> "_Symbol":
        return self._apply(function, args)

    def astype(self, dtype: DTypeLike) -> "_Symbol":
        return _Symbol(self.lines, f"np.{np.dtype(dtype).name}({self.name})")

    def __bool__(self) -> NoReturn:
        raise TypeError("a rule's preparation cannot branch on a hyperparameter: use ops.select")


def _written(operand: Any) -> str:
    return operand.name if isinstance(operand, _Symbol) else f"({float(operand)!r})"


def source(chain: Chain) -> str:
    """The preparation as Python. It reads the hyperparameters of all rules from an array of
    float64, and then writes their coefficients over them."""
    lines = ["values = pointer(values_at, np.float64)"]
    coefficients: list[object] = []
    count = 0
    for rule, names in chain:
        symbols = {name: _Symbol(lines, f"values[{i}]") for i, name in enumerate(names, count)}
        count += len(names)
        prepared = rule.prepare(**symbols)
        coefficients += [prepared[name] for name in rule.coefficients]
    if count > MOST_COEFFICIENTS:
        raise ValueError(f"{chain} have more hyperparameters than a table holds")
    lines += [f"values[{i}] = {_written(value)}" for i, value in enumerate(coefficients)]
    return "\n    ".join(["def prepare(values_at):", *lines])


@cache
def preparation(chain: Chain) -> Any:
    """The compiled preparation. It is kept for good, since layouts hold its bare address."""
    scope = dict(__name__=__name__, np=np, pointer=pointer, inf=np.inf, nan=np.nan)
    # Numba caches only what has a file, so the function counts as part of this one.
    exec(compile(source(chain), __file__, "exec"), scope)
    return compile_callback(scope["prepare"], types.void(types.int64))
