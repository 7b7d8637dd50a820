"""The outline of a rule's stages, as an array of words, and how a tensor is cut for them.

A tensor is taken as a stack of matrices. Unless the rule is factored, that is one matrix of
`BLOCK` columns whose last row may be short. An **extent** says which of a matrix, a row and a
column an array has a value for. A **piece** is some rows of one matrix. The pieces depend on the
shape alone, and each has partial sums of its own, so no sum depends on the number of threads.
"""

from typing import Any

import numpy as np

from impl.engine.compiled import table as t
from impl.engine.compiled.machine import pointer

#: The bits of an extent. One of 0 is a single number.
BY_MATRIX, BY_ROW, BY_COLUMN = 1, 2, 4
BY_ELEMENT = BY_MATRIX | BY_ROW | BY_COLUMN

MOST_STAGES, MOST_TOTALS = 6, 7
#: A stage's sources are the operands of the tensor's row, and after them the totals.
MOST_SOURCES = t.MOST_OPERANDS + MOST_TOTALS

#: Their numbers, and the address of the function that does a stage's pieces.
STAGES, TOTALS, DO_PIECES = 0, 1, 2
#: From here on, for each stage, its kernel and its extent.
KERNELS = 3
STAGE_EXTENTS = KERNELS + MOST_STAGES
#: For each source, its extent.
EXTENTS = STAGE_EXTENTS + MOST_STAGES
#: For each total, the stage that gives its terms, and whether it is a mean.
GIVEN_BY = EXTENTS + MOST_SOURCES
IS_MEAN = GIVEN_BY + MOST_TOTALS
WORDS = IS_MEAN + MOST_TOTALS

#: The most elements in one call of a kernel, which sums their terms in the tensor's dtype.
BLOCK = 1024
_LEAST_ROWS, _MOST_PIECES = 16, 64
_LEAST_WIDTH, _MOST_IF_NARROW = 16, 4096


def suits(size: int, width: int) -> bool:
    """Whether to run a tensor's stages as compiled code. ``width`` is 0 unless the rule is
    factored.

    A kernel is called for each row, so NumPy is faster on many short rows. NumPy also handles the
    mean of an empty tensor.
    """
    return size > 0 and (width == 0 or width >= _LEAST_WIDTH or size <= _MOST_IF_NARROW)


def matrices_of(row: Any, extent: int) -> tuple[int, int, int]:
    """The number, height and width of the matrices of an array with this extent."""
    count, height, width = 1, (row[t.SIZE] + BLOCK - 1) // BLOCK, BLOCK
    if row[t.MATRIX_WIDTH]:
        height, width = row[t.MATRIX_HEIGHT], row[t.MATRIX_WIDTH]
        count = row[t.SIZE] // (height * width)
    return (
        count if extent & BY_MATRIX else 1,
        height if extent & BY_ROW else 1,
        width if extent & BY_COLUMN else 1,
    )


def pieces_of(height: int) -> tuple[int, int]:
    """The pieces of one matrix, and the rows in each."""
    rows = max(_LEAST_ROWS, (height + _MOST_PIECES - 1) // _MOST_PIECES)
    return (height + rows - 1) // rows, rows


def partial_sums(row: Any, total: int) -> int:
    """How many a total has: one for each row, or for each piece, or for each piece's columns."""
    outline = pointer(row[t.OUTLINE], np.int64)
    extent = outline[EXTENTS + t.MOST_OPERANDS + total]
    count, height, width = matrices_of(row, outline[STAGE_EXTENTS + outline[GIVEN_BY + total]])
    if extent & BY_ROW:
        return count * height
    return count * pieces_of(height)[0] * (width if extent & BY_COLUMN else 1)


def scratch_words(row: Any) -> int:
    """Room for each total's partial sums, and for its values, which are no more."""
    words = 0
    for total in range(pointer(row[t.OUTLINE], np.int64)[TOTALS]):
        words += 2 * partial_sums(row, total)
    return words
