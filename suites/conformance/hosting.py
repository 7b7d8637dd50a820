"""Runs a user's subject inside a worker process, in the role of a framework."""

from functools import cache
from types import ModuleType
from typing import Any

import ml_dtypes

from reference.case import Case
from suites.conformance import foreign
from suites.users import load_module

BFLOAT16 = ml_dtypes.bfloat16
_loaded = cache(load_module)


def configure(threads: int) -> None:
    """A subject has its own threads, if any."""


def ops_of(source: str, ops: list[str]) -> list[str]:
    """The ops that the subject implements."""
    root: ModuleType = _loaded(source)
    return [op for op in ops if foreign.has(root, op)]


def trace_of(source: str, case: dict[str, Any]) -> dict[str, Any]:
    return foreign.trace_of(_loaded(source), Case(**case)).to_data()
