"""A log's columns, from delimited text, JSON Lines or ``.npz``. Nothing is guessed."""

import csv
import json
import os
import re
import zipfile
import zlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np
from numpy.lib.npyio import NpzFile

from impl.operands import Array
from suites.check.cells import COUNTERS, CellParser, Numbers
from suites.core.precision import Precision, extremes, precision_of
from suites.errors import UsageError

MOST_ROWS, MOST_BYTES = 20_000_000, 2_000_000_000
#: Rows are converted this many at a time. With more, the garbage collector takes most of the time.
_CHUNK = 250
_BANNER_LINES = 200
#: A column's precision is measured on this many of its first cells, and on later extremes.
_SAMPLE = 2_000
#: In the order in which they are tried. None stands for any white space.
_DELIMITERS = (";", "\t", ",", "|", None)
#: A banner may name the columns too, in a sentence. So a header that only spaces divide may have
#: no more than this many other words.
_OTHER_WORDS = 4
#: A log that was copied from a bug report ends in this.
_CODE_FENCE = "```"
_ZIP_SIGNATURES = (b"PK\3\4", b"PK\5\6")
_NPY_HEADER_BYTES = 10_000

#: Each row's line number and cells.
_Rows = Iterator[tuple[int, list[str]]]


@dataclass
class Table:
    path: Path
    columns: dict[str, Array]
    #: Where a cell was left empty, which reads as NaN.
    blank: dict[str, Array]
    #: Each row's line, or in an ``.npz`` its position.
    lines: Array
    ignored: list[str]
    precisions: dict[str, Precision]
    unit: str = "line"
    #: Whether the last row has no line end, and so may have been cut short.
    unfinished: bool = False

    def fault(self, row: int, text: str) -> UsageError:
        return UsageError(f"{self.path}, {self.unit} {self.lines[row]:,}: {text}")


