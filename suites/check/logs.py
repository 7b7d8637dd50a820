"""Checks a training log. Unlike a kernel, it cannot be run on inputs that samestep chooses."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

import numpy as np

from suites.check import alternatives, reader
from suites.check.answer import Answer, NoVerdictError
from suites.check.departures import Accepted
from suites.check.diagnosis import Diagnosis, Trial
from suites.core import probes, proof
from suites.core.causes import Cause
from suites.core.inputs import Inputs
from suites.core.log import Log
from suites.core.replay import Divergence
from suites.core.spec import Settings, Spec, require_given, settings_of


def _hints(spec: Spec, log: Log, found: Divergence) -> Iterator[str]:
    """Notes on ways in which the log itself, and not the optimizer, may be at fault."""
    if log.unfinished == (found.step, log.index(found.position)):
        yield "That row is the file's last, and has no line end. Was it cut short?"
    if not spec.schedules and not np.isfinite(old := log.params[found.step - 1, found.position]):
        yield f"That weight was {old} already before this step."


def _advice(log: Log, dtype: str) -> str:
    if not np.isfinite(log.params).any():
        return "None of its weights is a finite number"
    if log.width and not log.grads.any() and "grad" in log.printed:
        return "All of its gradients are 0 as printed. Print them with %a or %.9g"
    if shortfalls := log.shortfalls(dtype):
        lost = ", ".join(f"{left} in {column}" for column, left in shortfalls.items())
        return f"It has too few digits to judge: at most {lost}. Print with %a or %.9g"
    return (
        "Its updates are too small relative to its weights. Log more steps, or start a weight at 0"
    )


def _settings_shown(spec: Spec, log: Log, dtype: str, known: Cause | None) -> Iterator[Trial]:
    """A trial for each setting. Raises if the log would not reveal a wrong learning rate."""
    logs = [alternatives.sample_of(spec, log), log]
    rate = proof.about_the_rate(spec)
    if not proof.is_settled(rate, logs, dtype, known):
        raise NoVerdictError(
            f"nothing differed, but {log.name} cannot show anything: it would not have caught "
            f"{rate.what}. {_advice(log, dtype)}"
        )
    for doubt in (rate, *proof.about_settings(spec, log)):
        trial = Trial(f"setting {doubt.setting}")
        if doubt is rate or proof.is_settled(doubt, logs, dtype, known):
            trial.done = f"The log would have caught {doubt.what}"
        else:
            trial.left_out.append(f"The log would not have caught {doubt.what}")
        yield trial


def _not_in_a_log(spec: Spec, log: Log) -> Iterator[Trial]:
    chosen = log.chosen_settings
    for probe in probes.Probes(Inputs(spec, steps=len(log.grads) + 1), chosen, ()).uses(chosen, 1):
        trial = Trial(probe.name)
        if probe.name == probes.CHANGING_RATE and log.rates is not None and np.ptp(log.rates):
            trial.done = "With the learning rates in the log"
        else:
            trial.left_out.append("The log does not contain this case")
        yield trial


def check_log(
    path: Path,
    spec: Spec,
    given: Settings,
    dtype: str,
    accept: Collection[str] = (),
    columns: Mapping[str, str] | None = None,
) -> Answer:
    diagnosis = Diagnosis(spec, dtype, Accepted(spec, accept))
    with settings_of(spec, given):
        require_given(spec, given, (spec.rate,))
        log, notes = reader.read(path, spec, given, dtype, columns)
        trial = Trial(probes.ARITHMETIC, done=f"Over the log's {len(log.grads):,} steps")
        trial.add(spec, log, dtype)
        diagnosis.trials.append(trial)
        diagnosis.explain(trial)
        if diagnosis.is_excused(trial):
            diagnosis.trials += _settings_shown(spec, log, dtype, trial.cause)
        diagnosis.trials += _not_in_a_log(spec, log)
        answer = diagnosis.answer(lambda log, found: log.part(found.step, [found.position]))
        if not answer.conforms:
            answer.notes += _hints(spec, *trial.wrong[0])
        elif not trial.wrong:
            answer.not_ruled_out = alternatives.not_ruled_out(spec, [log], dtype)
            answer.notes += alternatives.unreached(spec, [log])
    answer.notes[:0] = notes
    return answer
