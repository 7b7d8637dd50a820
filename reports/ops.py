"""Each op as the report shows it: in the matrix, and on a page of its own."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from reports import plots
from reports.results import Results
from reports.speed import NAMES
from reports.summary import worst
from reports.tables import VERDICTS, Row


@dataclass(frozen=True)
class CaseRow:
    name: str
    #: Its first check, for the columns that all of its checks share.
    first: Row
    #: Its checks, by backend and dtype.
    cells: dict[tuple[str, str], Row]
    details: list[str]
    from_runs: list[int]


@dataclass(frozen=True)
class OpPage:
    id: str
    #: Its first check, and its row of the table ``ops``.
    first: pd.Series
    text: pd.Series
    verdict: str
    #: The worst of its errors, and the least of its speeds against the fastest peer.
    error: float
    speed: float
    #: How many it has of each.
    checks: int
    stand_ins: int
    ties: int
    known: list[str]
    departures: list[str]
    backends_and_dtypes: list[tuple[str, str]]
    cases: list[CaseRow]
    from_runs: list[int]
    timings: list[Row]
    error_plot: str | None
    schedule_plot: str | None

    @property
    def dialect(self) -> str:
        return self.id.partition(".")[0]

    @property
    def arguments(self) -> list[tuple[str, str]]:
        """Each with its default, and its meaning if the run has stored one."""
        lines = (line.partition("  # ") for line in self.text["arguments"].splitlines())
        return [(argument, meaning) for argument, _, meaning in lines]

    @property
    def argument_names(self) -> list[str]:
        return [argument.partition("=")[0] for argument, _ in self.arguments]

    @property
    def rank(self) -> int:
        return VERDICTS.index(self.verdict)

    @property
    def name_parts(self) -> list[str]:
        """Its short name, in the pieces between which a line may break."""
        name = self.id.rpartition(".")[2].replace("Resource", "").replace("Apply", "")
        parts = re.split("(?<=[a-z])(?=[A-Z_])", name)
        if ".fluid." in self.id:
            return ["fluid.", *parts]
        if ".raw_ops." in self.id:
            return ["raw ", *parts]
        return parts


class FamilyRow(NamedTuple):
    kind: str
    family: str
    ops: list[OpPage]
    #: The worst that any of its ops has.
    error: float
    speed: float


def _by_op(frame: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return dict(list(frame.groupby("op", sort=False)))


def _cases(checks: pd.DataFrame) -> list[CaseRow]:
    by_case = defaultdict(list)
    for check in checks.itertuples():
        by_case[check.case].append(check)
    return [
        CaseRow(
            name,
            first=rows[0],
            cells={(row.backend, row.dtype): row for row in rows},
            details=list(dict.fromkeys(row.detail for row in rows if row.detail)),
            from_runs=sorted({row.run for row in rows}),
        )
        for name, rows in by_case.items()
    ]


def _details(checks: pd.DataFrame, verdict: str) -> list[str]:
    return list(checks[checks["verdict"] == verdict]["detail"].unique())


def pages(results: Results, ratios: pd.DataFrame, gallery: plots.Gallery) -> list[OpPage]:
    errors, rates = _by_op(results["errors"]), _by_op(results["schedules"])
    texts, speeds = _by_op(results["ops"]), _by_op(ratios)

    def page(op: str, checks: pd.DataFrame) -> OpPage:
        first, timings = checks.iloc[0], speeds.get(op, ratios.head(0))
        reference = NAMES.get(first["reference"], first["reference"])
        settings = zip(checks["backend"], checks["dtype"], strict=True)
        error_plot = schedule_plot = None
        if op in errors:
            figure = plots.error_per_step(errors[op], first["tolerance"])
            error_plot = gallery.add(f"error per step {op}", figure)
        if op in rates:
            figure = plots.schedule(rates[op], reference, results.subject)
            schedule_plot = gallery.add(f"schedule {op}", figure)
        return OpPage(
            id=op,
            first=first,
            text=texts[op].iloc[0],
            verdict=worst(checks["verdict"]),
            error=checks[checks["verdict"].isin(["match", "mismatch"])]["error"].max(),
            speed=timings["rival_ratio"].astype(float).min(),
            checks=len(checks),
            stand_ins=int((checks["stand_in"] != "").sum()),
            ties=checks["ties"].sum(),
            known=_details(checks, "known-difference"),
            departures=_details(checks, "departure"),
            backends_and_dtypes=list(dict.fromkeys(settings)),
            cases=_cases(checks),
            from_runs=sorted(checks["run"].unique()),
            timings=list(timings.itertuples()),
            error_plot=error_plot,
            schedule_plot=schedule_plot,
        )

    return [page(op, checks) for op, checks in _by_op(results["conformance"]).items()]


def matrix(ops: list[OpPage]) -> list[FamilyRow]:
    """A row for each family. Those of one kind stand together."""
    by_kind: dict[str, dict[str, list[OpPage]]] = defaultdict(lambda: defaultdict(list))
    for op in ops:
        by_kind[op.first["kind"]][op.first["family"]].append(op)
    return [
        FamilyRow(
            kind,
            family,
            members,
            error=pd.Series([op.error for op in members], dtype=float).max(),
            speed=pd.Series([op.speed for op in members], dtype=float).min(),
        )
        for kind, families in by_kind.items()
        for family, members in families.items()
    ]


def columns(ops: list[OpPage]) -> dict[str, list[str]]:
    """For each dialect, what it was checked against."""
    found: dict[str, set[str]] = {}
    for op in ops:
        first = op.first
        if first["verdict"] == "not-implemented" and first["source"] == "none":
            found.setdefault(op.dialect, set())
            continue
        name = f"{NAMES.get(first['reference'], first['reference'])} {first['version']}".strip()
        source = "not run" if first["source"] == "none" else first["source"]
        found.setdefault(op.dialect, set()).add(f"{name}, {source}")
    return {dialect: sorted(lines) for dialect, lines in found.items()}
