"""Reads ``reasons.toml``: the code that is left out, and the survivors that are equivalent."""

import tomllib
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any

from suites.mutants.changes import Mutant


@cache
def entries(kind: str) -> list[dict[str, Any]]:
    found: list[dict[str, Any]] = tomllib.loads(
        Path(__file__).with_suffix(".toml").read_text("utf-8")
    )[kind]
    return found


def covers(pattern: str, mutant: Mutant) -> bool:
    """``pattern`` is a glob for ``file:scope: before -> after``, and may end after any of those."""
    after = (
        mutant.after.removeprefix("(").removesuffix(")") if mutant.after[0] == "(" else mutant.after
    )
    place = f"{mutant.file}:{mutant.scope}"
    names = mutant.file, place, f"{place}: {mutant.before}", f"{place}: {mutant.before} -> {after}"
    return pattern in names or any(fnmatchcase(name, pattern) for name in names[:2])


def reason(kind: str, mutant: Mutant) -> str | None:
    """``kind`` is ``left_out`` or ``equivalent``."""
    for entry in entries(kind):
        if any(covers(pattern, mutant) for pattern in entry["where"]):
            return str(entry["reason"])
    return None
