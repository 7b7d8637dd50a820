"""The usual schedules in four common forms: how each dialect's are read, and how each is
written."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from impl.porting.forms import NoFormError


class Stock(NamedTuple):
    name: str
    arguments: dict[str, Any]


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
        if dialect == "keras":
            return Stock(
                "ExponentialDecay",
                dict(
                    initial_learning_rate=self.base,
                    decay_steps=self.period,
                    decay_rate=self.factor,
                    staircase=self.staircase,
                ),
            )
        # Paddle's take no factor of 1 or more.
        if (self.staircase and self.period % 1) or (
            dialect == "paddle" and not 0 < self.factor < 1
        ):
            return None
        rate = {"learning_rate": self.base} if dialect == "paddle" else {}
        suffix = "Decay" if rate else "LR"
        if self.staircase:
            return Stock(
                f"Step{suffix}", rate | dict(step_size=int(self.period), gamma=self.factor)
            )
        return Stock(f"Exponential{suffix}", rate | dict(gamma=self.factor ** (1 / self.period)))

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
        if dialect == "keras":
            return Stock(
                "PiecewiseConstantDecay",
                dict(
                    boundaries=[t - 1 for t in starts] or [0],
                    values=values if starts else values * 2,
                ),
            )
        if dialect == "paddle":
            return Stock(
                "PiecewiseDecay",
                dict(boundaries=starts or [0], values=values if starts else values * 2),
            )
        gamma = float(f"{values[1] / values[0]:.15g}") if starts and values[0] else 0
        geometric = all(
            math.isclose(x, values[0] * gamma**i, rel_tol=1e-14) for i, x in enumerate(values)
        )
        return (
            Stock("MultiStepLR", dict(milestones=starts, gamma=gamma))
            if geometric and gamma and min(starts) > 0
            else None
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
        shape = dict(decay_steps=self.length, power=self.power, cycle=self.cycle)
        if dialect == "keras":
            return Stock(
                "PolynomialDecay",
                dict(initial_learning_rate=self.base, end_learning_rate=self.end, **shape),
            )
        if self.length % 1 or self.power <= 0:
            return None
        if dialect == "paddle":
            return Stock(
                "PolynomialDecay",
                {
                    "learning_rate": self.base,
                    "end_lr": self.end,
                    **shape,
                    "decay_steps": int(self.length),
                },
            )
        return (
            None
            if self.end or self.cycle
            else Stock("PolynomialLR", dict(total_iters=int(self.length), power=self.power))
        )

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
        if self.held != (dialect == "keras"):
            return None
        if dialect == "keras":
            warm = dict(warmup_target=self.base, warmup_steps=self.warmup) if self.warmup else {}
            first, alpha = (
                self.start if self.warmup else self.base,
                self.floor / self.base if self.base else 0.0,
            )
            return Stock(
                "CosineDecay",
                dict(initial_learning_rate=first, decay_steps=self.length, alpha=alpha, **warm),
            )
        shape = dict(T_max=self.length, eta_min=self.floor)
        if dialect == "paddle":
            whole = {"learning_rate": self.base, **shape, "T_max": int(self.length)}
            return None if self.length % 1 else Stock("CosineAnnealingDecay", whole)
        return Stock("CosineAnnealingLR", shape)

    @property
    def formula(self) -> str:
        done = f"(t - {self.warmup}) / {self.length}" if self.warmup else f"t / {self.length}"
        # Within one period, as float32 would lose the phase of a late step.
        done = f"min({done}, 1)" if self.held else f"(t % {2 * self.length}) / {self.length}"
        share = f"(1 + math.cos(math.pi * {done})) / 2"
        falling = f"{self.floor} + ({self.base} - {self.floor}) * {share}"
        rising = f"{self.start} + ({self.base} - {self.start}) * t / {self.warmup}"
        return f"{rising} if t < {self.warmup} else {falling}" if self.warmup else falling


def _number(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_number(x) for x in value]
    if value is not None and not (isinstance(value, int | float) and math.isfinite(value)):
        raise NoFormError(f"its settings must be finite numbers, not {value!r}")
    return value


def _whole(name: str, steps: float) -> int:
    """For a count that a scheduler compares with its step, and so would never meet otherwise."""
    _require(steps >= 0 and not steps % 1, f"{name} must be a whole number of steps, not {steps}")
    return int(steps)


def _milestones(lr: float, milestones: list[int], gamma: float) -> Curve:
    counts, values = sorted(Counter(_whole("a milestone", t) for t in milestones).items()), [lr]
    for _, repeats in counts:
        values.append(float(f"{values[-1] * gamma**repeats:.15g}"))
    return Piecewise(lr, [t for t, _ in counts], values)


def _boundaries(
    boundaries: list[float], values: list[float], first: Callable[[float], int]
) -> Curve:
    if sorted(boundaries) != boundaries or len(values) != len(boundaries) + 1:
        raise NoFormError("its boundaries must rise, and it must have one value more")
    return Piecewise(max(values), [first(t) for t in boundaries], [float(x) for x in values])


def _held(
    lr: float, decay_steps: int, alpha: float, warmup_target: Any = None, warmup_steps: int = 0
) -> Curve:
    peak = lr if warmup_target is None else warmup_target
    return Cosine(
        peak, alpha * peak, decay_steps, True, warmup_steps * (warmup_target is not None), lr
    )


def _after(boundaries: list[float], values: list[float]) -> Curve:
    """TensorFlow's rate changes on the step after a boundary."""
    return _boundaries(boundaries, values, lambda t: math.floor(t) + 1)


