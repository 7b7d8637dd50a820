"""One module for each framework. It calls the framework, and computes nothing itself.

Each has ``VERSION``, ``configure(threads)``, ``inventory()`` for the ids of the optimizers and
schedulers that the framework has, and ``STEPPERS`` by driver. ``CONTENDERS`` has, by driver, a
function of a workload and a mode that sets the framework up for a benchmark in its best documented
way. Importing a module imports its framework, so only a worker does. Java's is a Maven project.
A module whose name starts with an underscore is a part of another.
"""

from __future__ import annotations

from typing import Any


def subclasses(path: str, module: Any, base: type) -> list[str]:
    """The ids of a module's public classes that derive from ``base``."""
    members = {name: getattr(module, name) for name in dir(module) if not name.startswith("_")}
    classes = {name: x for name, x in members.items() if isinstance(x, type) and x is not base}
    return [f"{path}.{name}" for name, x in classes.items() if issubclass(x, base)]
