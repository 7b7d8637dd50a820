"""A results folder as tidy DataFrames: `samestep.load`."""

from dataclasses import dataclass, fields

import pandas as pd

from reports import tables
from reports.differences import Difference
from reports.findings import answered
from reports.results import Facts, Results
from reports.speed import speedups

_CATEGORIES = {"backend", "dtype", "source", "input", "kind", "check", "evidence"}
_CATEGORIES |= {"peer_outcome", "rival_outcome", "outcome", "answer"}
_DIFFERENCES = {
    "family": "string",
    "op": "string",
    "other": "string",
    "outcome": "string",
    "first_step": "Int64",
    "steps": "Int64",
    "largest_gap": float,
    "explanation": "string",
    "command": "string",
    "run": "Int64",
}


@dataclass(frozen=True, repr=False)
class Frames:
    """docs/analysis.md lists the columns. The frames of a stage that has not run have no rows."""

    conformance: pd.DataFrame
    errors: pd.DataFrame
    benchmarks: pd.DataFrame
    samples: pd.DataFrame
    speedups: pd.DataFrame
    findings: pd.DataFrame
    differences: pd.DataFrame
    survey: pd.DataFrame
    survey_findings: pd.DataFrame
    #: For each stage, what ``run.json`` says of each of its runs.
    runs: dict[str, list[Facts]]

    def __repr__(self) -> str:
        frames = {x.name: getattr(self, x.name) for x in fields(self) if x.name != "runs"}
        return f"<results: {', '.join(f'{name} {len(x):,} rows' for name, x in frames.items())}>"


def _tidy(frame: pd.DataFrame) -> pd.DataFrame:
    """With NA for an empty text, and with categories for the columns that have a few values."""
    columns = {}
    for name, column in frame.items():
        if not pd.api.types.is_numeric_dtype(column):
            column = column.astype("string").replace("", pd.NA)
        if name == "verdict":
            column = column.astype(pd.CategoricalDtype(tables.VERDICTS, ordered=True))
        elif name in _CATEGORIES:
            column = column.astype("category")
        columns[name] = column
    return pd.DataFrame(columns).reset_index(drop=True)


def _differences(pairs: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for row in pairs.to_dict("records"):
        found = Difference.from_json(row["data"])
        row["first_step"] = found.first_step
        row["steps"] = max((run.last for run in found.runs), default=None)
        row["largest_gap"] = max((max(run.gaps) for run in found.runs), default=None)
        row["explanation"] = " ".join([*found.words, *found.outcome])
        rows.append(row)
    return pd.DataFrame(rows, columns=list(_DIFFERENCES)).astype(_DIFFERENCES)


def frames(results: Results) -> Frames:
    checks = results["conformance"]
    return Frames(
        conformance=_tidy(checks.assign(element=checks["element"].str.strip("[]"))),
        errors=_tidy(results["errors"]),
        benchmarks=_tidy(results["benchmarks"]),
        samples=_tidy(results["samples"]),
        speedups=_tidy(speedups(results)),
        findings=_tidy(answered(results["findings"])),
        differences=_tidy(_differences(results["differences"])),
        survey=_tidy(results["survey"]),
        survey_findings=_tidy(results["survey_findings"]),
        runs=results.runs,
    )
