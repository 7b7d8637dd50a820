"""``tf.compat.v1.train``'s ten optimizers: its names and defaults for the ops that it calls."""

from __future__ import annotations

from collections.abc import Mapping
from math import isnan

import numpy as np

from impl.arguments import flag, non_negative, non_positive, number, positive
from impl.engine import Step, sparse
from impl.operands import Array, Gradient, IndexedSlices, Parameter
from impl.optimizer.base import Progress, steps_to
from impl.optimizer.paired import Varying
from impl.optimizer.state import Counters
from impl.optimizer.ungrouped import Counts, SharedCounter
from impl.records import Epsilon, Record, Role, Slot, Takes, Traits, algorithms
from impl.rules import adagrad, adam, descent, proximal, rmsprop
from impl.rules.ftrl import ftrl, with_beta
from impl.scalars import float_type
from impl.symbols import typed
from impl.tf.dialect import TRAIN
from impl.tf.train.optimizer import Hyper, Optimizer, Value, called


@Record(TRAIN, algorithms.SGD, takes=Takes(sparse=True))
class GradientDescentOptimizer(Optimizer):
    """Plain gradient descent, which subtracts the gradient times the learning rate."""

    def __init__(
        self, learning_rate: Value, use_locking: bool = False, name: str = "GradientDescent"
    ) -> None:
        super().__init__(use_locking, name, learning_rate=learning_rate)

    def _sparse(self, slices: IndexedSlices, name: str, w: Array, w_name: str) -> Gradient:
        return slices

    def _step(self, h: Hyper, sparse: bool) -> Step:
        return descent.gradient_descent(lr=h["learning_rate"])


@Record(
    TRAIN,
    algorithms.MOMENTUM,
    arguments={"momentum": Role.MOMENTUM, "use_nesterov": Role.NESTEROV},
    slots={"momentum": Slot.VELOCITY},
    takes=Takes(sparse=True),
)
class MomentumOptimizer(Optimizer):
    """Gradient descent with momentum. As in torch, the learning rate is applied after the momentum.
    A sparse gradient updates only its own rows.

        b ← momentum·b + g
        w ← w − lr·b
    """

    def __init__(
        self,
        learning_rate: Value,
        momentum: Value,
        use_locking: bool = False,
        name: str = "Momentum",
        use_nesterov: bool = False,
    ) -> None:
        fixed = {"use_nesterov": flag("use_nesterov", use_nesterov)}
        super().__init__(use_locking, name, fixed, learning_rate=learning_rate, momentum=momentum)

    def _slots(self) -> Mapping[str, float]:
        return {"momentum": 0}

    def _step(self, h: Hyper, sparse: bool) -> Step:
        rule = descent.nesterov if self._fixed["use_nesterov"] else descent.heavy_ball
        return rule(lr=h["learning_rate"], momentum=h["momentum"])


@Record(
    TRAIN,
    algorithms.ADAGRAD,
    arguments={"initial_accumulator_value": Role.INITIAL_ACCUMULATOR},
    slots={"accumulator": Slot.SECOND_MOMENT},
    takes=Takes(sparse=True),
)
class AdagradOptimizer(Optimizer):
    """Adagrad, which divides each gradient by the square root of the sum of its past squares. It
    has no epsilon, so that sum must start above 0.

        n ← n + g²
        w ← w − lr·g / √n
    """

    def __init__(
        self,
        learning_rate: Value,
        initial_accumulator_value: float = 0.1,
        use_locking: bool = False,
        name: str = "Adagrad",
    ) -> None:
        positive(initial_accumulator_value=initial_accumulator_value)
        fixed = {"initial_accumulator_value": initial_accumulator_value}
        super().__init__(use_locking, name, fixed, learning_rate=learning_rate)

    def _slots(self) -> Mapping[str, float]:
        return {"accumulator": self._fixed["initial_accumulator_value"]}

    def _step(self, h: Hyper, sparse: bool) -> Step:
        return adagrad.adagrad(lr=h["learning_rate"])


def _penalised(h: Hyper) -> Hyper:
    return dict(
        lr=h["learning_rate"],
        l1=h["l1_regularization_strength"],
        l2=h["l2_regularization_strength"],
    )


