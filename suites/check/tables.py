"""A log's columns, from delimited text, JSON Lines or ``.npz``. Nothing is guessed."""

import csv
import io
import json
import re
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from impl.operands import Array
from suites.check.cells import number
from suites.check.precision import Precision, extremes, precision_of
from suites.errors import UsageError

MOST_ROWS, MOST_BYTES = 20_000_000, 2_000_000_000
#: Rows are converted this many at a time. With more, the garbage collector takes most of the time.
_CHUNK = 250
_BANNER_LINES = 200
#: A column's precision is measured on this many of its first cells, and on later extremes.
_SAMPLE = 2_000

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


def _name(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip().strip("#\"'\ufeff").strip().lower())


def _opened(path: Path) -> io.TextIOWrapper:
    with path.open("rb") as file:
        head = file.read(2)
    wide = "utf-16-be" if head[:1] == b"\0" else "utf-16-le" if head[1:] == b"\0" else "utf-8-sig"
    return path.open(
        encoding="utf-16" if head in (b"\xff\xfe", b"\xfe\xff") else wide, errors="replace"
    )


def _delimited(
    path: Path, file: io.TextIOWrapper, needed: Collection[str]
) -> tuple[list[str], _Rows] | None:
    for line, text in enumerate(islice(file, _BANNER_LINES), 1):
        for delimiter in (";", "\t", ",", "|", None):
            cells = (
                next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
                if delimiter
                else text.lstrip("# ").split()
            )
            header = [_name(cell) for cell in cells]
            # A banner may name the columns too, in a sentence.
            if set(needed) <= set(header) and (delimiter or len(header) <= len(needed) + 4):
                return header, _numbered(file, delimiter, line)
    return None


def _first_record(path: Path, file: io.TextIOWrapper, needed: Collection[str]) -> int:
    """How many lines are above the first of JSON Lines."""
    file.seek(0)
    starts = [text.lstrip() for text in islice(file, _BANNER_LINES)]
    file.seek(0)
    for pattern in (r'\{.*"\s*step\s*"\s*:', r'\{\s*"'):
        for above, text in enumerate(starts):
            if re.match(pattern, text, re.IGNORECASE):
                return above
    raise UsageError(
        f"{path} has no header with the columns {', '.join(needed)} in its first {_BANNER_LINES} "
        f"lines, and no JSON object on a line of its own"
    )


