"""The loop around a chain of rules: the one piece that is compiled for each rule and dtype."""

from functools import cache
from typing import Any

import numpy as np
from numba import types

from impl.engine.compiled.formats import FORMATS
from impl.engine.compiled.jit import compile_callback
from impl.engine.compiled.machine import pointer, store
from impl.engine.compiled.table import MOST_COEFFICIENTS, MOST_OPERANDS
from impl.engine.rule import Rule
from impl.operands import DType, computed_in

_SIGNATURE = types.void(*[types.int64] * 5)


def source(rules: tuple[Rule, ...]) -> str:
    """The kernel as Python. It is written out because rules differ in their number of slots.

    It updates ``count`` elements, from ``start`` in the parameter and its slots and from
    ``grad_start`` in the gradient.
    """
    state, constants, calls = ["w"], [], []
    for k, rule in enumerate(rules):
        slots = [f"{name}_{k}" for name in rule.slots]
        coefficients = [f"{name}_{k}" for name in rule.coefficients]
        results = ["w", "g", *slots] if rule.modifies else ["w", *slots]
        arguments = ["w", "g", *slots, *coefficients]
        calls.append(f"({', '.join(results)},) = rule{k}({', '.join(arguments)})")
        state += slots
        constants += coefficients
    operands = ["w", "g", *state[1:]]
    if len(operands) > MOST_OPERANDS or len(constants) > MOST_COEFFICIENTS:
        raise ValueError(f"{rules} need more arrays or coefficients than a table holds")
    before = [
        "addresses = pointer(addresses_at, np.int64)",
        "coefficients = pointer(coefficients_at, np.float64)",
        *(f"{name}_at = pointer(addresses[{k}], Stored)" for k, name in enumerate(operands)),
        *(f"{name} = Float(coefficients[{k}])" for k, name in enumerate(constants)),
    ]
    inside = [
        "g = read(g_at[grad_start + i])",
        *(f"{name} = read({name}_at[start + i])" for name in state),
        *calls,
        *(f"store({name}_at, start + i, written({name}))" for name in state),
    ]
    return "\n".join(
        [
            "def kernel(addresses_at, coefficients_at, start, grad_start, count):",
            *(f"    {line}" for line in before),
            "    for i in range(count):",
            *(f"        {line}" for line in inside),
        ]
    )


@cache
def kernel(rules: tuple[Rule, ...], dtype: DType) -> Any:
    """The compiled kernel. It is kept for good, since tables hold its bare address."""
    scope: dict[str, Any] = {f"rule{k}": rule.update for k, rule in enumerate(rules)}
    scope.update(__name__=__name__, np=np, pointer=pointer, store=store)
    scope.update(FORMATS[dtype.name]._asdict(), Float=computed_in(dtype).type)
    # Numba caches only what has a file, so the kernel counts as part of this one.
    exec(compile(source(rules), __file__, "exec"), scope)
    return compile_callback(scope["kernel"], _SIGNATURE)
