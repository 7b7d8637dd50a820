"""Keras's Adam and its relatives. `impl.rules.adam` has the equations."""

from __future__ import annotations

from typing import Any

import numpy as np

from impl.arguments import require
from impl.engine import Step
from impl.engine.ops import power
from impl.keras.configs import keeps_arguments
from impl.keras.dialect import OPTIMIZERS
from impl.keras.optimizers.members import Member, SlotLists
from impl.keras.optimizers.optimizer import Optimizer, Rate, StepContext
from impl.operands import Variable
from impl.optimizer.base import Progress
from impl.optimizer.state import Counters, Entry
from impl.optimizer.ungrouped import Counts
from impl.records import Epsilon, Record, Role, Slot, Takes, Traits, algorithms
from impl.rules import adam, adamax, lamb, nadam, schedule_free
from impl.scalars import as_tensor, rounded_floats
from impl.symbols import typed


def moments(optimizer: Optimizer, now: StepContext, prefix: str = "") -> dict[str, float]:
    """Adam's arguments. Keras rounds the betas to float32 for their powers, and only for those."""
    first, second = prefix + "beta_1", prefix + "beta_2"
    beta1, beta2 = optimizer._number(first), optimizer._number(second)
    powers = power(optimizer._cast(first), now.t), power(optimizer._cast(second), now.t)
    beta1_power, beta2_power = rounded_floats(now.dtype, powers)
    return {
        "lr": now.lr,
        "beta1": beta1,
        "beta2": beta2,
        "epsilon": optimizer._number("epsilon"),
        "beta1_power": beta1_power,
        "beta2_power": beta2_power,
    }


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
    """Adam, which divides a moving average m of the gradient by the square root of a moving average
    v of its square. Epsilon is added before the bias correction, and weight decay is decoupled.

        a = lr·√(1 − beta_2ᵗ) / (1 − beta_1ᵗ)
        w ← w − a·m / (√v + epsilon)

    torch's Adam adds epsilon after the bias correction, and adds the weight decay to the gradient.
    """

    @keeps_arguments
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
        super().__init__(learning_rate, kwargs)

    def _slots(self, member: Member) -> SlotLists:
        return [
            {"momentum": 0, "velocity": 0},
            {"velocity_hat": 0} if self._setting("amsgrad") else {},
        ]

    def _rule(self, now: StepContext) -> Step:
        rule = (
            adam.strict_epsilon_hat_amsgrad
            if "velocity_hat" in now.member.slots
            else adam.epsilon_hat_adam
        )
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
    """Adam with decoupled weight decay, which shrinks the weights before each step. It differs from
    Keras's `Adam` only in having a ``weight_decay`` by default.

        w ← (1 − lr·weight_decay)·w
        a = lr·√(1 − beta_2ᵗ) / (1 − beta_1ᵗ)
        w ← w − a·m / (√v + epsilon)
    """

    @keeps_arguments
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
        Optimizer.__init__(self, learning_rate, kwargs)


@Record(
    OPTIMIZERS,
    algorithms.ADAMAX,
    arguments={"beta_1": Role.BETA1, "beta_2": Role.BETA2, "epsilon": Role.EPSILON},
    slots={"momentum": Slot.FIRST_MOMENT, "norm": Slot.SECOND_MOMENT},
    traits=Traits(epsilon=Epsilon.IN_THE_DIVISOR),
    takes=Takes(sparse=True),
)
class Adamax(Optimizer):
    """Adamax: Adam that divides by a decaying maximum of the gradient's magnitude. Epsilon is added
    after the maximum, whereas torch adds it inside."""

    @keeps_arguments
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
        super().__init__(learning_rate, kwargs)

    def _slots(self, member: Member) -> SlotLists:
        return [{"momentum": 0, "norm": 0}]

    def _rule(self, now: StepContext) -> Step:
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
    """LAMB: Adam whose update is rescaled for each tensor in proportion to the norm of its weights,
    for training with large batches.

        u = m̂ / (√v̂ + epsilon)
        w ← w − lr·(‖w‖ / ‖u‖)·u

    Here m̂ and v̂ are Adam's bias-corrected averages. Weight decay is applied before this step, and
    is not rescaled.
    """

    @keeps_arguments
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
        super().__init__(learning_rate, kwargs)

    def _slots(self, member: Member) -> SlotLists:
        return [{"momentum": 0, "velocity": 0}]

    def _rule(self, now: StepContext) -> Step:
        return lamb.lamb(**moments(self, now))


