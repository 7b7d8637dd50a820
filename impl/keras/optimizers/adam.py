"""Keras's Adam and its relatives. `impl.rules.adam` has the equations."""

from typing import Any

import numpy as np

from impl.arguments import require
from impl.engine import Step
from impl.keras.dialect import OPTIMIZERS
from impl.keras.optimizers.optimizer import Now, Optimizer, Rate, SlotGroups
from impl.keras.optimizers.tracked import Tracked
from impl.operands import Variable
from impl.records import Algorithm, Epsilon, Record, Role, Slot, Takes, Traits, algorithms
from impl.rules import adam, adamax, lamb, nadam, schedule_free
from impl.scalars import as_tensor, rounded


def moments(optimizer: Optimizer, now: Now, prefix: str = "") -> dict[str, float]:
    """Adam's arguments. Keras rounds the betas to float32 for their powers, and only for those."""
    first, second = prefix + "beta_1", prefix + "beta_2"
    beta1, beta2 = optimizer._number(first), optimizer._number(second)
    powers = adam.powers(optimizer._cast(first), optimizer._cast(second), now.t)
    return dict(
        rounded(now.dtype, powers),
        lr=now.lr,
        beta1=beta1,
        beta2=beta2,
        epsilon=optimizer._number("epsilon"),
    )


@Record(
    OPTIMIZERS,
    algorithms.ADAM,
    arguments={
        "beta_1": Role.BETA1,
        "beta_2": Role.BETA2,
        "epsilon": Role.EPSILON,
        "amsgrad": Role.AMSGRAD,
    },
    slots={
        "momentum": Slot.FIRST_MOMENT,
        "velocity": Slot.SECOND_MOMENT,
        "velocity_hat": Slot.LARGEST_SECOND_MOMENT,
    },
    traits=Traits(epsilon=Epsilon.BEFORE_THE_CORRECTION),
    takes=Takes(sparse=True),
)
class Adam(Optimizer):
    """Adam with epsilon added before the bias is corrected, and decoupled ``weight_decay``.

    torch adds epsilon after, and adds the decay to the gradient.
    """

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-7,
        amsgrad: bool = False,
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
        self._start(locals())

    def _slots(self) -> SlotGroups:
        return [
            {"momentum": 0, "velocity": 0},
            {"velocity_hat": 0} if self._setting("amsgrad") else {},
        ]

    def _rule(self, now: Now) -> Step:
        rule = adam.strict_amsgrad_hat if "velocity_hat" in now.tracked.slots else adam.adam_hat
        return rule(**moments(self, now))


@Record(
    OPTIMIZERS,
    algorithms.ADAMW,
    arguments={
        "beta_1": Role.BETA1,
        "beta_2": Role.BETA2,
        "epsilon": Role.EPSILON,
        "amsgrad": Role.AMSGRAD,
    },
    slots={
        "momentum": Slot.FIRST_MOMENT,
        "velocity": Slot.SECOND_MOMENT,
        "velocity_hat": Slot.LARGEST_SECOND_MOMENT,
    },
    traits=Traits(epsilon=Epsilon.BEFORE_THE_CORRECTION),
    takes=Takes(sparse=True),
)
class AdamW(Adam):
    """`Adam` with a ``weight_decay`` by default."""

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        weight_decay: float = 0.004,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-7,
        amsgrad: bool = False,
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
        require(weight_decay is not None, "weight_decay", weight_decay, "a number")
        self._start(locals())


@Record(
    OPTIMIZERS,
    algorithms.ADAMAX,
    arguments={"beta_1": Role.BETA1, "beta_2": Role.BETA2, "epsilon": Role.EPSILON},
    slots={"momentum": Slot.FIRST_MOMENT, "norm": Slot.SECOND_MOMENT},
    traits=Traits(epsilon=Epsilon.IN_THE_DIVISOR),
    takes=Takes(sparse=True),
)
class Adamax(Optimizer):
    """Adam with the infinity norm. epsilon is added after the maximum; torch's is inside."""

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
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
        self._start(locals())

    def _slots(self) -> SlotGroups:
        return [{"momentum": 0, "norm": 0}]

    def _rule(self, now: Now) -> Step:
        hyper = moments(self, now)
        del hyper["beta2_power"]
        return adamax.strict_adamax(**hyper)


