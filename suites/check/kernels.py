"""Checks a kernel that can be run: runs the probes, finds the causes, and makes the proof."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from impl.records import Role
from reference.optimizers.protocol import Ability
from suites.catalogue.record import HALVES
from suites.check import alternatives, departures, rounding
from suites.check.answer import CANNOT, Answer, NoVerdictError
from suites.check.departures import Accepted
from suites.check.diagnosis import Diagnosis, Trial
from suites.core import probes, proof, running, variants
from suites.core.causes import Cause
from suites.core.inputs import Inputs
from suites.core.log import Log
from suites.core.probes import Probe, Probes
from suites.core.replay import Divergence, Variant, divergence, reproduces
from suites.core.running import Kernel, KernelError
from suites.core.shrinking import Failure, shrunk
from suites.core.spec import Settings, require_given, settings_of, whole_name


class KernelCheck:
    def __init__(
        self, kernel: Kernel, maker: Inputs, given: Settings, accept: Collection[str] = ()
    ) -> None:
        accepted = Accepted(maker.spec, accept)
        self._kernel, self._maker, self._given = kernel, maker, given
        self._spec, self._dtype = maker.spec, maker.dtype
        with settings_of(self._spec, given):
            require_given(self._spec, given, set(kernel.takes))
            self._probes = Probes(maker, given, kernel.takes, kernel.cannot)
        self._diagnosis = Diagnosis(self._spec, self._dtype, accepted, kernel.dialect)
        self._run = partial(running.run, kernel, self._spec)

    @property
    def trials(self) -> list[Trial]:
        """The runs and findings behind each of the answer's probes."""
        return self._diagnosis.trials

    def answer(self) -> Answer:
        trials = self.trials
        # An error under the user's own settings ends the check.
        first = self._run(self._probes.first)
        arithmetic = Trial(probes.ARITHMETIC, done=f"With your settings, for {_steps(first)}")
        arithmetic.add(self._spec, first, self._dtype)
        trials.append(arithmetic)
        sound: dict[str, Settings] = {}
        for probe in self._probes.options():
            trials.append(trial := self._try(probe))
            if trial.right and not trial.differs:
                sound[str(probe.setting)] = trial.right[0].chosen_settings
        rich = self._probes.rich(sound)
        uses = [
            self._probes.together(sound),
            *self._probes.uses(rich, self._kernel.most_elements or None, sound),
        ]
        trials += [self._try(probe) for probe in uses if probe.runs or probe.unseen]
        if not self._spec.schedules and self._spec.record.takes.dense:
            trials.append(self._gradient_untouched(rich))
        trials.append(self._own_defaults())
        if self._dtype in HALVES and not self._spec.schedules:
            trials.append(self._rounding(first))
        for trial in trials:
            self._explain(trial)
        unproven = self._prove(first) if self._diagnosis.is_excused(arithmetic) else None
        answer = self._diagnosis.answer(self._smallest)
        if answer.conforms:
            if unproven:
                raise NoVerdictError(unproven)
            logs = [log for trial in trials for log in trial.right]
            if not arithmetic.differs:
                answer.not_ruled_out = alternatives.not_ruled_out(self._spec, logs, self._dtype)
            answer.notes += alternatives.unreached(self._spec, [first, *logs])
        if left := first.shortfalls(self._dtype).get("param"):
            answer.notes.append(
                f"The kernel printed at most {left}, so the tolerance was widened to allow for "
                f"that. Print with %a to lose no digits."
            )
        return answer

    # The probes.

    def _lack(self, probe: Probe) -> str:
        """Why this probe cannot be run on the kernel. Empty if it can."""
        if probe.setting and probe.setting not in self._kernel.takes:
            return f"The kernel does not take {probe.setting}"
        if probe.name == probes.SIZES and self._kernel.most_elements == 0:
            return "The kernel does not declare its largest size with most=N"
        for ability in probes.needs_of(self._spec, probe):
            if ability in self._kernel.cannot:
                return f"{CANNOT} {ability.value}"
        return ""

    def _try(self, probe: Probe) -> Trial:
        trial = Trial(probe.name)
        if lack := self._lack(probe):
            trial.left_out.append(lack)
            return trial
        trial.left_out += [
            f"No run in {self._dtype} shows the effect of {name}" for name in probe.unseen
        ]
        for log in probe.runs:
            try:
                trial.add(self._spec, self._run(log), self._dtype)
            except KernelError as error:
                said = str(error).rstrip(".")
                if error.is_refusal or (probe.may_be_refused and error.may_be_refusal):
                    trial.left_out.append(f"The kernel refuses {log.name}: {said}")
                elif not trial.fault:
                    trial.fault = f"With {log.name}, the kernel fails."
                    trial.cause = Cause(f"it raises {said}", is_replayed=False)
        if probe.name == probes.SIZES and trial.right:
            sizes = {log.width for log in trial.right}
            trial.done = f"With {len(sizes)} sizes from {min(sizes):,} to {max(sizes):,} elements"
            if more := trial.left_out[1:]:
                trial.left_out[1:] = [f"It refuses {len(more)} more of the sizes"]
        return trial

    def _gradient_untouched(self, rich: Settings) -> Trial:
        trial, log = Trial("gradient untouched"), probes.gradient_run(self._maker, rich)
        if Ability.GRADIENTS in self._kernel.cannot:
            trial.left_out.append(f"{CANNOT} {Ability.GRADIENTS.value}")
            return trial
        try:
            left = running.gradients_left(self._kernel, self._spec, log)
        except KernelError as error:
            trial.left_out.append(f"The kernel refuses to show its gradient: {error}")
            return trial
        slack = self._kernel.precision.of(left)
        trial.done = "No step changed its gradient"
        for step, index in np.argwhere(~(np.abs(left - log.grads) <= 2 * slack))[:1]:
            values = f"{log.grads[step, index]:.9g} has become {left[step, index]:.9g}"
            trial.fault = f"After step {step + 1}, the gradient {values}."
            trial.cause = Cause(
                "it overwrites the gradient", (departures.OVERWRITTEN,), is_replayed=False
            )
        return trial

    def _own_defaults(self) -> Trial:
        """A user who leaves a setting out gets the kernel's default, and expects the op's."""
        trial, defaults, spec = Trial("defaults"), self._kernel.defaults(), self._spec
        if defaults is None:
            trial.left_out.append("The kernel does not say what its defaults are")
            return trial
        other = {
            name: value
            for name, value in defaults.items()
            if name in spec.defaults
            and name not in self._given
            and _as_compared(value) != _as_compared(spec.defaults[name])
        }
        if not other:
            trial.done = "The kernel has no default that differs from the op's"
            return trial
        trial.own, log = other, replace(self._probes.first, name="its own defaults")
        try:
            trial.add(spec, self._run(log, other), self._dtype)
        except KernelError as error:
            trial.left_out.append(f"The kernel refuses its own defaults: {error}")
        if trial.right:
            # The defaults differ, even though this run does not show it.
            trial.fault = "The kernel's defaults differ from the op's."
            trial.cause = _other_defaults(other)._replace(is_replayed=False)
        return trial

    def _rounding(self, ordinary: Log) -> Trial:
        trial, chosen = Trial("rounding"), ordinary.chosen_settings
        expected = rounding.small_updates(self._maker, chosen)
        if expected is None:
            trial.left_out.append("The op's updates cannot be made small enough to round away")
            return trial
        decay = self._spec.spellings.get(Role.WEIGHT_DECAY)
        undecayed = chosen | ({decay: 0.0} if decay and decay in self._kernel.takes else {})
        found = rounding.rounding_of(self._maker, ordinary, expected, undecayed, self._run)
        if found.is_usual:
            trial.done = found.text.capitalize()
        else:
            trial.fault = "Updates below half an ulp move the weight, but the op rounds them away."
            trial.cause = Cause(found.text, (found.name,), is_replayed=False)
        return trial

    # The causes.

    def _explain(self, trial: Trial) -> None:
        if not trial.wrong or trial.cause:
            return
        diagnosis, first = self._diagnosis, self._diagnosis.trials[0]
        if trial.own:
            trial.cause = self._by_its_defaults(trial)
            if trial.cause:
                return
        if first.cause and departures.QUANTISED in first.cause.names:
            if all(rounding.is_only_noise(self._spec, x, self._dtype) for x in trial.wrong_logs):
                trial.cause = first.cause
            return
        is_by_size = trial.name == probes.SIZES and not first.wrong
        if trial is first or is_by_size:
            with suppress(KernelError):
                log = trial.wrong_logs[0]
                trial.cause = rounding.quantised(self._spec, log, self._dtype, self._run)
        diagnosis.explain(trial, on_its_own=is_by_size)
        if is_by_size and trial.cause and trial.cause.names:
            text = f"with {trial.wrong_logs[0].name}, {trial.cause.text}"
            trial.cause = trial.cause._replace(text=text, variant=None)

    def _by_its_defaults(self, trial: Trial) -> Cause | None:
        own = Variant(self._spec, settings=lambda log: log.settings | trial.own)
        cause, first = _other_defaults(trial.own), self.trials[0].cause
        if reproduces(own, trial.wrong_logs, self._dtype):
            return cause
        if first and first.variant:  # noqa: SIM102
            if reproduces(own.then(first.variant), trial.wrong_logs, self._dtype):
                return cause._replace(names=first.names + cause.names)
        return None

    def _smallest(self, log: Log, found: Divergence) -> Log:
        if self._spec.schedules:
            return log.part(found.step)

        def fails(candidate: Log) -> Failure | None:
            try:
                ran = self._run(candidate)
            except KernelError:
                return None
            where = divergence(Variant(self._spec), ran, self._dtype)
            return (ran, where) if where else None

        return shrunk((log, found), fails)[0]

    # The proof.

    def _prove(self, first: Log) -> str | None:
        """Add runs until each setting has had a visible effect. If one never has, return why."""
        spec, cause = self._spec, self.trials[0].cause
        trial, logs, shown, unproven = Trial("each setting shows"), [first], [], None
        idle = ""
        for doubt in [proof.about_the_rate(spec), *proof.about_settings(spec, first)]:
            further = proof.reaching(self._maker, first, doubt.setting, self._kernel.takes)
            is_settled = proof.is_settled(doubt, logs, self._dtype, cause)
            while not is_settled and (log := next(further, None)):
                try:
                    logs.append(self._run(log))
                except KernelError:
                    continue
                trial.add(spec, logs[-1], self._dtype)
                is_settled = proof.is_settled(doubt, logs[-1:], self._dtype, cause)
            if is_settled:
                shown.append(doubt.what)
            elif shown and proof.has_no_effect(spec, doubt, logs):
                idle += f". {doubt.setting} has no effect in the op with these settings"
            else:
                unproven = self._unproven(doubt, first)
                break
        if trial.wrong or not unproven:
            trial.done = f"The runs would have caught {'; '.join(shown)}{idle}"
            self.trials.append(trial)
            self._explain(trial)
        return unproven

    def _unproven(self, doubt: proof.Doubt, first: Log) -> str:
        spec, whole = self._spec, whole_name(doubt.setting)
        lacking = [
            x for x in dict.fromkeys((whole, spec.rate)) if x and x not in self._kernel.takes
        ]
        if wanted := proof.steps_short(spec, first):
            advice = f"The run had {_steps(first)}. Give --steps {wanted}, or smaller settings"
        elif left := first.shortfalls(self._dtype).get("param"):
            advice = f"The kernel prints at most {left}. Print with %a"
        elif lacking:
            advice = (
                f"Let the kernel take {' and '.join(lacking)}, so that the check can enlarge it"
            )
        else:
            advice = "Check with a larger value of that setting, or in a wider dtype"
        return f"nothing differed, but the run would not have caught {doubt.what}. {advice}"


def _steps(log: Log) -> str:
    return f"{len(log.grads):,} steps"


def _other_defaults(own: Settings) -> Cause:
    return Cause(
        f"its defaults differ from the op's: {variants.listed(own)}", (departures.OWN_DEFAULTS,)
    )


def _as_compared(default: object) -> object:
    """A kernel may keep its defaults in float32, and have None for 0."""
    if isinstance(default, tuple | list):
        return [*map(_as_compared, default)]
    return float(np.float32(default)) if isinstance(default, int | float) else default or 0
