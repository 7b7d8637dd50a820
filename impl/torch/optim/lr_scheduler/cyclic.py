"""torch's schedulers that rise and fall, and move the momentum in the opposite direction."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

from impl.arguments import (
    fraction,
    function,
    non_negative,
    number,
    one_of,
    positive,
    whole,
)
from impl.records import Record, Role, algorithms
from impl.schedules import anneal, cycles
from impl.schedules.numbers import Numbers
from impl.torch.dialect import SCHEDULERS
from impl.torch.optim.lr_scheduler.base import LRScheduler, numbers_per_group
from impl.torch.optim.optimizer import Optimizer

_PerGroup: TypeAlias = float | Sequence[float]


class _Level(NamedTuple):
    """The keys under which a group holds its values at one end of a phase of `OneCycleLR`."""

    lr: str
    momentum: str


class _WithMomentum(LRScheduler):
    """Sets ``momentum`` (or the first of ``betas``) along with the learning rate."""

    _JUMPS = False

    def _momenta(
        self, optimizer: Optimizer, cycle: bool, base: _PerGroup, peak: _PerGroup
    ) -> list[dict[str, float]]:
        """The momentum bounds to store in each group."""
        self.cycle_momentum = cycle
        if not cycle:
            return [{} for _ in optimizer.param_groups]
        if not optimizer.defaults.keys() & {"momentum", "betas"}:
            raise ValueError(
                f"cycle_momentum is set, but {type(optimizer).__name__} has no momentum or betas: "
                "pass cycle_momentum=False"
            )
        self.use_beta1 = "betas" in optimizer.defaults
        lows = numbers_per_group(optimizer, "base_momentum", base)
        highs = numbers_per_group(optimizer, "max_momentum", peak)
        return [dict(base_momentum=a, max_momentum=b) for a, b in zip(lows, highs, strict=True)]

    def _momenta_now(self) -> list[Numbers]:
        """Each group's momentum at `last_epoch`."""
        raise NotImplementedError

    def _set(self, rates: list[float]) -> None:
        super()._set(rates)
        if not self.cycle_momentum:
            return
        momenta = self._momenta_now()
        for i, group in enumerate(self.optimizer.param_groups):
            momentum = float(momenta[i])
            if self.use_beta1:
                group["betas"] = (momentum, *group["betas"][1:])
            else:
                group["momentum"] = momentum


