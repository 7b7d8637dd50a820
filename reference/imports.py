"""Arranges imports around the user's modules, which may have the names of our packages.

A kernel's author may well have a ``reference.py``, and a framework's interpreter may have any
package at all. So no entry point can import this file by its name: each runs it by its path, with
`runpy.run_path`. It needs only the standard library of Python 3.7.
"""

from __future__ import annotations

import sys
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Iterator

_ROOT = Path(__file__).resolve().parents[1]
_PACKAGES = ("impl", "reference", "reports", "suites")
#: Our modules whose names are the user's outside `own_packages`. Each entry point runs this file
#: anew, and all must find the same modules, so they are kept where the whole process sees them.
_holder = sys.modules.setdefault("_samestep_set_aside", ModuleType("_samestep_set_aside"))
_set_aside: dict[str, ModuleType] = vars(_holder).setdefault("modules", {})


class _OwnFinder:
    """Finds our packages, and nothing that is installed beside them: that may be built for
    another interpreter."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [str(_ROOT)]) if name in _PACKAGES else None


def _is_the_users(package: str, file: str | None) -> bool:
    return file is None or Path(file).resolve().parent != _ROOT / package


def _is_on_the_users_path(package: str) -> bool:
    """A bare folder of that name, such as one of reports, does not count."""
    spec = PathFinder.find_spec(package)
    return spec is not None and spec.has_location and _is_the_users(package, spec.origin)


def _unload(packages: set[str]) -> dict[str, ModuleType]:
    names = [name for name in list(sys.modules) if name.partition(".")[0] in packages]
    return {name: sys.modules.pop(name) for name in names}


@contextmanager
def own_packages(leave_out: Path | None = None) -> Iterator[None]:
    """Inside, our packages' names mean ours. Afterwards, those that the user has imported, or has
    on `sys.path` by then, mean the user's.

    ``leave_out`` is the folder that Python has put first on `sys.path`, where a file may hide a
    library. It is taken off for good, unless we are installed in it.
    """
    if leave_out is not None and leave_out.resolve() != _ROOT:
        sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != leave_out.resolve()]
    loaded = {package for package in _PACKAGES if package in sys.modules}
    displaced = {
        package
        for package in loaded
        if _is_the_users(package, getattr(sys.modules[package], "__file__", None))
    }
    users_modules = _unload(displaced)
    for name in list(_set_aside):
        sys.modules.setdefault(name, _set_aside.pop(name))
    finder = _OwnFinder()
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
        wanted = set(filter(_is_on_the_users_path, set(_PACKAGES) - loaded))
        _set_aside.update(_unload(displaced | wanted))
        sys.modules.update(users_modules)
