"""A log's columns, with one row for each step and element, whatever file they came from."""

from array import array
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np

from impl.operands import Array
from suites.check.cells import COUNTERS, CellParser, Numbers
from suites.core.precision import Precision, extremes, precision_of
from suites.errors import UsageError

MOST_ROWS, MOST_BYTES = 20_000_000, 2_000_000_000
#: Rows are converted this many at a time. With more, the garbage collector takes most of the time.
CHUNK = 250
#: A column's precision is measured on this many of its first cells, and on later extremes.
SAMPLE = 2_000

#: Each row's line number and cells.
Rows = Iterator[tuple[int, Sequence[str]]]


@dataclass
class Table:
    path: Path
    #: By role.
    columns: dict[str, Array]
    #: Where a cell was left empty, which reads as NaN.
    blank: dict[str, Array]
    #: Each row's line, or in an ``.npz`` its position along the first axis.
    lines: Array
    precisions: dict[str, Precision]
    #: The names of the file's other columns.
    ignored: list[str] = field(default_factory=list)
    unit: str = "line"
    #: Whether the last row has no line end, and so may have been cut short.
    unfinished: bool = False
    #: What the user should know of how the file was read.
    notes: list[str] = field(default_factory=list)

    def fault(self, row: int, text: str) -> UsageError:
        return UsageError(f"{self.path}, {self.unit} {self.lines[row]:,}: {text}")


class _Column:
    """It grows in place, and takes no memory while all of its cells are empty."""

    def __init__(self) -> None:
        self._values, self._blank = array("d"), bytearray()
        self._leading_blanks = 0
        self._sample: list[str] = []

    def extend(self, numbers: Numbers) -> None:
        if not self._values and numbers.blank.all():
            self._leading_blanks += len(numbers.blank)
            return
        self._store_leading_blanks()
        self._values.frombytes(numbers.values.tobytes())
        self._blank += numbers.blank.tobytes()

    def sample(self, numbers: Numbers, cells: Sequence[str]) -> None:
        if len(self._sample) < SAMPLE:
            self._sample += filter(None, cells)
        else:
            self._sample += [cells[row] for row in extremes(numbers.values)]

    def _store_leading_blanks(self) -> None:
        self._values += array("d", [np.nan]) * self._leading_blanks
        self._blank += b"\1" * self._leading_blanks
        self._leading_blanks = 0

    def numbers(self) -> Numbers:
        if not self._values:
            count = self._leading_blanks
            return Numbers(np.broadcast_to(np.nan, count), np.broadcast_to(True, count))
        return Numbers(np.frombuffer(self._values), np.frombuffer(self._blank, bool))

    def precision(self) -> Precision:
        return precision_of(self._sample)


def require_few_rows(path: Path, count: int) -> None:
    # Empty rows count too, as they take time. A few of them do not put a full log over.
    if count > MOST_ROWS + CHUNK:
        raise UsageError(f"{path} has more than {MOST_ROWS:,} rows")


def parse(path: Path, rows: Rows, positions: Mapping[str, int]) -> Table:
    """``positions`` says which of a row's cells each role has."""
    parser, line_numbers = CellParser(path), array("I")
    columns = {role: _Column() for role in positions}
    while chunk := list(islice(rows, CHUNK)):
        lines, cells_by_row = zip(*chunk, strict=True)
        cells_by_column = list(zip(*cells_by_row, strict=True))
        line_numbers.extend(lines)
        require_few_rows(path, len(line_numbers))
        for role, column in columns.items():
            cells = cells_by_column[positions[role]]
            numbers = parser.parse(role, cells, lines)
            column.extend(numbers)
            if role not in COUNTERS:
                column.sample(numbers, cells)
    if not line_numbers:
        raise UsageError(f"{path} has no rows")
    return Table(
        path,
        columns={role: column.numbers().values for role, column in columns.items()},
        blank={role: column.numbers().blank for role, column in columns.items()},
        lines=np.frombuffer(line_numbers, np.uintc),
        precisions={role: column.precision() for role, column in columns.items()},
    )
