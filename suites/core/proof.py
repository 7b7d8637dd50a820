"""The proof behind a "conforms": that the runs would have caught each setting being ignored."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from impl.records import Role, flattened
from impl.records.roles import LENGTHS
from suites.core import variants
from suites.core.causes import Cause
from suites.core.fitting import is_nearer
from suites.core.inputs import Inputs, plain_examples, steps_wanted
from suites.core.log import Log
from suites.core.replay import Variant, free_run, reproduces
from suites.core.spec import Settings, Spec, whole_name

_CLIPS = (Role.CLIPVALUE, Role.CLIPNORM, Role.GLOBAL_CLIPNORM)
#: Gradients are scaled by no more than this, so that float32 still holds their squares.
_LARGEST_SCALE = 1e15
#: A learning rate and a weight decay at which a step of decay shows in any dtype.
_LARGE_RATE, _LARGE_DECAY = 0.25, 0.5
#: With those, and with short averages, any part of an update shows.
AMPLIFIED = {
    Role.RATE: _LARGE_RATE,
    Role.WEIGHT_DECAY: _LARGE_DECAY,
    Role.BETA1: 0.6,
    Role.BETA2: 0.6,
    Role.RHO: 0.6,
    Role.EPSILON: 0.125,
}


class Doubt(NamedTuple):
    """A way to get one setting wrong."""

    setting: str
    #: It completes "The run would not have caught".
    what: str
    variants: Sequence[Variant]


def about_the_rate(spec: Spec) -> Doubt:
    off = [variants.scaled_rate(spec, factor) for factor in (1.1, 0.9)]
    return Doubt(spec.rate or "lr", "a learning rate that is 10% off", off)


def about_settings(spec: Spec, log: Log) -> Iterator[Doubt]:
    """For each that was chosen and is not its default, and for a weight decay that is on."""
    defaults = flattened(spec.defaults)
    for name, value in flattened(log.settings).items():
        whole = whole_name(name)
        meaning = spec.roles.get(name) or spec.meaning(whole)
        if meaning is Role.RATE or isinstance(value, dict) or callable(value):
            continue
        if meaning is Role.WEIGHT_DECAY:
            instead: object = 0.0
        elif whole not in log.chosen:
            continue
        elif name in defaults:
            instead = defaults[name]
        elif isinstance(value, int | float):
            instead = _far_from(value, is_length=meaning in LENGTHS)
        else:
            continue
        if (value or 0) != (instead or 0):
            ignored = variants.as_if(spec, name, instead)
            yield Doubt(name, f"{variants.spelled(spec, name)}={value!r} being ignored", [ignored])


def _far_from(value: float, is_length: bool) -> float:
    """For a setting that has no default."""
    if is_length or isinstance(value, int):
        return value + 1
    return value / 2 if value else 0.01


def is_settled(doubt: Doubt, logs: Sequence[Log], dtype: str, known: Cause | None = None) -> bool:
    """Whether these logs would have differed, had the setting been wrong. ``known`` is a departure
    that is in all of them.

    If the op has no step without the setting, neither has a kernel that ignores it.
    """
    if known is None:
        return not any(reproduces(variant, logs, dtype) for variant in doubt.variants)
    if known.variant:
        return not any(reproduces(x.then(known.variant), logs, dtype) for x in doubt.variants)
    # No replay gives these numbers, so they must be clearly nearer to the op's than to the others.
    return all(
        any(is_nearer(Variant(variant.spec), variant, log, dtype) for log in logs)
        for variant in doubt.variants
    )


def reaching(maker: Inputs, log: Log, setting: str, takes: Collection[str]) -> Iterator[Log]:
    """Further runs, in which a setting may show: first on other inputs, then at larger values."""
    spec, chosen = maker.spec, log.chosen_settings
    value, whole = flattened(log.settings).get(setting), whole_name(setting)
    if not spec.schedules:
        size = abs(value) if isinstance(value, int | float) else 0
        scales = [] if maker.dtype == "float16" else [min(100 * max(size, 1), _LARGEST_SCALE), 1e-4]
        for scale in scales:
            yield from maker.valid(f"gradients {scale:g} times as large", chosen, scale=scale)
        if scales:
            yield from maker.valid("gradients of 0", chosen, steps=len(log.grads), scale=0)
    larger: Settings = {spec.rate: _LARGE_RATE} if spec.rate in takes and spec.rate else {}
    if larger:
        yield from maker.valid(f"{spec.rate}={_LARGE_RATE}", chosen | larger)
    if whole in takes and whole != spec.rate and not isinstance(value, bool):
        for other in _values_that_show(spec, whole):
            changes = larger | {whole: other}
            yield from maker.valid(variants.listed(changes), chosen | changes)


def _values_that_show(spec: Spec, name: str) -> list[object]:
    if spec.meaning(name) is Role.WEIGHT_DECAY:
        return [_LARGE_DECAY]
    # A schedule's lengths are what is being checked, so they stay.
    if spec.schedules:
        return []
    return [example[name] for example in plain_examples(spec) if example.get(name)]


def has_no_effect(spec: Spec, doubt: Doubt, logs: Sequence[Log]) -> bool:
    """Whether the op itself takes the same steps without the setting, on runs that reach it."""
    value = flattened(logs[0].settings).get(doubt.setting)
    is_unreached_clip = spec.meaning(doubt.setting) in _CLIPS and value != np.inf
    if is_unreached_clip or steps_short(spec, logs[0]):
        return False
    return all(
        np.array_equal(free_run(Variant(spec), log).params, free_run(variant, log).params, True)
        for variant in doubt.variants
        for log in logs
    )


def steps_short(spec: Spec, log: Log) -> int:
    """The steps that the log's settings call for, if it has fewer and the op has more; or 0."""
    wanted = int(min(steps_wanted(spec, log.settings), 10**18))
    if len(log.grads) >= wanted:
        return 0
    if spec.schedules:
        longer = replace(log, grads=np.zeros((len(log.grads) + 1, 1)))
        if len(free_run(Variant(spec), longer).grads) == len(log.grads):
            return 0
    return wanted
