"""Which conformance checks reach each line of `impl`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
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


def _reached(op_id: str) -> ByLine:
    """By one op's checks, which must all pass as `impl` is."""
    checks = list(_checks(op_id))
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

    @classmethod
    def measured(cls, processes: int, track: Track) -> "Reach":
        checks: ByLine = defaultdict(lambda: defaultdict(list))
        pool = ProcessPoolExecutor(processes, get_context("spawn"))
        try:
            pending = [pool.submit(_reached, op) for op in catalogue.OPS]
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

    def serving(self, mutant: Mutant) -> list[Check]:
        """Those that run its statement, or else those that use its scope, its file or its folder.

        No check is seen to run what runs on import, comes from a cache, or is machine code.
        """
        if mutant.file.startswith(_COMPILED):
            backend = self.checks[f"{_COMPILED}backend.py"]
            return _in_turns(self._of(f"{_COMPILED}backend.py", backend))
        found = self._of(mutant.file, mutant.statement)
        if mutant.runs_once or not found:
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
