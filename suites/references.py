"""Where each framework's traces come from in a run: its worker if it is installed, else files."""

import os
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Literal, Self, TypeVar
from weakref import WeakValueDictionary

import impl
from reference import backends, recorded
from reference.case import Case
from reference.process import NotInstalledError, Worker, WorkerError
from reference.trace import Trace
from suites.catalogue.record import Op
from suites.errors import UsageError

T = TypeVar("T")
Source = Literal["auto", "live", "recorded"]

#: The workers run side by side, so a thread that spins while it waits takes another's core.
_NO_SPINNING = {"OMP_WAIT_POLICY": "PASSIVE"}


class NoTraceError(Exception):
    """A case has no reference trace. The message says why."""


@cache
def _recorded(op: str) -> dict[str, Trace]:
    return recorded.load(recorded.path(op))


def recorded_trace(
    op: Op, case: Case, load: Callable[[str], dict[str, Trace]] | None = None
) -> Trace:
    """``load`` gives an op's traces, if they are not to be the package's own."""
    try:
        return (load or _recorded)(op.id)[op.reference_case(case).digest()]
    except recorded.TraceFileError as error:
        raise NoTraceError(str(error)) from None
    except KeyError:
        raise NoTraceError("none is recorded for this case and seed") from None


def is_pinned(op: Op, version: str) -> bool:
    """Whether a version is the one that the op's traces were recorded from, in any build."""
    try:
        versions = {trace.version.partition("+")[0] for trace in _recorded(op.id).values()}
    except recorded.TraceFileError:
        return True
    return not versions or version.partition("+")[0] in versions


def named_python(framework: str) -> str | None:
    return os.environ.get(f"SAMESTEP_PYTHON_{framework.upper()}") or None


class Reference:
    """One framework. Its worker starts at once."""

    def __init__(
        self,
        framework: str,
        source: Source,
        python: str | None = None,
        traces: Path | None = None,
        backend: str = backends.USUAL,
    ) -> None:
        self._load = cache(lambda op: recorded.load(recorded.path(op, traces))) if traces else None
        python = python or named_python(framework)
        environment = _NO_SPINNING | {backends.VARIABLE: backend}
        # This process checks all traces in turn, so a run is shortest if it never waits for a core.
        self.worker = Worker(
            framework, impl.get_num_threads(), python, environment=environment, gives_way=True
        )
        self._asked: WeakValueDictionary[str, Future[Trace]] = WeakValueDictionary()
        self._queue = ThreadPoolExecutor(1)
        # An interpreter that was named is meant to have the framework.
        wanted = "live" if python and source == "auto" else source
        self._hello = self._queue.submit(self._start, wanted)

    def _start(self, source: Source) -> tuple[str, str, str]:
        if source == "recorded":
            return "recorded", "", "recorded traces were asked for"
        try:
            return "live", self.worker.ask("version"), ""
        except WorkerError as error:
            absent = isinstance(error, NotInstalledError) and source == "auto"
            return "recorded" if absent else "none", "", str(error)

    @property
    def source(self) -> str:
        """``live``, ``recorded`` or ``none``."""
        return self._hello.result()[0]

    @property
    def version(self) -> str:
        """The live framework's version."""
        return self._hello.result()[1]

    @property
    def why_not_live(self) -> str:
        return self._hello.result()[2]

    def submit(self, work: Callable[[], T]) -> Future[T]:
        """Run ``work`` in the thread that talks to this framework, after what came before it."""
        return self._queue.submit(work)

    def request(self, op: Op, case: Case) -> Future[Trace]:
        """The worker gets on with its cases while the caller checks earlier ones."""
        case = op.reference_case(case)
        if (digest := case.digest()) not in self._asked:
            # The dictionary holds it only weakly, so it is not looked up again.
            self._asked[digest] = pending = self._queue.submit(self._trace, op, case)
            return pending
        return self._asked[digest]

    def _trace(self, op: Op, case: Case) -> Trace:
        if self.source == "none":
            raise NoTraceError(self.why_not_live)
        try:
            if self.source == "live":
                return Trace.from_data(self.worker.ask("run", case=vars(case)))
            return recorded_trace(op, case, self._load)
        except WorkerError as error:
            raise NoTraceError(str(error)) from None
        except NoTraceError as error:
            raise NoTraceError(f"{self.why_not_live}, and {error}") from None

    def close(self) -> None:
        self._queue.shutdown(wait=False, cancel_futures=True)
        self.worker.close()


class References(dict[str, Reference]):
    """The frameworks that some ops need, for the length of a ``with``."""

    def __init__(
        self,
        ops: Iterable[Op],
        source: Source = "auto",
        pythons: Mapping[str, str] = {},
        traces: Path | None = None,
    ) -> None:
        """``traces`` is a folder to use instead of the package's recorded traces."""
        self._source, self._pythons = source, pythons
        self._elsewhere: dict[str, Reference] = {}
        frameworks = sorted({name for op in ops for name in op.frameworks})
        super().__init__(
            {name: Reference(name, source, pythons.get(name), traces) for name in frameworks}
        )

    def keras_on(self, backend: str, source: Source | None = None) -> Reference:
        """Keras on one of its other backends, for which no traces are recorded."""
        if backend not in self._elsewhere:
            python = self._pythons.get("keras")
            self._elsewhere[backend] = Reference(
                "keras", source or self._source, python, backend=backend
            )
        return self._elsewhere[backend]

    def for_case(self, framework: str, case: Case) -> Reference:
        """Keras runs on the backend that ``KERAS_BACKEND`` asks for, where the case allows it."""
        backend = backends.asked()
        if framework != "keras" or backend == backends.USUAL:
            return self[framework]
        if backend not in backends.OTHERS:
            raise UsageError(
                f"{backends.VARIABLE} must be tensorflow, jax or torch, not {backend!r}"
            )
        if self._source == "recorded":
            raise UsageError(
                f"{backends.VARIABLE} is {backend}, but the traces are from Keras on TensorFlow"
            )
        return (
            self[framework] if backends.needs_tensorflow(case) else self.keras_on(backend, "live")
        )

    @property
    def versions(self) -> dict[str, str]:
        return {name: reference.version for name, reference in self.items() if reference.version}

    @property
    def not_live(self) -> dict[str, str]:
        return {name: r.why_not_live for name, r in self.items() if r.source != "live"}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        for reference in (*self.values(), *self._elsewhere.values()):
            reference.close()
