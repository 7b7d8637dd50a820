"""Times each race's contenders in turn, round after round, so that noise falls on all alike.

Every contender runs in a worker, and the whole is repeated in new workers.
"""

import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import impl
from impl.operands import Array
from reference.process import NotInstalledError, Worker, WorkerError
from reference.worker import is_installed
from reference.workload import sample
from reports.results import Rows
from suites.benchmarks import plan, start
from suites.benchmarks.plan import Entry, Guest, Race, Scope
from suites.catalogue import OPS
from suites.catalogue.record import Op
from suites.core.tolerance import epsilon_of, excess, for_the_same_work
from suites.core.tolerance.logs import THROUGH_BFLOAT16
from suites.progress import Track, silently
from suites.references import Source, named_python

_PROCESSES, _ROUNDS = 2, 5
_OURS = "suites.benchmarks.contenders"
_SAMPLE_SECONDS = 0.02
#: The last contender's threads spin for a while before they sleep.
_SETTLE_SECONDS = 0.01
#: A mode that takes this many times as long as another of its framework's gets two samples only.
_HOPELESS = 2.5
_SPIN = """
import sys, threading
waiting = threading.Thread(target=sys.stdin.read)
waiting.start()
while waiting.is_alive(): pass
"""


@dataclass
class _Timing:
    entry: Entry
    #: ``ok``, or why it has no time.
    status: str = "ok"
    #: From its first process: the times of its first call and of its warm-up, and its memory.
    facts: dict[str, Any] = field(default_factory=dict)
    result: Any = None
    calls: int = 1
    samples: list[dict[str, Any]] = field(default_factory=list)

    @property
    def key(self) -> str:
        return " ".join(self.entry[:3])

    def ask(self, worker: Worker, job: str, **args: Any) -> Any:
        try:
            return worker.ask(job, key=self.key, **args) if self.status == "ok" else None
        except WorkerError as error:
            message = str(error).partition("\n")[0]
            cause = message.partition("UnavailableError: ")[2]
            self.status = f"not run: {cause}" if cause else f"failed: {message}"
            return None

    def enter(self, worker: Worker) -> None:
        workload, mode = vars(self.entry.workload), self.entry.mode
        if answer := self.ask(worker, "enter", workload=workload, mode=mode):
            self.result, seconds = answer.pop("result"), answer.pop("seconds")
            self.facts = self.facts or answer
            # Calls in a row are faster than a lone one.
            if seconds < _SAMPLE_SECONDS / 4:
                calls = round(_SAMPLE_SECONDS / 4 / seconds)
                seconds = self.ask(worker, "time", calls=calls) or seconds
            self.calls = max(1, round(_SAMPLE_SECONDS / seconds))

    def take_sample(self, worker: Worker, process: int) -> None:
        time.sleep(_SETTLE_SECONDS)
        if seconds := self.ask(worker, "time", calls=self.calls):
            self.samples.append(
                dict(process=process, round=len(self.samples), calls=self.calls, us=seconds * 1e6)
            )

    @property
    def best(self) -> float:
        return min((sample["us"] for sample in self.samples), default=np.inf)


def bench(
    ops: Sequence[Op],
    scope: Scope,
    source: Source = "auto",
    pythons: Mapping[str, str] = {},
    track: Track = silently,
    guests: Sequence[Guest] = (),
) -> tuple[dict[str, Rows], dict[str, str], dict[str, str]]:
    """The tables ``benchmarks`` and ``samples``; the peers' versions; and why any was not timed."""
    races = [
        (race, [_Timing(entry) for entry in race.entries])
        for race in plan.races(ops, scope, guests)
    ]
    timings = [timing for _, members in races for timing in members]
    versions: dict[str, str] = {}
    absent: dict[str, str] = {}
    processes = 1 if scope == "quick" else _PROCESSES
    for process in range(processes):
        names = {timing.entry.contender for timing in timings}
        with _workers(names, source, pythons, guests, versions, absent) as workers:
            for timing in timings:
                timing.status = absent.get(timing.entry.contender, timing.status)
            for race, members in track(races, f"Timing, {process + 1} of {processes}"):
                with _busy(race.work == "a busy machine"):
                    _run(members, workers, process)
    tables: dict[str, Rows] = {"benchmarks": [], "samples": []}
    for race, members in races:
        for timing in members:
            _tabulate(race, timing, tables)
    waits = [] if scope == "quick" else [start.first_step]
    if (
        scope == "full"
        and "torch" in versions
        and is_installed("torch")
        and any(x.id == start.OP for x in ops)
    ):
        waits.append(start.default_check)
    for wait in waits:
        for name, rows in wait().items():
            tables[name] += rows
    peers = {name: version for name, version in versions.items() if name not in ("impl", "limit")}
    return tables, peers, {name: why.partition(": ")[2] for name, why in absent.items()}


