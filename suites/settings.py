"""``--set name=value``. A value is read as data, and never run."""

import ast
import shlex
from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches
from typing import Any

from suites.errors import UsageError

_WORDS = {"true": True, "false": False, "none": None}


def _value(name: str, text: str) -> Any:
    """A Python literal; any other word is a string."""
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        if text.replace("-", "_").isidentifier():
            return text
        raise UsageError(f"--set {name}: {text!r} is not a number, a word or a list") from None


def parsed(items: Iterable[str] | None) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for item in items or ():
        name, _, text = (part.strip() for part in item.partition("="))
        if not name or not text:
            raise UsageError(f"--set expects NAME=VALUE, got {item!r}")
        if settings.setdefault(name, value := _value(name, text)) != value:
            raise UsageError(f"--set gives {name} two values")
    return settings


def as_options(settings: Mapping[str, object]) -> str:
    """The reverse of `parsed`, as a shell takes it."""
    items = (f"{name}={value}".replace(" ", "") for name, value in settings.items())
    return " ".join(f"--set {shlex.quote(item)}" for item in items)


def require_known(names: Iterable[str], known: Collection[str], owner: str) -> None:
    for name in names:
        if name not in known:
            near = get_close_matches(name, known, 1)
            hint = f"did you mean {near[0]}?" if near else f"it has {', '.join(known)}"
            raise UsageError(f"{owner} has no setting {name!r}; {hint}")
