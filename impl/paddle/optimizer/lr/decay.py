"""Paddle's schedulers that do not cycle."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from impl.arguments import fraction, function, integer, number, positive, require, steps_in, whole
from impl.paddle.checks import asserted, increasing
from impl.paddle.dialect import SCHEDULERS
from impl.paddle.optimizer.lr.base import LRScheduler
from impl.records import Record, Role, algorithms
from impl.schedules import anneal, decay
from impl.schedules.cycles import each
from impl.schedules.numbers import Numbers
from impl.schedules.piecewise import constant_pieces, multi_step


@Record(SCHEDULERS, algorithms.NOAM, arguments={"warmup_steps": Role.WARMUP_STEPS})
class NoamDecay(LRScheduler):
    """The schedule of the original Transformer: a linear warm-up, and then a decay with the inverse
    square root of the step.

        f = min(1 / √t, t / warmup_steps^1.5)
        lr(t) = learning_rate·f / √d_model
    """

    def __init__(
        self,
        d_model: int,
        warmup_steps: int,
        learning_rate: float = 1.0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        positive(d_model=d_model, warmup_steps=warmup_steps)
        self.d_model, self.warmup_steps = d_model, warmup_steps
        super().__init__(learning_rate, last_epoch, verbose)

    def _at(self, step: Numbers) -> Numbers:
        return decay.noam(step, self.base_lr, self.d_model, self.warmup_steps)


@Record(
    SCHEDULERS,
    algorithms.MULTI_STEP,
    arguments={"boundaries": Role.MILESTONES, "values": Role.VALUES},
)
class PiecewiseDecay(LRScheduler):
    """Takes the learning rate from a list, and moves to the next value at each of the
    ``boundaries``.

        k = the number of boundaries ≤ t
        lr(t) = values[k]

    After the last boundary it uses the last value. Keras changes the value one step later.
    """

    def __init__(
        self,
        boundaries: Sequence[int],
        values: Sequence[float],
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        require(
            0 < len(boundaries) < len(values),
            "boundaries",
            boundaries,
            "fewer than the values, and not empty",
        )
        steps_in(float, "boundaries", boundaries)
        steps_in(float, "values", values)
        self.boundaries, self.values = boundaries, values
        super().__init__(last_epoch=last_epoch, verbose=verbose)

    def _at(self, step: Numbers) -> Numbers:
        rate: Numbers = constant_pieces(step, self.boundaries, self.values, early=True)
        return rate if type(step) is float else np.asarray(rate, float)[()]


@Record(SCHEDULERS, algorithms.NATURAL_EXPONENTIAL, arguments={"gamma": Role.DECAY_RATE})
class NaturalExpDecay(LRScheduler):
    """Decays the learning rate exponentially, by a factor of exp(−gamma) at each epoch.

        lr(t) = learning_rate·exp(−gamma·t)

    Here t is the number of steps that the scheduler has taken.
    """

    def __init__(
        self, learning_rate: float, gamma: float, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        with asserted():
            positive(gamma=gamma)
        self.gamma = number("gamma", gamma)
        super().__init__(learning_rate, last_epoch, verbose)

    def _at(self, step: Numbers) -> Numbers:
        return decay.natural_exponential(step, self.base_lr, self.gamma)


@Record(SCHEDULERS, algorithms.INVERSE_TIME, arguments={"gamma": Role.DECAY_RATE})
class InverseTimeDecay(LRScheduler):
    """Decays the learning rate in inverse proportion to a linear function of the epoch.

        lr(t) = learning_rate / (1 + gamma·t)

    Here t is the number of steps that the scheduler has taken.
    """

    def __init__(
        self, learning_rate: float, gamma: float, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        self.gamma = number("gamma", gamma)
        super().__init__(learning_rate, last_epoch, verbose)

    def _at(self, step: Numbers) -> Numbers:
        return decay.inverse_time(step, self.base_lr, self.gamma)


@Record(
    SCHEDULERS,
    algorithms.POLYNOMIAL,
    arguments={
        "decay_steps": Role.PERIOD,
        "end_lr": Role.END_RATE,
        "power": Role.POWER,
        "cycle": Role.CYCLE,
    },
)
class PolynomialDecay(LRScheduler):
    """Decays the learning rate to ``end_lr`` along a polynomial, which is a straight line by
    default.

        x = min(t / decay_steps, 1)
        lr(t) = end_lr + (lr₀ − end_lr)·(1 − x)^power

    With ``cycle``, ``decay_steps`` is replaced by its first multiple that is at least t. This is
    Keras's ``PolynomialDecay``, computed in float64.
    """

    def __init__(
        self,
        learning_rate: float,
        decay_steps: int,
        end_lr: float = 0.0001,
        power: float = 1.0,
        cycle: bool = False,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        with asserted():
            whole(1, decay_steps=decay_steps)
            positive(power=power)
        self.decay_steps, self.end_lr = decay_steps, number("end_lr", end_lr)
        self.power, self.cycle = number("power", power), cycle
        super().__init__(learning_rate, last_epoch, verbose)

    def _at(self, step: Numbers) -> Numbers:
        return decay.polynomial(
            step, self.base_lr, self.end_lr, self.decay_steps, self.power, self.cycle
        )


@Record(
    SCHEDULERS,
    algorithms.WARMUP,
    arguments={"warmup_steps": Role.WARMUP_STEPS, "end_lr": Role.END_RATE},
)
class LinearWarmup(LRScheduler):
    """Raises the learning rate linearly for ``warmup_steps`` epochs, and then uses
    ``learning_rate``. That is a number, or another scheduler, which then starts from its own epoch
    0.

        x = t / warmup_steps
        lr(t) = (1 − x)·start_lr + x·end_lr, if x < 1
        lr(t) = learning_rate, after that
    """

    _INNER = "LinearWarmup_LR"
    _JUMPS = False

    def __init__(
        self,
        learning_rate: float | LRScheduler,
        warmup_steps: int,
        start_lr: float,
        end_lr: float,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        if not isinstance(learning_rate, LRScheduler):
            number("learning_rate", learning_rate)
        with asserted():
            whole(1, warmup_steps=warmup_steps)
            require(
                number("end_lr", end_lr) > number("start_lr", start_lr),
                "end_lr",
                end_lr,
                "above start_lr",
            )
        self.learning_rate, self.warmup_steps = learning_rate, warmup_steps
        self.start_lr, self.end_lr = start_lr, end_lr
        super().__init__(start_lr, last_epoch, verbose)

    def _at(self, step: Numbers) -> Numbers:
        rate, since = self.learning_rate, np.maximum(step - self.warmup_steps, 0)
        after = rate._at(since) if isinstance(rate, LRScheduler) else rate
        return np.where(step < self.warmup_steps, self._rising(step), after)

    def _require_curve(self) -> None:
        super()._require_curve()
        if isinstance(self.learning_rate, LRScheduler):
            self.learning_rate._require_curve()

    def _follows_formula(self) -> bool:
        """It moves the other scheduler by ``step(epoch)``."""
        return not isinstance(self.learning_rate, LRScheduler) or self.learning_rate._JUMPS

    def _silent_copy(self) -> Self:
        clone = super()._silent_copy()
        if isinstance(self.learning_rate, LRScheduler):
            clone.learning_rate = self.learning_rate._silent_copy()
        return clone

    def _rising(self, step: Numbers) -> Numbers:
        return anneal.linear(self.start_lr, self.end_lr, step / self.warmup_steps)

    def get_lr(self) -> float:
        if self.last_epoch < self.warmup_steps:
            return float(self._rising(self.last_epoch))
        if not isinstance(self.learning_rate, LRScheduler):
            return self.learning_rate
        self.learning_rate.step(self.last_epoch - self.warmup_steps)
        return self.learning_rate()

    def state_dict(self) -> dict[str, Any]:
        state = super().state_dict()
        if isinstance(self.learning_rate, LRScheduler):
            state[self._INNER] = self.learning_rate.state_dict()
        return state

    def _check_state(self, state: Mapping[str, Any]) -> None:
        super()._check_state(state)
        if isinstance(self.learning_rate, LRScheduler):
            self.learning_rate._check_state(state[self._INNER])

    def _load(self, state: Mapping[str, Any]) -> None:
        super()._load(state)
        if isinstance(self.learning_rate, LRScheduler):
            self.learning_rate._load(state[self._INNER])


@Record(SCHEDULERS, algorithms.EXPONENTIAL, arguments={"gamma": Role.DECAY_RATE})
class ExponentialDecay(LRScheduler):
    """Multiplies the learning rate by ``gamma`` at each epoch.

        lr(t) = learning_rate·gamma^t

    Here t is the number of steps that the scheduler has taken.
    """

    def __init__(
        self, learning_rate: float, gamma: float, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        with asserted():
            require(0 < number("gamma", gamma) < 1, "gamma", gamma, "between 0 and 1")
        self.gamma = number("gamma", gamma)
        super().__init__(learning_rate, last_epoch, verbose)

    def _at(self, step: Numbers) -> Numbers:
        return decay.exponential(step, self.base_lr, self.gamma)


@Record(
    SCHEDULERS,
    algorithms.MULTI_STEP,
    arguments={"milestones": Role.MILESTONES, "gamma": Role.DECAY_RATE},
)
class MultiStepDecay(LRScheduler):
    """Multiplies the learning rate by ``gamma`` at each of the ``milestones``, which must increase.

        k = the number of milestones ≤ t
        lr(t) = learning_rate·gamma^k

    Here t is the number of steps that the scheduler has taken.
    """

    def __init__(
        self,
        learning_rate: float,
        milestones: list[int] | tuple[int, ...],
        gamma: float = 0.1,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        increasing(milestones)
        require(number("gamma", gamma) < 1, "gamma", gamma, "less than 1")
        self.milestones, self.gamma = milestones, float(gamma)
        super().__init__(learning_rate, last_epoch, verbose)

    def _at(self, step: Numbers) -> Numbers:
        return multi_step(step, self.base_lr, self.milestones, self.gamma)


@Record(SCHEDULERS, algorithms.STEP, arguments={"step_size": Role.PERIOD, "gamma": Role.DECAY_RATE})
class StepDecay(LRScheduler):
    """Multiplies the learning rate by ``gamma`` every ``step_size`` epochs.

        lr(t) = learning_rate·gamma^⌊t / step_size⌋

    Here t is the number of steps that the scheduler has taken.
    """

    def __init__(
        self,
        learning_rate: float,
        step_size: int,
        gamma: float = 0.1,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.step_size, self.gamma = integer("step_size", step_size), number("gamma", gamma)
        require(gamma < 1, "gamma", gamma, "less than 1")
        with asserted():
            positive(step_size=step_size)
        super().__init__(learning_rate, last_epoch, verbose)

    def _at(self, step: Numbers) -> Numbers:
        periods = decay.periods(step, self.step_size, staircase=True)
        return decay.exponential(periods, self.base_lr, self.gamma)


class _OfFunction(LRScheduler):
    def __init__(
        self,
        learning_rate: float,
        lr_lambda: Callable[[int], float],
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        function("lr_lambda", lr_lambda)
        self.lr_lambda = lr_lambda
        super().__init__(learning_rate, last_epoch, verbose)


@Record(SCHEDULERS, algorithms.FUNCTION)
class LambdaDecay(_OfFunction):
    """Sets the learning rate to its initial value times your own function of the epoch.

        lr(t) = learning_rate·lr_lambda(t)

    Here t is the number of steps that the scheduler has taken.
    """

    def _at(self, step: Numbers) -> Numbers:
        return self.base_lr * each(self.lr_lambda, step)


@Record(SCHEDULERS, algorithms.MULTIPLICATIVE)
class MultiplicativeDecay(_OfFunction):
    """Multiplies the learning rate by your own function of the epoch, from epoch 1 on.

        lr(t) = lr₀·lr_lambda(1)⋯lr_lambda(t)

    Here t is the number of steps that the scheduler has taken.
    """

    def _at(self, step: Numbers) -> Numbers:
        return self.base_lr * decay.running_product(step, self.lr_lambda)


@Record(SCHEDULERS, algorithms.COSINE, arguments={"T_max": Role.PERIOD, "eta_min": Role.FLOOR})
class CosineAnnealingDecay(LRScheduler):
    """Lowers the learning rate along half a cosine wave, to ``eta_min`` at epoch ``T_max``.

        c = (1 + cos(π·t / T_max)) / 2
        lr(t) = eta_min + (lr₀ − eta_min)·c

    After ``T_max`` the learning rate rises again, whereas Keras's stays at its minimum.
    """

    def __init__(
        self,
        learning_rate: float,
        T_max: int,
        eta_min: float = 0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.T_max, self.eta_min = integer("T_max", T_max), number("eta_min", eta_min)
        with asserted():
            positive(T_max=T_max)
        super().__init__(learning_rate, last_epoch, verbose)

    def _at(self, step: Numbers) -> Numbers:
        return anneal.cosine(self.base_lr, self.eta_min, step / self.T_max)

    def _follows_formula(self) -> bool:
        return self._is_on_formula()

    def get_lr(self) -> float:
        if self.last_epoch == 0:
            return self.base_lr
        return anneal.next_cosine(
            self.last_lr, self.last_epoch, lambda: self.base_lr, self.eta_min, self.T_max
        )

    def _jumped(self) -> float:
        return super().get_lr()


@Record(SCHEDULERS, algorithms.LINEAR, arguments={"total_steps": Role.PERIOD})
class LinearLR(LRScheduler):
    """Scales the learning rate by a factor that changes linearly and then stays at its last value.

        x = min(t / total_steps, 1)
        f = (1 − x)·start_factor + x·end_factor
        lr(t) = learning_rate·f

    It computes each learning rate from the previous one, even in ``step(epoch)``, where torch's
    uses the closed form.
    """

    _JUMPS = False

    def __init__(
        self,
        learning_rate: float,
        total_steps: int,
        start_factor: float = 1.0 / 3,
        end_factor: float = 1.0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        positive(start_factor=start_factor, total_steps=total_steps)
        fraction(start_factor=start_factor, end_factor=end_factor)
        self.start_factor, self.end_factor, self.total_steps = start_factor, end_factor, total_steps
        super().__init__(learning_rate, last_epoch, verbose)

    def _at(self, step: Numbers) -> Numbers:
        done = np.minimum(step / self.total_steps, 1)
        return self.base_lr * anneal.linear(self.start_factor, self.end_factor, done)

    def _follows_formula(self) -> bool:
        return self.total_steps % 1 == 0 and self._is_on_formula()

    def get_lr(self) -> float:
        if self.last_epoch == 0:
            return self.base_lr * self.start_factor
        if self.last_epoch > self.total_steps:
            return self.last_lr
        return anneal.next_linear(
            self.last_lr, self.last_epoch, self.start_factor, self.end_factor, self.total_steps
        )
