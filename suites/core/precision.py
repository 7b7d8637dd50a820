"""How far a printed value may lie from the true one, as its column's text shows."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from impl.operands import Array
from suites.core.tolerance import epsilon_of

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

    def of(self, values: Array) -> Array:
        sizes = np.where(np.isfinite(values), np.abs(values), 0)
        return np.maximum(self.relative * sizes, self.absolute)

    def shortfall(self, values: Array, dtype: str) -> str | None:
        """In words, if these values have lost more in print than the dtype's own rounding."""
        epsilon = epsilon_of(dtype)
        if not self.by_decimals:
            return f"{self.digits} digits" if self.relative > epsilon else None
        least = np.min(np.abs(values), initial=1, where=np.abs(values) > 0)
        return f"{self.decimals} decimals" if self.absolute > epsilon * least else None


def extremes(values: Array) -> list[int]:
    """Where the largest and the smallest are. A sample needs them, to tell ``%g`` from ``%f``."""
    usable = np.flatnonzero(np.isfinite(values) & (values != 0))
    sizes = np.abs(values[usable])
    return [usable[sizes.argmax()], usable[sizes.argmin()]] if len(usable) else []


class _Decimal(NamedTuple):
    """The parts of a number as it was printed."""

    whole: str
    fraction: str
    exponent: str | None

    @property
    def digits(self) -> int:
        """The significant ones. A zero has none."""
        return len((self.whole + self.fraction).lstrip("0"))

    @property
    def decimals(self) -> int:
        return len(self.fraction) - int(self.exponent or 0)

    @property
    def shows_a_format(self) -> bool:
        """Whether it has a form that ``%g`` and ``repr`` never print."""
        if len(self.fraction) > 1 and self.fraction.endswith("0"):
            return True
        return bool(self.fraction and self.exponent and -5 < int(self.exponent) < 6)


def precision_of(cells: Iterable[str]) -> Precision:
    """From a sample of one column. Hex floats are exact."""
    matches = filter(None, map(_DECIMAL.fullmatch, set(cells)))
    printed = [_Decimal(*match.groups()) for match in matches]
    # A zero is often printed in a way of its own.
    numbers = [x for x in printed if x.digits] or [x for x in printed if len(x.fraction) > 1]
    if not numbers:
        return Precision()
    digits = [max(x.digits, 1) for x in numbers]
    decimals = [x.decimals for x in numbers]
    most_digits, most_decimals = max(digits), max(max(decimals), 0)
    formatted = any(x.shows_a_format for x in numbers)
    aligned = min(decimals) == most_decimals and not any(x.exponent for x in numbers)
    if aligned and (formatted or most_decimals >= _USUAL):
        return Precision(decimals=most_decimals, by_decimals=True)
    with_most_digits, with_most_decimals = digits.count(most_digits), decimals.count(most_decimals)
    mostly_full = 2 * max(with_most_digits, with_most_decimals) > len(numbers)
    rounded = len(numbers) >= _FEW and most_digits > 2 and mostly_full
    if formatted or rounded or len(numbers) > _MANY:
        return Precision(most_digits, most_decimals, with_most_decimals > with_most_digits)
    if most_digits <= 2:
        return Precision(digits=_USUAL)
    return Precision(max(most_digits, _USUAL), max(most_decimals, _USUAL))
