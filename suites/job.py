"""The main job and its parts: run some stages, and write their results folder."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from impl.engine import jit_enabled
from reports import files, merging, page, results
from reports.results import Facts, Results, Rows
from suites import catalogue, forecast
from suites.audit import runner as auditing
from suites.benchmarks import plan
from suites.benchmarks.runner import bench
from suites.catalogue.record import Op
from suites.conformance.runner import conform
from suites.coverage import coverage
from suites.descriptions import descriptions
from suites.errors import UsageError
from suites.facts import facts
from suites.port.pairs import differences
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
    pythons: Mapping[str, str] = field(default_factory=dict)
    track: Track = silently

    def run(self, stages: Sequence[str], out: Path) -> Finished:
        """Run the stages, and add their rows to the folder's."""
        if self.full and self.quick:
            raise UsageError("--full and --quick do not go together")
        if not jit_enabled():
            stages = [stage for stage in stages if stage != "benchmarks"]
            if not stages:
                raise UsageError("the benchmarks time compiled code, and NUMBA_DISABLE_JIT is set")
        ops = catalogue.select(self.only)
        work = {
            "conformance": (self._conformance, ops),
            "audit": (self._audit, auditing.audited(ops)),
            "benchmarks": (self._benchmarks, [op for op in ops if op.bench and self._times(op)]),
        }
        if not any(work[stage][1] for stage in stages):
            if "audit" in stages:
                raise UsageError("none of these ops has a path to audit")
            raise UsageError("none of these ops has a benchmark; 'samestep list' shows which do")
        with files.held(out):
            earlier, new = self._prepare(out, stages), Results()
        for stage in stages:
            if stage in earlier.runs and (reason := self._obstacle(earlier, stage, work[stage][1])):
                raise UsageError(f"{out} cannot take this run: {reason}. {_WAYS_OUT}")
        for stage in stages:
            take, its_ops = work[stage]
            about, tables = take(its_ops)
            new.add(stage, self._scope | about, tables)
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
        return dict(
            seed=self.seed, quick=self.quick, only=list(self.only), catalogue=len(catalogue.OPS)
        )

    @property
    def _reach(self) -> plan.Scope:
        if self.full:
            return "full"
        return "quick" if self.quick else "usual"

    def _prepare(self, out: Path, stages: Sequence[str]) -> Results:
        """A whole run may replace tables that are spoiled."""
        return results.prepare(out, stages, stages if merging.is_whole(self._scope) else ())

    def _obstacle(self, earlier: Results, stage: str, ops: list[Op]) -> str | None:
        """Why the stage's rows could not join the folder's, known before any of its work."""
        if merging.is_whole(self._scope) and (jit_enabled() or stage != "conformance"):
            return None
        with References(ops, self.source, self.pythons) as references:
            for name, reference in references.items():
                broken = reference.source == "none"
                if broken and merging.has_results_of(earlier, stage, name, [op.id for op in ops]):
                    return f"it has results that would be erased, as {reference.why_not_live}"
            about = self._scope | facts(references.versions, references.not_live)
            if stage == "conformance":
                rows = forecast.checks(ops, references, self.seed, self.quick)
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
            except (results.ResultsError, FileExistsError) as error:
                aside = Path(tempfile.mkdtemp(prefix="run-", dir=out))
                aside.chmod(out.stat().st_mode)
                new.save(aside, page.render(new))
                raise UsageError(
                    f"{out} changed during this run, and cannot take it: {error}. "
                    f"This run's results are in {aside}"
                ) from None
            whole, kept = merging.merged(earlier, new)
            return Finished(new, kept, whole.save(out, page.render(whole)))

    def _times(self, op: Op) -> bool:
        return bool(self.only) or self.full or op.id in plan.REPRESENTATIVE

    def _conformance(self, ops: list[Op]) -> _Outcome:
        with References(ops, self.source, self.pythons) as references:
            tables = conform(ops, references, self.seed, self.quick, self.track)
            tables["coverage"] = coverage(references, self.only)
            tables |= {"ops": descriptions(ops), "differences": differences(ops, self.track)}
            return facts(references.versions, references.not_live), tables

    def _audit(self, ops: list[Op]) -> _Outcome:
        with References(ops, self.source, self.pythons) as references:
            tables = {"findings": auditing.audit(ops, references, self.track)}
            return facts(references.versions, references.not_live), tables

    def _benchmarks(self, ops: list[Op]) -> _Outcome:
        tables, versions, absent = bench(ops, self._reach, self.source, self.pythons, self.track)
        return facts(versions, absent), tables