@Record(
    SCHEDULERS,
    algorithms.CYCLIC,
    arguments={
        "base_lr": Role.BASE_RATE,
        "max_lr": Role.MAX_RATE,
        "step_size_up": Role.STEPS_UP,
        "step_size_down": Role.STEPS_DOWN,
        "gamma": Role.DECAY_RATE,
    },
)
class CyclicLR(_WithMomentum):
    """Moves the learning rate up and down between two bounds, in a triangular wave. By default it
    also moves the optimizer's momentum, in the opposite direction.

        lr(t) = base_lr + (max_lr − base_lr)·x·s

    In each cycle, x rises linearly from 0 to 1 and falls back. The scale s is 1 in the mode
    "triangular", halves with each cycle in "triangular2", and is gamma^t in "exp_range".
    """

    _FUNCTIONS = ("_scale_fn_custom",)

    def __init__(
        self,
        optimizer: Optimizer,
        base_lr: _PerGroup,
        max_lr: _PerGroup,
        step_size_up: int = 2000,
        step_size_down: int | None = None,
        mode: str = "triangular",
        gamma: float = 1.0,
        scale_fn: Callable[[float], float] | None = None,
        scale_mode: str = "cycle",
        cycle_momentum: bool = True,
        base_momentum: _PerGroup = 0.8,
        max_momentum: _PerGroup = 0.9,
        last_epoch: int = -1,
    ) -> None:
        lows = numbers_per_group(optimizer, "base_lr", base_lr)
        self.max_lrs = numbers_per_group(optimizer, "max_lr", max_lr)
        down = step_size_up if step_size_down is None else step_size_down
        positive(step_size_up=step_size_up)
        non_negative(step_size_down=down)
        if scale_fn is None:
            one_of("mode", mode, cycles.MODES)
        else:
            function("scale_fn", scale_fn)
        self.total_size = float(step_size_up + down)
        self.step_ratio = step_size_up / self.total_size
        self.mode, self.gamma = mode, number("gamma", gamma)
        self._scale_fn_custom, self.scale_mode = scale_fn, scale_mode
        momenta = self._momenta(optimizer, cycle_momentum, base_momentum, max_momentum)
        if cycle_momentum:
            self.base_momentums = [group["base_momentum"] for group in momenta]
            self.max_momentums = [group["max_momentum"] for group in momenta]
        if last_epoch == -1:
            for group, low, momentum in zip(optimizer.param_groups, lows, momenta, strict=True):
                group.update(momentum, lr=low)
        super().__init__(optimizer, last_epoch)
        self.base_lrs = lows

    def _follows_formula(self) -> bool:
        """Its step 0 starts from an earlier scheduler's ``initial_lr``, if there is one."""
        initial = [group.get("initial_lr") for group in self.optimizer.param_groups]
        return (self.last_epoch != 0 or initial == self.base_lrs) and super()._follows_formula()

    def _height(self, step: Numbers) -> Numbers:
        up = self.step_ratio * self.total_size
        scale = self._scale_fn_custom
        return cycles.triangle(
            step, up, self.total_size, self.mode, self.gamma, scale, self.scale_mode
        )

    def _at(self, step: Numbers, group: int) -> Numbers:
        return anneal.linear(self.base_lrs[group], self.max_lrs[group], self._height(step))

    def _momenta_now(self) -> list[Numbers]:
        height = self._height(float(self.last_epoch))
        bases = self.base_momentums
        return [anneal.linear(peak, bases[i], height) for i, peak in enumerate(self.max_momentums)]


