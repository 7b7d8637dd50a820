"""Which conformance checks reach each line of `impl`."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import cache
from itertools import chain
from multiprocessing import get_context
from pathlib import Path

import coverage

import impl
from suites import catalogue
from suites.catalogue.programs.signatures import HELPERS, SIGNATURE
from suites.catalogue.record import FORM
from suites.errors import UsageError
from suites.mutants.changes import ROOT, Mutant
from suites.mutants.trial import Check, cases_of, failure
from suites.progress import Track

#: Numba runs much of these as machine code, in which no line can be seen. Each has the file through
#: which a check comes to it.
_COMPILED = {
    "impl/engine/compiled/powers.py": "impl/engine/compiled/powers.py",
    "impl/engine/compiled/pure.py": "impl/engine/compiled/pure.py",
    "impl/engine/compiled/replay.py": "impl/engine/compiled/replay.py",
    "impl/engine/compiled/": "impl/engine/compiled/backend.py",
    "impl/engine/threads.py": "impl/engine/compiled/backend.py",
    "impl/flow/compiled.py": "impl/flow/compiled.py",
}

#: What these do depends on the backend, so their mutants get the checks on both.
_BY_BACKEND = (
    "impl/engine/",
    "impl/optax/",
    "impl/optimizer/",
    "impl/schedules/numbers.py",
    "impl/symbols.py",
)

_FAST_PATHS = ("only_compiled", "require_replay", "replayed", "fast path", "as machine code")

#: By file and line, the checks that run it.
ByLine = dict[str, dict[int, list[Check]]]


def _checks(op_id: str) -> Iterator[Check]:
    op = catalogue.OPS[op_id]
    for config, case in op.cases(catalogue.SEED):
        for backend in op.backends:
            # Both backends run the same rules, so the second is asked only for the engine's sake.
            if (
                backend == "numpy"
                or config is op.configs[0]
                or "$impl" in case.args
                or case.steps < 10
            ):
                yield Check(op_id, config.name, case.dtype, backend)


def reached_by(op_id: str) -> ByLine:
    """The lines that one op's checks run. The checks must all pass on the unchanged code."""
    checks = list(_checks(op_id))
    # Otherwise the first check to use a dialect would seem to be the only one to need its import.
    for name in impl.__all__:
        getattr(impl, name)
    tracer = coverage.Coverage(data_file=None, include=f"{ROOT}/impl/*", config_file=False)
    # Of Python's tracers, only this one tells apart the checks that reach a line.
    tracer.set_option("run:core", "ctrace")
    with tracer.collect():
        for position, check in enumerate(checks):
            tracer.switch_context(str(position))
            if fault := failure(check):
                raise UsageError(f"conformance must pass before mutants mean anything: {fault}")
    data = tracer.get_data()
    return {
        Path(file).relative_to(ROOT).as_posix(): {
            line: [checks[k] for k in sorted(map(int, filter(None, positions)))]
            for line, positions in data.contexts_by_lineno(file).items()
        }
        for file in data.measured_files()
    }


