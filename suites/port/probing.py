"""Two ops through the probes of ``check``, with the proof that must come before "the same"."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from impl.operands import Array
from suites.catalogue.inputs import LONG
from suites.core import proof, variants
from suites.core.inputs import Inputs
from suites.core.log import Log
from suites.core.probes import Probes
from suites.core.replay import INVALID, Variant, free_run
from suites.core.spec import Settings, Spec
from suites.core.tolerance import between_ops, excess

#: A run's name, and each op's weights at each step.
Pair = tuple[str, Array, Array]


@np.errstate(all="ignore")
def are_apart(a: Array, b: Array, are_rates: bool = False) -> bool:
    count = min(len(a), len(b))
    return bool((excess(b[:count], a[:count], between_ops(a[:count], are_rates)) > 1).any())


class _Side:
    def __init__(self, spec: Spec, settings: Settings, steps: int | None) -> None:
        self.spec, self.settings = spec, settings
        self.maker = Inputs(spec, "float64", steps=steps)
        self.first = self.maker.log("your settings", settings, steps or LONG)

    def weights(self, log: Log, variant: Variant | None = None) -> Array:
        if log is self.first and variant is None:
            return self._first_weights
        return free_run(variant or Variant(self.spec), log).params

    @cached_property
    def _first_weights(self) -> Array:
        return free_run(Variant(self.spec), self.first).params

    def own_version(self, log: Log, of: "_Side") -> Log:
        """The other side's run, under this side's settings. A larger rate is as much larger."""
        settings, rates = dict(self.settings), None
        if self.spec.rate and of.spec.rate and (theirs := of.settings[of.spec.rate]):
            settings[self.spec.rate] *= log.settings[of.spec.rate] / theirs
            if log.rates is not None:
                rates = log.rates * (self.settings[self.spec.rate] / theirs)
        return replace(variants.retold(of.spec, self.spec, log), settings=settings, rates=rates)


class Probing:
    def __init__(self, specs: Sequence[Spec], sides: Sequence[Settings], steps: int | None) -> None:
        self._sides = [_Side(*pair, steps) for pair in zip(specs, sides, strict=True)]
        #: The probes that both have taken, and why the runs prove nothing, if they do not.
        self.tried: list[str] = []
        self.unproven = ""

    def _both(self, log: Log, side: _Side) -> Pair | None:
        """None if the other op does not take this run."""
        try:
            a, b = (x.weights(log if x is side else x.own_version(log, side)) for x in self._sides)
        except INVALID:
            return None
        return log.name, a, b

    def _means_the_same(self, log: Log, side: _Side) -> bool:
        """Whether the other op has each setting that the run changes, with the same value."""
        changed = [*(group.settings for group in log.course.groups), *log.course.changes.values()]
        a, b = (x.spec.by_meaning(x.settings) for x in self._sides)
        meanings = [meaning for own in changed for meaning in side.spec.by_meaning(own)]
        # A group's learning rate is a factor in Paddle, and the rate itself in torch.
        is_one_dialect = len({x.spec.record.dialect for x in self._sides}) == 1
        if not is_one_dialect and any(side.spec.rate in own for own in changed):
            return False
        return log.settings == side.first.settings and all(a.get(x) == b.get(x) for x in meanings)

    def probes(self) -> Iterator[Pair]:
        for side in self._sides:
            probes = Probes(side.maker, side.settings, side.spec.names)
            for probe in probes.of_the_formula(side.settings):
                if probe.name not in self.tried:
                    runs = (log for log in probe.runs if self._means_the_same(log, side))
                    pairs = list(filter(None, (self._both(log, side) for log in runs)))
                    self.tried += [probe.name] if pairs else []
                    yield from pairs

    def reaching(self) -> Iterator[Pair]:
        """Further runs, until each setting of each side has shown."""
        for side in self._sides:
            spec, first = side.spec, side.first
            if not spec.schedules and len(first.grads) > LONG and (pair := self._both(first, side)):
                yield pair
            for doubt in [proof.about_the_rate(spec), *proof.about_settings(spec, first)]:
                logs = [first]
                further = proof.reaching(side.maker, first, doubt.setting, [spec.rate or ""])
                while not (shows := _shows(side, doubt, logs[-1])) and (log := next(further, None)):
                    logs.append(log)
                    yield from filter(None, [self._both(log, side)])
                is_rate = doubt.setting == spec.rate
                if not shows and (is_rate or not proof.has_no_effect(spec, doubt, logs)):
                    self.unproven = f"The runs would not have caught {doubt.what} in {spec.title}."
                    if wanted := proof.steps_short(spec, first):
                        self.unproven += f" Give --steps {wanted}."


def _shows(side: _Side, doubt: proof.Doubt, log: Log) -> bool:
    right = side.weights(log)
    if side.spec.schedules and doubt.what == proof.about_the_rate(side.spec).what:
        return bool(right.any())
    try:
        wrong = [side.weights(log, variant) for variant in doubt.variants]
    except INVALID:
        return True
    return all(are_apart(right, weights, side.spec.schedules) for weights in wrong)
