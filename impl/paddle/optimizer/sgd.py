"""``paddle.optimizer.SGD``, ``Momentum``, ``ASGD`` and ``Rprop``."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar

import numpy as np

from impl.arguments import integer, number, positive, require
from impl.engine import Step
from impl.operands import Array, DType
from impl.optimizer.grouped import Counts
from impl.optimizer.groups import Group, pair
from impl.optimizer.plan import Bucket, Update
from impl.optimizer.state import Entry
from impl.paddle.dialect import OPTIMIZERS
from impl.paddle.optimizer.groups import Clip, Parameters, Penalty
from impl.paddle.optimizer.lr import LRScheduler
from impl.paddle.optimizer.optimizer import Optimizer, narrowed
from impl.paddle.regularizer import L2Decay, WeightDecayRegularizer
from impl.records import Algorithm, Record, Role, Slot, Takes, Traits, algorithms
from impl.rules import descent, modifiers, sign


@Record(OPTIMIZERS, algorithms.SGD, takes=Takes(sparse=True))
class SGD(Optimizer):
    """Plain stochastic gradient descent: it steps against the gradient, with no momentum."""

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        parameters: Parameters = None,
        weight_decay: Penalty = None,
        grad_clip: Clip = None,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        defaults = dict(
            learning_rate=learning_rate,
            weight_decay=weight_decay,
            grad_clip=grad_clip,
            multi_precision=multi_precision,
            name=name,
        )
        super().__init__(parameters, defaults)

    def _lazy(self, group: Group) -> bool:
        return True

    def _rule(self, group: Group, counts: Counts) -> Step:
        return descent.gradient_descent(lr=self._lr(group))


@Record(
    OPTIMIZERS,
    algorithms.MOMENTUM,
    arguments={
        "momentum": Role.MOMENTUM,
        "use_nesterov": Role.NESTEROV,
        "rescale_grad": Role.GRADIENT_SCALE,
    },
    slots={"velocity": Slot.VELOCITY},
    takes=Takes(sparse=True),
)
class Momentum(Optimizer):
    """Gradient descent with momentum. It steps against a velocity b that accumulates the gradients.

        b ← momentum·b + g
        w ← w − lr·b

    torch's SGD does the same. Keras keeps the learning rate inside b.

    ``rescale_grad`` multiplies the gradient before an L2 decay is added, and after any other decay.
    Paddle's dense CPU kernel ignores it, contrary to its documentation. That bug is not reproduced
    here.
    """

    _OWN = (*Optimizer._OWN, "momentum", "use_nesterov", "rescale_grad")

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        momentum: float = 0.9,
        parameters: Parameters = None,
        use_nesterov: bool = False,
        weight_decay: Penalty = None,
        grad_clip: Clip = None,
        multi_precision: bool = False,
        rescale_grad: float = 1.0,
        use_multi_tensor: bool = False,
        name: str | None = None,
    ) -> None:
        defaults = dict(
            learning_rate=learning_rate,
            momentum=momentum,
            use_nesterov=use_nesterov,
            weight_decay=weight_decay,
            grad_clip=grad_clip,
            multi_precision=multi_precision,
            rescale_grad=rescale_grad,
            use_multi_tensor=use_multi_tensor,
            name=name,
        )
        super().__init__(parameters, defaults)

    def _slots(self, group: Group) -> Mapping[str, float]:
        return {"velocity": 0}

    def _penalty(self, group: Group) -> WeightDecayRegularizer | None:
        """Unlike in the other optimizers, a group's None turns an L2 decay off."""
        off = group["weight_decay"] is None and isinstance(self.regularization, L2Decay)
        return None if off else super()._penalty(group)

    def _decay(self, group: Group) -> Step:
        (factor,) = narrowed(group, "rescale_grad").values()
        rescaled = modifiers.scaled(factor=factor) if factor != 1 else ()
        if isinstance(penalty := self._penalty(group), L2Decay):
            # It is part of the kernel, so a group's comes on top of the optimizer's L1 decay.
            other = self.regularization
            first = other._step() if other and not isinstance(other, L2Decay) else ()
            decay = float(np.float32(penalty._coeff))
            return first + rescaled + modifiers.coupled_decay(decay=decay)
        return super()._decay(group) + rescaled

    def _rule(self, group: Group, counts: Counts) -> Step:
        rule = descent.nesterov if group["use_nesterov"] else descent.heavy_ball
        return rule(lr=self._lr(group), **narrowed(group, "momentum"))


