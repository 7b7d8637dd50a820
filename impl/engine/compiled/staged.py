"""Takes a tensor through the stages of a rule, each in one pass over memory on all threads."""

from functools import cache
from typing import Any

import numba
import numpy as np
from numba import types

from impl.engine.compiled import outline as ol
from impl.engine.compiled import table as t
from impl.engine.compiled.driver import CHUNK, WORK_PER_THREAD, address_of
from impl.engine.compiled.jit import compile_callback
from impl.engine.compiled.machine import call, on_the_stack, pointer
from impl.engine.compiled.stage_kernel import Sources, stage_kernel
from impl.engine.compiled.team import share
from impl.engine.rule import Rule
from impl.operands import Array, DType

#: A job's words: the tensor's row, the stage, and for each total its partial sums and its values.
_ROW, _STAGE, _PARTIALS = 0, 1, 2
_VALUES = _PARTIALS + ol.MOST_TOTALS
_SOURCE_WORDS, _TABLE_WORDS = ol.MOST_SOURCES, 2 * t.COLUMNS


@cache
def outline(rules: tuple[Rule, ...], dtype: DType) -> Array:
    """The outline of a chain of rules. It is never freed, since tables hold its raw address."""
    sources, words = Sources(rules), np.zeros(ol.WORDS, np.int64)
    words[ol.DO_PIECES] = _pieces.address
    words[ol.STAGES], words[ol.TOTALS] = len(sources.rule.stages), len(sources.totals)
    for k, stage in enumerate(sources.rule.stages):
        words[ol.KERNELS + k] = stage_kernel(sources, stage, dtype).address
        words[ol.STAGE_EXTENTS + k] = sources.extent_of(stage)
    for name, position in sources.positions.items():
        words[ol.EXTENTS + position] = sources.extents[name]
    for k, (total, stage_number) in enumerate(sources.totals.items()):
        words[ol.GIVEN_BY + k], words[ol.IS_MEAN + k] = stage_number, total.is_mean
    return words


def _position(extent: int, matrix: int, line: int, column: int, height: int, width: int) -> int:
    """That of an element, in an array of this extent. ``line`` is its row within the matrix."""
    position = matrix if extent & ol.BY_MATRIX else 0
    if extent & ol.BY_ROW:
        position = position * height + line
    if extent & ol.BY_COLUMN:
        position = position * width + column
    return position


def _do_pieces(job_at: int, coefficients_at: int, first: int, _: int, pieces: int) -> None:
    """To the team this is a kernel, whose elements are a stage's pieces."""
    job = pointer(job_at, np.int64)
    row, stage = pointer(job[_ROW], np.int64), job[_STAGE]
    words, itemsize = pointer(row[t.OUTLINE], np.int64), row[t.ITEMSIZE]
    _, height, width = ol.matrices_of(row, words[ol.STAGE_EXTENTS + stage])
    per_matrix, lines = ol.pieces_of(height)
    addresses_at = on_the_stack(_SOURCE_WORDS)
    addresses = pointer(addresses_at, np.int64)
    for piece in range(first, first + pieces):
        matrix, top = piece // per_matrix, piece % per_matrix * lines
        for line in range(top, min(top + lines, height)):
            end = min(width, row[t.SIZE] - line * width)
            for column in range(0, end, ol.BLOCK):
                count = min(ol.BLOCK, end - column)
                for k in range(row[t.OPERANDS]):
                    at = _position(words[ol.EXTENTS + k], matrix, line, column, height, width)
                    addresses[k] = row[t.ADDRESSES + k] + at * itemsize
                for k in range(words[ol.TOTALS]):
                    extent = words[ol.EXTENTS + t.MOST_OPERANDS + k]
                    at = _position(extent, matrix, line, column, height, width)
                    address = job[_VALUES + k] + at * itemsize
                    if words[ol.GIVEN_BY + k] == stage:
                        # A row is in one piece. Any other total has partial sums for each piece.
                        if not extent & ol.BY_ROW:
                            at = piece * width + column if extent & ol.BY_COLUMN else piece
                        address = job[_PARTIALS + k] + 8 * at
                    addresses[t.MOST_OPERANDS + k] = address
                call(words[ol.KERNELS + stage], (addresses_at, coefficients_at, count))


def _gather(job: Any, row: Any, total: int) -> None:
    """Add a total's partial sums, in their order, and round them to the tensor's dtype."""
    words = pointer(row[t.OUTLINE], np.int64)
    extent = words[ol.EXTENTS + t.MOST_OPERANDS + total]
    over = words[ol.STAGE_EXTENTS + words[ol.GIVEN_BY + total]]
    count, height, width = ol.matrices_of(row, extent)
    values = count * height * width
    count, height, all_width = ol.matrices_of(row, over)
    terms = min(count * height * all_width, row[t.SIZE]) // values
    divisor = terms if words[ol.IS_MEAN + total] else 1
    partials, parts = pointer(job[_PARTIALS + total], np.float64), ol.partial_sums(row, total)
    parts //= values
    for start in range(0, values, width):
        first = start * parts
        for part in range(1, parts):
            for column in range(width):
                partials[first + column] += partials[first + part * width + column]
        for column in range(width):
            value = partials[first + column]
            if row[t.ITEMSIZE] == 4:
                rounded = np.float32(value) / np.float32(divisor)
                pointer(job[_VALUES + total], np.float32)[start + column] = rounded
            else:
                pointer(job[_VALUES + total], np.float64)[start + column] = value / divisor


def _drive(row_at: int, scratch: int, board_at: int, most_threads: int) -> None:
    row = pointer(row_at, np.int64)
    words = pointer(row[t.OUTLINE], np.int64)
    table = numba.carray(pointer(on_the_stack(_TABLE_WORDS), np.int64), (2, t.COLUMNS))
    table[:] = 0
    # The team hands a kernel the address of its row's addresses, so the job stands there.
    job = pointer(address_of(table, 1, t.ADDRESSES), np.int64)
    job[_ROW] = row_at
    for total in range(words[ol.TOTALS]):
        count = ol.partial_sums(row, total)
        job[_PARTIALS + total], job[_VALUES + total] = scratch, scratch + 8 * count
        for k in range(count):
            pointer(scratch, np.float64)[k] = 0.0
        scratch += 16 * count
    table[0, t.LENGTH] = 2
    table[1, t.KERNEL], table[1, t.COEFFICIENTS] = words[ol.DO_PIECES], row[t.COEFFICIENTS]
    table[1, t.ITEMSIZE] = 1
    for stage in range(words[ol.STAGES]):
        count, height, width = ol.matrices_of(row, words[ol.STAGE_EXTENTS + stage])
        pieces, work = count * ol.pieces_of(height)[0], count * height * width
        chunk = max(1, pieces * (CHUNK // 2) // work)
        job[_STAGE], table[1, t.SIZE], table[0, t.CHUNK] = stage, pieces, chunk
        table[0, t.UNITS] = table[1, t.END] = (pieces + chunk - 1) // chunk
        table[0, t.THREADS] = max(1, min(most_threads, work // WORK_PER_THREAD))
        share(table, board_at)
        for total in range(words[ol.TOTALS]):
            if words[ol.GIVEN_BY + total] == stage:
                _gather(job, row, total)


_pieces = compile_callback(_do_pieces, types.void(*[types.int64] * 5))
_driver = compile_callback(_drive, types.void(*[types.int64] * 4))
DRIVER: int = _driver.address
