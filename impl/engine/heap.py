"""Lets a step's temporary arrays use the memory of the last step's."""

from functools import cache

import numpy as np

#: Just under the largest block for which glibc raises its mmap and trim thresholds.
_BYTES = 31 << 20


@cache
def reuse_freed_memory() -> None:
    """glibc hands free memory back to the system once it is twice the largest block freed so far.
    Faulting it in again at each step can take twice as long as the step's arithmetic.

    This frees one large block, as any program with large arrays does sooner or later. No page of it
    is touched.
    """
    np.empty(_BYTES, np.uint8)
