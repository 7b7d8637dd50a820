"""``torch.optim.RMSprop``."""

from __future__ import annotations

from collections.abc import Mapping

from impl.arguments import Scalar, fraction, non_negative, number
from impl.engine import Step
from impl.optimizer.grouped import Counts
from impl.optimizer.groups import Group, numbers
from impl.records import Record, Role, Slot, algorithms
from impl.rules import rmsprop
from impl.torch.dialect import OPTIMIZERS
from impl.torch.optim.groups import Params
from impl.torch.optim.optimizer import Optimizer

# By (centered, has momentum).
_RULES = {
    (False, False): rmsprop.outside,
    (False, True): rmsprop.outside_with_momentum,
    (True, False): rmsprop.centered_outside,
    (True, True): rmsprop.centered_outside_with_momentum,
}


@Record(
    OPTIMIZERS,
    algorithms.RMSPROP,
    arguments={
        "alpha": Role.RHO,
        "eps": Role.EPSILON,
        "momentum": Role.MOMENTUM,
        "centered": Role.CENTERED,
    },
    slots={
        "square_avg": Slot.SECOND_MOMENT,
        "momentum_buffer": Slot.VELOCITY,
        "grad_avg": Slot.FIRST_MOMENT,
    },
)
class RMSprop(Optimizer):
    """RMSprop divides each element's gradient by the root of a running average of its squares.
    Without momentum and centering, a step is:

        n ← alpha·n + (1 − alpha)·g²
        w ← w − lr·g / (√n + eps)

    TensorFlow and Keras add epsilon under the square root, and keep the learning rate inside the
    momentum buffer.
    """

    def __init__(
        self,
        params: Params,
        lr: Scalar = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        non_negative(lr=lr, eps=eps, weight_decay=weight_decay, momentum=momentum)
        fraction(alpha=alpha)
        defaults = dict(
            lr=lr,
            alpha=alpha,
            eps=eps,
            weight_decay=weight_decay,
            momentum=momentum,
            centered=centered,
            capturable=capturable,
            foreach=foreach,
            maximize=maximize,
            differentiable=differentiable,
        )
        super().__init__(params, defaults)

    def _slots(self, group: Group) -> Mapping[str, float]:
        slots = {"square_avg": 0}
        if number("momentum", group["momentum"]) > 0:
            slots["momentum_buffer"] = 0
        if group["centered"]:
            slots["grad_avg"] = 0
        return slots

    def _rule(self, group: Group, counts: Counts) -> Step:
        lr, alpha, epsilon, momentum = numbers(group, "lr", "alpha", "eps", "momentum")
        rule = _RULES[bool(group["centered"]), momentum > 0]
        return rule(lr=lr, rho=alpha, epsilon=epsilon, momentum=momentum)
