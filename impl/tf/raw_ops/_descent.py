"""Gradient descent and momentum."""

from __future__ import annotations

from numpy.typing import ArrayLike

from impl.arguments import Scalar, flag
from impl.engine import Step
from impl.operands import Parameter
from impl.records import Record, Role, Slot, Takes, Traits, algorithms
from impl.rules import descent, proximal
from impl.tf.dialect import RAW_OPS
from impl.tf.raw_ops._apply import apply, op, scalars


@Record(RAW_OPS, algorithms.SGD, arguments={"alpha": Role.RATE, "delta": Role.GRADIENT})
@op
def ResourceApplyGradientDescent(
    var: Parameter,
    alpha: Scalar,
    delta: ArrayLike,
    use_locking: bool = False,
    name: str | None = None,
) -> None:
    """Takes one step of plain gradient descent: it subtracts the gradient ``delta`` times the
    learning rate ``alpha``."""
    step = descent.gradient_descent(lr=scalars(var, alpha=alpha)["alpha"])
    apply(step, use_locking, var=var, delta=delta)


def _proximal(var: Parameter, alpha: Scalar, l1: Scalar, l2: Scalar) -> Step:
    hyper = scalars(var, alpha=alpha, l1=l1, l2=l2)
    return proximal.proximal_descent(lr=hyper.pop("alpha"), **hyper)


@Record(
    RAW_OPS,
    algorithms.PROXIMAL_DESCENT,
    arguments={"alpha": Role.RATE, "l1": Role.L1, "l2": Role.L2, "delta": Role.GRADIENT},
)
@op
def ResourceApplyProximalGradientDescent(
    var: Parameter,
    alpha: Scalar,
    l1: Scalar,
    l2: Scalar,
    delta: ArrayLike,
    use_locking: bool = False,
    name: str | None = None,
) -> None:
    """Takes one step of gradient descent with L1 and L2 regularization. The L1 penalty sets small
    weights to 0, and the L2 penalty shrinks the others."""
    step = _proximal(var, alpha, l1, l2)
    apply(step, use_locking, var=var, delta=delta)


@Record(
    RAW_OPS,
    algorithms.PROXIMAL_DESCENT,
    arguments={"alpha": Role.RATE, "l1": Role.L1, "l2": Role.L2},
    takes=Takes(dense=False, sparse=True),
)
@op
def ResourceSparseApplyProximalGradientDescent(
    var: Parameter,
    alpha: Scalar,
    l1: Scalar,
    l2: Scalar,
    grad: ArrayLike,
    indices: ArrayLike,
    use_locking: bool = False,
    name: str | None = None,
) -> None:
    """Takes one step of gradient descent with L1 and L2 regularization on the rows in ``indices``,
    as `ResourceApplyProximalGradientDescent` does on all rows."""
    step = _proximal(var, alpha, l1, l2)
    apply(step, use_locking, indices, var=var, grad=grad)


def _momentum(var: Parameter, lr: Scalar, momentum: Scalar, use_nesterov: bool) -> Step:
    rule = descent.nesterov if flag("use_nesterov", use_nesterov) else descent.heavy_ball
    return rule(**scalars(var, lr=lr, momentum=momentum))


@Record(
    RAW_OPS,
    algorithms.MOMENTUM,
    arguments={"momentum": Role.MOMENTUM, "use_nesterov": Role.NESTEROV},
    slots={"accum": Slot.VELOCITY},
)
@op
def ResourceApplyMomentum(
    var: Parameter,
    accum: Parameter,
    lr: Scalar,
    grad: ArrayLike,
    momentum: Scalar,
    use_locking: bool = False,
    use_nesterov: bool = False,
    name: str | None = None,
) -> None:
    """Takes one step of gradient descent with momentum. As in torch, the learning rate is applied
    after the momentum.

        accum ← momentum·accum + grad
        var ← var − lr·accum
    """
    step = _momentum(var, lr, momentum, use_nesterov)
    apply(step, use_locking, var=var, grad=grad, accum=accum)


@Record(
    RAW_OPS,
    algorithms.MOMENTUM,
    arguments={"momentum": Role.MOMENTUM, "use_nesterov": Role.NESTEROV},
    slots={"accum": Slot.VELOCITY},
    takes=Takes(dense=False, sparse=True),
)
@op
def ResourceSparseApplyMomentum(
    var: Parameter,
    accum: Parameter,
    lr: Scalar,
    grad: ArrayLike,
    indices: ArrayLike,
    momentum: Scalar,
    use_locking: bool = False,
    use_nesterov: bool = False,
    name: str | None = None,
) -> None:
    """Takes one step of gradient descent with momentum on the rows in ``indices``, and leaves the
    other rows unchanged.

        accum ← momentum·accum + grad
        var ← var − lr·accum
    """
    step = _momentum(var, lr, momentum, use_nesterov)
    apply(step, use_locking, indices, var=var, grad=grad, accum=accum)


def _velocity(var: Parameter, lr: Scalar, momentum: Scalar, use_nesterov: bool) -> Step:
    rule = descent.nesterov_velocity if flag("use_nesterov", use_nesterov) else descent.velocity
    return rule(**scalars(var, lr=lr, momentum=momentum))


@Record(
    RAW_OPS,
    algorithms.MOMENTUM,
    arguments={"momentum": Role.MOMENTUM, "use_nesterov": Role.NESTEROV},
    slots={"accum": Slot.VELOCITY},
    traits=Traits(rate_inside_velocity=True, velocity_sign=-1),
)
@op
def ResourceApplyKerasMomentum(
    var: Parameter,
    accum: Parameter,
    lr: Scalar,
    grad: ArrayLike,
    momentum: Scalar,
    use_locking: bool = False,
    use_nesterov: bool = False,
    name: str | None = None,
) -> None:
    """Takes one step of gradient descent with Keras's form of momentum, in which the learning rate
    is applied inside the velocity ``accum``."""
    step = _velocity(var, lr, momentum, use_nesterov)
    apply(step, use_locking, var=var, grad=grad, accum=accum)


@Record(
    RAW_OPS,
    algorithms.MOMENTUM,
    arguments={"momentum": Role.MOMENTUM, "use_nesterov": Role.NESTEROV},
    slots={"accum": Slot.VELOCITY},
    traits=Traits(rate_inside_velocity=True, velocity_sign=-1),
    takes=Takes(dense=False, sparse=True),
)
@op
def ResourceSparseApplyKerasMomentum(
    var: Parameter,
    accum: Parameter,
    lr: Scalar,
    grad: ArrayLike,
    indices: ArrayLike,
    momentum: Scalar,
    use_locking: bool = False,
    use_nesterov: bool = False,
    name: str | None = None,
) -> None:
    """Takes one step of gradient descent with Keras's form of momentum on the rows in ``indices``,
    as `ResourceApplyKerasMomentum` does on all rows."""
    step = _velocity(var, lr, momentum, use_nesterov)
    apply(step, use_locking, indices, var=var, grad=grad, accum=accum)
