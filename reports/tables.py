"""The tables of a results folder: their columns, and their form as CSV."""

import io
import re
from collections.abc import Mapping
from typing import Any

import pandas as pd

from reports.paths import without_paths

Rows = list[dict[str, Any]]
#: One row of a table as `itertuples` gives it, with a field for each column.
Row = tuple[object, ...]

#: The version of a results folder's format.
FORMAT = 3

VERDICTS = (
    "match",
    "departure",
    "framework-change",
    "known-difference",
    "not-implemented",
    "not-run",
    "mismatch",
)

#: The columns that tell one check, and one timing, from another.
CHECK = ["op", "case", "backend", "dtype"]
TIMING = ["op", "workload", "elements", "contender", "mode"]
_SURVEYED = ["library", "version", "subject", "op"]

_OWN_COLUMNS = {
    "conformance": [
        *CHECK,
        "source",
        "verdict",
        "error",
        "tolerance",
        "stepwise_error",
        "free_running_error",
        "steps",
        "steps_compared",
        "ties",
        "first_step",
        "slot",
        "element",
        "detail",
        "input",
        "kind",
        "family",
        "reference",
        "version",
        "mode",
        "stand_in",
        "changed_in",
        "change",
        "bits",
    ],
    "coverage": ["op", "reference", "status", "reason"],
    "ops": ["op", "about", "equation", "arguments"],
    "schedules": ["op", "step", "expected", "rate"],
    "differences": ["family", "op", "other", "outcome", "command", "data"],
    "errors": ["op", "dtype", "check", "step", "error"],
    "mistakes": ["mistake", *CHECK, "verdict", "error", "first_step", "detail"],
    "findings": ["op", "path", "reference", "version", "status", "symptom", "detail", "script"],
    "survey": [*_SURVEYED, "probe", "status", "detail"],
    "survey_findings": [
        *_SURVEYED,
        "probes",
        "status",
        "cause",
        "evidence",
        "grounds",
        "detail",
        "script",
    ],
    "benchmarks": [
        *TIMING,
        "status",
        "median_us",
        "low_us",
        "high_us",
        "first_call_s",
        "warm_up_s",
        "temporary_mb",
        "algorithm",
    ],
    "samples": [*TIMING, "process", "round", "calls", "us"],
    "mutants": ["folder", "file", "line", "scope", "before", "after", "status", "checks", "detail"],
}
#: ``run`` is the number, among the runs of the table's stage, of the one that gave the row.
COLUMNS = {name: [*columns, "run"] for name, columns in _OWN_COLUMNS.items()}
#: The format that brought each column that format 1 did not have.
_ADDED_IN = {("conformance", "changed_in"): 2, ("conformance", "change"): 2}
_ADDED_IN |= {("conformance", "bits"): 3}
_ADDED_IN |= {(name, "run"): 2 for name in COLUMNS}
_INTEGERS = {"steps", "steps_compared", "ties", "first_step", "step", "elements", "round", "calls"}
_INTEGERS |= {"process", "run", "line", "checks"}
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
    "run",
)
#: The columns that may quote a framework, a worker or the system.
_MESSAGES = ("detail", "status", "reason", "version")

#: A spreadsheet runs text that starts like this. An apostrophe in front keeps it text.
_FORMULA = r"^(?=['=+\-@\t\r])"


def _storable(value: object) -> object:
    """A message may hold bytes that are not UTF-8, or the carriage returns of a progress bar."""
    if not isinstance(value, str):
        return value
    text = re.sub("\r\n?", "\n", value).replace("\0", "")
    return text.encode(errors="backslashreplace").decode()


def table(name: str, rows: Rows) -> pd.DataFrame:
    """The rows of one run, fit to be published."""
    rows = [{"run": 1} | {key: _storable(x) for key, x in row.items()} for row in rows]
    return _publishable(_typed(pd.DataFrame(rows, columns=COLUMNS[name], dtype=object)))


def _publishable(frame: pd.DataFrame) -> pd.DataFrame:
    messages = [name for name in _MESSAGES if name in frame]
    return frame.assign(**{name: frame[name].map(without_paths).astype(str) for name in messages})


def _typed(frame: pd.DataFrame) -> pd.DataFrame:
    columns: dict[str, pd.Series] = {}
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


def _text(frame: pd.DataFrame, pattern: str, replacement: str) -> Mapping[str, pd.Series]:
    names = [name for name in frame if name not in _INTEGERS | _FLOATS]
    return {name: frame[name].str.replace(pattern, replacement, regex=True) for name in names}


def to_csv(frame: pd.DataFrame) -> bytes:
    safe = frame.assign(**_text(frame, _FORMULA, "'"))
    return str(safe.to_csv(index=False, float_format="%.6g", lineterminator="\n")).encode()


def upgraded(name: str, frame: pd.DataFrame) -> pd.DataFrame:
    """A table of any format, as today's. Format 1 had one run for each stage, and kept paths."""
    if "run" not in frame:
        frame = frame.assign(run=1).astype({"run": "Int64"})
    return _publishable(frame.reindex(columns=COLUMNS[name], fill_value=""))


def from_csv(name: str, content: bytes, version: int = FORMAT) -> pd.DataFrame:
    """A table as that format's `to_csv` wrote it, or a ValueError that says what is wrong."""
    columns = [column for column in COLUMNS[name] if _ADDED_IN.get((name, column), 1) <= version]
    text = content.decode("utf-8-sig")
    # A spreadsheet may have saved it again, with its own separator and empty rows.
    separator = next((letter for letter in text if letter in ",;\t"), ",")
    raw = pd.read_csv(io.StringIO(text, None), sep=separator, dtype=object, na_filter=False)
    raw = raw.rename(columns=lambda column: column.strip().lower())
    raw = raw[(raw != "").any(axis=1)].reset_index(drop=True)
    if missing := [column for column in columns if column not in raw]:
        raise ValueError(f"its first line lacks the columns {', '.join(missing)}")
    frame = _typed(raw[columns])
    for column in frame:
        wrong = ~raw[column].isin(_CHOICES[column]) if column in _CHOICES else raw[column] == ""
        if wrong.any() and column in (*_CHOICES, *_REQUIRED):
            at = int(wrong.to_numpy().argmax())
            raise ValueError(f"row {at + 1} has the {column} {raw[column].iloc[at]!r}")
    return frame.assign(**_text(frame, "^'", ""))
