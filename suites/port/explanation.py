"""The difference between two ops' formulas, in words."""

from collections.abc import Iterator, Sequence

from impl.porting.forms import Form, Portable
from impl.records import Decay, algorithms
from suites.core.spec import Settings, Spec

#: The options that a trait may hang on, by the form's names.
_OPTIONS = {"momentum": "momentum", "decay": "weight decay"}


def _traits(form: Form) -> Iterator[tuple[str, str]]:
    """Each with the option that it hangs on, if any."""
    yield "", form.epsilon_at.value
    yield (
        "momentum",
        "keeps the rate inside its momentum, so a new rate holds only for new gradients"
        if form.rate_inside
        else "keeps the rate outside its momentum, so a new rate rescales all of it at once",
    )
    yield "decay", (Decay.DECOUPLED if form.decoupled else Decay.COUPLED).value
    yield "", f"starts its squares at {form.start:g}"
    yield "", f"warms its momentum up with a momentum_decay of {form.momentum_decay:g}"


def _curve_traits(spec: Spec) -> list[str]:
    """What it does past its end, and at a boundary. Either is empty if it has none."""
    algorithm, traits = spec.record.algorithm, spec.record.traits
    end = boundary = ""
    if algorithm is algorithms.COSINE:
        end = f"{'stays at its floor' if traits.stays_at_floor else 'rises again'} past its end"
    if algorithm is algorithms.MULTI_STEP:
        when = "on the step after" if traits.changes_after_boundary else "at"
        boundary = f"changes the rate {when} a boundary"
    return [end, boundary]


def _contrast(specs: Sequence[Spec], a: str, b: str) -> str:
    return f"{specs[0].title} {a}. {specs[1].title} {b}."


def _of_optimizers(specs: Sequence[Spec], sides: Sequence[Settings]) -> Iterator[str]:
    kinds = [Portable(spec.record) for spec in specs]
    forms = [kind.read(side) for kind, side in zip(kinds, sides, strict=True)]
    if forms[0].family != forms[1].family:
        yield f"They are different algorithms: {forms[0].family} and {forms[1].family}."
        return
    for (option, a), (_, b) in zip(*map(_traits, forms), strict=True):
        if a == b or (option and not all(option in kind.arguments for kind in kinds)):
            continue
        off = option and not any(getattr(form, option) for form in forms)
        yield (f"With {_OPTIONS[option]}, " if off else "") + _contrast(specs, a, b)


def explained(specs: Sequence[Spec], sides: Sequence[Settings]) -> list[str]:
    """There are none for ops, or settings, that have no common form."""
    try:
        if not specs[0].schedules:
            return list(_of_optimizers(specs, sides))
        traits = zip(*map(_curve_traits, specs), strict=True)
        return [_contrast(specs, a, b) for a, b in traits if a and b and a != b]
    except (ValueError, TypeError, ArithmeticError):
        return []
