"""Keras's optimizers that keep no second moment."""

from __future__ import annotations

from typing import Any

from impl.arguments import fraction, positive
from impl.engine import Step
from impl.keras.configs import keeps_arguments
from impl.keras.dialect import OPTIMIZERS
from impl.keras.optimizers.members import Member, SlotLists
from impl.keras.optimizers.optimizer import Optimizer, Rate, StepContext
from impl.records import Record, Role, Slot, Takes, Traits, algorithms
from impl.rules import descent, sign


@Record(
    OPTIMIZERS,
    algorithms.MOMENTUM,
    arguments={"momentum": Role.MOMENTUM, "nesterov": Role.NESTEROV},
    slots={"momentum": Slot.VELOCITY},
    traits=Traits(rate_inside_velocity=True, velocity_sign=-1),
    takes=Takes(sparse=True),
)
class SGD(Optimizer):
    """Stochastic gradient descent, with optional momentum. The learning rate is applied inside the
    velocity, whereas torch applies it outside, so the two diverge when the learning rate
    changes."""

    @keeps_arguments
    def __init__(
        self,
        learning_rate: Rate = 0.01,
        momentum: float = 0.0,
        nesterov: bool = False,
        weight_decay: float | None = None,
        clipnorm: float | None = None,
        clipvalue: float | None = None,
        global_clipnorm: float | None = None,
        use_ema: bool = False,
        ema_momentum: float = 0.99,
        ema_overwrite_frequency: int | None = None,
        loss_scale_factor: float | None = None,
        gradient_accumulation_steps: int | None = None,
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        fraction(momentum=momentum)
        super().__init__(learning_rate, kwargs)

    def _slots(self, member: Member) -> SlotLists:
        return [{"momentum": 0}] if self._number("momentum") else []

    def _rule(self, now: StepContext) -> Step:
        if "momentum" not in now.member.slots:
            return descent.gradient_descent(lr=now.lr)
        rule = descent.nesterov_velocity if self._setting("nesterov") else descent.velocity
        return rule(lr=now.lr, momentum=self._cast("momentum"))


@Record(
    OPTIMIZERS,
    algorithms.LION,
    arguments={"beta_1": Role.BETA1, "beta_2": Role.BETA2},
    slots={"momentum": Slot.FIRST_MOMENT},
    takes=Takes(sparse=True),
)
class Lion(Optimizer):
    """Lion, which steps by the sign of a mix of the gradient and its moving average. Every weight
    therefore moves by the same amount, the learning rate."""

    @keeps_arguments
    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta_1: float = 0.9,
        beta_2: float = 0.99,
        weight_decay: float | None = None,
        clipnorm: float | None = None,
        clipvalue: float | None = None,
        global_clipnorm: float | None = None,
        use_ema: bool = False,
        ema_momentum: float = 0.99,
        ema_overwrite_frequency: int | None = None,
        loss_scale_factor: float | None = None,
        gradient_accumulation_steps: int | None = None,
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        positive(beta_1=beta_1)
        fraction(beta_1=beta_1)
        super().__init__(learning_rate, kwargs)

    def _slots(self, member: Member) -> SlotLists:
        return [{"momentum": 0}]

    def _rule(self, now: StepContext) -> Step:
        return sign.lion(lr=now.lr, beta1=self._cast("beta_1"), beta2=self._cast("beta_2"))
