"""Judges each path of each op, and makes what fails as small as it can."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from impl.engine import use_backend
from impl.operands import Array
from reference.process import Worker, WorkerError
from reports.results import Rows
from suites.audit import java, scripts
from suites.audit.scripts import Path
from suites.audit.twins import Twins, twins_of
from suites.catalogue.record import Op
from suites.check import causes, probes
from suites.check.log import Log
from suites.check.oracle import Oracle
from suites.check.replay import Divergence, Variant, divergence
from suites.check.spec import Spec, can_be_checked
from suites.progress import Track, silently
from suites.references import References

_STEPS, _HALF_STEPS = 8, 3
#: In half precision only gross faults count: off by this share of the element's largest update,
#: beyond this many ε of its weight.
_HALF_SHARE, _HALF_ROUNDING = 0.5, 4
#: Twins that are further apart than this share differ by more than float32's rounding.
_TWINS_APART = 1e-5


class _RefusedError(Exception):
    """The framework raised, which is no silent fault."""


class _Fault(NamedTuple):
    symptom: str
    #: With the framework's results in it, up to the first wrong step.
    log: Log
    found: Divergence


def _printed(worker: Worker, source: str) -> Array:
    answer = worker.ask("script", source=source)
    if isinstance(answer, str):
        raise _RefusedError(answer)
    return np.array(answer, float)


def _in_half(spec: Spec, log: Log, dtype: str) -> Divergence | None:
    """Against `impl` in the same dtype, which computes in float32 and rounds once."""
    kind, finfo = getattr(ml_dtypes, dtype, dtype), getattr(ml_dtypes, "finfo")  # noqa: B009
    oracle, largest = Oracle(spec, log.settings, log.params[0].astype(kind)), np.zeros(1)
    for step, (g, before, observed) in enumerate(
        zip(log.grads, log.params, log.params[1:], strict=False), 1
    ):
        oracle.w[...] = before = before.astype(kind)
        with use_backend("numpy"):
            oracle.step(g.astype(kind))
        expected = oracle.w.astype(float)
        largest = np.maximum(largest, np.abs(expected - before.astype(float)))
        rounding = float(finfo(kind).eps) * np.maximum(
            np.abs(expected), float(finfo(kind).smallest_normal)
        )
        close = np.abs(observed - expected) <= _HALF_SHARE * largest + _HALF_ROUNDING * rounding
        for i in np.flatnonzero(~close & np.isfinite(expected))[:1]:
            return Divergence(step, int(i), "param", expected[i], observed[i])
    return None


@np.errstate(all="ignore")
def _fault(worker: Worker, spec: Spec, path: Path, probe: Log) -> _Fault | None:
    printed = _printed(worker, scripts.script(spec, path, probe))
    log = replace(
        probe, params=printed if spec.schedules else np.vstack([probe.params[0], printed])
    )
    half = path.dtype != "float32"
    found = _in_half(spec, log, path.dtype) if half else divergence(Variant(spec), log, "float32")
    if found is None:
        return None
    before = log.params[found.step - 1, found.position].astype(
        getattr(ml_dtypes, path.dtype, path.dtype)
    )
    symptom = "a wrong rate" if spec.schedules else "a wrong step"
    if path.twist == scripts.REPEATED:
        symptom = "the step is not that for the rows' sum"
    elif not np.isfinite(found.observed):
        symptom = "NaN or Inf where a finite weight is due"
    elif found.observed == float(before) and not spec.schedules:
        symptom = "weights do not move"
    return _Fault(symptom, log.part(found.step), found)


def _plainer(fault: _Fault) -> Iterator[Log]:
    """Inputs that may fail likewise, the plainest first."""
    log = fault.log
    if log.transposed:
        grads = np.array([[1.0, -1, 2, -2, 3, -3]] * len(log.grads))
        yield replace(log, params=np.zeros((1, 6)), grads=grads, indices=None, transposed=(3, 2))
        return
    for size in (1, 8, 16, 32):
        one = log.part(None, [fault.found.position] * size)
        rounded = np.vectorize(lambda x: float(f"{x:.1g}"))(one.grads)
        for grads in (np.ones_like(rounded), rounded):
            yield replace(one, params=np.zeros_like(one.params), grads=grads)
        yield one


def _inputs(spec: Spec, path: Path) -> Iterator[Log]:
    """The benchmark's settings, which are the defaults; and but in half precision, the
    catalogue's."""
    usual = dict(spec.op.bench.args) if spec.op.bench and not spec.schedules else spec.examples[0]
    usual = {name: x for name, x in usual.items() if name in spec.names}
    half = path.dtype != "float32"
    for settings in [usual] if half or usual == spec.examples[0] else [usual, spec.examples[0]]:
        log = probes.probe(spec, "", settings, "float32", steps=_HALF_STEPS if half else _STEPS)
        if half:
            # Nobody expects much of a gradient that is denormal already.
            log.grads[np.abs(log.grads) < np.finfo(np.float16).smallest_normal] = 0
        yield replace(log, transposed=probes.SHAPE if path.twist == scripts.TRANSPOSED else None)


