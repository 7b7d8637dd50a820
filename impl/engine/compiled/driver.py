"""Walks a table's units of work: chunks of dense tensors, and shares of a sparse one's rows."""

from typing import Any

import numpy as np
from llvmlite.binding import get_host_cpu_name

from impl.engine.compiled import table as t
from impl.engine.compiled.machine import call, pointer, prefetch
from impl.engine.compiled.outline import scratch_words
from impl.engine.threads import MOST

#: The fewest and the most elements in a dense unit: from two to twenty microseconds of work.
_LEAST_CHUNK, CHUNK = 1 << 12, 1 << 15
#: The least work, in dense elements, for which one more thread pays off.
WORK_PER_THREAD = 16_000
#: A sparse row costs about this many dense elements more, for its cache misses.
_ROW_COST = 128
#: From this many bytes on, a step waits for main memory. Intel's own prefetcher starts afresh at
#: each page, and prefetching every line gains about 5%. In cache it would lose more.
_STREAMING_BYTES = 64 << 20
#: The CPUs on which that gain was measured. On AMD's Zen 4 the same prefetches make a step up to
#: 50% slower. LLVM knows the CPU already, where py-cpuinfo would take a second.
_ASKS_AHEAD = get_host_cpu_name() in ("icelake-server",)
_BLOCK_BYTES, _BYTES_AHEAD = 256, 2048
_ROWS_AHEAD = 8
_LINE = 64
_PREFETCHED_BYTES = 4 * _LINE


def divide(table: Any, most_threads: int) -> int:
    """Divide a table into units of work, and return the number of threads to use."""
    work = moved = 0
    for i in range(1, len(table)):
        work += table[i, t.SIZE]
        moved += table[i, t.SIZE] * table[i, t.ITEMSIZE] * table[i, t.OPERANDS]
        if table[i, t.WIDTH]:
            work += table[i, t.SIZE] // table[i, t.WIDTH] * _ROW_COST
    threads = max(1, min(most_threads, MOST, work // WORK_PER_THREAD))
    chunk = min(max(work // (8 * threads) & -_LEAST_CHUNK, _LEAST_CHUNK), CHUNK)
    units = scratch = 0
    for i in range(1, len(table)):
        if table[i, t.OUTLINE]:
            # Each of its stages is divided on its own.
            scratch = max(scratch, scratch_words(pointer(address_of(table, i, 0), np.int64)))
        elif table[i, t.WIDTH]:
            units += threads
        else:
            units += (table[i, t.SIZE] + chunk - 1) // chunk
        table[i, t.END] = units
    table[0, t.UNITS], table[0, t.SCRATCH] = units, scratch
    table[0, t.LENGTH], table[0, t.CHUNK], table[0, t.THREADS] = len(table), chunk, threads
    table[0, t.STREAMING] = _ASKS_AHEAD and moved >= _STREAMING_BYTES
    return threads


def address_of(table: Any, row: int, column: int) -> Any:
    return np.int64(table.ctypes.data) + 8 * (row * t.COLUMNS + column)


def _span(table: Any, i: int, start: int, grad_start: int, count: int) -> None:
    addresses = address_of(table, i, t.ADDRESSES)
    call(table[i, t.KERNEL], (addresses, table[i, t.COEFFICIENTS], start, grad_start, count))


def _chunk(table: Any, i: int, first: int) -> None:
    end, itemsize = min(first + table[0, t.CHUNK], table[i, t.SIZE]), table[i, t.ITEMSIZE]
    block = _BLOCK_BYTES // itemsize if table[0, t.STREAMING] else CHUNK
    for start in range(first, end, block):
        if table[0, t.STREAMING]:
            for k in range(table[i, t.OPERANDS]):
                ahead = table[i, t.ADDRESSES + k] + start * itemsize + _BYTES_AHEAD
                for line in range(0, _BLOCK_BYTES, _LINE):
                    prefetch(ahead + line)
        _span(table, i, start, start, min(block, end - start))


def _part(row: int, parts: int) -> int:
    # Scrambled, so that indices with a pattern, such as all even, still spread.
    return ((row * 0x9E3779B1 & 0xFFFFFFFF) * parts) >> 32


def _rows(table: Any, i: int, part: int) -> None:
    rows, width, parts = pointer(table[i, t.ROWS], np.int64), table[i, t.WIDTH], table[0, t.THREADS]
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


def do_units(table: Any, row: int, start: int, end: int) -> int:
    """Do the units from ``start`` up to ``end``, and return the row of the last one.

    The search for the first unit's row starts at ``row``, which must not be past it.
    """
    for unit in range(start, end):
        while unit >= table[row, t.END]:
            row += 1
        within = unit - (table[row - 1, t.END] if row > 1 else 0)
        if table[row, t.WIDTH]:
            _rows(table, row, within)
        else:
            _chunk(table, row, within * table[0, t.CHUNK])
    return row
