"""Keeps damaged files of Numba's disk cache from being loaded.

Numba never replaces an index that it cannot read, and runs whatever machine code a data file holds.
So each entry gets a checksum, and one that fails it is removed and compiled anew.
"""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache


@contextmanager
def verified(function: Callable[..., Any]) -> Iterator[None]:
    """Compile or load the function inside this. Its qualified name must be unique to its entry."""
    folder, name = Path(FunctionCache(function).cache_path), function.__qualname__
    seal = folder / f"{name}.sha256"

    def files() -> list[Path]:
        return sorted(folder.glob(f"*.{name}-*.nb[ic]"))

    def checksum() -> bytes:
        return hashlib.sha256(b"".join(map(_content, files()))).hexdigest().encode()

    if checksum() != _content(seal):
        for file in files():
            file.unlink(missing_ok=True)
    yield
    # If the disk is full, the next process finds no checksum and compiles again.
    with suppress(OSError):
        if (current := checksum()) != _content(seal):
            seal.write_bytes(current)


def _content(file: Path) -> bytes:
    """Empty if it is missing, as it may be at any moment: the cache is shared with no lock."""
    try:
        return file.read_bytes()
    except FileNotFoundError:
        return b""
