"""The probes. Each asks one question of an optimizer, in one or more runs.

A probe that the op itself has no answer to, such as groups for a Keras op, has no runs.
"""

from collections.abc import Collection, Iterator, Sequence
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
from suites.core.replay import Variant, free_run
from suites.core.spec import Settings, Spec

ARITHMETIC, SIZES, CHANGING_RATE = "arithmetic", "sizes", "a changing learning rate"
#: Around a vector register, a block, and the sizes from which libraries change their ways.
_SIZES = (1, 3, 8, 9, 16, 17, 63, 64, 65, 257, 1023, 1024, 1061, 4095, 4096, 4133)
_LARGE_SIZES = (65_535, 65_536, 65_573)
#: Tall, square and wide, for an op that looks at a whole tensor.
_MATRICES = ((9, 4), (8, 8), (3, 43), (64, 64), (65, 67), (257, 256))
#: Past 2,048, where a count in float16 stops.
_LONG_RUN = 2_100
_FEW_STEPS = 4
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


class Probes:
    """For one op, under the user's settings, and for a kernel that takes some settings."""

    def __init__(self, maker: Inputs, given: Settings, takes: Collection[str]) -> None:
        self.maker, self._spec, self._given, self._takes = maker, maker.spec, given, takes
        self._yours = self._spec.needed(given) | given
        self.first = maker.log("your settings", self._yours, maker.steps or LONG)
        # It raises if the op refuses these settings.
        free_run(Variant(self._spec), self.first.part(2))

    def arithmetic(self) -> Probe:
        return Probe(ARITHMETIC, [self.first])

    # The options.

    def options(self) -> Iterator[Probe]:
        """One for each setting that the user has left open, and that can change a step."""
        for name in self._spec.names:
            if name not in self._given and self._spec.meaning(name) is not Role.LAST_STEP:
                runs = (self._showing(name, *choice) for choice in self._values_of(name))
                shown = list(islice(filter(None, runs), _MOST_VALUES_OF_AN_OPTION))
                if shown:
                    yield Probe(f"option {name}", shown, setting=name, may_be_refused=True)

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

    def _showing(self, name: str, value: object, example: Settings) -> Log | None:
        """A run that this value changes. It may need others from its example, as Nesterov's
        method needs a momentum."""
        without = variants.as_if(self._spec, name, self.first.settings[name])
        doubt = proof.Doubt(name, "", [without])
        helpers = [
            {other: x}
            for other, x in example.items()
            if other != name and self._is_open(other) and x != self.first.settings[other]
        ]
        everything = {other: x for helper in helpers for other, x in helper.items()}
        for others in ({}, *helpers, everything):
            changes = others | {name: value}
            for log in self.maker.valid(variants.listed(changes), self._yours | changes):
                ours = free_run(Variant(self._spec), log)
                is_stable = np.abs(np.diff(ours.params, axis=0)).max(initial=0) < _LARGEST_UPDATE
                if is_stable and proof.is_settled(doubt, [ours], self.maker.dtype):
                    return log
        return None

    def _is_open(self, name: str) -> bool:
        return name in self._takes and name not in self._given

    def rich(self, sound: Collection[str]) -> Settings:
        """The user's settings, and the main example's for the options that are known to be sound.
        Under its defaults an op may have no state that could be lost or mixed up."""
        example = plain_examples(self._spec)[0]
        chosen = self._yours | {name: x for name, x in example.items() if name in sound}
        return chosen if any(self.maker.valid("", chosen)) else self._yours

    def together(self, sound: Collection[str]) -> Probe:
        runs: list[Log] = []
        for example in plain_examples(self._spec):
            changes = {name: x for name, x in example.items() if name in sound}
            is_new = all(log.settings != self.first.settings | changes for log in runs)
            if len(changes) > 1 and is_new:
                runs += self.maker.valid(variants.listed(changes), self._yours | changes)
        return Probe("options together", runs[:4], may_be_refused=True)

    # The ways of being used.

    def uses(self, rich: Settings, most_elements: int | None) -> list[Probe]:
        if self._spec.schedules:
            probes = [self._short_periods(), self._resuming(rich)]
        else:
            probes = [
                *self.of_the_formula(rich),
                self._sizes(rich, most_elements),
                self._strides(rich),
                self._resuming(rich),
            ]
        return [probe for probe in probes if probe.runs]

    def of_the_formula(self, rich: Settings) -> list[Probe]:
        """Those of an optimizer's in which two correct ops can differ."""
        return [
            self._several(rich),
            self._groups(rich),
            self._absent(rich),
            self._sparse(rich),
            self._changing_rate(rich),
            self._changing_settings(rich),
            self._long(rich),
        ]

    @cached_property
    def _op_cannot(self) -> frozenset[Ability]:
        return oracle(self._spec, self.first.settings, np.ones(SHAPE)).cannot

    def _run(self, name: str, rich: Settings, course: Course, steps: int = MEDIUM) -> list[Log]:
        """Under the first settings with which the op takes this course."""
        decay = self._spec.spellings.get(Role.WEIGHT_DECAY)
        undecayed = {k: x for k, x in rich.items() if k != decay or k in self._given}
        tries = (
            self.maker.valid(name, chosen, steps=steps, course=course)
            for chosen in (rich, undecayed, self._yours)
        )
        return list(islice(chain.from_iterable(tries), 1))

    def _tensors(self) -> list[tuple[int, ...]]:
        if self._spec.record.takes.only_matrices:
            return [SHAPE, (6, 3), SHAPE]
        if not self._spec.record.takes.dense:
            return [SHAPE, (6,), SHAPE, (2, 3, 4)]
        return [SHAPE, (6,), SHAPE, (2, 3, 4), ()]

    def _several(self, rich: Settings) -> Probe:
        course = Course(self._tensors())
        runs = self._run("tensors of several shapes, two of them alike", rich, course)
        return Probe("several tensors", runs, Ability.SEVERAL_TENSORS)

    def _other_values(self, rich: Settings) -> Iterator[Settings]:
        """For each number that is in use and that the kernel takes, another."""
        for name, value in (self.first.settings | rich).items():
            if name in self._takes or name == self._spec.rate:
                if isinstance(value, float) and value:
                    yield {name: _another(value)}
                elif isinstance(value, tuple) and all(isinstance(x, float) for x in value):
                    yield {name: tuple(map(_another, value))}

    def _groups(self, rich: Settings) -> Probe:
        runs: list[Log] = []
        if self._spec.record.dialect.has_groups:
            for own in self._other_values(rich):
                course = Course([SHAPE, (6, 3), SHAPE], (Group([0, 1], {}), Group([2], own)))
                name = f"{variants.listed(own)} in one group"
                runs += self.maker.valid(name, rich, steps=12, course=course)
        return Probe("groups", runs, Ability.GROUPS)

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
        runs = self._run("a changing rate", rich, Course()) if self._spec.rate else []
        return Probe(CHANGING_RATE, [*map(self.maker.changing, runs)], Ability.CHANGES)

    def _changing_settings(self, rich: Settings) -> Probe:
        runs: list[Log] = []
        if Ability.OTHER_CHANGES not in self._op_cannot:
            for change in self._other_values(rich):
                if not {self._spec.rate, *self._spec.given_slots} & change.keys():
                    name, course = (
                        f"{variants.listed(change)} from step 4",
                        Course(changes={3: change}),
                    )
                    runs += self.maker.valid(name, rich, steps=12, course=course)
        return Probe("a changed setting", runs, Ability.OTHER_CHANGES)

    def _sizes(self, rich: Settings, most: int | None) -> Probe:
        """``most`` is the largest size that the kernel takes."""
        if self._spec.record.algorithm.elementwise:
            courses = {size: Course() for size in (*_SIZES, *_LARGE_SIZES)}
        else:
            courses = {rows * columns: Course([(rows, columns)]) for rows, columns in _MATRICES}
        runs = [
            self.maker.log(
                f"{size:,} elements", rich, 2 if size > max(_SIZES) else _FEW_STEPS, course, size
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
            runs.append(run("both transposed", gradient=True, weights=True))
        return Probe("strides", runs, Ability.STRIDES, may_be_refused=True)

    def _resuming(self, rich: Settings) -> Probe:
        steps = len(self.maker.log("", rich).grads)
        course = Course(resumes={min(steps // 4, 10) + 1, steps // 2 + 1})
        runs = self._run("a save and a load in mid-run", rich, course)
        return Probe("save and load", runs, Ability.SAVING)

    def _long(self, rich: Settings) -> Probe:
        """The user's own number of steps takes its place."""
        if self.maker.steps or self.maker.dtype in HALVES:
            return Probe("a long run", [])
        log = replace(self.maker, size=None).log(f"{_LONG_RUN:,} steps", rich, _LONG_RUN)
        return Probe("a long run", [log])

    def _short_periods(self) -> Probe:
        """They bring many boundaries, at some of which a formula may round the wrong way."""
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
