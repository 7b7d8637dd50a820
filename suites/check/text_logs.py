"""A log in a text file: delimited rows under a header, or JSON Lines."""

import csv
import json
import os
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TextIO

from suites.check import json_logs, tables
from suites.check.cells import is_number
from suites.check.columns import NOISE, Wanted, column_name
from suites.check.lines import (
    BANNER_LINES,
    CODE_FENCE,
    Closing,
    has_timestamp,
    is_message,
    without_timestamp,
)
from suites.errors import UsageError

#: In the order in which they are tried. None stands for any white space.
_DELIMITERS = (";", "\t", ",", "|", None)
#: A banner may name the columns too, in a sentence. So a header that only spaces divide may have
#: no more than this many other words.
_OTHER_WORDS = 4
#: So much of the file shows its encoding, and so much of a line whether it is the header.
_START = 20_000


class _Header(NamedTuple):
    line: int
    names: list[str]
    delimiter: str | None
    #: Only then is a time in front of a row the terminal's, and not the row's first cell.
    has_timestamp: bool


def read(path: Path, wanted: Wanted) -> tables.Table:
    with path.open(encoding=_encoding(path), errors="replace") as file:
        if re.match(r'\s*\[\s*\{\s*"', file.read(_START)):
            raise UsageError(
                f"{path} is a JSON array. Write JSON Lines: one object on each line, with no "
                f"brackets or commas between them"
            )
        file.seek(0)
        banner = [text[:_START] for text in islice(file, BANNER_LINES)]
        file.seek(0)
        for header in _possible_headers(banner):
            most_words = len(wanted.needed) + _OTHER_WORDS
            is_sentence = header.delimiter is None and len(header.names) > most_words
            if not is_sentence and not wanted.missing(header.names):
                return _read_delimited(path, file, header, wanted)
        # A banner may be an object too, so one with a step is looked for first.
        above = json_logs.first_record(banner, wanted.names("step"))
        if above is None:
            if likely := _header_above_numbers(banner):
                return _read_delimited(path, file, likely, wanted)
            above = json_logs.first_record(banner)
        if above is None:
            raise UsageError(
                f"{path} has no header with the columns {', '.join(wanted.needed)} in its first "
                f"{BANNER_LINES} lines, and no JSON object on a line of its own. If the columns "
                f"have other names, give each with --column ROLE=NAME"
            )
        return json_logs.read(path, file, wanted, above)


def _encoding(path: Path) -> str:
    """UTF-8, UTF-16 or UTF-32. In any other encoding, only a banner suffers."""
    with path.open("rb") as file:
        start = file.read(_START)
    # Noise can begin as UTF-16 does, but UTF-16 has zero bytes between the digits of a number.
    return "utf-8-sig" if re.search(rb"\d[.,]\d", start) else json.detect_encoding(start)


def _cells(text: str, delimiter: str | None) -> list[str]:
    text = without_timestamp(text.lstrip(NOISE))
    if delimiter is None:
        return text.lstrip("# ").split()
    return next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))


def _possible_headers(banner: Sequence[str]) -> Iterator[_Header]:
    """Each line but for JSON objects, as each delimiter would divide it."""
    for line, text in enumerate(banner, 1):
        if json_logs.first_record([text]) is None:
            for delimiter in _DELIMITERS:
                names = [column_name(cell) for cell in _cells(text, delimiter)]
                yield _Header(line, names, delimiter, has_timestamp(text))


def _header_above_numbers(banner: Sequence[str]) -> _Header | None:
    """The first line of names that has a row of as many cells below it."""
    for header in _possible_headers(banner):
        below = next((text for text in banner[header.line :] if text.strip()), "")
        cells = _cells(below, header.delimiter)
        is_names = sum(map(bool, header.names)) > 1 and not any(map(is_number, header.names))
        if is_names and len(cells) == len(header.names) and sum(map(is_number, cells)) > 1:
            return header
    return None


def _read_delimited(path: Path, file: TextIO, header: _Header, wanted: Wanted) -> tables.Table:
    wanted.require(path, header.names)
    positions, closing = wanted.positions(header.names), Closing(path)
    rows = _data_rows(path, _split(path, file, header), header, positions["step"], closing)
    table = tables.parse(path, rows, positions)
    table.ignored, table.notes = wanted.unused(header.names), closing.notes()
    table.unfinished = closing.first is None and not _ends_its_line(path)
    return table


def _split(path: Path, file: TextIO, header: _Header) -> tables.Rows:
    """The lines below the header."""
    lines: Iterator[str] = islice(file, header.line, None)
    if header.has_timestamp:
        lines = map(without_timestamp, lines)
    if header.delimiter is None:
        yield from enumerate(map(str.split, lines), header.line + 1)
        return
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True)
    for count, cells in enumerate(reader, 1):
        # A stray quote would swallow the rows below it.
        if reader.line_num > count:
            raise UsageError(f"{path}, line {header.line + count:,}: a quote is not closed")
        yield header.line + count, cells


def _data_rows(
    path: Path, rows: tables.Rows, header: _Header, step_position: int, closing: Closing
) -> tables.Rows:
    """Without empty rows, comments and closing lines, and each as wide as the header."""
    # A header may end in a delimiter.
    width = max(position for position, name in enumerate(header.names, 1) if name)
    delimiter = header.delimiter or " "
    for line, cells in rows:
        is_plain = len(cells) == width and cells[step_position].isdigit() and "#" not in cells[0]
        if not is_plain:
            tables.require_few_rows(path, line - header.line)
            if not "".join(cells).strip() or cells[0].lstrip().startswith(CODE_FENCE):
                continue
            if cells[0].lstrip().startswith("#"):
                closing.add_comment(line, delimiter.join(cells))
                continue
            has_step = len(cells) >= width and is_number(cells[step_position])
            if not has_step and is_message(cells):
                if [column_name(cell) for cell in cells] == header.names:
                    raise UsageError(
                        f"{path}, line {line:,}: the header is there again. Keep one run in a file"
                    )
                closing.add_message(line, delimiter.join(cells))
                continue
            if len(cells) < width or "".join(cells[width:]).strip():
                raise UsageError(
                    f"{path}, line {line:,}: it has {len(cells)} cells, and the header {width}"
                )
            cells = cells[:width]
        if closing.first:
            closing.row_follows()
        yield line, cells


def _ends_its_line(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(-4, os.SEEK_END)
        return file.read().strip(b"\0").endswith((b"\n", b"\r"))
