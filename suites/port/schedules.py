"""The usual schedules in four common forms: how each dialect's are read, and how each is
written."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from impl.porting.forms import NoFormError, is_portable
from impl.records import Algorithm, Record, Role, Traits, algorithms, declared
from suites.core.spec import Settings, Spec

#: Settings by their roles.
Values: TypeAlias = Mapping[Role, Any]


class Stock(NamedTuple):
    """One of a framework's own schedulers."""

    name: str
    arguments: dict[str, object]


def schedulers_of(dialect: str) -> list[Record]:
    """Those of a dialect that have a common form."""
    records = [record for record in declared() if record.dialect.name == dialect]
    return [record for record in records if is_portable(record) and record.algorithm in _READERS]


def _stock(
    dialect: str, algorithm: Algorithm, needed: Values, idle: Values | None = None
) -> Stock | None:
    """The dialect's scheduler of this algorithm, if it has an argument for each needed value.

    It may lack one for an ``idle`` value, which is what it does anyway. One that drives an
    optimizer has its first rate from there.
    """
    for record in schedulers_of(dialect):
        missing = needed.keys() - record.roles.values()
        if record.dialect.drives_optimizer:
            missing -= {Role.RATE}
        if record.algorithm is algorithm and not missing:
            arguments = record.spelled({**needed, **(idle or {})})
            in_order = {name: arguments[name] for name in record.signature if name in arguments}
            return Stock(record.name, in_order)
    return None


def _require(holds: bool, what: str) -> None:
    if not holds:
        raise NoFormError(what)


@dataclass(frozen=True)
class Curve:
    #: The rate that torch's optimizer is given.
    base: float

    def stock(self, dialect: str) -> Stock | None:
        raise NotImplementedError

    @property
    def formula(self) -> str:
        """The rate at step ``t``, for a framework with no stock schedule of this form."""
        raise NotImplementedError


@dataclass(frozen=True)
class Exponential(Curve):
    factor: float
    period: float = 1
    staircase: bool = False

    def __post_init__(self) -> None:
        _require(self.factor >= 0, "its factor must not be negative")
        _require(self.period > 0, "its period must be above 0")

    def stock(self, dialect: str) -> Stock | None:
        values = {Role.RATE: self.base, Role.DECAY_RATE: self.factor}
        shape = {Role.PERIOD: self.period, Role.STAIRCASE: self.staircase}
        if general := _stock(dialect, algorithms.EXPONENTIAL, values | shape):
            return general
        # Paddle's take no factor of 1 or more.
        if dialect == "paddle" and not 0 < self.factor < 1:
            return None
        if not self.staircase:
            each_step = {Role.DECAY_RATE: self.factor ** (1 / self.period)}
            return _stock(dialect, algorithms.EXPONENTIAL, values | each_step)
        if self.period % 1:
            return None
        return _stock(dialect, algorithms.STEP, values | {Role.PERIOD: int(self.period)})

    @property
    def formula(self) -> str:
        return f"{self.base} * {self.factor} ** (t {'//' if self.staircase else '/'} {self.period})"


@dataclass(frozen=True)
class Piecewise(Curve):
    #: The first step of each value but the first.
    starts: Sequence[int]
    values: Sequence[float]

    def stock(self, dialect: str) -> Stock | None:
        starts, values = list(self.starts), list(self.values)
        for record in schedulers_of(dialect):
            if record.argument(Role.VALUES):
                late = int(record.traits.changes_after_boundary)
                boundaries = [start - late for start in starts] or [0]
                listed = {
                    Role.MILESTONES: boundaries,
                    Role.VALUES: values if starts else values * 2,
                }
                return _stock(dialect, algorithms.MULTI_STEP, listed)
        gamma = float(f"{values[1] / values[0]:.15g}") if starts and values[0] else 0
        geometric = all(
            math.isclose(x, values[0] * gamma**i, rel_tol=1e-14) for i, x in enumerate(values)
        )
        if not (geometric and gamma and min(starts) > 0):
            return None
        return _stock(
            dialect, algorithms.MULTI_STEP, {Role.MILESTONES: starts, Role.DECAY_RATE: gamma}
        )

    @property
    def formula(self) -> str:
        return f"{list(self.values)}[sum(t >= start for start in {list(self.starts)})]"


