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


class Words(NamedTuple):
    """How a formula says what is no arithmetic. ``where`` and ``item`` are patterns."""

    cos: str
    ceil: str
    least: str
    most: str
    pi: str
    where: str
    item: str


def _of_arrays(module: str) -> Words:
    names = (f"{module}.{name}" for name in ("cos", "ceil", "minimum", "maximum"))
    cos, ceil, least, most = names
    where, item = module + ".where({0}, {1}, {2})", module + ".array({0})[{1}]"
    return Words(cos, ceil, least, most, str(math.pi), where, item)


PYTHON = Words("math.cos", "math.ceil", "min", "max", "math.pi", "{1} if {0} else {2}", "{0}[{1}]")
WORDS = {"keras": _of_arrays("keras.ops"), "optax": _of_arrays("jnp")}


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
        """optax's own round to float32, so it always gets the formula."""
        return None if dialect == "optax" else self._stock(dialect)

    def _stock(self, dialect: str) -> Stock | None:
        raise NotImplementedError

    def formula(self, say: Words, t: str = "t") -> str:
        """The rate at step ``t``, for a framework with no stock schedule of this form."""
        raise NotImplementedError


@dataclass(frozen=True)
class Fixed(Curve):
    def _stock(self, dialect: str) -> Stock | None:
        return None

    def formula(self, say: Words, t: str = "t") -> str:
        return str(self.base)


@dataclass(frozen=True)
class Exponential(Curve):
    factor: float
    period: float = 1
    staircase: bool = False

    def __post_init__(self) -> None:
        _require(self.factor >= 0, "its factor must not be negative")
        _require(self.period > 0, "its period must be above 0")

    def _stock(self, dialect: str) -> Stock | None:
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

    def formula(self, say: Words, t: str = "t") -> str:
        over = "//" if self.staircase else "/"
        return f"{self.base} * {self.factor} ** ({t} {over} {self.period})"


@dataclass(frozen=True)
class Piecewise(Curve):
    #: The first step of each value but the first.
    starts: Sequence[int]
    values: Sequence[float]

    def _stock(self, dialect: str) -> Stock | None:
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

    def formula(self, say: Words, t: str = "t") -> str:
        passed = f"sum({t} >= start for start in {list(self.starts)})"
        return say.item.format(list(self.values), passed)


@dataclass(frozen=True)
class Polynomial(Curve):
    end: float
    length: float
    power: float = 1.0
    cycle: bool = False

    def __post_init__(self) -> None:
        _require(self.length > 0, "its length must be above 0")
        _require(self.power >= 0, "its power must not be negative")

    def _stock(self, dialect: str) -> Stock | None:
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

    def formula(self, say: Words, t: str = "t") -> str:
        n = self.length
        done = f"{say.least}({t} / {n}, 1)"
        if self.cycle:
            done = f"{t} / ({n} * {say.most}({say.ceil}({t} / {n}), 1))"
        return f"{self.end} + ({self.base} - {self.end}) * (1 - {done}) ** {self.power}"


@dataclass(frozen=True)
class Cosine(Curve):
    floor: float
    length: float
    #: Whether it stays at its floor, as Keras's does. torch's and Paddle's rise again.
    held: bool

    def __post_init__(self) -> None:
        _require(self.length > 0, "its length must be above 0")

    def _stock(self, dialect: str, warmup: Mapping[Role, object] = {}) -> Stock | None:
        (record,) = (r for r in schedulers_of(dialect) if r.algorithm is algorithms.COSINE)
        if self.held != record.traits.stays_at_floor:
            return None
        values = {Role.RATE: self.base, Role.PERIOD: self.length}
        if dialect == "paddle":
            if self.length % 1:
                return None
            values[Role.PERIOD] = int(self.length)
        # It has one of the two.
        floor = {
            Role.FLOOR: self.floor,
            Role.FLOOR_SHARE: self.floor / self.base if self.base else 0.0,
        }
        return _stock(dialect, algorithms.COSINE, {**values, **warmup}, idle=floor)

    def formula(self, say: Words, t: str = "t") -> str:
        # Within one period, as float32 would lose the phase of a late step.
        done = f"({t} % {2 * self.length}) / {self.length}"
        if self.held:
            done = f"{say.least}({t} / {self.length}, 1)"
        share = f"(1 + {say.cos}({say.pi} * {done})) / 2"
        return f"{self.floor} + ({self.base} - {self.floor}) * {share}"


