"""A log in JSON Lines: an object for each step and element, or for each step with lists."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import count, islice, repeat
from pathlib import Path
from typing import Any, TextIO

from suites.check import tables
from suites.check.columns import NOISE, Wanted, column_name
from suites.check.lines import CODE_FENCE, Closing, is_message, without_timestamp
from suites.errors import UsageError

# An object becomes a tuple of pairs, as a dict would hide a key that is there twice.
#: It keeps numbers as text, since their digits show their precision.
_AS_TEXT = json.JSONDecoder(
    object_pairs_hook=tuple, parse_float=str, parse_int=str, parse_constant=str
)
#: Floats take under half the memory of text, and a long line has enough to show the precision.
_AS_FLOATS = json.JSONDecoder(object_pairs_hook=tuple)
_LONG_LINE = 100_000


def first_record(banner: Sequence[str], keys: Sequence[str] | None = None) -> int | None:
    """How many lines are above the first object, or the first that has one of these keys."""
    for above, text in enumerate(banner):
        if re.match(r'\s*\{\s*"', without_timestamp(text.lstrip(NOISE))):
            names = map(column_name, re.findall(r'"([^"]*)"\s*:', text))
            if keys is None or any(name in keys for name in names):
                return above
    return None


def read(path: Path, file: TextIO, wanted: Wanted, above: int) -> tables.Table:
    records = _Records(path, wanted)
    positions = {role: position for position, role in enumerate(wanted.roles)}
    table = tables.parse(path, records.rows(file, above), positions)
    # Only now is it known which keys the log has.
    header = list(records.keys)
    implied = ["index"] if records.has_lists and "index" in wanted.roles else []
    wanted.require(path, header, implied)
    table.columns = {role: table.columns[role] for role in [*wanted.positions(header), *implied]}
    table.ignored, table.notes = wanted.unused(header), records.closing.notes()
    return table


def _cell(value: object) -> str:
    return "" if value is None else str(value)


def _flattened(values: list[Any]) -> list[Any]:
    while values and all(isinstance(member, list) for member in values):
        values = [value for member in values for value in member]
    return values


class _Records:
    def __init__(self, path: Path, wanted: Wanted) -> None:
        self._path, self._wanted, self._roles = path, wanted, wanted.roles
        self._last_keys: tuple[str, ...] = ()
        self._positions: dict[str, int] = {}
        #: Those of the records so far, in the order in which they came.
        self.keys: dict[str, None] = {}
        self.has_lists = False
        self.closing = Closing(path)

    def rows(self, file: TextIO, above: int) -> tables.Rows:
        """A cell for each role, which is empty where a record lacks the key."""
        for line, text in enumerate(islice(file, above, None), above + 1):
            text = without_timestamp(text.lstrip(NOISE))
            if not text or text.isspace() or text.startswith(CODE_FENCE):
                continue
            if text.startswith("#"):
                self.closing.add_comment(line, text)
            elif not re.search(r'[{}]|":', text) and is_message(text.replace(",", " ").split()):
                self.closing.add_message(line, text)
            else:
                self.closing.row_follows()
                yield from zip(repeat(line), self._rows_of(line, text))

    def _rows_of(self, line: int, text: str) -> Iterator[Sequence[str]]:
        try:
            record = self._decoded(text)
            if any(isinstance(value, list) for value in record.values()):
                yield from self._by_element(record)
            else:
                yield [_cell(record.get(role)) for role in self._roles]
        except (ValueError, RecursionError) as error:
            cause = error.msg if isinstance(error, json.JSONDecodeError) else error
            raise UsageError(f"{self._path}, line {line:,}: {cause}") from None

    def _decoded(self, text: str) -> dict[str, Any]:
        """By role."""
        pairs = (_AS_FLOATS if len(text) > _LONG_LINE else _AS_TEXT).decode(text)
        if not isinstance(pairs, tuple) or not pairs:
            raise ValueError("it is not an object with keys")
        keys, values = zip(*pairs, strict=True)
        if keys != self._last_keys:
            names = [column_name(key) for key in keys]
            if len(set(names)) < len(names):
                raise ValueError(f"it has the key {max(names, key=names.count)} twice")
            self.keys.update(dict.fromkeys(names))
            self._last_keys, self._positions = keys, self._wanted.positions(names)
        return {role: values[position] for role, position in self._positions.items()}

    def _by_element(self, record: dict[str, Any]) -> Iterator[Sequence[str]]:
        self.has_lists = True
        lists = {role: _flattened(x) for role, x in record.items() if isinstance(x, list)}
        single = {role: value for role, value in record.items() if role not in lists}
        if "lr" in lists:
            # torch's get_last_lr() gives a list, with a rate for each group.
            rates = lists.pop("lr")
            if not rates or any(rate != rates[0] for rate in rates):
                raise ValueError("lr is not one number for this whole step")
            single["lr"] = rates[0]
        lists = {role: values for role, values in lists.items() if values}
        lengths = {len(values) for values in lists.values()}
        if len(lengths) > 1:
            sizes = ", ".join(f"{role} has {len(values):,}" for role, values in lists.items())
            raise ValueError(f"its lists differ in length: {sizes}")
        width = max(lengths, default=1)
        for role, value in single.items():
            is_unused = role != "param" and _cell(single.get("step")) == "0"
            if width > 1 and role not in ("step", "lr") and value is not None and not is_unused:
                raise ValueError(f"{role} is one value, beside lists of {width:,}")
        cells: list[Iterator[str]] = []
        for role in self._roles:
            if role in lists:
                cells.append(map(_cell, lists[role]))
            elif role == "index" and role not in single:
                cells.append(map(str, count()))
            else:
                cells.append(repeat(_cell(single.get(role))))
        return islice(zip(*cells, strict=False), width)