@dataclass(frozen=True)
class Polynomial(Curve):
    end: float
    length: float
    power: float = 1.0
    cycle: bool = False

    def __post_init__(self) -> None:
        _require(self.length > 0, "its length must be above 0")
        _require(self.power >= 0, "its power must not be negative")

    def stock(self, dialect: str) -> Stock | None:
        # Only Keras's takes any length and power.
        if dialect != "keras" and (self.length % 1 or self.power <= 0):
            return None
        length = self.length if dialect == "keras" else int(self.length)
        needed: dict[Role, object] = {
            Role.RATE: self.base,
            Role.PERIOD: length,
            Role.POWER: self.power,
        }
        extras = {Role.END_RATE: self.end, Role.CYCLE: self.cycle}
        needed |= {role: value for role, value in extras.items() if value}
        return _stock(dialect, algorithms.POLYNOMIAL, needed, idle=extras)

    @property
    def formula(self) -> str:
        n = self.length
        done = f"t / ({n} * max(math.ceil(t / {n}), 1))" if self.cycle else f"min(t / {n}, 1)"
        return f"{self.end} + ({self.base} - {self.end}) * (1 - {done}) ** {self.power}"


@dataclass(frozen=True)
class Cosine(Curve):
    floor: float
    length: float
    #: Whether it stays at its floor, as Keras's does. torch's and Paddle's rise again.
    held: bool
    warmup: float = 0
    start: float = 0.0

    def __post_init__(self) -> None:
        _require(self.length > 0, "its length must be above 0")

    def stock(self, dialect: str) -> Stock | None:
        (record,) = (r for r in schedulers_of(dialect) if r.algorithm is algorithms.COSINE)
        if self.held != record.traits.stays_at_floor:
            return None
        values = {Role.RATE: self.base, Role.PERIOD: self.length}
        if dialect == "paddle":
            if self.length % 1:
                return None
            values[Role.PERIOD] = int(self.length)
        if self.warmup:
            values |= {
                Role.RATE: self.start,
                Role.WARMUP_TARGET: self.base,
                Role.WARMUP_STEPS: self.warmup,
            }
        # It has one of the two.
        floor = {
            Role.FLOOR: self.floor,
            Role.FLOOR_SHARE: self.floor / self.base if self.base else 0.0,
        }
        return _stock(dialect, algorithms.COSINE, values, idle=floor)

    @property
    def formula(self) -> str:
        done = f"(t - {self.warmup}) / {self.length}" if self.warmup else f"t / {self.length}"
        # Within one period, as float32 would lose the phase of a late step.
        done = f"min({done}, 1)" if self.held else f"(t % {2 * self.length}) / {self.length}"
        share = f"(1 + math.cos(math.pi * {done})) / 2"
        falling = f"{self.floor} + ({self.base} - {self.floor}) * {share}"
        rising = f"{self.start} + ({self.base} - {self.start}) * t / {self.warmup}"
        return f"{rising} if t < {self.warmup} else {falling}" if self.warmup else falling


def _number(value: object) -> Any:
    if isinstance(value, list | tuple):
        return [_number(x) for x in value]
    if value is not None and not (isinstance(value, int | float) and math.isfinite(value)):
        raise NoFormError(f"its settings must be finite numbers, not {value!r}")
    return value


def _whole(name: str, steps: float) -> int:
    """For a count that a scheduler compares with its step, and so would never meet otherwise."""
    _require(steps >= 0 and not steps % 1, f"{name} must be a whole number of steps, not {steps}")
    return int(steps)


