"""Hugging Face's schedules. Each sets a ``LambdaLR`` on one of `impl.torch`'s optimizers.

A warm-up is a line from 0, so the first step has a learning rate of 0. ``num_training_steps``
includes the warm-up.
"""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from typing import Any

from impl.arguments import one_of
from impl.records import Algorithm, Record, Role, Traits, algorithms
from impl.schedules import anneal, decay
from impl.torch.optim import Optimizer
from impl.torch.optim.lr_scheduler import LambdaLR, ReduceLROnPlateau
from impl.transformers.dialect import SCHEDULERS

#: A function from a step to a factor on the optimizer's learning rate.
Factor = Callable[[float], Any]

_WARMS_UP = Traits(length_includes_warmup=True)
_FLOORS = {"min_lr": Role.FLOOR, "min_lr_rate": Role.FLOOR_SHARE}
#: The shapes of a warm-up. Each maps its progress, from 0 to 1, to a height from 0 to 1.
_RISES: dict[str, Factor] = {
    "linear": lambda done: done,
    "cosine": lambda done: anneal.cosine(0, 1, done),
    "1-sqrt": lambda done: 1 - math.sqrt(1 - done),
}


def _after_warmup(optimizer: Optimizer, warmup: int, later: Factor, last_epoch: int) -> LambdaLR:
    """``later`` is given the steps since the warm-up."""

    def factor(step: int) -> Any:
        return step / max(1, warmup) if step < warmup else later(step - warmup)

    return LambdaLR(optimizer, factor, last_epoch)


def _waves(length: float, cycles: float, floor: float) -> Factor:
    return lambda since: max(0.0, anneal.cosine(1, floor, 2 * cycles * since / max(1, length)))


@Record(SCHEDULERS, algorithms.FIXED)
def get_constant_schedule(optimizer: Optimizer, last_epoch: int = -1) -> LambdaLR:
    """Keeps the optimizer's learning rate unchanged.

        lr(t) = lr₀

    Here t is the number of steps that the scheduler has taken.
    """
    return LambdaLR(optimizer, lambda _: 1.0, last_epoch)


@Record(SCHEDULERS, algorithms.WARMUP_TO_FIXED)
def get_constant_schedule_with_warmup(
    optimizer: Optimizer, num_warmup_steps: int, last_epoch: int = -1
) -> LambdaLR:
    """Raises the learning rate linearly from 0 to the optimizer's own, and then keeps it there.

        lr(t) = lr₀·t / W, while t < W
        lr(t) = lr₀, after that

    W is ``num_warmup_steps``.
    """
    return _after_warmup(optimizer, num_warmup_steps, lambda _: 1.0, last_epoch)


@Record(SCHEDULERS, algorithms.LINE, traits=_WARMS_UP)
def get_linear_schedule_with_warmup(
    optimizer: Optimizer, num_warmup_steps: int, num_training_steps: int, last_epoch: int = -1
) -> LambdaLR:
    """Warms the learning rate up linearly from 0, and then lowers it linearly to 0, where it stays.
    This is the Trainer's default schedule.

        lr(t) = lr₀·t / W, while t < W
        lr(t) = lr₀·max(0, (T − t) / (T − W))

    W is ``num_warmup_steps``, and T is ``num_training_steps``.
    """
    length = num_training_steps - num_warmup_steps
    return _after_warmup(
        optimizer,
        num_warmup_steps,
        lambda since: max(0.0, (length - since) / max(1, length)),
        last_epoch,
    )


@Record(SCHEDULERS, algorithms.COSINE, traits=_WARMS_UP)
def get_cosine_schedule_with_warmup(
    optimizer: Optimizer,
    num_warmup_steps: int,
    num_training_steps: int,
    num_cycles: float = 0.5,
    last_epoch: int = -1,
) -> LambdaLR:
    """Warms the learning rate up linearly from 0, and then lowers it to 0 along a cosine.

        lr(t) = lr₀·t / W, while t < W
        x = (t − W) / (T − W), after that
        lr(t) = lr₀·(1 + cos(2π·num_cycles·x)) / 2

    W is ``num_warmup_steps``, and T is ``num_training_steps``. After step T the learning rate rises
    again, whereas optax's and Keras's stay at their minimum.
    """
    waves = _waves(num_training_steps - num_warmup_steps, num_cycles, 0.0)
    return _after_warmup(optimizer, num_warmup_steps, waves, last_epoch)


