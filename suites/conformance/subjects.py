"""What the conformance job checks: `impl`, or in its place a user's own implementation."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

import impl
from impl.engine import jit_enabled
from reference.case import Case
from reference.process import Worker, WorkerError
from reference.trace import Trace, run
from suites.catalogue.record import Config, Op
from suites.conformance import foreign
from suites.conformance.verdict import Judgement, judge, judge_run
from suites.core.compare import Comparison
from suites.core.subjects import subject
from suites.errors import UsageError
from suites.references import is_pinned

_HOST = "suites.conformance.hosting"
#: For importing the subject.
_IMPORT_SECONDS = 120


class Subject:
    """The implementation that is checked. This base class stands for `impl`."""

    name = "impl"
    #: Whether mistakes can be planted in it.
    has_our_rules = True

    def has(self, op: Op) -> bool:
        return True

    def cases(self, op: Op, seed: int, quick: bool) -> Iterator[tuple[Config, Case]]:
        for config, case in op.cases(seed, quick):
            if jit_enabled() or case.args.get("$impl") != "compiled":
                yield config, case

    def backends(self, op: Op) -> Sequence[str]:
        return op.backends

    def trace(self, case: Case) -> Trace:
        return run(subject, case)

    def judge(
        self, op: Op, config: Config, case: Case, traces: Sequence[Trace], backend: str
    ) -> Judgement:
        """``traces`` are the reference's, and then the witness's if there is one."""
        trace, *witnesses = traces
        witness, pinned = next(iter(witnesses), None), is_pinned(op, trace.version)
        return judge(op, config, case, trace, backend, witness=witness, pinned=pinned)


class Foreign(Subject):
    has_our_rules = False

    def __init__(self, name: str, ops: Collection[str], trace: Callable[[Case], Trace]) -> None:
        """``trace`` raises a WorkerError if the subject crashes or hangs."""
        self.name, self._ops, self._trace = name, ops, trace

    def has(self, op: Op) -> bool:
        return op.id in self._ops

    def cases(self, op: Op, seed: int, quick: bool) -> Iterator[tuple[Config, Case]]:
        return (pair for pair in op.cases(seed, quick) if foreign.is_for_any_subject(*pair))

    def backends(self, op: Op) -> Sequence[str]:
        return ["subject"]

    def trace(self, case: Case) -> Trace:
        return self._trace(case)

    def judge(
        self, op: Op, config: Config, case: Case, traces: Sequence[Trace], backend: str
    ) -> Judgement:
        try:
            ours = self._trace(case)
        except WorkerError as error:
            return Judgement("mismatch", str(error), Comparison())
        if ours.refusal and "NotImplementedError" in ours.refusal.kinds:
            lack = ours.refusal.message or "it raises NotImplementedError"
            # A wrong step before that is wrong all the same.
            found = judge_run(op, config, case, _as_rates(op, ours, traces[0]), traces)
            difference = found.comparison.difference
            if found.verdict != "mismatch" or not difference or difference.way != "value":
                return Judgement("not-implemented", lack, Comparison())
            return found
        return judge_run(op, config, case, _as_rates(op, ours, traces[0]), traces)


def _as_rates(op: Op, ours: Trace, theirs: Trace) -> Trace:
    """A scheduler may give its learning rate as any kind of number."""
    if op.kind != "scheduler":
        return ours
    values = dict(ours.values)
    for name, rates in values.items():
        like = theirs.values[name]
        if rates.dtype.kind in "fi" and np.size(rates[0]) == np.size(like[0]):
            values[name] = rates.astype(like.dtype).reshape(len(rates), *like.shape[1:])
    return replace(ours, values=values)


def name_of(source: str) -> str:
    """The subject's name in a results folder, without its path."""
    return Path(source).name


@contextmanager
def hosted(source: str, ops: Sequence[Op], timeout: float) -> Iterator[Foreign]:
    """Run the subject in a process of its own, which is restarted after a crash."""
    worker = Worker(_HOST, impl.get_num_threads(), timeout=timeout, title="the subject")
    is_loaded = False

    def load() -> list[str]:
        nonlocal is_loaded
        ids = [op.id for op in ops]
        found: list[str] = worker.call("ops_of", _IMPORT_SECONDS, source=source, ops=ids)
        is_loaded = True
        return found

    def trace(case: Case) -> Trace:
        nonlocal is_loaded
        if not is_loaded:
            load()
        is_loaded = False
        data = worker.call("trace_of", source=source, case=vars(case))
        is_loaded = True
        return Trace.from_data(data)

    try:
        try:
            its_ops = load()
        except WorkerError as error:
            raise UsageError(f"the subject {source} cannot be loaded: {error}") from None
        yield Foreign(name_of(source), its_ops, trace)
    finally:
        worker.close()
