"""``paddle.optimizer.Adagrad``, ``Adadelta`` and ``RMSProp``."""

from __future__ import annotations

from collections.abc import Mapping

from impl.arguments import non_negative
from impl.engine import Step
from impl.memory import slot_for
from impl.operands import Array
from impl.optimizer.grouped import Counts
from impl.optimizer.groups import Group, numbers
from impl.optimizer.state import Entry
from impl.paddle.dialect import OPTIMIZERS
from impl.paddle.optimizer.groups import Clip, Parameters, Penalty
from impl.paddle.optimizer.lr import LRScheduler
from impl.paddle.optimizer.optimizer import Optimizer, narrowed
from impl.records import Epsilon, Record, Role, Slot, Takes, Traits, algorithms
from impl.rules import adagrad, rmsprop


@Record(
    OPTIMIZERS,
    algorithms.ADAGRAD,
    arguments={"epsilon": Role.EPSILON, "initial_accumulator_value": Role.INITIAL_ACCUMULATOR},
    slots={"moment": Slot.SECOND_MOMENT},
    takes=Takes(sparse=True),
)
class Adagrad(Optimizer):
    """Adagrad divides each element's step by the root of the sum of its squared gradients, so
    elements that have had large gradients take small steps.

        n ← n + g²
        w ← w − lr·g / (√n + epsilon)

    torch has the same formula, with a default epsilon of 1e-10. Keras adds epsilon under the square
    root.
    """

    _OWN = (*Optimizer._OWN, "epsilon", "initial_accumulator_value")

    def __init__(
        self,
        learning_rate: float | LRScheduler,
        epsilon: float = 1e-6,
        parameters: Parameters = None,
        weight_decay: Penalty = None,
        grad_clip: Clip = None,
        name: str | None = None,
        initial_accumulator_value: float = 0.0,
    ) -> None:
        defaults = dict(
            learning_rate=learning_rate,
            epsilon=epsilon,
            weight_decay=weight_decay,
            grad_clip=grad_clip,
            name=name,
            initial_accumulator_value=initial_accumulator_value,
        )
        super().__init__(parameters, defaults)

    def _slots(self, group: Group) -> Mapping[str, float]:
        return {"moment": numbers(group, "initial_accumulator_value")[0]}

    def _lazy(self, group: Group) -> bool:
        return True

    def _rule(self, group: Group, counts: Counts) -> Step:
        return adagrad.adagrad(lr=self._lr(group), **narrowed(group, "epsilon"))


@Record(
    OPTIMIZERS,
    algorithms.ADADELTA,
    arguments={"epsilon": Role.EPSILON, "rho": Role.RHO},
    slots={"_avg_squared_grad": Slot.SECOND_MOMENT, "_avg_squared_update": Slot.SQUARED_UPDATES},
)
class Adadelta(Optimizer):
    """Adadelta scales each element's gradient by the ratio of two running averages: the size of its
    recent updates over the size of its recent gradients.

    The default learning rate is 0.001. torch's is 1.
    """

    _OWN = (*Optimizer._OWN, "epsilon", "rho")

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        epsilon: float = 1e-6,
        rho: float = 0.95,
        parameters: Parameters = None,
        weight_decay: Penalty = None,
        grad_clip: Clip = None,
        name: str | None = None,
    ) -> None:
        defaults = dict(
            learning_rate=learning_rate,
            epsilon=epsilon,
            rho=rho,
            weight_decay=weight_decay,
            grad_clip=grad_clip,
            name=name,
        )
        super().__init__(parameters, defaults)

    def _slots(self, group: Group) -> Mapping[str, float]:
        return {"_avg_squared_grad": 0, "_avg_squared_update": 0}

    def _rule(self, group: Group, counts: Counts) -> Step:
        return adagrad.adadelta(lr=self._lr(group), **narrowed(group, "rho", "epsilon"))


@Record(
    OPTIMIZERS,
    algorithms.RMSPROP,
    arguments={
        "rho": Role.RHO,
        "epsilon": Role.EPSILON,
        "momentum": Role.MOMENTUM,
        "centered": Role.CENTERED,
    },
    slots={
        "mean_square": Slot.SECOND_MOMENT,
        "momentum": Slot.VELOCITY,
        "mean_grad": Slot.FIRST_MOMENT,
    },
    traits=Traits(epsilon=Epsilon.INSIDE_THE_ROOT, rate_inside_velocity=True),
    takes=Takes(sparse=True),
)
class RMSProp(Optimizer):
    """RMSProp divides each element's gradient by the root of a running average of its squares.
    Without centering, a step is:

        n ← rho·n + (1 − rho)·g²
        b ← momentum·b + lr·g / √(n + epsilon)
        w ← w − b

    Keras does the same. torch adds epsilon after the square root.
    """

    _OWN = (*Optimizer._OWN, "epsilon", "rho", "momentum", "centered")

    def __init__(
        self,
        learning_rate: float | LRScheduler,
        rho: float = 0.95,
        epsilon: float = 1e-6,
        momentum: float = 0.0,
        centered: bool = False,
        parameters: Parameters = None,
        weight_decay: Penalty = None,
        grad_clip: Clip = None,
        name: str | None = None,
    ) -> None:
        non_negative(epsilon=epsilon, momentum=momentum, rho=rho)
        defaults = dict(
            learning_rate=learning_rate,
            rho=rho,
            epsilon=epsilon,
            momentum=momentum,
            centered=centered,
            weight_decay=weight_decay,
            grad_clip=grad_clip,
            name=name,
        )
        super().__init__(parameters, defaults)

    def _slots(self, group: Group) -> Mapping[str, float]:
        return {"mean_square": 0, "momentum": 0} | ({"mean_grad": 0} if group["centered"] else {})

    def _new_state(self, group: Group, w: Array) -> Entry:
        # Paddle saves this slot even where it does not use it.
        return {"mean_grad": slot_for(w, 0)} | super()._new_state(group, w)

    def _rule(self, group: Group, counts: Counts) -> Step:
        rule = rmsprop.blended_centered_inside if group["centered"] else rmsprop.blended_inside
        return rule(lr=self._lr(group), **narrowed(group, "rho", "epsilon", "momentum"))