@Record(
    OPTIMIZERS,
    algorithms.LAMB,
    arguments={"beta_1": Role.BETA1, "beta_2": Role.BETA2, "epsilon": Role.EPSILON},
    slots={"momentum": Slot.FIRST_MOMENT, "velocity": Slot.SECOND_MOMENT},
    takes=Takes(sparse=True),
)
class Lamb(Optimizer):
    """Adam's update, rescaled for each tensor to the rate times the tensor's norm."""

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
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
        self._start(locals())

    def _slots(self) -> SlotGroups:
        return [{"momentum": 0, "velocity": 0}]

    def _rule(self, now: Now) -> Step:
        return lamb.lamb(**moments(self, now))


@Record(
    OPTIMIZERS,
    algorithms.NADAM,
    arguments={"beta_1": Role.BETA1, "beta_2": Role.BETA2, "epsilon": Role.EPSILON},
    slots={"momentum": Slot.FIRST_MOMENT, "velocity": Slot.SECOND_MOMENT},
    takes=Takes(sparse=True),
)
class Nadam(Optimizer):
    """torch's ``NAdam`` with a ``momentum_decay`` of 1, where torch's default is 0.004."""

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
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
        self._start(locals())

    def _slots(self) -> SlotGroups:
        return [{"momentum": 0, "velocity": 0}]

    def _build(self, tracked: list[Tracked]) -> list[Variable]:
        self._u_product = Variable(np.ones((), tracked[0].w.dtype if tracked else "f"), "variable")
        return [*super()._build(tracked), self._u_product]

    def _product(self, t: int) -> Any:
        """The product of the momenta up to step t, in its variable's dtype."""
        return self._u_product.array * nadam.momentum_at(self._number("beta_1"), 1.0, t)

    def _advanced(self, t: int) -> list[tuple[Variable, Any]]:
        return [(self._u_product, self._product(t))]

    def _rule(self, now: Now) -> Step:
        beta1, beta2 = self._cast("beta_1"), self._cast("beta_2")
        return nadam.approaching_nadam(
            lr=now.lr,
            beta1=beta1,
            beta2=beta2,
            epsilon=self._number("epsilon"),
            momentum_decay=1.0,
            mu_product=float(self._product(now.t)),
            t=now.t,
            base=as_tensor("base", 0.96),
        )


@Record(
    OPTIMIZERS,
    Algorithm("ScheduleFreeAdamW", family="Adam"),
    arguments={"beta_1": Role.BETA1, "beta_2": Role.BETA2, "epsilon": Role.EPSILON},
    slots={"velocity": Slot.SECOND_MOMENT},
    takes=Takes(sparse=True),
)
class ScheduleFreeAdamW(Optimizer):
    """z takes RMSprop's step, x is the mean of all z, and w = β₁·x + (1 − β₁)·z. z is the slot
    ``momentum``, which starts as a copy of the weights.

    Keras on TensorFlow has a fault that cancels ``beta_1`` out, and this does not copy it.
    """

    def __init__(
        self,
        learning_rate: Rate = 0.0025,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        warmup_steps: int = 0,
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
        self._start(locals())

    def _slots(self) -> SlotGroups:
        return [{"momentum": 0, "velocity": 0}]

    def _build(self, tracked: list[Tracked]) -> list[Variable]:
        variables = super()._build(tracked)
        for one in tracked:
            one.slots["momentum"][...] = one.w
        return variables

    def _rule(self, now: Now) -> Step:
        beta1, beta2, epsilon = (self._cast(name) for name in ("beta_1", "beta_2", "epsilon"))
        power = moments(self, now)["beta2_power"]
        return schedule_free.schedule_free(
            lr=now.lr,
            beta1=beta1,
            beta2=beta2,
            epsilon=epsilon,
            beta2_power=power,
            warmup=self._number("warmup_steps"),
            t=now.t,
        )
