"""Adagrad and its relatives."""

from __future__ import annotations

from numpy.typing import ArrayLike

from impl.arguments import Scalar, flag, integer, non_negative, positive
from impl.engine import Step
from impl.operands import Parameter
from impl.records import Record, Role, Slot, Takes, algorithms
from impl.rules import adagrad, proximal
from impl.tf.dialect import RAW_OPS
from impl.tf.raw_ops._apply import apply, op, scalars


def _adagrad(var: Parameter, lr: Scalar, epsilon: Scalar, update_slots: bool) -> Step:
    rule = adagrad.adagrad if flag("update_slots", update_slots) else adagrad.frozen_adagrad
    return rule(**scalars(var, lr=lr, epsilon=epsilon))


@Record(RAW_OPS, algorithms.ADAGRAD, slots={"accum": Slot.SECOND_MOMENT})
@op
def ResourceApplyAdagrad(
    var: Parameter,
    accum: Parameter,
    lr: Scalar,
    grad: ArrayLike,
    use_locking: bool = False,
    update_slots: bool = True,
    name: str | None = None,
) -> None:
    """Takes one step of Adagrad, which divides the gradient by the square root of the sum of its
    past squares. It has no epsilon.

        accum ← accum + grad²
        var ← var − lr·grad / √accum
    """
    step = _adagrad(var, lr, 0.0, update_slots)
    apply(step, use_locking, var=var, grad=grad, accum=accum)


@Record(
    RAW_OPS,
    algorithms.ADAGRAD,
    slots={"accum": Slot.SECOND_MOMENT},
    takes=Takes(dense=False, sparse=True),
)
@op
def ResourceSparseApplyAdagrad(
    var: Parameter,
    accum: Parameter,
    lr: Scalar,
    grad: ArrayLike,
    indices: ArrayLike,
    use_locking: bool = False,
    update_slots: bool = True,
    name: str | None = None,
) -> None:
    """Takes one step of Adagrad on the rows in ``indices``, and leaves the other rows unchanged. It
    has no epsilon.

        accum ← accum + grad²
        var ← var − lr·grad / √accum
    """
    step = _adagrad(var, lr, 0.0, update_slots)
    apply(step, use_locking, indices, var=var, grad=grad, accum=accum)


@Record(
    RAW_OPS,
    algorithms.ADAGRAD,
    arguments={"epsilon": Role.EPSILON},
    slots={"accum": Slot.SECOND_MOMENT},
)
@op
def ResourceApplyAdagradV2(
    var: Parameter,
    accum: Parameter,
    lr: Scalar,
    epsilon: Scalar,
    grad: ArrayLike,
    use_locking: bool = False,
    update_slots: bool = True,
    name: str | None = None,
) -> None:
    """Takes one step of Adagrad, which divides the gradient by the square root of the sum of its
    past squares. Epsilon is added after the square root.

        accum ← accum + grad²
        var ← var − lr·grad / (√accum + epsilon)
    """
    step = _adagrad(var, lr, epsilon, update_slots)
    apply(step, use_locking, var=var, grad=grad, accum=accum)


@Record(
    RAW_OPS,
    algorithms.ADAGRAD,
    arguments={"epsilon": Role.EPSILON},
    slots={"accum": Slot.SECOND_MOMENT},
    takes=Takes(dense=False, sparse=True),
)
@op
def ResourceSparseApplyAdagradV2(
    var: Parameter,
    accum: Parameter,
    lr: Scalar,
    epsilon: Scalar,
    grad: ArrayLike,
    indices: ArrayLike,
    use_locking: bool = False,
    update_slots: bool = True,
    name: str | None = None,
) -> None:
    """Takes one step of Adagrad on the rows in ``indices``, and leaves the other rows unchanged.
    Epsilon is added after the square root.

        accum ← accum + grad²
        var ← var − lr·grad / (√accum + epsilon)
    """
    step = _adagrad(var, lr, epsilon, update_slots)
    apply(step, use_locking, indices, var=var, grad=grad, accum=accum)


def _proximal(var: Parameter, lr: Scalar, l1: Scalar, l2: Scalar) -> Step:
    hyper = scalars(var, lr=lr, l1=l1, l2=l2)
    positive(lr=hyper["lr"])
    non_negative(l1=l1, l2=l2)
    return proximal.proximal_adagrad(**hyper)


@Record(
    RAW_OPS,
    algorithms.PROXIMAL_ADAGRAD,
    arguments={"l1": Role.L1, "l2": Role.L2},
    slots={"accum": Slot.SECOND_MOMENT},
)
@op
def ResourceApplyProximalAdagrad(
    var: Parameter,
    accum: Parameter,
    lr: Scalar,
    l1: Scalar,
    l2: Scalar,
    grad: ArrayLike,
    use_locking: bool = False,
    name: str | None = None,
) -> None:
    """Takes one step of Adagrad with L1 and L2 regularization. The L1 penalty sets small weights to
    0, and the L2 penalty shrinks the others.

        accum ← accum + grad²
        a = lr / √accum
        x = var − a·grad
        var ← sign(x)·max(|x| − a·l1, 0) / (1 + a·l2)
    """
    step = _proximal(var, lr, l1, l2)
    apply(step, use_locking, var=var, grad=grad, accum=accum)