@Record(
    TRAIN,
    algorithms.DUAL_AVERAGING,
    arguments={
        "initial_gradient_squared_accumulator_value": Role.INITIAL_ACCUMULATOR,
        "l1_regularization_strength": Role.L1,
        "l2_regularization_strength": Role.L2,
    },
    slots={"gradient_squared_accumulator": Slot.SECOND_MOMENT},
    takes=Takes(sparse=True),
)
class AdagradDAOptimizer(Optimizer):
    """Adagrad with dual averaging, for sparse linear models. It computes the weights from the sums
    of all past gradients and of their squares.

    It reads the step from ``global_step``, so pass that to ``apply_gradients`` too, which advances
    it.
    """

    _FREE = Optimizer._FREE | {"_global_step"}

    def __init__(
        self,
        learning_rate: Value,
        global_step: Parameter,
        initial_gradient_squared_accumulator_value: float = 0.1,
        l1_regularization_strength: float = 0.0,
        l2_regularization_strength: float = 0.0,
        use_locking: bool = False,
        name: str = "AdagradDA",
    ) -> None:
        start = initial_gradient_squared_accumulator_value
        positive(initial_gradient_squared_accumulator_value=start)
        super().__init__(
            use_locking,
            name,
            {"initial_gradient_squared_accumulator_value": start},
            learning_rate=learning_rate,
            l1_regularization_strength=l1_regularization_strength,
            l2_regularization_strength=l2_regularization_strength,
        )
        self._global_step = global_step

    def _varying(self, hyper: Mapping[str, Value]) -> Varying:
        steps = np.float64(number("global_step", self._global_step))
        return super()._varying(hyper) | {"global_step": steps}

    def _slots(self) -> Mapping[str, float]:
        start = self._fixed["initial_gradient_squared_accumulator_value"]
        return {"gradient_accumulator": 0, "gradient_squared_accumulator": start}

    def _step(self, h: Hyper, sparse: bool) -> Step:
        return proximal.dual_averaging(**_penalised(h), t=h["global_step"] + 1)


@Record(
    TRAIN,
    algorithms.ADADELTA,
    arguments={"rho": Role.RHO, "epsilon": Role.EPSILON},
    slots={"accum": Slot.SECOND_MOMENT, "accum_update": Slot.SQUARED_UPDATES},
    takes=Takes(sparse=True),
)
class AdadeltaOptimizer(Optimizer):
    """Adadelta, which scales each gradient by the ratio of recent update sizes to recent gradient
    sizes. Its default learning rate is 0.001, whereas the paper and torch use 1."""

    def __init__(
        self,
        learning_rate: Value = 0.001,
        rho: Value = 0.95,
        epsilon: Value = 1e-8,
        use_locking: bool = False,
        name: str = "Adadelta",
    ) -> None:
        super().__init__(use_locking, name, learning_rate=learning_rate, rho=rho, epsilon=epsilon)

    def _slots(self) -> Mapping[str, float]:
        return {"accum": 0, "accum_update": 0}

    def _step(self, h: Hyper, sparse: bool) -> Step:
        return adagrad.adadelta(lr=h["learning_rate"], rho=h["rho"], epsilon=h["epsilon"])


def _first_powers(given: Mapping[str, Value]) -> Counters:
    powers = {}
    for name in ("beta1", "beta2"):
        beta = called(given[name])
        powers[f"{name}_power"] = np.array(number(name, beta), float_type(beta))
    return powers


