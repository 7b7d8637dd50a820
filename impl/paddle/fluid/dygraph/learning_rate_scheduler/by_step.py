"""The schedulers that move on at each of the optimizer's steps."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from impl.arguments import integer, number, positive, require
from impl.paddle.checks import asserted, state_keys
from impl.paddle.dialect import FLUID_SCHEDULERS
from impl.paddle.fluid.dygraph.learning_rate_scheduler.base import LearningRateDecay, Rate
from impl.records import Record, Role, Traits, algorithms
from impl.schedules import anneal, decay
from impl.schedules.numbers import Numbers
from impl.schedules.piecewise import constant_pieces


@Record(
    FLUID_SCHEDULERS,
    algorithms.MULTI_STEP,
    arguments={"boundaries": Role.MILESTONES, "values": Role.VALUES},
)
class PiecewiseDecay(LearningRateDecay):
    """Takes the learning rate from a list, and moves to the next value at each of the
    ``boundaries``.

        k = the number of boundaries ≤ t
        lr(t) = values[k]

    After the last boundary it uses the last value.
    """

    def __init__(
        self,
        boundaries: Sequence[int],
        values: Sequence[float],
        begin: int,
        step: int = 1,
        dtype: str = "float32",
    ) -> None:
        super().__init__(begin, step, dtype)
        require(len(values) >= max(len(boundaries), 1), "values", values, "one for each boundary")
        self.boundaries = [number("each of the boundaries", x) for x in boundaries]
        self.values = [number("each of the values", x) for x in values]

    def _at(self, step: Numbers) -> Numbers:
        return constant_pieces(step, self.boundaries or [-np.inf], self.values, early=True)


class _Periodic(LearningRateDecay):
    _FORMULA: ClassVar[Callable[..., Numbers]]

    def __init__(
        self,
        learning_rate: float,
        decay_steps: int,
        decay_rate: float,
        staircase: bool = False,
        begin: int = 0,
        step: int = 1,
        dtype: str = "float32",
    ) -> None:
        super().__init__(begin, step, dtype)
        positive(decay_steps=decay_steps)
        self.learning_rate = number("learning_rate", learning_rate)
        self.decay_rate = number("decay_rate", decay_rate)
        self.decay_steps, self.staircase = decay_steps, staircase

    def _at(self, step: Numbers) -> Numbers:
        periods = decay.periods(step, self.decay_steps, self.staircase)
        return type(self)._FORMULA(periods, self.learning_rate, self.decay_rate)


@Record(
    FLUID_SCHEDULERS,
    algorithms.NATURAL_EXPONENTIAL,
    arguments={
        "decay_steps": Role.PERIOD,
        "decay_rate": Role.DECAY_RATE,
        "staircase": Role.STAIRCASE,
    },
)
class NaturalExpDecay(_Periodic):
    """Decays the learning rate exponentially, by a factor of exp(−decay_rate) every ``decay_steps``
    steps.

        x = t / decay_steps, rounded down if staircase
        lr(t) = learning_rate·exp(−decay_rate·x)
    """

    _FORMULA = decay.natural_exponential


@Record(
    FLUID_SCHEDULERS,
    algorithms.EXPONENTIAL,
    arguments={
        "decay_steps": Role.PERIOD,
        "decay_rate": Role.DECAY_RATE,
        "staircase": Role.STAIRCASE,
    },
)
class ExponentialDecay(_Periodic):
    """Decays the learning rate exponentially, by a factor of ``decay_rate`` every ``decay_steps``
    steps.

        x = t / decay_steps, rounded down if staircase
        lr(t) = learning_rate·decay_rate^x
    """

    _FORMULA = decay.exponential


@Record(
    FLUID_SCHEDULERS,
    algorithms.INVERSE_TIME,
    arguments={
        "decay_steps": Role.PERIOD,
        "decay_rate": Role.DECAY_RATE,
        "staircase": Role.STAIRCASE,
    },
)
class InverseTimeDecay(_Periodic):
    """Decays the learning rate in inverse proportion to a linear function of the step.

        x = t / decay_steps, rounded down if staircase
        lr(t) = learning_rate / (1 + decay_rate·x)

    Here t is the number of steps that the scheduler has taken.
    """

    _FORMULA = decay.inverse_time


@Record(
    FLUID_SCHEDULERS,
    algorithms.POLYNOMIAL,
    arguments={
        "decay_steps": Role.PERIOD,
        "end_learning_rate": Role.END_RATE,
        "power": Role.POWER,
        "cycle": Role.CYCLE,
    },
)
class PolynomialDecay(LearningRateDecay):
    """Decays the learning rate to ``end_learning_rate`` along a polynomial, which is a straight
    line by default.

        x = min(t / decay_steps, 1)
        lr(t) = end + (lr₀ − end)·(1 − x)^power

    With ``cycle``, ``decay_steps`` is replaced by its first multiple that is at least t.
    """

    def __init__(
        self,
        learning_rate: float,
        decay_steps: int,
        end_learning_rate: float = 0.0001,
        power: float = 1.0,
        cycle: bool = False,
        begin: int = 0,
        step: int = 1,
        dtype: str = "float32",
    ) -> None:
        super().__init__(begin, step, dtype)
        positive(decay_steps=decay_steps)
        self.learning_rate = number("learning_rate", learning_rate)
        self.end_learning_rate = number("end_learning_rate", end_learning_rate)
        self.decay_steps, self.power, self.cycle = decay_steps, number("power", power), cycle

    def _at(self, step: Numbers) -> Numbers:
        ends = self.learning_rate, self.end_learning_rate
        return decay.polynomial(step, *ends, self.decay_steps, self.power, self.cycle)


@Record(
    FLUID_SCHEDULERS,
    algorithms.COSINE,
    arguments={"step_each_epoch": Role.STEPS_PER_EPOCH, "epochs": Role.EPOCHS},
)
class CosineDecay(LearningRateDecay):
    """Lowers the learning rate to 0 along half a cosine wave, changing it once an epoch.

        e = ⌊t / step_each_epoch⌋
        lr(t) = lr₀·(1 + cos(π·e / epochs)) / 2

    After the last epoch the learning rate rises again.
    """

    def __init__(
        self,
        learning_rate: float,
        step_each_epoch: int,
        epochs: int,
        begin: int = 0,
        step: int = 1,
        dtype: str = "float32",
    ) -> None:
        super().__init__(begin, step, dtype)
        positive(step_each_epoch=step_each_epoch, epochs=epochs)
        self.learning_rate = number("learning_rate", learning_rate)
        self.step_each_epoch, self.epochs = step_each_epoch, epochs

    def _at(self, step: Numbers) -> Numbers:
        return anneal.cosine(self.learning_rate, 0, step // self.step_each_epoch / self.epochs)


@Record(
    FLUID_SCHEDULERS,
    algorithms.NOAM,
    arguments={"warmup_steps": Role.WARMUP_STEPS},
    traits=Traits(conventions={"first step": "counts its steps from begin, here {begin}"}),
)
class NoamDecay(LearningRateDecay):
    """The schedule of the original Transformer: a linear warm-up, and then a decay with the inverse
    square root of the step.

        f = min(1 / √t, t / warmup_steps^1.5)
        lr(t) = learning_rate·f / √d_model
    """

    def __init__(
        self,
        d_model: int,
        warmup_steps: int,
        begin: int = 1,
        step: int = 1,
        dtype: str = "float32",
        learning_rate: float = 1.0,
    ) -> None:
        super().__init__(begin, step, dtype)
        positive(d_model=d_model, warmup_steps=warmup_steps)
        self.learning_rate = number("learning_rate", learning_rate)
        self.d_model, self.warmup_steps = d_model, warmup_steps

    def _at(self, step: Numbers) -> Numbers:
        return decay.noam(step, self.learning_rate, self.d_model, self.warmup_steps)


@Record(
    FLUID_SCHEDULERS,
    algorithms.WARMUP,
    arguments={"warmup_steps": Role.WARMUP_STEPS, "end_lr": Role.END_RATE},
    traits=Traits(conventions={"first step": "counts its steps from begin, here {begin}"}),
)
class LinearLrWarmup(LearningRateDecay):
    """Raises the learning rate linearly for ``warmup_steps`` steps, and then uses
    ``learning_rate``, which is a number or another scheduler.

        x = t / warmup_steps
        lr(t) = (1 − x)·start_lr + x·end_lr, if x < 1
        lr(t) = learning_rate, after that

    The other scheduler also advances during the warm-up, and is saved with this one. fluid starts
    the warm-up at 0 instead of ``start_lr``, and does not save the other scheduler's state. Neither
    bug is reproduced here.
    """

    def __init__(
        self,
        learning_rate: float | LearningRateDecay,
        warmup_steps: int,
        start_lr: float,
        end_lr: float,
        begin: int = 1,
        step: int = 1,
        dtype: str = "float32",
    ) -> None:
        super().__init__(begin, step, dtype)
        self._inner = learning_rate if isinstance(learning_rate, LearningRateDecay) else None
        self.learning_rate: Any = self._inner or number("learning_rate", learning_rate)
        self.start_lr, self.end_lr = number("start_lr", start_lr), number("end_lr", end_lr)
        with asserted():
            require(end_lr > start_lr, "end_lr", end_lr, f"more than start_lr, {start_lr}")
        positive(warmup_steps=warmup_steps)
        self.warmup_steps = warmup_steps

    def _warmed(self, step: Numbers, later: Numbers) -> Numbers:
        line = anneal.linear(self.start_lr, self.end_lr, step / self.warmup_steps)
        return np.where(step < self.warmup_steps, line, later)

    def _at(self, step: Numbers) -> Numbers:
        return super()._at(step) if self._inner else self._warmed(step, self.learning_rate)

    def step(self) -> Rate:
        """As in fluid, this moves an inner scheduler on."""
        later = self._inner() if self._inner else self.learning_rate
        return self.create_lr_var(self._warmed(self.step_num, later))

    def state_dict(self) -> dict[str, Any]:
        state = super().state_dict()
        if self._inner:
            state["inner"] = self._inner.state_dict()
        return state

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        state_keys(state_dict, self.state_dict())
        step_num = integer("step_num", state_dict["step_num"])
        if self._inner:
            self._inner.set_state_dict(state_dict["inner"])
        self.step_num = step_num