def _ends_its_line(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(-2, io.SEEK_END)
        return file.read().strip(b"\0").endswith((b"\n", b"\r"))


def _numbered(file: io.TextIOWrapper, delimiter: str | None, before: int) -> _Rows:
    if delimiter is None:
        yield from ((line, text.split()) for line, text in enumerate(file, before + 1))
        return
    reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        yield before + reader.line_num, cells


def _json_lines(
    path: Path, file: io.TextIOWrapper, header: list[str], seen: dict[str, None], above: int
) -> _Rows:
    """The cells under ``header``, empty where a line lacks the key. ``seen`` gathers the keys."""
    as_text: Any = dict.fromkeys(("parse_float", "parse_int", "parse_constant"), str)
    decode = json.JSONDecoder(
        object_pairs_hook=lambda pairs: tuple(zip(*pairs, strict=True)), **as_text
    ).decode

    @lru_cache
    def picker(keys: tuple[str, ...]) -> Callable[[Any], Any]:
        seen.update(dict.fromkeys(names := [*map(_name, keys)]))
        if len(set(names)) < len(names):
            raise ValueError(f"it has the key {max(names, key=names.count)} twice")
        return itemgetter(*(names.index(name) if name in names else -1 for name in header))

    for line, text in islice(enumerate(file, 1), above, None):
        try:
            if text.isspace():
                continue
            if type(record := decode(text)) is not tuple or not record:
                raise ValueError("it is not an object with keys")
            cells = picker(record[0])((*record[1], ""))
        except (ValueError, RecursionError) as error:
            raise UsageError(f"{path}, line {line:,}: {getattr(error, 'msg', error)}") from None
        yield line, ["" if cell is None else str(cell) for cell in cells]


class _Converter:
    """It remembers which decimal mark the file uses, so as to refuse one that has both."""

    def __init__(self, path: Path) -> None:
        self.path, self.marks = path, dict[str, int]()

    def column(
        self, name: str, cells: tuple[str, ...], lines: tuple[int, ...]
    ) -> tuple[Array, Array]:
        joined, blank = "".join(cells), np.zeros(len(cells), bool)
        for mark in ".," if name not in ("step", "index") else "":
            if mark in joined and mark not in self.marks:
                self.marks.setdefault(
                    mark, next(n for n, cell in zip(lines, cells, strict=True) if mark in cell)
                )
        if len(self.marks) > 1:
            raise UsageError(
                f"{self.path} is ambiguous: line {self.marks['.']:,} has a decimal point, and "
                f"line {self.marks[',']:,} a comma"
            )
        whole = name in ("step", "index")
        if not joined:
            return np.full(len(cells), np.nan), ~blank
        if joined.isascii() and "_" not in joined and not (whole and "." in joined):
            pointed = [c.replace(",", ".") for c in cells] if "," in joined and not whole else cells
            with suppress(ValueError):
                return np.array([*map(float, pointed)]), blank
        values = np.full(len(cells), np.nan)
        for i, cell in enumerate(cells):
            try:
                if whole and re.search(r"[.,]\d{3}\s*$", cell):
                    # 1.000 may be a thousand.
                    raise ValueError(cell)
                blank[i] = not cell.strip()
                values[i] = np.nan if blank[i] else number(cell.replace(",", "."))
            except ValueError:
                raise UsageError(
                    f"{self.path}, line {lines[i]:,}: {name} is {cell[:40]!r}, which is not "
                    f"plainly a number"
                ) from None
        return values, blank


def _wanted(
    path: Path, header: list[str], needed: Collection[str], optional: Collection[str]
) -> list[str]:
    if missing := [name for name in needed if name not in header]:
        raise UsageError(f"{path} lacks the columns {', '.join(missing)}")
    names = [name for name in header if name in needed or name in optional]
    if len(set(names)) < len(names):
        raise UsageError(f"{path} has the column {max(names, key=names.count)} twice")
    return names


def _text(path: Path, needed: Collection[str], optional: Collection[str]) -> Table:
    with _opened(path) as file:
        if re.match(r'\s*\[\s*\{\s*"', file.read(4096)):
            raise UsageError(
                f"{path} is a JSON array. Write JSON Lines: one object on each line, with no "
                f"brackets or commas between them"
            )
        file.seek(0)
        if delimited := _delimited(path, file, needed):
            header, rows = delimited
            seen = dict.fromkeys(header)
        else:
            header, seen = [*needed, *optional], dict[str, None]()
            rows = _json_lines(path, file, header, seen, _first_record(path, file, needed))
        names, converter = _wanted(path, header, needed, optional), _Converter(path)
        width = max(i for i, name in enumerate(header) if name) + 1
        parts: dict[str, list[tuple[Array, Array]]] = {name: [] for name in names}
        numbers: list[Array] = []
        samples: dict[str, list[str]] = {n: [] for n in names if n not in ("step", "index")}
        while chunk := list(islice(rows, _CHUNK)):
            kept = []
            for line, cells in chunk:
                if len(cells) != width or not cells[0] or cells[0][0] in "# \t":
                    if not "".join(cells).strip() or cells[0].lstrip().startswith("#"):
                        continue
                    if len(cells) < width or "".join(cells[width:]).strip():
                        raise UsageError(
                            f"{path}, line {line:,}: it has {len(cells)} cells, and the header "
                            f"{width}"
                        )
                kept.append((line, *cells[:width]))
            lines, *columns = zip(*kept, strict=True) if kept else [()] * (width + 1)
            numbers.append(np.array(lines, np.int64))
            for name in names:
                texts = columns[header.index(name)]
                parts[name].append(converter.column(name, texts, lines))
                if (sample := samples.get(name)) is not None:
                    early = len(sample) < _SAMPLE
                    sample += texts if early else [texts[i] for i in extremes(parts[name][-1][0])]
            if len(numbers) * _CHUNK > MOST_ROWS + _CHUNK:
                raise UsageError(f"{path} has more than {MOST_ROWS:,} rows")
    if not sum(map(len, numbers)):
        raise UsageError(f"{path} has no rows")
    names = _wanted(path, list(seen), needed, optional)
    values, blank = ({k: np.concatenate([p[i] for p in parts[k]]) for k in names} for i in (0, 1))
    return Table(
        path,
        values,
        blank,
        np.concatenate(numbers),
        [n for n in seen if n and n not in names],
        {name: precision_of(sample) for name, sample in samples.items()},
        unfinished=bool(delimited) and not _ends_its_line(path),
    )


def _precision_of_values(values: Array) -> Precision:
    """They may have been text once."""
    sample = [*values[:: len(values) // _SAMPLE + 1], *values[extremes(values)]]
    return precision_of(repr(float(x)) for x in sample)


def _archive(path: Path, needed: Collection[str], optional: Collection[str]) -> Table:
    """One array for each column."""
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        header = [_name(member.filename.removesuffix(".npy")) for member in members]
        columns = {}
        for name in _wanted(path, header, needed, optional):
            with archive.open(member := members[header.index(name)]) as file:
                old = np.lib.format.read_magic(file) == (1, 0)
                shape, _, dtype = (
                    np.lib.format.read_array_header_1_0
                    if old
                    else np.lib.format.read_array_header_2_0
                )(file)
                if dtype.kind not in "fiu" or len(shape) != 1 or not 0 < shape[0] <= MOST_ROWS:
                    raise UsageError(
                        f"{path}: {name} must be 1 to {MOST_ROWS:,} numbers in one axis, not "
                        f"{dtype}{list(shape)}"
                    )
                if shape[0] * dtype.itemsize > member.file_size:
                    raise ValueError(f"{name} is cut short")
                columns[name] = np.frombuffer(
                    file.read(shape[0] * dtype.itemsize), dtype, shape[0]
                ).astype(float)
    if len(lengths := {len(x) for x in columns.values()}) > 1:
        raise UsageError(f"{path}: its arrays differ in length: {sorted(lengths)}")
    blank = {name: np.zeros(len(x), bool) for name, x in columns.items()}
    return Table(
        path,
        columns,
        blank,
        np.arange(lengths.pop()),
        [n for n in header if n not in columns],
        {name: _precision_of_values(x) for name, x in columns.items()},
        "row",
    )


def read(path: Path, needed: Collection[str], optional: Collection[str]) -> Table:
    if path.stat().st_size > MOST_BYTES:
        raise UsageError(f"{path} is larger than {MOST_BYTES // 10**9} GB")
    with path.open("rb") as file:
        zipped = file.read(4) in (b"PK\3\4", b"PK\5\6")
    try:
        return (_archive if zipped else _text)(path, needed, optional)
    except UsageError:
        raise
    except (csv.Error, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise UsageError(f"{path} cannot be read: {error}") from None
