"""Numbers as programs and spreadsheets print them."""

import re

import numpy as np

_SPECIAL = re.compile(r"([+-]?)(?:(nan\(\w*\)|1\.#(?:ind|qnan|snan)0*)|1\.#inf0*|∞)")


def number(cell: str) -> float:
    """Decimal or hexadecimal, with a point."""
    text = cell.strip().lower().replace("−", "-")
    if special := _SPECIAL.fullmatch(text):
        return np.nan if special[2] else float(special[1] + "inf")
    if "_" in text or not text.isascii():
        raise ValueError(text)
    try:
        return float.fromhex(text) if text.lstrip("+-").startswith("0x") else float(text)
    except OverflowError:
        raise ValueError(text) from None
