"""The main job and its parts: run some stages, and write their results folder."""

import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import get_args

from impl.engine import jit_enabled
from reports import files, merging, page, results
from reports.results import Facts, Results, Rows
from reports.speed import noise
from suites import catalogue, contender, forecast
from suites.audit import runner as auditing
from suites.benchmarks import plan
from suites.benchmarks.plan import Guest
from suites.benchmarks.runner import bench
from suites.catalogue.record import Op
from suites.check.survey import runner as surveying
from suites.conformance.runner import conform
from suites.conformance.subjects import Subject, hosted, name_of
from suites.coverage import coverage
from suites.descriptions import descriptions
from suites.errors import UsageError
from suites.facts import facts
from suites.port.background import comparing
from suites.progress import Track, silently
from suites.references import References, Source

_WAYS_OUT = "Give another --out, or replace those rows by a run without --only and --quick"

_Outcome = tuple[Facts, Mapping[str, Rows]]


@dataclass(frozen=True)
class Finished:
    #: This run's results; those of earlier runs that the folder keeps; and the report of both.
    new: Results
    kept: Results
    report: Path


@dataclass(frozen=True)
class Job:
    only: Sequence[str] = ()
    quick: bool = False
    full: bool = False
    seed: int = catalogue.SEED
    source: Source = "auto"
    #: For each framework, its interpreter. The benchmarks time any further ones beside it.
    pythons: Mapping[str, Sequence[str]] = field(default_factory=dict)
    track: Track = silently
    #: A module or a file to check in the place of `impl`, and its seconds for each case.
    subject: str | None = None
    timeout: float = 20.0
    #: A folder that ``samestep record`` wrote.
    traces: Path | None = None
    #: The user's kernels, by name.
    contenders: Mapping[str, str] = field(default_factory=dict)

    def run(self, stages: Sequence[str], out: Path) -> Finished:
        """Run the stages, and add their rows to the folder's."""
        self._require_sense(stages)
        if not jit_enabled():
            stages = [stage for stage in stages if stage != "benchmarks"]
            if not stages:
                raise UsageError("the benchmarks time compiled code, and NUMBA_DISABLE_JIT is set")
        if list(stages) == ["survey"]:
            entries = surveying.selected(self.only)
            return self.add("survey", partial(surveying.survey, entries, self.track), out)
        ops = catalogue.select(self.only)
        if self.subject is None:
            return self._run(stages, ops, Subject(), out)
        with hosted(self.subject, ops, self.timeout) as subject:
            ops = [op for op in ops if any(subject.cases(op, self.seed, self.quick))]
            if not ops:
                raise UsageError("none of these ops has a case that --subject can run")
            return self._run(stages, ops, subject, out)

    def _require_sense(self, stages: Sequence[str]) -> None:
        if self.full and self.quick:
            raise UsageError("--full and --quick cannot be used together")
        if self.source not in get_args(Source):
            raise UsageError(f"the source must be auto, live or recorded, not {self.source!r}")
        if self.contenders and not self.only:
            raise UsageError("--contender needs --only, with the op that it implements")
        if "benchmarks" not in stages and any(len(paths) > 1 for paths in self.pythons.values()):
            raise UsageError("only the benchmarks take two interpreters for one framework")
        if self.traces and (self.source == "live" or self.pythons):
            raise UsageError("--traces cannot be used with --source live or with --python")
        if self.traces and not any(self.traces.glob("*.trace")):
            raise UsageError(
                f"{self.traces} has no traces. 'samestep record --out DIR' writes them"
            )

    def _run(self, stages: Sequence[str], ops: list[Op], subject: Subject, out: Path) -> Finished:
        work: dict[str, tuple[Callable[[list[Op]], _Outcome], list[Op]]] = {
            "conformance": (partial(self._conformance, subject), ops),
            "audit": (self._audit, auditing.audited(ops)),
            "benchmarks": (self._benchmarks, [op for op in ops if op.bench and self._times(op)]),
        }
        if not any(work[stage][1] for stage in stages):
            if "audit" in stages:
                raise UsageError("none of these ops has a path to audit")
            raise UsageError("none of these ops has a benchmark; 'samestep list' shows which do")
        with files.held(out):
            earlier, new = self._prepare(out, stages), Results()
        if (
            "conformance" in stages
            and "conformance" in earlier.runs
            and earlier.subject != subject.name
        ):
            raise UsageError(
                f"{out} has the checks of {earlier.subject}, and not of {subject.name}. "
                "Give another --out"
            )
        for stage in stages:
            if stage in earlier.runs and (
                reason := self._obstacle(earlier, stage, work[stage][1], subject)
            ):
                raise UsageError(f"this run cannot be added to {out}: {reason}. {_WAYS_OUT}")
        for stage in stages:
            take, its_ops = work[stage]
            about, tables = take(its_ops)
            new.add(stage, self._scope | about, tables)
        if "benchmarks" in stages:
            new.stages["benchmarks"]["noisy"] = bool(noise(new))
        (finished,) = (self._save(x, out) for x in self.track([new], "Writing the report"))
        return finished

    def add(self, stage: str, work: Callable[[], Mapping[str, Rows]], out: Path) -> Finished:
        """As `run`, for a stage that needs no framework and whose ``work`` gives its tables."""
        with files.held(out):
            self._prepare(out, [stage])
        new = Results()
        tables = work()
        new.add(stage, self._scope | facts({}, {}), tables)
        return self._save(new, out)

    @property
    def _scope(self) -> Facts:
        """All that ``samestep rerun`` needs. Of the user's programs it has only the names."""
        options = dict(
            source=self.source,
            full=self.full,
            timeout=float(self.timeout),
            traces=self.traces is not None,
            pythons={framework: len(paths) for framework, paths in self.pythons.items()},
            contenders=list(self.contenders),
        )
        scope = dict(seed=self.seed, quick=self.quick, only=list(self.only), options=options)
        return scope | dict(catalogue=len(catalogue.OPS), subject=name_of(self.subject or ""))

    def _references(self, ops: Iterable[Op]) -> References:
        pythons = {framework: paths[0] for framework, paths in self.pythons.items()}
        return References(ops, "recorded" if self.traces else self.source, pythons, self.traces)

    @property
    def _reach(self) -> plan.Scope:
        if self.full:
            return "full"
        return "quick" if self.quick else "usual"

    def _prepare(self, out: Path, stages: Sequence[str]) -> Results:
        """A whole run may replace tables that are spoiled."""
        return results.prepare(out, stages, stages if merging.is_whole(self._scope) else ())

    def _obstacle(
        self, earlier: Results, stage: str, ops: list[Op], subject: Subject
    ) -> str | None:
        """Why the stage's rows could not join the folder's, known before any of its work."""
        if merging.is_whole(self._scope) and (jit_enabled() or stage != "conformance"):
            return None
        with self._references(filter(subject.has, ops)) as references:
            for name, reference in references.items():
                broken = reference.source == "none"
                if broken and merging.has_results_of(earlier, stage, name, [op.id for op in ops]):
                    return f"it has results that would be erased, as {reference.why_not_live}"
            about = self._scope | facts(references.versions, references.not_live)
            if stage == "conformance":
                rows = forecast.checks(ops, references, self.seed, self.quick, subject)
            elif stage == "benchmarks":
                rows = forecast.timings(ops, self._reach)
            else:
                return None
        return merging.conflict(earlier, stage, about, rows)

    def _save(self, new: Results, out: Path) -> Finished:
        out.mkdir(parents=True, exist_ok=True)
        with files.held(out):
            # It is read again, as another run may have saved there in the meantime.
            try:
                earlier = self._prepare(out, list(new.runs))
                for stage, about in new.stages.items():
                    rows = new[results.STAGES[stage][0]]
                    if reason := merging.conflict(earlier, stage, about, rows):
                        raise results.ResultsError(reason)
                whole, kept = merging.merged(earlier, new)
                report = page.render(whole)
                # It raises if a file of the user's has a plot's name.
                report.as_files(out)
            except (results.ResultsError, FileExistsError) as error:
                aside = Path(tempfile.mkdtemp(prefix="run-", dir=out))
                aside.chmod(out.stat().st_mode)
                new.save(aside, page.render(new))
                raise UsageError(
                    f"{out} changed during this run, so the run cannot be added to it: {error}. "
                    f"This run's results are in {aside}"
                ) from None
            return Finished(new, kept, whole.save(out, report))

    def _times(self, op: Op) -> bool:
        return bool(self.only) or self.full or op.id in plan.REPRESENTATIVE

    def _conformance(self, subject: Subject, ops: list[Op]) -> _Outcome:
        is_impl = self.subject is None
        with (
            self._references(filter(subject.has, ops)) as references,
            comparing(ops if is_impl else []) as pairs,
        ):
            tables = conform(ops, references, self.seed, self.quick, self.track, subject)
            tables["ops"] = descriptions(ops)
            tables["coverage"] = coverage(references, self.only) if is_impl else []
            tables["differences"] = [row() for row in self.track(pairs, "Comparing")]
            return facts(references.versions, references.not_live), tables

    def _audit(self, ops: list[Op]) -> _Outcome:
        with self._references(ops) as references:
            tables = {"findings": auditing.audit(ops, references, self.track)}
            return facts(references.versions, references.not_live), tables

    def _benchmarks(self, ops: list[Op]) -> _Outcome:
        guests = [
            Guest(name, contender.__name__, environment={contender.VARIABLE: target})
            for name, target in self.contenders.items()
        ]
        if guests and not any(op.kind == "optimizer" for op in ops):
            raise UsageError("a contender must be an optimizer, and --only names none")
        for framework, paths in self.pythons.items():
            guests += [Guest(f"{framework} #{n}", framework, x) for n, x in enumerate(paths[1:], 2)]
        pythons = {framework: paths[0] for framework, paths in self.pythons.items()}
        tables, versions, absent = bench(ops, self._reach, self.source, pythons, self.track, guests)
        return facts(versions, absent), tables
