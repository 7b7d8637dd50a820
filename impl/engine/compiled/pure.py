"""The compiled form of `impl.engine.pure`: it reads the given arrays, and writes new ones."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
from numba import types

from impl.engine.compiled import layout as ly
from impl.engine.compiled import objects as o
from impl.engine.compiled import table as t
from impl.engine.compiled.driver import divide
from impl.engine.compiled.jit import compile_function
from impl.engine.compiled.kernel import pure_kernel, slots_of
from impl.engine.compiled.machine import add_in_any_order, on_the_stack, pointer
from impl.engine.compiled.program import Chain, chain_of, execute, preparation, registers_of
from impl.engine.compiled.survey import fill
from impl.engine.compiled.team import share, wake
from impl.engine.heap import reuse_freed_memory
from impl.engine.ops import like
from impl.engine.rule import Step
from impl.engine.threads import pool
from impl.operands import FLOAT32, FLOAT64, Array, DType

#: The addresses of the objects that compiled code needs, and that of the board.
_KNOWN = np.array([*map(id, (np.ndarray, np.empty_like, FLOAT32, FLOAT64)), pool.board])
_NDARRAY, _EMPTY_LIKE, _SINGLE, _DOUBLE, _BOARD = range(5)
_KNOWN_AT = _KNOWN.ctypes.data
#: The elements whose squares are summed in their own dtype.
_BLOCK = 1024

Taker = Callable[[Step, list[list[Any]]], list[list[Array]] | None]


def _read_hyperparameters(step: int, registers: Any) -> None:
    found_at = on_the_stack(3)
    found, register = pointer(found_at, np.int64), 0
    for k in range(o.tuple_size(step)):
        hyper, found[0] = o.tuple_item(o.tuple_item(step, k), 1), 0
        while o.dict_next(hyper, found_at, found_at + 8, found_at + 16):
            registers[register] = o.float_value(found[2])
            register += 1


def _allocate(table: Any, columns: int, results: int, known: Any) -> bool:
    """Fill the lists of ``results`` with new arrays, and the table with the ids of all."""
    gradients, written = o.list_item(columns, 1), o.list_size(results)
    for i in range(1, len(table)):
        gradient = table[i, t.OBJECTS + 1] = o.list_item(gradients, i - 1)
        for k in range(written):
            new = o.call_with(known[_EMPTY_LIKE], gradient)
            if not new:
                o.clear_error()
                return False
            o.list_append(o.list_item(results, k), new)
            o.let_go(new)
            # The gradient stands second, both among the operands and among the columns.
            place = k + 1 if k else 0
            table[i, t.OBJECTS + place] = new
            table[i, t.OBJECTS + 1 + written + k] = o.list_item(o.list_item(columns, place), i - 1)
    return True


def _take(
    step: int, columns: int, results: int, layout: int, program: int, known_at: int, most: int
) -> int:
    """Take the step, and return its number of threads, or 0 if the arrays are not suitable."""
    known = pointer(known_at, np.int64)
    table = np.zeros((1 + o.list_size(o.list_item(columns, 1)), t.COLUMNS), np.int64)
    # Allocating may run other threads, so it comes before the program's registers are used.
    if not _allocate(table, columns, results, known):
        return 0
    _read_hyperparameters(step, registers_of(program))
    execute(program)
    if not fill(table, 1, len(table) - 1, layout, program):
        return 0
    threads = divide(table, most)
    thread = o.release_gil()
    share(table, known[_BOARD])
    o.take_gil(thread)
    return threads


_take_compiled = compile_function(_take, types.int64(*[types.int64] * 7))


@cache
def _compiled(chain: Chain, dtype: DType) -> tuple[Array, Array]:
    rules = tuple(rule for rule, _ in chain)
    written = 1 + len(slots_of(rules))
    program, coefficients = preparation(chain)
    words = ly.of_operands(dtype, pure_kernel(rules, dtype).address, 2 * written + 1)
    words[ly.WRITTEN] = written + 1
    return ly.with_coefficients(words, coefficients), program


def taker(first: Step, dtype: DType) -> Taker:
    """A function that takes steps with the same rules and hyperparameter names as ``first``."""
    rules = [rule for rule, _ in first]
    written = 1 + len(slots_of(rules))
    if dtype not in (FLOAT32, FLOAT64) or not ly.fits_a_table(rules, 2 * written + 1):
        return lambda step, columns: None
    reuse_freed_memory()
    layout, program = (words.ctypes.data for words in _compiled(chain_of(first)[0], dtype))
    threads, nothing = 1, [()] * written

    def take(step: Step, columns: list[list[Any]]) -> list[list[Array]] | None:
        nonlocal threads
        if threads > 1:
            wake(min(threads, pool.count) - 1)
        results: list[list[Array]] = [*map(list, nothing)]
        threads = _take_compiled(
            id(step), id(columns), id(results), layout, program, _KNOWN_AT, pool.count
        )
        return results if threads else None

    return take


def _sum_of_squares(values: Any) -> float:
    total = 0.0
    for start in range(0, len(values), _BLOCK):
        block = values[start : start + _BLOCK]
        part = like(values[0], 0)
        for k in range(len(block)):
            part = add_in_any_order(part, block[k] * block[k])
        total += part
    return total


def _squared_norm(arrays: int, known_at: int) -> float:
    """−1 unless all are plain arrays of float32 or float64."""
    known, total = pointer(known_at, np.int64), 0.0
    for i in range(o.list_size(arrays)):
        array, size = o.list_item(arrays, i), 1
        if o.type_of(array) != known[_NDARRAY]:
            return -1.0
        flags = o.flags_of(array)
        if not (flags & o.ALIGNED and flags & (o.C_ORDER | o.F_ORDER)):
            return -1.0
        for axis in range(o.ndim_of(array)):
            size *= o.length_of(array, axis)
        if o.has_dtype(array, known[_SINGLE]):
            values = numba.carray(pointer(o.data_of(array), np.float32), size)
            total += np.float64(np.float32(_sum_of_squares(values)))
        elif o.has_dtype(array, known[_DOUBLE]):
            total += _sum_of_squares(numba.carray(pointer(o.data_of(array), np.float64), size))
        else:
            return -1.0
    return total


_squared_norm_compiled = compile_function(_squared_norm, types.float64(types.int64, types.int64))


def squared_norm(arrays: int) -> float:
    total: float = _squared_norm_compiled(arrays, _KNOWN_AT)
    return total
