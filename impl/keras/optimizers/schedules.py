"""``keras.optimizers.schedules``. Each schedule is called with a step or an array of steps.

As in Keras, they compute in float32 unless the initial learning rate is a NumPy float64.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from impl.arguments import number, positive, require, steps_in
from impl.keras.configs import Configurable, keeps_arguments
from impl.keras.dialect import SCHEDULES
from impl.records import Record, Role, Traits, algorithms
from impl.scalars import float_type
from impl.schedules import anneal, cycles, decay
from impl.schedules.numbers import power
from impl.schedules.piecewise import constant_pieces

__all__ = [
    "CosineDecay",
    "CosineDecayRestarts",
    "ExponentialDecay",
    "InverseTimeDecay",
    "LearningRateSchedule",
    "PiecewiseConstantDecay",
    "PolynomialDecay",
]


class LearningRateSchedule(Configurable, ABC):
    """A learning rate as a function of the step, which counts from 0."""

    _MODULE = "keras.optimizers.schedules"

    initial_learning_rate: float

    @abstractmethod
    def __call__(self, step: ArrayLike) -> Any: ...

    def _typed(self, step: ArrayLike, *names: str) -> list[Any]:
        """The step, the initial learning rate and the named attributes, in the schedule's dtype."""
        kind = float_type(self.initial_learning_rate)
        values = [kind(number(n, getattr(self, n))) for n in ("initial_learning_rate", *names)]
        return [steps_in(kind, "step", step), *values]


class _OverDecaySteps(LearningRateSchedule):
    decay_steps: int
    staircase: bool

    def _check(self) -> None:
        positive(decay_steps=self.decay_steps)
        self(0)


@Record(
    SCHEDULES,
    algorithms.EXPONENTIAL,
    arguments={
        "decay_steps": Role.PERIOD,
        "decay_rate": Role.DECAY_RATE,
        "staircase": Role.STAIRCASE,
    },
)
class ExponentialDecay(_OverDecaySteps):
    """Decays the learning rate exponentially, by a factor of ``decay_rate`` every ``decay_steps``
    steps.

        x = t / decay_steps, rounded down if staircase
        lr(t) = initial_learning_rate·decay_rate^x
    """

    @keeps_arguments
    def __init__(
        self,
        initial_learning_rate: float,
        decay_steps: int,
        decay_rate: float,
        staircase: bool = False,
        name: str = "ExponentialDecay",
    ) -> None:
        self._check()

    def __call__(self, step: ArrayLike) -> Any:
        at, base, rate, period = self._typed(step, "decay_rate", "decay_steps")
        return decay.exponential(decay.periods(at, period, self.staircase), base, rate)


@Record(
    SCHEDULES,
    algorithms.INVERSE_TIME,
    arguments={
        "decay_steps": Role.PERIOD,
        "decay_rate": Role.DECAY_RATE,
        "staircase": Role.STAIRCASE,
    },
)
class InverseTimeDecay(_OverDecaySteps):
    """Decays the learning rate in inverse proportion to a linear function of the step.

        x = t / decay_steps, rounded down if staircase
        lr(t) = lr₀ / (1 + decay_rate·x)

    Here lr₀ is the initial learning rate.
    """

    @keeps_arguments
    def __init__(
        self,
        initial_learning_rate: float,
        decay_steps: int,
        decay_rate: float,
        staircase: bool = False,
        name: str = "InverseTimeDecay",
    ) -> None:
        self._check()

    def __call__(self, step: ArrayLike) -> Any:
        at, base, rate, period = self._typed(step, "decay_rate", "decay_steps")
        return decay.inverse_time(decay.periods(at, period, self.staircase), base, rate)


@Record(
    SCHEDULES,
    algorithms.POLYNOMIAL,
    arguments={
        "decay_steps": Role.PERIOD,
        "end_learning_rate": Role.END_RATE,
        "power": Role.POWER,
        "cycle": Role.CYCLE,
    },
)
class PolynomialDecay(_OverDecaySteps):
    """Decays the learning rate to ``end_learning_rate`` along a polynomial, which is a straight
    line by default, and then keeps it there.

        x = min(t / decay_steps, 1)
        lr(t) = end + (lr₀ − end)·(1 − x)^power

    With ``cycle``, ``decay_steps`` is replaced by its first multiple that is at least t.
    """

    cycle: bool

    @keeps_arguments
    def __init__(
        self,
        initial_learning_rate: float,
        decay_steps: int,
        end_learning_rate: float = 0.0001,
        power: float = 1.0,
        cycle: bool = False,
        name: str = "PolynomialDecay",
    ) -> None:
        self._check()

    def __call__(self, step: ArrayLike) -> Any:
        at, base, end, length, degree = self._typed(
            step, "end_learning_rate", "decay_steps", "power"
        )
        return decay.polynomial(at, base, end, length, degree, self.cycle)