@dataclass
class Reach:
    checks: ByLine
    _known_paths: dict[str, dict[Check, int]] = field(default_factory=dict)

    @classmethod
    def measured(cls, processes: int, track: Track) -> "Reach":
        checks: ByLine = defaultdict(lambda: defaultdict(list))
        pool = ProcessPoolExecutor(processes, get_context("spawn"))
        try:
            pending = [pool.submit(reached_by, op) for op in catalogue.OPS]
            for future in track(pending, "Finding the lines that each check reaches"):
                for file, lines in future.result().items():
                    for line, found in lines.items():
                        checks[file][line] += found
        finally:
            pool.shutdown(cancel_futures=True)
        return cls({file: dict(lines) for file, lines in checks.items()})

    def _of(self, file: str, lines: Iterable[int]) -> list[Check]:
        by_line = self.checks.get(file, {})
        return list(dict.fromkeys(chain.from_iterable(by_line.get(line, ()) for line in lines)))

    def _paths(self, file: str) -> dict[Check, int]:
        """For each check, a number that it shares with those that run the same lines there."""
        if file not in self._known_paths:
            lines: dict[Check, list[int]] = defaultdict(list)
            for line, checks in self.checks.get(file, {}).items():
                for check in checks:
                    lines[check].append(line)
            self._known_paths[file] = {check: hash(tuple(x)) for check, x in lines.items()}
        return self._known_paths[file]

    def _near(self, mutant: Mutant) -> list[Check]:
        """The checks that use the mutant's scope, or else its file, or else its folder."""
        found = self._of(mutant.file, mutant.around)
        found = found or self._of(mutant.file, self.checks.get(mutant.file, ()))
        for file, lines in self.checks.items():
            if not found and file.startswith(mutant.folder):
                found = self._of(file, lines)
        return found

    def serving(self, mutant: Mutant) -> list[Check]:
        """The checks that run the mutant's statement, with the cheapest and the least alike first.

        No check is seen to run what runs on import, comes from a cache, or is machine code.
        """
        caller = next((x for start, x in _COMPILED.items() if mutant.file.startswith(start)), None)
        file = caller or mutant.file
        found = self._of(file, self.checks[file] if caller else mutant.statement)
        signatures, is_unseen = [], not found and not mutant.runs_once
        if not caller and (mutant.runs_once or not found):
            found += self._near(mutant)
            ops = dict.fromkeys(check.op for check in found)
            signatures = [*(x for op in ops for x in _signatures(op, SIGNATURE)), *_of_helpers()]
        by_backend = file.startswith(_BY_BACKEND)
        if not by_backend:
            found = [x for x in found if x.backend == "numpy" or _requires_a_fast_path(x)] or found
        if is_unseen or (by_backend and mutant.runs_once):
            # Such as the form of a function for one element, which only Numba runs.
            found += [x._replace(backend="numba") for x in found if _has_backends(x.op)]
        by_op = _in_turns(sorted(found, key=_cost), lambda check: check.op)
        paths = self._paths(file)
        checks = _in_turns([*signatures, *by_op], lambda check: (paths.get(check), _form(check)))
        if by_backend:
            checks.sort(key=lambda check: not _requires_a_fast_path(check))
        return checks


def _requires_a_fast_path(check: Check) -> bool:
    """No other check notices a step that is right, but was taken the slow way."""
    _, case = cases_of(check.op)[check.case, check.dtype]
    text = case.args.get("source", "") + case.args.get("$impl", "")
    return check.backend == "numba" and any(word in text for word in _FAST_PATHS)


def _form(check: Check) -> str:
    """A program is unlike any other case, and so is a form of its own."""
    _, case = cases_of(check.op)[check.case, check.dtype]
    return check.case if case.driver == "source" else check.case.partition(FORM)[2]


def _has_backends(op_id: str) -> bool:
    return "numba" in catalogue.OPS[op_id].backends


@cache
def _signatures(op_id: str, name: str) -> list[Check]:
    """A check of signatures runs no line that has a default."""
    if (name, "float32") not in cases_of(op_id):
        return []
    return [Check(op_id, name, "float32", "numpy")]


def _of_helpers() -> list[Check]:
    return [check for op in catalogue.OPS for check in _signatures(op, HELPERS)]


@cache
def _cost(check: Check) -> int:
    """An estimate of the check's time, in steps."""
    _, case = cases_of(check.op)[check.case, check.dtype]
    return case.steps + (300 if case.args.get("$impl") in ("compiled", "tiled") else 5)


def _in_turns(checks: list[Check], kind: Callable[[Check], Hashable]) -> list[Check]:
    """Interleave the checks, so that each kind gets about the same time wherever the list ends."""
    spent: Counter[Hashable] = Counter()
    done_at = {}
    for check in dict.fromkeys(checks):
        spent[kind(check)] += _cost(check)
        done_at[check] = spent[kind(check)]
    return sorted(done_at, key=done_at.__getitem__)
