"""From the runs of each probe to an answer, with a cause for each that differs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from suites.check import evidence
from suites.check.answer import CONFORMS, DIFFERS, NOT_TRIED, Answer, ProbeResult
from suites.check.departures import Accepted
from suites.core.causes import Cause, Search
from suites.core.log import Log
from suites.core.replay import Divergence, Variant, divergence, reproduces
from suites.core.spec import Settings, Spec

#: A cause is tried against every other run that has no more values than this.
_MOST_IN_A_CONTROL = 12_000
#: A cause is claimed of one run alone only if that has this many values.
_LEAST_EVIDENCE = 100
#: The search for causes stops after this many searches have found nothing.
_MOST_FAILED_SEARCHES = 3


@dataclass
class Trial:
    """What one probe has found."""

    name: str
    right: list[Log] = field(default_factory=list)
    wrong: list[tuple[Log, Divergence]] = field(default_factory=list)
    #: A fault that is not in the weights.
    fault: str = ""
    #: What was done, if not what the runs' names say; and what could not be done.
    done: str = ""
    left_out: list[str] = field(default_factory=list)
    cause: Cause | None = None
    #: The kernel's own defaults, where it was run on those and not on its runs' settings.
    own: Settings = field(default_factory=dict)

    def add(self, spec: Spec, log: Log, dtype: str) -> None:
        if found := divergence(Variant(spec), log, dtype):
            self.wrong.append((log, found))
        else:
            self.right.append(log)

    @property
    def wrong_logs(self) -> list[Log]:
        return [log for log, _ in self.wrong]

    @property
    def logs(self) -> list[Log]:
        return self.right + self.wrong_logs

    @property
    def differs(self) -> bool:
        return bool(self.wrong or self.fault)


def _small(logs: Sequence[Log]) -> list[Log]:
    return [log for log in logs if log.grads.size <= _MOST_IN_A_CONTROL]


class Diagnosis:
    """The first trial is that of the arithmetic. A fault there is in all of the others too."""

    def __init__(self, spec: Spec, dtype: str, accepted: Accepted, dialect: str = "") -> None:
        self._dialect = dialect
        self._spec, self._dtype, self._accepted = spec, dtype, accepted
        self.trials: list[Trial] = []
        self._failed_searches = 0

    def explain(self, trial: Trial, on_its_own: bool = False) -> None:
        """Find its cause. A fault ``on_its_own`` need not be in the runs of other probes."""
        first, wrong = self.trials[0], trial.wrong_logs
        if not wrong or trial.cause:
            return
        for other in self.trials:
            known = other.cause.variant if other.cause else None
            if known and reproduces(known, _small(wrong) or wrong[:1], self._dtype):
                trial.cause = other.cause
                return
        base = first.cause.variant if first.cause else None
        is_hidden = trial is not first and first.wrong and base is None
        if is_hidden or self._failed_searches >= _MOST_FAILED_SEARCHES:
            return
        right = [] if on_its_own else _small([log for x in self.trials for log in x.right])
        others = _small([log for x in self.trials if x is not trial for log in x.wrong_logs])
        if base and not on_its_own:
            right += first.wrong_logs
        search = Search(
            self._spec, self._dtype, _small(wrong) or wrong[:1], right, others, base, self._dialect
        )
        trial.cause = search.cause()
        if trial.cause is None and len(wrong) > 1:
            # Its runs may differ for several reasons.
            log = next(x for x in wrong if base is None or divergence(base, x, self._dtype))
            if log.grads.size >= _LEAST_EVIDENCE:
                one = Search(self._spec, self._dtype, [log], right, (), base, self._dialect).named()
                trial.cause = Cause(f"with {log.name}, {one.text}") if one else None
        self._failed_searches += trial.cause is None
        if trial.cause and first.cause and trial is not first:
            text = f"{first.cause.text}; and {trial.cause.text}"
            names = first.cause.names + trial.cause.names
            trial.cause = trial.cause._replace(text=text, names=names)

    def is_excused(self, trial: Trial) -> bool:
        return not trial.differs or self._accepted.covers(trial.cause)

    def _result(self, trial: Trial) -> ProbeResult:
        cause = trial.cause.text if trial.cause else None
        left_out = " ".join(f"{reason}." for reason in dict.fromkeys(trial.left_out))
        if not self.is_excused(trial):
            detail = trial.fault
            if trial.wrong:
                log, found = trial.wrong[0]
                detail = f"Step {found.step:,}. {evidence.where(self._spec, log, found)}"
            return ProbeResult(trial.name, DIFFERS, f"{detail} Cause: {cause or 'unknown'}.", cause)
        if trial.differs:
            return ProbeResult(trial.name, CONFORMS, f"Accepted as intended: {cause}.", cause)
        if not (trial.right or trial.done):
            return ProbeResult(trial.name, NOT_TRIED, left_out)
        done = trial.done or f"With {'; '.join(log.name for log in trial.right)}"
        if left_out:
            return ProbeResult(trial.name, NOT_TRIED, f"{left_out} The rest conforms. {done}.")
        return ProbeResult(trial.name, CONFORMS, f"{done}.")

    def answer(self, smallest: Callable[[Log, Divergence], Log]) -> Answer:
        spec, dtype = self._spec, self._dtype
        answer = Answer(spec.op.id, [*map(self._result, self.trials)])
        answer.checked = {x.name: (len(x.grads), x.width) for t in self.trials for x in t.logs}
        for trial in self.trials:
            if trial.cause and self._accepted.covers(trial.cause):
                keys = self._accepted.keys_of(trial.cause)
                answer.accepted = list(dict.fromkeys(answer.accepted + keys))
        failed = [trial for trial in self.trials if not self.is_excused(trial)]
        if not failed:
            answer.curve = evidence.curve(spec, self.trials[0].logs[0], 0, 300, dtype)
            return answer
        first = failed[0]
        answer.detail, answer.notes = first.fault, self._accepted.hint(first.cause)
        if first.cause:
            answer.cause = _all_causes([trial.cause.text for trial in failed if trial.cause])
        if first.wrong:
            log, found = first.wrong[0]
            answer.first_step, answer.index = found.step, log.index(found.position)
            answer.detail = evidence.where(spec, log, found)
            answer.curve = evidence.curve(spec, log, found.position, found.step + 30, dtype)
            if first.cause is None:
                answer.smallest_input = evidence.as_input(spec, smallest(log, found))
        return answer


def _all_causes(texts: Sequence[str]) -> str:
    parts = (part for text in texts for part in text.split("; and "))
    return "; and ".join(dict.fromkeys(parts))
