"""The main job and its parts: run some stages, and write their results folder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from impl.engine import jit_enabled
from reports import page, results
from reports.results import Results, Rows
from suites import catalogue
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

_Outcome = tuple[dict[str, Any], Mapping[str, Rows]]


@dataclass(frozen=True)
class Job:
    only: Sequence[str] = ()
    quick: bool = False
    full: bool = False
    seed: int = catalogue.SEED
    source: Source = "auto"
    pythons: Mapping[str, str] = field(default_factory=dict)
    track: Track = silently

    def run(self, stages: Sequence[str], out: Path) -> tuple[Results, Results, Path]:
        """This run's results, the folder's other stages, and the report of both."""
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
        kept, new = results.prepare(out, stages), Results()
        scope = dict(
            seed=self.seed, quick=self.quick, only=list(self.only), catalogue=len(catalogue.OPS)
        )
        for stage in stages:
            take, its_ops = work[stage]
            about, tables = take(its_ops)
            new.add(stage, scope | about, tables)
        whole = kept.updated(new)
        (html,) = map(page.render, self.track([whole], "Writing the report"))
        return new, kept, whole.save(out, html)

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
        reach: plan.Scope = "full" if self.full else "quick" if self.quick else "usual"
        tables, versions, absent = bench(ops, reach, self.source, self.pythons, self.track)
        return facts(versions, absent), tables
