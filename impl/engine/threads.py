"""Helper threads for large steps, and the **board**: the shared words that coordinate them.

They are plain Python threads that run the ``nogil`` code of `impl.engine.compiled.team`. Numba's
own ``parallel=True`` would bring in OpenMP, which changes torch's thread count and stalls when
another process takes a core.
"""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue

import numpy as np

from impl.arguments import integer, positive
from impl.engine.cores import usable_cores

#: The most threads in one step.
MOST = 256
#: The words from one of the board's counters to the next, so that no two share a cache line.
LINE = 16
#: Whether a caller has the board; its table; and a number that grows with each one posted.
TAKEN, POSTED, SERIAL = 0, LINE, LINE + 1
#: The helpers that are looking at the table, that have joined this step, and that are awake.
INSIDE, JOINED, AWAKE = 2 * LINE, 2 * LINE + 1, 3 * LINE
#: From here on, the next unit of each thread's share.
CLAIMS = 4 * LINE


class _Pool:
    def __init__(self) -> None:
        self.count = usable_cores()
        self.words = np.zeros(CLAIMS + LINE * MOST, np.int64)
        self.board: int = self.words.ctypes.data
        self.forget()

    def forget(self) -> None:
        """After a fork, the child has none of the threads."""
        self.words[:] = 0
        self.jobs: SimpleQueue[Callable[[int], object]] = SimpleQueue()
        self.size = 0
        self.growing = threading.Lock()

    def _serve(self) -> None:
        while True:
            self.jobs.get()(self.board)

    def grow(self, size: int) -> int:
        """Start helpers up to ``size``, and return how many of those exist.

        If a thread cannot be started, the caller does its work.
        """
        if self.size < size:
            with self.growing, suppress(RuntimeError):
                while self.size < size:
                    threading.Thread(target=self._serve, name="impl-helper", daemon=True).start()
                    self.size += 1
        return min(size, self.size)


pool = _Pool()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=pool.forget)


def get_num_threads() -> int:
    """Return the maximum number of threads that one step uses.

    The default is the number of cores that this process may run on, limited by its CPU quota and by
    ``NUMBA_NUM_THREADS``, or else ``OMP_NUM_THREADS``.
    """
    return pool.count


def set_num_threads(count: int) -> None:
    """Set the maximum number of threads that one step uses. No result depends on it."""
    positive(count=integer("count", count))
    pool.count = int(count)
