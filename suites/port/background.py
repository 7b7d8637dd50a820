"""Compares the pairs of the Differences page in a worker, while the caller checks conformance."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

import impl
from reference.process import Worker
from suites.catalogue.record import Op
from suites.port.pairs import compared, pairs_with

#: Fewer pairs than this do not repay starting a worker.
_MANY = 40

configure = impl.set_num_threads


@contextmanager
def comparing(ops: Sequence[Op]) -> Iterator[list[Callable[[], dict[str, Any]]]]:
    """For each pair that has one of these ops, a call that gives its row of ``differences``."""
    pairs = pairs_with(ops)
    if len(pairs) < _MANY:
        yield [partial(compared, *pair) for pair in pairs]
        return
    worker = Worker(__name__, impl.get_num_threads(), title="the comparison", gives_way=True)
    with ThreadPoolExecutor(1) as queue, closing(worker):
        yield [queue.submit(worker.call, "compared", op=a, other=b).result for a, b in pairs]
