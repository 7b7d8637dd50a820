"""What a terminal or a program puts around the rows of a log."""

import re
from collections.abc import Sequence
from pathlib import Path

from suites.check.cells import is_number
from suites.check.columns import NOISE
from suites.errors import UsageError

#: The header, or the first JSON object, is looked for in this many lines.
BANNER_LINES = 200
#: A log that was copied from a bug report ends in this.
CODE_FENCE = "```"

_CLOCK = r"(\d{4}-\d\d-\d\d[T ])?\d\d?:\d\d:\d\d([.,:]\d+)*(Z|[+-]\d\d:?\d\d)?"
#: As serial monitors, container runtimes and the kernel print them.
_TIMESTAMP = re.compile(rf"(\[ *({_CLOCK}|\d+\.\d+)\] ?|{_CLOCK}( ->| >|:)?[ \t])")


def has_timestamp(text: str) -> bool:
    return _TIMESTAMP.match(text.lstrip(NOISE)) is not None


def without_timestamp(text: str) -> str:
    stamp = _TIMESTAMP.match(text)
    return text[stamp.end() :] if stamp else text


def is_message(cells: Sequence[str]) -> bool:
    """Whether a line is words, such as "done in 12 ms", and not what is left of a row."""
    filled = [cell.strip() for cell in cells if cell.strip()]
    if not filled:
        return False
    starts_as_a_row = re.match(r"\W*\d", filled[0])
    return not starts_as_a_row and 2 * sum(map(is_number, filled)) < len(filled)


class Closing:
    """The lines after the last row, such as "done". The user is told that they were passed over."""

    def __init__(self, path: Path) -> None:
        self._path = path
        #: The number and the text of the first.
        self.first: tuple[int, str] | None = None
        self._count = 0
        self._first_message: tuple[int, str] | None = None

    def add_comment(self, line: int, text: str) -> None:
        # One with a digit may be a row that noise or a spreadsheet's #REF! has spoiled.
        if re.search(r"\d", text):
            self._add(line, text)

    def add_message(self, line: int, text: str) -> None:
        self._first_message = self._first_message or (line, text.strip()[:40])
        self._add(line, text)

    def _add(self, line: int, text: str) -> None:
        self.first = self.first or (line, text.strip()[:40])
        self._count += 1

    def row_follows(self) -> None:
        """Only comments may stand between rows."""
        if self._first_message:
            line, text = self._first_message
            raise UsageError(
                f"{self._path}, line {line:,}: {text!r} is not a row, and rows follow it. Unless "
                f"it is a damaged row, delete it or start it with #"
            )
        self.first, self._count = None, 0

    def notes(self) -> list[str]:
        if self.first is None:
            return []
        line, text = self.first
        others = f", nor were {self._count - 1:,} more after it" if self._count > 1 else ""
        return [f"Line {line:,}, {text!r}, was not read as a row{others}."]
