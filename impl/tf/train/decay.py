"""``tf.compat.v1.train``'s decay functions.

As in eager TensorFlow, each returns a function of no arguments, which an optimizer takes as its
rate. That reads ``global_step`` whenever it is called: a number, an integer array that you advance
in place, or an array of steps for the whole curve.
"""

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
    """learning_rate·decay_rate^(step / decay_steps)"""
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
    """learning_rate·exp(−decay_rate·step / decay_steps)"""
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
    """learning_rate / (1 + decay_rate·step / decay_steps)"""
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
    """Keras's ``PolynomialDecay``."""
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
    """``values[k]`` up to and at ``boundaries[k]``. torch and Paddle drop one step sooner."""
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
    """Keras's ``CosineDecay``, with no warm-up."""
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
    """Keras's ``CosineDecayRestarts``."""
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
    """learning_rate·((alpha + 1 − x)·(1 + cos(2π·num_periods·x)) / 2 + beta), x = step / length"""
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
    """`linear_cosine_decay` with noise of variance initial / (1 + step)^decay added to ``alpha``.

    The noise is drawn anew at each call from NumPy's global generator, which ``np.random.seed``
    sets. It has TensorFlow's distribution, not its values.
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
