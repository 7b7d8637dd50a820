"""The loop around a chain of rules: the one piece that is compiled for each rule and dtype.

Numba's compile time grows with each expression in a kernel, so one call loads all of its
coefficients, and another all of its pointers.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numba import types

from impl.engine import subnormals
from impl.engine.compiled.formats import FORMATS, coefficients
from impl.engine.compiled.jit import compile_callback
from impl.engine.compiled.machine import add_in_any_order, pointer, pointers, store
from impl.engine.rule import Rule, Update, as_update
from impl.operands import DType, computed_in


def slots_of(rules: Sequence[Rule]) -> list[str]:
    """In a kernel, a rule's slots and coefficients have its number in their names."""
    return [f"{name}_{k}" for k, rule in enumerate(rules) for name in rule.slots]


def call_of(rule: Rule, number: int, dtype: DType, gives_updates: bool = False) -> str:
    slots = [f"{name}_{number}" for name in rule.slots]
    coefficients = [f"{name}_{number}" for name in rule.coefficients]
    from_zero = gives_updates and not rule.modifies
    start, moved = ("Float(0)", "moved") if from_zero else ("w", "w")
    results = ["w", "g", *slots] if rule.modifies else [moved, *slots]
    arguments = [start, "g", *slots, *coefficients]
    lines = [f"({', '.join(results)},) = rule{number}({', '.join(arguments)})"]
    if subnormals.are_flushed(rule, dtype):
        epsilon = f"epsilon_{number}" if "epsilon" in rule.coefficients else "1.0"
        old = moved if from_zero else "old_w"
        lines = [
            "old_w = w",
            *lines,
            f"least = limit(g, {old}, {moved}, {epsilon}, SMALLEST_NORMAL)",
        ]
        lines += (f"{slot} = flushed({slot}, least)" for slot in slots)
    if from_zero:
        lines.append("g = moved")
    return "; ".join(lines)


def _calls(rules: Sequence[Rule], dtype: DType) -> list[str]:
    return [call_of(rule, k, dtype, as_update in rules) for k, rule in enumerate(rules)]


def loop(over: str, lines: Sequence[str]) -> list[str]:
    return [f"for i in range({over}):", *(f"    {line}" for line in lines)]


def source(rules: Sequence[Rule], arguments: str, lines: Sequence[str]) -> str:
    """A kernel as Python. It is written out because rules differ in their number of slots."""
    constants = [f"{name}_{k}" for k, rule in enumerate(rules) for name in rule.coefficients]
    head = [f"def kernel(addresses_at, coefficients_at, {arguments}):"]
    if constants:
        loaded = f"coefficients(coefficients_at, Float, {len(constants)})"
        head.append(f"({', '.join(constants)},) = {loaded}")
    return "\n    ".join([*head, *lines])


def _pointers(operands: Sequence[str], suffix: str, kind: str) -> str:
    """The line that points at each operand's first element, as a ``kind``."""
    names = ", ".join(name + suffix for name in operands)
    offsets = ", ".join("grad_offset" if name == "g" else "offset" for name in operands)
    return f"({names},) = pointers(addresses_at, {kind}, ({offsets},))"


def compiled(text: str, updates: Sequence[Update], dtype: DType) -> Any:
    """Compile a kernel's source. The result is never freed, since tables hold its raw address."""
    scope: dict[str, Any] = {f"rule{k}": update for k, update in enumerate(updates)}
    scope.update(__name__=__name__, np=np, pointer=pointer, pointers=pointers, store=store)
    scope.update(FORMATS[dtype.name]._asdict(), Float=computed_in(dtype).type)
    scope.update(coefficients=coefficients, add_in_any_order=add_in_any_order)
    scope.update(limit=subnormals.limit, flushed=subnormals.flushed)
    scope.update(SMALLEST_NORMAL=np.finfo(computed_in(dtype)).smallest_normal)
    # Numba caches only what has a file, so the kernel counts as part of this one.
    exec(compile(text, __file__, "exec"), scope)
    arguments = [types.int64] * scope["kernel"].__code__.co_argcount
    return compile_callback(scope["kernel"], types.void(*arguments))


@cache
def kernel(rules: tuple[Rule, ...], dtype: DType) -> Any:
    """It updates ``count`` elements, from ``start`` in the parameter and its slots and from
    ``grad_start`` in the gradient."""
    state = ["w", *slots_of(rules)]
    operands = ["w", "g", *state[1:]]
    calls = _calls(rules, dtype)
    lines = [
        f"offset, grad_offset = {dtype.itemsize} * start, {dtype.itemsize} * grad_start",
        _pointers(operands, "_at", "Stored"),
    ]
    read, written = ("read", "written") if FORMATS[dtype.name].read else ("", "")
    one = [
        *(f"{name} = {read}({name}_at[i])" for name in operands),
        *calls,
        *(f"store({name}_at, i, {written}({name}))" for name in state),
    ]
    if FORMATS[dtype.name].read_two:
        lines += _in_pairs(operands, state, calls) + loop("count & -2, count", one)
    else:
        lines += loop("count", one)
    text = source(rules, "start, grad_start, count", lines)
    return compiled(text, [rule.update for rule in rules], dtype)


def pure_kernel(rules: tuple[Rule, ...], dtype: DType) -> Any:
    """As `kernel`, in float32 or float64. It reads the parameter and the slots from further arrays,
    whose addresses come after those that it writes."""
    state = ["w", *slots_of(rules)]
    arrays = ["new_w", "g", *(f"new_{name}" for name in state[1:]), *state]
    lines = [f"offset = grad_offset = {dtype.itemsize} * start", _pointers(arrays, "_at", "Float")]
    one = [
        *(f"{name} = {name}_at[i]" for name in ("g", *state)),
        *_calls(rules, dtype),
        *(f"store(new_{name}_at, i, {name})" for name in state),
    ]
    text = source(rules, "start, grad_start, count", lines + loop("count", one))
    return compiled(text, [rule.update for rule in rules], dtype)


def _in_pairs(operands: list[str], state: list[str], calls: list[str]) -> list[str]:
    two = [
        *(f"{name}, {name}_second = read_two({name}_pairs[i])" for name in operands),
        *calls,
        *(f"{name}_first, {name} = {name}, {name}_second" for name in operands),
        *calls,
        *(f"store({name}_pairs, i, two_written({name}_first, {name}))" for name in state),
    ]
    return [_pointers(operands, "_pairs", "np.uint32"), *loop("count >> 1", two)]
