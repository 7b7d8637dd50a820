"""Numbers as programs and spreadsheets print them."""

import re
from collections.abc import Sequence

import numpy as np

from impl.operands import Array
from suites.check.log import Precision

_SPECIAL = re.compile(r"([+-]?)(?:(nan\(\w*\)|1\.#(?:ind|qnan|snan)0*)|1\.#inf0*|∞)")
#: A float32 takes nine digits, so that many lose nothing that matters.
_WHOLE = 9
#: A log of so few values, in so few digits, is taken to have round numbers and not rounded ones.
_FEW_VALUES, _USUAL_DIGITS = 20, 6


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


def _whole(scaled: Array) -> bool:
    return bool((np.abs(scaled - np.rint(scaled)) <= 1e-14 * np.abs(scaled)).all())


def precision_of(columns: Sequence[Array]) -> Precision:
    """The fewest digits, and the fewest decimals, that all of the values fit in."""
    values = np.concatenate([np.abs(x[np.isfinite(x) & (np.abs(x) > 1e-290)]) for x in columns])
    if not len(values):
        return Precision()
    mantissas = values / 10.0 ** np.floor(np.log10(values))
    digits = next(
        (
            d
            for d in range(1, _WHOLE)
            if _whole(mantissas[:999] * 10.0 ** (d - 1)) and _whole(mantissas * 10.0 ** (d - 1))
        ),
        None,
    )
    decimals = next(
        (
            d
            for d in range(_WHOLE + 1)
            if _whole(values[:999] * 10.0**d) and _whole(values * 10.0**d)
        ),
        None,
    )
    if len(np.unique(values[:9999])) <= _FEW_VALUES:
        digits, decimals = (x if x is None else max(x, _USUAL_DIGITS) for x in (digits, decimals))
    return Precision(digits, decimals)
