"""``torch.optim.Adagrad`` and ``Adadelta``."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from impl.arguments import Scalar, fraction, non_negative
from impl.engine import Step, sparse
from impl.operands import Array, Gradient, IndexedSlices
from impl.optimizer.base import Members
from impl.optimizer.grouped import Counts
from impl.optimizer.groups import Group, numbers
from impl.records import Record, Role, Slot, Takes, algorithms
from impl.rules.adagrad import adadelta, adagrad
from impl.torch.dialect import OPTIMIZERS
from impl.torch.optim.groups import Params
from impl.torch.optim.optimizer import Optimizer, refuse_sparse_decay


@Record(
    OPTIMIZERS,
    algorithms.ADAGRAD,
    arguments={
        "lr_decay": Role.RATE_DECAY,
        "initial_accumulator_value": Role.INITIAL_ACCUMULATOR,
        "eps": Role.EPSILON,
    },
    slots={"sum": Slot.SECOND_MOMENT},
    takes=Takes(sparse=True),
)
class Adagrad(Optimizer):
    """Adagrad divides each element's step by the root of the sum of its squared gradients, so
    elements that have had large gradients take small steps.

    Keras starts the sum at 0.1, and adds epsilon under the square root. As in torch, the optimizer
    state exists from the start, and a group's own ``initial_accumulator_value`` is ignored.
    """

    def __init__(
        self,
        params: Params,
        lr: Scalar = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        non_negative(lr=lr, lr_decay=lr_decay, weight_decay=weight_decay, eps=eps)
        non_negative(initial_accumulator_value=initial_accumulator_value)
        defaults = dict(
            lr=lr,
            lr_decay=lr_decay,
            weight_decay=weight_decay,
            initial_accumulator_value=initial_accumulator_value,
            eps=eps,
            foreach=foreach,
            maximize=maximize,
            differentiable=differentiable,
            fused=fused,
        )
        super().__init__(params, defaults)
        self._start_state()

    def _start_state(self) -> None:
        for w in self._parameters():
            if not self.state.get(w):
                self.state[w] = self._new_state(self.defaults, w)

    def _regroup(self, groups: Sequence[Members]) -> None:
        super()._regroup(groups)
        self._start_state()

    def _slots(self, group: Group) -> Mapping[str, float]:
        return {"sum": self.defaults["initial_accumulator_value"]}

    def _rule(self, group: Group, counts: Counts) -> Step:
        lr, lr_decay, epsilon = numbers(group, "lr", "lr_decay", "eps")
        return adagrad(lr=lr, lr_decay=lr_decay, epsilon=epsilon, t=counts.after["step"])

    def _sparse(
        self, group: Group, grad: IndexedSlices, name: str, w: Array, w_name: str
    ) -> Gradient:
        refuse_sparse_decay(group, name)
        return sparse.summed(grad, name, w, w_name)


@Record(
    OPTIMIZERS,
    algorithms.ADADELTA,
    arguments={"rho": Role.RHO, "eps": Role.EPSILON},
    slots={"square_avg": Slot.SECOND_MOMENT, "acc_delta": Slot.SQUARED_UPDATES},
)
class Adadelta(Optimizer):
    """Adadelta scales each element's gradient by the ratio of two running averages: the size of its
    recent updates over the size of its recent gradients.

    The default learning rate is 1, as in the paper. TensorFlow's is 0.001.
    """

    def __init__(
        self,
        params: Params,
        lr: Scalar = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        capturable: bool = False,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        non_negative(lr=lr, eps=eps, weight_decay=weight_decay)
        fraction(rho=rho)
        defaults = dict(
            lr=lr,
            rho=rho,
            eps=eps,
            weight_decay=weight_decay,
            foreach=foreach,
            capturable=capturable,
            maximize=maximize,
            differentiable=differentiable,
        )
        super().__init__(params, defaults)

    def _slots(self, group: Group) -> Mapping[str, float]:
        return {"square_avg": 0, "acc_delta": 0}

    def _rule(self, group: Group, counts: Counts) -> Step:
        lr, rho, epsilon = numbers(group, "lr", "rho", "eps")
        return adadelta(lr=lr, rho=rho, epsilon=epsilon)
