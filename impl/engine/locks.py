"""Exclusive use of arrays, for ``use_locking``."""

import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from numpy.lib.array_utils import byte_bounds

from impl.operands import Array

_changed = threading.Condition()
_held: list[tuple[int, int]] = []


def _forget_holders() -> None:
    global _changed, _held
    _changed, _held = threading.Condition(), []


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_holders)


@contextmanager
def exclusive(arrays: Iterable[Array]) -> Iterator[None]:
    """Wait until no other thread holds any of this memory, under any view, and hold it.

    All of it is taken at once, so two threads cannot deadlock.
    """
    spans = [byte_bounds(array) for array in arrays if array.size]
    with _changed:
        _changed.wait_for(lambda: not any(a < d and c < b for a, b in spans for c, d in _held))
        _held.extend(spans)
    try:
        yield
    finally:
        with _changed:
            for span in spans:
                _held.remove(span)
            _changed.notify_all()
