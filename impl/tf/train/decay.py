"""``tf.compat.v1.train``'s learning-rate decay functions.

As in eager TensorFlow, each returns a function of no arguments, which an optimizer takes as its
learning rate. That function reads ``global_step`` whenever it is called. ``global_step`` is a
number, an integer array that you advance in place, or an array of steps for the whole curve.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from impl.arguments import number, positive, steps_in
from impl.keras.optimizers import schedules
from impl.records import Record, Role, Traits, algorithms
from impl.scalars import float_type
from impl.schedules import anneal
from impl.schedules.numbers import Numbers
from impl.tf.dialect import TRAIN

Rate: TypeAlias = Callable[[], Numbers]


def _at(schedule: Callable[[ArrayLike], Numbers], global_step: ArrayLike) -> Rate:
    if global_step is None:
        raise ValueError("global_step is required")
    return partial(schedule, global_step)


@Record(
    TRAIN,
    algorithms.EXPONENTIAL,
    arguments={
        "decay_steps": Role.PERIOD,
        "decay_rate": Role.DECAY_RATE,
        "staircase": Role.STAIRCASE,
    },
)
def exponential_decay(
    learning_rate: float,
    global_step: ArrayLike,
    decay_steps: int,
    decay_rate: float,
    staircase: bool = False,
    name: str | None = None,
) -> Rate:
    """Decays the learning rate exponentially, by a factor of ``decay_rate`` every ``decay_steps``
    steps.

        x = t / decay_steps, rounded down if staircase
        lr(t) = learning_rate·decay_rate^x
    """
    return _at(
        schedules.ExponentialDecay(learning_rate, decay_steps, decay_rate, staircase), global_step
    )


@Record(
    TRAIN,
    algorithms.NATURAL_EXPONENTIAL,
    arguments={
        "decay_steps": Role.PERIOD,
        "decay_rate": Role.DECAY_RATE,
        "staircase": Role.STAIRCASE,
    },
)
def natural_exp_decay(
    learning_rate: float,
    global_step: ArrayLike,
    decay_steps: int,
    decay_rate: float,
    staircase: bool = False,
    name: str | None = None,
) -> Rate:
    """Decays the learning rate exponentially, by a factor of exp(−decay_rate) every ``decay_steps``
    steps.

        x = t / decay_steps, rounded down if staircase
        lr(t) = learning_rate·exp(−decay_rate·x)
    """
    # TensorFlow rounds exp(−decay_rate) first, and raises that to the power.
    rate = np.exp(-float_type(decay_rate)(number("decay_rate", decay_rate)))
    return exponential_decay(learning_rate, global_step, decay_steps, rate, staircase)


@Record(
    TRAIN,
    algorithms.INVERSE_TIME,
    arguments={
        "decay_steps": Role.PERIOD,
        "decay_rate": Role.DECAY_RATE,
        "staircase": Role.STAIRCASE,
    },
)
def inverse_time_decay(
    learning_rate: float,
    global_step: ArrayLike,
    decay_steps: int,
    decay_rate: float,
    staircase: bool = False,
    name: str | None = None,
) -> Rate:
    """Decays the learning rate in inverse proportion to a linear function of the step, like Keras's
    ``InverseTimeDecay``.

        x = t / decay_steps, rounded down if staircase
        lr(t) = learning_rate / (1 + decay_rate·x)
    """
    return _at(
        schedules.InverseTimeDecay(learning_rate, decay_steps, decay_rate, staircase), global_step
    )


@Record(
    TRAIN,
    algorithms.POLYNOMIAL,
    arguments={
        "decay_steps": Role.PERIOD,
        "end_learning_rate": Role.END_RATE,
        "power": Role.POWER,
        "cycle": Role.CYCLE,
    },
)
def polynomial_decay(
    learning_rate: float,
    global_step: ArrayLike,
    decay_steps: int,
    end_learning_rate: float = 0.0001,
    power: float = 1.0,
    cycle: bool = False,
    name: str | None = None,
) -> Rate:
    """Decays the learning rate to ``end_learning_rate`` along a polynomial, which is a straight
    line by default, and then keeps it there.

        x = min(t / decay_steps, 1)
        lr(t) = end + (lr₀ − end)·(1 − x)^power

    With ``cycle``, ``decay_steps`` is replaced by its first multiple that is at least t.
    """
    return _at(
        schedules.PolynomialDecay(learning_rate, decay_steps, end_learning_rate, power, cycle),
        global_step,
    )


@Record(
    TRAIN,
    algorithms.MULTI_STEP,
    arguments={"x": Role.STEP, "boundaries": Role.MILESTONES, "values": Role.VALUES},
    traits=Traits(changes_after_boundary=True),
)
def piecewise_constant(
    x: ArrayLike, boundaries: Sequence[int], values: Sequence[float], name: str | None = None
) -> Rate:
    """Takes the learning rate from a list, and moves to the next value after each boundary. torch
    and Paddle change it one step earlier, at the boundary itself.

        k = the number of boundaries < t
        lr(t) = values[k]
    """
    return _at(schedules.PiecewiseConstantDecay(boundaries, values), x)


piecewise_constant_decay = piecewise_constant


@Record(
    TRAIN,
    algorithms.COSINE,
    arguments={"decay_steps": Role.PERIOD, "alpha": Role.FLOOR_SHARE},
    traits=Traits(stays_at_floor=True),
)
def cosine_decay(
    learning_rate: float,
    global_step: ArrayLike,
    decay_steps: int,
    alpha: float = 0.0,
    name: str | None = None,
) -> Rate:
    """Lowers the learning rate along half a cosine wave to ``alpha`` times its initial value, and
    then keeps it there.

        x = min(t / decay_steps, 1)
        c = (1 + cos(π·x)) / 2
        lr(t) = learning_rate·(alpha + (1 − alpha)·c)
    """
    return _at(schedules.CosineDecay(learning_rate, decay_steps, alpha), global_step)


@Record(
    TRAIN,
    algorithms.RESTARTS,
    arguments={
        "first_decay_steps": Role.FIRST_PERIOD,
        "t_mul": Role.PERIOD_FACTOR,
        "alpha": Role.FLOOR_SHARE,
    },
)
def cosine_decay_restarts(
    learning_rate: float,
    global_step: ArrayLike,
    first_decay_steps: int,
    t_mul: float = 2.0,
    m_mul: float = 1.0,
    alpha: float = 0.0,
    name: str | None = None,
) -> Rate:
    """Cosine decay with warm restarts (SGDR). Each cycle is ``t_mul`` times as long and ``m_mul``
    times as high as the one before. At step s of cycle i, both counted from 0:

        x = s / (first_decay_steps·t_mulⁱ)
        c = m_mulⁱ·(1 + cos(π·x)) / 2
        lr(t) = learning_rate·(alpha + (1 − alpha)·c)
    """
    return _at(
        schedules.CosineDecayRestarts(learning_rate, first_decay_steps, t_mul, m_mul, alpha),
        global_step,
    )


@Record(TRAIN, algorithms.LINEAR_COSINE, arguments={"decay_steps": Role.PERIOD})
def linear_cosine_decay(
    learning_rate: float,
    global_step: ArrayLike,
    decay_steps: int,
    num_periods: float = 0.5,
    alpha: float = 0.0,
    beta: float = 0.001,
    name: str | None = None,
) -> Rate:
    """Decays the learning rate by the product of a falling line and a cosine wave, down to ``beta``
    times its initial value at the defaults.

        x = min(t / decay_steps, 1)
        c = (1 + cos(2π·num_periods·x)) / 2
        lr(t) = lr₀·((alpha + 1 − x)·c + beta)
    """
    return noisy_linear_cosine_decay(
        learning_rate, global_step, decay_steps, 0.0, 0.0, num_periods, alpha, beta
    )


@Record(
    TRAIN,
    algorithms.LINEAR_COSINE,
    arguments={"decay_steps": Role.PERIOD, "initial_variance": Role.NOISE},
)
def noisy_linear_cosine_decay(
    learning_rate: float,
    global_step: ArrayLike,
    decay_steps: int,
    initial_variance: float = 1.0,
    variance_decay: float = 0.55,
    num_periods: float = 0.5,
    alpha: float = 0.0,
    beta: float = 0.001,
    name: str | None = None,
) -> Rate:
    """`linear_cosine_decay` with Gaussian noise added to ``alpha``. The noise has a mean of 0, and
    its variance decays:

        s = min(t, decay_steps)
        var = initial_variance / (1 + s)^variance_decay

    The noise is drawn anew at each call from NumPy's global generator, which ``np.random.seed``
    seeds. It has the same distribution as TensorFlow's, but not the same values.
    """
    positive(decay_steps=decay_steps)
    kind = float_type(learning_rate)
    base = kind(number("learning_rate", learning_rate))
    length = kind(number("decay_steps", decay_steps))
    variance = kind(number("initial_variance", initial_variance))
    fading = kind(number("variance_decay", variance_decay))
    periods = kind(number("num_periods", num_periods))
    offset = kind(number("alpha", alpha))
    floor = kind(number("beta", beta))

    def schedule(step: ArrayLike) -> Numbers:
        at = np.minimum(steps_in(kind, "global_step", step), length)
        noise = kind(np.random.normal(0, np.sqrt(variance / (1 + at) ** fading)) if variance else 0)
        return base * anneal.linear_cosine(at, length, periods, offset + noise, floor)

    return _at(schedule, global_step)
