"""Walks a table: dense tensors in chunks, sparse ones row by row, on any number of threads.

Threads claim units of work from a shared counter, so a helper that starts late or loses its
core delays the step by one unit at most. No element is in two units, and a sparse row's repeats
are all in one, so the result does not depend on who did what.
"""

from typing import Any

import numpy as np
from numba import types

from impl.engine.compiled import table as t
from impl.engine.compiled.jit import compile_function
from impl.engine.compiled.machine import call, fetch_add, pointer, prefetch

#: Elements in a dense unit: tens of microseconds of work.
CHUNK = 1 << 15
#: The least work, in dense elements, that repays the waking of one more thread.
WORK_PER_THREAD = 100_000
#: A sparse row costs about this many dense elements more, for its cache misses.
_ROW_COST = 128
#: From this many bytes on, a step waits for main memory. The CPU's own prefetcher starts afresh at
#: each page, and asking ahead for every line gains some 5%. In cache it would lose more.
_STREAMING_BYTES = 64 << 20
_BLOCK_BYTES, _BYTES_AHEAD = 256, 2048
_ROWS_AHEAD = 8
_LINE = 64
_PREFETCHED_BYTES = 4 * _LINE
#: How often the caller looks for the helpers' last units before it yields its core.
_SPINS = 20_000


def _divide(table: Any, most_threads: int) -> int:
    """Number the units, and return how many threads they are worth."""
    work = moved = 0
    for i in range(1, len(table)):
        work += table[i, t.SIZE]
        moved += table[i, t.SIZE] * table[i, t.ITEMSIZE] * table[i, t.OPERANDS]
        if table[i, t.WIDTH]:
            work += table[i, t.SIZE] // table[i, t.WIDTH] * _ROW_COST
    threads = max(1, min(most_threads, work // WORK_PER_THREAD))
    units = 0
    for i in range(1, len(table)):
        units += threads if table[i, t.WIDTH] else (table[i, t.SIZE] + CHUNK - 1) // CHUNK
        table[i, t.END] = units
    table[0, t.UNITS] = units
    table[0, t.PARTS] = threads
    table[0, t.STREAMING] = moved >= _STREAMING_BYTES
    return threads


def _address(table: Any, row: int, column: int) -> Any:
    return np.int64(table.ctypes.data) + 8 * (row * t.COLUMNS + column)


def _span(table: Any, i: int, start: int, grad_start: int, count: int) -> None:
    addresses = _address(table, i, t.ADDRESSES)
    call(table[i, t.KERNEL], (addresses, table[i, t.COEFFICIENTS], start, grad_start, count))


def _chunk(table: Any, i: int, first: int) -> None:
    end, itemsize = min(first + CHUNK, table[i, t.SIZE]), table[i, t.ITEMSIZE]
    block = _BLOCK_BYTES // itemsize if table[0, t.STREAMING] else CHUNK
    for start in range(first, end, block):
        for k in range(table[i, t.OPERANDS] if table[0, t.STREAMING] else 0):
            ahead = table[i, t.ADDRESSES + k] + start * itemsize + _BYTES_AHEAD
            for line in range(0, _BLOCK_BYTES, _LINE):
                prefetch(ahead + line)
        _span(table, i, start, start, min(block, end - start))


def _part(row: int, parts: int) -> int:
    # Scrambled, so that indices with a pattern, such as all even, still spread.
    return ((row * 0x9E3779B1 & 0xFFFFFFFF) * parts) >> 32


def _rows(table: Any, i: int, part: int) -> None:
    rows, width, parts = pointer(table[i, t.ROWS], np.int64), table[i, t.WIDTH], table[0, t.PARTS]
    count, row_bytes = table[i, t.SIZE] // width, width * table[i, t.ITEMSIZE]
    for n in range(count):
        ahead = rows[min(n + _ROWS_AHEAD, count - 1)]
        if _part(ahead, parts) == part:
            for k in range(table[i, t.OPERANDS]):
                if k != 1:
                    start = table[i, t.ADDRESSES + k] + ahead * row_bytes
                    end = start + min(row_bytes, _PREFETCHED_BYTES)
                    for line in range(start & -_LINE, end, _LINE):
                        prefetch(line)
        if _part(rows[n], parts) == part:
            _span(table, i, rows[n] * width, n * width, width)


def _work(table: Any, wait: bool) -> bool:
    """Do units until none is left. With ``wait``, return whether all of them are finished."""
    i, first, done = 1, 0, 0
    unit = fetch_add(_address(table, 0, t.CLAIMED), 1)
    while unit < table[0, t.UNITS]:
        while unit >= table[i, t.END]:
            first = table[i, t.END]
            i += 1
        if table[i, t.WIDTH]:
            _rows(table, i, unit - first)
        else:
            _chunk(table, i, (unit - first) * CHUNK)
        done += 1
        unit = fetch_add(_address(table, 0, t.CLAIMED), 1)
    for _ in range(_SPINS if wait else 1):
        if fetch_add(_address(table, 0, t.FINISHED), done) + done == table[0, t.UNITS]:
            return True
        done = 0
    return False


_table = types.int64[:, ::1]
divide = compile_function(_divide, types.int64(_table, types.int64))
work = compile_function(_work, types.boolean(_table, types.boolean), nogil=True)
