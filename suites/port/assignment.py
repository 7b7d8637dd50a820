"""``--set`` for ``diff`` and ``port``: which value each op gets, under its own name for it."""

import math
from collections.abc import Sequence
from typing import Any

from impl.records import Role, flattened
from suites import catalogue
from suites.core.spec import Meaning, Settings, Spec, replaced
from suites.errors import UsageError
from suites.settings import require_known

_PREFIXES = ("a.", "b.")
_COUNTS = {2: "two", 3: "three"}
_PIECES = (Role.MILESTONES, Role.VALUES)
#: What an op that lacks one of these settings behaves as if it had.
_NOTHING: dict[Meaning, object] = {Role.WARMUP_STEPS: 0, Role.WARMUP_START: 0.0, Role.END_RATE: 0.0}

#: Each setting that was given, by its meaning, with the names and the values that it was given as.
_Given = dict[Meaning, Settings]


def _meanings_in(specs: Sequence[Spec], name: str) -> set[Meaning]:
    """What a name means to those ops that have it."""
    return {spec.meaning(name) for spec in specs if name in spec.spellings.values()}


def _of_its_kind(spec: Spec) -> list[Spec]:
    """All optimizers, or all schedulers."""
    return [Spec(op, whole=True) for op in catalogue.OPS.values() if op.kind == spec.op.kind]


def _foreign_meanings(spec: Spec, name: str) -> set[Meaning]:
    """Of a name that is not the op's own: what its twins mean by it, or else all of its kind."""
    meanings = _meanings_in(list(spec.twins()), name)
    if not meanings:
        meanings = _meanings_in(_of_its_kind(spec), name)
        if len(meanings) > 1:
            return set()
    own = meanings & spec.spellings.keys()
    if not own:
        return set()
    # Such as ``decay``, which tf.train's RMSProp has for rho, beside torch's ``weight_decay``.
    alike = {spec.meaning(other) for other in spec.names if name in other.split("_")}
    if len(own | alike) > 1:
        choices = " or ".join(sorted(spec.spellings[meaning] for meaning in own | alike))
        raise UsageError(f"{name} is ambiguous for {spec.op.id}: write {choices}")
    return own


def _members(specs: Sequence[Spec], name: str) -> set[str]:
    """Such as ``betas[0]`` and ``betas[1]``, where each member of a tuple has a role."""
    return {member for spec in specs for member in spec.roles if member.startswith(f"{name}[")}


def _spread(given: Settings, specs: Sequence[Spec]) -> Settings:
    """With ``betas[0]`` and ``betas[1]`` for ``betas``, as other dialects have two names."""
    spread: Settings = {}
    for name, value in given.items():
        owners = [spec for spec in specs if name in spec.names] or _of_its_kind(specs[0])
        members, is_tuple = _members(owners, name), isinstance(value, list | tuple)
        # torch's ``eps`` is a pair in Adafactor, and one number elsewhere.
        if not members or (not is_tuple and _meanings_in(owners, name)):
            spread[name] = value
        elif is_tuple and len(value) == len(members):
            spread |= flattened({name: value})
        else:
            raise UsageError(f"{name} must be {_COUNTS[len(members)]} numbers, not {value!r}")
    return spread


def _understood(given: Settings, specs: Sequence[Spec], owner: str) -> list[_Given]:
    """For each op, the settings that are meant for it. Each must be meant for at least one."""
    shares: list[_Given] = [{} for _ in specs]
    for name, value in _spread(given, specs).items():
        named = _meanings_in(specs, name)
        meant = [
            _meanings_in([spec], name) or (named & spec.spellings.keys())
            if named
            else _foreign_meanings(spec, name)
            for spec in specs
        ]
        if not any(meant):
            require_known([name], [*dict.fromkeys(x for spec in specs for x in spec.names)], owner)
        for share, meanings in zip(shares, meant, strict=True):
            for meaning in meanings:
                share.setdefault(meaning, {})[name] = value
    return shares


def _type(value: object) -> str:
    if isinstance(value, list | tuple):
        numbers = {*map(_type, value)} <= {"a finite number", "none"}
        return "a list of finite numbers" if numbers else "a list"
    if isinstance(value, bool):
        return "true or false"
    if isinstance(value, int | float):
        return "a finite number" if abs(value) < math.inf else "not finite"
    if isinstance(value, str):
        return "a word"
    return "none" if value is None else "an object"


def _misfit(spec: Spec, name: str, value: object) -> str:
    """What the setting must be, if the value has no type that its default or examples have."""
    known = [(flattened(x) | x) for x in (spec.defaults, *spec.examples)]
    types = sorted({_type(x[name]) for x in known if name in x})
    if types in ([], ["none"]):
        # Nothing shows its type. Those that text can give are numbers.
        types = ["a finite number", *types]
    flag = "true or false" in types and value in (0, 1)
    return "" if flag or _type(value) in types else " or ".join(types)


