"""One module for each framework. An adapter calls the framework, and computes nothing itself.

Each has ``VERSION``, ``configure(threads)``, ``inventory()`` for the ids of the optimizers and
schedulers that the framework has, and ``STEPPERS`` by driver. Importing one imports its framework,
so only a worker does.
"""

from __future__ import annotations

from typing import Any


def subclasses(path: str, module: Any, base: type) -> list[str]:
    """The ids of a module's public classes that derive from ``base``."""
    members = {name: getattr(module, name) for name in dir(module) if not name.startswith("_")}
    classes = {name: x for name, x in members.items() if isinstance(x, type) and x is not base}
    return [f"{path}.{name}" for name, x in classes.items() if issubclass(x, base)]
