"""Errors of the frameworks' that say nothing against a program, so that `impl` may run it."""

import re

_EXCUSES: dict[str, str] = {}


def excuse(error: str) -> str | None:
    return next((why for pattern, why in _EXCUSES.items() if re.search(pattern, error)), None)