@Record(
    TRAIN,
    algorithms.ADAM,
    arguments={
        "beta1": Role.BETA1,
        "beta2": Role.BETA2,
        "epsilon": Role.EPSILON,
        "use_own_namescope_for_non_slot_vars": Role.HINT,
    },
    slots={"m": Slot.FIRST_MOMENT, "v": Slot.SECOND_MOMENT},
    traits=Traits(epsilon=Epsilon.BEFORE_THE_CORRECTION),
    takes=Takes(sparse=True),
)
class AdamOptimizer(Optimizer):
    """Adam, which divides a moving average m of the gradient by the square root of a moving average
    v of its square. Unlike in torch, epsilon is added before the bias correction.

        a = lr·√(1 − beta2ᵗ) / (1 − beta1ᵗ)
        w ← w − a·m / (√v + epsilon)

    A sparse gradient counts as 0 in its other rows, so momentum keeps moving those rows.
    """

    #: For the next step. Running products, in the betas' own dtype, from the first step on.
    #: They are NaN while they wait for betas whose values only a step will be given.
    beta1_power = SharedCounter()
    beta2_power = SharedCounter()

    def __init__(
        self,
        learning_rate: Value = 0.001,
        beta1: Value = 0.9,
        beta2: Value = 0.999,
        epsilon: Value = 1e-8,
        use_locking: bool = False,
        name: str = "Adam",
        use_own_namescope_for_non_slot_vars: bool = False,
    ) -> None:
        super().__init__(
            use_locking,
            name,
            learning_rate=learning_rate,
            beta1=beta1,
            beta2=beta2,
            epsilon=epsilon,
        )

    def _slots(self) -> Mapping[str, float]:
        return {"m": 0, "v": 0}

    def _first_counters(self) -> Counters:
        if self._deferred.keys() & {"beta1", "beta2"}:
            return _first_powers({"beta1": np.nan, "beta2": np.nan})
        return _first_powers(self._hyper)

    def _get_beta_accumulators(self) -> tuple[float | None, float | None]:
        return (self.beta1_power, self.beta2_power) if self._state.has_slots() else (None, None)

    def _varying(self, hyper: Mapping[str, Value]) -> Varying:
        if not self._state.has_slots() or isnan(self._counters["beta1_power"]):
            self._counters.update(_first_powers(hyper))
        return super()._varying(hyper)

    def _values(self, given: Mapping[str, Value], counts: Counts) -> Hyper:
        powers = {name: typed(float, power) for name, power in counts.items()}
        return super()._values(given, counts) | powers

    def _advanced(self, values: Hyper, counts: Counts) -> Counts:
        return {
            "beta1_power": counts["beta1_power"] * values["beta1"],
            "beta2_power": counts["beta2_power"] * values["beta2"],
        }

    def _own_progress(self) -> Progress:
        beta2 = number("beta2", called(self._hyper["beta2"]))
        return Progress(steps_to(self.beta2_power, beta2) - 1)

    def _set_progress(self, progress: Progress) -> None:
        for name, beta in _first_powers(self._hyper).items():
            self._counters[name][...] = beta.item() ** ((progress.steps or 0) + 1)

    def _sparse(self, slices: IndexedSlices, name: str, w: Array, w_name: str) -> Gradient:
        return sparse.densified(slices, name, w, w_name)

    def _step(self, h: Hyper, sparse: bool) -> Step:
        rule = adam.blended_epsilon_hat_adam if sparse else adam.epsilon_hat_adam
        return rule(
            lr=h["learning_rate"],
            beta1=h["beta1"],
            beta2=h["beta2"],
            epsilon=h["epsilon"],
            beta1_power=h["beta1_power"],
            beta2_power=h["beta2_power"],
        )


@Record(
    TRAIN,
    algorithms.FTRL,
    arguments={
        "learning_rate_power": Role.RATE_POWER,
        "initial_accumulator_value": Role.INITIAL_ACCUMULATOR,
        "l1_regularization_strength": Role.L1,
        "l2_regularization_strength": Role.L2,
        "accum_name": Role.HINT,
        "linear_name": Role.HINT,
        "l2_shrinkage_regularization_strength": Role.L2_SHRINKAGE,
    },
    slots={"accum": Slot.SECOND_MOMENT},
    takes=Takes(sparse=True),
)
class FtrlOptimizer(Optimizer):
    """FTRL-Proximal (follow the regularized leader), for large sparse models. Its L1 penalty sets
    small weights to exactly 0. ``beta`` is added to its L2 penalty:

        l2 = l2_regularization_strength + beta / (2·lr)
    """

    def __init__(
        self,
        learning_rate: Value,
        learning_rate_power: float = -0.5,
        initial_accumulator_value: float = 0.1,
        l1_regularization_strength: float = 0.0,
        l2_regularization_strength: float = 0.0,
        use_locking: bool = False,
        name: str = "Ftrl",
        accum_name: str | None = None,
        linear_name: str | None = None,
        l2_shrinkage_regularization_strength: float = 0.0,
        beta: float | None = None,
    ) -> None:
        penalties = dict(
            l1_regularization_strength=l1_regularization_strength,
            l2_regularization_strength=l2_regularization_strength,
            l2_shrinkage_regularization_strength=l2_shrinkage_regularization_strength,
        )
        non_negative(initial_accumulator_value=initial_accumulator_value, **penalties)
        non_positive(learning_rate_power=learning_rate_power)
        super().__init__(
            use_locking,
            name,
            {"initial_accumulator_value": initial_accumulator_value},
            learning_rate=learning_rate,
            learning_rate_power=learning_rate_power,
            beta=beta or 0.0,
            **penalties,
        )

    def _slots(self) -> Mapping[str, float]:
        return {"accum": self._fixed["initial_accumulator_value"], "linear": 0}

    def _values(self, given: Mapping[str, Value], counts: Counts) -> Hyper:
        h = super()._values(given, counts)
        # TensorFlow works the sum out in the learning rate's dtype, not the variable's.
        kind = float_type(given["learning_rate"])
        l2, beta, lr = (
            typed(kind, h[key]) for key in ("l2_regularization_strength", "beta", "learning_rate")
        )
        l2 = with_beta(l2, beta, max(lr, kind(1e-36)))
        return h | {"l2_regularization_strength": typed(float, l2)}

    def _step(self, h: Hyper, sparse: bool) -> Step:
        power, shrinkage = h["learning_rate_power"], h["l2_shrinkage_regularization_strength"]
        if sparse:
            positive(learning_rate=h["learning_rate"])
            non_negative(**{"l2 with beta added": h["l2_regularization_strength"]})
        rule = ftrl(power, shrinkage=shrinkage > 0, clipped=sparse)
        return rule(**_penalised(h), lr_power=power, l2_shrinkage=shrinkage)