@Record(
    OPTIMIZERS,
    Algorithm("ASGD", family="SGD"),
    traits=Traits(
        conventions={
            "meaning": "is the stochastic average gradient: it averages the last gradients"
        }
    ),
)
class ASGD(Optimizer):
    """The stochastic average gradient method (SAG). It stores the last ``batch_num`` gradients, and
    steps against their mean.

        d = the sum of the last batch_num gradients
        w ← w − lr·d / min(t, batch_num)

    torch's ``ASGD`` is a different algorithm, which averages the weights.
    """

    _COUNTERS: ClassVar[Mapping[str, float]] = {"m": 0}

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        batch_num: int = 1,
        parameters: Parameters = None,
        weight_decay: Penalty = None,
        grad_clip: Clip = None,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        positive(batch_num=integer("batch_num", batch_num))
        defaults = dict(
            learning_rate=learning_rate,
            batch_num=batch_num,
            weight_decay=weight_decay,
            grad_clip=grad_clip,
            multi_precision=multi_precision,
            name=name,
        )
        super().__init__(parameters, defaults)

    def _slots(self, group: Group) -> Mapping[str, float]:
        return {"d": 0, "y": 0}

    def _stored(self, counters: Mapping[str, float], dtype: DType) -> Entry:
        return {"m": np.int64(counters["m"])}

    def _new_state(self, group: Group, w: Array) -> Entry:
        return super()._new_state(group, w) | {
            "y": np.zeros((group["batch_num"], *w.shape), w.dtype)
        }

    def _advance(self, group: Group, counters: Mapping[str, float], dtype: DType) -> Entry:
        return {"m": counters["m"] + 1}

    def _rule(self, group: Group, counts: Counts) -> Step:
        count = min(counts.after["m"], group["batch_num"])
        return descent.average_gradient(lr=self._lr(group), count=count)

    def _update(self, group: Group, bucket: Bucket) -> Update:
        """A step replaces only the oldest of the gradients that ``y`` stores."""
        turn = int(bucket.entries[0]["m"]) % group["batch_num"]
        sources = [entry | {"y": entry["y"][turn, ...]} for entry in bucket.slots]
        return replace(super()._update(group, bucket), sources=sources)


@Record(
    OPTIMIZERS,
    algorithms.RPROP,
    arguments={
        "etas[0]": Role.SHRINK_FACTOR,
        "etas[1]": Role.GROWTH_FACTOR,
        "learning_rate_range[0]": Role.LEAST_STEP_SIZE,
        "learning_rate_range[1]": Role.LARGEST_STEP_SIZE,
    },
    takes=Takes(sparse=True),
)
class Rprop(Optimizer):
    """Resilient backpropagation uses only the sign of the gradient. Each element has its own step
    size, which grows while the sign stays the same and shrinks when it flips.

    ``learning_rate`` is only the initial step size.
    """

    _OWN = ("grad_clip",)

    def __init__(
        self,
        learning_rate: float = 0.001,
        learning_rate_range: tuple[float, float] = (1e-5, 50),
        parameters: Parameters = None,
        etas: tuple[float, float] = (0.5, 1.2),
        grad_clip: Clip = None,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        _check_rprop(learning_rate, learning_rate_range, etas)
        self._first_size = learning_rate
        defaults = dict(
            learning_rate=learning_rate,
            learning_rate_range=learning_rate_range,
            etas=etas,
            grad_clip=grad_clip,
            multi_precision=multi_precision,
            name=name,
        )
        super().__init__(parameters, defaults)

    def _slots(self, group: Group) -> Mapping[str, float]:
        return {"prevs": 0, "learning_rates": self._first_size}

    def _rule(self, group: Group, counts: Counts) -> Step:
        (shrink, grow), (least, most) = (pair(k, group[k]) for k in ("etas", "learning_rate_range"))
        return sign.strict_rprop(shrink=shrink, grow=grow, least=least, most=most)


def _check_rprop(rate: float, rates: tuple[float, float], etas: tuple[float, float]) -> None:
    (least, most), (shrink, grow) = pair("learning_rate_range", rates), pair("etas", etas)
    within = 0 < least <= number("learning_rate", rate) <= most
    require(
        within,
        "learning_rate_range",
        rates,
        f"a positive range that contains learning_rate, {rate}",
    )
    require(0 < shrink < 1 < grow, "etas", etas, "a pair with 0 < etas[0] < 1 < etas[1]")
