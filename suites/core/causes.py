"""Why logs differ. A cause is claimed only if its replay gives all of the user's numbers."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, combinations
from typing import NamedTuple

import numpy as np

from suites.core import variants
from suites.core.fitting import NEARER, Fits, misfit
from suites.core.forms import forms
from suites.core.log import Course, Log
from suites.core.replay import Variant, divergence, reproduces, wrong_elements
from suites.core.spec import Spec

#: A fit looks this many steps past the first that differs, at this many elements, if that is early.
_FIT_STEPS, _FIT_ELEMENTS, _FIT_UNTIL = 8, 64, 500
#: A setting is fitted on top of this many of the mistakes that explain the most.
_BEST_PARTS = 2


class Cause(NamedTuple):
    text: str
    #: The names of the departures that it is made of.
    names: tuple[str, ...] = ()
    #: None if it is no variant that could be replayed on other logs.
    variant: Variant | None = None
    #: False if it was seen or measured, as an overwritten gradient or quantised state is.
    is_replayed: bool = True


def _cause(*parts: Variant) -> Cause:
    whole = parts[0]
    for part in parts[1:]:
        whole = whole.then(part)
    return Cause(whole.cause, tuple(part.name for part in parts), whole)


def _go_together(first: Variant, second: Variant) -> bool:
    """Not if one repeats the other, or undoes it."""
    names = [*first.name.split(" and "), second.name]
    return names.count(second.name) == 1 and not set(names) >= variants.SHIFTS


def _pairs(parts: Sequence[Variant]) -> Iterator[tuple[Variant, Variant]]:
    return (pair for pair in combinations(parts, 2) if _go_together(*pair))


class Search:
    """For what gives the numbers of the ``wrong`` logs, and still those of the ``right`` ones.

    ``known`` is a cause that is in all of them already. Of several that fit, the one is taken that
    explains the most ``others``, or that is an op of the kernel's own ``dialect``.
    """

    def __init__(
        self,
        spec: Spec,
        dtype: str,
        wrong: Sequence[Log],
        right: Sequence[Log] = (),
        others: Sequence[Log] = (),
        known: Variant | None = None,
        dialect: str = "",
    ) -> None:
        self._dialect = dialect
        self._spec, self._dtype, self._wrong, self._right = spec, dtype, wrong, right
        self._others, self._base = others, known or Variant(spec)
        self._log, self._found = next(
            (log, found) for log in wrong if (found := divergence(self._base, log, dtype))
        )
        log, position = self._log, self._found.position
        first = max(position - _FIT_ELEMENTS // 2, 0)
        near = slice(first, first + _FIT_ELEMENTS) if log.width > _FIT_ELEMENTS else slice(None)
        self._short = log.part(self._found.step + _FIT_STEPS, near)

    def _fits(self, variant: Variant) -> bool:
        logs = [self._short, *self._wrong, *self._right]
        return reproduces(self._with_base(variant), logs, self._dtype)

    def _with_base(self, variant: Variant) -> Variant:
        if self._base.spec is self._spec:
            return self._base.then(variant)
        return variant.then(self._base)

    def _best(self, candidates: Iterable[Variant]) -> Variant | None:
        def explained(variant: Variant) -> int:
            whole = self._with_base(variant)
            return sum(reproduces(whole, [log], self._dtype) for log in self._others)

        fitting = filter(self._fits, candidates)
        return max(fitting, key=explained, default=None) if self._others else next(fitting, None)

    def _mistakes(self) -> list[Variant]:
        spec, logs = self._spec, self._wrong
        found = [
            *variants.without_effect(spec, self._log),
            *variants.mistakes(spec, logs),
            *forms(spec),
            *variants.of_use(spec, logs),
        ]
        return [variant for variant in found if _go_together(self._base, variant)]

    def named(self) -> Cause | None:
        """A known mistake, another framework's op, or both where they are one."""
        spec = self._spec
        mistake = self._best(self._mistakes())
        twin = None
        if self._base.spec is spec and (mistake is None or mistake.name not in variants.OF_USE):
            # Beside a mistake that explains all, a twin's defaults could only fit by chance.
            ways = [False] if mistake else [False, True]
            twin = self._best(
                chain.from_iterable(variants.twins(spec, x, self._dialect) for x in ways)
            )
        if mistake and twin and not self._lacks_a_setting(twin.spec):
            return _cause(mistake)._replace(text=f"{twin.cause}: {mistake.cause}")
        found = mistake or twin
        return _cause(found) if found else None

    def _lacks_a_setting(self, twin: Spec) -> bool:
        """Such a twin fits any kernel that ignores the setting, and so says nothing more."""
        ours, defaults = (
            self._spec.by_meaning(x) for x in (self._log.settings, self._spec.defaults)
        )
        return any(x != defaults.get(k) and k not in twin.spellings for k, x in ours.items())

    def _stuck(self) -> Cause | None:
        """Elements that never move, where all of the others conform."""
        if self._spec.schedules:
            return None
        if not all(log.still.any() for log in self._wrong):
            return None
        masks = [wrong_elements(self._base, log, self._dtype) for log in self._wrong]
        if any((mask & ~log.still).any() for mask, log in zip(masks, self._wrong, strict=True)):
            return None
        if self._log.still.all():
            when = f"with {self._log.name}, " if self._right else ""
            return Cause(f"{when}no element is ever updated")
        stuck = np.flatnonzero(wrong_elements(self._base, self._log, self._dtype))
        listed = ", ".join(str(self._log.index(int(i))) for i in stuck[:8])
        if len(stuck) > 8:
            listed += f" and {len(stuck) - 8:,} more"
        return Cause(f"some elements are never updated: {listed}")

    def _fitted(self, base: Variant) -> Iterator[Variant]:
        if self._found.step <= _FIT_UNTIL:
            yield from Fits(self._spec, self._log, self._short, self._dtype, base.then(self._base))

    def _unnamed(self) -> Iterator[tuple[Variant, ...]]:
        """The cheap ones first: lost state, a setting, two mistakes, and any with a setting."""
        for lost in variants.lost_state(self._spec, self._log, self._found.step):
            yield (lost,)
        if self._is_in_the_course():
            yield from _pairs([*forms(self._spec), *variants.of_use(self._spec, self._wrong)])
            return
        fits = []
        for fit in self._fitted(Variant(self._spec)):
            fits.append(fit)
            yield (fit,)
        mistakes = self._mistakes()
        yield from _pairs(mistakes)
        for part in self._most_telling(mistakes) + self._most_telling(fits)[:1]:
            yield from ((part, fit) for fit in self._fitted(part))

    def _is_in_the_course(self) -> bool:
        """Whether the same settings were right in a plain run, so that no other value can fit."""
        log = self._log
        is_plain = log.course == Course() and log.rates is None and not log.transposed
        return not is_plain and any(other.settings == log.settings for other in self._right)

    def _most_telling(self, parts: Sequence[Variant]) -> list[Variant]:
        """Those that come nearer to the log than the op does."""
        if self._found.step > _FIT_UNTIL:
            return []
        plain = misfit(self._base, self._short, self._dtype)
        errors = [misfit(part.then(self._base), self._short, self._dtype) for part in parts]
        return [parts[i] for i in np.argsort(errors)[:_BEST_PARTS] if errors[i] < NEARER * plain]

    def cause(self) -> Cause | None:
        """None if nothing that was tried gives the numbers. Its variant has the known cause too."""
        found = self._new_cause()
        if found and found.variant:
            return found._replace(variant=self._with_base(found.variant))
        return found

    def _new_cause(self) -> Cause | None:
        # With no gradient, a weight that stays says more of the decay than of the update.
        stuck = self._stuck() if self._log.grads.any() else None
        if found := stuck or self.named():
            return found
        causes = (_cause(*parts) for parts in self._unnamed())
        found = next((x for x in causes if x.variant and self._fits(x.variant)), None)
        if found and found.variant and self._others and self._found.step <= _FIT_UNTIL:
            # In one run, another rate and a factor on the rate are the same.
            fits = Fits(self._spec, self._log, self._short, self._dtype, self._base)
            best = self._best([found.variant, *fits.of_the_rate()])
            return found if best is None or best is found.variant else _cause(best)
        return found
