"""Reads ``reasons.toml``: the code that is left out, and the survivors that are equivalent."""

import tomllib
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import NamedTuple

from suites.mutants.changes import Mutant


class Entry(NamedTuple):
    reason: str
    #: Patterns for `covers`.
    where: list[str]


@cache
def entries(kind: str) -> list[Entry]:
    tables = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    return [Entry(**table) for table in tables[kind]]


def covers(pattern: str, mutant: Mutant) -> bool:
    """``pattern`` is a glob for ``file`` or ``file:scope``, or is ``file:scope: changed line``."""
    place = f"{mutant.file}:{mutant.scope}"
    its_place, _, line = pattern.partition(": ")
    if line:
        return its_place == place and line == mutant.changed_line
    return fnmatchcase(mutant.file, pattern) or fnmatchcase(place, pattern)


def reason(kind: str, mutant: Mutant) -> str | None:
    """``kind`` is ``left_out`` or ``equivalent``."""
    for entry in entries(kind):
        if any(covers(pattern, mutant) for pattern in entry.where):
            return entry.reason
    return None
