"""TensorFlow Java's ten optimizers: its names and defaults for the ops that it calls.

Its bugs are not reproduced. Its Adam and Adamax may advance the powers of beta before the update,
its AdaGradDA advances the step twice, and its Nadam never advances it. Here steps count from 1. One
of its AdaDelta constructors ignores the documented default of epsilon, which is used here.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping

import numpy as np

from impl.arguments import flag, non_negative, non_positive, number, positive
from impl.engine import Step
from impl.optimizer.base import Progress
from impl.optimizer.paired import Varying
from impl.optimizer.state import Counters
from impl.optimizer.ungrouped import Counts, SharedCounter
from impl.records import Epsilon, Record, Role, Slot, Traits, algorithms
from impl.rules import adagrad, adam, adamax, descent, nadam, proximal, rmsprop
from impl.rules.ftrl import ftrl
from impl.tfjava.dialect import OPTIMIZERS
from impl.tfjava.optimizer import Hyper, Optimizer, step_number
from impl.tfjava.powers import RunningPowers


@Record(OPTIMIZERS, algorithms.SGD)
class GradientDescent(Optimizer):
    """Plain gradient descent, which subtracts the gradient times the learning rate."""

    def __init__(self, learning_rate: float = 0.01, *, name: str | None = None) -> None:
        super().__init__(name, {}, learning_rate=learning_rate)

    def get_optimizer_name(self) -> str:
        return "GradientDescent"

    def _step(self, h: Hyper, counts: Counts) -> Step:
        return descent.gradient_descent(lr=h["learning_rate"])


@Record(
    OPTIMIZERS,
    algorithms.MOMENTUM,
    arguments={"momentum": Role.MOMENTUM, "use_nesterov": Role.NESTEROV},
    slots={"momentum": Slot.VELOCITY},
)
class Momentum(Optimizer):
    """Gradient descent with momentum. As in torch, the learning rate is applied after the momentum.

        b ← momentum·b + g
        w ← w − lr·b

    Here b is the slot ``momentum``. This is the step of ``ResourceApplyMomentum``.
    """

    def __init__(
        self,
        learning_rate: float = 0.01,
        momentum: float = 0.0,
        use_nesterov: bool = False,
        *,
        name: str | None = None,
    ) -> None:
        super().__init__(name, {}, learning_rate=learning_rate, momentum=momentum)
        self.use_nesterov = flag("use_nesterov", use_nesterov)

    def get_optimizer_name(self) -> str:
        return "Momentum"

    def _slots(self) -> Mapping[str, float]:
        return {"momentum": 0}

    def _step(self, h: Hyper, counts: Counts) -> Step:
        rule = descent.nesterov if self.use_nesterov else descent.heavy_ball
        return rule(lr=h["learning_rate"], momentum=h["momentum"])


@Record(
    OPTIMIZERS,
    algorithms.ADADELTA,
    arguments={"rho": Role.RHO, "epsilon": Role.EPSILON},
    slots={"accum": Slot.SECOND_MOMENT, "accum_update": Slot.SQUARED_UPDATES},
)
class AdaDelta(Optimizer):
    """Adadelta, which scales each gradient by the ratio of recent update sizes to recent gradient
    sizes."""

    def __init__(
        self,
        learning_rate: float = 0.001,
        rho: float = 0.95,
        epsilon: float = 1e-7,
        *,
        name: str | None = None,
    ) -> None:
        super().__init__(name, {}, learning_rate=learning_rate, rho=rho, epsilon=epsilon)

    def get_optimizer_name(self) -> str:
        return "Adadelta"

    def _slots(self) -> Mapping[str, float]:
        return {"accum": 0, "accum_update": 0}

    def _step(self, h: Hyper, counts: Counts) -> Step:
        return adagrad.adadelta(lr=h["learning_rate"], rho=h["rho"], epsilon=h["epsilon"])


@Record(
    OPTIMIZERS,
    algorithms.ADAGRAD,
    arguments={"initial_accumulator_value": Role.INITIAL_ACCUMULATOR},
    slots={"accumulator": Slot.SECOND_MOMENT},
)
class AdaGrad(Optimizer):
    """Adagrad, which divides each gradient by the square root of the sum of its past squares. Like
    ``ResourceApplyAdagrad``, it has no epsilon.

        n ← n + g²
        w ← w − lr·g / √n
    """

    def __init__(
        self,
        learning_rate: float = 0.001,
        initial_accumulator_value: float = 0.01,
        *,
        name: str | None = None,
    ) -> None:
        non_negative(initial_accumulator_value=initial_accumulator_value)
        super().__init__(
            name,
            {"initial_accumulator_value": initial_accumulator_value},
            learning_rate=learning_rate,
        )

    def get_optimizer_name(self) -> str:
        return "Adagrad"

    def _slots(self) -> Mapping[str, float]:
        return {"accumulator": self._first_accumulator()}

    def _step(self, h: Hyper, counts: Counts) -> Step:
        return adagrad.adagrad(lr=h["learning_rate"])


@Record(
    OPTIMIZERS,
    algorithms.DUAL_AVERAGING,
    arguments={
        "initial_accumulator_value": Role.INITIAL_ACCUMULATOR,
        "l1_strength": Role.L1,
        "l2_strength": Role.L2,
    },
    slots={"gradient_squared_accumulator": Slot.SECOND_MOMENT},
)
class AdaGradDA(Optimizer):
    """Adagrad with dual averaging, for sparse linear models. It computes the weights from the sum s
    of all past gradients and the sum n of their squares.

        x = sign(s)·max(|s| − t·l1, 0)
        w ← −lr·x / (t·lr·l2 + √n)
    """

    def __init__(
        self,
        learning_rate: float = 0.001,
        initial_accumulator_value: float = 0.1,
        l1_strength: float = 0.0,
        l2_strength: float = 0.0,
        *,
        name: str | None = None,
    ) -> None:
        penalties = dict(l1_strength=l1_strength, l2_strength=l2_strength)
        positive(initial_accumulator_value=initial_accumulator_value)
        non_negative(**penalties)
        fixed = {"initial_accumulator_value": initial_accumulator_value}
        super().__init__(name, fixed, learning_rate=learning_rate, **penalties)

    def get_optimizer_name(self) -> str:
        return "adagrad-da"

    def _slots(self) -> Mapping[str, float]:
        return {
            "gradient_accumulator": 0,
            "gradient_squared_accumulator": self._first_accumulator(),
        }

    def _step(self, h: Hyper, counts: Counts) -> Step:
        return proximal.dual_averaging(
            lr=h["learning_rate"], l1=h["l1_strength"], l2=h["l2_strength"], t=step_number(counts)
        )


class _WithPowers(Optimizer):
    _STRUCTURE = Optimizer._STRUCTURE | {"_powers"}
    _powers: RunningPowers
    beta_one: float
    beta_two: float

    def _varying(self) -> Varying:
        t, varying = self._counters["iterations"].item() + 1, super()._varying()
        varying["beta_one_power"] = self._powers.at(number("beta_one", self.beta_one), t)
        varying["beta_two_power"] = self._powers.at(number("beta_two", self.beta_two), t)
        return varying


def _moments(h: Hyper) -> dict[str, float]:
    return {
        "lr": h["learning_rate"],
        "beta1": h["beta_one"],
        "beta2": h["beta_two"],
        "epsilon": h["epsilon"],
    }


@Record(
    OPTIMIZERS,
    algorithms.ADAM,
    arguments={"beta_one": Role.BETA1, "beta_two": Role.BETA2, "epsilon": Role.EPSILON},
    slots={"m": Slot.FIRST_MOMENT, "v": Slot.SECOND_MOMENT},
    traits=Traits(epsilon=Epsilon.BEFORE_THE_CORRECTION),
)
class Adam(_WithPowers):
    """Adam, which divides a moving average m of the gradient by the square root of a moving average
    v of its square. Unlike in torch, epsilon is added before the bias correction.

        a = lr·√(1 − beta_twoᵗ) / (1 − beta_oneᵗ)
        w ← w − a·m / (√v + epsilon)
    """

    def __init__(
        self,
        learning_rate: float = 0.001,
        beta_one: float = 0.9,
        beta_two: float = 0.999,
        epsilon: float = 1e-8,
        *,
        name: str | None = None,
    ) -> None:
        betas = dict(beta_one=beta_one, beta_two=beta_two)
        super().__init__(name, {}, learning_rate=learning_rate, epsilon=epsilon, **betas)
        self._powers = RunningPowers()

    def get_optimizer_name(self) -> str:
        return "Adam"

    def _slots(self) -> Mapping[str, float]:
        return {"m": 0, "v": 0}

    def _step(self, h: Hyper, counts: Counts) -> Step:
        return adam.epsilon_hat_adam(
            **_moments(h), beta1_power=h["beta_one_power"], beta2_power=h["beta_two_power"]
        )


@Record(
    OPTIMIZERS,
    algorithms.ADAMAX,
    arguments={"beta_one": Role.BETA1, "beta_two": Role.BETA2, "epsilon": Role.EPSILON},
    slots={"m": Slot.FIRST_MOMENT, "v": Slot.SECOND_MOMENT},
    traits=Traits(epsilon=Epsilon.IN_THE_DIVISOR),
)
class Adamax(_WithPowers):
    """Adamax: Adam that divides by a decaying maximum of the gradient's magnitude. Epsilon is added
    after the maximum, whereas torch adds it inside."""

    def __init__(
        self,
        learning_rate: float = 0.001,
        beta_one: float = 0.9,
        beta_two: float = 0.999,
        epsilon: float = 1e-7,
        *,
        name: str | None = None,
    ) -> None:
        betas = dict(beta_one=beta_one, beta_two=beta_two)
        super().__init__(name, {}, learning_rate=learning_rate, epsilon=epsilon, **betas)
        self._powers = RunningPowers()

    def get_optimizer_name(self) -> str:
        return "Adamax"

    def _slots(self) -> Mapping[str, float]:
        return {"m": 0, "v": 0}

    def _step(self, h: Hyper, counts: Counts) -> Step:
        return adamax.adamax(**_moments(h), beta1_power=h["beta_one_power"])


@Record(
    OPTIMIZERS,
    algorithms.NADAM,
    arguments={"beta_one": Role.BETA1, "beta_two": Role.BETA2, "epsilon": Role.EPSILON},
    slots={"m": Slot.FIRST_MOMENT, "v": Slot.SECOND_MOMENT},
    traits=Traits(momentum_decay=0.004),
)
class Nadam(Optimizer):
    """Adam with Nesterov momentum, whose coefficient μₜ rises towards ``beta_one``. It is torch's
    ``NAdam`` with ``momentum_decay=0.004``, but computes its scalars in float32.

        μₜ = beta_one·(1 − 0.96^(0.004·t) / 2)

    The slot ``momentum`` is not used, and stays at 1.
    """

    _DECAY = 0.004
    #: The product of the momenta of the steps so far.
    mu_product = SharedCounter()

    def __init__(
        self,
        learning_rate: float = 0.001,
        beta_one: float = 0.9,
        beta_two: float = 0.999,
        epsilon: float = 1e-8,
        *,
        name: str | None = None,
    ) -> None:
        betas = dict(beta_one=beta_one, beta_two=beta_two)
        super().__init__(name, {}, learning_rate=learning_rate, epsilon=epsilon, **betas)

    def get_optimizer_name(self) -> str:
        return "Nadam"

    def _slots(self) -> Mapping[str, float]:
        return {"m": 0, "v": 0, "momentum": 1}

    def _used_slots(self) -> Collection[str]:
        return "m", "v"

    def _first_counters(self) -> Counters:
        return super()._first_counters() | {"mu_product": np.array(1.0)}

    def _set_progress(self, progress: Progress) -> None:
        beta1 = self._hyper()["beta_one"]
        self.mu_product = nadam.product_after(beta1, self._DECAY, progress.steps or 0)

    def _momenta(self, h: Hyper, counts: Counts) -> dict[str, float]:
        return nadam.float32_momenta(
            h["beta_one"], self._DECAY, step_number(counts), counts["mu_product"]
        )

    def _step(self, h: Hyper, counts: Counts) -> Step:
        return nadam.float32_nadam(**_moments(h), **self._momenta(h, counts), t=step_number(counts))

    def _advanced(self, h: Hyper, counts: Counts) -> dict[str, float]:
        return super()._advanced(h, counts) | {"mu_product": self._momenta(h, counts)["mu_product"]}


@Record(
    OPTIMIZERS,
    algorithms.FTRL,
    arguments={
        "learning_rate_power": Role.RATE_POWER,
        "initial_accumulator_value": Role.INITIAL_ACCUMULATOR,
        "l1_strength": Role.L1,
        "l2_strength": Role.L2,
        "l2_shrinkage_regularization_strength": Role.L2_SHRINKAGE,
    },
    slots={"gradient_accumulator": Slot.SECOND_MOMENT},
)
class Ftrl(Optimizer):
    """FTRL-Proximal (follow the regularized leader), for large sparse models. Its L1 penalty sets
    small weights to exactly 0."""

    def __init__(
        self,
        learning_rate: float = 0.001,
        learning_rate_power: float = -0.5,
        initial_accumulator_value: float = 0.1,
        l1_strength: float = 0.0,
        l2_strength: float = 0.0,
        l2_shrinkage_regularization_strength: float = 0.0,
        *,
        name: str | None = None,
    ) -> None:
        penalties = dict(
            l1_strength=l1_strength,
            l2_strength=l2_strength,
            l2_shrinkage_regularization_strength=l2_shrinkage_regularization_strength,
        )
        non_negative(initial_accumulator_value=initial_accumulator_value, **penalties)
        non_positive(learning_rate_power=learning_rate_power)
        super().__init__(
            name,
            {"initial_accumulator_value": initial_accumulator_value},
            learning_rate=learning_rate,
            learning_rate_power=learning_rate_power,
            **penalties,
        )

    def get_optimizer_name(self) -> str:
        return "Ftrl"

    def _slots(self) -> Mapping[str, float]:
        return {"gradient_accumulator": self._first_accumulator(), "linear_accumulator": 0}

    def _step(self, h: Hyper, counts: Counts) -> Step:
        return ftrl(h["learning_rate_power"], shrinkage=True)(
            lr=h["learning_rate"],
            l1=h["l1_strength"],
            l2=h["l2_strength"],
            l2_shrinkage=h["l2_shrinkage_regularization_strength"],
            lr_power=h["learning_rate_power"],
        )


@Record(
    OPTIMIZERS,
    algorithms.RMSPROP,
    arguments={
        "decay": Role.RHO,
        "momentum": Role.MOMENTUM,
        "epsilon": Role.EPSILON,
        "centered": Role.CENTERED,
    },
    slots={"rms": Slot.SECOND_MOMENT, "momentum": Slot.VELOCITY, "mg": Slot.FIRST_MOMENT},
    traits=Traits(
        epsilon=Epsilon.INSIDE_THE_ROOT, rate_inside_velocity=True, second_moment_start=1.0
    ),
)
class RMSProp(Optimizer):
    """RMSprop, which divides each gradient by its recent root mean square. The slot ``rms`` starts
    at 1, whereas Keras's and torch's start at 0.

        rms ← decay·rms + (1 − decay)·g²
        b ← momentum·b + lr·g / √(rms + epsilon)
        w ← w − b

    With ``centered``, the square of the gradient's moving average is subtracted under the root.
    """

    def __init__(
        self,
        learning_rate: float = 0.001,
        decay: float = 0.9,
        momentum: float = 0.0,
        epsilon: float = 1e-10,
        centered: bool = False,
        *,
        name: str | None = None,
    ) -> None:
        super().__init__(
            name,
            {"centered": flag("centered", centered)},
            learning_rate=learning_rate,
            decay=decay,
            momentum=momentum,
            epsilon=epsilon,
        )

    @property
    def centered(self) -> bool:
        return bool(self._fixed["centered"])

    def _slots(self) -> Mapping[str, float]:
        return {"rms": 1, "momentum": 0, "mg": 0} if self.centered else {"rms": 1, "momentum": 0}

    def get_optimizer_name(self) -> str:
        return "RMSProp"

    def _step(self, h: Hyper, counts: Counts) -> Step:
        rule = rmsprop.centered_inside if self.centered else rmsprop.inside
        return rule(
            lr=h["learning_rate"], rho=h["decay"], momentum=h["momentum"], epsilon=h["epsilon"]
        )