@Record(
    SCHEDULERS,
    Algorithm(
        "Hard restarts",
        "Restarts",
        equation="lr(t) = lr₀·(1 + cos(π·(n·x mod 1))) / 2, as x rises to 1 after the warm-up",
    ),
    traits=_WARMS_UP,
)
def get_cosine_with_hard_restarts_schedule_with_warmup(
    optimizer: Optimizer,
    num_warmup_steps: int,
    num_training_steps: int,
    num_cycles: int = 1,
    last_epoch: int = -1,
) -> LambdaLR:
    """Warms the learning rate up linearly from 0, and then lowers it to 0 along a cosine
    ``num_cycles`` times, restarting from the peak each time.

        lr(t) = lr₀·t / W, while t < W
        x = num_cycles·(t − W) / (T − W) mod 1
        lr(t) = lr₀·(1 + cos(π·x)) / 2, while t < T
        lr(t) = 0, after that

    W is ``num_warmup_steps``, and T is ``num_training_steps``.
    """

    def later(since: float) -> Any:
        done = since / max(1, num_training_steps - num_warmup_steps)
        return anneal.cosine(1, 0, num_cycles * done % 1) if done < 1 else 0.0

    return _after_warmup(optimizer, num_warmup_steps, later, last_epoch)


@Record(
    SCHEDULERS,
    algorithms.POLYNOMIAL,
    arguments={"lr_end": Role.END_RATE, "power": Role.POWER},
    traits=_WARMS_UP,
)
def get_polynomial_decay_schedule_with_warmup(
    optimizer: Optimizer,
    num_warmup_steps: int,
    num_training_steps: int,
    lr_end: float = 1e-7,
    power: float = 1.0,
    last_epoch: int = -1,
) -> LambdaLR:
    """Warms the learning rate up linearly from 0, and then lowers it to ``lr_end`` along a
    polynomial, which is a straight line by default.

        lr(t) = lr₀·t / W, while t < W
        x = min((t − W) / (T − W), 1), after that
        lr(t) = lr_end + (lr₀ − lr_end)·(1 − x)^power

    W is ``num_warmup_steps``, and T is ``num_training_steps``. lr₀ is the optimizer's default
    learning rate. A group with another learning rate follows the same curve in proportion, so it
    does not end at ``lr_end``.
    """
    start, length = optimizer.defaults["lr"], num_training_steps - num_warmup_steps
    if not start > lr_end:
        raise ValueError(f"lr_end must be less than the learning rate, {start}, but is {lr_end}")

    def later(since: float) -> Any:
        if since > length:
            return lr_end / start
        return decay.polynomial(float(since), start, lr_end, length, float(power)) / start

    return _after_warmup(optimizer, num_warmup_steps, later, last_epoch)


@Record(
    SCHEDULERS,
    Algorithm(
        "Inverse root",
        "Inverse time",
        equation="lr(t) = lr₀ / √(1 + (t − W)/T), after a warm-up of W steps",
    ),
    arguments={"timescale": Role.FIRST_PERIOD},
)
def get_inverse_sqrt_schedule(
    optimizer: Optimizer, num_warmup_steps: int, timescale: int | None = None, last_epoch: int = -1
) -> LambdaLR:
    """Warms the learning rate up linearly from 0, and then lowers it with the inverse square root
    of the step.

        lr(t) = lr₀·t / W, while t < W
        lr(t) = lr₀ / √(1 + (t − W) / timescale)

    W is ``num_warmup_steps``. By default ``timescale`` is W, or 10,000 if there is no warm-up.
    """
    scale = (num_warmup_steps or 10_000) if timescale is None else timescale
    return _after_warmup(
        optimizer, num_warmup_steps, lambda since: 1 / math.sqrt(1 + since / scale), last_epoch
    )


def _floor(optimizer: Optimizer, rate: float | None, share: float | None) -> float:
    if rate is not None and share is None:
        return float(rate / optimizer.defaults["lr"])
    if rate is None and share is not None:
        return share
    raise ValueError("give exactly one of min_lr and min_lr_rate")


@Record(SCHEDULERS, algorithms.COSINE, arguments=_FLOORS, traits=_WARMS_UP)
def get_cosine_with_min_lr_schedule_with_warmup(
    optimizer: Optimizer,
    num_warmup_steps: int,
    num_training_steps: int,
    num_cycles: float = 0.5,
    last_epoch: int = -1,
    min_lr: float | None = None,
    min_lr_rate: float | None = None,
) -> LambdaLR:
    """Warms the learning rate up linearly from 0, and then lowers it along a cosine to a minimum.

        lr(t) = lr₀·t / W, while t < W
        x = (t − W) / (T − W), after that
        c = (1 + cos(2π·num_cycles·x)) / 2
        lr(t) = lr₀·(r + (1 − r)·c)

    W is ``num_warmup_steps``, and T is ``num_training_steps``. r is ``min_lr_rate``, or ``min_lr``
    divided by the optimizer's default learning rate.
    """
    waves = _waves(
        num_training_steps - num_warmup_steps, num_cycles, _floor(optimizer, min_lr, min_lr_rate)
    )
    return _after_warmup(optimizer, num_warmup_steps, waves, last_epoch)


