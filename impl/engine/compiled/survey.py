"""The fast path: fills a table from plain arrays, or says that they need a closer look.

Asking an array for its address costs Python a microsecond, more than the update of a small
tensor. So compiled code reads the arrays' C structs, whose layout NumPy 2's ABI fixes. It holds
the GIL while it does. It only ever accepts: every refusal is worded by `impl.engine.checks`.
"""

from typing import Any

import numpy as np
from numba import types

from impl.engine.compiled import table as t
from impl.engine.compiled.driver import divide
from impl.engine.compiled.jit import compile_function
from impl.engine.compiled.machine import call, pointer

_HEAD = object.__basicsize__
_TYPE = _HEAD - 8
_DATA, _NDIM, _SHAPE, _DTYPE, _FLAGS = (_HEAD + offset for offset in (0, 8, 16, 40, 48))
_C_ORDER, _F_ORDER, _ALIGNED, _WRITEABLE = 0x1, 0x2, 0x100, 0x400

_word = types.int64
_list_item = types.ExternalFunction("PyList_GetItem", _word(_word, _word))
_tuple_item = types.ExternalFunction("PyTuple_GetItem", _word(_word, _word))
_tuple_size = types.ExternalFunction("PyTuple_Size", _word(_word))
_float_value = types.ExternalFunction("PyFloat_AsDouble", types.float64(_word))


def _field(address: int) -> Any:
    return pointer(address, np.int64)[0]


def _int_field(address: int) -> Any:
    return pointer(address, np.int32)[0]


def _dtype_code(dtype: int) -> Any:
    """A dtype's kind, type and byte order, as one word. Equal dtypes need not be one object."""
    return _int_field(dtype + _HEAD + 8)


def _survey(
    table: Any,
    first: int,
    tensors: int,
    count: int,
    layout: int,
    scalars: int,
    most_threads: int,
) -> int:
    """Fill ``count`` rows from a list of operands and a tuple of hyperparameters, and work out the
    coefficients. Objects come as ``id``s.

    It gives 0 unless each tuple holds the layout's number of aligned arrays, of one shape and of
    its dtype, contiguous in one order, and writable but for the gradient. With the last rows it
    also looks for overlap, and gives the threads that the step is worth.
    """
    words = pointer(layout, np.int64)
    operands, ndarray, dtype, itemsize, kernel = words[0], words[1], words[2], words[3], words[4]
    values = np.int64(table.ctypes.data) + 8 * (first * t.COLUMNS + t.VALUES)
    for k in range(_tuple_size(scalars)):
        pointer(values, np.float64)[k] = _float_value(_tuple_item(scalars, k))
    prepare = words[5]
    call(prepare, (values,))
    for i in range(count):
        items = _list_item(tensors, i)
        if _tuple_size(items) != operands:
            return 0
        w = _tuple_item(items, 0)
        order = _C_ORDER | _F_ORDER
        for k in range(operands):
            array = _tuple_item(items, k)
            if _field(array + _TYPE) != ndarray:
                return 0
            flags = _int_field(array + _FLAGS)
            needed = _ALIGNED if k == 1 else _ALIGNED | _WRITEABLE
            order &= flags
            if (
                not order
                or flags & needed != needed
                or _dtype_code(_field(array + _DTYPE)) != _dtype_code(dtype)
                or _int_field(array + _NDIM) != _int_field(w + _NDIM)
            ):
                return 0
            size = 1
            for axis in range(_int_field(w + _NDIM)):
                length = _field(_field(array + _SHAPE) + 8 * axis)
                if length != _field(_field(w + _SHAPE) + 8 * axis):
                    return 0
                size *= length
            table[first + i, t.ADDRESSES + k] = _field(array + _DATA)
        table[first + i, t.KERNEL] = kernel
        table[first + i, t.COEFFICIENTS] = values
        table[first + i, t.SIZE] = size
        table[first + i, t.ITEMSIZE] = itemsize
        table[first + i, t.OPERANDS] = operands
    if first + count < len(table):
        return 1
    return divide(table, most_threads) if _disjoint(table) else 0


def _disjoint(table: Any) -> bool:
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
        start, i = operands[side, n, 0], operands[side, n, 1] // t.MOST_OPERANDS
        is_written = operands[side, n, 1] % t.MOST_OPERANDS != 1
        if start < (any_end if is_written else written_end):
            return False
        end = start + table[i, t.SIZE] * table[i, t.ITEMSIZE]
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


_table = types.int64[:, ::1]
survey = compile_function(_survey, _word(_table, *[_word] * 6))
