"""torch's Adam and its relatives."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from impl.arguments import Scalar, non_negative, number, positive, require
from impl.engine import Step, sparse
from impl.operands import Array, DType, Gradient, IndexedSlices
from impl.optimizer.grouped import Counts
from impl.optimizer.groups import Group, numbers, pair
from impl.optimizer.state import Entry
from impl.records import Algorithm, Decay, Epsilon, Record, Role, Slot, Takes, Traits, algorithms
from impl.rules import adam, adamax, nadam, radam
from impl.torch.dialect import OPTIMIZERS
from impl.torch.optim.groups import Params
from impl.torch.optim.optimizer import Optimizer


def _valid_betas(betas: Any) -> tuple[float, float]:
    beta1, beta2 = pair("betas", betas)
    require(0 <= beta1 < 1 and 0 <= beta2 < 1, "betas", betas, "at least 0 and less than 1")
    return beta1, beta2


def _moments(group: Group) -> dict[str, float]:
    lr, epsilon = number("lr", group["lr"]), number("eps", group["eps"])
    beta1, beta2 = pair("betas", group["betas"])
    # torch takes any other values that are set in a group, and fails on these halfway through.
    require(beta1 != 1 and not beta2 > 1, "betas", group["betas"], "less than 1")
    return dict(lr=lr, beta1=beta1, beta2=beta2, epsilon=epsilon)


@Record(
    OPTIMIZERS,
    algorithms.ADAM,
    arguments={
        "betas[0]": Role.BETA1,
        "betas[1]": Role.BETA2,
        "eps": Role.EPSILON,
        "amsgrad": Role.AMSGRAD,
        "decoupled_weight_decay": Role.DECOUPLED,
    },
    slots={
        "exp_avg": Slot.FIRST_MOMENT,
        "exp_avg_sq": Slot.SECOND_MOMENT,
        "max_exp_avg_sq": Slot.LARGEST_SECOND_MOMENT,
    },
)
class Adam(Optimizer):
    """Adam steps along a running average of the gradients, divided by the root of a running average
    of their squares. Both averages start at 0, and are corrected for that bias.

        m ← β₁·m + (1 − β₁)·g
        v ← β₂·v + (1 − β₂)·g²
        m̂ = m / (1 − β₁ᵗ)
        v̂ = v / (1 − β₂ᵗ)
        w ← w − lr·m̂ / (√v̂ + eps)

    By default ``weight_decay`` is added to the gradient as an L2 penalty, whereas Keras's is
    decoupled. TensorFlow and Keras add epsilon before the bias correction, so theirs has more
    effect in the first steps.
    """

    _LATER_OPTIONS: ClassVar[Mapping[str, Any]] = {"decoupled_weight_decay": False}

    def __init__(
        self,
        params: Params,
        lr: Scalar = 1e-3,
        betas: tuple[Scalar, Scalar] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
        decoupled_weight_decay: bool = False,
    ) -> None:
        non_negative(lr=lr, eps=eps, weight_decay=weight_decay)
        betas = _valid_betas(betas)
        defaults = dict(
            lr=lr,
            betas=betas,
            eps=eps,
            weight_decay=weight_decay,
            amsgrad=amsgrad,
            foreach=foreach,
            maximize=maximize,
            capturable=capturable,
            differentiable=differentiable,
            fused=fused,
            decoupled_weight_decay=decoupled_weight_decay,
        )
        super().__init__(params, defaults)

    def _slots(self, group: Group) -> Mapping[str, float]:
        if group["amsgrad"]:
            return {"exp_avg": 0, "exp_avg_sq": 0, "max_exp_avg_sq": 0}
        return {"exp_avg": 0, "exp_avg_sq": 0}

    def _rule(self, group: Group, counts: Counts) -> Step:
        rule = adam.amsgrad if group["amsgrad"] else adam.adam
        return rule(**_moments(group), t=counts.after["step"])


@Record(
    OPTIMIZERS,
    algorithms.ADAMW,
    arguments={
        "betas[0]": Role.BETA1,
        "betas[1]": Role.BETA2,
        "eps": Role.EPSILON,
        "amsgrad": Role.AMSGRAD,
    },
    slots={
        "exp_avg": Slot.FIRST_MOMENT,
        "exp_avg_sq": Slot.SECOND_MOMENT,
        "max_exp_avg_sq": Slot.LARGEST_SECOND_MOMENT,
    },
    traits=Traits(decay=Decay.DECOUPLED),
)
class AdamW(Adam):
    """AdamW is Adam with decoupled weight decay: each step shrinks the weights directly, and then
    takes Adam's step. The decay does not enter the averages of the gradients.

        w ← (1 − lr·weight_decay)·w
        m ← β₁·m + (1 − β₁)·g
        v ← β₂·v + (1 − β₂)·g²
        m̂ = m / (1 − β₁ᵗ)
        v̂ = v / (1 − β₂ᵗ)
        w ← w − lr·m̂ / (√v̂ + eps)
    """

    _LATER_OPTIONS: ClassVar[Mapping[str, Any]] = {"decoupled_weight_decay": True}

    def __init__(
        self,
        params: Params,
        lr: Scalar = 1e-3,
        betas: tuple[Scalar, Scalar] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        super().__init__(
            params,
            lr=lr,
            betas=betas,
            eps=eps,
            weight_decay=weight_decay,
            amsgrad=amsgrad,
            maximize=maximize,
            foreach=foreach,
            capturable=capturable,
            differentiable=differentiable,
            fused=fused,
            decoupled_weight_decay=True,
        )

    def _loaded_options(self, saved: Mapping[str, object], where: str) -> Group:
        # As in torch, state that Adam saved does not turn this into Adam.
        return super()._loaded_options({**saved, "decoupled_weight_decay": True}, where)


@Record(
    OPTIMIZERS,
    algorithms.NADAM,
    arguments={
        "betas[0]": Role.BETA1,
        "betas[1]": Role.BETA2,
        "eps": Role.EPSILON,
        "momentum_decay": Role.MOMENTUM_DECAY,
        "decoupled_weight_decay": Role.DECOUPLED,
    },
    slots={"exp_avg": Slot.FIRST_MOMENT, "exp_avg_sq": Slot.SECOND_MOMENT},
)
class NAdam(Optimizer):
    """NAdam is Adam with Nesterov momentum. The momentum coefficient μₜ warms up from about half of
    β₁ towards β₁.

        μₜ = β₁·(1 − 0.96^(t·momentum_decay) / 2)
    """

    _LATER_OPTIONS: ClassVar[Mapping[str, Any]] = {"decoupled_weight_decay": False}
    _COUNTERS: ClassVar[Mapping[str, float]] = {"step": 0.0, "mu_product": 1.0}

    def __init__(
        self,
        params: Params,
        lr: Scalar = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum_decay: float = 4e-3,
        decoupled_weight_decay: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        non_negative(lr=lr, eps=eps, weight_decay=weight_decay, momentum_decay=momentum_decay)
        betas = _valid_betas(betas)
        defaults = dict(
            lr=lr,
            betas=betas,
            eps=eps,
            weight_decay=weight_decay,
            momentum_decay=momentum_decay,
            decoupled_weight_decay=decoupled_weight_decay,
            foreach=foreach,
            maximize=maximize,
            capturable=capturable,
            differentiable=differentiable,
        )
        super().__init__(params, defaults)

    def _slots(self, group: Group) -> Mapping[str, float]:
        return {"exp_avg": 0, "exp_avg_sq": 0}

    def _advance(self, group: Group, counters: Mapping[str, float], dtype: DType) -> Entry:
        t = counters["step"] + 1
        mu = nadam.momentum_at(
            pair("betas", group["betas"])[0], number("momentum_decay", group["momentum_decay"]), t
        )
        return {"step": t, "mu_product": counters["mu_product"] * mu}

    def _rule(self, group: Group, counts: Counts) -> Step:
        (decay,) = numbers(group, "momentum_decay")
        return nadam.nadam(
            **_moments(group),
            momentum_decay=decay,
            mu_product=counts.after["mu_product"],
            t=counts.after["step"],
        )


@Record(
    OPTIMIZERS,
    algorithms.RADAM,
    arguments={
        "betas[0]": Role.BETA1,
        "betas[1]": Role.BETA2,
        "eps": Role.EPSILON,
        "decoupled_weight_decay": Role.DECOUPLED,
    },
    slots={"exp_avg": Slot.FIRST_MOMENT, "exp_avg_sq": Slot.SECOND_MOMENT},
    traits=Traits(epsilon=Epsilon.BEFORE_THE_CORRECTION),
)
class RAdam(Optimizer):
    """Rectified Adam takes plain momentum steps until it has seen enough gradients to estimate
    their variance. It then takes Adam's steps, scaled by a factor that rises towards 1, which acts
    as a built-in warm-up.
    """

    _LATER_OPTIONS: ClassVar[Mapping[str, Any]] = {"decoupled_weight_decay": False}

    def __init__(
        self,
        params: Params,
        lr: Scalar = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        decoupled_weight_decay: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        non_negative(lr=lr, eps=eps, weight_decay=weight_decay)
        betas = _valid_betas(betas)
        defaults = dict(
            lr=lr,
            betas=betas,
            eps=eps,
            weight_decay=weight_decay,
            decoupled_weight_decay=decoupled_weight_decay,
            foreach=foreach,
            maximize=maximize,
            capturable=capturable,
            differentiable=differentiable,
        )
        super().__init__(params, defaults)

    def _slots(self, group: Group) -> Mapping[str, float]:
        return {"exp_avg": 0, "exp_avg_sq": 0}

    def _rule(self, group: Group, counts: Counts) -> Step:
        return radam.radam(**_moments(group), t=counts.after["step"])


@Record(
    OPTIMIZERS,
    algorithms.ADAMAX,
    arguments={"betas[0]": Role.BETA1, "betas[1]": Role.BETA2, "eps": Role.EPSILON},
    slots={"exp_avg": Slot.FIRST_MOMENT, "exp_inf": Slot.SECOND_MOMENT},
    traits=Traits(epsilon=Epsilon.IN_THE_GRADIENT),
)
class Adamax(Optimizer):
    """Adamax is a variant of Adam that divides by a decaying maximum of the gradients' magnitudes
    (the infinity norm), instead of the root of their average square.

    It adds ``eps`` inside the maximum. TensorFlow adds it afterwards.
    """

    def __init__(
        self,
        params: Params,
        lr: Scalar = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        capturable: bool = False,
    ) -> None:
        non_negative(lr=lr, eps=eps, weight_decay=weight_decay)
        betas = _valid_betas(betas)
        defaults = dict(
            lr=lr,
            betas=betas,
            eps=eps,
            weight_decay=weight_decay,
            foreach=foreach,
            maximize=maximize,
            differentiable=differentiable,
            capturable=capturable,
        )
        super().__init__(params, defaults)

    def _slots(self, group: Group) -> Mapping[str, float]:
        return {"exp_avg": 0, "exp_inf": 0}

    def _rule(self, group: Group, counts: Counts) -> Step:
        h = _moments(group)
        power = adam.powers(h["beta1"], h["beta2"], counts.after["step"])["beta1_power"]
        return adamax.floored_adamax(**h, beta1_power=power)


@Record(
    OPTIMIZERS,
    Algorithm("SparseAdam", family="Adam"),
    arguments={"betas[0]": Role.BETA1, "betas[1]": Role.BETA2, "eps": Role.EPSILON},
    slots={"exp_avg": Slot.FIRST_MOMENT, "exp_avg_sq": Slot.SECOND_MOMENT},
    traits=Traits(epsilon=Epsilon.BEFORE_THE_CORRECTION),
    takes=Takes(dense=False, sparse=True),
)
class SparseAdam(Optimizer):
    """SparseAdam is Adam for sparse gradients, such as those of an embedding table. It updates only
    the rows that a gradient has, in the weights and in both averages.

        m ← β₁·m + (1 − β₁)·g
        v ← β₂·v + (1 − β₂)·g²
        α = lr·√(1 − β₂ᵗ) / (1 − β₁ᵗ)
        w ← w − α·m / (√v + eps)

    It adds ``eps`` before the bias correction, like TensorFlow's Adam and unlike torch's.
    """

    def __init__(
        self,
        params: Params,
        lr: Scalar = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        maximize: bool = False,
    ) -> None:
        positive(lr=lr, eps=eps)
        betas = _valid_betas(betas)
        defaults = dict(lr=lr, betas=betas, eps=eps, maximize=maximize)
        super().__init__(params, defaults)

    def _slots(self, group: Group) -> Mapping[str, float]:
        return {"exp_avg": 0, "exp_avg_sq": 0}

    def _stored(self, counters: Mapping[str, float], dtype: DType) -> Entry:
        return super()._stored(counters, np.dtype(np.int64))

    def _sparse(
        self, group: Group, grad: IndexedSlices, name: str, w: Array, w_name: str
    ) -> Gradient:
        return sparse.summed(grad, name, w, w_name)

    def _rule(self, group: Group, counts: Counts) -> Step:
        h = _moments(group)
        return adam.epsilon_hat_adam(
            **h, **adam.powers(h["beta1"], h["beta2"], counts.after["step"])
        )
