"""Replays a log on the oracle, and finds where the two part."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from impl.engine import Backend, use_backend
from suites.check.judge import Block, Judge, finite
from suites.check.log import Log
from suites.check.oracle import Oracle
from suites.check.spec import Settings, Spec

#: In ε of a gradient: about the rounding that an average has gathered.
_NUDGE = 8
#: Compiling repays itself from this many steps on.
_COMPILED_STEPS = 5_000
_MOST_IN_A_BLOCK = 1 << 18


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


class Divergence(NamedTuple):
    step: int
    position: int
    column: str
    expected: float
    observed: float


def _coupled_decay(spec: Spec, log: Log) -> float:
    """How much of a weight, and so of its printing, gets into its gradient."""
    decay = log.settings.get("weight_decay")
    apart = spec.op.dialect == "keras" or spec.op.id.endswith("AdamW")
    return abs(decay) if isinstance(decay, int | float) and not apart else 0.0


def blocks(variant: Variant, log: Log, dtype: str) -> Iterator[list[Block]]:
    """For the parameters and each slot, in blocks that grow, so that an early fault costs little.

    Each step starts from the log's own weights. It is taken three times over, with the gradient
    nudged either way as well, and whatever that moves, such as a sign at a tie, is allowed for.
    """
    log, spec = variant.reading(log), variant.spec
    if log.rates is not None and (least := log.precision("lr").absolute):
        # A rate that is printed as 0 may be a small one.
        log = replace(log, rates=np.where(log.rates == 0, least / 2, log.rates))
    (count, width), epsilon = log.grads.shape, np.finfo(dtype).eps
    w = np.tile(log.params[0], (3, 1))
    oracle = Oracle(spec, variant.settings(log), w.reshape(-1))
    backend = variant.backend or ("numba" if count >= _COMPILED_STEPS else "numpy")
    judges = [Judge(column, log, spec, dtype) for column in ("param", *log.slots)]
    for _ in range(variant.head_start):
        oracle.step(w)
    if spec.schedules:
        with np.errstate(all="ignore"):
            first = judges[0].block(0, w[None].copy(), log.params[:1], w[:1])
        yield [first]
    start, size = 0, 4
    while start < count:
        end = min(start + size, count)
        outcomes = {judge.column: np.empty((end - start, 3, width)) for judge in judges}
        with use_backend(backend), np.errstate(all="ignore"):
            g = log.grads[start:end]
            decayed = _coupled_decay(spec, log) * log.precision("param").of(log.params[start:end])
            nudge = finite(_NUDGE * epsilon * np.abs(g) + log.precision("grad").of(g) + decayed)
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
