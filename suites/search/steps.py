"""Draws settings, shapes and sequences of calls for an optimizer or a scheduler.

It crosses two of the op's own cases, and then varies the result, so it needs no table of ops.
"""

import inspect
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from reference.case import Case
from suites import catalogue
from suites.catalogue import inputs
from suites.catalogue.record import HALVES, Arrays, Op, Random, public, with_args

_MOST_STEPS = {"optimizer": 12, "scheduler": 50}
#: Switches that choose another implementation, and those that `impl` refuses.
_LEFT_ALONE = {"capturable", "differentiable", "fused", "foreach", "use_multi_tensor", "verbose"}
_LEFT_ALONE |= {"multi_precision", "use_lowprecision_moment", "lazy_mode"}
_MEMORIES = ("alpha", "rho", "decay")


def ops_of(framework: str) -> list[Op]:
    return [x for x in catalogue.OPS.values() if x.framework == framework and x.kind in _MOST_STEPS]


@cache
def _plain_cases(op_id: str) -> list[Case]:
    """The cases that are valid, finite and in full precision, and that both sides run alike."""
    jobs = list(catalogue.OPS[op_id].cases(catalogue.SEED))
    return [
        case
        for config, case in jobs
        if not (config.refused or config.known or config.stand_in)
        and not ("NaN and" in config.name or "x" in case.feeds)
        and case.driver == jobs[0][1].driver
        and case.dtype not in HALVES
        and "$impl" not in case.args
        # Crossed with a dense gradient, it is a known difference.
        and "rescale_grad" not in case.args
    ] or [jobs[0][1]]


def _varied(value: object, random: Random) -> object:
    """A nearby value of the same type. A fraction stays a fraction, or becomes 0 or 1."""
    if isinstance(value, bool):
        return not value
    if isinstance(value, int):
        return max(1, value + int(random.randint(-3, 4))) if value > 0 else value
    if isinstance(value, float) and random.rand() < 0.15:
        return float(random.choice([0, 0, 1]))
    if isinstance(value, float):
        factor = random.choice([0.3, 0.6, 0.9, 1.0 if 0.5 <= abs(value) <= 1 else 1.8])
        return float(f"{value * factor:.3g}")
    if isinstance(value, tuple):
        return tuple(_varied(item, random) for item in value)
    return value


def _settings(op: Op, case: Case, other: Case, random: Random) -> dict[str, Any]:
    crossed = {k: x for k, x in other.args.items() if k != "groups" and not k.startswith("$")}
    settings = case.args | {k: x for k, x in crossed.items() if random.rand() < 0.5}
    if op.framework == "java":
        # Its constructors take all of their arguments or few.
        settings = dict(case.args)
    else:
        for name, parameter in inspect.signature(public(op.id)).parameters.items():
            if isinstance(parameter.default, bool) and name not in _LEFT_ALONE:
                settings.setdefault(name, parameter.default)
    for name, value in settings.items():
        if random.rand() < 0.4 and name[0] != "$" and name not in _LEFT_ALONE:
            # With no memory, a centered variance is 0, and only its rounding is left.
            new = _varied(value, random)
            settings[name] = value if name in _MEMORIES and new == 0 else new
    return settings


def _reshaped(case: Case, random: Random) -> tuple[Arrays, Arrays]:
    """With new weights and gradients, each of the rank that it had, and other steps skipped."""
    start, feeds = dict(case.start), dict(case.feeds)
    for name in [name for name in feeds if name.startswith(("grad", "delta"))]:
        position = name.partition("/")[2]
        shape = tuple(random.randint(1, 9, feeds[name].ndim - 1).tolist())
        # A raw op has one gradient, with no position, for its variable and all of its slots.
        keys = [f"param/{position}"] if position else list(start)
        for key in keys:
            is_weight = key.startswith(("param", "var"))
            fill = start[key].flat[0] if start[key].size else 1
            start[key] = (
                inputs.weights(random, shape, case.dtype)
                if is_weight
                else np.full(shape, fill, case.dtype)
            )
        feeds[name] = inputs.gradients(random, case.steps, shape, case.dtype)
        if f"skip/{position}" in feeds:
            feeds[f"skip/{position}"] = random.rand(case.steps) < 0.4
    return start, feeds


def _first_steps(case: Case, steps: int) -> Case:
    return replace(case, steps=steps, feeds={name: x[:steps] for name, x in case.feeds.items()})


def drawn(op: Op, random: Random) -> Case:
    cases = _plain_cases(op.id)
    case = cases[random.randint(len(cases))]
    alike = [other for other in cases if other.dtype == case.dtype]
    other = alike[random.randint(len(alike))]
    steps = min(case.steps, random.randint(1, _MOST_STEPS[op.kind] + 1))
    case = replace(_first_steps(case, steps), args=_settings(op, case, other, random))
    if op.kind == "optimizer" and op.record.takes.closure:
        # Each iteration magnifies the rounding of the last, and ripples do so most.
        iterations = 1 if "ripples" in case.feeds else random.randint(1, 3)
        case = with_args(_first_steps(case, 1), max_iter=iterations)
    if op.kind == "scheduler":
        # Jumps, restores, metrics and rates that are set from outside, at other steps.
        calls = other.feeds | case.feeds
        return replace(case, feeds={k: random.choice(x, steps) for k, x in calls.items()})
    if any("indices" in name for name in case.feeds):
        return case
    start, feeds = _reshaped(case, random)
    return replace(case, start=start, feeds=feeds)


def nudged(case: Case) -> Case:
    """With each weight a few ε larger."""
    factor = 1 + 4 * float(np.finfo(case.dtype).eps)
    return replace(case, start={name: np.asarray(x * factor) for name, x in case.start.items()})


def simpler(case: Case) -> Iterator[Case]:
    """Each way to take a step, a kind of call or a setting away."""
    for steps in dict.fromkeys((1, case.steps // 2, case.steps - 1)):
        if 0 < steps < case.steps:
            yield _first_steps(case, steps)
    for name in sorted(case.feeds.keys() & {"resume", "epoch", "lr"}):
        yield replace(case, feeds={key: x for key, x in case.feeds.items() if key != name})
    if catalogue.OPS[case.op].framework == "java":
        return
    yield from (
        with_args(case, [name]) for name in case.args if name[0] != "$" and name != "max_iter"
    )


def described(case: Case) -> str:
    settings = ", ".join(f"{name}={x!r}" for name, x in case.args.items())
    shapes = ", ".join(f"{name} {list(x.shape)}" for name, x in case.start.items())
    calls = [f"{name}: {x.tolist()}" for name, x in case.feeds.items() if x.ndim == 1]
    lines = f"{case.op}({settings})", f"{case.dtype}, {case.steps} steps, from {shapes}", *calls
    return "\n".join(lines)
