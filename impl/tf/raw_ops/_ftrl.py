"""FTRL-Proximal. `impl.rules.ftrl` has the equations."""

from __future__ import annotations

from numpy.typing import ArrayLike

from impl.arguments import Scalar, flag, non_negative, non_positive, positive
from impl.engine import Step
from impl.operands import Parameter
from impl.records import Record, Role, Slot, Takes, algorithms
from impl.rules.ftrl import ftrl
from impl.tf.dialect import RAW_OPS
from impl.tf.raw_ops._apply import apply, op, scalars


def _ftrl(hyper: dict[str, float], multiply_linear_by_lr: bool, *, sparse: bool) -> Step:
    scaled = flag("multiply_linear_by_lr", multiply_linear_by_lr)
    # The dense ops accept any values, and give NaN for invalid ones.
    if sparse:
        if scaled:
            non_negative(lr=hyper["lr"])
        else:
            positive(lr=hyper["lr"])
        non_negative(l1=hyper["l1"], l2=hyper["l2"], l2_shrinkage=hyper.get("l2_shrinkage", 0))
        non_positive(lr_power=hyper["lr_power"])
    rule = ftrl(hyper["lr_power"], shrinkage="l2_shrinkage" in hyper, clipped=sparse)
    return rule(**hyper, multiply_linear_by_lr=scaled)


@Record(
    RAW_OPS,
    algorithms.FTRL,
    arguments={"l1": Role.L1, "l2": Role.L2, "lr_power": Role.RATE_POWER},
    slots={"accum": Slot.SECOND_MOMENT},
)
@op
def ResourceApplyFtrl(
    var: Parameter,
    accum: Parameter,
    linear: Parameter,
    grad: ArrayLike,
    lr: Scalar,
    l1: Scalar,
    l2: Scalar,
    lr_power: Scalar,
    use_locking: bool = False,
    multiply_linear_by_lr: bool = False,
    name: str | None = None,
) -> None:
    """Takes one step of FTRL-Proximal (follow the regularized leader), whose L1 penalty sets small
    weights to exactly 0. It has no L2 shrinkage.

    A NaN in ``linear`` sets ``var`` to 0 here, but to NaN in the sparse op.
    """
    hyper = scalars(var, lr=lr, l1=l1, l2=l2, lr_power=lr_power)
    step = _ftrl(hyper, multiply_linear_by_lr, sparse=False)
    apply(step, use_locking, var=var, grad=grad, accum=accum, linear=linear)


@Record(
    RAW_OPS,
    algorithms.FTRL,
    arguments={"l1": Role.L1, "l2": Role.L2, "lr_power": Role.RATE_POWER},
    slots={"accum": Slot.SECOND_MOMENT},
    takes=Takes(dense=False, sparse=True),
)
@op
def ResourceSparseApplyFtrl(
    var: Parameter,
    accum: Parameter,
    linear: Parameter,
    grad: ArrayLike,
    indices: ArrayLike,
    lr: Scalar,
    l1: Scalar,
    l2: Scalar,
    lr_power: Scalar,
    use_locking: bool = False,
    multiply_linear_by_lr: bool = False,
    name: str | None = None,
) -> None:
    """Takes one step of FTRL-Proximal on the rows in ``indices``. Unlike `ResourceApplyFtrl`, it
    rejects hyperparameters of the wrong sign."""
    hyper = scalars(var, lr=lr, l1=l1, l2=l2, lr_power=lr_power)
    step = _ftrl(hyper, multiply_linear_by_lr, sparse=True)
    apply(step, use_locking, indices, var=var, grad=grad, accum=accum, linear=linear)


@Record(
    RAW_OPS,
    algorithms.FTRL,
    arguments={
        "l1": Role.L1,
        "l2": Role.L2,
        "l2_shrinkage": Role.L2_SHRINKAGE,
        "lr_power": Role.RATE_POWER,
    },
    slots={"accum": Slot.SECOND_MOMENT},
)
@op
def ResourceApplyFtrlV2(
    var: Parameter,
    accum: Parameter,
    linear: Parameter,
    grad: ArrayLike,
    lr: Scalar,
    l1: Scalar,
    l2: Scalar,
    l2_shrinkage: Scalar,
    lr_power: Scalar,
    use_locking: bool = False,
    multiply_linear_by_lr: bool = False,
    name: str | None = None,
) -> None:
    """Takes one step of FTRL-Proximal with L2 shrinkage. It is `ResourceApplyFtrl` with
    2·l2_shrinkage·var added to the gradient that ``linear`` sums."""
    hyper = scalars(var, lr=lr, l1=l1, l2=l2, l2_shrinkage=l2_shrinkage, lr_power=lr_power)
    step = _ftrl(hyper, multiply_linear_by_lr, sparse=False)
    apply(step, use_locking, var=var, grad=grad, accum=accum, linear=linear)


@Record(
    RAW_OPS,
    algorithms.FTRL,
    arguments={
        "l1": Role.L1,
        "l2": Role.L2,
        "l2_shrinkage": Role.L2_SHRINKAGE,
        "lr_power": Role.RATE_POWER,
    },
    slots={"accum": Slot.SECOND_MOMENT},
    takes=Takes(dense=False, sparse=True),
)
@op
def ResourceSparseApplyFtrlV2(
    var: Parameter,
    accum: Parameter,
    linear: Parameter,
    grad: ArrayLike,
    indices: ArrayLike,
    lr: Scalar,
    l1: Scalar,
    l2: Scalar,
    l2_shrinkage: Scalar,
    lr_power: Scalar,
    use_locking: bool = False,
    multiply_linear_by_lr: bool = False,
    name: str | None = None,
) -> None:
    """Takes one step of FTRL-Proximal with L2 shrinkage on the rows in ``indices``. Unlike
    `ResourceApplyFtrlV2`, it rejects hyperparameters of the wrong sign."""
    hyper = scalars(var, lr=lr, l1=l1, l2=l2, l2_shrinkage=l2_shrinkage, lr_power=lr_power)
    step = _ftrl(hyper, multiply_linear_by_lr, sparse=True)
    apply(step, use_locking, indices, var=var, grad=grad, accum=accum, linear=linear)
