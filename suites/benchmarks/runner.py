"""Times each race's contenders in turn, round after round, so that noise falls on all alike."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

import impl
from reference.process import WorkerError
from reference.workload import Contender
from reports.results import Rows
from suites.benchmarks import limit, plan
from suites.benchmarks.contenders import CONTENDERS
from suites.benchmarks.plan import Race
from suites.catalogue.record import Op
from suites.conformance.measure import TOLERANCE
from suites.progress import Track, silently
from suites.references import Reference, References

_ROUNDS, _QUICK_ROUNDS = 15, 5
_SAMPLE_SECONDS = 0.03
#: The last contender's threads spin for a while before they sleep.
_SETTLE_SECONDS = 0.02


@dataclass
class _Entry:
    #: ``impl``, ``limit`` or the framework.
    contender: str
    mode: str
    enter: Callable[[], dict[str, Any]]
    seconds: Callable[[int], float]
    #: ``ok``, or why it has no time.
    status: str = "ok"
    first_call: float | None = None
    result: Any = None
    calls: int = 1
    samples: list[float] = field(default_factory=list)

    def attempt(self, action: Callable[[], object]) -> None:
        if self.status == "ok":
            try:
                action()
            except WorkerError as error:
                self.status = f"failed: {str(error).splitlines()[0]}"

    def warm_up(self) -> None:
        answer = self.enter()
        self.first_call, self.result = answer["first_call"], answer["result"]
        # The second estimate is of calls in a row, which are faster than a lone one.
        for _ in range(2):
            self.calls = max(1, round(_SAMPLE_SECONDS / self.seconds(self.calls)))

    def take_sample(self) -> None:
        time.sleep(_SETTLE_SECONDS)
        self.samples.append(self.seconds(self.calls))


def bench(
    ops: Sequence[Op], references: References, quick: bool = False, track: Track = silently
) -> dict[str, Rows]:
    """The tables ``benchmarks`` and ``samples``."""
    # No worker may still be importing its framework while the clock runs.
    for reference in references.values():
        reference.wait()
    tables: dict[str, Rows] = {"benchmarks": [], "samples": []}
    for race in track(list(plan.races(ops, plan.QUICK_SIZES if quick else plan.SIZES)), "Timing"):
        for entry in _run(race, references[race.op.framework], _QUICK_ROUNDS if quick else _ROUNDS):
            key = dict(op=race.op.id, workload=race.kind, elements=race.elements)
            key |= dict(contender=entry.contender, mode=entry.mode)
            row = key | dict(status=entry.status, first_call_s=entry.first_call)
            if entry.status == "ok":
                low, median, high = np.percentile(entry.samples, (25, 50, 75)) * 1e6
                row |= dict(median_us=median, low_us=low, high_us=high)
                tables["samples"] += [
                    key | dict(round=i, calls=entry.calls, us=seconds * 1e6)
                    for i, seconds in enumerate(entry.samples)
                ]
            tables["benchmarks"].append(row)
    return tables


def _run(race: Race, reference: Reference, rounds: int) -> list[_Entry]:
    entries = list(_entries(race, reference))
    for entry in entries:
        entry.attempt(entry.warm_up)
        entry.attempt(partial(_check, entry, entries[0].result))
    order = np.random.RandomState(0)
    for turn in range(rounds):
        for i in order.permutation(len(entries)):
            # No ratio rests on the NumPy backend, and it would take most of the run's time.
            if turn < _QUICK_ROUNDS or entries[i].mode != "numpy":
                entries[i].attempt(entries[i].take_sample)
    if reference.source == "live":
        with suppress(WorkerError):
            reference.worker.ask("dismiss")
    return entries


def _check(entry: _Entry, expected: Any) -> None:
    """A time counts only if the contender did the same work. The workloads' weights are near 1."""
    close = np.abs(entry.result - expected) <= TOLERANCE * np.finfo(expected.dtype).eps
    if entry.contender != "limit" and not close.all():
        entry.status = "failed: its result is not the same as impl's"


def _entries(race: Race, reference: Reference) -> Iterator[_Entry]:
    workload = race.workload
    for backend in race.op.backends if race.op.kind == "optimizer" else ["numba"]:
        yield _local("impl", backend, CONTENDERS[workload.driver](workload), backend)
    for mode in race.bench.modes:
        enter = partial(reference.worker.ask, "enter", workload=vars(workload), mode=mode)
        entry = _Entry(race.op.framework, mode, enter, partial(_remote_seconds, reference, mode))
        if reference.source != "live":
            outcome = "failed" if reference.source == "none" else "not run"
            entry.status = f"{outcome}: {reference.why_not_live}"
        yield entry
    if race.kind == "one tensor":
        for mode in limit.MODES:
            yield _local("limit", mode, limit.contender(workload, race.bench.written, mode))


def _remote_seconds(reference: Reference, mode: str, calls: int) -> float:
    return float(reference.worker.ask("time", mode=mode, calls=calls))


def _local(name: str, mode: str, contender: Contender, backend: str = "numba") -> _Entry:
    def on_backend(call: Callable[..., Any], *args: int) -> Any:
        with impl.use_backend(backend):
            return call(*args)

    return _Entry(
        name, mode, partial(on_backend, contender.warm_up), partial(on_backend, contender.seconds)
    )