def _applied(spec: Spec, settings: Settings, given: _Given) -> Settings:
    for meaning, spellings in given.items():
        name, (value, *others) = spec.spellings[meaning], spellings.values()
        if any(flattened({name: other}) != flattened({name: value}) for other in others):
            raise UsageError(f"{' and '.join(spellings)} are one setting, and have two values")
        if wanted := _misfit(spec, name, value):
            raise UsageError(f"{name} of {spec.op.id} must be {wanted}, not {value!r}")
        whole = name.partition("[")[0]
        if whole != name and whole not in settings:
            settings = settings | {whole: spec.defaults[whole]}
        settings = replaced(settings, name, value)
    return settings


def in_own_names(spec: Spec, given: Settings) -> Settings:
    """Only what was given."""
    (share,) = _understood(given, [spec], spec.op.id)
    return _applied(spec, {}, share)


def _borrowed(
    meaning: Meaning, ours: dict[Meaning, Any], theirs: dict[Meaning, Any], other_has: bool
) -> object:
    """The other side's value for a setting, or the one that its schedule comes to, or None."""
    if meaning in theirs:
        return theirs[meaning]
    if meaning in _NOTHING and not other_has:
        return _NOTHING[meaning]
    if meaning is Role.RATE and theirs.get(Role.VALUES):
        return theirs[Role.VALUES][0]
    if meaning is Role.VALUES and {Role.RATE, Role.DECAY_RATE, Role.MILESTONES} <= theirs.keys():
        count = len((theirs | ours)[Role.MILESTONES]) + 1
        rate, factor = theirs[Role.RATE], theirs[Role.DECAY_RATE]
        return [float(f"{rate * factor**i:.15g}") for i in range(count)]
    return None


def _may_be_an_example(
    meaning: Meaning, example: object, spec: Spec, other: Spec, given: set[Meaning]
) -> bool:
    """Whether the verdict does not hang on it: both get it, it is unused, or no text can say it."""
    if meaning in _PIECES and given.intersection(_PIECES):
        return False
    if meaning is Role.RATE and (Role.VALUES in other.spellings or Role.MAX_RATE in spec.spellings):
        return True
    return meaning in other.spellings or _type(example) in ("an object", "a list", "a word")


def assigned(specs: Sequence[Spec], given: Settings) -> list[Settings]:
    """Each side's settings. A name may be either op's, or have ``a.`` or ``b.`` in front."""
    both = {name: x for name, x in given.items() if not name.startswith(_PREFIXES)}
    sides: list[Settings] = []
    meanings: set[Meaning] = set()
    for spec, prefix, shared in zip(
        specs, _PREFIXES, _understood(both, specs, "this pair"), strict=True
    ):
        alone = {name[2:]: x for name, x in given.items() if name.startswith(prefix)}
        (own,) = _understood(alone, [spec], spec.op.id)
        sides.append(_applied(spec, _applied(spec, spec.defaults, shared), own))
        meanings |= {*shared, *own}
    _fill_gaps(specs, sides, meanings)
    for i, spec in enumerate(specs):
        if Role.OWN_RATE in spec.spellings and Role.OWN_RATE not in meanings:
            sides[i] = sides[i] | {spec.spellings[Role.OWN_RATE]: False}
        sides[i] = _warming_up_alike(spec, sides[i], specs[1 - i].by_meaning(sides[1 - i]))
    return sides


def _warming_up_alike(spec: Spec, settings: Settings, theirs: dict[Meaning, Any]) -> Settings:
    """Keras's rate is where its warm-up starts, and the others' is where it ends."""
    target = spec.spellings.get(Role.WARMUP_TARGET)
    if not target or settings[target] is not None:
        return settings
    if Role.WARMUP_TARGET in theirs or not theirs.get(Role.WARMUP_STEPS):
        return settings
    rate = spec.spellings[Role.RATE]
    return settings | {target: settings[rate], rate: theirs.get(Role.WARMUP_START, 0.0)}


def _fill_gaps(specs: Sequence[Spec], sides: list[Settings], given: set[Meaning]) -> None:
    """What is still open comes from the other side, or else from an example."""
    gaps = []
    for i, spec in enumerate(specs):
        chosen = {name: x for name, x in sides[i].items() if spec.meaning(name) in given}
        for name, example in spec.needed(chosen).items():
            if sides[i].get(name) is None:
                gaps.append((i, name, example))
    # Values follow from the rest of a schedule, so they are last.
    gaps.sort(key=lambda gap: specs[gap[0]].meaning(gap[1]) is Role.VALUES)
    for i, name, example in gaps:
        spec, other, meaning = specs[i], specs[1 - i], specs[i].meaning(name)
        value = _borrowed(
            meaning, _known(spec, sides[i]), _known(other, sides[1 - i]), meaning in other.spellings
        )
        if value is None or _misfit(spec, name, value):
            if not _may_be_an_example(meaning, example, spec, other, given):
                raise UsageError(
                    f"{spec.op.id} needs {name}, which does not follow from {other.op.id}: "
                    f"give it with --set"
                )
            value = example
        sides[i] = sides[i] | {name: value}


def _known(spec: Spec, settings: Settings) -> dict[Meaning, Any]:
    return {meaning: x for meaning, x in spec.by_meaning(settings).items() if x is not None}
