"""Paddle's schedulers that rise and fall."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Mapping

from impl.arguments import (
    fraction,
    function,
    integer,
    non_negative,
    number,
    one_of,
    positive,
    require,
    whole,
)
from impl.paddle.dialect import SCHEDULERS
from impl.paddle.optimizer.lr.base import LRScheduler
from impl.records import Record, Role, Traits, algorithms
from impl.schedules import anneal, cycles
from impl.schedules.numbers import Numbers


@Record(
    SCHEDULERS,
    algorithms.ONE_CYCLE,
    arguments={
        "max_learning_rate": Role.MAX_RATE,
        "total_steps": Role.PERIOD,
        "divide_factor": Role.DIVISOR,
        "end_learning_rate": Role.END_RATE,
        "phase_pct": Role.RISING_SHARE,
    },
    traits=Traits(conventions={"end": "ends at end_learning_rate, here {end_learning_rate:g}"}),
)
class OneCycleLR(LRScheduler):
    """The one-cycle policy raises the learning rate to a peak, and then lowers it to
    ``end_learning_rate``.

        first = max_learning_rate / divide_factor
        lr(t) = b + (a − b)·(1 + cos(π·x)) / 2

    By default there are two such cosine phases. In each, x goes from 0 to 1 and the learning rate
    from a to b: from first to the peak, and then from the peak to ``end_learning_rate``. torch's
    ends at a fraction of its peak instead.
    """

    def __init__(
        self,
        max_learning_rate: float,
        total_steps: int,
        divide_factor: float = 25.0,
        end_learning_rate: float = 0.0001,
        phase_pct: float = 0.3,
        anneal_strategy: str = "cos",
        three_phase: bool = False,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        non_negative(max_learning_rate=max_learning_rate, end_learning_rate=end_learning_rate)
        positive(total_steps=integer("total_steps", total_steps), divide_factor=divide_factor)
        fraction(phase_pct=phase_pct)
        require(
            not three_phase or phase_pct < 0.5, "phase_pct", phase_pct, "under 0.5 for three phases"
        )
        one_of("anneal_strategy", anneal_strategy, list(anneal.BY_NAME))
        peak, end = float(max_learning_rate), float(end_learning_rate)
        start = peak / float(divide_factor)
        self.total_steps, self._anneal = total_steps, anneal.BY_NAME[anneal_strategy]
        self._ends = cycles.one_cycle_ends(total_steps, phase_pct, three_phase)
        self._rates = [start, peak, start, end] if three_phase else [start, peak, end]
        super().__init__(start, last_epoch, verbose)

    def _at(self, step: Numbers) -> Numbers:
        return cycles.phases(step, self._ends, self._rates, self._anneal)


@Record(
    SCHEDULERS,
    algorithms.CYCLIC,
    arguments={
        "base_learning_rate": Role.BASE_RATE,
        "max_learning_rate": Role.MAX_RATE,
        "step_size_up": Role.STEPS_UP,
        "step_size_down": Role.STEPS_DOWN,
        "exp_gamma": Role.DECAY_RATE,
    },
)
class CyclicLR(LRScheduler):
    """Moves the learning rate up and down between a base and a maximum, in a triangular wave.

        lr(t) = base + (max − base)·x·s

    In each cycle, x rises linearly from 0 to 1 and falls back. The scale s is 1 in the mode
    "triangular", halves with each cycle in "triangular2", and is exp_gamma^t in "exp_range". Unlike
    torch's, it does not change the momentum.
    """

    def __init__(
        self,
        base_learning_rate: float,
        max_learning_rate: float,
        step_size_up: int,
        step_size_down: int | None = None,
        mode: str = "triangular",
        exp_gamma: float = 1.0,
        scale_fn: Callable[[float], float] | None = None,
        scale_mode: str = "cycle",
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        non_negative(base_learning_rate=base_learning_rate, max_learning_rate=max_learning_rate)
        up = integer("step_size_up", step_size_up)
        down = up if step_size_down is None else integer("step_size_down", step_size_down)
        positive(step_size_up=up, step_size_down=down)
        if scale_fn is None:
            one_of("mode", mode, cycles.MODES)
        else:
            function("scale_fn", scale_fn)
        one_of("scale_mode", scale_mode, ("cycle", "iterations"))
        self.max_lr = float(max_learning_rate)
        self._shape = (up, up + down, mode, number("exp_gamma", exp_gamma), scale_fn, scale_mode)
        super().__init__(base_learning_rate, last_epoch, verbose)

    def _at(self, step: Numbers) -> Numbers:
        return anneal.linear(self.base_lr, self.max_lr, cycles.triangle(step, *self._shape))


@Record(
    SCHEDULERS,
    algorithms.RESTARTS,
    arguments={"T_0": Role.FIRST_PERIOD, "T_mult": Role.PERIOD_FACTOR, "eta_min": Role.FLOOR},
)
class CosineAnnealingWarmRestarts(LRScheduler):
    """Lowers the learning rate along half a cosine wave, and then restarts from the initial value
    (SGDR). Each period is ``T_mult`` times as long as the previous one.

        Tᵢ = T_0·T_mult^i, after i restarts
        s = the epochs since the last restart
        c = (1 + cos(π·s / Tᵢ)) / 2
        lr(t) = eta_min + (lr₀ − eta_min)·c

    Paddle does not save its position in the period, so its restored scheduler starts the cosine
    again. Here the state also has ``T_cur`` and ``T_i``. When a state that Paddle saved is loaded,
    they are computed from the epoch.
    """

    _KEYS = (*LRScheduler._KEYS, "T_cur", "T_i")
    # A jump counts the restarts with a logarithm, which can come out one short.
    _JUMPS = False

    def __init__(
        self,
        learning_rate: float,
        T_0: int,
        T_mult: int = 1,
        eta_min: float = 0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        whole(1, T_0=T_0, T_mult=T_mult)
        self.T_0, self.T_mult, self.eta_min = T_0, T_mult, number("eta_min", eta_min)
        self.T_cur: float = last_epoch
        self.T_i: float = T_0
        super().__init__(learning_rate, last_epoch, verbose)

    def _at(self, step: Numbers) -> Numbers:
        _, since, length = cycles.restarts(step, self.T_0, self.T_mult, exact=True)
        return anneal.cosine(self.base_lr, self.eta_min, since / length)

    def _follows_formula(self) -> bool:
        """One that was built at a later epoch counts its periods from there."""
        return cycles.in_period(self.T_cur, self.T_i, self.T_0, self.T_mult, self.last_epoch)

    def get_lr(self) -> float:
        return float(anneal.cosine(self.base_lr, self.eta_min, self.T_cur / self.T_i))

    def step(self, epoch: float | None = None) -> None:
        """Move on by one epoch, or to ``epoch``, which may be fractional."""
        to = 0 if epoch is None and self.last_epoch < 0 else epoch
        self.T_cur, self.T_i = cycles.moved_in_period(
            self.T_cur, self.T_i, self.T_0, self.T_mult, to, operator.sub
        )
        super().step(None if epoch is None else math.floor(epoch))

    def _completed(self, state: Mapping[str, object]) -> dict[str, object]:
        epoch = number("last_epoch", state.get("last_epoch", 0))
        _, since, length = cycles.restarts(epoch, self.T_0, self.T_mult, exact=True)
        return {"T_cur": float(since), "T_i": float(length), **state}

    def _check_state(self, state: Mapping[str, object]) -> None:
        super()._check_state(self._completed(state))

    def _load(self, state: Mapping[str, object]) -> None:
        super()._load(self._completed(state))
