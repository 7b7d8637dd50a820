"""Replays a log on the oracle, and finds where the two part. docs/checking.md gives the reasons."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from impl.engine import Backend, use_backend
from impl.operands import Array
from suites.check.log import Log
from suites.check.oracle import Oracle
from suites.check.spec import Settings, Spec, flattened
from suites.conformance.measure import TOLERANCE

#: In ε of a gradient: about the rounding that an average has gathered.
_NUDGE = 8
#: In ε of a weight: the rounding that each step may add to a sum of steps.
_DRIFT = 2
#: Compiling repays itself from this many steps on.
_COMPILED_STEPS = 5_000
_MOST_IN_A_BLOCK = 1 << 18
#: These work their weights out anew from their slots, so a weight's error is not a step's.
_FROM_SLOTS = ("ftrl", "adagradda")


@dataclass(frozen=True)
class Variant:
    """An op, or something else that a user's code may have turned out to be."""

    spec: Spec
    name: str = ""
    cause: str = ""
    settings: Callable[[Log], Settings] = lambda log: log.settings
    #: A backend that makes a mistake.
    backend: Backend | None = None
    #: What it makes of a log, such as a schedule's read one step late.
    reading: Callable[[Log], Log] = lambda log: log
    #: The steps that it takes before the log's first.
    head_start: int = 0


class Block(NamedTuple):
    """Some steps of one column, from ``first`` on."""

    column: str
    first: int
    expected: Array
    observed: Array
    #: The most that a step may be off by, and all steps so far together.
    allowed: Array
    allowed_in_all: Array
    #: The larger share of those two that it is off by. More than 1 differs.
    excess: Array


class Divergence(NamedTuple):
    step: int
    position: int
    column: str
    expected: float
    observed: float


def _finite(values: Any) -> Any:
    return np.where(np.isfinite(values), values, 0)


class _Judge:
    """One column's running measures."""

    def __init__(self, column: str, log: Log, spec: Spec, dtype: str) -> None:
        self.column, self.precision, self.epsilon = (
            column,
            log.precision,
            float(np.finfo(dtype).eps),
        )
        # Rounding β to the dtype moves 1 − β, and with it a step, by this many ε.
        decays = [
            x for x in flattened(log.settings).values() if isinstance(x, float) and 0.5 < x < 1
        ]
        self.tolerance = (
            TOLERANCE
            + 0.5 / (1 - max(decays, default=0))
            + 4 * log.precision.relative / self.epsilon
        )
        algorithm = spec.op.bench.algorithm if spec.op.bench else ""
        self.stepwise = column == "param" and not spec.schedules and algorithm not in _FROM_SLOTS
        self.largest: Any = _finite(np.abs(log.params[0])) if column == "param" else 0.0
        self.largest_update: Any = 0.0
        self.total: Any = 0.0
        self.slack: Any = self.precision.of(log.params[0])

    def block(self, first: int, outcomes: Array, observed: Array, before: Any) -> Block:
        """``outcomes`` has, for each step, those of the gradient as it is, lower and higher."""
        expected, steps = outcomes[:, 0], np.arange(first, first + len(observed))[:, None]
        largest = np.maximum(np.maximum.accumulate(_finite(np.abs(expected))), self.largest)
        updates = np.maximum(
            np.maximum.accumulate(_finite(np.abs(expected - before))), self.largest_update
        )
        self.largest, self.largest_update = largest[-1], updates[-1]
        unit, width = self.epsilon * (largest + updates), 2 * _finite(np.ptp(outcomes, axis=1))
        printed, drift = self.precision.of(observed), _DRIFT * steps * unit
        allowed = in_all = self.tolerance * unit + width + printed + self.precision.of(before)
        same = (observed == expected) | (np.isnan(observed) & np.isnan(expected))
        residual = np.where(same, 0, observed - expected)
        if self.stepwise:
            totals, slack = (
                self.total + np.cumsum(_finite(residual), 0),
                self.slack + np.cumsum(width, 0),
            )
            self.total, self.slack, in_all = totals[-1], slack[-1], allowed + drift + slack
            excess = np.maximum(
                np.abs(residual) / (allowed + 1e-300), np.abs(totals) / (in_all + 1e-300)
            )
        else:
            allowed = in_all = allowed + drift
            excess = np.abs(residual) / (allowed + 1e-300)
        return Block(
            self.column,
            first,
            expected,
            observed,
            allowed,
            in_all,
            np.where(np.isnan(excess), np.inf, excess),
        )


def blocks(variant: Variant, log: Log, dtype: str) -> Iterator[list[Block]]:
    """For the parameters and each slot, in blocks that grow, so that an early fault costs little.

    Each step starts from the log's own weights. It is taken three times over, with the gradient
    nudged either way as well, and whatever that moves, such as a sign at a tie, is allowed for.
    """
    log, spec = variant.reading(log), variant.spec
    (count, width), epsilon = log.grads.shape, np.finfo(dtype).eps
    w = np.tile(log.params[0], (3, 1))
    oracle = Oracle(spec, variant.settings(log), w.reshape(-1))
    backend = variant.backend or ("numba" if count >= _COMPILED_STEPS else "numpy")
    judges = [_Judge(column, log, spec, dtype) for column in ("param", *log.slots)]
    for _ in range(variant.head_start):
        oracle.step(w)
    if spec.schedules:
        yield [judges[0].block(0, w[None].copy(), log.params[:1], w[:1])]
    start, size = 0, 4
    while start < count:
        end = min(start + size, count)
        outcomes = {judge.column: np.empty((end - start, 3, width)) for judge in judges}
        with use_backend(backend), np.errstate(all="ignore"):
            g = log.grads[start:end]
            nudge = _finite(_NUDGE * epsilon * np.abs(g) + log.precision.of(g))
            for t, nudged in enumerate(np.concatenate([g, g - nudge, g + nudge], axis=1), start):
                w[...] = log.params[t]
                if log.rates is not None:
                    oracle.set_rate(float(log.rates[t]))
                oracle.step(nudged)
                outcomes["param"][t - start] = w
                for name in log.slots:
                    outcomes[name][t - start] = oracle.slots()[name].reshape(3, -1)
            seen = {"param": log.params[1:], **log.slots}
            judged = [
                judge.block(
                    start + 1,
                    outcomes[judge.column],
                    seen[judge.column][start:end],
                    log.params[start:end] if judge.column == "param" else 0.0,
                )
                for judge in judges
            ]
        yield judged
        start, size = end, min(2 * size, max(_MOST_IN_A_BLOCK // width, 1))


def divergence(variant: Variant, log: Log, dtype: str) -> Divergence | None:
    for columns in blocks(variant, log, dtype):
        found = [
            Divergence(
                b.first + int(t), int(i), b.column, float(b.expected[t, i]), float(b.observed[t, i])
            )
            for b in columns
            for t, i in np.argwhere(b.excess > 1)[:1]
        ]
        if found:
            return min(found, key=lambda d: d.step)
    return None
