"""The inputs of one run of a probe."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np

from impl.operands import Array
from impl.records import Role
from impl.records.roles import LENGTHS
from suites.catalogue import inputs
from suites.catalogue.record import HALVES
from suites.core.log import Course, Log
from suites.core.replay import INVALID, Variant, free_run
from suites.core.spec import Settings, Spec, replaced
from suites.core.tolerance import epsilon_of
from suites.errors import UsageError

DTYPES = ("float32", "float64", *HALVES)
#: Two registers of 16 floats, and a tail.
SHAPE = (5, 7)
#: Unless the user asks for more.
MOST_STEPS = 50_000
MOST_VALUES = 20_000_000
#: State that is kept in half precision drifts, so such a run is short.
_HALF_STEPS = 12
_MOST_EXAMPLES = 3
#: An optimizer's settings that are numbers of steps.
_INTERVALS = (Role.EMA_OVERWRITE, Role.ACCUMULATION)


def _furthest(spec: Spec, settings: Settings) -> float:
    """The largest number of steps in the settings, or in the schedulers that they hold."""
    values = spec.by_meaning(settings)
    lengths = [(values.get(Role.STEPS_PER_EPOCH) or 0) * (values.get(Role.EPOCHS) or 0)]
    lengths.append(math.prod(values.get(role) or 1 for role in _INTERVALS))
    for meaning, value in values.items():
        for item in value if isinstance(value, tuple | list) else [value]:
            if isinstance(item, dict) and "$op" in item:
                name = item["$op"].rpartition(".")[2]
                lengths.append(_furthest(Spec.of_any(f"{spec.record.dialect.module}.{name}"), item))
            elif isinstance(item, Real) and meaning in LENGTHS:
                lengths.append(item)
    return float(max(lengths))


def steps_wanted(spec: Spec, settings: Settings) -> float:
    """Enough steps to pass twice the longest length in the settings, and so a whole cycle."""
    return 2 * _furthest(spec, settings) + 10


def _as_stored(values: Array, dtype: str) -> Array:
    return values.astype(dtype).astype(float)


@dataclass(frozen=True)
class Inputs:
    """Makes runs for one op. They hold only their starting weights, until something takes them."""

    spec: Spec
    dtype: str = "float32"
    #: What the user has asked for: the elements of a run's tensor, and the most steps.
    size: int | None = None
    steps: int | None = None

    def __post_init__(self) -> None:
        for name, value in (("size", self.size), ("steps", self.steps)):
            if value is not None and not (type(value) is int and value >= 1):
                raise UsageError(f"{name} must be a positive integer, not {value!r}")
        size = 1 if self.spec.schedules else self.size or math.prod(SHAPE)
        if size * (self.steps or inputs.LONG) > MOST_VALUES:
            raise UsageError(f"size times steps may be at most {MOST_VALUES:,}")

    def length(self, settings: Settings, least: int) -> int:
        """The number of steps that a run needs to get past every length in its settings."""
        if self.dtype in HALVES:
            return min(least, _HALF_STEPS, self.steps or least)
        wanted = max(least, steps_wanted(self.spec, settings))
        return int(min(wanted, self.steps or MOST_STEPS))

    def log(
        self,
        name: str,
        chosen: Settings,
        steps: int = inputs.MEDIUM,
        course: Course | None = None,
        size: int | None = None,
        scale: float = 1.0,
    ) -> Log:
        """With exactly ``steps`` if a ``size`` is given. ``scale`` multiplies the gradients."""
        spec, random, course = self.spec, np.random.RandomState(0), course or Course()
        settings = spec.defaults | chosen
        if spec.by_meaning(settings).get(Role.SQUARES_EPSILON, 0) is None:
            # None stands for that of the weights' dtype, and the oracle's weights have another.
            epsilon_name = spec.spellings[Role.SQUARES_EPSILON]
            settings = replaced(settings, epsilon_name, epsilon_of(self.dtype))
        if size is None:
            steps = self.length(settings, max(steps, inputs.LONG) if spec.schedules else steps)
        size = 1 if spec.schedules else size or self.size or math.prod(SHAPE)
        if not (course.shapes or spec.is_elementwise(settings)):
            course = replace(course, shapes=[course.transposed_weights or _matrix(size)])
        size = sum(map(math.prod, course.shapes)) or size
        start = _as_stored(inputs.weights(random, (size,), "float64"), self.dtype)
        grads = _as_stored(scale * self._gradients(random, steps, size), self.dtype)
        log = Log(name, settings, frozenset(chosen), start[None], grads, course=course)
        # A schedule may end sooner.
        return free_run(Variant(spec), log) if spec.schedules else log

    def _gradients(self, random: np.random.RandomState, steps: int, size: int) -> Array:
        if self.spec.record.takes.metric:
            return _metrics(random, steps)
        if self.dtype == "float16" or self.spec.op.bfloat16:
            # Their squares stay in float16's range, and a matrix of them is well conditioned.
            signs = np.where(random.rand(steps, size) < 0.6, 1, -1)
            return signs * random.uniform(0.5, 4, (steps, size))
        grads = inputs.gradients(random, steps, (size,), "float64")
        # Down to where a default epsilon shows.
        grads[:, 7:10] *= 1e-4
        return grads

    def changing(self, log: Log) -> Log:
        """With a learning rate that changes at every step."""
        rate = log.settings[str(self.spec.rate)]
        rates = inputs.rates(np.random.RandomState(1), len(log.grads), rate)
        return replace(log, rates=_as_stored(rates, "float32"))

    def valid(self, name: str, chosen: Settings, **more: object) -> Iterator[Log]:
        """Yield the run that `log` makes, or nothing if the op refuses its settings."""
        try:
            log = self.log(name, chosen, **more)  # type: ignore[arg-type]
            free_run(Variant(self.spec), log.part(max(log.course.changes, default=0) + 2))
        except INVALID:
            return
        yield log


def _metrics(random: np.random.RandomState, steps: int) -> Array:
    """A loss that falls, rises or stays for stretches of up to 14 steps. Its changes lie on both
    sides of the usual thresholds."""
    changes: list[float] = []
    while len(changes) < steps:
        size = random.choice([0.13, 3.3e-2, 3.7e-3, 4.1e-4, 2.9e-5, 0])
        changes += [random.choice([-1, 1]) * size] * random.randint(1, 15)
    walk = np.cumsum(changes[:steps])
    # It goes down and then up, so that either mode sees new bests.
    trend = np.abs(np.linspace(-1, 2, steps)) // 0.25 * 0.5
    metrics: Array = 3 * np.exp(0.25 * walk + trend)[:, None]
    return metrics


def _matrix(size: int) -> tuple[int, int]:
    """The squarest one with this many elements."""
    rows = next(n for n in range(math.isqrt(size), 0, -1) if size % n == 0)
    return rows, size // rows


def plain_examples(spec: Spec) -> list[Settings]:
    """Some of the catalogue's numbers are arrays, for the sake of their dtype."""
    return [
        {name: x.tolist() if isinstance(x, np.ndarray) else x for name, x in example.items()}
        for example in spec.examples
    ]


def telling(spec: Spec, given: Settings, dtype: str, takes_examples: bool) -> list[Log]:
    """Runs of one tensor with the op's own results, made to tell it from each known mistake."""
    maker, needed = Inputs(spec, dtype), spec.needed(given) | given
    logs = [maker.log("your settings", needed, inputs.LONG)]
    if spec.rate:
        logs.append(maker.changing(logs[0]))
    tried = [logs[0].settings]
    for example in plain_examples(spec) if takes_examples else []:
        chosen = needed | example | given
        if spec.defaults | chosen not in tried and len(tried) <= _MOST_EXAMPLES:
            tried.append(spec.defaults | chosen)
            for log in maker.valid("an example", chosen, steps=inputs.LONG):
                logs.append(maker.changing(log) if spec.rate else log)
    return [free_run(Variant(spec), log) for log in logs]