@Record(
    SCHEDULERS,
    Algorithm("Cosine, one step ahead", "Cosine", equation=algorithms.COSINE.equation),
    arguments=_FLOORS,
    traits=_WARMS_UP,
)
def get_cosine_with_min_lr_schedule_with_warmup_lr_rate(
    optimizer: Optimizer,
    num_warmup_steps: int,
    num_training_steps: int,
    num_cycles: float = 0.5,
    last_epoch: int = -1,
    min_lr: float | None = None,
    min_lr_rate: float | None = None,
    warmup_lr_rate: float | None = None,
) -> LambdaLR:
    """Warms the learning rate up linearly, and then lowers it along a cosine to a minimum. It runs
    one step ahead of ``get_cosine_with_min_lr_schedule_with_warmup``, so its first learning rate is
    not 0.

        lr(t) = lr₀·(t + 1) / W, while t < W
        x = (t + 1 − W) / (T − W), after that
        c = (1 + cos(2π·num_cycles·x)) / 2
        lr(t) = lr₀·(r + (1 − r)·c)

    W is ``num_warmup_steps``, and T is ``num_training_steps``. r is ``min_lr_rate``, or ``min_lr``
    divided by the optimizer's default learning rate. If ``warmup_lr_rate`` is given, the warm-up
    starts from that fraction of lr₀.
    """
    warmup = num_warmup_steps
    waves = _waves(num_training_steps - warmup, num_cycles, _floor(optimizer, min_lr, min_lr_rate))

    def factor(step: int) -> Any:
        if step >= warmup:
            return waves(step - warmup + 1)
        if warmup_lr_rate is None:
            return (step + 1) / max(1, warmup)
        return anneal.linear(warmup_lr_rate, 1, step / max(1, warmup - 1))

    return LambdaLR(optimizer, factor, last_epoch)


@Record(
    SCHEDULERS,
    Algorithm("Warm-up, stable, decay", "Cycles", equation=algorithms.CYCLIC.equation),
    arguments={
        "num_decay_steps": Role.STEPS_DOWN,
        "num_stable_steps": Role.FIRST_PERIOD,
        "min_lr_ratio": Role.FLOOR_SHARE,
    },
    traits=_WARMS_UP,
)
def get_wsd_schedule(
    optimizer: Optimizer,
    num_warmup_steps: int,
    num_decay_steps: int,
    num_training_steps: int | None = None,
    num_stable_steps: int | None = None,
    warmup_type: str = "linear",
    decay_type: str = "cosine",
    min_lr_ratio: float = 0,
    num_cycles: float = 0.5,
    last_epoch: int = -1,
) -> LambdaLR:
    """The warmup-stable-decay (WSD) schedule raises the learning rate from a minimum, holds it
    constant, and then lowers it to the minimum again. With the default linear warm-up and cosine
    decay:

        h = t / num_warmup_steps, in the warm-up
        h = 1, in the stable phase
        h = (1 + cos(2π·num_cycles·x)) / 2, in decay
        h = 0, after that
        lr(t) = lr₀·(r + (1 − r)·h)

    r is ``min_lr_ratio``, and x goes from 0 to 1 over ``num_decay_steps``.
    """
    if num_stable_steps is None:
        if num_training_steps is None:
            raise ValueError("give num_training_steps or num_stable_steps")
        num_stable_steps = num_training_steps - num_warmup_steps - num_decay_steps
    elif num_training_steps is not None:
        warnings.warn("num_training_steps is ignored when num_stable_steps is given", stacklevel=2)
    one_of("warmup_type", warmup_type, list(_RISES))
    one_of("decay_type", decay_type, list(_RISES))
    stable_until = num_warmup_steps + num_stable_steps

    def height(step: int) -> Any:
        if step < num_warmup_steps:
            return _RISES[warmup_type](step / max(1, num_warmup_steps))
        if step < stable_until:
            return 1.0
        if step >= stable_until + num_decay_steps:
            return 0.0
        done = (step - stable_until) / max(1, num_decay_steps)
        if decay_type == "cosine":
            return anneal.cosine(1, 0, 2 * num_cycles * done)
        return _RISES[decay_type](1 - done)

    return LambdaLR(
        optimizer, lambda step: float(anneal.linear(min_lr_ratio, 1, height(step))), last_epoch
    )


def get_reduce_on_plateau_schedule(optimizer: Optimizer, **kwargs: Any) -> ReduceLROnPlateau:
    """Builds torch's ``ReduceLROnPlateau``, which reduces the learning rate on a plateau."""
    return ReduceLROnPlateau(optimizer, **kwargs)
