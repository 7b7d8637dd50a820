"""``torch.optim.SGD``."""

from collections.abc import Mapping
from typing import ClassVar

from impl.arguments import Scalar, non_negative
from impl.engine import Step, sparse
from impl.operands import Array, Gradient, IndexedSlices
from impl.rules import descent
from impl.torch.optim.groups import Group, Params, defaults_from, numbers
from impl.torch.optim.optimizer import Optimizer, refuse_sparse_decay


class SGD(Optimizer):
    """b ← momentum·b + (1 − dampening)·g;  w ← w − lr·b. The first b is g, undamped.

    Keras keeps the rate inside b, so the two part as soon as the rate changes.
    """

    _COUNTERS: ClassVar[Mapping[str, float]] = {}

    def __init__(
        self,
        params: Params,
        lr: Scalar = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: Scalar = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        non_negative(lr=lr, momentum=momentum, weight_decay=weight_decay)
        if nesterov and (not momentum or dampening):
            raise ValueError("nesterov needs a momentum, and a dampening of 0")
        super().__init__(params, defaults_from(locals()))

    def _slots(self, group: Group) -> Mapping[str, float]:
        return {"momentum_buffer": 0} if group["momentum"] else {}

    def _rule(self, group: Group, counters: Mapping[str, float], first: bool) -> Step:
        lr, momentum, dampening = numbers(group, "lr", "momentum", "dampening")
        if not momentum:
            return descent.gradient_descent(lr=lr)
        rule = descent.nesterov if group["nesterov"] else descent.heavy_ball
        return rule(lr=lr, momentum=momentum, dampening=0.0 if first else dampening)

    def _sparse(
        self, group: Group, grad: IndexedSlices, name: str, w: Array, w_name: str
    ) -> Gradient:
        refuse_sparse_decay(group, name)
        # Momentum moves every row that it has ever seen.
        return sparse.densified(grad, name, w, w_name) if group["momentum"] else grad
