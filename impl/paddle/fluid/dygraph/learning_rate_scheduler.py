"""fluid's schedulers. They compute in float32, and a rate is an array of shape [1]."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from impl.arguments import Scalar, integer, non_negative, number, require
from impl.operands import Array
from impl.paddle.checks import increasing, state_keys
from impl.schedules.piecewise import multi_step


class MultiStepDecay:
    """Multiplies the rate by ``decay_rate`` at each of the ``milestones``.

    Call `epoch` after each epoch, and the scheduler itself for the current rate. Unlike torch's
    ``MultiStepLR`` it refuses a milestone that repeats, and a rate that does not fall.
    """

    def __init__(
        self, learning_rate: float, milestones: list[int] | tuple[int, ...], decay_rate: float = 0.1
    ) -> None:
        increasing(milestones)
        require(number("decay_rate", decay_rate) < 1, "decay_rate", decay_rate, "less than 1")
        non_negative(learning_rate=learning_rate)
        self.base_lr = number("learning_rate", learning_rate)
        self.milestones = milestones
        self.decay_rate = decay_rate
        self.epoch(0)

    def __call__(self) -> Array:
        return self.learning_rate

    def create_lr_var(self, lr: Scalar) -> Array:
        """``lr`` as fluid holds a rate: float32, of shape [1]."""
        return np.array([number("lr", lr)], np.float32)

    def get_lr(self) -> Array:
        """The rate of the current epoch."""
        base, gamma = self.create_lr_var(self.base_lr), self.create_lr_var(self.decay_rate)
        rate: Array = multi_step(self.epoch_num, base, self.milestones, gamma)
        return rate

    def epoch(self, epoch: int | None = None) -> None:
        """Move on to the next epoch, or to the one given, which may be an earlier one."""
        self.epoch_num: int = self.epoch_num + 1 if epoch is None else integer("epoch", epoch)
        self.learning_rate = self.get_lr()

    def state_dict(self) -> dict[str, Any]:
        return {"epoch_num": self.epoch_num, "learning_rate": self.learning_rate[0]}

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Go on from a `state_dict`. A missing key is an error, and an extra one a warning."""
        state_keys(state_dict, self.state_dict())
        epoch = integer("epoch_num", state_dict["epoch_num"])
        rate = self.create_lr_var(number("learning_rate", state_dict["learning_rate"]))
        self.epoch_num, self.learning_rate = epoch, rate

    set_dict = set_state_dict
