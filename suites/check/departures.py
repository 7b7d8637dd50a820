"""The departures that a user may declare as intended, by the names that ``--accept`` takes."""

import re
from collections.abc import Collection

from suites.core import variants
from suites.core.causes import Cause
from suites.core.forms import FORMS
from suites.core.mistakes import MISTAKES
from suites.core.spec import Spec
from suites.errors import UsageError

OWN_DEFAULTS, OVERWRITTEN, QUANTISED = "defaults", "gradient overwritten", "quantised state"
MASTER, KAHAN, STOCHASTIC = "master weights", "Kahan", "stochastic rounding"


def _key(name: str) -> str:
    return re.sub(r"[\s_-]+", "-", name.strip().lower())


class Accepted:
    def __init__(self, spec: Spec, names: Collection[str]) -> None:
        known = [
            *(OWN_DEFAULTS, OVERWRITTEN, QUANTISED, MASTER, KAHAN, STOCHASTIC),
            *(mistake.name for mistake in MISTAKES if mistake.cause),
            *(form.name for form in FORMS if form.fits(spec)),
            *variants.OF_USE,
            *(twin.name for twin in variants.twins(spec)),
        ]
        self._known = [*map(_key, known)]
        if isinstance(names, str):
            names = [names]
        if not (isinstance(names, Collection) and all(isinstance(name, str) for name in names)):
            raise UsageError(f"accept must be a list of names, not {names!r}")
        self._keys = {*map(_key, names)}
        if unknown := sorted(self._keys - set(self._known)):
            raise UsageError(
                f"{unknown[0]!r} is not a difference that can be accepted. Give one name for each "
                f"--accept, from these: {', '.join(self._known)}"
            )

    def keys_of(self, cause: Cause) -> list[str]:
        """The ``--accept`` names that cover this cause. Empty if it cannot be accepted."""
        keys = [*map(_key, cause.names)]
        return keys if set(keys) <= set(self._known) else []

    def covers(self, cause: Cause | None) -> bool:
        keys = self.keys_of(cause) if cause else []
        return bool(keys) and set(keys) <= self._keys

    def hint(self, cause: Cause | None) -> list[str]:
        flags = " ".join(f"--accept {key}" for key in (self.keys_of(cause) if cause else []))
        return [f"If that is intended, declare it with {flags}."] if flags else []
