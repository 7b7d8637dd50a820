"""Runs a script in a worker, and tells the framework's refusal from a fault of the script."""

from __future__ import annotations

import re
import sys
import traceback
from types import FrameType

_FILE = "<script>"
_FRAMEWORKS = ("jax", "keras", "onert", "optax", "paddle", "tensorflow", "torch")
#: Python's own words for a call that does not fit a signature. A decorator's frame may raise them.
_WRONG_CALL = re.compile(r"\(\) (got an unexpected|got multiple|missing \d+ required|takes )")


class ScriptError(Exception):
    pass


def run(source: str) -> list[object] | str:
    """What the script prints, or as text, the error with which the framework refuses it."""
    tensorflow = sys.modules.get("tensorflow")
    if tensorflow is not None:
        # It would leave its own frames out, so that its errors seemed to be the script's.
        tensorflow.debugging.disable_traceback_filtering()
    printed: list[object] = []
    try:
        exec(compile(source, _FILE, "exec"), {"print": printed.append})
    except Exception as error:
        text = f"{type(error).__name__}: {error}".strip().splitlines()[0]
        if _is_refusal(error):
            return text
        raise ScriptError(f"the script itself failed, with {text}") from None
    if not printed:
        raise ScriptError("the script printed nothing")
    return printed


def _is_refusal(error: Exception) -> bool:
    """Whether it came out of the framework's code, after a well-formed call from the script."""
    called: list[FrameType] = []
    for frame, _ in traceback.walk_tb(error.__traceback__):
        # The framework may call back into the script, so only its innermost frame counts.
        called = [] if frame.f_code.co_filename == _FILE else [*called, frame]
    packages = {frame.f_globals.get("__name__", "").partition(".")[0] for frame in called}
    if packages.isdisjoint(_FRAMEWORKS):
        return False
    if called[0].f_code.co_name in ("__getattr__", "__getattribute__"):
        return False
    return not (isinstance(error, TypeError) and _WRONG_CALL.search(str(error)))
