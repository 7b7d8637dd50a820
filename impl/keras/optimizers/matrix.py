"""Keras's optimizers that treat a matrix as more than its elements."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from impl.arguments import integer
from impl.engine import Step
from impl.keras.dialect import OPTIMIZERS
from impl.keras.optimizers.adam import moments
from impl.keras.optimizers.optimizer import Now, Optimizer, Rate
from impl.keras.optimizers.tracked import Tracked
from impl.operands import Variable
from impl.records import Record, Role, Takes, algorithms
from impl.rules import adafactor, adam, muon


@Record(OPTIMIZERS, algorithms.ADAFACTOR, takes=Takes(sparse=True))
class Adafactor(Optimizer):
    """w ← w − min(lr, 1 / √t)·max(ε₂, RMS(w))·u / max(1, RMS(u) / d), with u = g / √v. For a
    matrix, v comes from the averages of its rows and columns.

    `impl.rules.adafactor` says how torch's differs.

    As in Keras, the rate is held to 1 / √t whatever ``relative_step`` says.
    """

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta_2_decay: float = -0.8,
        epsilon_1: float = 1e-30,
        epsilon_2: float = 1e-3,
        clip_threshold: float = 1.0,
        relative_step: bool = True,
        weight_decay: float | None = None,
        clipnorm: float | None = None,
        clipvalue: float | None = None,
        global_clipnorm: float | None = None,
        use_ema: bool = False,
        ema_momentum: float = 0.99,
        ema_overwrite_frequency: int | None = None,
        loss_scale_factor: float | None = None,
        gradient_accumulation_steps: int | None = None,
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        self._start(locals())

    def _build(self, tracked: list[Tracked]) -> list[Variable]:
        variables = []
        for one in tracked:
            shape, dtype = one.w.shape, one.w.dtype
            if len(shape) > 1:
                one.slots.update(
                    rows=np.zeros(shape[:-1], dtype),
                    columns=np.zeros((*shape[:-2], shape[-1]), dtype),
                )
            # Keras's list has two unused variables in their place for a vector.
            factors = (one.slots.get(name, np.zeros((), np.int32)) for name in ("rows", "columns"))
            variables += [*(Variable(x, one.name) for x in factors), one.add("velocity")]
        return variables

    def _kind(self, tracked: Tracked) -> Any:
        return tracked.w.ndim > 1

    def _rule(self, now: Now) -> Step:
        rule = adafactor.padded_matrix if now.tracked.w.ndim > 1 else adafactor.padded_vector
        return rule(
            lr=now.lr,
            t=now.t,
            decay=self._number("beta_2_decay"),
            epsilon1=self._number("epsilon_1"),
            epsilon2=self._cast("epsilon_2"),
            limit=self._number("clip_threshold"),
        )


@Record(
    OPTIMIZERS,
    algorithms.MUON,
    arguments={"epsilon": Role.EPSILON, "momentum": Role.MOMENTUM, "nesterov": Role.NESTEROV},
    takes=Takes(sparse=True),
)
class Muon(Optimizer):
    """Muon for matrices, and AdamW for the rest, for embeddings and for ``exclude_layers``.

    Those go by the names of `impl.Variable`s. torch's Muon takes only matrices.
    """

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        adam_beta_1: float = 0.9,
        adam_beta_2: float = 0.999,
        adam_weight_decay: float | None = 0.004,
        epsilon: float = 1e-7,
        weight_decay: float | None = 0.004,
        clipnorm: float | None = None,
        clipvalue: float | None = None,
        global_clipnorm: float | None = None,
        use_ema: bool = False,
        ema_momentum: float = 0.99,
        ema_overwrite_frequency: int | None = None,
        loss_scale_factor: float | None = None,
        gradient_accumulation_steps: int | None = None,
        name: str | None = None,
        exclude_layers: Sequence[str] | None = None,
        exclude_embeddings: bool = True,
        muon_a: float = 3.4445,
        muon_b: float = -4.775,
        muon_c: float = 2.0315,
        adam_lr_ratio: float = 1,
        momentum: float = 0.95,
        ns_steps: int = 5,
        nesterov: bool = True,
        rms_rate: float | None = 0.2,
        **kwargs: Any,
    ) -> None:
        self._start(locals())

    def _build(self, tracked: list[Tracked]) -> list[Variable]:
        patterns = list(self._setting("exclude_layers") or ())
        patterns += ["(?i)embedding"] if self._setting("exclude_embeddings") else []
        variables = []
        for one in tracked:
            variables.append(one.add("momentum"))
            if one.w.ndim != 2 or any(re.search(pattern, one.name) for pattern in patterns):
                variables.append(one.add("velocity"))
        return variables

    def _decay_setting(self, tracked: Tracked) -> str:
        return "adam_weight_decay" if "velocity" in tracked.slots else "weight_decay"

    def _kind(self, tracked: Tracked) -> Any:
        return tracked.w.shape, "velocity" in tracked.slots

    def _rule(self, now: Now) -> Step:
        if "velocity" in now.tracked.slots:
            lr = float(np.float32(now.lr) * np.float32(self._number("adam_lr_ratio")))
            return adam.adam_hat(**moments(self, now, "adam_") | {"lr": lr})
        rows, columns = now.tracked.w.shape
        scale = 1.0
        if self._setting("rms_rate") is not None:
            scale = muon.adam_scale(rows, columns, self._number("rms_rate"))
        return muon.in_own_dtype(
            lr=now.lr * scale,
            momentum=self._number("momentum"),
            nesterov=bool(self._setting("nesterov")),
            steps=integer("ns_steps", self._setting("ns_steps")),
            **{name: self._number("muon_" + name) for name in "abc"},
        )
