"""Adam and its relatives. The caller keeps the powers of the betas."""

from __future__ import annotations

from numpy.typing import ArrayLike

from impl.arguments import Scalar, flag
from impl.operands import Parameter
from impl.records import Epsilon, Record, Role, Slot, Traits, algorithms
from impl.rules import adam, adamax
from impl.tf.dialect import RAW_OPS
from impl.tf.raw_ops._apply import apply, op, scalars


@Record(
    RAW_OPS,
    algorithms.ADAM,
    arguments={
        "beta1_power": Role.BETA1_POWER,
        "beta2_power": Role.BETA2_POWER,
        "beta1": Role.BETA1,
        "beta2": Role.BETA2,
        "epsilon": Role.EPSILON,
        "use_nesterov": Role.NESTEROV,
    },
    slots={"m": Slot.FIRST_MOMENT, "v": Slot.SECOND_MOMENT},
    traits=Traits(epsilon=Epsilon.BEFORE_THE_CORRECTION),
)
@op
def ResourceApplyAdam(
    var: Parameter,
    m: Parameter,
    v: Parameter,
    beta1_power: Scalar,
    beta2_power: Scalar,
    lr: Scalar,
    beta1: Scalar,
    beta2: Scalar,
    epsilon: Scalar,
    grad: ArrayLike,
    use_locking: bool = False,
    use_nesterov: bool = False,
    name: str | None = None,
) -> None:
    """Takes one step of Adam, which divides a moving average m of the gradient by the square root
    of a moving average v of its square. The caller passes in the powers of the betas.

        a = lr·√(1 − beta2_power) / (1 − beta1_power)
        var ← var − a·m / (√v + epsilon)

    torch adds epsilon after the bias correction, so the same epsilon has a larger effect here.
    """
    rule = (
        adam.nesterov_epsilon_hat_adam
        if flag("use_nesterov", use_nesterov)
        else adam.epsilon_hat_adam
    )
    powers = dict(beta1_power=beta1_power, beta2_power=beta2_power)
    step = rule(**scalars(var, lr=lr, beta1=beta1, beta2=beta2, epsilon=epsilon, **powers))
    apply(step, use_locking, var=var, grad=grad, m=m, v=v)


@Record(
    RAW_OPS,
    algorithms.ADAM,
    arguments={
        "beta1_power": Role.BETA1_POWER,
        "beta2_power": Role.BETA2_POWER,
        "beta1": Role.BETA1,
        "beta2": Role.BETA2,
        "epsilon": Role.EPSILON,
    },
    slots={"m": Slot.FIRST_MOMENT, "v": Slot.SECOND_MOMENT, "vhat": Slot.LARGEST_SECOND_MOMENT},
    traits=Traits(epsilon=Epsilon.BEFORE_THE_CORRECTION),
)
@op
def ResourceApplyAdamWithAmsgrad(
    var: Parameter,
    m: Parameter,
    v: Parameter,
    vhat: Parameter,
    beta1_power: Scalar,
    beta2_power: Scalar,
    lr: Scalar,
    beta1: Scalar,
    beta2: Scalar,
    epsilon: Scalar,
    grad: ArrayLike,
    use_locking: bool = False,
    name: str | None = None,
) -> None:
    """Takes one step of AMSGrad: Adam that divides by the largest second moment so far. The caller
    passes in the powers of the betas.

        vhat ← max(vhat, v)
        a = lr·√(1 − beta2_power) / (1 − beta1_power)
        var ← var − a·m / (√vhat + epsilon)
    """
    powers = dict(beta1_power=beta1_power, beta2_power=beta2_power)
    step = adam.epsilon_hat_amsgrad(
        **scalars(var, lr=lr, beta1=beta1, beta2=beta2, epsilon=epsilon, **powers)
    )
    apply(step, use_locking, var=var, grad=grad, m=m, v=v, vhat=vhat)


@Record(
    RAW_OPS,
    algorithms.ADAMAX,
    arguments={
        "beta1_power": Role.BETA1_POWER,
        "beta1": Role.BETA1,
        "beta2": Role.BETA2,
        "epsilon": Role.EPSILON,
    },
    slots={"m": Slot.FIRST_MOMENT, "v": Slot.SECOND_MOMENT},
    traits=Traits(epsilon=Epsilon.IN_THE_DIVISOR),
)
@op
def ResourceApplyAdaMax(
    var: Parameter,
    m: Parameter,
    v: Parameter,
    beta1_power: Scalar,
    lr: Scalar,
    beta1: Scalar,
    beta2: Scalar,
    epsilon: Scalar,
    grad: ArrayLike,
    use_locking: bool = False,
    name: str | None = None,
) -> None:
    """Takes one step of Adamax: Adam that divides by a decaying maximum of the gradient's
    magnitude. The caller passes in the power of ``beta1``.

        v ← max(beta2·v, |grad|)
        a = lr / (1 − beta1_power)
        var ← var − a·m / (v + epsilon)
    """
    hyper = scalars(var, lr=lr, beta1=beta1, beta2=beta2, epsilon=epsilon, beta1_power=beta1_power)
    step = adamax.adamax(**hyper)
    apply(step, use_locking, var=var, grad=grad, m=m, v=v)