@Record(
    TRAIN,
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
    takes=Takes(sparse=True),
)
class RMSPropOptimizer(Optimizer):
    """RMSprop, which divides each gradient by its recent root mean square. The slot ``rms`` starts
    at 1, whereas Keras's and torch's start at 0.

        rms ← decay·rms + (1 − decay)·g²
        b ← momentum·b + lr·g / √(rms + epsilon)
        w ← w − b
    """

    def __init__(
        self,
        learning_rate: Value,
        decay: Value = 0.9,
        momentum: Value = 0.0,
        epsilon: Value = 1e-10,
        use_locking: bool = False,
        centered: bool = False,
        name: str = "RMSProp",
    ) -> None:
        super().__init__(
            use_locking,
            name,
            {"centered": flag("centered", centered)},
            learning_rate=learning_rate,
            decay=decay,
            momentum=momentum,
            epsilon=epsilon,
        )

    def _slots(self) -> Mapping[str, float]:
        if self._fixed["centered"]:
            return {"rms": 1, "momentum": 0, "mg": 0}
        return {"rms": 1, "momentum": 0}

    def _step(self, h: Hyper, sparse: bool) -> Step:
        if self._fixed["centered"]:
            rule = rmsprop.blended_centered_inside if sparse else rmsprop.centered_inside
        else:
            rule = rmsprop.blended_inside if sparse else rmsprop.inside
        return rule(
            lr=h["learning_rate"], rho=h["decay"], momentum=h["momentum"], epsilon=h["epsilon"]
        )


@Record(
    TRAIN,
    algorithms.PROXIMAL_DESCENT,
    arguments={"l1_regularization_strength": Role.L1, "l2_regularization_strength": Role.L2},
    takes=Takes(sparse=True),
)
class ProximalGradientDescentOptimizer(Optimizer):
    """Gradient descent with L1 and L2 regularization, applied exactly after each step. The L1
    penalty sets small weights to 0, and the L2 penalty shrinks the others."""

    def __init__(
        self,
        learning_rate: Value,
        l1_regularization_strength: float = 0.0,
        l2_regularization_strength: float = 0.0,
        use_locking: bool = False,
        name: str = "ProximalGradientDescent",
    ) -> None:
        super().__init__(
            use_locking,
            name,
            learning_rate=learning_rate,
            l1_regularization_strength=l1_regularization_strength,
            l2_regularization_strength=l2_regularization_strength,
        )

    def _step(self, h: Hyper, sparse: bool) -> Step:
        return proximal.proximal_descent(**_penalised(h))


@Record(
    TRAIN,
    algorithms.PROXIMAL_ADAGRAD,
    arguments={
        "initial_accumulator_value": Role.INITIAL_ACCUMULATOR,
        "l1_regularization_strength": Role.L1,
        "l2_regularization_strength": Role.L2,
    },
    slots={"accumulator": Slot.SECOND_MOMENT},
    takes=Takes(sparse=True),
)
class ProximalAdagradOptimizer(Optimizer):
    """Adagrad with L1 and L2 regularization: `ProximalGradientDescentOptimizer` with Adagrad's
    learning rate for each weight.

        n ← n + g²
        a = lr / √n
        x = w − a·g
        w ← sign(x)·max(|x| − a·l1, 0) / (1 + a·l2)
    """

    def __init__(
        self,
        learning_rate: Value,
        initial_accumulator_value: float = 0.1,
        l1_regularization_strength: float = 0.0,
        l2_regularization_strength: float = 0.0,
        use_locking: bool = False,
        name: str = "ProximalAdagrad",
    ) -> None:
        positive(initial_accumulator_value=initial_accumulator_value)
        super().__init__(
            use_locking,
            name,
            {"initial_accumulator_value": initial_accumulator_value},
            learning_rate=learning_rate,
            l1_regularization_strength=l1_regularization_strength,
            l2_regularization_strength=l2_regularization_strength,
        )

    def _slots(self) -> Mapping[str, float]:
        return {"accumulator": self._fixed["initial_accumulator_value"]}

    def _step(self, h: Hyper, sparse: bool) -> Step:
        non_negative(**h)
        positive(learning_rate=h["learning_rate"])
        return proximal.proximal_adagrad(**_penalised(h))
