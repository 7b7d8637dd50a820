"""Interpolations from one value to another, as a fraction goes from 0 to 1."""

import math
from collections.abc import Callable

import numpy as np

from impl.schedules.numbers import Numbers


def linear(start: Numbers, end: Numbers, fraction: Numbers) -> Numbers:
    return (end - start) * fraction + start


def cosine(start: Numbers, end: Numbers, fraction: Numbers) -> Numbers:
    """Half a cosine wave. Past a fraction of 1 it turns back, unless the caller caps that."""
    angle = math.pi * fraction
    wave: Numbers = math.cos(angle) if type(angle) is float else np.cos(angle)
    return end + (start - end) * (1 + wave) / 2


BY_NAME = {"cos": cosine, "linear": linear}


def next_linear(rate: float, step: int, start: float, end: float, length: float) -> float:
    """`linear` factors in recursive form, which continues from any current learning rate."""
    return rate * (1 + (end - start) / (length * start + (step - 1) * (end - start)))


def next_cosine(
    rate: float, step: int, base: Callable[[], float], floor: float, length: float
) -> float:
    """`cosine` in recursive form. It calls ``base`` for the initial value only at a trough."""
    if (step - 1 - length) % (2 * length) == 0:
        # The last step was the trough, where the ratio below would divide by 0.
        return rate + (base() - floor) * (1 - math.cos(math.pi / length)) / 2
    now = 1 + math.cos(math.pi * step / length)
    before = 1 + math.cos(math.pi * (step - 1) / length)
    return now / before * (rate - floor) + floor


def linear_cosine(
    step: Numbers, length: Numbers, periods: Numbers, alpha: Numbers, beta: Numbers
) -> Numbers:
    """Cosine waves under a falling line. Bello et al., "Neural Optimizer Search", 2017."""
    fraction = np.minimum(step, length) / length
    return cosine(alpha + (1 - fraction), 0, 2 * periods * fraction) + beta
