"""Keras's optimizers that use the row and column structure of a matrix."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from impl.arguments import integer
from impl.engine import Step
from impl.keras.configs import keeps_arguments
from impl.keras.dialect import OPTIMIZERS
from impl.keras.optimizers.adam import moments
from impl.keras.optimizers.members import Member, SlotLists
from impl.keras.optimizers.optimizer import Optimizer, Rate, StepContext, found_by
from impl.operands import Variable
from impl.optimizer.state import Entry
from impl.records import Epsilon, Record, Role, Takes, Traits, algorithms
from impl.rules import adafactor, adam, muon


@Record(
    OPTIMIZERS,
    algorithms.ADAFACTOR,
    arguments={
        "beta_2_decay": Role.AVERAGING_POWER,
        "epsilon_1": Role.SQUARES_EPSILON,
        "epsilon_2": Role.LEAST_WEIGHT_SCALE,
        "clip_threshold": Role.UPDATE_CLIP,
    },
    traits=Traits(epsilon=Epsilon.IN_THE_SQUARES),
    takes=Takes(sparse=True),
)
class Adafactor(Optimizer):
    """Adafactor, which saves memory by estimating a matrix's second moment v from the averages of
    its rows and columns. It scales each step to the size of the weights.

        u = g / √v
        u ← u / max(1, RMS(u) / clip_threshold)
        w ← w − min(lr, 1 / √t)·max(epsilon_2, RMS(w))·u

    As in Keras, the learning rate is capped at 1 / √t even with ``relative_step=False``.
    `impl.rules.adafactor` says how torch's Adafactor differs.
    """

    @keeps_arguments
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
        super().__init__(learning_rate, kwargs)

    def _slots(self, member: Member) -> SlotLists:
        if member.w.ndim > 1:
            return [{"rows": 0, "columns": 0, "velocity": 0}]
        return [{"velocity": 0}]

    def _entry_for(self, member: Member) -> Entry:
        entry, shape = super()._entry_for(member), member.w.shape
        if len(shape) > 1:
            entry["rows"] = np.zeros(shape[:-1], member.w.dtype)
            entry["columns"] = np.zeros((*shape[:-2], shape[-1]), member.w.dtype)
        return entry

    def _listed_slots(self, member: Member, index: int) -> list[Variable]:
        entry = self._state[member.w]
        # For a vector, Keras's list has two unused variables in their place.
        factors = [entry.get(name, np.zeros((), np.int32)) for name in ("rows", "columns")]
        listed = [Variable(factor, member.name) for factor in factors]
        return [*listed, member.shown("velocity", entry["velocity"])]

    def _rule(self, now: StepContext) -> Step:
        rule = adafactor.padded_matrix if now.member.w.ndim > 1 else adafactor.padded_vector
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
    arguments={
        "epsilon": Role.EPSILON,
        "momentum": Role.MOMENTUM,
        "nesterov": Role.NESTEROV,
        "muon_a": Role.NEWTON_SCHULZ_A,
        "muon_b": Role.NEWTON_SCHULZ_B,
        "muon_c": Role.NEWTON_SCHULZ_C,
        "ns_steps": Role.NEWTON_SCHULZ_STEPS,
        "rms_rate": Role.UPDATE_RMS,
    },
    takes=Takes(sparse=True),
)
class Muon(Optimizer):
    """Muon, which orthogonalizes the momentum of each weight matrix with Newton-Schulz iterations.
    It uses AdamW for embeddings, for ``exclude_layers`` and for variables that are not matrices.

    Embeddings and excluded layers are recognized by name, so wrap their arrays in `impl.Variable`.
    torch's Muon takes only matrices.
    """

    @keeps_arguments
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
        super().__init__(learning_rate, kwargs)

    def _slots(self, member: Member) -> SlotLists:
        patterns = list(self._setting("exclude_layers") or ())
        if self._setting("exclude_embeddings"):
            patterns.append("(?i)embedding")
        if member.w.ndim != 2 or any(re.search(pattern, member.name) for pattern in patterns):
            return [{"momentum": 0, "velocity": 0}]
        return [{"momentum": 0}]

    def _name_filter(self) -> Callable[[str], bool] | None:
        return found_by([*self._spared_names, *(self._setting("exclude_layers") or ())])

    def _decay_setting(self, member: Member) -> str:
        return "adam_weight_decay" if "velocity" in member.slots else "weight_decay"

    def _variant(self, member: Member) -> Hashable:
        return member.w.shape

    def _rule(self, now: StepContext) -> Step:
        if "velocity" in now.member.slots:
            lr = float(np.float32(now.lr) * np.float32(self._number("adam_lr_ratio")))
            return adam.epsilon_hat_adam(**moments(self, now, "adam_") | {"lr": lr})
        rows, columns = now.member.w.shape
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
