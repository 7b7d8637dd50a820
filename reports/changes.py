"""What differs between two runs, and whether that fails a gate."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from reports.results import Results, Rows
from reports.speed import NAMES, label_of, noise, size_label
from reports.summary import counted
from reports.tables import CHECK, TIMING, VERDICTS

#: The kinds of change, each with what it compares.
KINDS = {
    "verdicts": "checks",
    "findings": "audited paths and surveyed probes",
    "numbers": "errors against the framework",
    "bits": "framework traces",
    "timings": "timings",
}
#: Those that fail a gate unless the user chooses others.
USUAL = ("verdicts", "findings", "timings")

#: Timings vary more between processes than within one, and a run may have a thousand of them. So a
#: timing counts as changed only if this factor separates all of its samples from all of the other
#: run's. The larger factor applies if a run used one process, which hides that variation.
_LEAST_GAP, _LEAST_GAP_OF_ONE = 1.25, 1.5
#: The outcomes of a path or a probe, from the best to the worst. _UNTRIED took no step.
_GOOD, _UNTRIED, _INTENDED, _BAD = range(4)
_OUTCOMES = {
    **dict.fromkeys(("agrees", "conforms"), _GOOD),
    **dict.fromkeys(("refused", "not tried", "not run"), _UNTRIED),
    **dict.fromkeys(("design choice", "convention", "side effect"), _INTENDED),
    **dict.fromkeys(("finding", "unexplained", "defect", "failed"), _BAD),
}


class Change(NamedTuple):
    text: str
    #: For numbers and bits, any change counts as one for the worse.
    is_worse: bool


@dataclass(frozen=True)
class Comparison:
    """The comparison of one kind of result."""

    #: How many are in both runs, only in the new one, and only in the old one.
    compared: int
    only_new: int
    only_old: int
    changes: list[Change]
    #: A record for each row that changed. One change may stand for several.
    records: Rows


@dataclass(frozen=True)
class Changes:
    #: What differs in the machine and the packages.
    setting: Rows
    kinds: dict[str, Comparison]
    #: The kinds that fail the gate. If the user named them, each must have been compared.
    fail_on: Collection[str] = USUAL
    are_named: bool = False
    warnings: list[str] = field(default_factory=list)

    @property
    def failures(self) -> list[str]:
        chosen = (self.kinds[kind].changes for kind in KINDS if kind in self.fail_on)
        return [change.text for changes in chosen for change in changes if change.is_worse]

    @property
    def uncompared(self) -> list[str]:
        """The kinds that the gate needs, but in which the two runs share no result."""
        empty = [kind for kind in self.fail_on if not self.kinds[kind].compared]
        return empty if self.are_named or len(empty) == len(self.fail_on) else []

    @property
    def exit_code(self) -> int:
        if self.failures:
            return 1
        return 2 if self.uncompared else 0

    @property
    def headline(self) -> str:
        if self.failures:
            return f"The gate fails: {counted(len(self.failures), 'change')} for the worse"
        if self.uncompared:
            what = " or the ".join(self.uncompared)
            return f"Nothing was compared: the two runs have nothing in common in the {what}"
        compared = [kind for kind in KINDS if kind in self.fail_on and self.kinds[kind].compared]
        passes = f"The gate passes: no change for the worse in the {' or the '.join(compared)}"
        if dropped := sum(self.kinds[kind].only_old for kind in self.fail_on):
            return f"{passes}, but the new run lacks {dropped:,} of the old run's results"
        return passes

    @property
    def setting_lines(self) -> list[str]:
        return ["{name}: was {value_old}; now {value}".format(**fact) for fact in self.setting]

    def scope_of(self, kind: str) -> str:
        found = self.kinds[kind]
        line = (
            f"{KINDS[kind].capitalize()}: {found.compared:,} compared, {len(found.records):,} "
            f"changed, {found.only_new:,} only in the new run, {found.only_old:,} only in the old."
        )
        if kind == "timings":
            line += f" A change of less than {_LEAST_GAP}x counts as noise."
        return line

    @property
    def scope(self) -> list[str]:
        present = [k for k, x in self.kinds.items() if x.compared or x.only_new or x.only_old]
        return [*map(self.scope_of, present), *self.warnings]

    def fails(self, kind: str, change: Change) -> bool:
        """Whether this change fails the gate."""
        return change.is_worse and kind in self.fail_on

    @property
    def lines(self) -> list[str]:
        texts = [
            f"FAILS: {change.text}" if self.fails(kind, change) else change.text
            for kind, found in self.kinds.items()
            for change in found.changes
        ]
        return [*self.setting_lines, *texts, *self.scope, f"{self.headline}."]

    def to_data(self) -> dict[str, object]:
        return {
            "passed": self.exit_code == 0,
            "failures": self.failures,
            "compared": {kind: found.compared for kind, found in self.kinds.items()},
            "setting": self.setting,
            **{kind: found.records for kind, found in self.kinds.items()},
            "lines": self.lines,
        }


def _facts(results: Results) -> dict[str, object]:
    facts: dict[str, object] = {}
    for stage in results.stages.values():
        facts |= {key: stage[key] for key in ("cpu", "system", "threads")} | stage["packages"]
        facts["samestep's commit"] = stage.get("commit") or "unknown"
    if conformance := results.stages.get("conformance"):
        facts |= {"seed": conformance["seed"], "subject": conformance.get("subject") or "impl"}
    for name, rows in results["conformance"].query("version != ''").groupby("reference"):
        facts[name] = ", ".join(rows["version"].unique())
        facts[f"{name}'s values"] = ", ".join(rows["source"].unique())
    for name, rows in results["survey"].query("version != ''").groupby("library"):
        facts[name] = ", ".join(rows["version"].unique())
    return facts


def _both(new: pd.DataFrame, old: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    return new.merge(old, on=keys, suffixes=("", "_old"))


def _records(frame: pd.DataFrame, *columns: str) -> Rows:
    return list(json.loads(frame[list(columns)].to_json(orient="records", double_precision=15)))


def _comparison(
    new: pd.DataFrame, old: pd.DataFrame, both: pd.DataFrame, changes: list[Change], records: Rows
) -> Comparison:
    return Comparison(len(both), len(new) - len(both), len(old) - len(both), changes, records)


def _verdicts(new: pd.DataFrame, old: pd.DataFrame) -> Comparison:
    both = _both(new, old, CHECK)
    # A mismatch in a case that the old run did not have is news too.
    every = new.merge(old, how="left", on=CHECK, suffixes=("", "_old"))
    every["verdict_old"] = every["verdict_old"].fillna("not checked")
    is_news = (every["verdict_old"] != "not checked") | (every["verdict"] == "mismatch")
    changed = every[is_news & (every["verdict"] != every["verdict_old"])]
    changes = []
    for (*_, was, now), rows in changed.groupby(
        ["op", "case", "verdict_old", "verdict"], sort=False
    ):
        where = ", ".join(" and ".join(rows[name].unique()) for name in CHECK)
        text = ": ".join(filter(None, [f"{where}: was {was}; now {now}", rows["detail"].iloc[0]]))
        changes.append(
            Change(text, was not in VERDICTS or VERDICTS.index(now) > VERDICTS.index(was))
        )
    # Such as after an upgrade that has removed the framework.
    unseen = both[(both["source_old"] == "live") & (both["source"] == "recorded")]
    for name in unseen["reference"].unique():
        text = f"{NAMES.get(name, name)} was checked live, and now only from recorded traces"
        changes.append(Change(text, is_worse=True))
    records = _records(changed, *CHECK, "verdict_old", "verdict", "detail")
    return _comparison(new, old, both, changes, records)


def _outcomes(results: Results) -> pd.DataFrame:
    """The outcomes of the audit's paths and of the survey's probes, in one table."""
    audited, surveyed = results["findings"], results["survey"]
    surveyed = surveyed.assign(op=surveyed["subject"], path=surveyed["probe"], symptom="")
    return pd.concat([audited, surveyed])[["op", "path", "status", "symptom", "detail"]]


def _is_worse(was: str, now: str) -> bool:
    """For a path whose outcome or symptom has changed. Not running a path does not fix it."""
    rank, old_rank = _OUTCOMES[now], _OUTCOMES.get(was, _GOOD)
    if now == "not run":
        return old_rank != _UNTRIED
    return rank > old_rank or rank == old_rank > _UNTRIED


def _findings(new: pd.DataFrame, old: pd.DataFrame) -> Comparison:
    every = new.merge(old, how="left", on=["op", "path"], suffixes=("", "_old"))
    is_in_both = every["status_old"].notna()
    every = every.fillna({"status_old": "not checked", "symptom_old": ""})
    # A finding on a path that the old run lacks is news too, if that run had any paths.
    is_news = is_in_both | ((every["status"].map(_OUTCOMES) == _BAD) & (len(old) > 0))
    differs = (every["status"] != every["status_old"]) | (every["symptom"] != every["symptom_old"])
    changed, changes = every[is_news & differs], []
    for row in changed.itertuples():
        was = ": ".join(filter(None, (row.status_old, row.symptom_old)))
        now = ": ".join(filter(None, (row.status, row.symptom)))
        where = ", ".join(filter(None, (row.op, row.path)))
        text = f"{where}: was {was}; now {now}. {row.detail}".strip()
        changes.append(Change(text, _is_worse(row.status_old, row.status)))
    columns = "op", "path", "status_old", "status", "symptom_old", "symptom", "detail"
    new, old = (rows[rows["status"] != "not run"] for rows in (new, old))
    both = _both(new, old, ["op", "path"])
    return _comparison(new, old, both, changes, _records(changed, *columns))


def _numbers(new: pd.DataFrame, old: pd.DataFrame) -> Comparison:
    """An error is comparable only over the same steps, which a recorded trace has fewer of."""
    new, old = (checks[checks["error"].notna()] for checks in (new, old))
    both = _both(new, old, [*CHECK, "steps_compared"])
    changed = both[both["error"] != both["error_old"]]
    changes = []
    for op, rows in changed.groupby("op", sort=False):
        most = rows.loc[(rows["error"] - rows["error_old"]).abs().idxmax()]
        where = f"{most['case']}, {most['backend']}, {most['dtype']}"
        text = (
            f"{op}: the error changed in {counted(len(rows), 'check')}; most in {where}, from "
            f"{most['error_old']:.6g} to {most['error']:.6g}"
        )
        changes.append(Change(text, is_worse=True))
    return _comparison(new, old, both, changes, _records(changed, *CHECK, "error_old", "error"))


def _bits(new: pd.DataFrame, old: pd.DataFrame) -> Comparison:
    """The backends share one trace, so each case is compared once."""
    keys = ["op", "case", "dtype"]
    new, old = (checks[checks["bits"] != ""].drop_duplicates(keys) for checks in (new, old))
    both = _both(new, old, [*keys, "source"])
    changed = both[both["bits"] != both["bits_old"]]
    changes = [
        Change(
            f"{op}: {NAMES.get(name, name)} gives different bits in "
            f"{counted(len(rows), 'case')}, such as "
            f"{rows['case'].iloc[0]}, {rows['dtype'].iloc[0]}",
            is_worse=True,
        )
        for (op, name), rows in changed.groupby(["op", "reference"], sort=False)
    ]
    return _comparison(new, old, both, changes, _records(changed, *keys, "reference"))


def _ranges(results: Results) -> pd.DataFrame:
    """The timings, with their extreme samples and the ``gap`` that would be beyond their noise."""
    samples = results["samples"]
    medians = samples.groupby([*TIMING, "process"])["us"].median().groupby(TIMING)
    least = medians.size().map(lambda count: _LEAST_GAP if count > 1 else _LEAST_GAP_OF_ONE)
    ranges = samples.groupby(TIMING)["us"].agg(least_us="min", most_us="max")
    ranges["gap"] = (medians.max() / medians.min()).clip(lower=least)
    return results["benchmarks"].merge(ranges.reset_index(), how="left", on=TIMING)


def _timing(row: pd.Series) -> Change | None:
    who = label_of(row.contender, row["mode"])
    name = f"{row.op}, {row.workload}, {size_label(row.elements)}, {who}"
    if row.status != "ok" or row.status_old != "ok":
        if row.status == row.status_old:
            return None
        return Change(f"{name}: was {row.status_old}; now {row.status}", row.status_old == "ok")
    gap = max(row.least_us / row.most_us_old, row.least_us_old / row.most_us)
    if not gap >= max(row.gap, row.gap_old):
        return None
    is_slower = row.median_us > row.median_us_old
    factor = max(row.median_us / row.median_us_old, row.median_us_old / row.median_us)
    text = (
        f"{name}: {factor:.2f}x {'slower' if is_slower else 'faster'}, from "
        f"{row.median_us_old:,.4g} to {row.median_us:,.4g} us"
    )
    # The limit is a bare loop, so only the machine can have changed it.
    return Change(text, is_slower and row.contender != "limit")


def _timings(new: pd.DataFrame, old: pd.DataFrame) -> Comparison:
    both = _both(new, old, TIMING)
    both = both[(both["status"] == "ok") | (both["status_old"] == "ok")]
    found = {index: change for index, row in both.iterrows() if (change := _timing(row))}
    columns = *TIMING, "status_old", "status", "median_us_old", "median_us"
    records = _records(both.loc[list(found)], *columns)
    new, old = (timings[timings["status"] == "ok"] for timings in (new, old))
    only_new, only_old = (
        len(new) - sum(both["status"] == "ok"),
        len(old) - sum(both["status_old"] == "ok"),
    )
    return Comparison(len(both), only_new, only_old, list(found.values()), records)


def _noisy(new: Results, old: Results) -> Iterator[str]:
    for name, results in (("new", new), ("old", old)):
        if noise(results):
            yield f"The {name} run's timings are noisy."


def between(new: Results, old: Results, fail_on: Collection[str] | None = None) -> Changes:
    now, then = _facts(new), _facts(old)
    checks = new["conformance"], old["conformance"]
    return Changes(
        setting=[
            dict(name=key, value_old=then[key], value=value)
            for key, value in now.items()
            if then.get(key, value) != value
        ],
        kinds={
            "verdicts": _verdicts(*checks),
            "findings": _findings(_outcomes(new), _outcomes(old)),
            "numbers": _numbers(*checks),
            "bits": _bits(*checks),
            "timings": _timings(_ranges(new), _ranges(old)),
        },
        fail_on=fail_on or USUAL,
        are_named=bool(fail_on),
        warnings=list(_noisy(new, old)),
    )
