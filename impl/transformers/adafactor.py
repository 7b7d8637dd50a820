"""Hugging Face's Adafactor, which came from fairseq."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from impl.arguments import number
from impl.engine import Rule, Step
from impl.engine.rule import slot_shapes
from impl.operands import Array, DType
from impl.optimizer.grouped import Counts
from impl.optimizer.groups import Group, numbers
from impl.optimizer.state import Entry
from impl.records import Decay, Epsilon, Record, Role, Takes, Traits, algorithms
from impl.rules import adafactor
from impl.torch.optim import Optimizer
from impl.torch.optim.groups import Params
from impl.torch.optim.lr_scheduler import LambdaLR
from impl.torch.optim.matrix import by_rank
from impl.transformers.dialect import OPTIMIZERS


@Record(
    OPTIMIZERS,
    algorithms.ADAFACTOR,
    arguments={
        "decay_rate": Role.AVERAGING_POWER,
        "eps[0]": Role.SQUARES_EPSILON,
        "eps[1]": Role.LEAST_WEIGHT_SCALE,
        "clip_threshold": Role.UPDATE_CLIP,
        "relative_step": Role.OWN_RATE,
    },
    traits=Traits(
        decay=Decay.DECOUPLED,
        epsilon=Epsilon.IN_THE_SQUARES,
        measures_before_decay=True,
        caps_rate=False,
    ),
    takes=Takes(half_precision=False),
)
class Adafactor(Optimizer):
    """Hugging Face's Adafactor is an adaptive optimizer that saves memory: for a matrix, it
    averages the squared gradients by row and by column. By default it chooses its own learning
    rate.

        u = g / √v
        r = lr·max(eps[1], RMS(w))
        d = r·u / max(1, RMS(u) / clip_threshold)
        w ← w − r·weight_decay·w − d

    With ``relative_step``, which is the default, min(0.01, 1 / √t) takes the place of ``lr``.
    torch's Adafactor also caps a given learning rate at 1 / √t, has no momentum, and does not scale
    its weight decay by RMS(w).
    """

    def __init__(
        self,
        params: Params,
        lr: float | None = None,
        eps: tuple[float, float] = (1e-30, 1e-3),
        clip_threshold: float = 1.0,
        decay_rate: float = -0.8,
        beta1: float | None = None,
        weight_decay: float = 0.0,
        scale_parameter: bool = True,
        relative_step: bool = True,
        warmup_init: bool = False,
    ) -> None:
        if lr is not None and relative_step:
            raise ValueError(
                "lr needs relative_step=False: with relative_step=True, Adafactor chooses its own "
                "learning rate"
            )
        if warmup_init and not relative_step:
            raise ValueError("warmup_init needs relative_step=True")
        defaults = dict(
            lr=lr,
            eps=eps,
            clip_threshold=clip_threshold,
            decay_rate=decay_rate,
            beta1=beta1,
            weight_decay=weight_decay,
            scale_parameter=scale_parameter,
            relative_step=relative_step,
            warmup_init=warmup_init,
        )
        super().__init__(params, defaults)

    def _options(
        self, groups: list[Group], params: list[Array], grads: list[Any]
    ) -> tuple[list[Group], list[Any]]:
        return by_rank(*super()._options(groups, params, grads), params)

    def _slots(self, group: Group) -> Mapping[str, float]:
        names = ["exp_avg_sq_row", "exp_avg_sq_col"] if group.get("_factored") else ["exp_avg_sq"]
        momentum = [] if group["beta1"] is None else ["exp_avg"]
        return dict.fromkeys(["RMS", *names, *momentum], 0)

    def _stored(self, counters: Mapping[str, float], dtype: DType) -> Entry:
        return {name: np.int64(value) for name, value in counters.items()}

    def _new_state(self, group: Group, w: Array) -> Entry:
        if w.itemsize < 4:
            raise TypeError(f"a parameter has dtype {w.dtype}, and must be float32 or float64")
        group = group | {"_factored": w.ndim > 1}
        shapes = slot_shapes(_rule_of(group)(), w.shape)
        slots = (np.zeros(shape, w.dtype) for shape in shapes)
        return self._stored(self._COUNTERS, w.dtype) | dict(
            zip(self._slots(group), slots, strict=True)
        )

    def _decay(self, group: Group) -> Step:
        return ()

    def _rule(self, group: Group, counts: Counts) -> Step:
        t = counts.after["step"]
        decay, limit, weight_decay = numbers(group, "decay_rate", "clip_threshold", "weight_decay")
        first, second = (number("eps", x) for x in group["eps"])
        return _rule_of(group)(
            lr=_unscaled_rate(group, t),
            decay=decay,
            t=t,
            weight_decay=weight_decay,
            epsilon1=first,
            epsilon2=second,
            limit=limit,
            scales=float(group["scale_parameter"]),
            beta1=number("beta1", group["beta1"] or 0),
        )


def _rule_of(group: Group) -> Rule:
    return adafactor.with_momentum(bool(group.get("_factored")), group["beta1"] is not None)


def _unscaled_rate(group: Group, t: float) -> float:
    if not group["relative_step"]:
        return number("lr", group["lr"])
    return min(1e-6 * t if group["warmup_init"] else 1e-2, 1 / math.sqrt(t))


class AdafactorSchedule(LambdaLR):
    """Reports the learning rate that Adafactor chose for each group's first parameter."""

    def __init__(self, optimizer: Adafactor, initial_lr: float = 0.0) -> None:
        for group in optimizer.param_groups:
            group["initial_lr"] = initial_lr
        super().__init__(optimizer, lambda _: initial_lr)
        for group in optimizer.param_groups:
            del group["initial_lr"]

    def get_lr(self) -> list[float]:
        rates = list(self.base_lrs)
        for i, group in enumerate(self.optimizer.param_groups):
            if entry := self.optimizer.state.get(group["params"][0]):
                scale = max(group["eps"][1], float(entry["RMS"])) if group["scale_parameter"] else 1
                rates[i] = scale * _unscaled_rate(group, entry["step"])
        return rates


def get_adafactor_schedule(optimizer: Adafactor, initial_lr: float = 0.0) -> AdafactorSchedule:
    return AdafactorSchedule(optimizer, initial_lr)
