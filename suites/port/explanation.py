"""Why two ops differ, in words: their conventions, their defaults and their sparse steps."""

from collections.abc import Iterator, Sequence

from impl.records import algorithms
from impl.records.roles import Role
from reports.differences import Difference
from suites.core import conventions
from suites.core.conventions import OPTIONS, STEP_COUNT, Conventions
from suites.core.spec import Meaning, Settings, Spec


def _contrast(specs: Sequence[Spec], a: str, b: str) -> str:
    return f"{specs[0].title} {a}. {specs[1].title} {b}."


def _conventions(specs: Sequence[Spec], sides: Sequence[Settings]) -> list[Conventions]:
    pairs = list(zip(specs, sides, strict=True))
    found = [conventions.conventions(*pair) for pair in pairs]
    warms_up = any(spec.by_meaning(side).get(Role.WARMUP_STEPS) for spec, side in pairs)
    if warms_up and {spec.record.algorithm for spec in specs} == {algorithms.COSINE}:
        return [conventions.of_a_warmup(*x) | own for x, own in zip(pairs, found, strict=True)]
    return found


def unequal_settings(specs: Sequence[Spec], sides: Sequence[Settings]) -> list[Meaning]:
    """Those that both ops have, with different values. None counts as 0."""
    a, b = (spec.by_meaning(side) for spec, side in zip(specs, sides, strict=True))
    return [meaning for meaning in a if meaning in b and (a[meaning] or 0) != (b[meaning] or 0)]


def _defaults(specs: Sequence[Spec], sides: Sequence[Settings]) -> Iterator[str]:
    """The settings that differ because each op has kept its own default."""
    defaults = [spec.by_meaning(spec.defaults) for spec in specs]
    values = [spec.by_meaning(side) for spec, side in zip(specs, sides, strict=True)]
    for meaning in unequal_settings(specs, sides):
        if all(x.get(meaning, ...) == y[meaning] for x, y in zip(defaults, values, strict=True)):
            a, b = (
                f"{spec.spellings[meaning]}={own[meaning]!r} in {spec.title}"
                for spec, own in zip(specs, values, strict=True)
            )
            yield f"Their defaults differ: {a}, and {b}."


def _sparse(specs: Sequence[Spec], sides: Sequence[Settings]) -> str:
    a, b = (
        " and ".join(conventions.sparse_departures(*pair))
        or "takes the step of the same gradient made dense"
        for pair in zip(specs, sides, strict=True)
    )
    return _contrast(specs, a, b)


def _is_off(topic: str, specs: Sequence[Spec], sides: Sequence[Settings]) -> bool:
    values = [spec.by_meaning(side) for spec, side in zip(specs, sides, strict=True)]
    return topic in OPTIONS and not any(own.get(OPTIONS[topic], True) for own in values)


def explain(specs: Sequence[Spec], sides: Sequence[Settings], found: Difference) -> None:
    """Give ``found`` its reasons, and the differences that its runs cannot have shown."""
    a, b = specs
    if a.op.family != b.op.family:
        found.words.append(f"They are different algorithms: {a.op.family} and {b.op.family}.")
        return
    reasons = found.latent if found.same else found.words
    ours, theirs = _conventions(specs, sides)
    for topic in ours:
        if not (ours[topic] and theirs.get(topic)) or ours[topic] == theirs[topic]:
            continue
        contrast = _contrast(specs, ours[topic], theirs[topic])
        if _is_off(topic, specs, sides):
            found.latent.append(f"With {topic}, {contrast}")
        elif topic == STEP_COUNT:
            kept = found.words if found.further_runs else found.latent
            kept.append(f"Once a parameter has missed a gradient, {contrast}")
        else:
            reasons.append(contrast)
    reasons += _defaults(specs, sides)
    if found.sparse:
        found.words.append(_sparse(specs, sides))


def known_faults(spec: Spec) -> list[str]:
    """Those that change a value. The comparison is of `impl`'s ops, which do not have them."""
    known = (config.known for config in spec.op.configs if config.known)
    reasons = dict.fromkeys(x.reason for x in known if x.is_fault and x.way == "value")
    return [f"{spec.title}: {reason}" for reason in reasons]
