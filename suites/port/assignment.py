"""``--set`` for ``diff`` and ``port``: which value each op gets, under its own name for it."""

import math
from collections.abc import Sequence
from typing import Any

from suites.check.spec import Settings, Spec, concept, flattened, replaced
from suites.errors import UsageError
from suites.settings import require_known

_PREFIXES = ("a.", "b.")


def spread(settings: Settings) -> Settings:
    """With ``betas[0]`` and ``betas[1]`` for ``betas``, as the other dialects have two names."""
    if "betas" not in settings:
        return settings
    if not isinstance(betas := settings["betas"], list | tuple) or len(betas) != 2:
        raise UsageError(f"betas must be two numbers, not {betas!r}")
    return {k: x for k, x in (settings | flattened({"betas": betas})).items() if k != "betas"}


def _type(value: Any) -> str:
    if isinstance(value, list | tuple):
        numbers = {*map(_type, value)} <= {"a finite number", "none"}
        return "a list of finite numbers" if numbers else "a list"
    if isinstance(value, bool):
        return "true or false"
    if isinstance(value, int | float):
        return "a finite number" if abs(value) < math.inf else "not finite"
    return "none" if value is None else "a word" if isinstance(value, str) else "an object"


def _misfit(spec: Spec, name: str, value: Any) -> str:
    """What the setting must be, if the value has no type that its default or examples have."""
    known = [(flattened(x) | x) for x in (spec.defaults, *spec.examples)]
    types = sorted({_type(x[name]) for x in known if name in x})
    if types in ([], ["none"]):
        # Nothing shows its type. Those that text can give are numbers.
        types = ["a finite number", *types]
    flag = "true or false" in types and value in (0, 1)
    return "" if flag or _type(value) in types else " or ".join(types)


def _require_known(given: Settings, specs: Sequence[Spec], owner: str) -> None:
    unknown = [name for name in spread(given) if not any(spec.has(name) for spec in specs)]
    require_known(unknown, [*dict.fromkeys(name for spec in specs for name in spec.names)], owner)


def _applied(spec: Spec, settings: Settings, given: Settings) -> Settings:
    """``settings``, with those of ``given`` that the op has under any spelling."""
    own, given = dict.fromkeys([*spec.names, *flattened(spec.defaults)]), spread(given)
    for name in own:
        spellings = [
            k for k in given if k == name or (k not in own and concept(k) == concept(name))
        ]
        if not spellings:
            continue
        value = given[spellings[0]]
        if any(flattened({name: given[k]}) != flattened({name: value}) for k in spellings):
            raise UsageError(f"{' and '.join(spellings)} are one setting, and have two values")
        if wanted := _misfit(spec, name, value):
            raise UsageError(f"{name} of {spec.op.id} must be {wanted}, not {value!r}")
        settings = replaced(spec.defaults | settings if "[" in name else settings, name, value)
    return settings


def in_own_names(spec: Spec, given: Settings) -> Settings:
    """Only what was given."""
    _require_known(given, [spec], spec.op.id)
    named = {concept(name) for name in spread(given)}
    return {
        name: x
        for name, x in _applied(spec, {}, given).items()
        if name in given or named & {*map(concept, flattened({name: x}) | {name: x})}
    }


def _concept(spec: Spec, name: str) -> str:
    return "lr" if name == spec.rate else concept(name)


def _by_concept(spec: Spec, settings: Settings) -> Settings:
    return {_concept(spec, name): x for name, x in spread(settings).items() if x is not None}


def _borrowed(key: str, ours: Settings, theirs: Settings) -> Any:
    """The other side's value for a concept, or the one that its schedule comes to, or None."""
    if key in theirs:
        return theirs[key]
    if key == "lr" and theirs.get("values"):
        return theirs["values"][0]
    if key == "values" and {"lr", "gamma", "milestones"} <= theirs.keys():
        count = len((theirs | ours)["milestones"]) + 1
        return [float(f"{theirs['lr'] * theirs['gamma'] ** i:.15g}") for i in range(count)]
    return None


def _may_be_an_example(spec: Spec, name: str, example: Any, other: Spec, given: Settings) -> bool:
    """Whether the verdict does not hang on it: both get it, it is unused, or no text can say it."""
    key = _concept(spec, name)
    if key in ("milestones", "values") and {"milestones", "values"} & {*map(concept, given)}:
        return False
    shared = key in {_concept(other, theirs) for theirs in other.names}
    first_value = key == "lr" and other.has("values")
    unused = key == "lr" and spec.has("max_lr")
    return shared or first_value or unused or _type(example) in ("an object", "a list", "a word")


def assigned(specs: Sequence[Spec], given: Settings) -> list[Settings]:
    """Each side's settings. A name may be either op's, or have ``a.`` or ``b.`` in front."""
    both = {name: x for name, x in given.items() if not name.startswith(_PREFIXES)}
    _require_known(both, specs, "this pair")
    sides, bare = [], dict(both)
    for spec, prefix in zip(specs, _PREFIXES, strict=True):
        alone = {name[2:]: x for name, x in given.items() if name.startswith(prefix)}
        _require_known(alone, [spec], spec.op.id)
        sides.append(_applied(spec, _applied(spec, spec.defaults, both), alone))
        bare |= alone

    # What is still open comes from the other side, or else from an example. Values follow from
    # the rest of a schedule, so they are last.
    gaps = [
        (i, name, example)
        for i, spec in enumerate(specs)
        for name, example in spec.needed(bare).items()
        if sides[i].get(name) is None
    ]
    for i, name, example in sorted(gaps, key=lambda gap: gap[1] == "values"):
        spec, other = specs[i], specs[1 - i]
        ours, theirs = _by_concept(spec, sides[i]), _by_concept(other, sides[1 - i])
        value = _borrowed(_concept(spec, name), ours, theirs)
        if value is None or _misfit(spec, name, value):
            if not _may_be_an_example(spec, name, example, other, bare):
                raise UsageError(
                    f"{spec.op.id} needs {name}, which does not follow from {other.op.id}: "
                    f"give it with --set"
                )
            value = example
        sides[i] = sides[i] | {name: value}
    return sides
