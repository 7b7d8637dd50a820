"""Compares the pairs of the Differences page in a worker, while the caller checks conformance."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

import impl
from reference.process import Worker
from suites.catalogue.record import Op
from suites.port.pairs import compared, pairs_with

#: Fewer pairs than this do not repay starting a worker.
_MANY = 40
#: For one pair. It takes seconds, but on a busy machine the worker waits long for a core.
_SECONDS = 3600


def configure(threads: int) -> None:
    """The worker gives way to the frameworks too, so it runs when a core would be idle."""
    impl.set_num_threads(threads)
    os.nice(19)


@contextmanager
def comparing(ops: Sequence[Op]) -> Iterator[list[Callable[[], dict[str, Any]]]]:
    """For each pair that has one of these ops, a call that gives its row of ``differences``."""
    pairs = pairs_with(ops)
    if len(pairs) < _MANY:
        yield [partial(compared, *pair) for pair in pairs]
        return
    worker = Worker(__name__, impl.get_num_threads(), timeout=_SECONDS, title="the comparison")
    with ThreadPoolExecutor(1) as queue, closing(worker):
        # The worker starts from the end, and the caller will start from the beginning.
        ask = partial(worker.call, "compared")
        rows = {(a, b): queue.submit(ask, op=a, other=b) for a, b in reversed(pairs)}
        yield [partial(_row, pair, rows[pair]) for pair in pairs]


def _row(pair: tuple[str, str], pending: Future[dict[str, Any]]) -> dict[str, Any]:
    """It never waits for the worker, which on a busy machine hardly gets a core."""
    if pending.done():
        return pending.result()
    pending.cancel()
    return compared(*pair)