@Record(
    SCHEDULES,
    algorithms.COSINE,
    arguments={
        "decay_steps": Role.PERIOD,
        "alpha": Role.FLOOR_SHARE,
        "warmup_target": Role.WARMUP_TARGET,
        "warmup_steps": Role.WARMUP_STEPS,
    },
    traits=Traits(stays_at_floor=True),
)
class CosineDecay(_OverDecaySteps):
    """Lowers the learning rate along half a cosine wave to ``alpha`` times its peak. With a
    ``warmup_target``, it first warms up linearly to that peak for W = ``warmup_steps`` steps.

        x = min((t − W) / decay_steps, 1)
        c = (1 + cos(π·x)) / 2
        lr(t) = peak·(alpha + (1 − alpha)·c)

    Without a target, W is 0 and the peak is the initial learning rate. After the end, the learning
    rate stays at its minimum, whereas torch's and Paddle's rise again.
    """

    warmup_target: float | None

    @keeps_arguments
    def __init__(
        self,
        initial_learning_rate: float,
        decay_steps: int,
        alpha: float = 0.0,
        name: str = "CosineDecay",
        warmup_target: float | None = None,
        warmup_steps: int = 0,
    ) -> None:
        self._check()

    def __call__(self, step: ArrayLike) -> Any:
        at, base, length, alpha = self._typed(step, "decay_steps", "alpha")
        if self.warmup_target is None:
            return base * anneal.cosine(1, alpha, np.minimum(at, length) / length)
        _, _, peak, warmup = self._typed(0, "warmup_target", "warmup_steps")
        falling = peak * anneal.cosine(1, alpha, np.minimum(at - warmup, length) / length)
        return np.where(at < warmup, anneal.linear(base, peak, at / (warmup or 1)), falling)[()]


@Record(
    SCHEDULES,
    algorithms.RESTARTS,
    arguments={
        "first_decay_steps": Role.FIRST_PERIOD,
        "t_mul": Role.PERIOD_FACTOR,
        "alpha": Role.FLOOR_SHARE,
    },
)
class CosineDecayRestarts(LearningRateSchedule):
    """Cosine decay with warm restarts (SGDR). Each cycle is ``t_mul`` times as long and ``m_mul``
    times as high as the one before.

    At step s of cycle i, both counted from 0:

        x = s / (first_decay_steps·t_mulⁱ)
        c = m_mulⁱ·(1 + cos(π·x)) / 2
        lr(t) = lr₀·(alpha + (1 − alpha)·c)
    """

    @keeps_arguments
    def __init__(
        self,
        initial_learning_rate: float,
        first_decay_steps: int,
        t_mul: float = 2.0,
        m_mul: float = 1.0,
        alpha: float = 0.0,
        name: str = "SGDRDecay",
    ) -> None:
        positive(first_decay_steps=first_decay_steps)
        self(0)

    def __call__(self, step: ArrayLike) -> Any:
        at, base, first, t_mul, m_mul, alpha = self._typed(
            step, "first_decay_steps", "t_mul", "m_mul", "alpha"
        )
        count, since, length = cycles.restarts(at, first, t_mul, exact=True)
        return base * (anneal.cosine((1 - alpha) * power(m_mul, count), 0, since / length) + alpha)


@Record(
    SCHEDULES,
    algorithms.MULTI_STEP,
    arguments={"boundaries": Role.MILESTONES, "values": Role.VALUES},
    traits=Traits(changes_after_boundary=True),
)
class PiecewiseConstantDecay(LearningRateSchedule):
    """Takes the learning rate from a list, and moves to the next value after each boundary. torch
    and Paddle change it one step earlier, at the boundary itself.

        k = the number of boundaries < t
        lr(t) = values[k]
    """

    def __init__(
        self, boundaries: Sequence[int], values: Sequence[float], name: str = "PiecewiseConstant"
    ) -> None:
        require(
            0 < len(boundaries) == len(values) - 1,
            "boundaries",
            boundaries,
            "one fewer than the values",
        )
        # Out of order the pieces overlap, where Keras adds their values and TensorFlow fails.
        ordered = (np.diff(steps_in(float, "boundaries", boundaries)) >= 0).all()
        require(bool(ordered), "boundaries", boundaries, "in increasing order")
        self.boundaries, self.values, self.name = boundaries, values, name
        self(0)

    def __call__(self, step: ArrayLike) -> Any:
        values = steps_in(float_type(self.values[0]), "values", self.values)
        boundaries = steps_in(float, "boundaries", self.boundaries)
        return constant_pieces(steps_in(float, "step", step), boundaries, values, early=False)
