"""``ReduceLROnPlateau``."""

from __future__ import annotations

import math
from collections.abc import Sequence

from impl.arguments import Scalar, number, one_of, require
from impl.records import Record, Role, Takes, algorithms
from impl.schedules import plateau
from impl.torch.dialect import SCHEDULERS
from impl.torch.optim.lr_scheduler.base import LRScheduler, numbers_per_group
from impl.torch.optim.optimizer import Optimizer


@Record(
    SCHEDULERS,
    algorithms.PLATEAU,
    arguments={"factor": Role.DECAY_RATE, "eps": Role.EPSILON},
    takes=Takes(metric=True),
)
class ReduceLROnPlateau(LRScheduler):
    """Reduces the learning rate when a metric, such as the validation loss, has not improved for
    more than ``patience`` epochs. Pass the metric to ``step`` after each epoch.

        lr ← max(lr·factor, min_lr)

    Keras reduces it one epoch sooner, after exactly ``patience`` epochs.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float | Sequence[float] = 0,
        eps: float = 1e-8,
    ) -> None:
        require(number("factor", factor) < 1, "factor", factor, "less than 1")
        self.min_lrs = numbers_per_group(optimizer, "min_lr", min_lr)
        self.default_min_lr = None if isinstance(min_lr, Sequence) else min_lr
        one_of("mode", mode, ("min", "max"))
        one_of("threshold_mode", threshold_mode, ("rel", "abs"))
        self.optimizer, self.mode, self.threshold_mode = optimizer, mode, threshold_mode
        self.factor = factor
        self.threshold, self.eps = number("threshold", threshold), number("eps", eps)
        self.patience, self.cooldown = number("patience", patience), number("cooldown", cooldown)
        self.best = self.mode_worse = math.inf if mode == "min" else -math.inf
        self.cooldown_counter = 0.0
        self.last_epoch = self.num_bad_epochs = 0
        self._last_lr = self._rates()

    def _require_curve(self) -> None:
        raise TypeError(
            f"{type(self).__name__} follows a metric, and is not a function of the step"
        )

    @property
    def in_cooldown(self) -> bool:
        return self.cooldown_counter > 0

    def step(self, metrics: Scalar, epoch: int | None = None) -> None:  # type: ignore[override]
        value = metrics if type(metrics) is float else number("metrics", metrics)
        rates = self._rates()
        if len(rates) != len(self.min_lrs):
            if self.default_min_lr is None:
                raise RuntimeError(
                    "the optimizer has gained param_groups that min_lr has no value for"
                )
            self.min_lrs = [self.default_min_lr] * len(rates)
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self.num_bad_epochs += 1
        if plateau.improves(
            value,
            self.best,
            rising=self.mode == "max",
            threshold=self.threshold,
            relative=self.threshold_mode == "rel",
        ):
            self.best, self.num_bad_epochs = value, 0
        if self.cooldown_counter > 0:
            self.cooldown_counter -= 1
            self.num_bad_epochs = 0
        if self.num_bad_epochs > self.patience:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
            for group, floor in enumerate(self.min_lrs):
                rates[group] = plateau.cut(rates[group], self.factor, floor, self.eps)
            self._set(rates)
        self._last_lr = rates
