"""The tables of a results folder: their columns, and their form as CSV."""

import io
from collections.abc import Mapping
from typing import Any

import pandas as pd

Rows = list[dict[str, Any]]

#: The version of a results folder's format.
FORMAT = 2

VERDICTS = ("match", "framework-change", "known-difference", "not-run", "mismatch")

_RACE = "op workload elements contender mode"
COLUMNS = {
    name: names.split()
    for name, names in {
        "conformance": "op case backend dtype source verdict error tolerance stepwise_error "
        "free_running_error steps steps_compared ties first_step slot element detail input kind "
        "family reference version mode stand_in changed_in change",
        "coverage": "op reference status reason",
        "ops": "op about equation arguments",
        "schedules": "op step expected rate",
        "differences": "family op other outcome command data",
        "errors": "op dtype check step error",
        "mistakes": "mistake op case backend dtype verdict error first_step detail",
        "findings": "op path reference version status symptom detail script",
        "benchmarks": f"{_RACE} status median_us low_us high_us first_call_s warm_up_s "
        "temporary_mb algorithm",
        "samples": f"{_RACE} process round calls us",
    }.items()
}
#: The format that brought each column that format 1 did not have.
_ADDED_IN = {("conformance", "changed_in"): 2, ("conformance", "change"): 2}
_INTEGERS = {"steps", "steps_compared", "ties", "first_step", "step", "elements", "round", "calls"}
_INTEGERS |= {"process"}
_FLOATS = {"error", "tolerance", "stepwise_error", "free_running_error", "first_call_s"}
_FLOATS |= {"warm_up_s", "temporary_mb", "us", "median_us", "low_us", "high_us", "expected", "rate"}
_CHOICES = {"verdict": VERDICTS, "source": ("live", "recorded", "none")}
_REQUIRED = (
    "op",
    "case",
    "backend",
    "dtype",
    "step",
    "elements",
    "contender",
    "status",
    "tolerance",
)

#: A spreadsheet runs text that starts like this. An apostrophe in front keeps it text.
_FORMULA = r"^(?=['=+\-@\t\r])"


def _encodable(value: Any) -> Any:
    """A path or a message may hold bytes that are not UTF-8."""
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value


def table(name: str, rows: Rows) -> pd.DataFrame:
    rows = [{key: _encodable(x) for key, x in row.items()} for row in rows]
    return _typed(pd.DataFrame(rows, columns=COLUMNS[name], dtype=object))


def _typed(frame: pd.DataFrame) -> pd.DataFrame:
    columns: dict[str, Any] = {}
    for name, column in frame.items():
        try:
            if name in _INTEGERS | _FLOATS:
                numbers = pd.to_numeric(column.mask(column == ""))
                columns[name] = numbers.astype("Int64" if name in _INTEGERS else float)
            else:
                columns[name] = column.fillna("").astype(str)
        except (ValueError, TypeError) as error:
            raise ValueError(f"column {name!r} must hold numbers: {error}") from None
    return pd.DataFrame(columns)


def _text(frame: pd.DataFrame, pattern: str, replacement: str) -> Mapping[str, Any]:
    names = [name for name in frame if name not in _INTEGERS | _FLOATS]
    return {name: frame[name].str.replace(pattern, replacement, regex=True) for name in names}


def to_csv(frame: pd.DataFrame) -> bytes:
    safe = frame.assign(**_text(frame, _FORMULA, "'"))
    return str(safe.to_csv(index=False, float_format="%.6g", lineterminator="\n")).encode()


def upgraded(name: str, frame: pd.DataFrame) -> pd.DataFrame:
    """A table of any format, with the columns that were added since left empty."""
    return frame.reindex(columns=COLUMNS[name], fill_value="")


def from_csv(name: str, content: bytes, version: int = FORMAT) -> pd.DataFrame:
    """A table as that format's `to_csv` wrote it, or a ValueError that says what is wrong."""
    columns = [column for column in COLUMNS[name] if _ADDED_IN.get((name, column), 1) <= version]
    raw = pd.read_csv(io.StringIO(content.decode("utf-8-sig"), None), dtype=object, na_filter=False)
    if missing := [column for column in columns if column not in raw]:
        raise ValueError(f"its first line lacks the columns {', '.join(missing)}")
    frame = _typed(raw[columns])
    for column in frame:
        wrong = ~raw[column].isin(_CHOICES[column]) if column in _CHOICES else raw[column] == ""
        if wrong.any() and column in (*_CHOICES, *_REQUIRED):
            at = int(wrong.to_numpy().argmax())
            raise ValueError(f"row {at + 1} has the {column} {raw[column].iloc[at]!r}")
    return frame.assign(**_text(frame, "^'", ""))
