"""AddSign and PowerSign."""

from __future__ import annotations

from numpy.typing import ArrayLike

from impl.arguments import Scalar
from impl.operands import Parameter
from impl.records import Algorithm, Record, Slot
from impl.rules import sign
from impl.tf.dialect import RAW_OPS
from impl.tf.raw_ops._apply import apply, op, scalars


@Record(RAW_OPS, Algorithm("AddSign", family="Sign"), slots={"m": Slot.FIRST_MOMENT})
@op
def ResourceApplyAddSign(
    var: Parameter,
    m: Parameter,
    lr: Scalar,
    alpha: Scalar,
    sign_decay: Scalar,
    beta: Scalar,
    grad: ArrayLike,
    use_locking: bool = False,
    name: str | None = None,
) -> None:
    """Takes one step of AddSign, which lengthens the step where the gradient has the same sign as
    its moving average ``m``, and shortens it where the signs differ."""
    step = sign.add_sign(**scalars(var, lr=lr, alpha=alpha, sign_decay=sign_decay, beta=beta))
    apply(step, use_locking, var=var, grad=grad, m=m)


@Record(RAW_OPS, Algorithm("PowerSign", family="Sign"), slots={"m": Slot.FIRST_MOMENT})
@op
def ResourceApplyPowerSign(
    var: Parameter,
    m: Parameter,
    lr: Scalar,
    logbase: Scalar,
    sign_decay: Scalar,
    beta: Scalar,
    grad: ArrayLike,
    use_locking: bool = False,
    name: str | None = None,
) -> None:
    """Takes one step of PowerSign, which multiplies the step by a factor where the gradient has the
    same sign as its moving average ``m``, and divides it by that factor where the signs differ."""
    step = sign.power_sign(**scalars(var, lr=lr, logbase=logbase, sign_decay=sign_decay, beta=beta))
    apply(step, use_locking, var=var, grad=grad, m=m)