@Record(
    RAW_OPS,
    algorithms.PROXIMAL_ADAGRAD,
    arguments={"l1": Role.L1, "l2": Role.L2},
    slots={"accum": Slot.SECOND_MOMENT},
    takes=Takes(dense=False, sparse=True),
)
@op
def ResourceSparseApplyProximalAdagrad(
    var: Parameter,
    accum: Parameter,
    lr: Scalar,
    l1: Scalar,
    l2: Scalar,
    grad: ArrayLike,
    indices: ArrayLike,
    use_locking: bool = False,
    name: str | None = None,
) -> None:
    """Takes one step of Adagrad with L1 and L2 regularization on the rows in ``indices``, as
    `ResourceApplyProximalAdagrad` does on all rows."""
    step = _proximal(var, lr, l1, l2)
    apply(step, use_locking, indices, var=var, grad=grad, accum=accum)


def _dual(var: Parameter, lr: Scalar, l1: Scalar, l2: Scalar, global_step: int) -> Step:
    t = integer("global_step", global_step)
    return proximal.dual_averaging(**scalars(var, lr=lr, l1=l1, l2=l2, t=t))


@Record(
    RAW_OPS,
    algorithms.DUAL_AVERAGING,
    arguments={"l1": Role.L1, "l2": Role.L2, "global_step": Role.STEP},
    slots={"gradient_squared_accumulator": Slot.SECOND_MOMENT},
)
@op
def ResourceApplyAdagradDA(
    var: Parameter,
    gradient_accumulator: Parameter,
    gradient_squared_accumulator: Parameter,
    grad: ArrayLike,
    lr: Scalar,
    l1: Scalar,
    l2: Scalar,
    global_step: int,
    use_locking: bool = False,
    name: str | None = None,
) -> None:
    """Takes one step of Adagrad with dual averaging. It computes ``var`` from the sums of all past
    gradients and of their squares, and ignores its old value."""
    step = _dual(var, lr, l1, l2, global_step)
    apply(
        step,
        use_locking,
        var=var,
        grad=grad,
        gradient_accumulator=gradient_accumulator,
        gradient_squared_accumulator=gradient_squared_accumulator,
    )


@Record(
    RAW_OPS,
    algorithms.DUAL_AVERAGING,
    arguments={"l1": Role.L1, "l2": Role.L2, "global_step": Role.STEP},
    slots={"gradient_squared_accumulator": Slot.SECOND_MOMENT},
    takes=Takes(dense=False, sparse=True),
)
@op
def ResourceSparseApplyAdagradDA(
    var: Parameter,
    gradient_accumulator: Parameter,
    gradient_squared_accumulator: Parameter,
    grad: ArrayLike,
    indices: ArrayLike,
    lr: Scalar,
    l1: Scalar,
    l2: Scalar,
    global_step: int,
    use_locking: bool = False,
    name: str | None = None,
) -> None:
    """Takes one step of Adagrad with dual averaging on the rows in ``indices``, as
    `ResourceApplyAdagradDA` does on all rows."""
    step = _dual(var, lr, l1, l2, global_step)
    apply(
        step,
        use_locking,
        indices,
        var=var,
        grad=grad,
        gradient_accumulator=gradient_accumulator,
        gradient_squared_accumulator=gradient_squared_accumulator,
    )


@Record(
    RAW_OPS,
    algorithms.ADADELTA,
    arguments={"rho": Role.RHO, "epsilon": Role.EPSILON},
    slots={"accum": Slot.SECOND_MOMENT, "accum_update": Slot.SQUARED_UPDATES},
)
@op
def ResourceApplyAdadelta(
    var: Parameter,
    accum: Parameter,
    accum_update: Parameter,
    lr: Scalar,
    rho: Scalar,
    epsilon: Scalar,
    grad: ArrayLike,
    use_locking: bool = False,
    name: str | None = None,
) -> None:
    """Takes one step of Adadelta, which scales the gradient by the ratio of recent update sizes
    (``accum_update``) to recent gradient sizes (``accum``)."""
    step = adagrad.adadelta(**scalars(var, lr=lr, rho=rho, epsilon=epsilon))
    apply(step, use_locking, var=var, grad=grad, accum=accum, accum_update=accum_update)


@Record(
    RAW_OPS,
    algorithms.ADADELTA,
    arguments={"rho": Role.RHO, "epsilon": Role.EPSILON},
    slots={"accum": Slot.SECOND_MOMENT, "accum_update": Slot.SQUARED_UPDATES},
    takes=Takes(dense=False, sparse=True),
)
@op
def ResourceSparseApplyAdadelta(
    var: Parameter,
    accum: Parameter,
    accum_update: Parameter,
    lr: Scalar,
    rho: Scalar,
    epsilon: Scalar,
    grad: ArrayLike,
    indices: ArrayLike,
    use_locking: bool = False,
    name: str | None = None,
) -> None:
    """Takes one step of Adadelta on the rows in ``indices``, as `ResourceApplyAdadelta` does on all
    rows."""
    step = adagrad.adadelta(**scalars(var, lr=lr, rho=rho, epsilon=epsilon))
    apply(step, use_locking, indices, var=var, grad=grad, accum=accum, accum_update=accum_update)
