"""torch's schedulers that do not cycle."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

import numpy as np

from impl.arguments import fraction, function, number, positive, whole
from impl.records import Record, Role, algorithms
from impl.schedules import anneal, decay
from impl.schedules.cycles import each
from impl.schedules.numbers import Numbers
from impl.schedules.piecewise import multi_step
from impl.torch.dialect import SCHEDULERS
from impl.torch.optim.lr_scheduler.base import LRScheduler, per_group
from impl.torch.optim.optimizer import Optimizer

_Lambdas: TypeAlias = Callable[[int], float] | Sequence[Callable[[int], float]]


def _reached(*epochs: float) -> bool:
    """Whether stepping lands on each epoch. A closed form also counts those that it never meets."""
    return all(epoch >= 0 and epoch % 1 == 0 for epoch in epochs)


class _OfFunctions(LRScheduler):
    _JUMPS = False
    _FUNCTIONS = ("lr_lambdas",)

    def __init__(self, optimizer: Optimizer, lr_lambda: _Lambdas, last_epoch: int = -1) -> None:
        self.lr_lambdas = per_group(optimizer, "lr_lambda", lr_lambda)
        for item in self.lr_lambdas:
            function("lr_lambda", item)
        super().__init__(optimizer, last_epoch)


@Record(SCHEDULERS, algorithms.FUNCTION)
class LambdaLR(_OfFunctions):
    """Sets the learning rate to its initial value times your own function of the epoch.

        lr(t) = lr₀·lr_lambda(t)

    Here t is the number of steps that the scheduler has taken.
    """

    def _at(self, step: Numbers, group: int) -> Numbers:
        return self.base_lrs[group] * each(self.lr_lambdas[group], step)


@Record(SCHEDULERS, algorithms.MULTIPLICATIVE)
class MultiplicativeLR(_OfFunctions):
    """Multiplies the current learning rate by your own function of the epoch, from epoch 1 on.

        lr(t) = lr(t − 1)·lr_lambda(t)

    Here t is the number of steps that the scheduler has taken.
    """

    def _next(self, rate: float, group: int) -> float:
        return rate if self._is_initial else rate * float(self.lr_lambdas[group](self.last_epoch))

    def _at(self, step: Numbers, group: int) -> Numbers:
        return self.base_lrs[group] * decay.running_product(step, self.lr_lambdas[group])


@Record(SCHEDULERS, algorithms.STEP, arguments={"step_size": Role.PERIOD, "gamma": Role.DECAY_RATE})
class StepLR(LRScheduler):
    """Multiplies the learning rate by ``gamma`` every ``step_size`` epochs.

        lr(t) = lr₀·gamma^⌊t / step_size⌋

    Here t is the number of steps that the scheduler has taken.
    """

    def __init__(
        self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        whole(1, step_size=step_size)
        self.step_size, self.gamma = step_size, number("gamma", gamma)
        super().__init__(optimizer, last_epoch)

    def _next(self, rate: float, group: int) -> float:
        decays_now = self.last_epoch != 0 and self.last_epoch % self.step_size == 0
        return rate * self.gamma if decays_now else rate

    def _at(self, step: Numbers, group: int) -> Numbers:
        periods = decay.periods(step, self.step_size, staircase=True)
        return decay.exponential(periods, self.base_lrs[group], self.gamma)


@Record(
    SCHEDULERS,
    algorithms.MULTI_STEP,
    arguments={"milestones": Role.MILESTONES, "gamma": Role.DECAY_RATE},
)
class MultiStepLR(LRScheduler):
    """Multiplies the learning rate by ``gamma`` at each of the ``milestones``.

        k = the number of milestones ≤ t
        lr(t) = lr₀·gamma^k

    A milestone that is listed twice counts twice, whereas Paddle rejects it. Keras's
    ``PiecewiseConstantDecay`` drops one step later.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        milestones: Iterable[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
    ) -> None:
        if not isinstance(milestones, Iterable):
            raise TypeError(f"milestones must be a list of epochs, not {milestones!r}")
        self.milestones = Counter(milestones)
        for milestone in self.milestones:
            number("each of the milestones", milestone)
        self.gamma = number("gamma", gamma)
        super().__init__(optimizer, last_epoch)

    def _next(self, rate: float, group: int) -> float:
        return rate * self.gamma ** self.milestones[self.last_epoch]

    def _at(self, step: Numbers, group: int) -> Numbers:
        return multi_step(step, self.base_lrs[group], self.milestones.elements(), self.gamma)

    def _follows_formula(self) -> bool:
        return _reached(*self.milestones) and super()._follows_formula()


