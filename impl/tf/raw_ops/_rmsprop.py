"""RMSProp, with epsilon inside the root and the rate inside the momentum."""

from numpy.typing import ArrayLike

from impl.arguments import Scalar
from impl.operands import Parameter
from impl.rules import rmsprop
from impl.tf.raw_ops._apply import apply, op, scalars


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
    """mom ← momentum·mom + lr·grad / √(ms + epsilon);  var ← var − mom"""
    hyper = scalars(var, lr=lr, rho=rho, momentum=momentum, epsilon=epsilon)
    step = rmsprop.inside(**hyper)
    apply(step, use_locking, var=var, grad=grad, ms=ms, mom=mom)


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
    """`ResourceApplyRMSProp` on the rows ``indices``."""
    hyper = scalars(var, lr=lr, rho=rho, momentum=momentum, epsilon=epsilon)
    step = rmsprop.blended_inside(**hyper)
    apply(step, use_locking, indices, var=var, grad=grad, ms=ms, mom=mom)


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
    """`ResourceApplyRMSProp` with the variance, ms − mg², under the root."""
    hyper = scalars(var, lr=lr, rho=rho, momentum=momentum, epsilon=epsilon)
    step = rmsprop.centered_inside(**hyper)
    apply(step, use_locking, var=var, grad=grad, ms=ms, mom=mom, mg=mg)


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
    """`ResourceApplyCenteredRMSProp` on the rows ``indices``."""
    hyper = scalars(var, lr=lr, rho=rho, momentum=momentum, epsilon=epsilon)
    step = rmsprop.blended_centered_inside(**hyper)
    apply(step, use_locking, indices, var=var, grad=grad, ms=ms, mom=mom, mg=mg)
