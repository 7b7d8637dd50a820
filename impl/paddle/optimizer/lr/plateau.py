"""``ReduceOnPlateau``."""

from __future__ import annotations

from impl.arguments import Scalar, number, one_of, require
from impl.paddle.dialect import SCHEDULERS
from impl.paddle.optimizer.lr.base import LRScheduler
from impl.records import Record, Role, Takes, algorithms
from impl.schedules import plateau


@Record(
    SCHEDULERS,
    algorithms.PLATEAU,
    arguments={"factor": Role.DECAY_RATE, "epsilon": Role.EPSILON},
    takes=Takes(metric=True),
)
class ReduceOnPlateau(LRScheduler):
    """Reduces the learning rate when a metric, such as the validation loss, has not improved for
    more than ``patience`` epochs. Pass the metric to ``step`` after each epoch.

        lr ← max(lr·factor, min_lr)

    During the cooldown it ignores the metric, whereas torch's still records a new best value.
    """

    _KEYS = ("cooldown_counter", "best", "num_bad_epochs", "last_epoch", "last_lr")

    def __init__(
        self,
        learning_rate: float,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float = 0,
        epsilon: float = 1e-8,
        verbose: bool = False,
    ) -> None:
        self.mode, self.threshold_mode = str(mode).lower(), str(threshold_mode).lower()
        one_of("mode", self.mode, ("min", "max"))
        one_of("threshold_mode", self.threshold_mode, ("rel", "abs"))
        require(number("factor", factor) < 1, "factor", factor, "less than 1")
        self.base_lr = self.last_lr = number("learning_rate", learning_rate)
        self.factor, self.threshold = factor, number("threshold", threshold)
        self.patience, self.cooldown = number("patience", patience), number("cooldown", cooldown)
        self.min_lr, self.epsilon = number("min_lr", min_lr), number("epsilon", epsilon)
        self.best: float | None = None
        self.cooldown_counter = 0.0
        self.last_epoch = self.num_bad_epochs = 0
        self.verbose = verbose

    def _require_curve(self) -> None:
        raise TypeError(
            f"{type(self).__name__} follows a metric, and is not a function of the step"
        )

    def step(self, metrics: Scalar, epoch: int | None = None) -> None:  # type: ignore[override]
        value = number("metrics", metrics)
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        if self.cooldown_counter > 0:
            self.cooldown_counter -= 1
            return
        self.num_bad_epochs += 1
        if self.best is None or plateau.improves(
            value,
            self.best,
            rising=self.mode == "max",
            threshold=self.threshold,
            relative=self.threshold_mode == "rel",
            adds=True,
        ):
            self.best, self.num_bad_epochs = value, 0
        if self.num_bad_epochs > self.patience:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
            self.last_lr = plateau.cut(self.last_lr, self.factor, self.min_lr, self.epsilon)
            if self.verbose:
                self._announce()
