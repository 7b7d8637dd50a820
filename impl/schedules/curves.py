"""The rates at many steps, of a schedule that has no formula and must be stepped."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from impl.arguments import steps_in
from impl.operands import Array


def require_stock(scheduler: type) -> None:
    """A user's subclass may step in any way."""
    for name in ("get_lr", "step"):
        method = getattr(scheduler, name)
        if not method.__module__.startswith("impl."):
            raise TypeError(
                f"{scheduler.__name__} has a {method.__name__} of its own, and so no curve"
            )


def checked(steps: ArrayLike) -> Array:
    """The steps that a ``curve`` was asked for, as floats."""
    array: Array = steps_in(float, "steps", steps)
    wrong = ~np.isfinite(array) | (array < 0)
    if wrong.any():
        raise ValueError(f"steps must be finite and at least 0, but one is {array[wrong][0]}")
    return array


def agree(a: ArrayLike, b: ArrayLike) -> bool:
    """Whether two rates, or two lists of them, differ by no more than rounding."""
    return np.shape(a) == np.shape(b) and np.allclose(a, b, rtol=1e-9, atol=0, equal_nan=True)


def picked(rates: Iterator[ArrayLike], steps: ArrayLike) -> Array:
    """Of the rates at steps 0, 1, 2 and so on, those at ``steps``. It keeps no others."""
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

    ``from_now`` has the rates of a copy that is stepped on, and ``from_start`` those of a copy that
    starts again. The second stands for the past only if it arrives at the present rates.
    """
    rates = picked(from_now, np.append(np.maximum(steps - now, 0), 0))
    past = steps.reshape(-1) < now
    if past.any():
        replayed = picked(from_start, np.append(steps.reshape(-1)[past], now))
        if not agree(replayed[-1], rates[-1]):
            raise ValueError(
                f"the rates before epoch {now} are unknown: the rate is now {rates[-1]}, where "
                f"stepping from epoch 0 gives {replayed[-1]}. The scheduler was built at a later "
                f"epoch, or something else has set the rate. Ask for steps from {now} on"
            )
        rates[:-1][past] = replayed[:-1]
    return rates[:-1].reshape(steps.shape + rates.shape[1:])[()]
