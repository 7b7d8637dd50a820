"""The schedulers that you advance once an epoch. Calling one only reads its learning rate."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from impl.arguments import (
    Scalar,
    function,
    integer,
    non_negative,
    number,
    one_of,
    positive,
    require,
)
from impl.paddle.checks import asserted, increasing
from impl.paddle.dialect import FLUID_SCHEDULERS
from impl.paddle.fluid.dygraph.learning_rate_scheduler.base import LearningRateDecay, Rate
from impl.records import Record, Role, Takes, algorithms
from impl.schedules import decay, plateau
from impl.schedules.cycles import each
from impl.schedules.numbers import Numbers
from impl.schedules.piecewise import multi_step


def _falling(decay_rate: float) -> float:
    require(number("decay_rate", decay_rate) < 1, "decay_rate", decay_rate, "less than 1")
    return decay_rate


class EpochDecay(LearningRateDecay):
    _KEYS = ("epoch_num", "learning_rate")

    def __init__(self, learning_rate: float) -> None:
        super().__init__()
        non_negative(learning_rate=learning_rate)
        self.base_lr = number("learning_rate", learning_rate)
        self.epoch(0)

    def __call__(self) -> Rate:
        return self.learning_rate

    def get_lr(self) -> Rate:
        """The learning rate of the current epoch."""
        return self.create_lr_var(self._rates(self.epoch_num))

    def epoch(self, epoch: int | None = None) -> None:
        """Move on to the next epoch, or to the one given, which may be an earlier one."""
        self.epoch_num: int = self.epoch_num + 1 if epoch is None else integer("epoch", epoch)
        self.learning_rate = self.create_lr_var(self.get_lr())


@Record(
    FLUID_SCHEDULERS,
    algorithms.STEP,
    arguments={"step_size": Role.PERIOD, "decay_rate": Role.DECAY_RATE},
)
class StepDecay(EpochDecay):
    """Multiplies the learning rate by ``decay_rate`` every ``step_size`` epochs. Call ``epoch()``
    after each epoch.

        lr(t) = lr₀·decay_rate^⌊t / step_size⌋
    """

    def __init__(self, learning_rate: float, step_size: int, decay_rate: float = 0.1) -> None:
        positive(step_size=integer("step_size", step_size))
        self._period, self.decay_rate = step_size, _falling(decay_rate)
        super().__init__(learning_rate)
        self.step_size = step_size

    def _at(self, step: Numbers) -> Numbers:
        base, gamma = np.float32(self.base_lr), np.float32(self.decay_rate)
        periods = decay.periods(np.asarray(step, np.float32), self._period, staircase=True)
        return decay.exponential(periods, base, gamma)


@Record(
    FLUID_SCHEDULERS,
    algorithms.MULTI_STEP,
    arguments={"milestones": Role.MILESTONES, "decay_rate": Role.DECAY_RATE},
)
class MultiStepDecay(EpochDecay):
    """Multiplies the learning rate by ``decay_rate`` at each of the ``milestones``. Call
    ``epoch()`` after each epoch.

        k = the number of milestones ≤ t
        lr(t) = learning_rate·decay_rate^k

    Unlike torch's ``MultiStepLR``, it rejects a repeated milestone, and a ``decay_rate`` of 1 or
    more.
    """

    def __init__(
        self, learning_rate: float, milestones: list[int] | tuple[int, ...], decay_rate: float = 0.1
    ) -> None:
        increasing(milestones)
        self.milestones, self.decay_rate = milestones, _falling(decay_rate)
        super().__init__(learning_rate)

    def _at(self, step: Numbers) -> Numbers:
        base, gamma = np.float32(self.base_lr), np.float32(self.decay_rate)
        return multi_step(step, base, self.milestones, gamma)


@Record(FLUID_SCHEDULERS, algorithms.FUNCTION)
class LambdaDecay(EpochDecay):
    """Sets the learning rate to its initial value times your own function of the epoch. Call
    ``epoch()`` after each epoch.

        lr(t) = learning_rate·lr_lambda(t)
    """

    def __init__(self, learning_rate: float, lr_lambda: Callable[[int], float]) -> None:
        function("lr_lambda", lr_lambda)
        self.lr_lambda = lr_lambda
        super().__init__(learning_rate)

    def _at(self, step: Numbers) -> Numbers:
        return self.base_lr * each(self.lr_lambda, step)


@Record(
    FLUID_SCHEDULERS,
    algorithms.PLATEAU,
    arguments={"decay_rate": Role.DECAY_RATE, "eps": Role.EPSILON, "verbose": Role.HINT},
    takes=Takes(metric=True),
)
class ReduceLROnPlateau(LearningRateDecay):
    """Reduces the learning rate when the loss has not improved for more than ``patience`` epochs.
    Pass the loss to ``step`` after each epoch.

        lr ← max(lr·decay_rate, min_lr)
    """

    _KEYS = ("cooldown_counter", "best_loss", "num_bad_epochs", "epoch_num", "learning_rate")

    def __init__(
        self,
        learning_rate: float,
        mode: str = "min",
        decay_rate: float = 0.1,
        patience: int = 10,
        verbose: bool = False,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float = 0,
        eps: float = 1e-8,
        dtype: str = "float32",
    ) -> None:
        super().__init__(dtype=dtype)
        self.mode, self.threshold_mode = str(mode).lower(), str(threshold_mode).lower()
        one_of("mode", self.mode, ("min", "max"))
        one_of("threshold_mode", self.threshold_mode, ("rel", "abs"))
        self.learning_rate = self.create_lr_var(number("learning_rate", learning_rate))
        self.decay_rate, self.threshold = _falling(decay_rate), number("threshold", threshold)
        self.patience, self.cooldown = number("patience", patience), integer("cooldown", cooldown)
        self.min_lr, self.eps, self.verbose = number("min_lr", min_lr), number("eps", eps), verbose
        self.best_loss: float | None = None
        self.cooldown_counter = self.num_bad_epochs = self.epoch_num = 0

    def __call__(self) -> Rate:
        return self.learning_rate

    def step(self, loss: Scalar) -> None:  # type: ignore[override]
        with asserted():
            value = number("loss", loss)
        self.epoch_num += 1
        if self.cooldown_counter > 0:
            self.cooldown_counter -= 1
            return
        self.num_bad_epochs += 1
        if self.best_loss is None or plateau.improves(
            value,
            self.best_loss,
            rising=self.mode == "max",
            threshold=self.threshold,
            relative=self.threshold_mode == "rel",
            adds=True,
        ):
            self.best_loss, self.num_bad_epochs = value, 0
        if self.num_bad_epochs > self.patience:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
            old = self.learning_rate.item()
            rate = plateau.cut(old, self.decay_rate, self.min_lr, self.eps)
            self.learning_rate = self.create_lr_var(rate)
            if self.verbose and rate != old:
                print(f"Epoch {self.epoch_num}: the learning rate falls from {old} to {rate}.")