@Record(
    OPTIMIZERS,
    algorithms.NADAM,
    arguments={"beta_1": Role.BETA1, "beta_2": Role.BETA2, "epsilon": Role.EPSILON},
    slots={"momentum": Slot.FIRST_MOMENT, "velocity": Slot.SECOND_MOMENT},
    takes=Takes(sparse=True),
)
class Nadam(Optimizer):
    """Adam with Nesterov momentum, whose coefficient μₜ rises towards ``beta_1``. It is torch's
    ``NAdam`` with a ``momentum_decay`` of 1, whereas torch's default is 0.004.

        μₜ = beta_1·(1 − 0.96ᵗ / 2)
    """

    @keeps_arguments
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
        super().__init__(learning_rate, kwargs)

    def _slots(self, member: Member) -> SlotLists:
        return [{"momentum": 0, "velocity": 0}]

    def _first_counters(self) -> Counters:
        """Once built, it also has the product of the momenta, in its first variable's dtype."""
        if not self.built:
            return super()._first_counters()
        dtype = next((w.dtype for w in self._members), np.float32)
        return super()._first_counters() | {"u_product": np.ones((), dtype)}

    def _unbuild(self) -> None:
        super()._unbuild()
        self._counters.pop("u_product", None)

    def _listed_state(self) -> list[Variable]:
        return [*super()._listed_state(), Variable(self._counters["u_product"], "variable")]

    def _product(self, t: int, counts: Counts) -> Any:
        """The product of the momenta up to step t."""
        return counts["u_product"] * nadam.momentum_at(self._number("beta_1"), 1.0, t)

    def _advanced(self, t: int, counts: Counts) -> Counts:
        return {"u_product": self._product(t, counts)}

    def _own_progress(self) -> Progress:
        return Progress(self.iterations, float(self._counters["u_product"]))

    def _set_progress(self, progress: Progress) -> None:
        super()._set_progress(progress)
        product = progress.momentum_product
        if product is None:
            product = nadam.product_after(self._number("beta_1"), 1.0, self.iterations)
        self._counters["u_product"][...] = product

    def _rule(self, now: StepContext) -> Step:
        beta1, beta2 = self._cast("beta_1"), self._cast("beta_2")
        return nadam.approaching_nadam(
            lr=now.lr,
            beta1=beta1,
            beta2=beta2,
            epsilon=self._number("epsilon"),
            momentum_decay=1.0,
            mu_product=typed(float, self._product(now.t, now.counts)),
            t=now.t,
            base=as_tensor("base", 0.96),
        )


@Record(
    OPTIMIZERS,
    algorithms.SCHEDULE_FREE,
    arguments={"beta_1": Role.BETA1, "beta_2": Role.BETA2, "epsilon": Role.EPSILON},
    slots={"velocity": Slot.SECOND_MOMENT},
    takes=Takes(sparse=True),
)
class ScheduleFreeAdamW(Optimizer):
    """Schedule-free AdamW, which averages its iterates instead of decaying the learning rate.

        z ← z − lr·g / (√v̂ + epsilon)
        x ← x + (z − x) / t
        w = beta_1·x + (1 − beta_1)·z

    Here v̂ is Adam's bias-corrected second moment. z is the slot ``momentum``, which starts as a
    copy of the weights. Keras on TensorFlow has a bug that cancels ``beta_1`` out, which this
    implementation does not reproduce.
    """

    @keeps_arguments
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
        super().__init__(learning_rate, kwargs)

    def _slots(self, member: Member) -> SlotLists:
        return [{"momentum": 0, "velocity": 0}]

    def _entry_for(self, member: Member) -> Entry:
        entry = super()._entry_for(member)
        entry["momentum"][...] = member.w
        return entry

    def _rule(self, now: StepContext) -> Step:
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
