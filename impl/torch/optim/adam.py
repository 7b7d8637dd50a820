"""torch's Adam and its relatives."""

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
    """w ← w − lr·m̂ / (√v̂ + eps), with the averages m and v corrected for their bias.

    ``weight_decay`` is added to the gradient, where Keras's is decoupled. TensorFlow and Keras add
    epsilon before they correct v, so theirs weighs more early on. See `impl.rules.adam`.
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
    """`Adam` after w ← (1 − lr·weight_decay)·w."""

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
    """Adam with Nesterov momentum that warms up. `impl.rules.nadam.nadam` has the equation."""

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
    """Adam that takes plain momentum steps until its variance is worth trusting."""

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
    """Adam with the infinity norm. eps is inside the maximum, where TensorFlow adds it after."""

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
    """Adam on a sparse gradient's rows alone. Its eps is TensorFlow's, not that of `Adam`."""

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
