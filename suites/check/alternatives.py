"""What a check that conforms could not tell from the op."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from impl.records import Role, flattened
from reference.optimizers.protocol import Ability
from suites.core import causes, probes
from suites.core.log import Log
from suites.core.replay import Variant
from suites.core.spec import Spec

#: An optimizer's long log is judged on this many of its steps and cells.
_STEPS, _CELLS = 1_000, 300_000
#: A setting is materially other at these times its value, or its distance from 1.
_FACTORS = (10, 0.1, 2, 0.5)


def _other_values(spec: Spec, log: Log) -> Iterator[list[Variant]]:
    """For each setting, the furthest first."""
    for name, now in flattened(log.settings).items():
        overridden = name == spec.rate and log.rates is not None
        if (
            type(now) in (int, float)
            and now
            and spec.meaning(name) is not Role.LAST_STEP
            and not overridden
        ):
            values = [round(1 - (1 - now) * k, 12) if 0.5 < now < 1 else now * k for k in _FACTORS]
            counts = isinstance(now, int) and spec.schedules
            plain = [round(x) if counts else float(f"{x:.9g}") for x in values]
            yield [
                replace(causes.as_if(spec, name, x), name=f"{causes.spelled(spec, name)} = {x!r}")
                for x in plain
                if x != now and x * now > 0
            ]


def not_ruled_out(spec: Spec, logs: Sequence[Log], dtype: str) -> list[str]:
    """Variants that give these numbers too, though other inputs would tell them from the op."""
    steps = min(_STEPS, max(_CELLS // logs[0].params.shape[1], 300))
    short = [log.part(None if spec.schedules else steps) for log in logs]
    chosen = {name: logs[0].settings[name] for name in logs[0].chosen}
    telling = list(probes.probes(spec, chosen, (), {Ability.STRIDES}, dtype))

    def is_possible(variant: Variant) -> bool:
        return causes.reproduces(variant, short, dtype) and not causes.reproduces(
            variant, telling, dtype
        )

    twins = (v for v in causes.twins(spec) if "defaults" not in v.name)
    named = filter(is_possible, (*causes.mistakes(spec, logs), *twins))
    others = (next(filter(is_possible, group), None) for group in _other_values(spec, logs[0]))
    names = [variant.name for variant in (*named, *others) if variant]
    if all(log.still.all() for log in logs):
        names.insert(0, "never updated")
    return names


def unreached(spec: Spec, logs: Sequence[Log]) -> list[str]:
    """A note, for an op that counts its steps."""
    counts = spec.schedules or any(v.name == "counter wraps" for v in causes.mistakes(spec, logs))
    if not counts:
        return []
    steps = max(len(log.grads) for log in logs)
    return [f"A step counter that wraps later than step {steps:,} is not ruled out."]
