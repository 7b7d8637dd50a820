"""Learning rates that rise and fall again."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from impl.arguments import number, require
from impl.schedules.numbers import Numbers, power, where
from impl.schedules.piecewise import constant_pieces

MODES = ("triangular", "triangular2", "exp_range")


def triangle(
    step: Numbers,
    up: float,
    period: float,
    mode: str,
    gamma: float,
    scale: Callable[[float], float] | None,
    scale_mode: str,
) -> Numbers:
    """The height of a triangular wave, from 0 to 1. Smith, "Cyclical Learning Rates", 2017.

    A ``scale`` replaces the mode's own. It gets the cycle, counted from 1, or else the step.
    """
    done, into = step // period, step % period
    # With no steps down the falling side is never chosen, but must not divide by 0.
    height = where(into <= up, into / up, (period - into) / (period - up or 1))
    if scale is not None:
        return height * each(scale, done + 1 if scale_mode == "cycle" else step)
    if mode == "exp_range":
        return height * power(gamma, step)
    return height * power(0.5, done) if mode == "triangular2" else height


def each(function: Callable[..., float], steps: Numbers) -> Numbers:
    """A user's function of one step, at each of the steps. Whole numbers reach it as ints."""
    if type(steps) is float:
        result = function(int(steps) if steps.is_integer() else steps)
        return result if type(result) is float else number("the function's result", result)
    values = [each(function, float(step)) for step in np.ravel(steps).tolist()]
    return np.reshape(np.array(values, float), np.shape(steps))


def one_cycle_ends(total: int, rise: float, three_phase: bool) -> list[float]:
    """The steps at which one cycle's phases end. Smith and Topin, "Super-Convergence", 2018."""
    total, rise = int(total), float(rise)
    if three_phase:
        return [rise * total - 1, 2 * rise * total - 2, total - 1]
    return [rise * total - 1, total - 1]


def phase_at(step: Numbers, ends: Sequence[float]) -> tuple[Any, Numbers]:
    """A step's phase, and how far into it the step is. The last phase allows one extra step."""
    k: Any
    start: Any
    if type(step) is float:
        k, start, latest = 0, 0.0, step
        while step > ends[k] and k + 1 < len(ends):
            k, start = k + 1, ends[k]
        length = ends[k] - start
        is_empty = length == 0
    else:
        latest = float(np.max(step, initial=0))
        k = constant_pieces(step, ends[:-1], range(len(ends)), early=False)
        marks = np.array([0.0, *ends])
        start = marks[k]
        length = marks[k + 1] - start
        is_empty = not length.all()
    if not latest <= ends[-1] + 1:
        raise ValueError(f"the step must be at most total_steps, {ends[-1] + 1}, but is {latest}")
    if is_empty:
        raise ZeroDivisionError(
            "a phase of the cycle has no steps: increase total_steps, or change the fraction of "
            "them in which the learning rate rises"
        )
    return k, (step - start) / length


def phases(
    step: Numbers, ends: Sequence[float], values: Sequence[float], anneal: Callable[..., Numbers]
) -> Numbers:
    """Anneal from each of the values to the next, reaching ``values[k + 1]`` at ``ends[k]``."""
    k, fraction = phase_at(step, ends)
    levels = values if type(k) is int else np.array(values)
    return anneal(levels[k], levels[k + 1], fraction)


@np.errstate(all="ignore")
def restarts(
    step: Numbers, first: Numbers, growth: Numbers, *, exact: bool = False
) -> tuple[Numbers, Numbers, Numbers]:
    """The restarts so far, the steps since the last, and the length of the current period.

    Loshchilov and Hutter, "SGDR", 2017. The frameworks count the restarts with a logarithm, which
    can come out one short on the very step of one. ``exact`` corrects that.
    """
    if growth == 1:
        return np.floor(step / first), np.mod(step, first), first
    count = np.floor(np.log(step / first * (growth - 1) + 1) / np.log(growth))

    def start(grown: Numbers) -> Numbers:
        """That of the period which is ``grown`` times as long as the first."""
        return first * (grown - 1) / (growth - 1)

    if exact:
        is_one_short = step >= start(power(growth, count + 1))
        count = count + is_one_short
    grown = power(growth, count)
    return count, step - start(grown), first * grown


def in_period(since: float, length: float, first: int, growth: int, step: int) -> bool:
    """Whether stepping from 0 to ``step`` leads to this place in a period of this length."""
    _, expected_since, expected_length = restarts(max(step, 0), first, growth, exact=True)
    return (since // 1, length) == (expected_since, expected_length)


def moved_in_period(
    since: float,
    length: float,
    first: int,
    growth: int,
    step: float | None,
    wrap: Callable[[float, float], float] = operator.mod,
) -> tuple[float, float]:
    """The steps since the last restart and the period's length: one step on, or at ``step``.

    At a restart torch takes the remainder, and Paddle subtracts one length. That differs only for
    a scheduler that was built at an epoch far past its first period.
    """
    if step is None:
        if since + 1 < length:
            return since + 1, length
        return wrap(since + 1, length), length * growth
    require(0 <= number("epoch", step) < np.inf, "epoch", step, "finite and at least 0")
    _, new_since, new_length = restarts(step, first, growth)
    return float(new_since), float(new_length)
