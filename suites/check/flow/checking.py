"""From the outcomes of a user's control-flow op to an answer."""

import inspect
from collections.abc import Iterator
from typing import NamedTuple

from impl.records import algorithms
from suites import catalogue
from suites.catalogue.record import Op
from suites.check.answer import CONFORMS, DIFFERS, NOT_TRIED, Answer, ProbeResult
from suites.check.flow import selectors
from suites.check.flow.calls import (
    Call,
    Outcome,
    is_a_class,
    oracle_of,
    outcome,
    probes_of,
)
from suites.check.flow.mistakes import MISTAKES, Arguments
from suites.check.flow.selectors import Function
from suites.errors import UsageError


def flow_op(name: str) -> Op | None:
    op = catalogue.OPS.get(name.removeprefix("impl."))
    return op if op and op.kind == "control flow" else None


def refuse_options(op: Op, **given: object) -> None:
    if names := [name for name, value in given.items() if value]:
        raise UsageError(f"{op.id} is a control-flow op, so its check takes no {names[0]}")


class _Trial(NamedTuple):
    call: Call
    got: Outcome
    expected: Outcome


class _Check:
    def __init__(self, function: Function, op: Op) -> None:
        self._op, self._algorithm, self._oracle = op, op.record.algorithm, oracle_of(op)
        self._function = selectors.through_a_class(function) if is_a_class(op) else function
        self._trials = {name: [*map(self._trial, calls)] for name, calls in probes_of(op).items()}
        self._lacks = {name: self._lack(trials) for name, trials in self._trials.items()}

    def _trial(self, call: Call) -> _Trial:
        return _Trial(call, outcome(self._function, call), outcome(self._oracle, call))

    def _lack(self, trials: list[_Trial]) -> str:
        for call, got, _ in trials:
            if isinstance(got.error, NotImplementedError):
                return f"It raises NotImplementedError: {got.error}".removesuffix(": ")
            try:
                inspect.signature(self._function).bind(*call.args, **call.kwargs)
            except TypeError as error:
                return f"It does not accept this call's arguments: {error}"
        return ""

    def _needless_runs(self, trial: _Trial) -> str:
        """A branch or a body may have side effects, so each must run no more than in the op."""
        pairs = list(zip(trial.got.runs, trial.expected.runs, strict=True))
        if self._algorithm in algorithms.BRANCHES:
            if any(got and not expected for got, expected in pairs):
                return "it runs a branch that should not have run"
            if any(got > expected for got, expected in pairs):
                return "it runs the branch that it takes more than once"
        if self._algorithm is algorithms.WHILE_LOOP and pairs[-1][0] > pairs[-1][1]:
            return "it runs the body one iteration too many, and drops that iteration's result"
        return ""

    def _fault(self, trial: _Trial) -> str:
        if difference := trial.got.difference(trial.expected):
            return difference
        if self._needless_runs(trial):
            runs = f"{trial.got.runs} times, instead of {trial.expected.runs}"
            return f"Its result is right, but the functions that it was given ran {runs}"
        return ""

    def _replayed(self, trials: list[_Trial]) -> Iterator[str]:
        """The mistakes that give these results, and those of the probes that conform."""
        sound = [x for x in self._trials.values() if not any(map(self._fault, x))]
        every = [*trials, *(trial for some in sound for trial in some)]
        for mistake in MISTAKES.get(self._algorithm, []):
            wrong = mistake.made_in(self._oracle)
            replays = ((trial.got, outcome(wrong, trial.call)) for trial in every)
            if not any(replay.error or got.difference(replay) for got, replay in replays):
                yield mistake.cause

    def _is_out_of_range(self, trial: _Trial) -> bool:
        arguments = Arguments(self._oracle, *trial.call)
        return not 0 <= int(arguments[0]) < len(arguments[1])

    def _cause(self, trials: list[_Trial]) -> str | None:
        wrong = [trial for trial in trials if trial.got.difference(trial.expected)]
        causes = [next(filter(None, map(self._needless_runs, trials)), "")] if not wrong else []
        if wrong and all(trial.got.error for trial in wrong):
            error = wrong[0].got.error
            is_by_index = self._algorithm is algorithms.INDEXED_BRANCH and len(wrong) < len(trials)
            if is_by_index and all(map(self._is_out_of_range, wrong)):
                return f"an index that is out of range raises {type(error).__name__}"
            return f"it raises {type(error).__name__}: {error}"
        return next(iter(causes or self._replayed(trials)), None)

    def answer(self) -> Answer:
        answer, (main, *_) = Answer(self._op.id), self._trials
        if self._lacks[main]:
            raise UsageError(
                f"the function must take the arguments of {self._op.id}. {self._lacks[main]}"
            )
        causes = []
        for name, trials in self._trials.items():
            faults = [
                (n, fault) for n, trial in enumerate(trials, 1) if (fault := self._fault(trial))
            ]
            if self._lacks[name]:
                answer.probes.append(ProbeResult(name, NOT_TRIED, f"{self._lacks[name]}."))
            elif not faults:
                answer.probes.append(ProbeResult(name, CONFORMS, f"In {len(trials)} calls."))
            else:
                (number, fault), cause = faults[0], self._cause(trials)
                detail = f"In call {number} of {name!r}. {fault}."
                text = f"{detail} Cause: {cause or 'unknown'}."
                answer.probes.append(ProbeResult(name, DIFFERS, text, cause))
                answer.detail = answer.detail or detail
                causes.append(cause)
        if causes and causes[0]:
            answer.cause = "; and ".join(dict.fromkeys(filter(None, causes)))
        return answer


def check_flow(function: Function, op: Op) -> Answer:
    if not callable(function):
        raise UsageError(f"for {op.id}, give the function itself, not {function!r}")
    return _Check(function, op).answer()
