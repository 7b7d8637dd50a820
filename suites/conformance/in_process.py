"""`samestep.cases`: the catalogue's cases as objects that a user's tests can run."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from types import ModuleType
from unittest import SkipTest

from reference.case import Case
from suites import catalogue
from suites.catalogue.record import Config, Op
from suites.conformance import foreign
from suites.conformance.subjects import Foreign
from suites.errors import UsageError
from suites.references import recorded_trace
from suites.users import load_module


@dataclass(frozen=True, repr=False)
class SubjectCase:
    #: The op's id, the case's name and its dtype.
    op: str
    name: str
    dtype: str
    _subject: Foreign = field(compare=False)
    _parts: tuple[Op, Config, Case] = field(compare=False)

    def __repr__(self) -> str:
        return f"{self.op}, {self.name}, {self.dtype}"

    def assert_conforms(self) -> None:
        """Compare with the recorded trace, or skip a case that the subject does not implement."""
        __tracebackhide__ = True
        op, config, case = self._parts
        traces = [recorded_trace(op, run) for _, run in op.runs(config, case)]
        found = self._subject.judge(op, config, case, traces, "subject")
        if found.verdict == "not-implemented":
            raise SkipTest(f"not implemented: {found.detail}")
        if found.verdict in ("mismatch", "not-run"):
            raise AssertionError(f"{self}: {found.detail}")


def cases_of(source: ModuleType | str | Path, only: Sequence[str]) -> list[SubjectCase]:
    root = load_module(str(source)) if isinstance(source, str | Path) else source
    ops = catalogue.select([only] if isinstance(only, str) else only)
    ops = [op for op in ops if foreign.has(root, op.id)]
    subject = Foreign("the subject", [op.id for op in ops], partial(foreign.trace_of, root))
    cases = [
        SubjectCase(op.id, config.name, case.dtype, subject, (op, config, case))
        for op in ops
        for config, case in subject.cases(op, catalogue.SEED, quick=False)
    ]
    if not cases:
        # pytest would skip the test, and pass.
        raise UsageError(f"{source} implements none of these ops. Is it laid out as impl is?")
    return cases
