"""The probes. Each asks one question of an optimizer, in one or more runs.

A probe that the op itself has no answer to, such as groups for a Keras op, has no runs.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice, product

import numpy as np

from impl.records import Role
from impl.records.roles import LENGTHS
from reference.optimizers.protocol import Ability, Group
from suites.catalogue.inputs import LONG, MEDIUM
from suites.catalogue.record import HALVES
from suites.core import proof, variants
from suites.core.inputs import SHAPE, Inputs, plain_examples
from suites.core.log import Course, Log
from suites.core.oracle import oracle
from suites.core.replay import INVALID, Variant, free_run
from suites.core.spec import Settings, Spec, replaced, whole_name

ARITHMETIC, SIZES, CHANGING_RATE = "arithmetic", "sizes", "a changing learning rate"
#: Around a vector register, a block, and the sizes from which libraries change their ways.
_SIZES = (1, 3, 8, 9, 16, 17, 63, 64, 65, 257, 1023, 1024, 1061, 4095, 4096, 4133)
_LARGE_SIZES = (65_535, 65_536, 65_573)
#: Tall, square and wide, for an op that looks at a whole tensor.
_MATRICES = ((9, 4), (8, 8), (3, 43), (64, 64), (65, 67), (257, 256))
#: Past 2,048, where a count in float16 stops.
_LONG_RUN = 2_100
_FEW_STEPS, _SOME_STEPS = 4, 12
#: RAdam takes its first adaptive step at 6.
_STEPS_OF_A_SIZE = 8
#: The size that is tried a second time, with the flags turned, is no larger.
_LARGEST_AGAIN = 5_000
_MOST_VALUES_OF_AN_OPTION = 2
#: An option's value may make the op diverge, without the other values of its example.
_LARGEST_UPDATE = 100


@dataclass(frozen=True)
class Probe:
    name: str
    runs: Sequence[Log]
    #: What a kernel must be able to do.
    needs: Ability | None = None
    #: The setting that it must take.
    setting: str | None = None
    #: Whether a kernel may decline it in mid-run, with an error of any kind.
    may_be_refused: bool = False
    #: What it should have tried, but no run can show in this dtype.
    unseen: Sequence[str] = ()


class Probes:
    """For one op, under the user's settings, and for a kernel that takes some settings."""

    def __init__(
        self,
        maker: Inputs,
        given: Settings,
        takes: Collection[str],
        cannot: Collection[Ability] = (),
    ) -> None:
        self.maker, self._spec, self._given, self._takes = maker, maker.spec, given, takes
        self._cannot = cannot
        self._yours = self._spec.needed(given) | given
        self.first = maker.log("your settings", self._yours, maker.steps or LONG)
        # It raises if the op refuses these settings.
        free_run(Variant(self._spec), self.first.part(2))

    # The options.

    def options(self) -> Iterator[Probe]:
        """One for each setting that the user has left open, and that can change a step."""
        for name in self._spec.names:
            if name in self._given or self._spec.meaning(name) is Role.LAST_STEP:
                continue
            choices = list(self._values_of(name))
            runs = (self._showing(name, *choice) for choice in choices)
            shown = list(islice(filter(None, runs), _MOST_VALUES_OF_AN_OPTION))
            if shown or any(self._has_effect(name, *choice) for choice in choices):
                unseen = [] if shown else [name]
                yield Probe(f"option {name}", shown, None, name, may_be_refused=True, unseen=unseen)

    def _values_of(self, name: str) -> Iterator[tuple[object, Settings]]:
        """Each with the example that it is from."""
        examples, seen = plain_examples(self._spec), [self.first.settings[name]]
        choices = [(example[name], example) for example in examples if name in example]
        if isinstance(seen[0], bool):
            choices.append((not seen[0], examples[0]))
        for value, example in choices:
            if value not in seen:
                seen.append(value)
                yield value, example

    def _with_option(self, name: str, value: object, example: Settings) -> Iterator[Log]:
        """Runs with this value, the plainest first. It may need others from its example, as
        Nesterov's method needs a momentum, or larger ones to show in half precision."""
        helpers = [
            {other: x}
            for other, x in example.items()
            if other != name and self._is_open(other) and x != self.first.settings[other]
        ]
        everything = {other: x for helper in helpers for other, x in helper.items()}
        tries = [others | {name: value} for others in ({}, *helpers, everything)]
        for changes in (*tries, self._amplified(tries[0]), self._amplified(tries[-1])):
            for log in self.maker.valid(variants.listed(changes), self._yours | changes):
                ours = free_run(Variant(self._spec), log)
                if np.abs(np.diff(ours.params, axis=0)).max(initial=0) < _LARGEST_UPDATE:
                    yield ours

    def _without_option(self, name: str) -> Variant:
        return variants.as_if(self._spec, name, self.first.settings[name])

    def _showing(self, name: str, value: object, example: Settings) -> Log | None:
        without, runs = self._without_option(name), self._with_option(name, value, example)
        return next((log for log in runs if self._shows(without, log)), None)

    def _has_effect(self, name: str, value: object, example: Settings) -> bool:
        without = self._without_option(name)
        return any(_differs_at_all(without, x) for x in self._with_option(name, value, example))

    def _shows(self, wrong: Variant, ours: Log) -> bool:
        return proof.is_settled(proof.Doubt("", "", [wrong]), [ours], self.maker.dtype)

    def _amplified(self, chosen: Settings) -> Settings:
        """With a large learning rate and decay, and short averages, where the kernel takes them."""
        spec, larger = self._spec, dict(chosen)
        if spec.schedules:
            return larger
        for meaning, value in proof.AMPLIFIED.items():
            flat = spec.spellings.get(meaning, "")
            name = whole_name(flat)
            if name in self._takes and (now := (self.first.settings | larger)[name]):
                larger = replaced({name: now} | larger, flat, value)
        return larger

    @property
    def _flags(self) -> set[str]:
        return {name for name, x in self.first.settings.items() if isinstance(x, bool)}

    def _is_open(self, name: str) -> bool:
        return name in self._takes and name not in self._given

    def rich(self, sound: Collection[str]) -> Settings:
        """The user's settings, and the main example's for the options that are known to be sound.
        Under its defaults an op may have no state that could be lost or mixed up."""
        example = plain_examples(self._spec)[0]
        chosen = self._yours | {name: x for name, x in example.items() if name in sound}
        return chosen if any(self.maker.valid("", chosen)) else self._yours

    def _flagged(self, rich: Settings, sound: Mapping[str, Settings]) -> Settings:
        """With as many of the sound flags turned as go together, since each may bring code and
        state of its own."""
        for name, showing in sound.items():
            turned = rich | showing
            if isinstance(showing.get(name), bool) and any(self.maker.valid("", turned)):
                rich = turned
        return rich

    def together(self, sound: Collection[str]) -> Probe:
        runs: list[Log] = []
        for example in plain_examples(self._spec):
            changes = {name: x for name, x in example.items() if name in sound}
            is_new = all(log.settings != self.first.settings | changes for log in runs)
            if len(changes) > 1 and is_new:
                runs += self.maker.valid(variants.listed(changes), self._yours | changes)
        return Probe("options together", runs[:4], may_be_refused=True)

    # The ways of being used.

    def uses(
        self, rich: Settings, most_elements: int | None, sound: Mapping[str, Settings] = {}
    ) -> list[Probe]:
        """``sound`` has each option that has conformed, with the settings under which it did."""
        if self._spec.schedules:
            probes = [self._short_periods(), self._groups_of_a_schedule(rich), self._resuming(rich)]
        else:
            probes = [
                *self.of_the_formula(rich, {*sound, *self._given}),
                self._sizes(rich, most_elements),
                self._strides(rich),
                self._resuming(rich),
            ]
            if (flagged := self._flagged(rich, sound)) != rich:
                probes = self._again_with(flagged, rich, probes, most_elements)
        return [probe for probe in probes if probe.runs or probe.unseen]

    def _again_with(
        self, flagged: Settings, rich: Settings, probes: list[Probe], most_elements: int | None
    ) -> list[Probe]:
        """The probes, with some of their runs once more under other settings."""
        turned = variants.listed({k: x for k, x in flagged.items() if rich.get(k, ...) != x})
        sizes = self._sizes(flagged, min(most_elements or _LARGEST_AGAIN, _LARGEST_AGAIN))
        again = [self._several(flagged), self._absent(flagged), self._strides(flagged)]
        again += [self._resuming(flagged), replace(sizes, runs=sizes.runs[-1:])]
        more = {
            probe.name: [replace(log, name=f"{log.name}, and {turned}") for log in probe.runs]
            for probe in again
        }
        return [replace(x, runs=[*x.runs, *more.get(x.name, [])]) for x in probes]

    def of_the_formula(self, rich: Settings, sound: Collection[str] = ()) -> list[Probe]:
        """The probes in which two correctly implemented optimizers can still differ."""
        return [
            self._several(rich),
            self._groups(rich, sound),
            self._absent(rich),
            self._sparse(rich),
            self._extremes(rich),
            self._changing_rate(rich),
            self._changing_settings(rich),
            self._long(rich),
        ]

    @cached_property
    def _op_cannot(self) -> frozenset[Ability]:
        return oracle(self._spec, self.first.settings, np.ones(SHAPE)).cannot

    def _run(self, name: str, rich: Settings, course: Course, steps: int = MEDIUM) -> list[Log]:
        """Under the first settings with which the op takes this course."""
        tries = (
            self.maker.valid(name, chosen, steps=steps, course=course)
            for chosen in (rich, self._undecayed(rich), self._yours)
        )
        return list(islice(chain.from_iterable(tries), 1))

    def _undecayed(self, rich: Settings) -> Settings:
        decay = self._spec.spellings.get(Role.WEIGHT_DECAY)
        return {name: x for name, x in rich.items() if name != decay or name in self._given}

    def _tensors(self) -> list[tuple[int, ...]]:
        if self._spec.record.takes.only_matrices:
            return [SHAPE, (6, 3), SHAPE]
        if not self._spec.record.takes.dense:
            return [SHAPE, (6,), SHAPE, (2, 3, 4)]
        return [SHAPE, (6,), SHAPE, (2, 3, 4), (2, 2, 3, 2), ()]

    def _several(self, rich: Settings) -> Probe:
        course = Course(self._tensors())
        runs = self._run("several tensors, two of which have the same shape", rich, course)
        return Probe("several tensors", runs, Ability.SEVERAL_TENSORS)

    def _other_value(self, name: str, chosen: Settings) -> Settings:
        """Empty unless it is a flag, or a number that is in use."""
        value = (self.first.settings | chosen)[name]
        if isinstance(value, bool):
            return {name: not value}
        if isinstance(value, float) and value:
            is_decay = self._spec.meaning(name) is Role.WEIGHT_DECAY
            return {name: 0.0 if is_decay else _another(value)}
        if isinstance(value, tuple) and all(isinstance(x, float) for x in value):
            return {name: tuple(map(_another, value))}
        return {}

    def _overriding(
        self,
        names: Collection[str],
        rich: Settings,
        where: str,
        course: Callable[[Settings], Course],
    ) -> tuple[list[Log], list[str]]:
        """For each of these settings, a run that shows whether its other value is used; and the
        settings that no run shows."""
        ignoring = Variant(self._spec, reading=variants.overriding(lambda own: {}))
        runs, unseen = [], []
        for name in filter(names.__contains__, self._spec.names):
            logs = [
                free_run(Variant(self._spec), log)
                for chosen in (rich, self._amplified(rich))
                if (own := self._other_value(name, chosen))
                for log in self.maker.valid(
                    f"{variants.listed(own)} {where}", chosen, steps=_SOME_STEPS, course=course(own)
                )
            ]
            if shown := next((log for log in logs if self._shows(ignoring, log)), None):
                runs.append(shown)
            elif any(_differs_at_all(ignoring, log) for log in logs):
                unseen.append(name)
        return runs, unseen

    def _groups(self, rich: Settings, sound: Collection[str]) -> Probe:
        if not self._spec.record.dialect.has_groups:
            return Probe("groups", [])

        def course(own: Settings) -> Course:
            return Course([SHAPE, (6, 3), SHAPE], (Group([0, 1], {}), Group([2], own)))

        rate = str(self._spec.rate)
        # A flag that the kernel has refused for all groups says nothing of its groups.
        names = {*self._takes, rate} - (self._flags - {*sound})
        runs, unseen = self._overriding(names, rich, "in one group", course)
        if self._undecayed(rich) != rich:
            # A rate is used in the update and in the decay, and may be wrong in only one of them.
            where = "in one group, without the decay"
            runs = self._overriding([rate], self._undecayed(rich), where, course)[0] + runs
        return Probe("groups", runs, Ability.GROUPS, unseen=unseen)

    def _groups_of_a_schedule(self, rich: Settings) -> Probe:
        """The rate is that of the group which has no settings of its own."""
        runs: list[Log] = []
        if self._spec.record.dialect.drives_optimizer and self._spec.record.argument(
            Role.OPTIMIZER
        ):
            other = {"lr": (self.first.settings | rich)["lr"] / 8}
            for place, owns in (("first", (other, {})), ("last", ({}, other))):
                groups = tuple(Group([i], own) for i, own in enumerate(owns))
                name = f"another learning rate in the {place} group"
                runs += self._run(name, rich, Course(groups=groups))
        return Probe("groups", runs, Ability.GROUPS)

    def _extremes(self, rich: Settings) -> Probe:
        runs = []
        for log in self._run("steps in which every gradient is 0", rich, Course(), _SOME_STEPS):
            runs.append(
                replace(log, grads=log.grads * (np.arange(len(log.grads)) % 3 < 2)[:, None])
            )
        if self.maker.dtype not in HALVES:
            runs += self.maker.valid("gradients up to 1e5", rich, steps=_SOME_STEPS, scale=1e4)
        return Probe("extreme gradients", runs)

    def _absent(self, rich: Settings) -> Probe:
        steps, runs = self.maker.length(rich, MEDIUM), []
        for name, absent in (
            ("a gradient at every other step", {(t, 1) for t in range(0, steps, 2)}),
            ("a first gradient that arrives late", {(t, 0) for t in range(steps // 2)}),
        ):
            runs += self._run(name, rich, Course([SHAPE, (6, 3)], absent=absent))
        return Probe("absent gradients", runs, Ability.ABSENT_GRADIENTS)

    def _sparse(self, rich: Settings) -> Probe:
        runs: list[Log] = []
        if self._spec.record.takes.sparse:
            count, steps = 6, self.maker.length(rich, MEDIUM)
            # Rows repeat within a step, and the last row is never touched.
            rows = np.random.RandomState(0).randint(0, count - 1, (steps, count)).tolist()
            runs = self._run("sparse rows that repeat", rich, Course([(count, 5)], rows=rows))
        return Probe("sparse gradients", runs, Ability.SPARSE_GRADIENTS, may_be_refused=True)

    def _changing_rate(self, rich: Settings) -> Probe:
        runs = self._run("a changing learning rate", rich, Course()) if self._spec.rate else []
        if runs:
            runs = [self._at_every_step(runs[0]), *self._through_zero(runs[0])]
        return Probe(CHANGING_RATE, runs, Ability.CHANGES)

    def _at_every_step(self, log: Log) -> Log:
        log = self.maker.changing(log)
        assert log.rates is not None
        # Rprop starts its state from the rate, which a library may do before the first step.
        log.rates[0] = log.settings[str(self._spec.rate)]
        return log

    def _through_zero(self, log: Log) -> Iterator[Log]:
        """As in a warm-up, if the op has such a step."""
        rates = np.full(len(log.grads), float(log.settings[str(self._spec.rate)]))
        rates[1:3] = 0
        log = replace(log, name="a learning rate of 0 for two steps", rates=rates).part(_SOME_STEPS)
        with suppress(*INVALID):
            if np.isfinite(free_run(Variant(self._spec), log).params).all():
                yield log

    def _changing_settings(self, rich: Settings) -> Probe:
        if Ability.OTHER_CHANGES in self._op_cannot:
            return Probe("a changed setting", [])
        # A flag may decide which slots there are.
        names = {*self._takes} - {self._spec.rate, *self._spec.given_slots, *self._flags}
        runs, unseen = self._overriding(
            names, rich, "from step 4", lambda own: Course(changes={3: own})
        )
        return Probe("a changed setting", runs, Ability.OTHER_CHANGES, unseen=unseen)

    def _sizes(self, rich: Settings, most: int | None) -> Probe:
        """``most`` is the largest size that the kernel takes."""
        if self._spec.record.algorithm.elementwise:
            courses = {size: Course() for size in (*_SIZES, *_LARGE_SIZES)}
        else:
            courses = {rows * columns: Course([(rows, columns)]) for rows, columns in _MATRICES}
        runs = [
            self.maker.log(
                f"a tensor of size {size:,}",
                rich,
                2 if size in _LARGE_SIZES[:-1] else _STEPS_OF_A_SIZE,
                course,
                size,
            )
            for size, course in courses.items()
            if most is None or size <= most
        ]
        return Probe(SIZES, runs)

    def _strides(self, rich: Settings) -> Probe:
        def run(name: str, gradient: bool, weights: bool) -> Log:
            course = Course(transposed_weights=SHAPE if weights else None)
            log = self.maker.log(name, rich, _FEW_STEPS, course, SHAPE[0] * SHAPE[1])
            return replace(log, transposed=SHAPE if gradient else None)

        runs = [run("a transposed weight", gradient=False, weights=True)]
        if self._spec.record.takes.dense:
            runs.append(run("a transposed gradient", gradient=True, weights=False))
            runs.append(run("a transposed weight and gradient", gradient=True, weights=True))
        return Probe("strides", runs, Ability.STRIDES, may_be_refused=True)

    def _resuming(self, rich: Settings) -> Probe:
        steps = len(self.maker.log("", rich).grads)
        course = Course(resumes={min(steps // 4, 10) + 1, steps // 2 + 1})
        runs = self._run("a save and a load in mid-run", rich, course)
        if not self._spec.schedules and Ability.SEVERAL_TENSORS not in self._cannot:
            several = replace(course, shapes=[SHAPE, (6, 3), SHAPE])
            runs += self._run("a save and a load of several tensors", rich, several)
        if runs and self._spec.rate and Ability.SAVING_SETTINGS not in self._cannot:
            halved = {self._spec.rate: runs[0].settings[self._spec.rate] / 2}
            changed = replace(course, changes={1: halved})
            runs += self._run("a save and a load after a new learning rate", rich, changed)
        return Probe("save and load", runs, Ability.SAVING)

    def _long(self, rich: Settings) -> Probe:
        """The user's own number of steps takes its place."""
        if self.maker.steps or self.maker.dtype in HALVES:
            return Probe("a long run", [])
        log = replace(self.maker, size=None).log(f"{_LONG_RUN:,} steps", rich, _LONG_RUN)
        return Probe("a long run", [log])

    def _short_periods(self) -> Probe:
        """Short periods give many boundaries, at some of which a formula may round wrongly."""
        counts = [
            name
            for name, value in self.first.settings.items()
            if self._is_open(name)
            and isinstance(value, int | float)
            and self._spec.meaning(name) in {*LENGTHS, Role.PERIOD_FACTOR}
        ]
        runs: list[Log] = []
        for values in product((1, 2, 3), repeat=min(len(counts), 2)) if counts else []:
            changes = dict(zip(counts, values, strict=False))
            runs += self.maker.valid(variants.listed(changes), self._yours | changes)
        return Probe("short periods", runs, may_be_refused=True)


def _differs_at_all(variant: Variant, ours: Log) -> bool:
    try:
        return not np.array_equal(free_run(variant, ours).params, ours.params, equal_nan=True)
    except INVALID:
        return True


def _another(value: float) -> float:
    """A decay rate stays one, and anything else gets much smaller."""
    return float(f"{value * (0.75 if 0.5 < value < 1 else 0.125):.6g}")


def gradient_run(maker: Inputs, rich: Settings) -> Log:
    """For the question whether a step leaves its gradient as it was."""
    return maker.log("a dense gradient", rich, _FEW_STEPS, size=SHAPE[0] * SHAPE[1])


def needs_of(spec: Spec, probe: Probe) -> list[Ability]:
    """All that a kernel must be able to do."""
    needs = [probe.needs] if probe.needs else []
    if not spec.schedules and any(len(log.shapes) > 1 for log in probe.runs):
        needs.append(Ability.SEVERAL_TENSORS)
    return needs