def _step(values: Values, traits: Traits) -> Curve:
    period = _whole("step_size", values[Role.PERIOD])
    return Exponential(values[Role.RATE], values[Role.DECAY_RATE], period, staircase=True)


def _exponential(values: Values, traits: Traits) -> Curve:
    period, staircase = values.get(Role.PERIOD, 1), bool(values.get(Role.STAIRCASE))
    return Exponential(values[Role.RATE], values[Role.DECAY_RATE], period, staircase)


def _natural_exponential(values: Values, traits: Traits) -> Curve:
    return _exponential({**values, Role.DECAY_RATE: math.exp(-values[Role.DECAY_RATE])}, traits)


def _multi_step(values: Values, traits: Traits) -> Curve:
    if Role.VALUES in values:
        return _listed(values[Role.MILESTONES], values[Role.VALUES], traits)
    counts = Counter(_whole("a milestone", step) for step in values[Role.MILESTONES])
    rates = [values[Role.RATE]]
    for step in sorted(counts):
        rates.append(float(f"{rates[-1] * values[Role.DECAY_RATE] ** counts[step]:.15g}"))
    return Piecewise(rates[0], sorted(counts), rates)


def _listed(boundaries: list[float], rates: list[float], traits: Traits) -> Curve:
    if sorted(boundaries) != boundaries or len(rates) != len(boundaries) + 1:
        raise NoFormError("its boundaries must rise, and it must have one value more")
    if traits.changes_after_boundary:
        starts = [math.floor(boundary) + 1 for boundary in boundaries]
    else:
        starts = [math.ceil(boundary) for boundary in boundaries]
    return Piecewise(max(rates), starts, [float(rate) for rate in rates])


def _polynomial(values: Values, traits: Traits) -> Curve:
    rate, length, power = values[Role.RATE], values[Role.PERIOD], values[Role.POWER]
    if Role.END_RATE not in values:
        # It is recursive, and reaches 0 only at a step that equals its length.
        return Polynomial(rate, 0.0, _whole("total_iters", length), power)
    return Polynomial(rate, values[Role.END_RATE], length, power, bool(values[Role.CYCLE]))


def _cosine(values: Values, traits: Traits) -> Curve:
    start = peak = values[Role.RATE]
    warmup = 0
    if values.get(Role.WARMUP_TARGET) is not None:
        peak, warmup = values[Role.WARMUP_TARGET], values[Role.WARMUP_STEPS]
    floor = float(values[Role.FLOOR]) if Role.FLOOR in values else values[Role.FLOOR_SHARE] * peak
    return Cosine(peak, floor, values[Role.PERIOD], traits.stays_at_floor, warmup, start)


_Reader: TypeAlias = Callable[[Values, Traits], Curve]
_READERS: dict[Algorithm, _Reader] = {
    algorithms.STEP: _step,
    algorithms.EXPONENTIAL: _exponential,
    algorithms.NATURAL_EXPONENTIAL: _natural_exponential,
    algorithms.MULTI_STEP: _multi_step,
    algorithms.POLYNOMIAL: _polynomial,
    algorithms.COSINE: _cosine,
}


def reader_of(record: Record) -> _Reader:
    if not is_portable(record):
        raise NoFormError(
            f"{record.op} is not a step, multi-step, exponential, polynomial or cosine schedule of "
            "torch, Keras, Paddle or tf.train"
        )
    return _READERS[record.algorithm]


def read(spec: Spec, settings: Settings) -> Curve:
    values = {spec.roles[name]: _number(value) for name, value in settings.items()}
    if values.get(Role.LAST_STEP, -1) != -1:
        raise NoFormError("last_epoch belongs to a run, not to its schedule")
    if Role.RATE in values:
        values[Role.RATE] = float(values[Role.RATE])
    return reader_of(spec.record)(values, spec.record.traits)
