"""Makes an input on which an optimizer fails as small and as plain as it can be."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from suites.core.log import Course, Log
from suites.core.replay import Divergence

#: A log that fails, with the results of the optimizer under test, and where it first does.
Failure = tuple[Log, Divergence]

#: A kernel may take another path from one or more vector registers on.
_WIDTHS = (1, 8, 16, 32)


def shrunk(failure: Failure, run: Callable[[Log], Failure | None]) -> Failure:
    """``run`` gives the optimizer a log's inputs, and says if it fails on them in the same way."""
    log, found = failure
    smallest = log.part(found.step), found
    ways = [_from_zero, _with_plainer_gradients]
    if log.course == Course():
        ways = [_narrower, _shorter, *ways]
    for candidates in ways:
        while smaller := next(filter(None, map(run, candidates(*smallest))), None):
            log, found = smaller
            smallest = log.part(found.step), found
    return smallest


def _narrower(log: Log, found: Divergence) -> Iterator[Log]:
    count = log.params.shape[1]
    if log.transposed:
        if count > 6:
            grads = np.tile([1.0, -1, 2, -2, 3, -3], (len(log.grads), 1))
            yield replace(log.part(None, np.arange(6)), grads=grads, transposed=(3, 2))
        return
    for width in _WIDTHS:
        if width < count:
            yield log.part(None, [found.position] * width)
    if found.position + 1 < count:
        yield log.part(None, np.arange(found.position + 1))


def _shorter(log: Log, found: Divergence) -> Iterator[Log]:
    if cut := len(log.grads) // 2:
        rates = None if log.rates is None else log.rates[cut:]
        yield replace(log, params=log.params[cut:], grads=log.grads[cut:], rates=rates)


def _from_zero(log: Log, found: Divergence) -> Iterator[Log]:
    if log.params[0].any():
        yield replace(log, params=np.zeros_like(log.params))


def _with_plainer_gradients(log: Log, found: Divergence) -> Iterator[Log]:
    if (log.grads == 1).all():
        return
    yield replace(log, grads=np.ones_like(log.grads))
    rounded = np.vectorize(lambda value: float(f"{value:.1g}"))(log.grads)
    if not np.array_equal(rounded, log.grads, equal_nan=True):
        yield replace(log, grads=rounded)
