"""A run's summary, in the same words for the terminal and the report."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from reports.results import STAGES, Facts, Results
from reports.speed import NAMES, machines, noise
from reports.survey import KINDS, Survey
from reports.tables import VERDICTS


class Reference(NamedTuple):
    """A framework that some checks were made against."""

    reference: str
    version: str
    source: str
    checks: int


class FrameworkChange(NamedTuple):
    reference: str
    since: str
    change: str
    ops: list[str]
    #: Whether this run's version is from before the change.
    before: bool


def worst(verdicts: pd.Series) -> str:
    return str(max(verdicts, key=VERDICTS.index))


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def _named(references: list[Reference]) -> str:
    return ", ".join(f"{NAMES.get(x.reference, x.reference)} {x.version}" for x in references)


def _why_recorded(references: list[Reference], not_live: dict[str, str]) -> list[str]:
    """A line for each reason why recorded traces were used."""
    by_reason: dict[str, list[Reference]] = {}
    for entry in references:
        why = not_live.get(entry.reference, "")
        by_reason.setdefault(why.removeprefix(f"{entry.reference} is "), []).append(entry)
    return [
        f"Checked against recorded traces of {_named(entries)}, at the steps they store. "
        f"Why not live: {why}."
        for why, entries in by_reason.items()
    ]


class Summary:
    def __init__(self, results: Results) -> None:
        self._results = results
        self._checks = results["conformance"]
        mistakes, timings = results["mistakes"], results["benchmarks"]
        self.counts = {v: int((self._checks["verdict"] == v).sum()) for v in VERDICTS}
        self.ops = int(self._checks["op"].nunique())
        self._stand_ins = self._checks.query("stand_in != '' and verdict != 'not-implemented'")
        self.survey = Survey(results)
        self.planted = len(mistakes)
        self._missed = mistakes[mistakes["verdict"] != "mismatch"]
        self.caught = self.planted - len(self._missed)
        self._failed = timings[timings["status"].str.startswith("failed")]
        statuses = results["findings"]["status"]
        self._unaudited = results["findings"][statuses == "failed"]
        self.trials = {x: int((statuses == x).sum()) for x in ("finding", "agrees", "refused")}
        self.trials |= dict(other=len(statuses) - sum(self.trials.values()), total=len(statuses))
        # In a whole run, the audit covers what happens to be installed.
        self._nothing_audited = results.stages.keys() == {"audit"} and (
            self.trials["other"] == self.trials["total"] and self._unaudited.empty
        )

    @property
    def verdict(self) -> str | None:
        """The verdict of the whole run, or None if it checked nothing."""
        if self.counts["mismatch"]:
            return "mismatch"
        if self.counts["not-run"]:
            return "not-run"
        if self.counts["not-implemented"] == len(self._checks):
            return "not-implemented" if len(self._checks) else None
        return "match"

    @property
    def shown_counts(self) -> dict[str, int]:
        """The counts to print. A rare verdict is left out if no check has it."""
        rare = "departure", "framework-change", "not-implemented"
        return {v: count for v, count in self.counts.items() if count or v not in rare}

    @property
    def passed(self) -> bool:
        return not self.problems

    @property
    def headline(self) -> str:
        if self.verdict in ("mismatch", "not-run"):
            ops = self._checks[self._checks["verdict"] == self.verdict]["op"].nunique()
            implemented = self._checks[self._checks["verdict"] != "not-implemented"]["op"].nunique()
            fault = "Mismatch in" if self.verdict == "mismatch" else "Checks did not run for"
            return f"{fault} {ops} of {counted(implemented, 'op')}"
        if self.verdict == "not-implemented":
            return f"{self._results.subject} implements none of these ops"
        if len(self._missed):
            return f"The suite missed {counted(len(self._missed), 'planted mistake')}"
        if len(self._failed):
            return f"{counted(len(self._failed), 'benchmark')} failed"
        if len(self._unaudited):
            return "The audit failed"
        if self.survey.problems:
            return "The survey is incomplete"
        if self._nothing_audited:
            return "Nothing was audited"
        if self.verdict is None:
            stages = " and ".join(sorted(self._results.stages, reverse=True))
            return f"{stages.capitalize()} only, with no conformance check"
        if self.counts["not-implemented"]:
            return self._partial_headline
        return "The op conforms" if self.ops == 1 else f"All {self.ops} ops conform"

    @property
    def _partial_headline(self) -> str:
        shares = (self._checks["verdict"] == "not-implemented").groupby(self._checks["op"]).mean()
        whole, absent = int((shares == 0).sum()), int((shares == 1).sum())
        return (
            f"Of {counted(self.ops, 'op')}, {self._results.subject} implements {whole} fully, "
            f"{self.ops - whole - absent} in part and {absent} not at all. "
            "What it implements conforms"
        )

    @property
    def problems(self) -> list[str]:
        """Everything that fails the run, a line each."""
        bad = self._checks[self._checks["verdict"] == "mismatch"].itertuples()
        lines = [f"mismatch: {r.op}, {r.case}, {r.backend}, {r.dtype}: {r.detail}" for r in bad]
        for cause, rows in self._checks[self._checks["verdict"] == "not-run"].groupby("detail"):
            ops = rows["op"].unique()
            where = ops[0] if len(ops) == 1 else f"{len(ops)} ops"
            lines.append(f"not-run: {counted(len(rows), 'check')} of {where}: {cause}")
        lines += [f"not caught: {r.mistake}, planted in {r.op}" for r in self._missed.itertuples()]
        for cause, rows in self._unaudited.groupby("detail"):
            lines.append(f"audit of {', '.join(rows['op'].unique())}: {cause}")
        if self._nothing_audited:
            lines.append("not-run: the audit needs a live framework")
        if self.verdict == "not-implemented":
            lines.append(f"not-implemented: {self.headline}. Is it laid out as impl is?")
        lines += self.survey.problems
        return lines + [
            f"benchmark of {r.op}, {r.elements:,} elements, {r.contender} {r.mode}: {r.status}"
            for r in self._failed.itertuples()
        ]

    @property
    def references(self) -> list[Reference]:
        ran = self._checks[self._checks["source"] != "none"]
        return [
            Reference(name, version, source, checks=len(rows))
            for (name, version, source), rows in ran.groupby(["reference", "version", "source"])
        ]

    @property
    def framework_changes(self) -> list[FrameworkChange]:
        changed = self._checks[self._checks["change"] != ""]
        return [
            FrameworkChange(
                reference=name,
                since=since,
                change=text,
                ops=list(rows["op"].unique()),
                before=bool((rows["verdict"] == "framework-change").any()),
            )
            for (name, since, text), rows in changed.groupby(["reference", "changed_in", "change"])
        ]

    def _ops_only_from(self, is_such: Callable[[Facts], bool]) -> int:
        """The number of ops that only such runs have checked."""
        runs = self._results.runs.get("conformance", [])
        others = self._checks["run"].isin([run["run"] for run in runs if not is_such(run)])
        return self.ops - int(self._checks[others]["op"].nunique())

    def _absent(self, stage: str) -> dict[str, str]:
        """For each framework that has rows in this stage but did not run live, the reason."""
        rows = self._results[STAGES[stage][0]]
        column = "contender" if stage == "benchmarks" else "reference"
        return {
            name: why
            for run in self._results.runs.get(stage, [])
            for name, why in run["not_live"].items()
            if ((rows["run"] == run["run"]) & (rows[column] == name)).any()
        }

    @property
    def caveats(self) -> list[str]:
        """The limits of this run, which a reader might otherwise overlook."""
        facts, lines = self._results.stages.get("conformance"), []
        recorded = [entry for entry in self.references if entry.source != "live"]
        if facts and recorded:
            lines += _why_recorded(recorded, self._absent("conformance"))
        if ops := self._ops_only_from(lambda run: not run.get("jit", True)):
            where = "" if ops == self.ops else f" for {ops} of the ops"
            lines.append(
                f"Numba's JIT was disabled{where}, so no compiled code was checked or timed, "
                "only NumPy."
            )
        if ops := self._ops_only_from(lambda run: run["quick"]):
            where = "" if ops == self.ops else f" for {ops} of the ops"
            lines.append(
                f"A quick run{where} checked only each op's main case and its invalid inputs."
            )
        for stage, runs in self._results.runs.items():
            if len(runs) > 1:
                first, last = (run["date"][:16].replace("T", " ") for run in (runs[0], runs[-1]))
                lines.append(
                    f"{stage.capitalize()}: the rows are from {len(runs)} runs, between {first} "
                    f"and {last} UTC. Each row names its run."
                )
        is_of_a_subject = bool(facts and facts.get("subject"))
        if is_of_a_subject:
            lines.append(
                "For your own implementation, the weights, learning rates and results are compared "
                "over a whole run. Invalid inputs, graph ops and model training are not checked."
            )
        if facts and self.ops < facts["catalogue"] and (facts["only"] or not is_of_a_subject):
            lines.append(
                f"The run covers only {self.ops} of the catalogue's {facts['catalogue']} ops."
            )
        if len(self._stand_ins):
            checks, ops = len(self._stand_ins), self._stand_ins["op"].nunique()
            lines.append(
                f"In {counted(checks, 'check')} of {counted(ops, 'op')}, the reference is a "
                "stand-in for the framework, such as its code with a known bug patched."
            )
        if changed := self.counts["framework-change"]:
            lines.append(
                f"In {counted(changed, 'check')}, impl follows a later release of the framework, "
                "which changed the behaviour."
            )
        for op, rows in self._checks.groupby("op", sort=False):
            lack = rows["detail"].iloc[0]
            if lack and (rows["verdict"] == "not-implemented").all():
                lines.append(f"{self._results.subject} has {op}, but no case could run it: {lack}.")
        if missing := int((self._results["coverage"]["status"] == "missing").sum()):
            lines.append(
                f"Not implemented: {missing} of the frameworks' optimizers and schedulers."
            )
        if ties := int(self._checks["ties"].sum()):
            lines.append(
                f"For {counted(ties, 'value')}, rounding decides a sign or a threshold (a tie), "
                "so either outcome conforms."
            )
        for name, why in self._absent("audit").items():
            lines.append(f"{NAMES.get(name, name)} was not audited: {why}.")
        if self.survey.absent:
            lines.append(f"Not installed, and so not surveyed: {', '.join(self.survey.absent)}.")
        used = dict.fromkeys(machines(self._results).values())
        if len(used) > 1:
            lines.append(
                f"The timings are from different machines or thread counts ({'; '.join(used)}). "
                "Each ratio is within one, but a mean of ratios may span them."
            )
        if noisy := noise(self._results):
            lines.append(noisy)
        if any(run.get("quick") for run in self._results.runs.get("benchmarks", [])):
            lines.append(
                "A quick benchmark uses small sizes and one set of processes. It leaves out "
                "torch.compile, which is torch's fastest mode for some optimizers."
            )
        untimed = self._absent("benchmarks")
        return lines + [
            f"{NAMES.get(name, name)} was not timed: {why}." for name, why in untimed.items()
        ]

    @property
    def lines(self) -> list[str]:
        lines = []
        if live := [entry for entry in self.references if entry.source == "live"]:
            lines.append(f"Checked against {_named(live)}, live, at every step.")
        for name, count in Counter(x.reference for x in self.framework_changes).items():
            lines.append(
                f"The report lists {counted(count, 'change')} between releases of "
                f"{NAMES.get(name, name)}."
            )
        if probed := self.trials["total"] - self.trials["other"]:
            lines.append(
                f"The audit tried {counted(probed, 'code path')} of the frameworks, and has "
                f"{counted(self.trials['finding'], 'finding')}."
            )
        if (survey := self.survey).subjects:
            kinds = ", ".join(f"{survey.kinds[kind]} {kind}" for kind in reversed(KINDS))
            lines.append(
                f"Of {survey.subjects} optimizers and schedulers of other libraries, "
                f"{survey.differing} differ from the op that they claim to be, in "
                f"{counted(survey.differences, 'way')}: {kinds}."
            )
        lines += self.caveats
        if self.planted:
            lines.append(f"Planted mistakes caught: {self.caught} of {self.planted}.")
        counts = ", ".join(f"{count:,} {verdict}" for verdict, count in self.shown_counts.items())
        lines.append(f"{self.headline}: {counts}." if self.verdict else f"{self.headline}.")
        return lines

    def to_data(self) -> dict[str, object]:
        return {
            "passed": self.passed,
            "verdict": self.verdict,
            "counts": self.counts,
            "ties": int(self._checks["ties"].sum()),
            "stand_ins": len(self._stand_ins),
            "references": [entry._asdict() for entry in self.references],
            "framework_changes": [change._asdict() for change in self.framework_changes],
            "mistakes": {"planted": self.planted, "caught": self.caught},
            "noisy": bool(noise(self._results)),
            "audit": self.trials,
            "survey": self.survey.to_data(),
            "problems": self.problems,
        }
