"""Runs each program on both sides, and makes one that differs as small as it can."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from random import Random
from typing import Literal

import numpy as np

from reference.case import Case
from reference.process import Worker, WorkerError
from reference.trace import Trace, run
from suites.catalogue.record import Op
from suites.core.compare import compare, compare_runs
from suites.core.subjects import subject
from suites.core.tolerance import TOLERANCE
from suites.core.tolerance.traces import Measure
from suites.search import keras, steps, tensorflow, torch
from suites.search.excuses import excuse
from suites.search.expressions import Expressions
from suites.search.terms import Term

GENERATORS: dict[str, type[Expressions]] = {
    "tensorflow": tensorflow.TensorFlow,
    "keras": keras.Keras,
    "torch": torch.Torch,
    "paddle": torch.Paddle,
}

#: ``refused`` is by `impl` alone. ``framework fails`` has one of `suites.search.excuses`.
Outcome = Literal[
    "same",
    "same without graph passes",
    "both refuse",
    "refused",
    "framework fails",
    "rounding decides",
    "differs",
]
_MOST_ATTEMPTS = 300


@dataclass(frozen=True)
class Result:
    outcome: Outcome
    detail: str
    source: str


def _refusal_text(trace: Trace) -> str:
    assert trace.refusal
    return f"{trace.refusal.kinds[0]}: {' '.join(trace.refusal.message.split())}"


def _refused(ours: Trace, theirs: Trace, source: str) -> Result | None:
    """The result if either side has raised an error."""
    if ours.refusal:
        return Result("both refuse" if theirs.refusal else "refused", _refusal_text(ours), source)
    if theirs.refusal:
        return _differing(f"impl accepts, and the framework raises {_refusal_text(theirs)}", source)
    return None


def _after_a_crash(ours: Trace, error: WorkerError, source: str) -> Result:
    """The result if the framework's worker gave no trace."""
    if ours.refusal:
        return Result("both refuse", _refusal_text(ours), source)
    return _differing(str(error), source)


def judged(source: str, dtype: str, worker: Worker) -> Result:
    """Compare a program on both sides. The error is measured in the ε of ``dtype``.

    Where the framework's result depends on how it has rewritten the graph, the program means what
    it gives as it was written.
    """
    result = _compared(source, dtype, worker)
    if result.outcome != "differs":
        return result
    if _compared(f"no_graph_passes()\n{source}", dtype, worker).outcome == "same":
        return replace(result, outcome="same without graph passes")
    return result


def _compared(source: str, dtype: str, worker: Worker) -> Result:
    case = Case(worker.framework, "source", dtype, 1, {"source": source})
    ours = run(subject, case)
    try:
        theirs = Trace.from_data(worker.ask("run", case=vars(case)))
    except WorkerError as error:
        return _after_a_crash(ours, error, source)
    if refused := _refused(ours, theirs, source):
        return refused
    # A random expression may be a small difference of terms that are as large as its inputs.
    sizes = {name: np.abs(x[np.isfinite(x)]).max(initial=1) for name, x in theirs.values.items()}
    measure = Measure(theirs, case.dtype, sizes)
    found = compare_runs(ours, theirs, measure, "impl", is_whole=True)
    if found.difference:
        return Result("differs", found.difference.text, source)
    return Result("same", "", source)


def _shrunk(term: Term, found: Result, dtype: str, worker: Worker) -> Result:
    """The smallest program that is found to have the same outcome, for the same kind of reason."""
    tried = {found.source}
    while len(tried) < _MOST_ATTEMPTS:
        for smaller in term.simpler():
            source = smaller.source()
            if source in tried or len(source) >= len(found.source):
                continue
            tried.add(source)
            result = judged(source, dtype, worker)
            # A part that is taken out of a body may have lost a name that it uses.
            if "is not defined" in result.detail:
                continue
            if (result.outcome, result.detail[:12]) == (found.outcome, found.detail[:12]):
                term, found = smaller, result
                break
        else:
            break
    return found


def trial(worker: Worker, seed: int, number: int) -> Result:
    """One of a seed's programs. It does not depend on which others are run."""
    generator = GENERATORS[worker.framework](Random(f"{worker.framework} {seed} {number}"))
    term = generator.program()
    dtype = "float64" if generator.floats == ["float64"] else "float32"
    result = judged(term.source(), dtype, worker)
    return _shrunk(term, result, dtype, worker) if result.outcome == "differs" else result


def _differing(detail: str, source: str) -> Result:
    reason = excuse(detail, source)
    return Result("framework fails" if reason else "differs", reason or detail, source)


def _stepped(op: Op, case: Case, worker: Worker) -> Result:
    source, ours = steps.described(case), run(subject, case)
    try:
        theirs = Trace.from_data(worker.ask("run", case=vars(case)))
    except WorkerError as error:
        return _after_a_crash(ours, error, source)
    measure = Measure.of(op, case, theirs)
    found = compare(subject, case, replace(theirs, refusal=None), measure).difference
    if found and not (ours.refusal and found.way in ("refuses", "error")):
        if (
            found.way == "value"
            and op.kind == "optimizer"
            and _is_rounding(case, ours, theirs, measure)
        ):
            return Result("rounding decides", case.op, source)
        return _differing(found.text, source)
    return _refused(ours, theirs, source) or Result("same", "", source)


def _is_rounding(case: Case, ours: Trace, theirs: Trace, measure: Measure) -> bool:
    """Whether starting a few ε apart takes `impl` about as far from its own run as the other is."""

    def distance(other: Trace) -> float:
        return max(
            float(measure.errors(name, other.values[name], values).max(initial=0))
            for name, values in ours.values.items()
            if name in other.values and other.values[name].shape == values.shape
        )

    return TOLERANCE < distance(theirs) <= 10 * distance(run(subject, steps.nudged(case)))


def steps_trial(worker: Worker, seed: int, number: int) -> Result:
    """Like `trial`, for the framework's optimizers and schedulers in turn."""
    ops = steps.ops_of(worker.framework)
    op = ops[number % len(ops)]
    case = steps.drawn(op, np.random.RandomState([seed, number]))
    found = _stepped(op, case, worker)
    while found.outcome == "differs":
        for smaller in steps.simpler(case):
            result = _stepped(op, smaller, worker)
            if (result.outcome, result.detail[:4]) == (found.outcome, found.detail[:4]):
                case, found = smaller, result
                break
        else:
            break
    return found


def search(
    framework: str,
    seed: int,
    numbers: Iterable[int],
    python: str | None = None,
    trial: Callable[[Worker, int, int], Result] = trial,
) -> Iterator[Result]:
    worker = Worker(framework, 1, python)
    try:
        worker.ask("version")
        for number in numbers:
            yield trial(worker, seed, number)
    finally:
        worker.close()
