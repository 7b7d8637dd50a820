"""How far a printed value may lie from the true one, as its column's text shows."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from impl.operands import Array

_DECIMAL = re.compile(r"\s*[+−-]?(?=[.,]?\d)(\d*)[.,]?(\d*)(?:[eE]([+-]?\d{1,3}))?\s*")
#: What ``%g`` and ``%f`` print. Round numbers are taken to have been printed with as many.
_USUAL = 6
#: More values than the first are never taken for round ones, and fewer than the second always are,
#: unless their text shows a format.
_MANY, _FEW = 20, 6


@dataclass(frozen=True)
class Precision:
    digits: int | None = None
    decimals: int | None = None
    #: Whether it is the decimals that most of the values run out of.
    by_decimals: bool = False

    @property
    def relative(self) -> float:
        return 0.0 if self.digits is None else 5 * 10.0**-self.digits

    @property
    def absolute(self) -> float:
        return 0.0 if self.decimals is None else 10.0**-self.decimals / 2

    def of(self, values: Any) -> Any:
        sizes = np.where(np.isfinite(values), np.abs(values), 0)
        return np.maximum(self.relative * sizes, self.absolute)

    def shortfall(self, values: Array, dtype: str) -> str | None:
        """In words, if these values have lost more in print than the dtype's own rounding."""
        epsilon = float(np.finfo(dtype).eps)
        if not self.by_decimals:
            return f"{self.digits} digits" if self.relative > epsilon else None
        least = np.min(np.abs(values), initial=1, where=np.abs(values) > 0)
        return f"{self.decimals} decimals" if self.absolute > epsilon * least else None


def extremes(values: Array) -> list[int]:
    """Where the largest and the smallest are. A sample needs them, to tell ``%g`` from ``%f``."""
    usable = np.flatnonzero(np.isfinite(values) & (values != 0))
    sizes = np.abs(values[usable])
    return [usable[sizes.argmax()], usable[sizes.argmin()]] if len(usable) else []


def precision_of(cells: Iterable[str]) -> Precision:
    """From a sample of one column. Hex floats are exact."""
    parts = [found.groups() for cell in set(cells) if (found := _DECIMAL.fullmatch(cell))]
    # A zero is often printed in a way of its own.
    parts = [p for p in parts if (p[0] + p[1]).strip("0")] or [p for p in parts if len(p[1]) > 1]
    if not parts:
        return Precision()
    digits = [max(len((whole + fraction).lstrip("0")), 1) for whole, fraction, _ in parts]
    decimals = [len(fraction) - int(power or 0) for _, fraction, power in parts]
    most, places = max(digits), max(max(decimals), 0)
    # These are forms that ``%g`` and ``repr`` never print.
    formatted = any(
        (len(fraction) > 1 and fraction[-1] == "0") or (fraction and power and -5 < int(power) < 6)
        for _, fraction, power in parts
    )
    aligned = min(decimals) == places and not any(power for *_, power in parts)
    if aligned and (formatted or places >= _USUAL):
        return Precision(None, places, True)
    full, placed = digits.count(most), decimals.count(places)
    cut = len(parts) >= _FEW and most > 2 and 2 * max(full, placed) > len(parts)
    if formatted or cut or len(parts) > _MANY:
        return Precision(most, places, placed > full)
    return Precision(max(most, _USUAL), max(places, _USUAL) if most > 2 else None)
