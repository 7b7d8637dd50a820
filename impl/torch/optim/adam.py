"""``torch.optim.Adam``, ``AdamW`` and ``NAdam``."""

from collections.abc import Mapping
from typing import Any, ClassVar

from impl.arguments import Scalar, non_negative, number, require
from impl.engine import Step
from impl.rules import adam
from impl.torch.optim.groups import Group, Params, defaults_from, numbers
from impl.torch.optim.optimizer import Optimizer


def _betas(betas: Any) -> tuple[float, float]:
    try:
        first, second = betas
    except (TypeError, ValueError):
        raise ValueError(f"betas must be a pair of numbers, but is {betas!r}") from None
    return number("betas[0]", first), number("betas[1]", second)


def _valid_betas(betas: Any) -> tuple[float, float]:
    beta1, beta2 = _betas(betas)
    require(0 <= beta1 < 1 and 0 <= beta2 < 1, "betas", betas, "at least 0 and less than 1")
    return beta1, beta2


def _moments(group: Group) -> dict[str, float]:
    lr, epsilon = numbers(group, "lr", "eps")
    beta1, beta2 = _betas(group["betas"])
    # torch takes any other values that are set in a group, and fails on these halfway through.
    require(beta1 != 1 and not beta2 > 1, "betas", group["betas"], "less than 1")
    return dict(lr=lr, beta1=beta1, beta2=beta2, epsilon=epsilon)


class Adam(Optimizer):
    """w ← w − lr·m̂ / (√v̂ + eps), with the averages m and v corrected for their bias.

    ``weight_decay`` is added to the gradient, where Keras's is decoupled. TensorFlow and Keras add
    epsilon before they correct v, so theirs weighs more early on. See `impl.rules.adam`.
    """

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
        super().__init__(params, defaults_from(locals()))

    def _slots(self, group: Group) -> Mapping[str, float]:
        return {"exp_avg": 0, "exp_avg_sq": 0} | ({"max_exp_avg_sq": 0} if group["amsgrad"] else {})

    def _rule(self, group: Group, counters: Mapping[str, float], first: bool) -> Step:
        rule = adam.amsgrad if group["amsgrad"] else adam.adam
        return rule(**_moments(group), t=counters["step"])


class AdamW(Adam):
    """`Adam` after w ← (1 − lr·weight_decay)·w."""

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
        super().__init__(params, **defaults_from(locals()), decoupled_weight_decay=True)

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        super().load_state_dict(state_dict)
        # As in torch, state that Adam saved does not turn this into Adam.
        for group in self.param_groups:
            group["decoupled_weight_decay"] = True


class NAdam(Optimizer):
    """Adam with Nesterov momentum that warms up. `impl.rules.adam.nadam` has the equation."""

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
        super().__init__(params, defaults_from(locals()))

    def _slots(self, group: Group) -> Mapping[str, float]:
        return {"exp_avg": 0, "exp_avg_sq": 0}

    def _advance(self, group: Group, counters: dict[str, float]) -> dict[str, float]:
        t = counters["step"] + 1
        mu = adam.nadam_momentum(
            _betas(group["betas"])[0], number("momentum_decay", group["momentum_decay"]), t
        )
        return {"step": t, "mu_product": counters["mu_product"] * mu}

    def _rule(self, group: Group, counters: Mapping[str, float], first: bool) -> Step:
        (decay,) = numbers(group, "momentum_decay")
        return adam.nadam(
            **_moments(group),
            momentum_decay=decay,
            mu_product=counters["mu_product"],
            t=counters["step"],
        )
