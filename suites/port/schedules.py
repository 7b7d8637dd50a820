"""Reads a scheduler's settings as one of the common forms in `curves`."""

import math
from collections import Counter
from collections.abc import Callable
from typing import Any, TypeAlias

from impl.porting.forms import NoFormError, is_portable
from impl.records import Algorithm, Record, Role, Traits, algorithms
from suites.core.spec import Settings, Spec
from suites.port.curves import (
    Cosine,
    Curve,
    Exponential,
    Fixed,
    Piecewise,
    Polynomial,
    Values,
    WarmedUp,
    require,
)


def _number(value: object) -> Any:
    if isinstance(value, list | tuple):
        return [_number(x) for x in value]
    if value is not None and not (isinstance(value, int | float) and math.isfinite(value)):
        raise NoFormError(f"its settings must be finite numbers, not {value!r}")
    return value


def _whole(name: str, steps: float) -> int:
    """For a count that a scheduler compares with its step, and so would never meet otherwise."""
    require(steps >= 0 and not steps % 1, f"{name} must be a whole number of steps, not {steps}")
    return int(steps)


def _fixed(values: Values, traits: Traits) -> Curve:
    return Fixed(values[Role.RATE])


def _step(values: Values, traits: Traits) -> Curve:
    period = _whole("step_size", values[Role.PERIOD])
    return Exponential(values[Role.RATE], values[Role.DECAY_RATE], period, staircase=True)


def _exponential(values: Values, traits: Traits) -> Curve:
    if Role.END_RATE in values:
        # Only optax's has one, and there a decay rate of 0 stands for no decay.
        require(values[Role.END_RATE] is None, "the others' exponential decay has no end_value")
        require(values[Role.DECAY_RATE] != 0, "its decay_rate must not be 0")
    period, staircase = values.get(Role.PERIOD, 1), bool(values.get(Role.STAIRCASE))
    return Exponential(values[Role.RATE], values[Role.DECAY_RATE], period, staircase)


def _natural_exponential(values: Values, traits: Traits) -> Curve:
    return _exponential({**values, Role.DECAY_RATE: math.exp(-values[Role.DECAY_RATE])}, traits)


def _multi_step(values: Values, traits: Traits) -> Curve:
    if Role.VALUES in values:
        return _listed(values[Role.MILESTONES], values[Role.VALUES], traits)
    counts = Counter(_whole("a milestone", step) for step in values[Role.MILESTONES])
    rates = [values[Role.RATE]]
    for step in sorted(counts):
        rates.append(float(f"{rates[-1] * values[Role.DECAY_RATE] ** counts[step]:.15g}"))
    return Piecewise(rates[0], sorted(counts), rates)


def _listed(boundaries: list[float], rates: list[float], traits: Traits) -> Curve:
    if sorted(boundaries) != boundaries or len(rates) != len(boundaries) + 1:
        raise NoFormError(
            "its boundaries must rise, and it must have one more value than boundaries"
        )
    if traits.changes_after_boundary:
        starts = [math.floor(boundary) + 1 for boundary in boundaries]
    else:
        starts = [math.ceil(boundary) for boundary in boundaries]
    return Piecewise(max(rates), starts, [float(rate) for rate in rates])


def _polynomial(values: Values, traits: Traits) -> Curve:
    rate, length = values[Role.RATE], values[Role.PERIOD]
    if Role.POWER in values and Role.END_RATE not in values:
        # It is recursive, and reaches 0 only at a step that equals its length.
        length = _whole("total_iters", length)
    end, power = values.get(Role.END_RATE, 0.0), values.get(Role.POWER, 1.0)
    return Polynomial(rate, end, length, power, bool(values.get(Role.CYCLE)))


def _cosine(values: Values, traits: Traits) -> Curve:
    peak, floor = values[Role.RATE], values.get(Role.FLOOR)
    if floor is None:
        floor = values.get(Role.FLOOR_SHARE, 0.0) * peak
    return Cosine(peak, float(floor), values[Role.PERIOD], traits.stays_at_floor)


def _require_no_corner(values: Values) -> None:
    """Where optax and Hugging Face guard their formulas, they leave the common curves."""
    require(values[Role.PERIOD] >= 1, "it must have at least one step after its warm-up")
    require(values[Role.RATE] > 0, "its peak must be above 0")
    require(values.get(Role.POWER, 1) > 0, "its power must be above 0")
    floor = values.get(Role.FLOOR) or values.get(Role.FLOOR_SHARE) or 0
    require(floor >= 0, "its floor must not be negative")


def _warmed_up(values: Values, traits: Traits, reader: "_Reader") -> Curve:
    start, steps = values.get(Role.WARMUP_START, 0.0), values.get(Role.WARMUP_STEPS, 0)
    later = dict(values)
    if Role.WARMUP_TARGET in values:
        if values[Role.WARMUP_TARGET] is None:
            return reader(values, traits)
        start, later[Role.RATE] = values[Role.RATE], values[Role.WARMUP_TARGET]
    require(steps >= 0, "its warm-up must not be negative")
    if traits.length_includes_warmup:
        later[Role.PERIOD] -= steps
    then = reader(later, traits)
    if Role.WARMUP_START in values and isinstance(then, Fixed):
        require(steps > 0, "with no warm-up steps it never leaves its first value")
    if traits.length_includes_warmup:
        _require_no_corner(later)
    return WarmedUp(then.base, start, steps, then) if steps else then


_Reader: TypeAlias = Callable[[Values, Traits], Curve]
_READERS: dict[Algorithm, _Reader] = {
    algorithms.FIXED: _fixed,
    algorithms.WARMUP_TO_FIXED: _fixed,
    algorithms.STEP: _step,
    algorithms.EXPONENTIAL: _exponential,
    algorithms.NATURAL_EXPONENTIAL: _natural_exponential,
    algorithms.MULTI_STEP: _multi_step,
    algorithms.POLYNOMIAL: _polynomial,
    algorithms.LINE: _polynomial,
    algorithms.COSINE: _cosine,
}


def reader_of(record: Record) -> _Reader:
    if not is_portable(record):
        raise NoFormError(
            f"{record.op} is not a step, multi-step, exponential, polynomial or cosine schedule of "
            "torch, Keras, Paddle, optax, Hugging Face or tf.train"
        )
    return _READERS[record.algorithm]


def read(spec: Spec, settings: Settings) -> Curve:
    for name in settings.keys() - spec.roles.keys():
        holds = settings[name] == spec.defaults.get(name)
        require(holds, f"the other frameworks' schedules have nothing like its {name}")
    values = {spec.roles[name]: _number(x) for name, x in settings.items() if name in spec.roles}
    if values.get(Role.LAST_STEP, -1) != -1:
        raise NoFormError("last_epoch belongs to a run, not to its schedule")
    if Role.RATE in values:
        values[Role.RATE] = float(values[Role.RATE])
    return _warmed_up(values, spec.record.traits, reader_of(spec.record))
