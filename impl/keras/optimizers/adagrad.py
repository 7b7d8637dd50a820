"""Keras's optimizers that divide by the size of past gradients, without a bias correction."""

from __future__ import annotations

from typing import Any

import numpy as np

from impl.arguments import fraction, non_negative, non_positive, positive
from impl.engine import Step
from impl.keras.configs import keeps_arguments
from impl.keras.dialect import OPTIMIZERS
from impl.keras.optimizers.members import Member, SlotLists
from impl.keras.optimizers.optimizer import Optimizer, Rate, StepContext
from impl.records import Epsilon, Record, Role, Slot, Takes, Traits, algorithms
from impl.rules import adagrad, rmsprop
from impl.rules.ftrl import ftrl, with_beta
from impl.symbols import typed


@Record(
    OPTIMIZERS,
    algorithms.ADAGRAD,
    arguments={"initial_accumulator_value": Role.INITIAL_ACCUMULATOR, "epsilon": Role.EPSILON},
    slots={"accumulator": Slot.SECOND_MOMENT},
    traits=Traits(epsilon=Epsilon.INSIDE_THE_ROOT),
    takes=Takes(sparse=True),
)
class Adagrad(Optimizer):
    """Adagrad, which divides each gradient by the square root of the sum of its past squares.
    Epsilon is inside the square root, whereas torch adds it outside and starts the sum at 0."""

    @keeps_arguments
    def __init__(
        self,
        learning_rate: Rate = 0.001,
        initial_accumulator_value: float = 0.1,
        epsilon: float = 1e-7,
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
        non_negative(initial_accumulator_value=initial_accumulator_value)
        super().__init__(learning_rate, kwargs)

    def _slots(self, member: Member) -> SlotLists:
        return [{"accumulator": self._cast("initial_accumulator_value")}]

    def _rule(self, now: StepContext) -> Step:
        return adagrad.adagrad_inside(lr=now.lr, epsilon=self._number("epsilon"))


@Record(
    OPTIMIZERS,
    algorithms.ADADELTA,
    arguments={"rho": Role.RHO, "epsilon": Role.EPSILON},
    slots={"accumulated_grad": Slot.SECOND_MOMENT, "accumulated_delta_var": Slot.SQUARED_UPDATES},
    takes=Takes(sparse=True),
)
class Adadelta(Optimizer):
    """Adadelta, which scales each gradient by the ratio of recent update sizes to recent gradient
    sizes. Its default learning rate is 0.001, whereas the paper and torch use 1."""

    @keeps_arguments
    def __init__(
        self,
        learning_rate: Rate = 0.001,
        rho: float = 0.95,
        epsilon: float = 1e-7,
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
        fraction(rho=rho)
        super().__init__(learning_rate, kwargs)

    def _slots(self, member: Member) -> SlotLists:
        return [{"accumulated_grad": 0, "accumulated_delta_var": 0}]

    def _rule(self, now: StepContext) -> Step:
        return adagrad.adadelta(lr=now.lr, rho=self._number("rho"), epsilon=self._number("epsilon"))


@Record(
    OPTIMIZERS,
    algorithms.RMSPROP,
    arguments={
        "rho": Role.RHO,
        "momentum": Role.MOMENTUM,
        "epsilon": Role.EPSILON,
        "centered": Role.CENTERED,
    },
    slots={
        "velocity": Slot.SECOND_MOMENT,
        "momentum": Slot.VELOCITY,
        "average_gradient": Slot.FIRST_MOMENT,
    },
    traits=Traits(epsilon=Epsilon.INSIDE_THE_ROOT, rate_inside_velocity=True),
    takes=Takes(sparse=True),
)
class RMSprop(Optimizer):
    """RMSprop, which divides each gradient by its recent root mean square. Epsilon is inside the
    square root and the learning rate is inside the momentum, whereas torch has both outside.

        v ← rho·v + (1 − rho)·g²
        b ← momentum·b + lr·g / √(v + epsilon)
        w ← w − b
    """

    @keeps_arguments
    def __init__(
        self,
        learning_rate: Rate = 0.001,
        rho: float = 0.9,
        momentum: float = 0.0,
        epsilon: float = 1e-7,
        centered: bool = False,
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
        fraction(rho=rho, momentum=momentum)
        positive(epsilon=epsilon)
        super().__init__(learning_rate, kwargs)

    def _slots(self, member: Member) -> SlotLists:
        slots = [{"velocity": 0}]
        if self._number("momentum") > 0:
            slots.append({"momentum": 0})
        if self._setting("centered"):
            slots.append({"average_gradient": 0})
        return slots

    def _rule(self, now: StepContext) -> Step:
        centered = "average_gradient" in now.member.slots
        if "momentum" in now.member.slots:
            rule = rmsprop.blended_centered_inside if centered else rmsprop.blended_inside
        elif centered:
            rule = rmsprop.centered_inside_without_momentum
        else:
            rule = rmsprop.inside_without_momentum
        return rule(
            lr=now.lr, **{name: self._number(name) for name in ("rho", "momentum", "epsilon")}
        )


@Record(
    OPTIMIZERS,
    algorithms.FTRL,
    arguments={
        "learning_rate_power": Role.RATE_POWER,
        "initial_accumulator_value": Role.INITIAL_ACCUMULATOR,
        "l1_regularization_strength": Role.L1,
        "l2_regularization_strength": Role.L2,
        "l2_shrinkage_regularization_strength": Role.L2_SHRINKAGE,
    },
    slots={"accumulator": Slot.SECOND_MOMENT},
    takes=Takes(sparse=True),
)
class Ftrl(Optimizer):
    """FTRL-Proximal (follow the regularized leader), for large sparse models. Its L1 penalty sets
    small weights to exactly 0.

    It takes the step of TensorFlow's ``ResourceApplyFtrlV2``, with this L2 penalty:

        l2 = l2_regularization_strength + beta / (2·lr)
    """

    @keeps_arguments
    def __init__(
        self,
        learning_rate: Rate = 0.001,
        learning_rate_power: float = -0.5,
        initial_accumulator_value: float = 0.1,
        l1_regularization_strength: float = 0.0,
        l2_regularization_strength: float = 0.0,
        l2_shrinkage_regularization_strength: float = 0.0,
        beta: float = 0.0,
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
        non_negative(
            initial_accumulator_value=initial_accumulator_value,
            l1_regularization_strength=l1_regularization_strength,
            l2_regularization_strength=l2_regularization_strength,
            l2_shrinkage_regularization_strength=l2_shrinkage_regularization_strength,
        )
        non_positive(learning_rate_power=learning_rate_power)
        super().__init__(learning_rate, kwargs)

    def _slots(self, member: Member) -> SlotLists:
        return [{"accumulator": self._cast("initial_accumulator_value"), "linear": 0}]

    def _rule(self, now: StepContext) -> Step:
        l1, l2, shrinkage = (
            self._number(f"{name}_regularization_strength") for name in ("l1", "l2", "l2_shrinkage")
        )
        power = self._number("learning_rate_power")
        with np.errstate(all="ignore"):
            l2 = typed(float, with_beta(l2, self._number("beta"), typed(np.float64, now.lr)))
        rule = ftrl(power, shrinkage=True, clipped=True)
        return rule(lr=now.lr, l1=l1, l2=l2, l2_shrinkage=shrinkage, lr_power=power)
