"""Replays a log on the oracle, and finds where the two diverge."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from impl.engine import Backend, backend_named, use_backend
from impl.operands import Array
from impl.records import Decay, Role
from suites.core.log import Log
from suites.core.mistakes import Mistake
from suites.core.oracle import oracle_on
from suites.core.running import Run, split
from suites.core.spec import Settings, Spec
from suites.core.tolerance import epsilon_of, finite, nudge
from suites.core.tolerance.logs import Block, Judge

#: What `impl` raises for settings or inputs that it does not take.
INVALID = (
    ValueError,
    TypeError,
    KeyError,
    RuntimeError,
    AssertionError,
    ArithmeticError,
    IndexError,
)
#: Compiling repays itself from this many steps on.
_COMPILED_STEPS = 5_000
#: A replay holds some hundred bytes for each value, so it takes a large log in pieces.
_MOST_IN_A_BLOCK = 1 << 14


@dataclass(frozen=True)
class Variant:
    """An op, or something else that a user's code may have turned out to be."""

    spec: Spec
    name: str = ""
    cause: str = ""
    settings: Callable[[Log], Settings] = lambda log: log.settings
    #: The mistakes that it makes in a log's step, which is counted from 1.
    mistakes: Callable[[Log, int], Sequence[Mistake]] = lambda log, step: ()
    #: Transforms the log before it is replayed.
    reading: Callable[[Log], Log] = lambda log: log
    #: The steps that it takes before the log's first, and for each of the log's.
    head_start: int = 0
    pace: int = 1
    #: The steps, from 0, before which it loses its state, and whether its count survives that.
    losses: Callable[[Log], Collection[int]] = lambda log: ()
    keeps_count: bool = False

    def then(self, other: "Variant") -> "Variant":
        """Both at once. Only ``other`` may be of another op."""
        return Variant(
            other.spec,
            " and ".join(filter(None, (self.name, other.name))),
            "; and ".join(filter(None, (self.cause, other.cause))),
            lambda log: other.settings(replace(log, settings=self.settings(log))),
            lambda log, step: [*self.mistakes(log, step), *other.mistakes(log, step)],
            lambda log: other.reading(self.reading(log)),
            self.head_start + other.head_start,
            self.pace * other.pace,
            lambda log: {*self.losses(log), *other.losses(log)},
            self.keeps_count or other.keeps_count,
        )


class Divergence(NamedTuple):
    step: int
    position: int
    column: str
    expected: float
    observed: float


class _Oracle:
    """A variant, on several copies of a log's weights. Each is a row of `weights`."""

    def __init__(self, variant: Variant, log: Log, copies: int) -> None:
        self._variant, self._log, self._losses = variant, log, variant.losses(log)
        self._backend = backend_named("numba" if len(log.grads) >= _COMPILED_STEPS else "numpy")
        self.weights = np.tile(log.params[0], (copies, 1))
        if log.course.shapes:
            layouts = [split(row, log.course.shapes) for row in self.weights]
        else:
            # Elements that do not depend on each other can all be in one tensor.
            layouts = [[self.weights.reshape(-1)]]
        start, settings = partial(oracle_on, variant.spec), variant.settings(log)
        self._runs = [Run(start, variant.spec, log, settings, tensors) for tensors in layouts]
        for _ in range(variant.head_start):
            self._runs[0].step(0, self.weights.reshape(-1))

    def step(self, t: int, gradients: Array) -> None:
        """``gradients`` has a row for each copy."""
        with use_backend(self._erring(t + 1)), np.errstate(all="ignore"):
            for run, flat in zip(self._runs, gradients.reshape(len(self._runs), -1), strict=True):
                if t in self._losses:
                    self._lose_state(run)
                for _ in range(self._variant.pace):
                    run.step(t, flat)

    def _erring(self, step: int) -> Backend:
        mistakes = self._variant.mistakes(self._log, step)
        backend = backend_named("numpy") if mistakes else self._backend
        for mistake in mistakes:
            backend = partial(mistake.plan, backend)
        return backend

    def _lose_state(self, run: Run) -> None:
        if not self._variant.keeps_count:
            run.restart()
            return
        for position in range(len(run.adapter.setup.weights)):
            for slot in run.adapter.slots(position).values():
                if np.ndim(slot):
                    slot[...] = 0

    def slot(self, name: str) -> Array:
        slot: Array = self._runs[0].adapter.slots(0)[name]
        return slot.reshape(self.weights.shape)


