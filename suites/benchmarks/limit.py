"""A bare loop that moves a step's bytes and computes next to nothing.

It uses none of the engine's loops or threads, so that a weakness there cannot lower the limit too.
It runs in each of the ways that is fastest at some size, and the best of them is the limit.
"""

from functools import cache, partial
from typing import Any

import numba
import numpy as np

import impl
from impl.engine.compiled.machine import prefetch
from reference.workload import Contender, Workload

MODES = ("one thread", "all threads", "all threads, prefetching")


@cache
def _loop(written: int, mode: str) -> Any:
    ahead = mode == MODES[2]
    block = 128 if ahead else 4096

    def loop(g: Any, a: Any, b: Any, c: Any, d: Any) -> None:
        for k in numba.prange((len(g) + block - 1) // block):
            start, end = k * block, min(k * block + block, len(g))
            for offset in range(4 * start + 1024, 4 * end + 1024 if ahead else 0, 64):
                prefetch(g.ctypes.data + offset)
                prefetch(a.ctypes.data + offset)
                if written > 1:
                    prefetch(b.ctypes.data + offset)
                if written > 2:
                    prefetch(c.ctypes.data + offset)
                if written > 3:
                    prefetch(d.ctypes.data + offset)
            # Unsigned, or the test for a negative index would rule out SIMD.
            for i in range(np.uint64(start), np.uint64(end)):
                a[i] += g[i]
                if written > 1:
                    b[i] += g[i]
                if written > 2:
                    c[i] += g[i]
                if written > 3:
                    d[i] += g[i]

    return numba.njit(parallel=mode != MODES[0])(loop)


def contender(workload: Workload, mode: str) -> Contender:
    if not 1 <= (written := workload.args["written"]) <= 4:
        raise ValueError(f"the loop writes one to four arrays, not {written}")
    numba.set_num_threads(min(impl.get_num_threads(), numba.config.NUMBA_NUM_THREADS))
    (grad,) = workload.grads()
    arrays = [np.ones(len(grad) if k < written else 0, grad.dtype) for k in range(4)]
    return Contender(workload, partial(_loop(written, mode), grad, *arrays), lambda: arrays[0])
