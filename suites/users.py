"""Loads the user's own code: a module by its name, or a file by its path."""

import importlib
import importlib.util
import sys
from collections.abc import Callable
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

from suites.errors import UsageError


def load_module(source: str) -> ModuleType:
    """Import it, and leave the file's folder or the working directory first on ``sys.path``."""
    if not source.endswith(".py"):
        sys.path.insert(0, str(Path.cwd()))
        return importlib.import_module(source)
    file = Path(source).resolve()
    if not file.is_file():
        raise UsageError(f"there is no file {source}")
    sys.path.insert(0, str(file.parent))
    # Not under its own name, which may be that of a module that is loaded already.
    spec = importlib.util.spec_from_file_location(f"_users_{file.stem}", file)
    assert spec
    assert spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def require_target(flag: str, target: str) -> None:
    if not all(target.rpartition(":")):
        raise UsageError(f"{flag} takes MODULE:FACTORY or FILE.py:FACTORY, not {target!r}")


def load_function(target: str) -> Callable[..., Any]:
    """``MODULE:NAME`` or ``FILE.py:NAME``."""
    source, _, name = target.rpartition(":")
    module, first = load_module(source), name.partition(".")[0]
    if not hasattr(module, first):
        raise AttributeError(f"{source} has no {first!r}")
    function: Callable[..., Any] = attrgetter(name)(module)
    return function
