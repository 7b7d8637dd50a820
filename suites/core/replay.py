"""Replays a log on the oracle, and finds where the two diverge."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from impl.engine import Backend, use_backend
from impl.records import Decay, Role
from suites.core.log import Log
from suites.core.oracle import oracle
from suites.core.spec import Settings, Spec
from suites.core.tolerance import epsilon_of, finite, nudge
from suites.core.tolerance.logs import Block, Judge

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
    #: Transforms the log before it is replayed.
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
    decay = spec.by_meaning(log.settings).get(Role.WEIGHT_DECAY)
    is_coupled = spec.record.decay(log.settings) is Decay.COUPLED
    return abs(decay) if isinstance(decay, int | float) and is_coupled else 0.0


def blocks(variant: Variant, log: Log, dtype: str) -> Iterator[list[Block]]:
    """For the parameters and each slot, in blocks that grow, so that an early fault costs little.

    Each step starts from the log's own weights. It is taken three times over, with the gradient
    nudged either way as well, and whatever that moves, such as a sign at a tie, is allowed for.
    """
    log, spec = variant.reading(log), variant.spec
    if log.rates is not None and (least := log.precision("lr").absolute):
        # A rate that is printed as 0 may be a small one.
        log = replace(log, rates=np.where(log.rates == 0, least / 2, log.rates))
    (count, width), epsilon = log.grads.shape, epsilon_of(dtype)
    w = np.tile(log.params[0], (3, 1))
    ours = oracle(spec, variant.settings(log), w.reshape(-1))
    backend = variant.backend or ("numba" if count >= _COMPILED_STEPS else "numpy")
    judges = [Judge(column, log, spec, dtype) for column in ("param", *log.slots)]
    for _ in range(variant.head_start):
        ours.step([spec.gradient(w.reshape(-1))])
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
            shift = nudge(np.abs(g), epsilon) + finite(log.precision("grad").of(g) + decayed)
            for t, nudged in enumerate(np.concatenate([g, g - shift, g + shift], axis=1), start):
                w[...] = log.params[t]
                if log.rates is not None:
                    ours.set(str(spec.rate), float(log.rates[t]))
                ours.step([spec.gradient(nudged)])
                outcomes["param"][t - start] = w
                for name in log.slots:
                    outcomes[name][t - start] = ours.slots(0)[name].reshape(3, -1)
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
