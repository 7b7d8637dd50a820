"""What differs between two runs: verdicts, and timings beyond the noise."""

from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import pandas as pd

from reports.results import Results
from reports.speed import NAMES, outcome, size_label

_CHECK = ["op", "case", "backend", "dtype"]
_TIMING = ["op", "workload", "elements", "contender", "mode"]
#: Two runs differ by more than their samples do, so a change must also be of this factor.
_LEAST_CHANGE = 1.1


@dataclass(frozen=True)
class Changes:
    #: Of the machine and the packages; of verdicts; of timings. Each is a list of lines.
    setting: list[str]
    verdicts: list[str]
    timings: list[str]
    scope: list[str]

    @property
    def lines(self) -> list[str]:
        return [*self.setting, *self.verdicts, *self.timings, *self.scope]


def _facts(results: Results) -> dict[str, Any]:
    facts: dict[str, Any] = {}
    for stage in results.stages.values():
        facts |= {key: stage[key] for key in ("cpu", "threads")} | stage["packages"]
    conformance = results.stages.get("conformance")
    return facts | ({"seed": conformance["seed"]} if conformance else {})


def _joined(
    new: pd.DataFrame, old: pd.DataFrame, keys: list[str], noun: str
) -> tuple[pd.DataFrame, str]:
    both = new.merge(old, on=keys, suffixes=("", "_old"))
    counts = (
        f"{len(new) - len(both):,} only in the new run and {len(old) - len(both):,} only in the old"
    )
    return both, f"Of the {noun}, {len(both):,} are in both runs, {counts}."


def _timing(row: Any) -> str | None:
    who = f"{NAMES.get(row.contender, row.contender)} {row.mode}"
    name = f"{row.op}, {row.workload}, {size_label(row.elements)}, {who}"
    if row.status != "ok" or row.status_old != "ok":
        return (
            None
            if row.status == row.status_old
            else f"{name}: was {row.status_old}; now {row.status}"
        )
    way = outcome(row, SimpleNamespace(low_us=row.low_us_old, high_us=row.high_us_old))
    factor = max(row.median_us / row.median_us_old, row.median_us_old / row.median_us)
    if way == "unclear" or factor < _LEAST_CHANGE:
        return None
    return f"{name}: {factor:.2f}x {way}, from {row.median_us_old:,.4g} to {row.median_us:,.4g} us"


def between(new: Results, old: Results) -> Changes:
    now, then = _facts(new), _facts(old)
    checks, checked = _joined(new["conformance"], old["conformance"], _CHECK, "checks")
    timings, timed = _joined(new["benchmarks"], old["benchmarks"], _TIMING, "timings")
    changed = checks[checks["verdict"] != checks["verdict_old"]]
    verdicts = [
        f"{r.op}, {r.case}, {r.backend}, {r.dtype}: was {r.verdict_old}; now {r.verdict}"
        + (f": {r.detail}" if r.detail else "")
        for r in changed.itertuples()
    ]
    slower_or_faster = [line for line in map(_timing, timings.itertuples()) if line]
    return Changes(
        [f"{key}: was {then[key]}; now {x}" for key, x in now.items() if then.get(key, x) != x],
        verdicts,
        slower_or_faster,
        [
            f"{checked} {len(verdicts):,} changed.",
            f"{timed} {len(slower_or_faster):,} changed beyond the noise.",
        ],
    )
