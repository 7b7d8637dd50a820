"""Judges each path of each op, and makes what fails as small as it can."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from impl.engine import use_backend
from impl.operands import Array
from reference.process import Worker, WorkerError
from reports.results import Rows
from suites.audit import java, scripts
from suites.audit.script_pairs import ScriptPair, script_pairs_of
from suites.audit.scripts import Path
from suites.catalogue.record import Op
from suites.core.causes import Search
from suites.core.inputs import SHAPE, Inputs
from suites.core.log import Log
from suites.core.oracle import oracle
from suites.core.replay import Divergence, Variant, divergence, free_run
from suites.core.shrinking import Failure, shrunk
from suites.core.spec import Spec, can_be_checked
from suites.core.tolerance import between_paths, excess, in_half_precision
from suites.progress import Track, silently
from suites.references import Reference, References

_STEPS, _HALF_STEPS = 8, 3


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
    kind = getattr(ml_dtypes, dtype, dtype)
    w, largest = log.params[0].astype(kind), np.zeros(1)
    ours = oracle(spec, log.settings, w)
    for step, g in enumerate(log.grads, 1):
        w[...] = before = log.params[step - 1].astype(kind)
        with use_backend("numpy"):
            ours.step([spec.gradient(g.astype(kind))])
        expected, observed = w.astype(float), log.params[step]
        largest = np.maximum(largest, np.abs(expected - before.astype(float)))
        errors = excess(observed, expected, in_half_precision(expected, largest, dtype))
        wrong = np.flatnonzero((errors > 1) & np.isfinite(expected))
        if len(wrong):
            return Divergence(step, int(wrong[0]), "param", expected[wrong[0]], observed[wrong[0]])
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


def _inputs(spec: Spec, path: Path) -> Iterator[Log]:
    """The benchmark's settings, which are the defaults; and but in half precision, the
    catalogue's."""
    usual = dict(spec.op.bench.args) if spec.op.bench and not spec.schedules else spec.examples[0]
    usual = {name: x for name, x in usual.items() if name in spec.names}
    half = path.dtype != "float32"
    for settings in [usual] if half or usual == spec.examples[0] else [usual, spec.examples[0]]:
        steps = _HALF_STEPS if half else _STEPS
        log = free_run(Variant(spec), Inputs(spec).log("", settings, steps, size=math.prod(SHAPE)))
        if half:
            # Nobody expects much of a gradient that is subnormal already.
            log.grads[np.abs(log.grads) < np.finfo(np.float16).smallest_normal] = 0
        yield replace(log, transposed=SHAPE if path.twist == scripts.TRANSPOSED else None)


def _trial(worker: Worker, spec: Spec, path: Path) -> dict[str, Any]:
    usual, *others = _inputs(spec, path)
    fault = _fault(worker, spec, path, usual)
    for probe in others:
        # It has taken this path, and may refuse only some settings on it.
        with suppress(_RefusedError):
            fault = fault or _fault(worker, spec, path, probe)
    if fault is None:
        return dict(status="agrees")
    named = Search(spec, "float32", [fault.log]).named() if fault.log.transposed else None
    cause = named.text if named else None
    symptom, log, found = fault

    def fails_likewise(candidate: Log) -> Failure | None:
        again = _fault(worker, spec, path, candidate)
        return (again.log, again.found) if again and again.symptom == symptom else None

    if not spec.schedules:
        log, found = shrunk((log, found), fails_likewise)
    where = (
        "the last learning rate" if spec.schedules else f"weight {found.position} in the last line"
    )
    return dict(
        status="finding",
        symptom=cause or symptom,
        detail=f"For {where}, expected {found.expected:.6g}, got {found.observed:.6g}.",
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


def _pair_trial(worker: Worker, usual: Worker, trials: Sequence[ScriptPair]) -> dict[str, Any]:
    refusals = []
    for pair in trials:
        got, plain = _outcome(worker, pair.script), _outcome(usual, pair.plain)
        if isinstance(got, str) and isinstance(plain, str):
            refusals.append(got)
            continue
        if isinstance(got, str):
            symptom = "it fails, where the plain way runs"
        elif isinstance(plain, str):
            symptom = "an error is lost"
        elif got.shape != plain.shape or (excess(got, plain, between_paths(plain)) > 1).any():
            symptom = pair.symptom
        else:
            continue
        detail = f"It {_said(got)}. {pair.plain_way}, it {_said(plain)}."
        return dict(status="finding", symptom=symptom, detail=detail, script=pair.script)
    if len(refusals) == len(trials):
        raise _RefusedError(refusals[0])
    return dict(status="agrees")


def _plan(ops: Sequence[Op]) -> Iterator[tuple[Op, str, Any]]:
    """Each trial's op and name, and its path, its pairs of scripts or its Java program."""
    for op in ops:
        if op.framework == "java":
            yield from ((op, trial.name, trial) for trial in java.TRIALS if trial.op == op.id)
        elif can_be_checked(op):
            yield from ((op, path.name, path) for path in scripts.paths(Spec(op)))
        yield from ((op, name, trials) for name, trials in script_pairs_of(op).items())


def audited(ops: Sequence[Op]) -> list[Op]:
    return list({op.id: op for op, _, _ in _plan(ops)}.values())


def audit(ops: Sequence[Op], references: References, track: Track = silently) -> Rows:
    """The table ``findings``: a row for each op and path. The frameworks work side by side."""
    pending = []
    for op, name, how in _plan(ops):
        reference = usual = references[op.framework]
        if backend := getattr(how[0] if isinstance(how, list) else how, "backend", ""):
            reference = references.keras_on(backend)
        pending.append(usual.submit(partial(_row, op, name, how, reference, usual)))
    return [row.result() for row in track(pending, "Auditing")]


def _row(op: Op, name: str, how: Any, reference: Reference, usual: Reference) -> dict[str, Any]:
    """``usual`` is ``reference`` too, unless that is Keras on another backend."""
    row = dict(op=op.id, path=name, reference=op.framework, version=reference.version)
    try:
        if reference.source != "live":
            raise WorkerError(reference.why_not_live)
        if isinstance(how, java.Trial):
            return row | how.outcome(reference.worker)
        if isinstance(how, Path):
            return row | _trial(reference.worker, Spec(op), how)
        return row | _pair_trial(reference.worker, usual.worker, how)
    except _RefusedError as error:
        return row | dict(status="refused", detail=str(error))
    except WorkerError as error:
        status = "not run" if reference.source == "recorded" else "failed"
        return row | dict(status=status, detail=str(error))
