"""An op's settings under the names that a user's code has for them."""

from collections.abc import Collection, Iterator
from functools import cache

from impl.records import Role
from suites.core.spec import Meaning, Settings, Spec, whole_name

#: The names that libraries have for the commonest settings, whatever the algorithm.
_USUAL: dict[str, tuple[Meaning, ...]] = {
    **dict.fromkeys(("lr", "learning_rate"), (Role.RATE,)),
    **dict.fromkeys(("eps", "epsilon"), (Role.EPSILON,)),
    **dict.fromkeys(("b1", "beta1", "beta_1"), (Role.BETA1,)),
    **dict.fromkeys(("b2", "beta2", "beta_2"), (Role.BETA2,)),
    "betas": (Role.BETA1, Role.BETA2),
}


@cache
def _foreign(spec: Spec) -> dict[str, tuple[Meaning, ...]]:
    """What the op's twins mean by each name, where they agree."""
    meanings: dict[str, set[Meaning]] = {}
    for twin in spec.twins():
        for meaning, name in twin.spellings.items():
            meanings.setdefault(name, set()).add(meaning)
    return {name: tuple(x) for name, x in meanings.items() if len(x) == 1} | _USUAL


class Spelling:
    """Which of some names stand for which of an op's settings."""

    def __init__(self, spec: Spec, names: Collection[str]) -> None:
        self._spec = spec
        #: Each of the names that is understood, with the op's flat names for it.
        self.ours: dict[str, list[str]] = {name: [name] for name in names if name in spec.names}
        own = set(self.ours)
        for name in names:
            meanings = _foreign(spec).get(name, ())
            flat = [spec.spellings[x] for x in meanings if x in spec.spellings]
            is_taken = own & {name, *map(whole_name, flat)}
            if flat and len(flat) == len(meanings) and not is_taken:
                self.ours[name] = flat

    @property
    def settings(self) -> set[str]:
        """The op's that can be given in full. Half of a pair is not enough."""
        flat = {name for names in self.ours.values() for name in names}
        members = self._spec.spellings.values()
        return {
            name
            for name in map(whole_name, flat)
            if name in flat or all(x in flat for x in members if whole_name(x) == name)
        }

    def theirs(self, settings: Settings, only: Collection[str] | None = None) -> Settings:
        """These settings of the op, or those of them that ``only`` names, under the other names."""
        values = settings | self._spec.spread(settings)
        found = {}
        for name, flat in self.ours.items():
            is_wanted = only is None or any(whole_name(x) in only for x in flat)
            if is_wanted and all(x in values for x in flat):
                found[name] = values[flat[0]] if len(flat) == 1 else tuple(values[x] for x in flat)
        return found

    def flat(self, theirs: Settings) -> Iterator[tuple[str, object]]:
        """The reverse of `theirs`, with each member of a pair on its own if it came so."""
        for name, value in theirs.items():
            flat = self.ours.get(name, [])
            if len(flat) == 1:
                yield flat[0], value
            elif isinstance(value, tuple | list) and len(value) == len(flat):
                yield from zip(flat, value, strict=True)
