"""The base of Paddle's schedulers."""

from collections.abc import Iterator, Mapping
from copy import copy
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from impl.arguments import integer, non_negative, number
from impl.paddle.checks import state_keys
from impl.schedules import curves
from impl.schedules.numbers import Numbers


class LRScheduler:
    """Building one takes its step 0. A scheduler of your own overrides `get_lr`, as in Paddle."""

    _KEYS: ClassVar[tuple[str, ...]] = ("last_epoch", "last_lr")
    #: Whether ``step(epoch)`` gives `_at`, whatever came before.
    _JUMPS: ClassVar[bool] = True

    def __init__(
        self, learning_rate: float = 0.1, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        non_negative(learning_rate=learning_rate)
        self.base_lr = self.last_lr = float(learning_rate)
        self.last_epoch: Any = integer("last_epoch", last_epoch)
        self.verbose = verbose
        self.step()

    def __call__(self) -> float:
        return self.last_lr

    def _at(self, step: Numbers) -> Numbers:
        raise TypeError(f"{type(self).__name__} is not a function of the step")

    def curve(self, steps: ArrayLike) -> Numbers:
        """The learning rates that stepping gives at the steps.

        It changes nothing. Where no formula gives them, it steps a copy.
        """
        self._require_curve()
        at = curves.checked(steps)
        if self._follows_formula():
            return self._at(at)
        return curves.stepped(at, self.last_epoch, self._walk(), self._walk(restart=True))

    def _require_curve(self) -> None:
        curves.require_stock(type(self))

    def _follows_formula(self) -> bool:
        """Whether stepping gives `_at`."""
        return True

    def _is_on_formula(self) -> bool:
        """Whether the current learning rate is `_at`'s. A recursive schedule may have left it."""
        return curves.agree(self.last_lr, self._at(np.float64(self.last_epoch)))

    def _silent_copy(self) -> Self:
        """A copy that prints nothing, and can be stepped independently."""
        clone = copy(self)
        clone.verbose = False
        return clone

    def _walk(self, restart: bool = False) -> Iterator[float]:
        """The learning rates of a copy as it is stepped, from the current epoch or from epoch 0."""
        clone = self._silent_copy()
        if restart:
            clone.step(0)
        while True:
            yield clone.last_lr
            clone.step()

    def get_lr(self) -> float:
        """The learning rate at `last_epoch`."""
        return float(self._at(float(self.last_epoch)))

    def _jumped(self) -> float:
        """The learning rate after ``step(epoch)`` has jumped to `last_epoch`."""
        return self.get_lr()

    def step(self, epoch: int | None = None) -> None:
        """Move on by one epoch, or to ``epoch``."""
        before = self.last_epoch
        try:
            if epoch is None:
                self.last_epoch = before + 1
                self.last_lr = self.get_lr()
            else:
                number("epoch", epoch)
                self.last_epoch = epoch
                self.last_lr = self._jumped()
        except Exception:
            self.last_epoch = before
            raise
        if self.verbose:
            self._announce()

    def _announce(self) -> None:
        name = type(self).__name__
        print(f"Epoch {self.last_epoch}: {name} set learning rate to {self.last_lr}.")

    def state_dict(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in self._KEYS}

    def set_state_dict(self, state_dict: Mapping[str, object]) -> None:
        """Resume from a `state_dict`. A missing key is an error, and an extra one a warning."""
        self._check_state(state_dict)
        self._load(state_dict)

    set_dict = set_state_dict

    def _check_state(self, state: Mapping[str, Any]) -> None:
        state_keys(state, self.state_dict())
        for key in self._KEYS:
            if key != "best" or state[key] is not None:
                number(key, state[key])

    def _load(self, state: Mapping[str, Any]) -> None:
        vars(self).update({key: state[key] for key in self._KEYS})
