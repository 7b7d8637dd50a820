"""The common forms of the usual schedules, and how each is written for a framework."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from impl.porting.forms import NoFormError, is_optimizer, is_portable
from impl.records import Algorithm, Record, Role, algorithms, declared

#: Settings by their roles.
Values: TypeAlias = Mapping[Role, Any]


class Stock(NamedTuple):
    """One of a framework's own schedulers."""

    name: str
    arguments: dict[str, object]


class Words(NamedTuple):
    """A framework's names for the functions in a formula. ``where`` and ``item`` are patterns."""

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
    return [record for record in records if is_portable(record) and not is_optimizer(record.target)]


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


def require(holds: bool, what: str) -> None:
    if not holds:
        raise NoFormError(what)


@dataclass(frozen=True)
class Curve:
    #: The learning rate that torch's optimizer is given.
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
        require(self.factor >= 0, "its factor must not be negative")
        require(self.period > 0, "its period must be above 0")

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
        require(self.length > 0, "its length must be above 0")
        require(self.power >= 0, "its power must not be negative")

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
        require(self.length > 0, "its length must be above 0")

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
