"""Numbers as programs and spreadsheets print them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from impl.operands import Array
from suites.errors import UsageError

#: The columns of whole numbers.
COUNTERS = ("step", "index")

_NAN = re.compile(r"[+-]?(nan\(\w*\)|1\.#(ind|qnan|snan)0*)")
_INFINITY = re.compile(r"([+-]?)(1\.#inf0*|∞)")
#: What R, Python and spreadsheets write for no value, such as the gradient of step 0.
_BLANKS = ("", "na", "n/a", "#n/a", "none", "null")
#: 1.000 may be a thousand.
_MAYBE_THOUSANDS = re.compile(r"[.,]\d{3}\s*$")


def number(cell: str) -> float:
    """Decimal or hexadecimal, with a point."""
    text = cell.strip().lower().replace("−", "-")
    if _NAN.fullmatch(text):
        return np.nan
    if infinity := _INFINITY.fullmatch(text):
        return float(infinity[1] + "inf")
    if "_" in text or not text.isascii():
        raise ValueError(text)
    try:
        return float.fromhex(text) if text.lstrip("+-").startswith("0x") else float(text)
    except OverflowError:
        raise ValueError(text) from None


def is_number(cell: str) -> bool:
    try:
        number(cell.replace(",", "."))
    except ValueError:
        return False
    return True


def _is_blank(cell: str) -> bool:
    return cell.strip().lower() in _BLANKS


class Numbers(NamedTuple):
    values: Array
    #: Where a cell was left empty, which reads as NaN.
    blank: Array


class CellParser:
    """It remembers which decimal mark a file uses, so as to refuse one that has both."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._first_line_with: dict[str, int] = {}

    def parse(self, column: str, cells: Sequence[str], lines: Sequence[int]) -> Numbers:
        text = "".join(cells)
        if not text:
            return Numbers(np.full(len(cells), np.nan), np.ones(len(cells), bool))
        # Most cells are such that `float` reads them as `number` does, several times as fast.
        is_plain = text.isascii() and "_" not in text
        plain_cells = cells
        if column in COUNTERS:
            is_plain = is_plain and "." not in text
        else:
            self._require_one_mark(text, cells, lines)
            if "," in text:
                plain_cells = [cell.replace(",", ".") for cell in cells]
        if is_plain:
            with suppress(ValueError):
                return Numbers(np.array(plain_cells, float), np.zeros(len(cells), bool))
        values = [self._value(column, cell, line) for cell, line in zip(cells, lines, strict=True)]
        return Numbers(np.array(values), np.array([_is_blank(cell) for cell in cells]))

    def _require_one_mark(self, text: str, cells: Sequence[str], lines: Sequence[int]) -> None:
        first_line_with = self._first_line_with
        for mark in ".,":
            if mark in text and mark not in first_line_with:
                row = next(row for row, cell in enumerate(cells) if mark in cell)
                first_line_with[mark] = lines[row]
        if len(first_line_with) > 1:
            raise UsageError(
                f"{self._path} is ambiguous: line {first_line_with['.']:,} has a decimal point, "
                f"and line {first_line_with[',']:,} a comma"
            )

    def _value(self, column: str, cell: str, line: int) -> float:
        if _is_blank(cell):
            return np.nan
        is_ambiguous = column in COUNTERS and _MAYBE_THOUSANDS.search(cell)
        if not is_ambiguous:
            with suppress(ValueError):
                return number(cell.replace(",", "."))
        raise UsageError(
            f"{self._path}, line {line:,}: {column} is {cell[:40]!r}, which is not clearly a number"
        )