_KERAS, _TORCH, _PADDLE = (
    "keras.optimizers.schedules",
    "torch.optim.lr_scheduler",
    "paddle.optimizer.lr",
)
MODULES = {"keras": _KERAS, "torch": _TORCH, "paddle": _PADDLE}

#: By the ops that share it, a function of their settings. ``lr`` stands for any name of the rate.
_READERS: dict[tuple[str, ...], Callable[..., Curve]] = {
    (f"{_TORCH}.StepLR", f"{_PADDLE}.StepDecay"): lambda lr, step_size, gamma: Exponential(
        lr, gamma, _whole("step_size", step_size), True
    ),
    (f"{_TORCH}.ExponentialLR", f"{_PADDLE}.ExponentialDecay"): lambda lr, gamma: Exponential(
        lr, gamma
    ),
    (f"{_PADDLE}.NaturalExpDecay",): lambda lr, gamma: Exponential(lr, math.exp(-gamma)),
    (
        f"{_KERAS}.ExponentialDecay",
        "tf.train.exponential_decay",
    ): lambda lr, decay_steps, decay_rate, staircase: Exponential(
        lr, decay_rate, decay_steps, bool(staircase)
    ),
    (f"{_TORCH}.MultiStepLR", f"{_PADDLE}.MultiStepDecay"): _milestones,
    (f"{_PADDLE}.PiecewiseDecay",): lambda boundaries, values: _boundaries(
        boundaries, values, math.ceil
    ),
    (
        f"{_KERAS}.PiecewiseConstantDecay",
        "tf.train.piecewise_constant",
        "tf.train.piecewise_constant_decay",
    ): _after,
    (f"{_TORCH}.PolynomialLR",): lambda lr, total_iters, power: Polynomial(
        lr, 0.0, _whole("total_iters", total_iters), power
    ),
    (f"{_PADDLE}.PolynomialDecay",): lambda lr, decay_steps, end_lr, power, cycle: Polynomial(
        lr, end_lr, decay_steps, power, bool(cycle)
    ),
    (
        f"{_KERAS}.PolynomialDecay",
        "tf.train.polynomial_decay",
    ): lambda lr, decay_steps, end_learning_rate, power, cycle: Polynomial(
        lr, end_learning_rate, decay_steps, power, bool(cycle)
    ),
    (f"{_TORCH}.CosineAnnealingLR", f"{_PADDLE}.CosineAnnealingDecay"): lambda lr, T_max, eta_min: (
        Cosine(lr, float(eta_min), T_max, False)
    ),
    (f"{_KERAS}.CosineDecay", "tf.train.cosine_decay"): _held,
}


def reader_of(op: str) -> Callable[..., Curve]:
    for ops, reader in _READERS.items():
        if op in ops:
            return reader
    raise NoFormError(f"{op} is not a step, multi-step, exponential, polynomial or cosine schedule")


def read(op: str, settings: Mapping[str, Any]) -> Curve:
    given = {name: _number(x) for name, x in settings.items()}
    if given.pop("last_epoch", -1) != -1:
        raise NoFormError("last_epoch belongs to a run, not to its schedule")
    names = given.keys() & {"lr", "learning_rate", "initial_learning_rate"}
    rate = [float(given.pop(name)) for name in names]
    return reader_of(op)(*rate, **given)
