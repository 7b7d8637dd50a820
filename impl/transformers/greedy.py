"""``GreedyLR``."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from impl.arguments import Scalar, number, one_of, require
from impl.records import Algorithm, Record, Role, Takes
from impl.schedules import plateau
from impl.torch.optim import Optimizer
from impl.torch.optim.lr_scheduler.base import LRScheduler, numbers_per_group
from impl.transformers.dialect import SCHEDULERS


@Record(
    SCHEDULERS,
    Algorithm(
        "Greedy",
        "Plateau",
        equation="lr ← lr·factor on a plateau, and lr / factor while the metric improves",
    ),
    arguments={"factor": Role.DECAY_RATE, "eps": Role.EPSILON},
    takes=Takes(metric=True),
)
class GreedyLR(LRScheduler):
    """Adjusts the learning rate in both directions by following a metric. It raises the learning
    rate after more than ``patience`` improvements in a row, and reduces it after more than
    ``patience`` epochs without one.

        lr ← min(lr / factor, max_lr), to raise it
        lr ← max(lr·factor, min_lr), to reduce it

    After ``reset_start`` reductions that leave every group at ``min_lr``, it starts again from the
    initial learning rates. With ``smooth``, it follows the mean of the last ``window_size``
    metrics.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        mode: str = "min",
        factor: float = 0.95,
        patience: int = 10,
        threshold: float = 1e-6,
        threshold_mode: str = "abs",
        cooldown: int = 0,
        warmup: int = 0,
        min_lr: float | Sequence[float] = 1e-3,
        max_lr: float | Sequence[float] = 1.0,
        eps: float = 1e-8,
        verbose: bool = False,
        smooth: bool = False,
        window_size: int = 50,
        reset_start: int = 500,
    ) -> None:
        require(number("factor", factor) < 1, "factor", factor, "less than 1")
        self.min_lrs = numbers_per_group(optimizer, "min_lr", min_lr)
        self.max_lrs = numbers_per_group(optimizer, "max_lr", max_lr)
        one_of("mode", mode, ("min", "max"))
        one_of("threshold_mode", threshold_mode, ("rel", "abs"))
        self.optimizer, self.mode, self.threshold_mode = optimizer, mode, threshold_mode
        self.factor, self.threshold, self.eps = factor, threshold, eps
        self.patience, self.cooldown, self.warmup = patience, cooldown, warmup
        self.verbose, self.smooth, self.window_size = verbose, smooth, window_size
        self.reset_start_original, self.last_epoch = reset_start, 0
        self._init_lrs = self._rates()
        self._reset()

    def _reset(self) -> None:
        self._set(list(self._init_lrs))
        self.best = math.inf if self.mode == "min" else -math.inf
        self.num_bad_epochs = self.num_good_epochs = 0
        self.cooldown_counter = self.warmup_counter = 0
        self.reset_start = self.reset_start_original
        if self.smooth:
            self._streaming_avg: dict[str, Any] = dict(
                window_size=self.window_size, values=[], sum=0.0
            )

    def _require_curve(self) -> None:
        raise TypeError("GreedyLR follows a metric, and is not a function of the step")

    def _smoothed(self, value: float) -> float:
        window = self._streaming_avg
        window["values"].append(value)
        window["sum"] += value
        if len(window["values"]) > window["window_size"]:
            window["sum"] -= window["values"].pop(0)
        return float(window["sum"] / len(window["values"]))

    def step(self, metrics: Scalar, epoch: int | None = None) -> None:  # type: ignore[override]
        value = metrics if type(metrics) is float else number("metrics", metrics)
        if self.smooth:
            value = self._smoothed(value)
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        if self.cooldown_counter > 0:
            self.cooldown_counter -= 1
        elif self.warmup_counter > 0:
            self.warmup_counter -= 1
        else:
            rising, relative = self.mode == "max", self.threshold_mode == "rel"
            if plateau.improves(
                value, self.best, rising=rising, threshold=self.threshold, relative=relative
            ):
                self.best, self.num_bad_epochs = value, 0
                self.num_good_epochs += 1
            else:
                self.num_good_epochs = 0
                self.num_bad_epochs += 1
            if self.num_good_epochs > self.patience:
                self._raise()
                self.warmup_counter, self.num_good_epochs = self.warmup, 0
            elif self.num_bad_epochs > self.patience:
                self._cut()
                self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
        self._last_lr = self._rates()

    def _raise(self) -> None:
        rates = self._rates()
        for group, (rate, most) in enumerate(zip(rates, self.max_lrs, strict=True)):
            if (higher := min(rate / self.factor, most)) - rate > self.eps:
                rates[group] = higher
        self._move_to(rates)
        self.reset_start = self.reset_start_original

    def _cut(self) -> None:
        rates, all_at_minimum = [], True
        for rate, least in zip(self._rates(), self.min_lrs, strict=True):
            lower = plateau.cut(rate, self.factor, least, self.eps)
            rates.append(lower)
            all_at_minimum = all_at_minimum and lower <= least
        self._move_to(rates)
        if all_at_minimum:
            self.reset_start -= 1
            if self.reset_start <= 0:
                self._reset()

    def _move_to(self, rates: list[float]) -> None:
        if self.verbose and rates != self._rates():
            print(f"Epoch {self.last_epoch}: the learning rates are now {rates}.")
        self._set(rates)

    def _load(self, state: Any) -> None:
        super()._load(state)
        self._set(list(self._last_lr))


def get_greedy_schedule(optimizer: Optimizer, **kwargs: Any) -> GreedyLR:
    return GreedyLR(optimizer, **kwargs)