def free_run(variant: Variant, log: Log) -> Log:
    """The log's inputs, with the variant's own results, as far as a schedule goes."""
    read = variant.reading(log)
    ours = _Oracle(variant, read, 1)
    params = [ours.weights[0].copy()]
    for t, g in enumerate(read.grads):
        try:
            ours.step(t, g)
        except ValueError:
            if not variant.spec.schedules:
                raise
            # A schedule may refuse to go past its end.
            break
        params.append(ours.weights[0].copy())
    return replace(log, params=np.array(params), grads=log.grads[: len(params) - 1])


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
    ours, coupled_decay = _Oracle(variant, log, 3), _coupled_decay(spec, log)
    w, seen = ours.weights, {"param": log.params[1:], **log.slots}
    judges = [Judge(column, log, spec, dtype) for column in seen]
    if spec.schedules:
        with np.errstate(all="ignore"):
            first = judges[0].block(0, w[None].copy(), log.params[:1], w[:1])
        yield [first]
    start, size = 0, 4
    while start < count:
        end = min(start + size, count)
        outcomes = {column: np.empty((end - start, 3, width)) for column in seen}
        with np.errstate(all="ignore"):
            g = log.grads[start:end]
            decayed = coupled_decay * log.precision("param").of(log.params[start:end])
            shift = nudge(np.abs(g), epsilon) + finite(log.precision("grad").of(g) + decayed)
            for t, nudged in enumerate(np.stack([g, g - shift, g + shift], axis=1), start):
                w[...] = log.params[t]
                ours.step(t, nudged)
                outcomes["param"][t - start] = w
                for name in log.slots:
                    outcomes[name][t - start] = ours.slot(name)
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


def _pieces(log: Log) -> Iterator[tuple[int, Log]]:
    """Some of its elements at a time, each with the position of its first."""
    if log.width <= _MOST_IN_A_BLOCK or log.course.shapes:
        yield 0, log
        return
    if log.indices is None:
        log = replace(log, indices=np.arange(log.width))
    for first in range(0, log.width, _MOST_IN_A_BLOCK):
        yield first, log.part(None, slice(first, first + _MOST_IN_A_BLOCK))


def _first_in(variant: Variant, log: Log, dtype: str) -> Divergence | None:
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


def _divergences(variant: Variant, log: Log, dtype: str) -> Iterator[Divergence]:
    for first, piece in _pieces(log):
        if found := _first_in(variant, piece, dtype):
            yield found._replace(position=first + found.position)


def divergence(variant: Variant, log: Log, dtype: str) -> Divergence | None:
    """The earliest step at which the log diverges from the variant, or None if it never does."""
    return min(_divergences(variant, log, dtype), key=lambda found: found.step, default=None)


def reproduces(variant: Variant, logs: Sequence[Log], dtype: str) -> bool:
    try:
        return not any(any(_divergences(variant, log, dtype)) for log in logs)
    except INVALID:
        return False


def wrong_elements(variant: Variant, log: Log, dtype: str) -> Array:
    """For each element, whether its weight is ever off."""
    wrong = np.zeros(log.width, bool)
    for first, piece in _pieces(log):
        for block, *_ in blocks(variant, piece, dtype):
            wrong[first : first + piece.width] |= (block.excess > 1).any(axis=0)
    return wrong
