"""Inputs that are designed to expose mistakes.

They take only exactly rounded arithmetic, so a seed gives the same bits on every machine.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reference.case import Case
from suites.catalogue.record import Arrays, Config, Random

Array = NDArray[Any]
Shape = tuple[int, ...]

#: Past 256, where a counter of one byte wraps.
LONG = 300
#: For a variant of the main case, which already covers what only a long run can show.
MEDIUM = 40
#: For edge cases, which show a difference in their first steps.
SHORT = 6

#: 37 elements fill four AVX registers and leave a tail.
SHAPES = ((37,), (2, 3), ())

_DECADES = np.array([1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 1.0, 10.0])


def _cycled(values: Array, shape: Shape) -> Array:
    return np.resize(values, shape)


def weights(random: Random, shape: Shape, dtype: str) -> Array:
    """A third start at 0, where no large weight can hide an error in a small update."""
    return np.asarray(random.uniform(-1, 1, shape) * _cycled(np.array([1, 0, 0.01]), shape), dtype)


def gradients(random: Random, steps: int, shape: Shape, dtype: str) -> Array:
    """Each element has its own scale and mean. Signs flip, and a few values are 0."""
    size = (steps, *shape)
    noise = random.uniform(-1, 1, size) + random.uniform(-0.5, 0.5, shape)
    return np.asarray(noise * _cycled(_DECADES, shape) * (random.rand(*size) > 0.02), dtype)


def row_gradients(
    random: Random, steps: int, shape: Shape, dtype: str, count: int
) -> tuple[Array, Array]:
    """Values and indices. Rows repeat within a step, and the last row is never touched."""
    indices = random.randint(0, shape[0] - 1, (steps, count), np.int64)
    dense = gradients(random, steps * count, shape, dtype)
    values = dense[np.arange(steps * count), indices.reshape(-1)]
    return values.reshape(steps, count, *shape[1:]), indices


def spoil(grads: Array) -> Array:
    """Put NaN and both infinities in the second step, in a vector's body and in its tail."""
    step = grads[1].reshape(-1)
    for start, value in enumerate((np.nan, np.inf, -np.inf)):
        step[start::5] = value
    return grads


def model(
    random: Random,
    steps: int,
    shapes: Sequence[Shape],
    dtype: str,
    rows: int = 0,
    finite: bool = True,
) -> tuple[Arrays, Arrays]:
    """The start and the feeds of an optimizer with several parameters; sparse if it has rows."""
    start, feeds = {}, {}
    for i, shape in enumerate(shapes):
        start[f"param/{i}"] = weights(random, shape, dtype)
        if rows:
            feeds[f"grad/{i}"], feeds[f"indices/{i}"] = row_gradients(
                random, steps, shape, dtype, rows
            )
        else:
            feeds[f"grad/{i}"] = gradients(random, steps, shape, dtype)
    if len(shapes) > 1:
        # The second parameter starts late and misses steps, so its count falls behind.
        feeds["skip/1"] = np.arange(steps) % 5 == 0
    if not finite:
        spoil(feeds["grad/0"])
    return start, feeds


def network_data(random: Random, steps: int, dtype: str) -> tuple[Arrays, Arrays]:
    """The start and the feeds for `reference.drivers.optimizers.network`."""
    start = {
        f"param/{i}": random.uniform(-1, 1, shape).astype(dtype)
        for i, shape in enumerate([(3, 4), (4, 2)])
    }
    x = random.uniform(-1, 1, (steps, 8, 3)).astype(dtype)
    return start, {"x": x, "y": x[..., :2] * x[..., 1:]}


def network(config: Config) -> Config:
    """A configuration again, on a small network whose gradients depend on its weights.

    Rounding feeds back there and grows, so it runs in float64 only.
    """

    def build(dtype: str, random: Random) -> Case:
        case = config.build(dtype, random)
        start, feeds = network_data(random, case.steps, dtype)
        return replace(case, start=start, feeds=feeds)

    return Config("a network", build, dtypes=["float64"])


def in_dtype(case: Case, dtype: str) -> Case:
    """The case, with the arrays that have its dtype cast to ``dtype``."""

    def cast(arrays: Arrays) -> Arrays:
        return {k: x.astype(dtype) if x.dtype == case.dtype else x for k, x in arrays.items()}

    return replace(case, dtype=dtype, start=cast(case.start), feeds=cast(case.feeds))


def rates(random: Random, steps: int, lr: float) -> Array:
    """A learning rate that changes at every step."""
    return lr * random.uniform(0.5, 1.5, steps)


def powers(beta: float, steps: int, dtype: str) -> Array:
    """βᵗ for t from 1, as the caller of TensorFlow's Adam supplies it."""
    return np.array(_exact_powers(float(np.array(beta, dtype)), steps), dtype)


@cache
def _exact_powers(beta: float, steps: int) -> list[float]:
    return [float(Fraction(beta) ** t) for t in range(1, steps + 1)]


def changed(arrays: str, name: str, change: Callable[[Array], Array]) -> Callable[[Case], None]:
    """An edit to one of a case's ``"start"`` or ``"feeds"`` arrays."""

    def edit(case: Case) -> None:
        getattr(case, arrays)[name] = change(getattr(case, arrays)[name])

    return edit


def cut_short(array: Array) -> Array:
    return array[..., :-1]


def other_dtype(array: Array) -> Array:
    return array.astype("float64" if array.dtype == "float32" else "float32")


def last_index(value: int) -> Callable[[Array], Array]:
    """Replaces the last index of the last step, so that valid rows and steps go before it."""

    def change(indices: Array) -> Array:
        indices[-1, -1] = value
        return indices

    return change
