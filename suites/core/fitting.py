"""Finds the value of one setting that would give a log's numbers."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from impl.records import Role, flattened
from suites.core.log import Log
from suites.core.replay import INVALID, Variant, blocks, reproduces
from suites.core.spec import Spec
from suites.core.variants import as_if, scaled_rate

_ROUND = [m * 10.0**e for e in range(-12, 4) for m in (1, 2, 5)]
_NEAR_ONE = sorted({round(1 - x, 9) for x in _ROUND if 1e-5 <= x < 0.5} | {0.3, 0.4, 0.6, 0.7})
_TURNS = 8
#: A variant is clearly nearer to a log than another if it has less than this share of its misfit.
NEARER = 0.95


def misfit(variant: Variant, log: Log, dtype: str) -> float:
    """0 for a variant that gives exactly the log's numbers. Large errors count by their digits."""
    try:
        columns = (b for block in blocks(variant, log, dtype) for b in block)
        return sum(float(np.log1p(np.minimum(b.excess, 1e12)).sum()) for b in columns)
    except INVALID:
        return np.inf


def is_nearer(variant: Variant, other: Variant, log: Log, dtype: str) -> bool:
    return misfit(variant, log, dtype) < NEARER * misfit(other, log, dtype)


def _fitted(error: Callable[[float], float], negative: bool) -> Iterator[float]:
    """The values with the least error, the roundest first."""
    grid = sorted({0.0, *_NEAR_ONE, *(float(f"{x:g}") * (-1 if negative else 1) for x in _ROUND)})
    errors = [error(x) for x in grid]
    best = int(np.argmin(errors))
    yield grid[best]
    if errors[best] == max(errors):
        return
    low, high = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
    for _ in range(7):
        finer = np.linspace(low, high, 9)
        best = int(np.argmin([error(float(x)) for x in finer]))
        low, high = finer[max(best - 1, 0)], finer[min(best + 1, 8)]
    yield from dict.fromkeys(float(f"{finer[best]:.{digits}g}") for digits in range(1, 7))


class Fits:
    """``short`` is the part of the log to fit. ``base`` is a mistake that is made as well."""

    def __init__(self, spec: Spec, log: Log, short: Log, dtype: str, base: Variant) -> None:
        self._spec, self._log, self._short, self._dtype, self._base = spec, log, short, dtype, base

    def __iter__(self) -> Iterator[Variant]:
        for name, now in flattened(self._log.settings).items():
            variant = partial(as_if, self._spec, name)
            yield from map(variant, self._values(variant, name, now))
        yield from self.of_the_rate()

    def of_the_rate(self) -> Iterator[Variant]:
        scaled = partial(scaled_rate, self._spec)
        yield from map(scaled, self._numbers(scaled, negative=False))

    def _values(
        self, variant: Callable[[float], Variant], name: str, now: object
    ) -> Iterator[float]:
        if isinstance(now, bool):
            yield not now
        elif isinstance(now, int) and self._spec.schedules:
            # A number of steps shows where the curve turns, or in its slope.
            slope = np.sign(np.diff(self._log.params[:, 0]))
            turns = np.flatnonzero(np.diff(slope))[:_TURNS]
            yield from dict.fromkeys(int(turn) + k for turn in turns for k in (2, 1))
            yield from sorted(range(max(now - 12, 0), now + 13), key=lambda x: abs(x - now))
            fitted = _fitted(lambda x: self._error(variant(round(x))), negative=False)
            yield from dict.fromkeys(map(round, fitted))
        elif isinstance(now, int | float):
            yield from self._numbers(variant, negative=now < 0)
        elif now is None and self._spec.meaning(name) is Role.WEIGHT_DECAY:
            yield from self._numbers(variant, negative=False)

    def _error(self, variant: Variant) -> float:
        return misfit(variant.then(self._base), self._short, self._dtype)

    def _numbers(self, variant: Callable[[float], Variant], negative: bool) -> Iterator[float]:
        """Without one that is absurd: it only turns a term off, as a larger one does too."""
        for value in _fitted(lambda x: self._error(variant(x)), negative):
            far = variant(10 * value or 0.1).then(self._base)
            if not reproduces(far, [self._log], self._dtype):
                yield value
