"""Keras's two callbacks that set the learning rate.

There is no ``fit`` here, so call their hooks from your own training loop. First call
``set_model(model)`` with any object that has an ``optimizer``.
"""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable, Mapping
from typing import Any, Protocol, TypeAlias

import numpy as np

from impl.arguments import function, number, require
from impl.keras.dialect import CALLBACKS
from impl.records import Algorithm, Record, Role, Takes, Traits, algorithms
from impl.schedules import plateau

__all__ = ["Callback", "LearningRateScheduler", "ReduceLROnPlateau"]

Logs: TypeAlias = dict[str, Any] | None


class _Optimizer(Protocol):
    learning_rate: float


class Callback:
    model: Any = None

    def set_model(self, model: object) -> None:
        self.model = model

    def on_train_begin(self, logs: Logs = None) -> None:
        """Before the first epoch."""

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        """Before each epoch."""

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        """After each epoch. It adds the learning rate to ``logs``."""
        if not logs:
            return
        for key, optimizer in self._optimizers().items():
            logs[key] = float(optimizer.learning_rate)

    def _optimizers(self) -> dict[str, _Optimizer]:
        """The model's optimizers, by the keys of their learning rates in the logs."""
        if not hasattr(self.model, "optimizer"):
            raise ValueError("call set_model first, with an object that has an optimizer")
        optimizer = self.model.optimizer
        parts = {
            f"learning_rate_{part.name}": part for part in getattr(optimizer, "optimizers", ())
        }
        return parts or {"learning_rate": optimizer}

    def _set_rate(self, optimizer: _Optimizer, rate: float, epoch: int, verbose: int) -> None:
        optimizer.learning_rate = rate
        if verbose > 0:
            print(f"Epoch {epoch + 1}: {type(self).__name__} sets the learning rate to {rate}.")


@Record(
    CALLBACKS, Algorithm("Callback", family="Your function", equation="lr(t) = f(t, lr(t − 1))")
)
class LearningRateScheduler(Callback):
    """Sets the learning rate before each epoch from your own function, which is called as
    ``schedule(epoch, lr)`` or ``schedule(epoch)``."""

    def __init__(self, schedule: Callable[..., float], verbose: int = 0) -> None:
        function("schedule", schedule)
        self.schedule, self.verbose = schedule, verbose

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        for optimizer in self._optimizers().values():
            arguments: tuple[float, ...] = (epoch, float(optimizer.learning_rate))
            try:
                inspect.signature(self.schedule).bind(*arguments)
            except TypeError:
                arguments = (epoch,)
            rate = self.schedule(*arguments)
            require(isinstance(rate, float | np.floating), "the schedule's result", rate, "a float")
            self._set_rate(optimizer, rate, epoch, self.verbose)


@Record(
    CALLBACKS,
    algorithms.PLATEAU,
    arguments={"factor": Role.DECAY_RATE},
    takes=Takes(metric=True),
    traits=Traits(
        cuts_at_patience=True,
        conventions={
            "patience": "cuts the learning rate after patience epochs with no improvement",
            "threshold": "has an absolute threshold, min_delta",
        },
    ),
)
class ReduceLROnPlateau(Callback):
    """Reduces the learning rate when a metric has not improved for ``patience`` epochs.

        lr ← max(lr·factor, min_lr)

    torch and Paddle wait one epoch longer, and their threshold is relative by default. There are no
    metric objects here, so ``mode="auto"`` works only when the loss is monitored.
    """

    def __init__(
        self,
        monitor: str = "val_loss",
        factor: float = 0.1,
        patience: int = 10,
        verbose: int = 0,
        mode: str = "auto",
        min_delta: float = 1e-4,
        cooldown: int = 0,
        min_lr: float = 0.0,
        **kwargs: object,
    ) -> None:
        if kwargs:
            raise TypeError(f"ReduceLROnPlateau does not take {sorted(kwargs)}")
        require(number("factor", factor) < 1, "factor", factor, "less than 1")
        if mode not in ("auto", "min", "max"):
            warnings.warn(f"mode {mode!r} is unknown, so 'auto' is used", stacklevel=2)
        self.mode = mode if mode in ("min", "max") else "auto"
        self.monitor, self.factor, self.verbose = monitor, factor, verbose
        self.patience, self.cooldown = number("patience", patience), number("cooldown", cooldown)
        self.min_delta, self.min_lr = abs(number("min_delta", min_delta)), number("min_lr", min_lr)
        self.on_train_begin()

    def on_train_begin(self, logs: Logs = None) -> None:
        self.best: float | None = None
        self.wait = self.cooldown_counter = 0.0

    def state_dict(self) -> dict[str, float | None]:
        """Its progress, which Keras has no way to save. Load it after `on_train_begin`."""
        return {"best": self.best, "wait": self.wait, "cooldown_counter": self.cooldown_counter}

    def load_state_dict(self, state_dict: Mapping[str, object]) -> None:
        keys = self.state_dict().keys()
        if state_dict.keys() != keys:
            raise ValueError(f"state_dict must have {list(keys)}, not {list(state_dict)}")
        state = {k: number(k, x) for k, x in state_dict.items() if (k, x) != ("best", None)}
        vars(self).update({"best": None} | state)

    def in_cooldown(self) -> bool:
        return self.cooldown_counter > 0

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        if self.mode == "auto" and self.monitor.removeprefix("val_") != "loss":
            raise ValueError(
                f"mode='auto' cannot tell whether {self.monitor!r} should rise or fall. "
                "Set mode to 'max' or 'min'"
            )
        super().on_epoch_end(epoch, logs)
        if logs is None or logs.get(self.monitor) is None:
            warnings.warn(
                f"the logs have no {self.monitor!r}, so the learning rate is unchanged",
                stacklevel=2,
            )
            return
        value = number(self.monitor, logs[self.monitor])
        if self.in_cooldown():
            self.cooldown_counter -= 1
            self.wait = 0
        if self._improves(value):
            self.best, self.wait = value, 0
        elif not self.in_cooldown():
            self.wait += 1
            if self.wait >= self.patience:
                self._reduce(epoch)

    def _improves(self, value: float) -> bool:
        if self.best is None:
            return True
        return plateau.improves(
            value, self.best, rising=self.mode == "max", threshold=self.min_delta, relative=False
        )

    def _reduce(self, epoch: int) -> None:
        for optimizer in self._optimizers().values():
            rate = float(optimizer.learning_rate)
            if rate > np.float32(self.min_lr):
                lower = plateau.cut(rate, self.factor, self.min_lr, -np.inf)
                self._set_rate(optimizer, lower, epoch, self.verbose)
                self.cooldown_counter, self.wait = self.cooldown, 0
