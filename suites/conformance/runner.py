"""Checks ops against their references, and tabulates what it finds."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any

import numpy as np

from impl.records import algorithms
from reference.case import Case
from reference.codec import encode
from reference.trace import Trace
from reports.results import Rows
from suites.catalogue.record import Config, Op
from suites.conformance.subjects import Subject
from suites.conformance.verdict import Judgement, judge
from suites.core.compare import CHECKS
from suites.core.mistakes import LBFGS_MISTAKES, MISTAKES
from suites.core.subjects import steps_of
from suites.core.tolerance import TOLERANCE
from suites.progress import Track, silently
from suites.references import NoTraceError, Reference, References

_IMPL = Subject()
#: A case, with the reference's trace and then the witness's if there is one.
_Job = tuple[Config, Case, list[Future[Trace]]]


def conform(
    ops: Sequence[Op],
    references: References,
    seed: int,
    quick: bool = False,
    track: Track = silently,
    subject: Subject = _IMPL,
) -> dict[str, Rows]:
    """The tables ``conformance``, ``errors``, ``mistakes`` and ``schedules``."""

    def requested(op: Op) -> list[_Job]:
        jobs: list[_Job] = []
        for config, case in subject.cases(op, seed, quick):
            runs = op.runs(config, case) if subject.has(op) else []
            pending = [
                _reference(references, config, framework, run).request(op, run)
                for framework, run in runs
            ]
            jobs.append((config, case, pending))
        return jobs

    jobs = [(op, requested(op)) for op in track(ops, "Making the cases")]
    tables: dict[str, Rows] = {"conformance": [], "errors": [], "mistakes": [], "schedules": []}
    for _ in track(ops, "Checking conformance"):
        op, cases = jobs.pop(_first_ready([cases for _, cases in jobs]))
        curves: dict[tuple[str, str, int], float] = defaultdict(float)
        rows = list(_verdicts(op, cases, subject, references, curves))
        tables["conformance"] += rows
        tables["errors"] += [
            dict(op=op.id, dtype=dtype, check=check, step=step, error=error)
            for (dtype, check, step), error in sorted(curves.items())
        ]
        if op.kind == "scheduler" and rows and rows[0].get("steps_compared"):
            tables["schedules"] += _rates(op, subject.trace(cases[0][1]), cases[0][2][0].result())
        # A mistake shows something only in a case that passes without it.
        if subject.has_our_rules and op.kind == "optimizer" and rows[0]["verdict"] == "match":
            config, case, (trace, *_) = cases[0]
            tables["mistakes"] += planted(op, config, case, trace.result(), "numpy")
    position = {op.id: k for k, op in enumerate(ops)}
    for table in tables.values():
        table.sort(key=lambda row: position[row["op"]])
    return tables


def _first_ready(jobs_by_op: list[list[_Job]]) -> int:
    """Wait for any op to have all of its traces, so that a slow framework holds up no other."""
    while True:
        awaited = []
        for index, jobs in enumerate(jobs_by_op):
            missing = [trace for *_, traces in jobs for trace in traces if not trace.done()]
            if not missing:
                return index
            awaited.append(missing[-1])
        wait(awaited, return_when=FIRST_COMPLETED)


def _reference(references: References, config: Config, framework: str, case: Case) -> Reference:
    """A known difference and the class of an error belong to the backend that they were seen on."""
    if config.known or config.refused:
        return references[framework]
    return references.for_case(framework, case)


def _verdicts(
    op: Op,
    cases: list[_Job],
    subject: Subject,
    references: References,
    curves: dict[tuple[str, str, int], float],
) -> Iterator[dict[str, Any]]:
    """A row for each case and backend. ``curves`` gathers the worst error at each step."""
    for config, case, pending in cases:
        row = dict(
            op=op.id,
            kind=op.kind,
            family=op.family,
            case=config.name,
            input="invalid" if config.refused else "valid",
            dtype=case.dtype,
            reference=op.framework_of(config),
            stand_in=op.stand_in_of(config),
            changed_in=config.change and config.change.since,
            change=config.change and config.change.text,
            tolerance=TOLERANCE,
            steps=case.steps,
        )
        lack = {} if subject.has(op) else dict(verdict="not-implemented", detail="")
        try:
            traces = [future.result() for future in pending]
        except NoTraceError as error:
            lack = dict(verdict="not-run", detail=str(error))
        if lack:
            yield from (row | lack | dict(backend=x, source="none") for x in subject.backends(op))
            continue
        trace = traces[0]
        row |= dict(
            source=_reference(references, config, op.framework_of(config), case).source,
            version=trace.version,
            mode=trace.mode,
            bits=_bits(trace) if not config.known or config.known.repeatable else "",
        )
        for backend in subject.backends(op):
            judgement = subject.judge(op, config, case, traces, backend)
            outcome, known = _outcome(judgement), judgement.verdict == "known-difference"
            if known and config.known and not config.known.repeatable:
                outcome = {key: outcome[key] for key in ("verdict", "detail", "steps_compared")}
            yield row | dict(backend=backend) | outcome
            if judgement.verdict in ("match", "mismatch"):
                for check, errors in judgement.comparison.errors.items():
                    for step, worst in errors.items():
                        key = case.dtype, check, step
                        curves[key] = max(curves[key], worst)


def _bits(trace: Trace) -> str:
    """A digest of the framework's values. An error's wording is no part of it."""
    ending = trace.refusal and [trace.refusal.step, trace.refusal.kinds[0]]
    values = {name: trace.values[name] for name in sorted(trace.values)}
    return hashlib.sha256(encode([values, ending])).hexdigest()[:16]


def _rates(op: Op, ours: Trace, theirs: Trace) -> Rows:
    """The first group's learning rates, at the steps that both traces have."""
    rates: dict[int, list[float]] = {}
    for trace in (theirs, ours):
        for step, rate in zip(trace.steps[::-1], trace.values.get("lr", [])[::-1], strict=False):
            rates.setdefault(step, []).append(float(np.ravel(rate)[0]))
    return [
        dict(op=op.id, step=step, expected=x[0], rate=x[1])
        for step, x in sorted(rates.items())
        if len(x) == 2
    ]


