"""The difference between two ops' formulas, in words."""

from collections.abc import Iterable, Iterator, Sequence

from impl.porting.forms import Form, Portable
from impl.records import Decay, Role, algorithms
from suites.core.spec import Settings, Spec

#: The options that a trait may hang on, by the form's names.
_OPTIONS = {"momentum": "momentum", "decay": "weight decay"}

_TO_AN_RMS = "{:g}·√max(rows, columns)"
_BY_ASPECT = "√max(1, rows / columns)"
#: The factor of Muon's update, by the name of its rule.
_SHAPE_FACTORS = {
    None: _BY_ASPECT,
    "original": _BY_ASPECT,
    "match_rms_adamw": _TO_AN_RMS.format(0.2),
    "spectral_unclamped": "√(rows / columns)",
}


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


def _warmup_traits(spec: Spec, settings: Settings) -> list[str]:
    """Its first step's learning rate, and what its length counts."""
    names, values = spec.spellings, spec.by_meaning(settings)
    if Role.WARMUP_STEPS not in names:
        first = "has no warm-up, so its first step has the full learning rate"
        if spec.record.dialect.drives_optimizer:
            first += (
                "; a LinearLR before it in a SequentialLR adds one, which cannot start at 0, and "
                "which its length does not include"
            )
        return [first, "counts its length from its peak"]
    if Role.WARMUP_TARGET in names and values[Role.WARMUP_TARGET] is None:
        first = f"has no warm-up without {names[Role.WARMUP_TARGET]}"
    elif start := names.get(Role.WARMUP_START) or (
        Role.WARMUP_TARGET in names and names[Role.RATE]
    ):
        first = f"takes its first step at {start}, here {settings[start]:g}"
    else:
        first = "always takes its first step at a learning rate of 0"
    if spec.record.traits.length_includes_warmup:
        return [first, "includes the warm-up in its length"]
    return [first, "counts its length from the end of the warm-up" if Role.PERIOD in names else ""]


def _of_schedules(specs: Sequence[Spec], sides: Sequence[Settings]) -> list[str]:
    found = _contrasts(specs, map(_curve_traits, specs))
    warms_up = any(
        x.by_meaning(y).get(Role.WARMUP_STEPS) for x, y in zip(specs, sides, strict=True)
    )
    if warms_up and {spec.record.algorithm for spec in specs} == {algorithms.COSINE}:
        return _contrasts(specs, map(_warmup_traits, specs, sides)) + found
    return found


def _adafactor_traits(spec: Spec, settings: Settings) -> list[str]:
    traits, values = spec.record.traits, spec.by_meaning(settings)
    epsilon = traits.epsilon.value
    if values[Role.SQUARES_EPSILON] is None:
        epsilon += ", where None stands for the dtype's machine epsilon"
    when = "before" if traits.measures_before_decay else "after"
    rate = "holds its learning rate to 1 / √t" if traits.caps_rate else "takes its rate as given"
    return [epsilon, f"scales its step by the RMS of the weights {when} any weight decay", rate]


def _muon_scaling(spec: Spec, settings: Settings) -> str:
    values = spec.by_meaning(settings)
    if Role.SHAPE_RULE in values:
        factor = _SHAPE_FACTORS.get(values[Role.SHAPE_RULE])
        return f"scales a matrix's update by {factor}" if factor else ""
    if values[Role.UPDATE_RMS] is None and spec.record.traits.rows_are_inputs:
        return "scales a matrix's update by √max(1, columns / rows)"
    if values[Role.UPDATE_RMS] is None:
        return "does not scale a matrix's update for its shape"
    return f"scales a matrix's update by {_TO_AN_RMS.format(values[Role.UPDATE_RMS])}"


def _muon_traits(spec: Spec, settings: Settings) -> list[str]:
    record = spec.record
    dtype = "bfloat16" if record.traits.orthogonalises_in_bfloat16 else "the parameter's dtype"
    if record.takes.only_matrices:
        rest = "takes only matrices"
    elif record.traits.rows_are_inputs:
        rest = "uses AdamW for parameters that are not matrices"
    else:
        rest = "uses AdamW for embeddings, and for parameters that are not matrices"
    return [_muon_scaling(spec, settings), f"orthogonalises in {dtype}", rest]


#: For the algorithms that have twins and no common form.
_TWINS_TRAITS = {algorithms.ADAFACTOR: _adafactor_traits, algorithms.MUON: _muon_traits}


def _contrast(specs: Sequence[Spec], a: str, b: str) -> str:
    return f"{specs[0].title} {a}. {specs[1].title} {b}."


def _contrasts(specs: Sequence[Spec], traits: Iterable[list[str]]) -> list[str]:
    """``traits`` has each op's list. An empty trait is one that the op does not have."""
    return [_contrast(specs, a, b) for a, b in zip(*traits, strict=True) if a and b and a != b]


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
    """There are none for ops, or settings, that have neither a common form nor traits."""
    algorithm, its_algorithm = (spec.record.algorithm for spec in specs)
    try:
        if specs[0].schedules:
            return _of_schedules(specs, sides)
        if algorithm is its_algorithm and algorithm in _TWINS_TRAITS:
            return _contrasts(specs, map(_TWINS_TRAITS[algorithm], specs, sides))
        return list(_of_optimizers(specs, sides))
    except (ValueError, TypeError, ArithmeticError):
        return []
