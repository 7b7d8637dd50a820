"""``torch.optim.SGD``, ``ASGD`` and ``Rprop``."""

from __future__ import annotations

from collections.abc import Mapping
from typing import ClassVar

from impl.arguments import Scalar, fraction, non_negative, require
from impl.engine import Step, sparse
from impl.operands import Array, DType, Gradient, IndexedSlices
from impl.optimizer.grouped import Counts
from impl.optimizer.groups import Group, numbers, pair
from impl.optimizer.state import Entry
from impl.records import Algorithm, Record, Role, Slot, Takes, Traits, algorithms
from impl.rules import descent, sign
from impl.torch.dialect import OPTIMIZERS
from impl.torch.optim.groups import Params
from impl.torch.optim.optimizer import Optimizer, refuse_sparse_decay


@Record(
    OPTIMIZERS,
    algorithms.MOMENTUM,
    arguments={"momentum": Role.MOMENTUM, "dampening": Role.DAMPENING, "nesterov": Role.NESTEROV},
    slots={"momentum_buffer": Slot.VELOCITY},
    takes=Takes(sparse=True),
)
class SGD(Optimizer):
    """Stochastic gradient descent, with optional momentum. It steps against the gradient, or
    against a momentum buffer b that accumulates the gradients.

    The first step sets b to the gradient, with no dampening. Keras keeps the learning rate inside
    b, so the two diverge as soon as the learning rate changes.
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
        fraction(dampening=dampening)
        if nesterov and (not momentum or dampening):
            raise ValueError("nesterov needs a momentum, and a dampening of 0")
        defaults = dict(
            lr=lr,
            momentum=momentum,
            dampening=dampening,
            weight_decay=weight_decay,
            nesterov=nesterov,
            maximize=maximize,
            foreach=foreach,
            differentiable=differentiable,
            fused=fused,
        )
        super().__init__(params, defaults)

    def _slots(self, group: Group) -> Mapping[str, float]:
        return {"momentum_buffer": 0} if group["momentum"] else {}

    def _rule(self, group: Group, counts: Counts) -> Step:
        lr, momentum, dampening = numbers(group, "lr", "momentum", "dampening")
        if not momentum:
            return descent.gradient_descent(lr=lr)
        rule = descent.nesterov if group["nesterov"] else descent.heavy_ball
        return rule(lr=lr, momentum=momentum, dampening=0.0 if counts.is_first else dampening)

    def _sparse(
        self, group: Group, grad: IndexedSlices, name: str, w: Array, w_name: str
    ) -> Gradient:
        refuse_sparse_decay(group, name)
        # Momentum moves every row that it has ever seen.
        return sparse.densified(grad, name, w, w_name) if group["momentum"] else grad


@Record(
    OPTIMIZERS,
    Algorithm("ASGD", family="SGD"),
    traits=Traits(
        conventions={
            "meaning": "is averaged SGD: it decays its learning rate, and averages the weights"
        }
    ),
)
class ASGD(Optimizer):
    """Averaged SGD is gradient descent with a learning rate ``eta`` that decays. From step ``t0``
    on, it also keeps the average of the weights, as ``ax`` in the optimizer state.

        w ← (1 − lambd·eta)·w − eta·g
        ax ← ax + mu·(w − ax)
        eta ← lr / (1 + lambd·lr·t)^alpha
        mu ← 1 / max(1, t − t0)

    ``eta`` starts at ``lr``, and ``mu`` at 1.
    """

    _COUNTERS: ClassVar[Mapping[str, float]] = {"step": 0.0, "eta": 0.0, "mu": 1.0}

    def __init__(
        self,
        params: Params,
        lr: Scalar = 1e-2,
        lambd: float = 1e-4,
        alpha: float = 0.75,
        t0: float = 1e6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
        capturable: bool = False,
    ) -> None:
        non_negative(lr=lr, lambd=lambd, alpha=alpha, weight_decay=weight_decay)
        defaults = dict(
            lr=lr,
            lambd=lambd,
            alpha=alpha,
            t0=t0,
            weight_decay=weight_decay,
            foreach=foreach,
            maximize=maximize,
            differentiable=differentiable,
            capturable=capturable,
        )
        super().__init__(params, defaults)

    def _slots(self, group: Group) -> Mapping[str, float]:
        return {"ax": 0}

    def _first_counters(self, group: Group) -> Mapping[str, float]:
        return {**self._COUNTERS, "eta": numbers(group, "lr")[0]}

    def _advance(self, group: Group, counters: Mapping[str, float], dtype: DType) -> Entry:
        t = counters["step"] + 1
        lr, lambd, alpha, t0 = numbers(group, "lr", "lambd", "alpha", "t0")
        eta, mu = descent.averaging_schedule(lr, lambd, alpha, t0, t)
        return {"step": t, "eta": eta, "mu": mu}

    def _rule(self, group: Group, counts: Counts) -> Step:
        (decay,) = numbers(group, "lambd")
        return descent.averaged_descent(
            lr=counts.before["eta"], decay=decay, mix=counts.before["mu"]
        )


@Record(
    OPTIMIZERS,
    algorithms.RPROP,
    arguments={
        "etas[0]": Role.SHRINK_FACTOR,
        "etas[1]": Role.GROWTH_FACTOR,
        "step_sizes[0]": Role.LEAST_STEP_SIZE,
        "step_sizes[1]": Role.LARGEST_STEP_SIZE,
    },
    traits=Traits(
        conventions={
            "first size": "takes its first step size from the learning rate at its first step"
        }
    ),
)
class Rprop(Optimizer):
    """Resilient backpropagation uses only the sign of the gradient. Each element has its own step
    size, which grows while the sign stays the same and shrinks when it flips.

    ``lr`` is only the initial step size.
    """

    def __init__(
        self,
        params: Params,
        lr: Scalar = 1e-2,
        etas: tuple[float, float] = (0.5, 1.2),
        step_sizes: tuple[float, float] = (1e-6, 50),
        *,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        non_negative(lr=lr)
        require(
            0 < pair("etas", etas)[0] < 1 < etas[1],
            "etas",
            etas,
            "a pair with 0 < etas[0] < 1 < etas[1]",
        )
        require(
            0 <= pair("step_sizes", step_sizes)[0] <= step_sizes[1],
            "step_sizes",
            step_sizes,
            "at least 0, with the smaller one first",
        )
        defaults = dict(
            lr=lr,
            etas=etas,
            step_sizes=step_sizes,
            capturable=capturable,
            foreach=foreach,
            maximize=maximize,
            differentiable=differentiable,
        )
        super().__init__(params, defaults)

    def _slots(self, group: Group) -> Mapping[str, float]:
        return {"prev": 0, "step_size": numbers(group, "lr")[0]}

    def _rule(self, group: Group, counts: Counts) -> Step:
        (shrink, grow), (least, most) = (pair(name, group[name]) for name in ("etas", "step_sizes"))
        return sign.rprop(shrink=shrink, grow=grow, least=least, most=most)