def _outcome(judgement: Judgement) -> dict[str, Any]:
    comparison = judgement.comparison
    stepwise, free = (max(comparison.errors[check].values(), default=None) for check in CHECKS)
    outcome = dict(
        verdict=judgement.verdict,
        detail=judgement.detail,
        error=max((x for x in (stepwise, free) if x is not None), default=None),
        stepwise_error=stepwise,
        free_running_error=free,
        steps_compared=len(comparison.errors[CHECKS[1]]),
        ties=len(comparison.ties),
    )
    if difference := comparison.difference:
        element = None if difference.element is None else str(list(difference.element))
        outcome |= dict(first_step=difference.step, slot=difference.slot, element=element)
    return outcome


@np.errstate(all="ignore")
def planted(op: Op, config: Config, case: Case, trace: Trace, backend: str) -> Rows:
    """The verdict on a case with each mistake that its rules allow."""
    steps, judged = steps_of(case), {}
    for mistake in MISTAKES:
        shows = mistake.steps and mistake.steps <= case.steps
        if shows and any(mistake.fits(step) for step in steps):
            wrong = mistake.on(backend)
            judged[mistake.name] = judge(op, config, case, trace, wrong, stop_early=True)
    if op.record.algorithm is algorithms.LBFGS:
        for name, patched in LBFGS_MISTAKES.items():
            with patched():
                judged[name] = judge(op, config, case, trace, backend, stop_early=True)
    where = dict(op=op.id, case=config.name, backend=backend, dtype=case.dtype)
    return [where | dict(mistake=name) | _outcome(judgement) for name, judgement in judged.items()]
