"""Which conformance checks reach each line of `impl`."""

from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache
from itertools import chain, zip_longest
from multiprocessing import get_context
from pathlib import Path

import coverage

from suites import catalogue
from suites.errors import UsageError
from suites.mutants.changes import ROOT, Mutant
from suites.mutants.trial import Check, failure
from suites.progress import Track

#: Numba runs much of this folder as machine code, in which no line can be seen.
_COMPILED = "impl/engine/compiled/"

#: The lines that a check runs, by file.
Lines = dict[str, set[int]]


@cache
def _tracer() -> coverage.Coverage:
    return coverage.Coverage(data_file=None, include=f"{ROOT}/impl/*", config_file=False)


def _reached(op_id: str) -> dict[Check, Lines]:
    """Of one op's checks, which must all pass as `impl` is."""
    op, found = catalogue.OPS[op_id], {}
    for config, case in op.cases(catalogue.SEED):
        for backend in op.backends:
            # Both backends run the same rules, so the slower one is asked only what is its own.
            if backend == "numba" and case.dtype == "float64" and case.steps > 10:
                continue
            check = Check(op_id, config.name, case.dtype, backend)
            tracer = _tracer()
            tracer.erase()
            with tracer.collect():
                fault = failure(check)
            if fault:
                raise UsageError(f"conformance must pass before mutants mean anything: {fault}")
            data = tracer.get_data()
            found[check] = {
                Path(file).relative_to(ROOT).as_posix(): set(data.lines(file) or ())
                for file in data.measured_files()
            }
    return found


@dataclass
class Reach:
    #: By file and line.
    checks: dict[str, dict[int, list[Check]]]

    @classmethod
    def measured(cls, processes: int, track: Track) -> "Reach":
        checks: dict[str, dict[int, list[Check]]] = defaultdict(lambda: defaultdict(list))
        with ProcessPoolExecutor(processes, get_context("spawn")) as pool:
            pending = [pool.submit(_reached, op) for op in catalogue.OPS]
            for future in track(pending, "Finding the lines that each check reaches"):
                for check, files in future.result().items():
                    for file, lines in files.items():
                        for line in lines:
                            checks[file][line].append(check)
        return cls({file: dict(lines) for file, lines in checks.items()})

    def _of(self, file: str, lines: Iterable[int]) -> list[Check]:
        by_line = self.checks.get(file, {})
        return list(dict.fromkeys(chain.from_iterable(by_line.get(line, ()) for line in lines)))

    def serving(self, mutant: Mutant) -> list[Check]:
        """Those that run its statement; for one that runs on import, those that use its scope."""
        if mutant.file.startswith(_COMPILED):
            backend = self.checks[f"{_COMPILED}backend.py"]
            return _in_turns(self._of(f"{_COMPILED}backend.py", backend))
        found = self._of(mutant.file, mutant.statement)
        if mutant.runs_once:
            found += self._of(mutant.file, mutant.around)
            found = found or self._of(mutant.file, self.checks.get(mutant.file, ()))
            for file, lines in self.checks.items():
                if not found and file.startswith(mutant.folder):
                    found += self._of(file, lines)
        if not mutant.file.startswith("impl/engine/"):
            found = [check for check in found if check.backend == "numpy"] or found
        return _in_turns(found)


def _in_turns(checks: list[Check]) -> list[Check]:
    """One of each op's and then the next, so that an early one is likely to tell."""
    by_op = defaultdict(list)
    for check in dict.fromkeys(checks):
        by_op[check.op].append(check)
    return [check for turn in zip_longest(*by_op.values()) for check in turn if check]
