"""Paddle's Adam and its relatives.

They have no step counter. Each keeps the powers of β as running products in the parameter's dtype.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import ClassVar

import numpy as np

from impl.arguments import non_negative, number, require
from impl.engine import Step
from impl.engine.ops import X
from impl.operands import Array, DType, Gradient, IndexedSlices, Variable
from impl.optimizer.base import Progress, steps_to
from impl.optimizer.grouped import Counts
from impl.optimizer.groups import Group, numbers
from impl.optimizer.state import Entry
from impl.paddle.dialect import OPTIMIZERS
from impl.paddle.optimizer.groups import Clip, Parameters, Penalty
from impl.paddle.optimizer.lr import LRScheduler
from impl.paddle.optimizer.optimizer import Optimizer, narrowed
from impl.records import Decay, Epsilon, Record, Role, Slot, Takes, Traits, algorithms
from impl.rules import adam, adamax, lamb, modifiers, nadam, radam
from impl.symbols import typed

_MOMENTS = ("beta1", "beta2", "epsilon")
_BETA_OF = {"beta1_pow_acc": "beta1", "beta2_pow_acc": "beta2"}


def _check_moments(beta1: float, beta2: float, epsilon: float, rate: object = 0.0) -> None:
    for name, beta in (("beta1", beta1), ("beta2", beta2)):
        require(0 <= number(name, beta) < 1, name, beta, "at least 0 and less than 1")
    non_negative(epsilon=epsilon, learning_rate=rate if isinstance(rate, float) else 0)


class _Moments(Optimizer):
    """The powers in the state are those of the next step."""

    _OWN = (*Optimizer._OWN, *_MOMENTS)
    _COUNTERS: ClassVar[Mapping[str, float]] = {"beta1_pow_acc": 1, "beta2_pow_acc": 1}
    _WIDE_SLOTS = True

    def _slots(self, group: Group) -> Mapping[str, float]:
        return {"moment1": 0, "moment2": 0}

    def _moments(self, group: Group) -> dict[str, float]:
        """β₁, β₂ and ε as the kernel sees them."""
        return narrowed(group, *_MOMENTS)

    def _factors(self, group: Group) -> Mapping[str, float]:
        """What a step multiplies the powers by."""
        return self._moments(group)

    def _first_counters(self, group: Group) -> Mapping[str, float]:
        return dict(zip(self._COUNTERS, numbers(group, "beta1", "beta2"), strict=False))

    def _advance(self, group: Group, counters: Mapping[str, float], dtype: DType) -> Entry:
        factors = self._factors(group)
        return {key: dtype.type(factors[_BETA_OF[key]]) * x for key, x in counters.items()}

    def _hyper(self, group: Group, counts: Counts) -> dict[str, float]:
        powers = {f"{_BETA_OF[key]}_power": x for key, x in counts.before.items()}
        return dict(self._moments(group), lr=self._lr(group), **powers)

    def _progress(self, position: int) -> Progress:
        """From the power of the larger β, which is the last to underflow."""
        entry = self.state.get(self._parameters()[position])
        if not entry:
            return Progress(0)
        group = self.param_groups[self._group_at(position)]
        counter = max(self._COUNTERS, key=lambda name: group[_BETA_OF[name]])
        return Progress(steps_to(entry[counter], group[_BETA_OF[counter]]) - 1)

    def _counters_at(self, group: Group, progress: Progress) -> Mapping[str, float | None]:
        ahead = (progress.steps or 0) + 1
        return {counter: group[beta] ** ahead for counter, beta in _BETA_OF.items()}


@Record(
    OPTIMIZERS,
    algorithms.ADAM,
    arguments={
        "beta1": Role.BETA1,
        "beta2": Role.BETA2,
        "epsilon": Role.EPSILON,
        "amsgrad": Role.AMSGRAD,
    },
    slots={
        "moment1": Slot.FIRST_MOMENT,
        "moment2": Slot.SECOND_MOMENT,
        "moment2_max": Slot.LARGEST_SECOND_MOMENT,
    },
    takes=Takes(sparse=True, half_precision=False),
)
class Adam(_Moments):
    """Adam steps along a running average of the gradients, divided by the root of a running average
    of their squares. Both averages start at 0, and are corrected for that bias.

        m ← β₁·m + (1 − β₁)·g
        v ← β₂·v + (1 − β₂)·g²
        m̂ = m / (1 − β₁ᵗ)
        v̂ = v / (1 − β₂ᵗ)
        w ← w − lr·m̂ / (√v̂ + epsilon)

    As in torch, epsilon is added after the bias correction, and ``weight_decay`` is added to the
    gradient. Keras adds epsilon before the correction, and decays the weights directly.

    A sparse gradient takes the same step as its dense form. With ``lazy_mode``, it updates only its
    own rows. Paddle's sparse kernel has two bugs in its bias correction, which are not reproduced
    here.
    """

    _OWN = (*_Moments._OWN, "lazy_mode")

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        parameters: Parameters = None,
        weight_decay: Penalty = None,
        grad_clip: Clip = None,
        lazy_mode: bool = False,
        multi_precision: bool = False,
        use_multi_tensor: bool = False,
        amsgrad: bool = False,
        name: str | None = None,
    ) -> None:
        _check_moments(beta1, beta2, epsilon)
        defaults = dict(
            learning_rate=learning_rate,
            beta1=beta1,
            beta2=beta2,
            epsilon=epsilon,
            weight_decay=weight_decay,
            grad_clip=grad_clip,
            lazy_mode=lazy_mode,
            multi_precision=multi_precision,
            use_multi_tensor=use_multi_tensor,
            amsgrad=amsgrad,
            name=name,
        )
        super().__init__(parameters, defaults)

    def _slots(self, group: Group) -> Mapping[str, float]:
        if group["amsgrad"]:
            return {"moment1": 0, "moment2": 0, "moment2_max": 0}
        return super()._slots(group)

    def _moments(self, group: Group) -> dict[str, float]:
        beta1, beta2, epsilon = numbers(group, *_MOMENTS)
        return {"beta1": beta1, "beta2": beta2, "epsilon": epsilon}

    def _lazy(self, group: Group) -> bool:
        return bool(group["lazy_mode"])

    def _sparse(
        self, group: Group, grad: IndexedSlices, name: str, w: Array, w_name: str
    ) -> Gradient:
        if self.regularization and not group["grouped"]:
            raise RuntimeError(f"{name} is sparse, which Paddle does not allow with weight_decay")
        return super()._sparse(group, grad, name, w, w_name)

    def _rule(self, group: Group, counts: Counts) -> Step:
        rule = adam.running_amsgrad if group["amsgrad"] else adam.running_adam
        return rule(**self._hyper(group, counts))


@Record(
    OPTIMIZERS,
    algorithms.ADAMW,
    arguments={
        "beta1": Role.BETA1,
        "beta2": Role.BETA2,
        "epsilon": Role.EPSILON,
        "use_lowprecision_moment": Role.HINT,
        "lr_ratio": Role.HINT,
        "apply_decay_param_fun": Role.DECAY_FILTER,
        "amsgrad": Role.AMSGRAD,
    },
    slots={
        "moment1": Slot.FIRST_MOMENT,
        "moment2": Slot.SECOND_MOMENT,
        "moment2_max": Slot.LARGEST_SECOND_MOMENT,
    },
    traits=Traits(decay=Decay.DECOUPLED),
    takes=Takes(half_precision=False),
)
class AdamW(Adam):
    """AdamW is Adam with decoupled weight decay: each step shrinks the weights directly, and then
    takes Adam's step. The decay does not enter the averages of the gradients.

        w ← (1 − lr·weight_decay)·w
        m ← β₁·m + (1 − β₁)·g
        v ← β₂·v + (1 − β₂)·g²
        m̂ = m / (1 − β₁ᵗ)
        v̂ = v / (1 − β₂ᵗ)
        w ← w − lr·m̂ / (√v̂ + epsilon)

    If ``apply_decay_param_fun`` is given, only the parameters whose names it accepts decay. As in
    Paddle on a CPU, sparse gradients and ``lr_ratio`` are not supported. A group's
    ``learning_rate`` has the same effect as ``lr_ratio``.
    """

    _EXEMPTS = "apply_decay_param_fun"

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        parameters: Parameters = None,
        weight_decay: float = 0.01,
        use_lowprecision_moment: bool = False,
        lr_ratio: Callable[[Variable], float] | None = None,
        apply_decay_param_fun: Callable[[str], bool] | None = None,
        grad_clip: Clip = None,
        lazy_mode: bool = False,
        multi_precision: bool = False,
        amsgrad: bool = False,
        name: str | None = None,
    ) -> None:
        _check_moments(beta1, beta2, epsilon)
        if lr_ratio is not None:
            raise NotImplementedError("lr_ratio is not supported: Paddle lacks it on a CPU")
        defaults = dict(
            learning_rate=learning_rate,
            beta1=beta1,
            beta2=beta2,
            epsilon=epsilon,
            weight_decay=weight_decay,
            use_lowprecision_moment=use_lowprecision_moment,
            lr_ratio=lr_ratio,
            apply_decay_param_fun=apply_decay_param_fun,
            grad_clip=grad_clip,
            lazy_mode=lazy_mode,
            multi_precision=multi_precision,
            amsgrad=amsgrad,
            name=name,
        )
        Optimizer.__init__(self, parameters, defaults)

    def _exempt(self, group: Group, parameter: Variable) -> bool:
        return not group[self._EXEMPTS](parameter.name)

    def _name_filter(self) -> Callable[[str], bool] | None:
        decays = self._defaults[self._EXEMPTS]
        return None if decays is None else lambda name: not decays(name)

    def _decay(self, group: Group) -> Step:
        (decay,) = narrowed(group, "weight_decay").values()
        if group.get("exempt") or not decay:
            return ()
        return modifiers.decoupled_decay(lr=self._lr(group), decay=decay)

    def _sparse(
        self, group: Group, grad: IndexedSlices, name: str, w: Array, w_name: str
    ) -> Gradient:
        raise TypeError(f"{name} is sparse, and AdamW takes only dense gradients")


@Record(
    OPTIMIZERS,
    algorithms.ADAMAX,
    arguments={"beta1": Role.BETA1, "beta2": Role.BETA2, "epsilon": Role.EPSILON},
    slots={"moment": Slot.FIRST_MOMENT, "inf_norm": Slot.SECOND_MOMENT},
    traits=Traits(epsilon=Epsilon.IN_THE_NORM),
    takes=Takes(half_precision=False),
)
class Adamax(_Moments):
    """Adamax is a variant of Adam that divides by a decaying maximum u of the gradients' magnitudes
    (the infinity norm), instead of the root of their average square.

    Paddle adds epsilon to the decayed u, where it accumulates. torch adds it to |g|, and Keras adds
    it to u only when it divides.
    """

    _COUNTERS: ClassVar[Mapping[str, float]] = {"beta1_pow_acc": 1}

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        parameters: Parameters = None,
        weight_decay: Penalty = None,
        grad_clip: Clip = None,
        name: str | None = None,
    ) -> None:
        _check_moments(beta1, beta2, epsilon)
        defaults = dict(
            learning_rate=learning_rate,
            beta1=beta1,
            beta2=beta2,
            epsilon=epsilon,
            weight_decay=weight_decay,
            grad_clip=grad_clip,
            name=name,
        )
        super().__init__(parameters, defaults)

    def _slots(self, group: Group) -> Mapping[str, float]:
        return {"moment": 0, "inf_norm": 0}

    def _factors(self, group: Group) -> Mapping[str, float]:
        return {"beta1": numbers(group, "beta1")[0]}

    def _rule(self, group: Group, counts: Counts) -> Step:
        return adamax.creeping_adamax(**self._hyper(group, counts))


@Record(
    OPTIMIZERS,
    algorithms.LAMB,
    arguments={"beta1": Role.BETA1, "beta2": Role.BETA2, "epsilon": Role.EPSILON},
    slots={"moment1": Slot.FIRST_MOMENT, "moment2": Slot.SECOND_MOMENT},
    takes=Takes(sparse=True, half_precision=False),
    traits=Traits(
        conventions={
            "weight decay": "adds {lamb_weight_decay:g}·w to Adam's update before it rescales that"
        }
    ),
)
class Lamb(_Moments):
    """LAMB is an optimizer for large batches. It adds weight decay to Adam's update, and rescales
    the result so that each tensor moves by the learning rate times its own norm.

    A parameter that does not decay takes Adam's update without the rescaling, unless
    ``always_adapt`` is set. Keras rescales every parameter's update, and decays the weights
    beforehand.
    """

    _OWN = ("grad_clip", *_MOMENTS, "lamb_weight_decay", "exclude_from_weight_decay_fn")
    _EXEMPTS = "exclude_from_weight_decay_fn"

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        lamb_weight_decay: float = 0.01,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-6,
        parameters: Parameters = None,
        grad_clip: Clip = None,
        exclude_from_weight_decay_fn: Callable[[Variable], bool] | None = None,
        multi_precision: bool = False,
        always_adapt: bool = False,
        name: str | None = None,
    ) -> None:
        defaults = dict(
            learning_rate=learning_rate,
            lamb_weight_decay=lamb_weight_decay,
            beta1=beta1,
            beta2=beta2,
            epsilon=epsilon,
            grad_clip=grad_clip,
            exclude_from_weight_decay_fn=exclude_from_weight_decay_fn,
            multi_precision=multi_precision,
            always_adapt=always_adapt,
            name=name,
        )
        super().__init__(parameters, defaults)

    def _exempt(self, group: Group, parameter: Variable) -> bool:
        return bool(group[self._EXEMPTS](parameter))

    def _rule(self, group: Group, counts: Counts) -> Step:
        (decay,) = narrowed(group, "lamb_weight_decay").values()
        if group.get("exempt"):
            decay = 0.0
        adapts = float(decay > 0 or bool(group["always_adapt"]))
        return lamb.blended_lamb(**self._hyper(group, counts), decay=decay, adapts=adapts)


class _Lagging(_Moments):
    """The powers in the state are those of the last step."""

    _FULL_SIZE = True

    def _first_counters(self, group: Group) -> Mapping[str, float]:
        return self._COUNTERS


@Record(
    OPTIMIZERS,
    algorithms.NADAM,
    arguments={
        "beta1": Role.BETA1,
        "beta2": Role.BETA2,
        "epsilon": Role.EPSILON,
        "momentum_decay": Role.MOMENTUM_DECAY,
    },
    slots={"moment1": Slot.FIRST_MOMENT, "moment2": Slot.SECOND_MOMENT},
    takes=Takes(half_precision=False),
)
class NAdam(_Lagging):
    """NAdam is Adam with Nesterov momentum. The momentum coefficient μₜ warms up from about half of
    β₁ towards β₁.

        μₜ = β₁·(1 − (0.96ᵗ)^momentum_decay / 2)

    Paddle keeps 0.96ᵗ as a running product, which in float32 stops falling after about 2,500 steps.
    The momentum then stops warming up, whereas torch's continues towards β₁.
    """

    _OWN = (*_Moments._OWN, "momentum_decay")
    _COUNTERS: ClassVar[Mapping[str, float]] = {
        "momentum_decay_pow": 1,
        "beta2_pow": 1,
        "mu_product": 1,
    }

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.002,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        momentum_decay: float = 0.004,
        parameters: Parameters = None,
        weight_decay: Penalty = None,
        grad_clip: Clip = None,
        name: str | None = None,
    ) -> None:
        _check_moments(beta1, beta2, epsilon, learning_rate)
        non_negative(momentum_decay=momentum_decay)
        defaults = dict(
            learning_rate=learning_rate,
            beta1=beta1,
            beta2=beta2,
            epsilon=epsilon,
            momentum_decay=momentum_decay,
            weight_decay=weight_decay,
            grad_clip=grad_clip,
            name=name,
        )
        super().__init__(parameters, defaults)

    def _momentum(self, group: Group, base_power: float) -> X:
        return nadam.momentum_from(
            **narrowed(group, "beta1", "momentum_decay"), base_power=base_power
        )

    def _advance(self, group: Group, counters: Mapping[str, float], dtype: DType) -> Entry:
        base_power = dtype.type(nadam.BASE) * counters["momentum_decay_pow"]
        return {
            "momentum_decay_pow": base_power,
            "beta2_pow": dtype.type(self._moments(group)["beta2"]) * counters["beta2_pow"],
            "mu_product": counters["mu_product"] * self._momentum(group, typed(float, base_power)),
        }

    def _progress(self, position: int) -> Progress:
        entry = self.state.get(self._parameters()[position])
        if not entry:
            return Progress(0, 1.0)
        beta2 = self.param_groups[self._group_at(position)]["beta2"]
        return Progress(steps_to(entry["beta2_pow"], beta2), float(entry["mu_product"]))

    def _counters_at(self, group: Group, progress: Progress) -> Mapping[str, float | None]:
        steps = progress.steps or 0
        return {
            "momentum_decay_pow": nadam.BASE**steps,
            "beta2_pow": group["beta2"] ** steps,
            "mu_product": progress.momentum_product,
        }

    def _rule(self, group: Group, counts: Counts) -> Step:
        base_power = counts.after["momentum_decay_pow"]
        return nadam.running_nadam(
            **self._moments(group),
            lr=self._lr(group),
            beta2_power=counts.after["beta2_pow"],
            mu=self._momentum(group, base_power),
            mu_next=self._momentum(group, base_power * nadam.BASE),
            mu_product=counts.after["mu_product"],
        )


@Record(
    OPTIMIZERS,
    algorithms.RADAM,
    arguments={"beta1": Role.BETA1, "beta2": Role.BETA2, "epsilon": Role.EPSILON},
    slots={"moment1": Slot.FIRST_MOMENT, "moment2": Slot.SECOND_MOMENT},
    traits=Traits(epsilon=Epsilon.BEFORE_THE_CORRECTION),
    takes=Takes(half_precision=False),
)
class RAdam(_Lagging):
    """Rectified Adam takes plain momentum steps until it has seen enough gradients to estimate
    their variance. It then takes Adam's steps, scaled by a factor that rises towards 1, which acts
    as a built-in warm-up.
    """

    _COUNTERS: ClassVar[Mapping[str, float]] = {"beta1_pow": 1, "beta2_pow": 1, "rho": 1}

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        parameters: Parameters = None,
        weight_decay: Penalty = None,
        grad_clip: Clip = None,
        name: str | None = None,
    ) -> None:
        _check_moments(beta1, beta2, epsilon, learning_rate)
        defaults = dict(
            learning_rate=learning_rate,
            beta1=beta1,
            beta2=beta2,
            epsilon=epsilon,
            weight_decay=weight_decay,
            grad_clip=grad_clip,
            name=name,
        )
        super().__init__(parameters, defaults)

    def _advance(self, group: Group, counters: Mapping[str, float], dtype: DType) -> Entry:
        beta1, beta2, _ = map(dtype.type, self._moments(group).values())
        power = beta2 * counters["beta2_pow"]
        with np.errstate(all="ignore"):
            shortfall = radam.next_shortfall(counters["rho"], beta2, power)
        return {"beta1_pow": beta1 * counters["beta1_pow"], "beta2_pow": power, "rho": shortfall}

    def _rule(self, group: Group, counts: Counts) -> Step:
        hyper, now = self._moments(group), counts.after
        return radam.running_radam(
            **hyper,
            lr=self._lr(group),
            beta1_power=now["beta1_pow"],
            beta2_power=now["beta2_pow"],
            span=radam.longest_span(hyper["beta2"]) - 2 * now["rho"],
        )
