"""optax's learning-rate schedules. Each returns a function of the step count, which starts from 0
and may be an array.

They round as JAX does with float64 enabled. JAX then still divides an int32 count, such as a
transformation's own, in float32, so a warm-up has only float32 precision even in a float64 run.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from operator import mul
from typing import Any

import numpy as np

from impl.arguments import non_negative, number, one_of, positive, steps_in
from impl.optax.base import Schedule
from impl.optax.dialect import SCHEDULES
from impl.records import Algorithm, Record, Role, Traits, algorithms
from impl.schedules import anneal, decay
from impl.schedules.numbers import Numbers, power, smaller, where
from impl.schedules.piecewise import constant_pieces

_DECAY = {"init_value": Role.RATE, "transition_steps": Role.PERIOD}
_WARM_UP = {"init_value": Role.WARMUP_START, "peak_value": Role.RATE}
_EXPONENTIAL = {"decay_rate": Role.DECAY_RATE, "staircase": Role.STAIRCASE}
_LATER = {"timing": "reaches its peak and its last learning rate one step later, and stays there"}
_ONE_CYCLE = {
    "transition_steps": Role.PERIOD,
    "peak_value": Role.MAX_RATE,
    "pct_start": Role.RISING_SHARE,
    "div_factor": Role.DIVISOR,
}
_IN_TURN = Algorithm(
    "In turn", "Piecewise", equation="lr(t) = fₖ(t − bₖ), from each boundary bₖ on"
)


def _exact(count: Any) -> Numbers:
    return float(count) if np.isscalar(count) else steps_in(float, "count", count)[()]  # type: ignore[arg-type]


def _since(begin: float, count: Any) -> Numbers:
    """The steps since ``begin``, or 0 before it, in the dtype in which JAX would divide them."""
    steps = count - begin
    if type(steps) is np.int32:
        # An optimizer's own count, for which NumPy's functions are several times slower.
        return np.float32(max(int(steps), 0))
    if getattr(steps, "itemsize", 8) < 8:
        return np.maximum(steps, 0).astype(np.float32)  # type: ignore[no-any-return]
    steps = _exact(steps)
    return where(steps < 0, 0.0, steps)


@Record(SCHEDULES, algorithms.FIXED, arguments={"value": Role.RATE})
def constant_schedule(value: float) -> Schedule:
    """Keeps the learning rate at the same value for every step."""
    return lambda count: value


@Record(SCHEDULES, algorithms.POLYNOMIAL, arguments=_DECAY | {"power": Role.POWER})
def polynomial_schedule(
    init_value: float,
    end_value: float,
    power: float,
    transition_steps: int,
    transition_begin: int = 0,
) -> Schedule:
    """Moves the learning rate from ``init_value`` to ``end_value`` along a polynomial, and then
    keeps it there.

        s = max(t − transition_begin, 0)
        x = min(s / transition_steps, 1)
        lr(t) = end + (init − end)·(1 − x)^power

    If ``transition_steps`` is 0 or less, it stays at ``init_value``.
    """
    start, end = number("init_value", init_value), number("end_value", end_value)
    if transition_steps <= 0:
        return constant_schedule(start)
    begin, length = max(transition_begin, 0), float(transition_steps)
    degree = number("power", power)
    return lambda count: decay.polynomial(_since(begin, count), start, end, length, degree)


@Record(SCHEDULES, algorithms.LINE, arguments=_DECAY)
def linear_schedule(
    init_value: float, end_value: float, transition_steps: int, transition_begin: int = 0
) -> Schedule:
    """Moves the learning rate from ``init_value`` to ``end_value`` along a straight line, and then
    keeps it there.

        s = max(t − transition_begin, 0)
        x = min(s / transition_steps, 1)
        lr(t) = end + (init − end)·(1 − x)
    """
    return polynomial_schedule(init_value, end_value, 1, transition_steps, transition_begin)


@Record(SCHEDULES, algorithms.WARMUP_TO_FIXED, arguments=_WARM_UP)
def warmup_constant_schedule(init_value: float, peak_value: float, warmup_steps: int) -> Schedule:
    """Warms the learning rate up linearly to ``peak_value``, and then keeps it there. If
    ``warmup_steps`` is 0, it stays at ``init_value``.

        x = min(t / warmup_steps, 1)
        lr(t) = init + (peak − init)·x
    """
    return linear_schedule(init_value, peak_value, warmup_steps)


@Record(SCHEDULES, algorithms.EXPONENTIAL, arguments=_DECAY | _EXPONENTIAL)
def exponential_decay(
    init_value: float,
    transition_steps: int,
    decay_rate: float,
    transition_begin: int = 0,
    staircase: bool = False,
    end_value: float | None = None,
) -> Schedule:
    """Decays the learning rate exponentially, by a factor of ``decay_rate`` every
    ``transition_steps`` steps, until it reaches ``end_value``.

        s = max(t − transition_begin, 0)
        x = s / transition_steps
        lr(t) = init_value·decay_rate^x

    With ``staircase``, x is rounded down. A ``decay_rate`` of 0 means no decay.
    """
    start, rate = number("init_value", init_value), number("decay_rate", decay_rate)
    if transition_steps <= 0 or rate == 0:
        return constant_schedule(start)
    begin, period = max(transition_begin, 0), float(transition_steps)
    bounded = np.maximum if rate < 1 else np.minimum

    def schedule(count: Any) -> Numbers:
        periods = decay.periods(_since(begin, count), period, staircase)
        value = decay.exponential(periods, start, rate)
        return value if end_value is None else bounded(value, end_value)

    return schedule


@Record(
    SCHEDULES,
    algorithms.COSINE,
    arguments={"init_value": Role.RATE, "decay_steps": Role.PERIOD, "alpha": Role.FLOOR_SHARE},
    traits=Traits(stays_at_floor=True),
)
def cosine_decay_schedule(
    init_value: float, decay_steps: int, alpha: float = 0.0, exponent: float = 1.0
) -> Schedule:
    """Lowers the learning rate along half a cosine wave to ``alpha`` times its initial value, and
    then keeps it there.

        x = min(t / decay_steps, 1)
        c = ((1 + cos(π·x)) / 2)^exponent
        lr(t) = init_value·(alpha + (1 − alpha)·c)
    """
    positive(decay_steps=decay_steps)
    start, length = number("init_value", init_value), float(decay_steps)
    alpha, exponent = number("alpha", alpha), number("exponent", exponent)

    def schedule(count: Any) -> Numbers:
        wave = anneal.cosine(1, 0, smaller(_exact(count), length) / length)
        return start * anneal.linear(alpha, 1, power(wave, exponent))

    return schedule


@Record(
    SCHEDULES, _IN_TURN, arguments={"schedules": Role.SCHEDULERS, "boundaries": Role.MILESTONES}
)
def join_schedules(schedules: Sequence[Schedule], boundaries: Sequence[int]) -> Schedule:
    """Runs several schedules one after another. At each boundary the next schedule takes over, and
    counts its steps from 0."""

    def schedule(count: Any) -> Numbers:
        value: Numbers = schedules[0](count)
        for boundary, later in zip(boundaries, schedules[1:], strict=False):
            value = np.where(count < boundary, value, later(count - boundary))[()]
        return value

    return schedule


@Record(
    SCHEDULES,
    algorithms.COSINE,
    arguments=_WARM_UP | {"decay_steps": Role.PERIOD, "end_value": Role.FLOOR},
    traits=Traits(stays_at_floor=True, length_includes_warmup=True),
)
def warmup_cosine_decay_schedule(
    init_value: float,
    peak_value: float,
    warmup_steps: int,
    decay_steps: int,
    end_value: float = 0.0,
    exponent: float = 1.0,
) -> Schedule:
    """Warms the learning rate up linearly to ``peak_value``, lowers it along a cosine to
    ``end_value`` at step ``decay_steps``, and then keeps it there.

    After a warm-up of W steps:

        x = min((t − W) / (decay_steps − W), 1)
        c = ((1 + cos(π·x)) / 2)^exponent
        lr(t) = end + (peak − end)·c

    So ``decay_steps`` includes the warm-up, whereas Keras's does not.
    """
    if not decay_steps > warmup_steps:
        raise ValueError(
            "decay_steps includes the warm-up, so it must be more than warmup_steps, "
            f"{warmup_steps}, but is {decay_steps}"
        )
    alpha = end_value / peak_value if peak_value else 0.0
    falling = cosine_decay_schedule(peak_value, decay_steps - warmup_steps, alpha, exponent)
    rising = linear_schedule(init_value, peak_value, warmup_steps)
    return join_schedules([rising, falling], [warmup_steps])


@Record(
    SCHEDULES,
    Algorithm(
        "Warm-up and exponential",
        "Exponential",
        equation="lr(t) = peak·γ^((t − W)/T), after a line up to the peak in W steps",
    ),
    arguments=_WARM_UP | _EXPONENTIAL | {"transition_steps": Role.PERIOD},
)
def warmup_exponential_decay_schedule(
    init_value: float,
    peak_value: float,
    warmup_steps: int,
    transition_steps: int,
    decay_rate: float,
    transition_begin: int = 0,
    staircase: bool = False,
    end_value: float | None = None,
) -> Schedule:
    """Warms the learning rate up linearly to ``peak_value``, and then follows `exponential_decay`
    from there."""
    falling = exponential_decay(
        peak_value, transition_steps, decay_rate, transition_begin, staircase, end_value
    )
    rising = linear_schedule(init_value, peak_value, warmup_steps)
    return join_schedules([rising, falling], [warmup_steps])


@Record(SCHEDULES, Algorithm("Cosines in turn", "Restarts", equation=_IN_TURN.equation))
def sgdr_schedule(cosine_kwargs: Iterable[Mapping[str, Any]]) -> Schedule:
    """Cosine decay with warm restarts (SGDR): one `warmup_cosine_decay_schedule` after another,
    each with its own arguments."""
    settings = list(cosine_kwargs)
    ends = [*accumulate(arguments["decay_steps"] for arguments in settings)]
    return join_schedules([warmup_cosine_decay_schedule(**x) for x in settings], ends[:-1])


def _levels(init_value: float, scales: Mapping[int, float] | None) -> tuple[list[int], list[float]]:
    """The boundaries in order, and the value before the first and from each on."""
    ordered = dict(sorted((scales or {}).items()))
    for scale in ordered.values():
        non_negative(boundaries_and_scales=scale)
    start = number("init_value", init_value)
    return list(ordered), [*accumulate(ordered.values(), mul, initial=start)]


@Record(
    SCHEDULES,
    Algorithm(
        "Scaled at boundaries", "Piecewise", equation="lr(t) = lr₀·s₁⋯sₖ, from boundary k on"
    ),
    arguments={"init_value": Role.RATE},
)
def piecewise_constant_schedule(
    init_value: float, boundaries_and_scales: Mapping[int, float] | None = None
) -> Schedule:
    """Keeps the learning rate constant between boundaries, and multiplies it by a given scale at
    each boundary."""
    boundaries, values = _levels(init_value, boundaries_and_scales)
    return lambda count: constant_pieces(_exact(count), boundaries, values, early=True)


@Record(
    SCHEDULES,
    Algorithm("Interpolated", "Cycles", equation=algorithms.CYCLIC.equation),
    arguments={"init_value": Role.RATE},
)
def piecewise_interpolate_schedule(
    interpolate_type: str,
    init_value: float,
    boundaries_and_scales: Mapping[int, float] | None = None,
) -> Schedule:
    """Moves the learning rate along a straight line or a cosine from one boundary to the next. At
    each boundary it has the same value as `piecewise_constant_schedule`."""
    one_of("interpolate_type", interpolate_type, ("linear", "cosine"))
    between = anneal.linear if interpolate_type == "linear" else anneal.cosine
    boundaries, values = _levels(init_value, boundaries_and_scales)
    # Past the last boundary, it goes from the last value to itself.
    starts, levels = np.array([0, *boundaries]), np.array([*values, values[-1]])
    lengths = np.maximum(np.diff(starts, append=0), 1)

    def schedule(count: Any) -> Numbers:
        steps: Any = np.asarray(_since(0, count))
        k, kind = np.searchsorted(starts[1:], steps, "right"), steps.dtype.type
        fraction = (steps - kind(starts[k])) / kind(lengths[k])
        return between(kind(levels[k]), kind(levels[k + 1]), fraction)

    return schedule


@Record(
    SCHEDULES,
    algorithms.ONE_CYCLE,
    arguments=_ONE_CYCLE,
    traits=Traits(conventions=_LATER | {"shape": "has three linear phases"}),
)
def linear_onecycle_schedule(
    transition_steps: int,
    peak_value: float,
    pct_start: float = 0.3,
    pct_final: float = 0.85,
    div_factor: float = 25.0,
    final_div_factor: float = 1e4,
) -> Schedule:
    """The one-cycle policy in three linear phases. The learning rate rises to its peak, returns to
    its start at ``pct_final`` of the steps, and then falls to its end value.

        start = peak_value / div_factor
        end = start / final_div_factor
    """
    positive(transition_steps=transition_steps)
    scales = {
        int(pct_start * transition_steps): div_factor,
        int(pct_final * transition_steps): 1 / div_factor,
        transition_steps: 1 / final_div_factor,
    }
    return piecewise_interpolate_schedule("linear", peak_value / div_factor, scales)


@Record(SCHEDULES, algorithms.ONE_CYCLE, arguments=_ONE_CYCLE, traits=Traits(conventions=_LATER))
def cosine_onecycle_schedule(
    transition_steps: int,
    peak_value: float,
    pct_start: float = 0.3,
    div_factor: float = 25.0,
    final_div_factor: float = 1e4,
) -> Schedule:
    """The one-cycle policy in two cosine phases. The learning rate rises from its start to its
    peak, and then falls to its end value.

        start = peak_value / div_factor
        end = start / final_div_factor

    It reaches the peak and the end one step later than torch's ``OneCycleLR``.
    """
    positive(transition_steps=transition_steps)
    scales = {
        int(pct_start * transition_steps): div_factor,
        int(transition_steps): 1 / (div_factor * final_div_factor),
    }
    return piecewise_interpolate_schedule("cosine", peak_value / div_factor, scales)
