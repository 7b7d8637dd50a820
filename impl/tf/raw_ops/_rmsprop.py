"""RMSProp, with epsilon inside the square root and the learning rate inside the momentum."""

from __future__ import annotations

from numpy.typing import ArrayLike

from impl.arguments import Scalar
from impl.operands import Parameter
from impl.records import Epsilon, Record, Role, Slot, Takes, Traits, algorithms
from impl.rules import rmsprop
from impl.tf.dialect import RAW_OPS
from impl.tf.raw_ops._apply import apply, op, scalars


@Record(
    RAW_OPS,
    algorithms.RMSPROP,
    arguments={"rho": Role.RHO, "momentum": Role.MOMENTUM, "epsilon": Role.EPSILON},
    slots={"ms": Slot.SECOND_MOMENT, "mom": Slot.VELOCITY},
    traits=Traits(epsilon=Epsilon.INSIDE_THE_ROOT, rate_inside_velocity=True),
)
@op
def ResourceApplyRMSProp(
    var: Parameter,
    ms: Parameter,
    mom: Parameter,
    lr: Scalar,
    rho: Scalar,
    momentum: Scalar,
    epsilon: Scalar,
    grad: ArrayLike,
    use_locking: bool = False,
    name: str | None = None,
) -> None:
    """Takes one step of RMSprop with momentum, which divides the gradient by its recent root mean
    square.

        ms ← rho·ms + (1 − rho)·grad²
        mom ← momentum·mom + lr·grad / √(ms + epsilon)
        var ← var − mom
    """
    hyper = scalars(var, lr=lr, rho=rho, momentum=momentum, epsilon=epsilon)
    step = rmsprop.inside(**hyper)
    apply(step, use_locking, var=var, grad=grad, ms=ms, mom=mom)


@Record(
    RAW_OPS,
    algorithms.RMSPROP,
    arguments={"rho": Role.RHO, "momentum": Role.MOMENTUM, "epsilon": Role.EPSILON},
    slots={"ms": Slot.SECOND_MOMENT, "mom": Slot.VELOCITY},
    traits=Traits(epsilon=Epsilon.INSIDE_THE_ROOT, rate_inside_velocity=True),
    takes=Takes(dense=False, sparse=True),
)
@op
def ResourceSparseApplyRMSProp(
    var: Parameter,
    ms: Parameter,
    mom: Parameter,
    lr: Scalar,
    rho: Scalar,
    momentum: Scalar,
    epsilon: Scalar,
    grad: ArrayLike,
    indices: ArrayLike,
    use_locking: bool = False,
    name: str | None = None,
) -> None:
    """Takes one step of RMSprop with momentum on the rows in ``indices``, and leaves the other rows
    unchanged.

        ms ← rho·ms + (1 − rho)·grad²
        mom ← momentum·mom + lr·grad / √(ms + epsilon)
        var ← var − mom
    """
    hyper = scalars(var, lr=lr, rho=rho, momentum=momentum, epsilon=epsilon)
    step = rmsprop.blended_inside(**hyper)
    apply(step, use_locking, indices, var=var, grad=grad, ms=ms, mom=mom)


@Record(
    RAW_OPS,
    algorithms.RMSPROP,
    arguments={"rho": Role.RHO, "momentum": Role.MOMENTUM, "epsilon": Role.EPSILON},
    slots={"mg": Slot.FIRST_MOMENT, "ms": Slot.SECOND_MOMENT, "mom": Slot.VELOCITY},
    traits=Traits(epsilon=Epsilon.INSIDE_THE_ROOT, rate_inside_velocity=True),
)
@op
def ResourceApplyCenteredRMSProp(
    var: Parameter,
    mg: Parameter,
    ms: Parameter,
    mom: Parameter,
    lr: Scalar,
    rho: Scalar,
    momentum: Scalar,
    epsilon: Scalar,
    grad: ArrayLike,
    use_locking: bool = False,
    name: str | None = None,
) -> None:
    """Takes one step of centered RMSprop, which divides the gradient by its recent standard
    deviation instead of its root mean square.

        mg ← rho·mg + (1 − rho)·grad
        ms ← rho·ms + (1 − rho)·grad²
        d = grad / √(ms − mg² + epsilon)
        mom ← momentum·mom + lr·d
        var ← var − mom
    """
    hyper = scalars(var, lr=lr, rho=rho, momentum=momentum, epsilon=epsilon)
    step = rmsprop.centered_inside(**hyper)
    apply(step, use_locking, var=var, grad=grad, ms=ms, mom=mom, mg=mg)


@Record(
    RAW_OPS,
    algorithms.RMSPROP,
    arguments={"rho": Role.RHO, "momentum": Role.MOMENTUM, "epsilon": Role.EPSILON},
    slots={"mg": Slot.FIRST_MOMENT, "ms": Slot.SECOND_MOMENT, "mom": Slot.VELOCITY},
    traits=Traits(epsilon=Epsilon.INSIDE_THE_ROOT, rate_inside_velocity=True),
    takes=Takes(dense=False, sparse=True),
)
@op
def ResourceSparseApplyCenteredRMSProp(
    var: Parameter,
    mg: Parameter,
    ms: Parameter,
    mom: Parameter,
    lr: Scalar,
    rho: Scalar,
    momentum: Scalar,
    epsilon: Scalar,
    grad: ArrayLike,
    indices: ArrayLike,
    use_locking: bool = False,
    name: str | None = None,
) -> None:
    """Takes one step of centered RMSprop on the rows in ``indices``, as
    `ResourceApplyCenteredRMSProp` does on all rows.

        d = grad / √(ms − mg² + epsilon)
        mom ← momentum·mom + lr·d
        var ← var − mom
    """
    hyper = scalars(var, lr=lr, rho=rho, momentum=momentum, epsilon=epsilon)
    step = rmsprop.blended_centered_inside(**hyper)
    apply(step, use_locking, indices, var=var, grad=grad, ms=ms, mom=mom, mg=mg)
