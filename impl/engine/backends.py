"""Which backend runs a step."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import TypeAlias

from impl.engine.batch import Batch
from impl.engine.forks import loading

#: Checks the batches and returns the call that writes them. See `plan`.
Backend: TypeAlias = Callable[[Sequence[Batch]], Callable[[], None]]

# Imported on first use: Numba takes longer to load than all the rest.
_MODULES = {"numba": "impl.engine.compiled.backend", "numpy": "impl.engine.vectorised"}

_chosen: ContextVar[Backend | None] = ContextVar("backend", default=None)


@cache
def jit_enabled() -> bool:
    """False under ``NUMBA_DISABLE_JIT``. Steps then run as NumPy, whichever backend is chosen."""
    with loading:
        return not import_module("numba").config.DISABLE_JIT


@cache
def backend_named(name: str) -> Backend:
    if name not in _MODULES:
        raise ValueError(f"backend must be 'numba' or 'numpy', not {name!r}")
    with loading:
        if name == "numba" and not jit_enabled():
            name = "numpy"
        backend: Backend = import_module(_MODULES[name]).plan
    return backend


def use_backend(backend: str | Backend) -> AbstractContextManager[None]:
    """Run this thread's steps on ``"numpy"`` or ``"numba"`` (the default) inside a ``with``."""
    return _using(backend if callable(backend) else backend_named(backend))


@contextmanager
def _using(backend: Backend) -> Iterator[None]:
    token = _chosen.set(backend)
    try:
        yield
    finally:
        _chosen.reset(token)


def plan(batches: Sequence[Batch]) -> Callable[[], None]:
    """Check a step, and return the call that takes it. Anything that can fail fails here.

    The call takes the step once. A second call only finishes what an interrupt has left undone.
    """
    return (_chosen.get() or backend_named("numba"))(batches)


def is_compiled() -> bool:
    """Whether this thread uses the Numba backend itself, and not NumPy or a custom backend."""
    chosen = _chosen.get() or backend_named("numba")
    return chosen.__module__ == _MODULES["numba"]


@cache
def compiled_module(name: str) -> ModuleType:
    """Import a module of `impl.engine.compiled`. Once it is loaded, no step waits for the lock."""
    with loading:
        return import_module(f"impl.engine.compiled.{name}")


def complete(*parts: Callable[[], object]) -> None:
    """Make calls that belong together and are safe to repeat, such as a step and its counters.

    A Ctrl-C during the calls is raised after the last one. A second Ctrl-C is raised at once.
    """
    try:
        for part in parts:
            part()
    except (KeyboardInterrupt, SystemExit):
        for part in parts:
            part()
        raise