def _trial(worker: Worker, spec: Spec, path: Path) -> dict[str, Any]:
    usual, *others = _inputs(spec, path)
    fault = _fault(worker, spec, path, usual)
    for probe in others:
        # It has taken this path, and may refuse only some settings on it.
        with suppress(_RefusedError):
            fault = fault or _fault(worker, spec, path, probe)
    if fault is None:
        return dict(status="agrees")
    cause = causes.named_cause(spec, [fault.log], "float32") if fault.log.transposed else None
    smaller = () if spec.schedules else (_fault(worker, spec, path, log) for log in _plainer(fault))
    symptom = fault.symptom
    _, log, found = next((x for x in smaller if x and x.symptom == symptom), fault)
    where = "The last rate" if spec.schedules else f"Weight {found.position} in the last line"
    return dict(
        status="finding",
        symptom=cause or symptom,
        detail=f"{where} is {found.observed:.6g}, where {found.expected:.6g} is due.",
        script=scripts.script(spec, path, log),
    )


def _outcome(worker: Worker, source: str) -> Array | str:
    """What it prints, or its error."""
    try:
        return _printed(worker, source)
    except _RefusedError as error:
        return str(error)


def _said(outcome: Array | str) -> str:
    if isinstance(outcome, str):
        return f"raises {outcome.partition(':')[0]}"
    return f"gives [{', '.join(f'{x:.10g}' if x % 1 == 0 else f'{x:.6g}' for x in outcome.flat)}]"


def _twins_trial(worker: Worker, trials: Sequence[Twins]) -> dict[str, Any]:
    refusals = []
    for twins in trials:
        got, plain = _outcome(worker, twins.script), _outcome(worker, twins.plain)
        if isinstance(got, str) and isinstance(plain, str):
            refusals.append(got)
            continue
        if isinstance(got, str):
            symptom = "it fails, where the plain way runs"
        elif isinstance(plain, str):
            symptom = "an error is lost"
        elif got.shape != plain.shape or not np.allclose(got, plain, rtol=_TWINS_APART, atol=1e-12):
            symptom = twins.symptom
        else:
            continue
        detail = f"It {_said(got)}. {twins.plain_way}, it {_said(plain)}."
        return dict(status="finding", symptom=symptom, detail=detail, script=twins.script)
    if len(refusals) == len(trials):
        raise _RefusedError(refusals[0])
    return dict(status="agrees")


def _plan(ops: Sequence[Op]) -> Iterator[tuple[Op, str, Any]]:
    """Each trial's op and name, and its path, its twins or its Java program."""
    for op in ops:
        if op.framework == "java":
            yield from ((op, trial.name, trial) for trial in java.TRIALS if trial.op == op.id)
        elif can_be_checked(op):
            yield from ((op, path.name, path) for path in scripts.paths(Spec(op)))
        yield from ((op, name, trials) for name, trials in twins_of(op).items())


def audited(ops: Sequence[Op]) -> list[Op]:
    return list({op.id: op for op, _, _ in _plan(ops)}.values())


def audit(ops: Sequence[Op], references: References, track: Track = silently) -> Rows:
    """The table ``findings``: a row for each op and path."""
    rows = []
    for op, name, how in track(list(_plan(ops)), "Auditing"):
        reference = references[op.framework]
        row = dict(op=op.id, path=name, reference=op.framework, version=reference.version)
        try:
            if reference.source != "live":
                raise WorkerError(reference.why_not_live)
            worker = reference.worker
            if isinstance(how, java.Trial):
                row |= how.outcome(worker)
            elif isinstance(how, Path):
                row |= _trial(worker, Spec(op), how)
            else:
                row |= _twins_trial(worker, how)
        except _RefusedError as error:
            row |= dict(status="refused", detail=str(error))
        except WorkerError as error:
            row |= dict(
                status="not run" if reference.source == "recorded" else "failed", detail=str(error)
            )
        rows.append(row)
    return rows