@contextmanager
def _workers(
    names: set[str],
    source: Source,
    pythons: Mapping[str, str],
    guests: Sequence[Guest],
    versions: dict[str, str],
    absent: dict[str, str],
) -> Iterator[dict[str, Worker]]:
    """All have imported their frameworks before any clock runs."""
    with ExitStack() as stack:
        starting = stack.enter_context(ThreadPoolExecutor())
        workers, hellos = {}, {}
        for name in sorted(names - absent.keys()):
            ours, python = name in ("impl", "limit"), pythons.get(name) or named_python(name)
            guest = next((guest for guest in guests if guest.name == name), None)
            _, module, python, environment = guest or Guest(name, _OURS if ours else name, python)
            workers[name] = Worker(
                module,
                impl.get_num_threads(),
                python,
                environment=environment,
                title=name if guest else "",
            )
            stack.callback(workers[name].close)
            if source == "recorded" and not (ours or guest):
                absent[name] = "not run: recorded traces were asked for"
            else:
                hellos[name] = python, starting.submit(workers[name].ask, "version")
        for name, (python, hello) in hellos.items():
            try:
                versions[name] = hello.result()
            except WorkerError as error:
                optional = source != "live" or name == "optax"
                is_wanted = python and source != "recorded"
                excused = isinstance(error, NotInstalledError) and optional and not is_wanted
                absent[name] = f"{'not run' if excused else 'failed'}: {error}"
        yield workers


@contextmanager
def _busy(wanted: bool) -> Iterator[None]:
    """Another process keeps one core busy, until its input closes."""
    with ExitStack() as stack:
        if wanted:
            command = [sys.executable, "-c", _SPIN]
            stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE))
        yield


def _run(timings: list[_Timing], workers: Mapping[str, Worker], process: int) -> None:
    def hopeless(timing: _Timing) -> bool:
        modes = (t for t in timings if t.entry[:2] == timing.entry[:2])
        return len(timing.samples) >= 2 and timing.best > _HOPELESS * min(t.best for t in modes)

    running = [t for t in timings if t.status == "ok" and not hopeless(t)]
    for timing in running:
        timing.enter(workers[timing.entry.contender])
    ours = {t.entry.op: t.result for t in running if t.entry[1:3] == ("impl", "numba")}
    for timing in running:
        if (
            timing.status == "ok"
            and timing.entry.contender != "limit"
            and timing.entry.mode != plan.ALL_ALIVE
        ):
            timing.status = _checked(timing, ours[timing.entry.op])
    order = np.random.RandomState(process)
    for _ in range(_ROUNDS):
        for timing in (running[i] for i in order.permutation(len(running))):
            if timing.status == "ok" and not hopeless(timing):
                timing.take_sample(workers[timing.entry.contender], process)
    for name in {timing.entry.contender for timing in running}:
        with suppress(WorkerError):
            workers[name].ask("dismiss")


def _checked(timing: _Timing, expected: Array | None) -> str:
    """A time counts only if the contender did the same work."""
    if expected is None:
        return "failed: impl has no result to check it against"
    workload, op = timing.entry.workload, OPS[timing.entry.op]
    allowed = for_the_same_work(expected, workload.dtype)
    if op.kind == "optimizer" and op.record.traits.orthogonalises_in_bfloat16:
        moved = np.abs(expected - sample(workload.params()[-1])).max()
        allowed += THROUGH_BFLOAT16 * epsilon_of("bfloat16") * moved
    if np.isfinite(expected).all() and (excess(timing.result, expected, allowed) <= 1).all():
        return "ok"
    return "failed: its result is not the same as impl's"


def _tabulate(race: Race, timing: _Timing, tables: dict[str, Rows]) -> None:
    op, contender, mode, _ = timing.entry
    key = dict(op=op, workload=race.work, elements=race.elements, contender=contender, mode=mode)
    row = key | dict(algorithm=race.algorithm, status=timing.status) | timing.facts
    if timing.status == "ok":
        row |= start.quartiles([sample["us"] for sample in timing.samples])
        tables["samples"] += [key | sample for sample in timing.samples]
    tables["benchmarks"].append(row)
