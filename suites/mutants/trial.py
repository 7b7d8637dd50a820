"""Runs conformance on one mutant, in a process that has not imported `impl` yet.

The change is made as the module is imported, so no file is touched. Numba's cache cannot hand back
the unchanged code, since `impl.engine.compiled.jit` names each entry by the code as it was loaded.
"""

import io
import resource
import signal
import sys
import warnings
from collections.abc import Sequence
from functools import cache
from importlib import reload
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from multiprocessing import get_context
from multiprocessing.connection import Connection
from pathlib import Path
from types import CodeType
from typing import TYPE_CHECKING, NamedTuple

from suites.errors import UsageError

if TYPE_CHECKING:
    from reference.case import Case
    from suites.catalogue.record import Config

#: A check that needs more has been sent into an endless loop. The slowest takes a few seconds.
_CPU_SECONDS, _BYTES = 30, 8 << 30


class Check(NamedTuple):
    op: str
    case: str
    dtype: str
    backend: str


@cache
def cases_of(op_id: str) -> dict[tuple[str, str], tuple["Config", "Case"]]:
    from suites import catalogue

    cases = catalogue.OPS[op_id].cases(catalogue.SEED)
    return {(config.name, case.dtype): (config, case) for config, case in cases}


def failure(check: Check) -> str | None:
    """What the report would say against the check, on its recorded trace; None if it passes."""
    # These import `impl`, which must wait for the change.
    from suites import catalogue
    from suites.conformance.verdict import judge
    from suites.references import recorded_trace

    op, (config, case) = catalogue.OPS[check.op], cases_of(check.op)[check.case, check.dtype]
    found = judge(op, config, case, recorded_trace(op, case), check.backend, stop_early=True)
    if found.verdict in ("match", "departure", "known-difference"):
        return None
    return f"{check.op}, {check.case}, {check.dtype}: {found.detail}"


class _Changed(MetaPathFinder):
    def __init__(self, path: str, source: bytes) -> None:
        self.path, self.source = path, source

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path)
        if spec is None or spec.origin != self.path:
            return None
        code = compile(self.source, self.path, "exec")

        class Loader(SourceFileLoader):
            def get_code(self, name: str) -> CodeType:
                return code

        spec.loader = Loader(name, self.path)
        return spec


def _run(path: str, source: bytes, checks: Sequence[Check], answer: Connection) -> None:
    assert "impl" not in sys.modules
    sys.meta_path.insert(0, _Changed(path, source))
    resource.setrlimit(resource.RLIMIT_DATA, (_BYTES, _BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    warnings.simplefilter("ignore")
    sys.stdout = sys.stderr = io.StringIO()
    fault = None
    try:
        # The catalogue was loaded beforehand. Through this module, it finds an op in `impl`.
        reload(sys.modules["suites.catalogue.record"])
        for check in checks:
            answer.send(check)
            signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS)
            signal.alarm(10 * _CPU_SECONDS)
            if fault := failure(check):
                break
    except Exception as error:
        fault = f"conformance stops with {type(error).__name__}: {error}"
    answer.send(fault)


def _first_failure(path: str, source: bytes, checks: Sequence[Check]) -> tuple[Check, str] | None:
    context = get_context("forkserver")
    context.set_forkserver_preload(["suites.mutants.preloaded"])
    reader, writer = context.Pipe(duplex=False)
    process = context.Process(target=_run, args=(path, source, checks, writer))
    process.start()
    writer.close()
    running = checks[0]
    with reader:
        try:
            # It names each check as it starts it, and ends with its fault or None.
            message = reader.recv()
            while isinstance(message, Check):
                running = message
                message = reader.recv()
        except EOFError:
            message = "conformance crashes or never ends"
    process.kill()
    process.join()
    return (running, message) if message else None


def caught_by(path: str, source: bytes, checks: Sequence[Check]) -> str | None:
    """The first failure among the checks, when the file at ``path`` has this source."""
    found = _first_failure(path, source, checks) if checks else None
    if found is None:
        return None
    check, fault = found
    if control := _first_failure(path, Path(path).read_bytes(), [check]):
        raise UsageError(f"conformance must pass before mutants mean anything: {control[1]}")
    return fault
