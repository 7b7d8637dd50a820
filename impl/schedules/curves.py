"""Helpers for ``curve``, which gives a scheduler's learning rates at many steps at once."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from impl.arguments import steps_in
from impl.operands import Array


def require_stock(scheduler: type) -> None:
    """Refuse a user's subclass that steps in its own way, as no formula here describes it."""
    for name in ("get_lr", "step"):
        method = getattr(scheduler, name, None)
        if method and not method.__module__.startswith("impl."):
            raise TypeError(f"{scheduler.__name__} has a {name} of its own, so it has no curve")


def checked(steps: ArrayLike) -> Array:
    """The steps that a ``curve`` was asked for, as floats."""
    array: Array = steps_in(float, "steps", steps)
    wrong = ~np.isfinite(array) | (array < 0)
    if wrong.any():
        raise ValueError(f"steps must be finite and at least 0, but one is {array[wrong][0]}")
    return array


def agree(a: ArrayLike, b: ArrayLike) -> bool:
    """Whether two learning rates, or two lists of them, differ by no more than rounding."""
    return np.shape(a) == np.shape(b) and np.allclose(a, b, rtol=1e-9, atol=0, equal_nan=True)


def picked(rates: Iterator[ArrayLike], steps: ArrayLike) -> Array:
    """The values at ``steps`` of an iterator over steps 0, 1, 2 and so on. It stores no others."""
    wanted, positions = np.unique(steps, return_inverse=True)
    if (wanted % 1 != 0).any():
        raise ValueError("this schedule moves one epoch at a time, so steps must be whole numbers")
    rate, reached = next(rates), 0
    found = np.empty((len(wanted), *np.shape(rate)))
    for row, step in enumerate(map(int, wanted)):
        if step > reached:
            rate = next(islice(rates, step - reached - 1, None))
            reached = step
        found[row] = rate
    return found[positions.reshape(np.shape(steps))]


def stepped(
    steps: Array, now: float, from_now: Iterator[ArrayLike], from_start: Iterator[ArrayLike]
) -> Array:
    """The curve of a scheduler that is at epoch ``now``.

    ``from_now`` yields the learning rates of a copy that continues, and ``from_start`` those of a
    copy that restarts. The second is trusted for the past only if it reaches the current values.
    """
    rates = picked(from_now, np.append(np.maximum(steps - now, 0), 0))
    past = steps.reshape(-1) < now
    if past.any():
        replayed = picked(from_start, np.append(steps.reshape(-1)[past], now))
        if not agree(replayed[-1], rates[-1]):
            raise ValueError(
                f"the learning rates before epoch {now} are unknown: the learning rate is now "
                f"{rates[-1]}, but stepping from epoch 0 gives {replayed[-1]}. The scheduler was "
                "built at a later epoch, or something else has set the learning rate. "
                f"Ask for steps from {now} on"
            )
        rates[:-1][past] = replayed[:-1]
    return rates[:-1].reshape(steps.shape + rates.shape[1:])[()]