@Record(
    SCHEDULERS,
    algorithms.ONE_CYCLE,
    arguments={
        "max_lr": Role.MAX_RATE,
        "total_steps": Role.PERIOD,
        "epochs": Role.EPOCHS,
        "steps_per_epoch": Role.STEPS_PER_EPOCH,
        "pct_start": Role.RISING_SHARE,
        "div_factor": Role.DIVISOR,
    },
)
class OneCycleLR(_WithMomentum):
    """The one-cycle policy raises the learning rate to ``max_lr``, and then lowers it to far below
    its first value. By default it also moves the optimizer's momentum, in the opposite direction.

        first = max_lr / div_factor
        last = first / final_div_factor
        lr(t) = b + (a − b)·(1 + cos(π·x)) / 2

    By default there are two such cosine phases. In each, x goes from 0 to 1 and the learning rate
    from a to b: from first to ``max_lr``, and then from ``max_lr`` to last. Paddle's takes its last
    learning rate as an argument, and does not change the momentum.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: _PerGroup,
        total_steps: int | None = None,
        epochs: int | None = None,
        steps_per_epoch: int | None = None,
        pct_start: float = 0.3,
        anneal_strategy: str = "cos",
        cycle_momentum: bool = True,
        base_momentum: _PerGroup = 0.85,
        max_momentum: _PerGroup = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
        three_phase: bool = False,
        last_epoch: int = -1,
    ) -> None:
        peaks = numbers_per_group(optimizer, "max_lr", max_lr)
        if total_steps is None:
            if epochs is None or steps_per_epoch is None:
                raise ValueError("give total_steps, or both epochs and steps_per_epoch")
            whole(1, epochs=epochs, steps_per_epoch=steps_per_epoch)
            total_steps = epochs * steps_per_epoch
        whole(1, total_steps=total_steps)
        fraction(pct_start=pct_start)
        positive(div_factor=div_factor, final_div_factor=final_div_factor)
        one_of("anneal_strategy", anneal_strategy, list(anneal.BY_NAME))
        self.total_steps, self._anneal_func_type = total_steps, anneal_strategy
        ends = cycles.one_cycle_ends(total_steps, pct_start, three_phase)
        first = _Level(lr="initial_lr", momentum="max_momentum")
        top = _Level(lr="max_lr", momentum="base_momentum")
        last = _Level(lr="min_lr", momentum="max_momentum")
        levels = [first, top, first, last] if three_phase else [first, top, last]
        self._schedule_phases: list[dict[str, Any]] = [
            dict(
                end_step=end,
                start_lr=a.lr,
                end_lr=b.lr,
                start_momentum=a.momentum,
                end_momentum=b.momentum,
            )
            for end, (a, b) in zip(ends, pairwise(levels), strict=True)
        ]
        momenta = self._momenta(optimizer, cycle_momentum, base_momentum, max_momentum)
        if last_epoch == -1:
            for group, peak, momentum in zip(optimizer.param_groups, peaks, momenta, strict=True):
                start = peak / float(div_factor)
                group.update(
                    momentum, initial_lr=start, max_lr=peak, min_lr=start / float(final_div_factor)
                )
        super().__init__(optimizer, last_epoch)

    def _ends(self) -> list[float]:
        return [phase["end_step"] for phase in self._schedule_phases]

    def _at(self, step: Numbers, group: int) -> Numbers:
        keys = ["initial_lr", *(phase["end_lr"] for phase in self._schedule_phases)]
        values = [self.optimizer.param_groups[group][key] for key in keys]
        return cycles.phases(step, self._ends(), values, anneal.BY_NAME[self._anneal_func_type])

    def _now(self, start: str, end: str) -> list[Any]:
        """Each group's value at `last_epoch`, between the two that a phase names."""
        k, fraction = cycles.phase_at(float(self.last_epoch), self._ends())
        phase, between = self._schedule_phases[k], anneal.BY_NAME[self._anneal_func_type]
        first, last = phase[start], phase[end]
        return [float(between(g[first], g[last], fraction)) for g in self.optimizer.param_groups]

    def get_lr(self) -> list[float]:
        return self._now("start_lr", "end_lr")

    def _momenta_now(self) -> list[Numbers]:
        return self._now("start_momentum", "end_momentum")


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
    """

    _JUMPS = False

    def __init__(
        self,
        optimizer: Optimizer,
        T_0: int,
        T_mult: int = 1,
        eta_min: float = 0.0,
        last_epoch: int = -1,
    ) -> None:
        whole(1, T_0=T_0, T_mult=T_mult)
        self.T_0, self.T_mult, self.eta_min = T_0, T_mult, number("eta_min", eta_min)
        self.T_cur: float = last_epoch
        self.T_i: float = T_0
        super().__init__(optimizer, last_epoch)

    def _next(self, rate: float, group: int) -> float:
        return float(anneal.cosine(self.base_lrs[group], self.eta_min, self.T_cur / self.T_i))

    def _at(self, step: Numbers, group: int) -> Numbers:
        _, since, length = cycles.restarts(step, self.T_0, self.T_mult, exact=True)
        return anneal.cosine(self.base_lrs[group], self.eta_min, since / length)

    def _follows_formula(self) -> bool:
        """One that was built at a later epoch counts its periods from there."""
        in_step = cycles.in_period(self.T_cur, self.T_i, self.T_0, self.T_mult, self.last_epoch)
        return in_step and len(self.base_lrs) == len(self.optimizer.param_groups)

    def step(self, epoch: float | None = None) -> None:
        """Move on by one epoch, or to ``epoch``, which may be fractional."""
        self.T_cur, self.T_i = cycles.moved_in_period(
            self.T_cur,
            self.T_i,
            self.T_0,
            self.T_mult,
            0 if epoch is None and self.last_epoch < 0 else epoch,
        )
        self._move(None if epoch is None else math.floor(epoch))