def read(path: Path, needed: Collection[str], optional: Collection[str]) -> Table:
    if path.stat().st_size > MOST_BYTES:
        raise UsageError(f"{path} is larger than {MOST_BYTES // 10**9} GB")
    with path.open("rb") as file:
        start = file.read(4)
    try:
        if start in _ZIP_SIGNATURES:
            return _read_npz(path, needed, optional)
        # This tells UTF-8, UTF-16 and UTF-32 apart. In any other encoding, only a banner suffers.
        with path.open(encoding=json.detect_encoding(start), errors="replace") as text:
            return _read_text(path, text, needed, optional)
    except UsageError:
        raise
    except (csv.Error, OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise UsageError(f"{path} cannot be read: {error}") from None


def _column_name(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip().strip("#\"'\ufeff").strip().lower())


def _wanted(
    path: Path, header: Sequence[str], needed: Collection[str], optional: Collection[str]
) -> list[str]:
    """The columns to read, in the header's order."""
    if missing := [name for name in needed if name not in header]:
        raise UsageError(f"{path} lacks the columns {', '.join(missing)}")
    names = [name for name in header if name in needed or name in optional]
    if len(set(names)) < len(names):
        raise UsageError(f"{path} has the column {max(names, key=names.count)} twice")
    return names


def _read_text(
    path: Path, file: TextIO, needed: Collection[str], optional: Collection[str]
) -> Table:
    if re.match(r'\s*\[\s*\{\s*"', file.read(4096)):
        raise UsageError(
            f"{path} is a JSON array. Write JSON Lines: one object on each line, with no "
            f"brackets or commas between them"
        )
    file.seek(0)
    delimited = _find_header(file, needed)
    if delimited:
        header, rows = delimited
        table = _parse(path, rows, header, _wanted(path, header, needed, optional))
        table.unfinished = not _ends_its_line(path)
        present = list(dict.fromkeys(header))
    else:
        header = [*needed, *optional]
        records = _JsonLines(path, file, needed)
        table = _parse(path, records.rows(header), header, header)
        # Only now is it known which keys the log has.
        present = list(records.keys)
        table.columns = {x: table.columns[x] for x in _wanted(path, present, needed, optional)}
    table.ignored = [name for name in present if name and name not in table.columns]
    return table


def _split(lines: Iterator[str], delimiter: str | None, above: int = 0) -> _Rows:
    if delimiter is None:
        for line, text in enumerate(lines, above + 1):
            yield line, text.split()
    else:
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        for cells in reader:
            yield above + reader.line_num, cells


def _find_header(file: TextIO, needed: Collection[str]) -> tuple[list[str], _Rows] | None:
    """The first line that names the needed columns with some delimiter, and the rows below it."""
    for line, text in enumerate(islice(file, _BANNER_LINES), 1):
        for delimiter in _DELIMITERS:
            _, cells = next(_split(iter([text if delimiter else text.lstrip("# ")]), delimiter))
            header = [_column_name(cell) for cell in cells]
            is_sentence = delimiter is None and len(header) > len(needed) + _OTHER_WORDS
            if set(needed) <= set(header) and not is_sentence:
                return header, _split(file, delimiter, above=line)
    return None


def _ends_its_line(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(-4, os.SEEK_END)
        return file.read().strip(b"\0").endswith((b"\n", b"\r"))


class _JsonLines:
    """Records as rows of text, since a number's digits show its precision."""

    def __init__(self, path: Path, file: TextIO, needed: Collection[str]) -> None:
        self._path, self._file = path, file
        self._banner_lines = self._find_first_record(needed)
        #: Those of the rows so far, in the order in which they came.
        self.keys: dict[str, None] = {}

    def _find_first_record(self, needed: Collection[str]) -> int:
        self._file.seek(0)
        starts = [text.lstrip() for text in islice(self._file, _BANNER_LINES)]
        # A banner may be an object too, so one with a step is looked for first.
        for pattern in (r'\{.*"\s*step\s*"\s*:', r'\{\s*"'):
            for above, text in enumerate(starts):
                if re.match(pattern, text, re.IGNORECASE):
                    return above
        raise UsageError(
            f"{self._path} has no header with the columns {', '.join(needed)} in its first "
            f"{_BANNER_LINES} lines, and no JSON object on a line of its own"
        )

    def rows(self, header: Sequence[str]) -> _Rows:
        """The cells under ``header``, empty where a record lacks the key."""

        @lru_cache
        def positions(keys: tuple[str, ...]) -> list[int | None]:
            names = [_column_name(key) for key in keys]
            if len(set(names)) < len(names):
                raise ValueError(f"it has the key {max(names, key=names.count)} twice")
            self.keys.update(dict.fromkeys(names))
            return [names.index(name) if name in names else None for name in header]

        # An object becomes a tuple of pairs, as a dict would hide a key that is there twice.
        decoder = json.JSONDecoder(
            object_pairs_hook=tuple, parse_float=str, parse_int=str, parse_constant=str
        )
        self._file.seek(0)
        for line, text in islice(enumerate(self._file, 1), self._banner_lines, None):
            if text.isspace() or text.startswith(_CODE_FENCE):
                continue
            try:
                record = decoder.decode(text)
                if not isinstance(record, tuple) or not record:
                    raise ValueError("it is not an object with keys")
                keys, values = zip(*record, strict=True)
                cells = [None if at is None else values[at] for at in positions(keys)]
            except (ValueError, RecursionError) as error:
                cause = error.msg if isinstance(error, json.JSONDecodeError) else error
                raise UsageError(f"{self._path}, line {line:,}: {cause}") from None
            yield line, ["" if cell is None else str(cell) for cell in cells]


def _data_rows(path: Path, rows: _Rows, width: int) -> _Rows:
    """Without empty rows and comments, and each with ``width`` cells."""
    for count, (line, cells) in enumerate(rows, 1):
        # Empty rows count too, as they take time. A few of them do not put a full log over.
        if count > MOST_ROWS + _CHUNK:
            raise UsageError(f"{path} has more than {MOST_ROWS:,} rows")
        if len(cells) == width and cells[0].isdigit():
            yield line, cells
        elif "".join(cells).strip() and not cells[0].lstrip().startswith(("#", _CODE_FENCE)):
            if len(cells) < width or "".join(cells[width:]).strip():
                raise UsageError(
                    f"{path}, line {line:,}: it has {len(cells)} cells, and the header {width}"
                )
            yield line, cells[:width]


def _parse(path: Path, rows: _Rows, header: Sequence[str], names: Sequence[str]) -> Table:
    # A header may end in a delimiter.
    width = max(position for position, name in enumerate(header, 1) if name)
    rows, parser = _data_rows(path, rows, width), CellParser(path)
    line_numbers: list[Array] = []
    parts: dict[str, list[Numbers]] = {name: [] for name in names}
    samples: dict[str, list[str]] = {name: [] for name in names if name not in COUNTERS}
    while chunk := list(islice(rows, _CHUNK)):
        lines, cells_by_row = zip(*chunk, strict=True)
        cells_by_column = dict(zip(header, zip(*cells_by_row, strict=True), strict=False))
        line_numbers.append(np.array(lines, np.int64))
        for name in names:
            parts[name].append(parser.parse(name, cells_by_column[name], lines))
        for name, sample in samples.items():
            cells = cells_by_column[name]
            if len(sample) < _SAMPLE:
                sample += cells
            else:
                sample += [cells[row] for row in extremes(parts[name][-1].values)]
    if not line_numbers:
        raise UsageError(f"{path} has no rows")
    return Table(
        path,
        columns={name: np.concatenate([part.values for part in parts[name]]) for name in names},
        blank={name: np.concatenate([part.blank for part in parts[name]]) for name in names},
        lines=np.concatenate(line_numbers),
        ignored=[],
        precisions={name: precision_of(sample) for name, sample in samples.items()},
    )


def _read_npz(path: Path, needed: Collection[str], optional: Collection[str]) -> Table:
    """One array for each column."""
    with path.open("rb") as file, np.load(file) as archive:
        members = archive.zip.infolist()
        header = [_column_name(member.filename.removesuffix(".npy")) for member in members]
        columns = {
            name: _npz_column(path, name, archive, members[header.index(name)])
            for name in _wanted(path, header, needed, optional)
        }
    lengths = {len(values) for values in columns.values()}
    if len(lengths) > 1:
        raise UsageError(f"{path}: its arrays differ in length: {sorted(lengths)}")
    return Table(
        path,
        columns,
        blank={name: np.zeros(len(values), bool) for name, values in columns.items()},
        lines=np.arange(lengths.pop()),
        ignored=[name for name in header if name not in columns],
        precisions={name: _precision_of_values(values) for name, values in columns.items()},
        unit="row",
    )


def _npz_column(path: Path, name: str, archive: NpzFile, member: zipfile.ZipInfo) -> Array:
    rule = f"{path}: {name} must be 1 to {MOST_ROWS:,} numbers in one axis"
    # A small file may unpack to any size.
    if member.file_size > MOST_ROWS * np.dtype(np.longdouble).itemsize + _NPY_HEADER_BYTES:
        raise UsageError(f"{rule}, not {member.file_size:,} bytes")
    try:
        values = np.asarray(archive[member.filename])
    except (ValueError, MemoryError, RuntimeError) as error:
        # Its header may claim any shape, and it may be pickled, or have a password.
        raise UsageError(f"{path} cannot be read: {name}: {error}") from None
    if values.dtype.kind not in "fiu" or values.ndim != 1 or not 0 < len(values) <= MOST_ROWS:
        raise UsageError(f"{rule}, not {values.dtype}{list(values.shape)}")
    return values.astype(float, copy=False)


def _precision_of_values(values: Array) -> Precision:
    """They may have been text once."""
    sample = [*values[:: len(values) // _SAMPLE + 1], *values[extremes(values)]]
    return precision_of(repr(float(x)) for x in sample)
