"""What differs between two runs: verdicts, and timings beyond the noise."""

import json
from dataclasses import dataclass

import pandas as pd

from reports.results import Results, Rows
from reports.speed import NAMES, size_label
from reports.tables import CHECK, TIMING

#: Processes differ by more than one's samples do, and a run has a thousand timings. So all of a
#: timing's samples must be this factor from all of the other run's: the second if either run has
#: them from one process, which shows nothing of that spread.
_LEAST_GAP, _LEAST_GAP_OF_ONE = 1.25, 1.5


@dataclass(frozen=True)
class Changes:
    #: Of the machine and the packages; of verdicts; of timings. Each is a list of lines.
    setting: list[str]
    verdicts: list[str]
    timings: list[str]
    scope: list[str]
    #: The same, as records.
    records: dict[str, Rows]

    def to_data(self) -> dict[str, object]:
        return {**self.records, "lines": self.lines}

    @property
    def lines(self) -> list[str]:
        return [*self.setting, *self.verdicts, *self.timings, *self.scope]


def _facts(results: Results) -> dict[str, object]:
    facts: dict[str, object] = {}
    for stage in results.stages.values():
        facts |= {key: stage[key] for key in ("cpu", "threads")} | stage["packages"]
    if "conformance" in results.stages:
        facts["seed"] = results.stages["conformance"]["seed"]
    return facts


def _joined(
    new: pd.DataFrame, old: pd.DataFrame, keys: list[str], noun: str
) -> tuple[pd.DataFrame, str]:
    both = new.merge(old, on=keys, suffixes=("", "_old"))
    counts = (
        f"{len(new) - len(both):,} only in the new run and {len(old) - len(both):,} only in the old"
    )
    return both, f"Of the {noun}, {len(both):,} are in both runs, {counts}."


def _ranges(results: Results) -> pd.DataFrame:
    """The timings, with their extreme samples and the ``gap`` that would be beyond their noise."""
    samples = results["samples"]
    medians = samples.groupby([*TIMING, "process"])["us"].median().groupby(TIMING)
    least = medians.size().map(lambda count: _LEAST_GAP if count > 1 else _LEAST_GAP_OF_ONE)
    ranges = samples.groupby(TIMING)["us"].agg(least_us="min", most_us="max")
    ranges["gap"] = (medians.max() / medians.min()).clip(lower=least)
    return results["benchmarks"].merge(ranges.reset_index(), how="left", on=TIMING)


def _timing(row: pd.Series) -> str | None:
    who = f"{NAMES.get(row.contender, row.contender)} {row['mode']}"
    name = f"{row.op}, {row.workload}, {size_label(row.elements)}, {who}"
    if row.status != "ok" or row.status_old != "ok":
        if row.status == row.status_old:
            return None
        return f"{name}: was {row.status_old}; now {row.status}"
    gap = max(row.least_us / row.most_us_old, row.least_us_old / row.most_us)
    if not gap >= max(row.gap, row.gap_old):
        return None
    way = "slower" if row.median_us > row.median_us_old else "faster"
    factor = max(row.median_us / row.median_us_old, row.median_us_old / row.median_us)
    return f"{name}: {factor:.2f}x {way}, from {row.median_us_old:,.4g} to {row.median_us:,.4g} us"


def _verdict(rows: pd.DataFrame) -> str:
    """One case's change, on all of the backends and dtypes that have it."""
    first = rows.iloc[0]
    where = ", ".join(" and ".join(rows[name].unique()) for name in CHECK)
    line = f"{where}: was {first['verdict_old']}; now {first['verdict']}"
    return f"{line}: {first['detail']}" if first["detail"] else line


def _records(frame: pd.DataFrame, *columns: str) -> Rows:
    return list(json.loads(frame[list(columns)].to_json(orient="records")))


def between(new: Results, old: Results) -> Changes:
    now, then = _facts(new), _facts(old)
    checks, checked = _joined(new["conformance"], old["conformance"], CHECK, "checks")
    timings, timed = _joined(_ranges(new), _ranges(old), TIMING, "timings")
    changed = checks[checks["verdict"] != checks["verdict_old"]]
    verdicts = [
        _verdict(rows)
        for _, rows in changed.groupby(["op", "case", "verdict_old", "verdict"], sort=False)
    ]
    lines = [_timing(row) for _, row in timings.iterrows()]
    slower_or_faster = [line for line in lines if line]
    setting = [
        dict(name=key, value_old=then[key], value=x)
        for key, x in now.items()
        if then.get(key, x) != x
    ]
    moved = timings.iloc[[i for i, line in enumerate(lines) if line]]
    return Changes(
        setting=["{name}: was {value_old}; now {value}".format(**fact) for fact in setting],
        verdicts=verdicts,
        timings=slower_or_faster,
        scope=[
            f"{checked} {len(changed):,} changed.",
            f"{timed} {len(slower_or_faster):,} changed beyond the noise, "
            f"which hides any change of less than {_LEAST_GAP}x.",
        ],
        records=dict(
            setting=setting,
            verdicts=_records(changed, *CHECK, "verdict_old", "verdict", "detail"),
            timings=_records(moved, *TIMING, "status_old", "status", "median_us_old", "median_us"),
        ),
    )
