"""Fills a table from plain arrays, or reports that they need the full checks.

It raises no errors of its own: `impl.engine.checks` writes every error message.
"""

from typing import Any

import numpy as np
from numba import types

from impl.engine.compiled import layout as ly
from impl.engine.compiled import objects as o
from impl.engine.compiled import table as t
from impl.engine.compiled.driver import address_of, divide
from impl.engine.compiled.jit import compile_function
from impl.engine.compiled.machine import pointer
from impl.engine.compiled.outline import suits
from impl.engine.compiled.program import execute, registers_of


def _survey(
    table: Any,
    first: int,
    tensors: int,
    layout: int,
    program: int,
    scalars: int,
    most_threads: int,
) -> int:
    """Fill the rows from ``first`` on, from a list of operands and a tuple of hyperparameters.

    It gives 0 unless `fill` accepts them. With the last rows it also looks for overlap, and gives
    the threads that the step is worth.
    """
    registers, count = registers_of(program), o.list_size(tensors)
    for k in range(o.tuple_size(scalars)):
        registers[k] = o.float_value(o.tuple_item(scalars, k))
    execute(program)
    operands = pointer(layout, np.int64)[ly.OPERANDS]
    for i in range(count):
        items = o.list_item(tensors, i)
        if o.tuple_size(items) != operands:
            return 0
        for k in range(operands):
            table[first + i, t.OBJECTS + k] = o.tuple_item(items, k)
    if not fill(table, first, count, layout, program):
        return 0
    if first + count < len(table):
        return 1
    return divide(table, most_threads) if disjoint(table) else 0


def fill(table: Any, first: int, count: int, layout: int, program: int) -> bool:
    """Fill a batch's rows from their `OBJECTS`, and from a program that has been executed."""
    words, registers = pointer(layout, np.int64), registers_of(program)
    values = address_of(table, first, t.VALUES)
    for k in range(words[ly.COEFFICIENTS]):
        pointer(values, np.float64)[k] = registers[words[ly.COEFFICIENTS + 1 + k]]
    for i in range(first, first + count):
        if not _fill_operands(table, i, words):
            return False
        table[i, t.KERNEL], table[i, t.OUTLINE] = words[ly.KERNEL], words[ly.OUTLINE]
        table[i, t.ITEMSIZE], table[i, t.OPERANDS] = words[ly.ITEMSIZE], words[ly.OPERANDS]
        table[i, t.COEFFICIENTS] = values
    return True


def _fill_operands(table: Any, i: int, layout: Any) -> bool:
    """False unless they are aligned arrays of the layout's dtype and shapes, contiguous in one
    order, and writable where they are written."""
    w = table[i, t.OBJECTS]
    order = o.C_ORDER if layout[ly.IS_FACTORED] else o.C_ORDER | o.F_ORDER
    for k in range(layout[ly.OPERANDS]):
        array = table[i, t.OBJECTS + k]
        if o.type_of(array) != layout[ly.NDARRAY]:
            return False
        flags = o.flags_of(array)
        needed = o.ALIGNED if k == 1 or k >= layout[ly.WRITTEN] else o.ALIGNED | o.WRITEABLE
        order &= flags
        size = _size(array, w, layout[ly.LACKS + k], layout[ly.KEEPS + k])
        if size < 0 or not order or flags & needed != needed:
            return False
        if not o.has_dtype(array, layout[ly.DTYPE]):
            return False
        table[i, t.ADDRESSES + k] = o.data_of(array)
        table[i, t.BYTES + k] = size * layout[ly.ITEMSIZE]
        if k == 0:
            table[i, t.SIZE] = size
    if layout[ly.IS_FACTORED]:
        table[i, t.MATRIX_HEIGHT] = o.length_of(w, o.ndim_of(w) - 2)
        table[i, t.MATRIX_WIDTH] = o.length_of(w, o.ndim_of(w) - 1)
    return bool(layout[ly.OUTLINE] == 0 or suits(table[i, t.SIZE], table[i, t.MATRIX_WIDTH]))


def _size(array: int, w: int, lacks: int, keeps: int) -> int:
    """An operand's number of elements, or -1 if its shape does not go with the parameter's."""
    if lacks == ly.EVERY_AXIS:
        return -1 if o.ndim_of(array) else 1
    ndim = o.ndim_of(w)
    drops = 1 if lacks and not keeps else 0
    if o.ndim_of(array) != ndim - drops or (lacks and ndim < 2):
        return -1
    size = 1
    for axis in range(ndim - drops):
        expected = o.length_of(w, axis + drops if axis >= ndim + lacks else axis)
        if keeps and axis == ndim + lacks:
            expected = 1
        if o.length_of(array, axis) != expected:
            return -1
        size *= expected
    return size


def disjoint(table: Any) -> bool:
    """Whether nothing that the dense tensors of a table write overlaps another operand."""
    # Where each operand starts, and which it is: its row times MOST_OPERANDS, plus its position.
    operands = np.empty((2, len(table) * t.MOST_OPERANDS, 2), np.int64)
    count = 0
    for i in range(1, len(table)):
        if table[i, t.SIZE] == 0:
            continue
        for k in range(table[i, t.OPERANDS]):
            operands[0, count, 0] = table[i, t.ADDRESSES + k]
            operands[0, count, 1] = i * t.MOST_OPERANDS + k
            count += 1
    side = _sort(operands, count)
    any_end = written_end = 0
    for n in range(count):
        start, which = operands[side, n, 0], operands[side, n, 1]
        i, k = which // t.MOST_OPERANDS, which % t.MOST_OPERANDS
        is_written = k != 1
        if start < (any_end if is_written else written_end):
            return False
        end = start + table[i, t.BYTES + k]
        any_end = max(any_end, end)
        if is_written:
            written_end = end
    return True


def _sort(pairs: Any, count: int) -> int:
    """Merge sort ``pairs[0, :count]`` by their first members, to and fro between ``pairs[0]`` and
    ``pairs[1]``, and say in which they end. Numba's own sort takes seconds to compile."""
    side, width = 0, 1
    while width < count:
        for first in range(0, count, 2 * width):
            middle, end = min(first + width, count), min(first + 2 * width, count)
            left, right = first, middle
            for n in range(first, end):
                if right == end or (
                    left < middle and pairs[side, left, 0] <= pairs[side, right, 0]
                ):
                    source, left = left, left + 1
                else:
                    source, right = right, right + 1
                pairs[1 - side, n, 0] = pairs[side, source, 0]
                pairs[1 - side, n, 1] = pairs[side, source, 1]
        side, width = 1 - side, 2 * width
    return side


survey = compile_function(_survey, types.int64(types.int64[:, ::1], *[types.int64] * 6))