@Record(SCHEDULERS, algorithms.CONSTANT, arguments={"total_iters": Role.PERIOD})
class ConstantLR(LRScheduler):
    """Scales the learning rate by a constant factor for the first epochs, and then restores it.

        lr(t) = lr₀·factor, while t < total_iters
        lr(t) = lr₀, after that

    Here t is the number of steps that the scheduler has taken.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        factor: float = 1.0 / 3,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        fraction(factor=factor)
        number("total_iters", total_iters)
        self.factor, self.total_iters = factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _next(self, rate: float, group: int) -> float:
        if self.last_epoch == 0:
            return rate * self.factor
        if self.last_epoch != self.total_iters:
            return rate
        if self.factor == 0:
            raise ValueError("a factor of 0 cannot be undone at total_iters")
        return rate / self.factor

    def _at(self, step: Numbers, group: int) -> Numbers:
        return self.base_lrs[group] * np.where(step < self.total_iters, self.factor, 1.0)

    def _follows_formula(self) -> bool:
        undone = self.factor != 0 and _reached(self.total_iters - 1)
        return undone and super()._follows_formula()


@Record(SCHEDULERS, algorithms.LINEAR, arguments={"total_iters": Role.PERIOD})
class LinearLR(LRScheduler):
    """Scales the learning rate by a factor that changes linearly and then stays at its last value.
    It is the usual way to write a warm-up.

        x = min(t / total_iters, 1)
        f = (1 − x)·start_factor + x·end_factor
        lr(t) = lr₀·f
    """

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1.0 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        positive(start_factor=start_factor)
        fraction(start_factor=start_factor, end_factor=end_factor)
        number("total_iters", total_iters)
        self.start_factor, self.end_factor, self.total_iters = start_factor, end_factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _next(self, rate: float, group: int) -> float:
        if self.last_epoch == 0:
            return rate * self.start_factor
        if self._is_initial or self.last_epoch > self.total_iters:
            return rate
        return anneal.next_linear(
            rate, self.last_epoch, self.start_factor, self.end_factor, self.total_iters
        )

    def _at(self, step: Numbers, group: int) -> Numbers:
        positive(total_iters=self.total_iters)
        done = np.minimum(step / self.total_iters, 1)
        return self.base_lrs[group] * anneal.linear(self.start_factor, self.end_factor, done)

    def _follows_formula(self) -> bool:
        return _reached(self.total_iters - 1) and super()._follows_formula()


@Record(SCHEDULERS, algorithms.EXPONENTIAL, arguments={"gamma": Role.DECAY_RATE})
class ExponentialLR(LRScheduler):
    """Multiplies the learning rate by ``gamma`` at each epoch.

        lr(t) = lr₀·gamma^t

    Here t is the number of steps that the scheduler has taken.
    """

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        self.gamma = number("gamma", gamma)
        super().__init__(optimizer, last_epoch)

    def _next(self, rate: float, group: int) -> float:
        return rate if self._is_initial else rate * self.gamma

    def _at(self, step: Numbers, group: int) -> Numbers:
        return decay.exponential(step, self.base_lrs[group], self.gamma)


@Record(
    SCHEDULERS, algorithms.POLYNOMIAL, arguments={"total_iters": Role.PERIOD, "power": Role.POWER}
)
class PolynomialLR(LRScheduler):
    """Decays the learning rate to 0 along a polynomial, which is a straight line by default.

        x = min(t / total_iters, 1)
        lr(t) = lr₀·(1 − x)^power

    Keras's ``PolynomialDecay`` ends at a minimum learning rate instead.
    """

    def __init__(
        self, optimizer: Optimizer, total_iters: int = 5, power: float = 1.0, last_epoch: int = -1
    ) -> None:
        number("total_iters", total_iters)
        self.total_iters, self.power = total_iters, number("power", power)
        super().__init__(optimizer, last_epoch)

    def _next(self, rate: float, group: int) -> float:
        if self._is_initial or self.last_epoch > self.total_iters:
            return rate
        left = self.total_iters - self.last_epoch
        return rate * float((left / (left + 1)) ** self.power)

    def _at(self, step: Numbers, group: int) -> Numbers:
        positive(total_iters=self.total_iters)
        return decay.polynomial(step, self.base_lrs[group], 0.0, self.total_iters, self.power)

    def _follows_formula(self) -> bool:
        return _reached(self.total_iters - 1) and super()._follows_formula()


@Record(SCHEDULERS, algorithms.COSINE, arguments={"T_max": Role.PERIOD, "eta_min": Role.FLOOR})
class CosineAnnealingLR(LRScheduler):
    """Lowers the learning rate along half a cosine wave, to ``eta_min`` at epoch ``T_max``.

        c = (1 + cos(π·t / T_max)) / 2
        lr(t) = eta_min + (lr₀ − eta_min)·c

    After ``T_max`` the learning rate rises again, whereas Keras's stays at its minimum.
    """

    def __init__(
        self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        positive(T_max=T_max)
        self.T_max, self.eta_min = T_max, number("eta_min", eta_min)
        super().__init__(optimizer, last_epoch)

    def _next(self, rate: float, group: int) -> float:
        if self._is_initial:
            return rate
        return anneal.next_cosine(
            rate, self.last_epoch, lambda: self.base_lrs[group], self.eta_min, self.T_max
        )

    def _at(self, step: Numbers, group: int) -> Numbers:
        return anneal.cosine(self.base_lrs[group], self.eta_min, step / self.T_max)
