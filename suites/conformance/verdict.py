"""From a case and its reference trace to a verdict."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Literal

from impl.engine import Backend, use_backend
from reference.case import Case
from reference.trace import Trace, run
from suites.catalogue.record import Config, Op
from suites.conformance.known import Evidenced, objection
from suites.core.compare import Comparison, compare, compare_runs
from suites.core.subjects import subject
from suites.core.tolerance.traces import Measure
from suites.references import NoTraceError

Verdict = Literal[
    "match",
    "mismatch",
    "departure",
    "known-difference",
    "framework-change",
    "not-implemented",
    "not-run",
]


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    detail: str
    comparison: Comparison


def _on(backend: str | Backend) -> AbstractContextManager[None]:
    """Numba is checked as the default, which is how users come to it."""
    return nullcontext() if backend == "numba" else use_backend(backend)


def judge(
    op: Op,
    config: Config,
    case: Case,
    trace: Trace,
    backend: str | Backend,
    *,
    witness: Trace | None = None,
    pinned: bool = True,
    stop_early: bool = False,
) -> Judgement:
    """``pinned`` says that the trace is of the version on which the known differences were seen."""
    measure = Measure.of(op, case, trace)
    with _on(backend):
        result = compare(
            subject, case, trace, measure, refused=config.refused, stop_early=stop_early
        )

    def ours() -> Trace:
        with _on(backend):
            return run(subject, case)

    return _judged(op, config, case, result, Evidenced(ours, trace, witness), pinned)


def judge_run(
    op: Op, config: Config, case: Case, ours: Trace, traces: Sequence[Trace]
) -> Judgement:
    """Judge a user's subject. It may either copy or fix a known bug of the framework."""
    trace, *witnesses = traces
    is_whole = op.kind == "control flow"
    result = compare_runs(ours, trace, Measure.of(op, case, trace), "the subject", is_whole)
    runs = Evidenced(lambda: ours, trace, next(iter(witnesses), None), is_whole)
    found = _judged(op, config, case, result, runs, pinned=False)
    if config.known and found.verdict == "mismatch" and result.difference:
        return replace(found, detail=result.difference.text)
    return found


def _judged(
    op: Op, config: Config, case: Case, result: Comparison, runs: Evidenced, pinned: bool
) -> Judgement:
    trace = runs.reference
    difference, known, change = result.difference, config.known, config.change
    if difference and change and difference.way == change.way and change.came_after(trace.version):
        return Judgement("framework-change", difference.text, result)
    if difference and known and difference.way == known.way:
        try:
            fault = objection(op, config, case, runs)
        except NoTraceError as error:
            return Judgement("not-run", f"a known difference needs its trace, and {error}", result)
        if fault:
            return Judgement("mismatch", fault, result)
        evidence = f" Evidence: impl matches {known.evidence.what}." if known.evidence else ""
        verdict: Verdict = "known-difference" if known.is_fault else "departure"
        return Judgement(verdict, known.reason + evidence, result)
    if difference:
        return Judgement("mismatch", difference.text, result)
    if known and pinned:
        return Judgement(
            "mismatch", f"this known difference no longer shows: {known.reason}", result
        )
    return Judgement(
        "match", f"both raise {trace.refusal.kinds[0]}" if trace.refusal else "", result
    )
