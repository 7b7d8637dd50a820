"""A bare loop that moves a step's bytes and computes next to nothing.

It shares no code with the engine, and runs both on one thread and on Numba's own threads, so that
a weakness of the engine cannot lower the limit along with it.
"""

from functools import cache, partial
from typing import Any

import numba
import numpy as np

import impl
from reference.workload import Contender, Workload

MODES = ("one thread", "all threads")


@cache
def _loop(written: int, parallel: bool) -> Any:
    def loop(g: Any, a: Any, b: Any, c: Any) -> None:
        for i in numba.prange(len(g)):
            a[i] += g[i]
            if written > 1:
                b[i] += g[i]
            if written > 2:
                c[i] += g[i]

    return numba.njit(parallel=parallel)(loop)


def contender(workload: Workload, written: int, mode: str) -> Contender:
    if not 1 <= written <= 3:
        raise ValueError(f"the loop writes one to three arrays, not {written}")
    numba.set_num_threads(min(impl.get_num_threads(), numba.config.NUMBA_NUM_THREADS))
    (grad,) = workload.grads()
    arrays = [np.ones(len(grad) if k < written else 0, grad.dtype) for k in range(3)]
    return Contender(
        workload, partial(_loop(written, mode == MODES[1]), grad, *arrays), lambda: arrays[0]
    )
