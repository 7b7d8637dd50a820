"""The message for an error that ends the command."""

import traceback
from pathlib import Path

from reports.results import ResultsError
from suites.errors import UsageError


def described(error: BaseException) -> str:
    """Bad input has a message of its own. Anything else is reported as a bug in samestep."""
    if isinstance(error, UsageError | ResultsError | OSError):
        return str(error)
    if not isinstance(error, Exception):
        return "the command was interrupted"
    if isinstance(error, MemoryError):
        return f"out of memory: {error}".removesuffix(": ")
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return (
        f"internal error: {type(error).__name__}: {error} ({Path(frame.filename).name}, line "
        f"{frame.lineno}). SAMESTEP_TRACEBACK=1 prints the traceback"
    )
