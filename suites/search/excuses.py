"""Errors of the frameworks' that say nothing against a program, so that `impl` may run it."""

import re

_EXCUSES = {
    "ZeroDivisionError: float division by zero": "Paddle divides by a number as a product with "
    "its reciprocal, which Python refuses for 0",
    "paddle worker was killed by SIGSEGV": "Paddle crashes, as on a loop that yields a value twice",
}


def excuse(error: str) -> str | None:
    return next((why for pattern, why in _EXCUSES.items() if re.search(pattern, error)), None)
