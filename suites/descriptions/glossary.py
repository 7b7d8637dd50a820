"""Each argument of an op, with its default and its meaning."""

import inspect
import re
import tomllib
from pathlib import Path

from suites.catalogue.record import Op, public
from suites.core.spec import has_settings

_GLOSSARY = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))


def _meaning(op: Op, name: str) -> str:
    """Empty if the glossary lacks it, or if the op is neither an optimizer nor a scheduler."""
    if not has_settings(op):
        return ""
    own = _GLOSSARY.get(op.kind, _GLOSSARY)
    by_name = _GLOSSARY["names"] | own["names"]
    by_name |= _GLOSSARY["algorithms"].get(op.record.algorithm.name, {})
    by_name |= _GLOSSARY["ops"].get(op.id, {})
    by_role = _GLOSSARY["roles"] | own["roles"]
    role = op.record.roles.get(name)
    return str(by_name.get(name) or (by_role.get(role.name, "") if role else ""))


def arguments(op: Op) -> dict[str, str]:
    """The meaning of each, by its name and default, as in ``lr=0.001``."""
    found = {}
    for name, parameter in inspect.signature(public(op.id)).parameters.items():
        if name != "self":
            bare = str(parameter.replace(annotation=parameter.empty))
            found[re.sub(r"<[^>]*>", "...", bare)] = _meaning(op, name)
    return found
