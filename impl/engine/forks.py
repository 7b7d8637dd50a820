"""Makes a fork wait until no other thread is loading a backend or compiling.

The child has none of the other threads. It would wait for ever for a lock that one of them held,
and could not trust a module or a compiler that was left halfway.
"""

# Fork hooks run in the reverse order of their registration. The compiler logs, so logging's hook
# must take its lock after ours has waited for the compiler.
import logging  # noqa: F401
import os
import sys
import threading
from contextlib import ExitStack, nullcontext
from typing import Any

#: Held while a backend is imported, which compiles.
loading = threading.RLock()

_forking = threading.local()


def _loaded(module: str, name: str) -> Any:
    return getattr(sys.modules.get(module), name, None)


def _hold() -> None:
    """Take the locks, in the order in which a compiling thread takes them."""
    held = _forking.held = ExitStack()
    held.enter_context(loading)
    held.enter_context(_loaded("numba.core.compiler_lock", "global_compiler_lock") or nullcontext())
    held.enter_context(getattr(_loaded("llvmlite.binding.ffi", "lib"), "_lock", nullcontext()))


def _release() -> None:
    if held := getattr(_forking, "held", None):
        held.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_hold, after_in_parent=_release, after_in_child=_release)
