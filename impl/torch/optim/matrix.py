"""``torch.optim.Adafactor`` and ``Muon``, whose updates depend on a matrix's shape."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from impl.arguments import Scalar, integer, non_negative, non_positive, number, one_of, require
from impl.engine import Step
from impl.engine.rule import slot_shapes
from impl.operands import Array, DType
from impl.optimizer.grouped import Counts
from impl.optimizer.groups import Group, numbers
from impl.optimizer.plan import Bucket, Update
from impl.optimizer.state import Entry
from impl.records import Decay, Epsilon, Record, Role, Slot, Takes, Traits, algorithms
from impl.rules import adafactor, modifiers, muon
from impl.torch.dialect import OPTIMIZERS
from impl.torch.optim.groups import Params
from impl.torch.optim.optimizer import Optimizer


def _epsilon(dtype: DType) -> float:
    return 2.0**-7 if dtype.name == "bfloat16" else float(np.finfo(dtype).eps)


def by_rank(
    groups: list[Group], indices: list[int], params: list[Array]
) -> tuple[list[Group], list[int]]:
    """Each group twice: for its vectors, and for its matrices, which are factored."""
    options = [group | {"_factored": flag} for group in groups for flag in (False, True)]
    return options, [2 * i + int(w.ndim > 1) for i, w in zip(indices, params, strict=True)]


@Record(
    OPTIMIZERS,
    algorithms.ADAFACTOR,
    arguments={
        "beta2_decay": Role.AVERAGING_POWER,
        "eps[0]": Role.SQUARES_EPSILON,
        "eps[1]": Role.LEAST_WEIGHT_SCALE,
        "d": Role.UPDATE_CLIP,
    },
    traits=Traits(decay=Decay.DECOUPLED, epsilon=Epsilon.AS_A_FLOOR, measures_before_decay=True),
)
class Adafactor(Optimizer):
    """Adafactor is an adaptive optimizer that saves memory: for a matrix, it averages the squared
    gradients by row and by column, and not for each element. Its steps are clipped, and are
    proportional to the size of the weights.
    """

    def __init__(
        self,
        params: Params,
        lr: Scalar = 1e-2,
        beta2_decay: float = -0.8,
        eps: tuple[float | None, float] = (None, 1e-3),
        d: float = 1.0,
        weight_decay: float = 0.0,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
    ) -> None:
        require(isinstance(eps, tuple | list) and len(eps) == 2, "eps", eps, "a pair")
        non_negative(lr=lr, weight_decay=weight_decay, eps=min(eps[0] or 0, eps[1]))
        non_positive(beta2_decay=beta2_decay)
        require(number("d", d) >= 1, "d", d, "at least 1")
        defaults = dict(
            lr=lr,
            beta2_decay=beta2_decay,
            eps=eps,
            d=d,
            weight_decay=weight_decay,
            foreach=foreach,
            maximize=maximize,
        )
        super().__init__(params, defaults)

    def _options(
        self, groups: list[Group], params: list[Array], grads: list[Any]
    ) -> tuple[list[Group], list[Any]]:
        return by_rank(*super()._options(groups, params, grads), params)

    def _update(self, group: Group, bucket: Bucket) -> Update:
        first, second = group["eps"]
        epsilons = (_epsilon(bucket.dtype) if first is None else first), second
        return super()._update(group | {"eps": epsilons}, bucket)

    def _slots(self, group: Group) -> Mapping[str, float]:
        return {"row_var": 0, "col_var": 0} if group.get("_factored") else {"variance": 0}

    def _new_state(self, group: Group, w: Array) -> Entry:
        if w.ndim < 2:
            return super()._new_state(group, w)
        shapes = slot_shapes(adafactor.floored_matrix(), w.shape)
        rows, columns = (np.zeros(shape, w.dtype) for shape in shapes)
        return self._stored(self._COUNTERS, w.dtype) | {"row_var": rows, "col_var": columns}

    def _decay(self, group: Group) -> Step:
        return ()

    def _rule(self, group: Group, counts: Counts) -> Step:
        lr, decay, limit, weight_decay = numbers(group, "lr", "beta2_decay", "d", "weight_decay")
        first, second = group["eps"]
        epsilon1 = 0.0 if first is None else number("eps[0]", first)
        rule = adafactor.floored_matrix if group.get("_factored") else adafactor.floored_vector
        return rule(
            lr=lr,
            decay=decay,
            t=counts.after["step"],
            weight_decay=weight_decay,
            epsilon1=epsilon1,
            epsilon2=number("eps[1]", second),
            limit=limit,
        )


@Record(
    OPTIMIZERS,
    algorithms.MUON,
    # Its eps has no role: it is a minimum norm, unlike the epsilon of Keras's AdamW part.
    arguments={
        "momentum": Role.MOMENTUM,
        "nesterov": Role.NESTEROV,
        "ns_coefficients[0]": Role.NEWTON_SCHULZ_A,
        "ns_coefficients[1]": Role.NEWTON_SCHULZ_B,
        "ns_coefficients[2]": Role.NEWTON_SCHULZ_C,
        "ns_steps": Role.NEWTON_SCHULZ_STEPS,
        "adjust_lr_fn": Role.SHAPE_RULE,
    },
    slots={"momentum_buffer": Slot.VELOCITY},
    traits=Traits(decay=Decay.DECOUPLED, orthogonalises_in_bfloat16=True),
    takes=Takes(only_matrices=True),
)
class Muon(Optimizer):
    """Muon is momentum SGD for matrices only. It makes each update nearly orthogonal with a few
    Newton-Schulz iterations, and multiplies it by a scale that depends on the matrix's shape.

        m ← momentum·m + (1 − momentum)·g
        u = momentum·m + (1 − momentum)·g
        w ← (1 − lr·weight_decay)·w
        w ← w − lr·scale·orthogonalise(u)

    With ``nesterov=False``, u is m. The iterations run in bfloat16, whereas Keras's run in the
    parameter's dtype.
    """

    _COUNTERS: ClassVar[Mapping[str, float]] = {}
    _SCALES: ClassVar = {
        None: muon.aspect_scale,
        "original": muon.aspect_scale,
        "match_rms_adamw": muon.adam_scale,
        "spectral_unclamped": muon.spectral_scale,
    }

    def __init__(
        self,
        params: Params,
        lr: Scalar = 1e-3,
        weight_decay: float = 0.1,
        momentum: float = 0.95,
        nesterov: bool = True,
        ns_coefficients: tuple[float, float, float] = (3.4445, -4.775, 2.0315),
        eps: float = 1e-7,
        ns_steps: int = 5,
        adjust_lr_fn: str | None = None,
    ) -> None:
        non_negative(lr=lr, weight_decay=weight_decay, momentum=momentum)
        defaults = dict(
            lr=lr,
            weight_decay=weight_decay,
            momentum=momentum,
            nesterov=nesterov,
            ns_coefficients=ns_coefficients,
            eps=eps,
            ns_steps=ns_steps,
            adjust_lr_fn=adjust_lr_fn,
        )
        super().__init__(params, defaults)

    def _check(self, group: Group) -> None:
        super()._check(group)
        for w in group["params"]:
            require(
                w.ndim == 2 and w.size > 0,
                "the shape of each of Muon's params",
                w.shape,
                "two-dimensional and not empty",
            )

    def _slots(self, group: Group) -> Mapping[str, float]:
        return {"momentum_buffer": 0}

    def _decay(self, group: Group) -> Step:
        lr, decay = numbers(group, "lr", "weight_decay")
        return modifiers.decoupled_decay(lr=lr, decay=decay)

    def _rule(self, group: Group, counts: Counts) -> Step:
        one_of("adjust_lr_fn", group["adjust_lr_fn"], list(self._SCALES))
        coefficients, steps = group["ns_coefficients"], integer("ns_steps", group["ns_steps"])
        require(np.shape(coefficients) == (3,), "ns_coefficients", coefficients, "three numbers")
        require(steps < 100, "ns_steps", steps, "under 100")
        a, b, c = (number("each of ns_coefficients", x) for x in coefficients)
        lr, momentum, epsilon = numbers(group, "lr", "momentum", "eps")
        rule = muon.in_bfloat16(self._SCALES[group["adjust_lr_fn"]])
        return rule(
            lr=lr,
            momentum=momentum,
            nesterov=bool(group["nesterov"]),
            a=a,
            b=b,
            c=c,
            steps=steps,
            epsilon=epsilon,
        )
