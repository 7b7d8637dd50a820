"""The alternatives that a passing check could not distinguish from the op."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from impl.records import Role, flattened
from suites.core import inputs, variants
from suites.core.log import Log
from suites.core.replay import Variant, reproduces
from suites.core.spec import Spec

#: A large log is judged on this many of its steps and its elements.
_STEPS, _ELEMENTS = 1_000, 1_000
#: The factors by which a setting is varied. For a β, they apply to its distance from 1.
_FACTORS = (10, 0.1, 2, 0.5)


def _other_values(spec: Spec, log: Log) -> Iterator[list[Variant]]:
    """For each setting, variants with other values of it, the furthest first."""
    for name, now in flattened(log.settings).items():
        is_number = type(now) in (int, float) and spec.meaning(name) is not Role.LAST_STEP
        if is_number and now and name != spec.rate:
            values = [round(1 - (1 - now) * k, 12) if 0.5 < now < 1 else now * k for k in _FACTORS]
            counts = isinstance(now, int) and spec.schedules
            plain = [round(x) if counts else float(f"{x:.9g}") for x in values]
            spelled = variants.spelled(spec, name)
            yield [
                replace(variants.as_if(spec, name, x), name=f"{spelled} = {x!r}")
                for x in plain
                if x != now and x * now > 0
            ]


def sample_of(spec: Spec, log: Log) -> Log:
    if spec.schedules:
        return log
    stride = -(-log.width // _ELEMENTS)
    return log.part(_STEPS, slice(None, None, stride) if stride > 1 else slice(None))


def not_ruled_out(spec: Spec, logs: Sequence[Log], dtype: str) -> list[str]:
    """Variants that give these numbers too, though other inputs would tell them from the op."""
    short = [sample_of(spec, log) for log in logs]
    chosen = logs[0].chosen_settings
    # In float32 even for a check in half precision, so that what that hides is listed.
    finest = "float64" if dtype == "float64" else "float32"
    telling = inputs.telling(spec, chosen, finest, takes_examples=False)

    def is_possible(variant: Variant) -> bool:
        return not reproduces(variant, telling, finest) and reproduces(variant, short, dtype)

    named = filter(is_possible, (*variants.mistakes(spec, logs[:1]), *variants.twins(spec)))
    others = (next(filter(is_possible, group), None) for group in _other_values(spec, logs[0]))
    return [variant.name for variant in (*named, *others) if variant]


def unreached(spec: Spec, logs: Sequence[Log]) -> list[str]:
    """For an op that counts its steps, a note that the counter could still wrap later."""
    names = {variant.name for variant in variants.mistakes(spec, logs[:1])}
    if not spec.schedules and "counter wraps" not in names:
        return []
    steps = max(len(log.grads) for log in logs)
    return [f"A step counter that wraps later than step {steps:,} is not ruled out."]
