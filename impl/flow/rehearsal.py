"""Running code only to learn the shapes of its results.

Meanwhile no variable changes, no while loop takes a round, and no value is too bad for an op.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

rehearsing = ContextVar("rehearsing", default=False)


@contextmanager
def rehearsal() -> Iterator[None]:
    token = rehearsing.set(True)
    try:
        with np.errstate(all="ignore"):
            yield
    finally:
        rehearsing.reset(token)
