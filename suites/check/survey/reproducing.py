"""From a probe's run that differs to a short script that shows it, and that has been run."""

import math
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from reference.optimizers.protocol import Group, Setup
from suites.check import departures
from suites.check.diagnosis import Trial
from suites.check.factory import Factory
from suites.check.survey.scripts import Run, Wave, script
from suites.check.survey.subject import Style, Subject
from suites.core import probes, running
from suites.core.inputs import Inputs
from suites.core.log import Log
from suites.core.replay import Divergence, Variant, divergence, reproduces
from suites.core.running import Kernel, KernelError
from suites.core.spec import Settings, Spec

DTYPE = "float32"
#: The plainest first. Small gradients bring out epsilon, and none at all the weight decay.
_WAVES = [Wave(1, 0), Wave(1, 1), Wave(1e-4, 0), Wave(1e-8, 0), Wave(0, 0)]
#: A difference of this share of the expected change is plain to see, so the search ends there.
_PLAIN = 0.05


class Reproduction(NamedTuple):
    script: str
    printed: float
    expected: float
    is_of_a_gradient: bool


class _Attempt(NamedTuple):
    log: Log
    wave: Wave
    found: Divergence

    @property
    def clarity(self) -> float:
        """The difference, as a share of how far the weight should have moved."""
        start = float(self.log.params[0, self.found.position])
        error = abs(self.found.observed - self.found.expected)
        moved = abs(self.found.expected - start)
        return error / max(moved, error) if math.isfinite(error) else 1.0


def _smaller(log: Log, is_elementwise: bool) -> list[tuple[int, ...]]:
    if log.course.rows or log.transposed or log.course.transposed_weights or not is_elementwise:
        return list(log.shapes)
    return [(1,)] * len(log.shapes)


def _plain(log: Log, shapes: list[tuple[int, ...]], start: float, wave: Wave) -> Log:
    """The same course, on inputs that a script can make in a line."""
    index = np.concatenate([np.arange(math.prod(shape)) for shape in shapes])
    grads = wave.scale * np.cos(wave.pace * np.arange(len(log.grads))[:, None] + index)
    course = replace(log.course, shapes=shapes if log.course.shapes else ())
    if course.rows:
        course = replace(course, rows=[course.rows[0]] * len(grads))
    params = np.full((1, len(index)), start)
    return replace(log, params=params, grads=grads.astype(DTYPE).astype(float), course=course)


class Reproducer:
    def __init__(self, subject: Subject, spec: Spec, kernel: Kernel) -> None:
        self._subject, self._spec, self._kernel = subject, spec, kernel

    def reproduce(self, trial: Trial, known: Variant | None) -> Reproduction | None:
        """``known`` is a difference that has a script already, and is allowed for here."""
        if trial.cause and departures.OVERWRITTEN in trial.cause.names:
            return self._overwritten()
        attempt = self._clearest(trial, known or Variant(self._spec))
        if attempt is None:
            return None
        log, wave, found = attempt
        run = self._run_of(log.part(found.step), wave, trial.own, found.position)
        return self._confirmed(run, found.observed, found.expected)

    def _clearest(self, trial: Trial, known: Variant) -> _Attempt | None:
        attempts = []
        for attempt in self._attempts(trial, known):
            attempts.append(attempt)
            if attempt.clarity >= _PLAIN:
                break
        return max(attempts, key=lambda attempt: attempt.clarity, default=None)

    def _attempts(self, trial: Trial, known: Variant) -> Iterator[_Attempt]:
        cause = trial.cause.variant if trial.cause else None
        for log, wave in self._candidates(trial):
            try:
                ran = running.run(self._kernel, self._spec, log, trial.own)
            except KernelError:
                continue
            found = divergence(known, ran, DTYPE)
            if found and (cause is None or reproduces(cause, [ran], DTYPE)):
                yield _Attempt(ran, wave, found)

    def _candidates(self, trial: Trial) -> Iterator[tuple[Log, Wave]]:
        for log, found in trial.wrong[:1]:
            if self._spec.schedules:
                yield log, _WAVES[0]
                return
            log = self._with_one_change(log.part(found.step + 8))
            small = _smaller(log, self._spec.is_elementwise(log.settings))
            # A NaN is likeliest to come of the smallest gradients.
            waves = _WAVES if math.isfinite(found.observed) else _WAVES[::-1]
            for shapes in [small] if small == list(log.shapes) else [small, list(log.shapes)]:
                for wave in waves:
                    yield from ((_plain(log, shapes, start, wave), wave) for start in (0.0, 1.0))

    def _with_one_change(self, log: Log) -> Log:
        """In the place of a new learning rate at every step."""
        if log.rates is None:
            return log
        rate = str(self._spec.rate)
        changes = {1: {rate: log.settings[rate] / 8}, 2: {rate: log.settings[rate]}}
        return replace(log, rates=None, course=replace(log.course, changes=changes))

    def _overwritten(self) -> Reproduction | None:
        maker = Inputs(self._spec)
        options = probes.Probes(maker, self._subject.settings, self._kernel.takes)
        for chosen in (options.rich(()), options.rich(self._kernel.takes)):
            log = _plain(probes.gradient_run(maker, chosen).part(1), [(1,)], 1.0, Wave(-3, 0))
            left, given = running.gradients_left(self._kernel, self._spec, log), log.grads
            if left != given:
                run = replace(self._run_of(log, Wave(-3, 0), {}, 0), prints_gradient=True)
                return self._confirmed(run, left.item(), given.item())
        return None

    def _run_of(self, log: Log, wave: Wave, own: Settings, position: int) -> Run:
        tensor, element = 0, position
        while element >= (size := math.prod(log.shapes[tensor])):
            tensor, element = tensor + 1, element - size
        run = Run(self._subject, log, wave, log.settings, [], {}, tensor, element)
        if not isinstance(self._kernel, Factory):
            return run
        settings = log.settings | own
        adapter = self._kernel.start(Setup([np.zeros((2, 2))], settings))
        return replace(
            run,
            arguments=self._kernel.without_defaults(self._kernel.arguments(settings)),
            groups=[Group(x.positions, adapter.as_live(x.settings)) for x in log.course.groups],
            changes={
                step: self._changed(adapter.as_live(x)) for step, x in log.course.changes.items()
            },
        )

    def _changed(self, settings: Settings) -> Settings:
        """An optax transformation is changed by building another."""
        assert isinstance(self._kernel, Factory)
        return self._kernel.arguments(settings) if self._subject.style is Style.OPTAX else settings

    def _confirmed(self, run: Run, observed: float, expected: float) -> Reproduction | None:
        """In a new process, the script must print what the check saw, and not what is expected."""
        source = script(run)
        is_javascript = self._subject.style is Style.JAVASCRIPT
        command = ["node", "-e"] if is_javascript else [sys.executable, "-P", "-c"]
        done = subprocess.run([*command, source], capture_output=True, text=True, check=False)
        try:
            printed = float(done.stdout.splitlines()[-1])
        except (IndexError, ValueError):
            return None
        is_seen = abs(printed - observed) < abs(expected - observed) / 10
        if is_seen or np.array_equal(printed, observed, equal_nan=True):
            return Reproduction(source, printed, expected, run.prints_gradient)
        return None
