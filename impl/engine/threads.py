"""Helper threads for large steps.

They are plain Python threads that run ``nogil`` code. Numba's own ``parallel=True`` would bring
in OpenMP, which changes torch's thread count and stalls when another process takes a core.
"""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue

from impl.arguments import integer, positive


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


_count = _cores()


def get_num_threads() -> int:
    """The most threads that one step uses; at first, the cores that this process may run on."""
    return _count


def set_num_threads(count: int) -> None:
    """Set the most threads that one step uses. No result depends on it."""
    global _count
    positive(count=integer("count", count))
    _count = int(count)


class _Pool:
    def __init__(self) -> None:
        self.jobs: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self.size = 0
        self.growing = threading.Lock()

    def serve(self) -> None:
        while True:
            self.jobs.get()()

    def grow(self, size: int) -> None:
        # Where no thread can be started, the caller does the whole step itself.
        with self.growing, suppress(RuntimeError):
            while self.size < size:
                threading.Thread(target=self.serve, name="impl-helper", daemon=True).start()
                self.size += 1


_pool = _Pool()


def _forget_threads() -> None:
    global _pool
    _pool = _Pool()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_threads)


def offer(job: Callable[[], object], helpers: int) -> None:
    """Have ``helpers`` threads call ``job`` when they are free. Nobody waits for them to start."""
    if _pool.size < helpers:
        _pool.grow(helpers)
    for _ in range(min(helpers, _pool.size)):
        _pool.jobs.put(job)
