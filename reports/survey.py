"""The survey of other libraries: their subjects by the probes, and each difference."""

from typing import NamedTuple

import pandas as pd

from reports.findings import FINE, NOT_TRIED, TRAP, Trial, slug
from reports.results import Results
from reports.tables import Row

DESIGN, CONVENTION, UNEXPLAINED, DEFECT = "design choice", "convention", "unexplained", "defect"
SIDE_EFFECT = "side effect"
#: The kinds of difference, from the mildest to the worst.
KINDS = (DESIGN, CONVENTION, SIDE_EFFECT, UNEXPLAINED, DEFECT)
_STATUSES = ("not tried", "conforms", *KINDS)
#: The columns, in the order of a check's own table. All of the options share one.
_COLUMNS = {
    "arithmetic": "arithmetic",
    "option": "options",
    "several tensors": "several tensors",
    "groups": "groups",
    "absent gradients": "absent gradients",
    "sparse gradients": "sparse gradients",
    "extreme gradients": "extreme gradients",
    "a changing learning rate": "changing learning rate",
    "a changed setting": "changed setting",
    "a long run": "long run",
    "sizes": "sizes",
    "strides": "strides",
    "short periods": "short periods",
    "save and load": "save and load",
    "gradient untouched": "gradient untouched",
    "defaults": "defaults",
    "each setting shows": "each setting shows",
}


class Cell(NamedTuple):
    """The worst of a column's probes."""

    status: str
    detail: str
    #: The address of its difference's page, if it has one.
    page: str


class Line(NamedTuple):
    subject: str
    op: str
    #: By column. A probe that the op has no answer to is missing.
    cells: dict[str, Cell]
    #: Why it has no cells.
    failure: str
    #: One for each of its differences, or else one that says whether it is fine or was not tried.
    answers: list[Trial]


def _column(probe: str) -> str:
    return "options" if probe.startswith("option") else _COLUMNS.get(probe, probe)


def _cells(rows: pd.DataFrame, findings: pd.DataFrame) -> dict[str, Cell]:
    pages = {name: row.id for row in findings.itertuples() for name in row.probes.split(", ")}
    cells: dict[str, Cell] = {}
    for row in sorted(rows.itertuples(), key=lambda row: _STATUSES.index(row.status)):
        detail = f"{row.probe}: {row.detail}"
        cells[_column(row.probe)] = Cell(row.status, detail, pages.get(row.probe, ""))
    return cells


class Survey:
    def __init__(self, results: Results) -> None:
        rows, found = results["survey"], results["survey_findings"]
        pairs = zip(found["subject"], found["probes"], strict=True)
        self._findings = found.assign(id=[slug("survey", *pair) for pair in pairs])
        self._ran = rows[rows["status"] != "not run"]
        self.absent = list(rows[rows["status"] == "not run"]["library"].unique())
        self._failed = rows[rows["status"] == "failed"]
        self.subjects = int(self._ran["subject"].nunique()) - len(self._failed)
        self.differing = int(self._findings["subject"].nunique())
        self.kinds = {kind: int((self._findings["status"] == kind).sum()) for kind in KINDS}
        self.differences = len(self._findings)
        self.replayed = int((self._findings["evidence"] == "replayed").sum())
        self.seen = int((self._findings["evidence"] == "seen").sum())

    @property
    def columns(self) -> list[str]:
        used = {_column(probe) for probe in self._ran["probe"] if probe}
        return [column for column in dict.fromkeys([*_COLUMNS.values(), *used]) if column in used]

    @property
    def libraries(self) -> dict[str, list[Line]]:
        """By each one's name and version."""
        return {
            f"{library} {version}": [self._line(x) for _, x in rows.groupby("subject", sort=False)]
            for (library, version), rows in self._ran.groupby(["library", "version"])
        }

    def _line(self, rows: pd.DataFrame) -> Line:
        first = rows.iloc[0]
        subject, op = first["subject"], first["op"]
        if first["status"] == "failed":
            return Line(subject, op, {}, first["detail"], [Trial(subject, NOT_TRIED)])
        findings = self._findings[self._findings["subject"] == subject]
        answers = [
            Trial(subject, TRAP if row.status == DESIGN else row.status, row.id, row.cause)
            for row in findings.itertuples()
        ]
        return Line(subject, op, _cells(rows, findings), "", answers or [Trial(subject, FINE)])

    def of_kind(self, kind: str) -> list[Row]:
        return list(self._findings[self._findings["status"] == kind].itertuples())

    @property
    def problems(self) -> list[str]:
        """A library's difference is no problem of the run's. A check that did not end is."""
        lines = [f"survey of {row.subject}: {row.detail}" for row in self._failed.itertuples()]
        for row in self._findings[self._findings["script"] == ""].itertuples():
            lines.append(f"survey of {row.subject}: no script reproduces its {row.probes}")
        if self.absent and self._ran.empty:
            lines.append("not-run: none of the survey's libraries is installed")
        return lines

    def to_data(self) -> dict[str, object]:
        columns = ["library", "version", "subject", "op", "probes", "status", "cause", "evidence"]
        return dict(
            subjects=self.subjects,
            differing=self.differing,
            not_installed=self.absent,
            differences=self._findings[columns].to_dict("records"),
        )