@dataclass(frozen=True)
class WarmedUp(Curve):
    """A line from ``start`` up to the base, and then another curve from its own step 0."""

    start: float
    length: float
    then: Curve

    def _stock(self, dialect: str) -> Stock | None:
        """Only Keras's cosine has a warm-up."""
        if not isinstance(self.then, Cosine):
            return None
        warmup = {
            Role.RATE: self.start,
            Role.WARMUP_TARGET: self.base,
            Role.WARMUP_STEPS: self.length,
        }
        return self.then._stock(dialect, warmup)

    def formula(self, say: Words, t: str = "t") -> str:
        rising = f"{self.start} + ({self.base} - {self.start}) * {t} / {self.length}"
        later = self.then.formula(say, f"({t} - {self.length})")
        return say.where.format(f"{t} < {self.length}", rising, later)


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


def _fixed(values: Values, traits: Traits) -> Curve:
    return Fixed(values[Role.RATE])


def _step(values: Values, traits: Traits) -> Curve:
    period = _whole("step_size", values[Role.PERIOD])
    return Exponential(values[Role.RATE], values[Role.DECAY_RATE], period, staircase=True)


def _exponential(values: Values, traits: Traits) -> Curve:
    if Role.END_RATE in values:
        # Only optax's has one, and there a decay rate of 0 stands for no decay.
        _require(values[Role.END_RATE] is None, "the others' exponential decay has no end_value")
        _require(values[Role.DECAY_RATE] != 0, "its decay_rate must not be 0")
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
    rate, length = values[Role.RATE], values[Role.PERIOD]
    if Role.POWER in values and Role.END_RATE not in values:
        # It is recursive, and reaches 0 only at a step that equals its length.
        length = _whole("total_iters", length)
    end, power = values.get(Role.END_RATE, 0.0), values.get(Role.POWER, 1.0)
    return Polynomial(rate, end, length, power, bool(values.get(Role.CYCLE)))


def _cosine(values: Values, traits: Traits) -> Curve:
    peak, floor = values[Role.RATE], values.get(Role.FLOOR)
    if floor is None:
        floor = values.get(Role.FLOOR_SHARE, 0.0) * peak
    return Cosine(peak, float(floor), values[Role.PERIOD], traits.stays_at_floor)


def _require_no_corner(values: Values) -> None:
    """Where optax and Hugging Face guard their formulas, they leave the common curves."""
    _require(values[Role.PERIOD] >= 1, "it must have at least one step after its warm-up")
    _require(values[Role.RATE] > 0, "its peak must be above 0")
    _require(values.get(Role.POWER, 1) > 0, "its power must be above 0")
    floor = values.get(Role.FLOOR) or values.get(Role.FLOOR_SHARE) or 0
    _require(floor >= 0, "its floor must not be negative")


def _warmed_up(values: Values, traits: Traits, reader: "_Reader") -> Curve:
    start, steps = values.get(Role.WARMUP_START, 0.0), values.get(Role.WARMUP_STEPS, 0)
    later = dict(values)
    if Role.WARMUP_TARGET in values:
        if values[Role.WARMUP_TARGET] is None:
            return reader(values, traits)
        start, later[Role.RATE] = values[Role.RATE], values[Role.WARMUP_TARGET]
    _require(steps >= 0, "its warm-up must not be negative")
    if traits.length_includes_warmup:
        later[Role.PERIOD] -= steps
    then = reader(later, traits)
    if Role.WARMUP_START in values and isinstance(then, Fixed):
        _require(steps > 0, "with no warm-up steps it never leaves its first value")
    if traits.length_includes_warmup:
        _require_no_corner(later)
    return WarmedUp(then.base, start, steps, then) if steps else then


_Reader: TypeAlias = Callable[[Values, Traits], Curve]
_READERS: dict[Algorithm, _Reader] = {
    algorithms.FIXED: _fixed,
    algorithms.WARMUP_TO_FIXED: _fixed,
    algorithms.STEP: _step,
    algorithms.EXPONENTIAL: _exponential,
    algorithms.NATURAL_EXPONENTIAL: _natural_exponential,
    algorithms.MULTI_STEP: _multi_step,
    algorithms.POLYNOMIAL: _polynomial,
    algorithms.LINE: _polynomial,
    algorithms.COSINE: _cosine,
}


def reader_of(record: Record) -> _Reader:
    if not is_portable(record):
        raise NoFormError(
            f"{record.op} is not a step, multi-step, exponential, polynomial or cosine schedule of "
            "torch, Keras, Paddle, optax, Hugging Face or tf.train"
        )
    return _READERS[record.algorithm]


def read(spec: Spec, settings: Settings) -> Curve:
    for name in settings.keys() - spec.roles.keys():
        holds = settings[name] == spec.defaults.get(name)
        _require(holds, f"the other frameworks' schedules have nothing like its {name}")
    values = {spec.roles[name]: _number(x) for name, x in settings.items() if name in spec.roles}
    if values.get(Role.LAST_STEP, -1) != -1:
        raise NoFormError("last_epoch belongs to a run, not to its schedule")
    if Role.RATE in values:
        values[Role.RATE] = float(values[Role.RATE])
    return _warmed_up(values, spec.record.traits, reader_of(spec.record))
