"""From a case and its reference trace to a verdict."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Literal

from impl.engine import Backend, use_backend
from reference.case import Case
from reference.trace import Trace
from suites.catalogue.record import Config, Op
from suites.conformance.known import objection
from suites.core.compare import Comparison, compare
from suites.core.subjects import subject
from suites.core.tolerance.traces import Measure
from suites.references import NoTraceError

Verdict = Literal[
    "match", "mismatch", "departure", "known-difference", "framework-change", "not-run"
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
    difference, known, change = result.difference, config.known, config.change
    if difference and change and difference.way == change.way and change.came_after(trace.version):
        return Judgement("framework-change", difference.text, result)
    if difference and known and difference.way == known.way:
        try:
            with _on(backend):
                fault = objection(op, config, case, trace, witness)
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
