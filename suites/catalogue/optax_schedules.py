"""optax's schedules."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from suites.catalogue.record import Op
from suites.catalogue.schedulers import Args, scheduler


def _op(
    name: str,
    required: Args,
    options: Mapping[str, Any] = {},
    variants: Mapping[str, Args] = {},
    refuses: Sequence[Args] = (),
) -> Op:
    op = scheduler(f"optax.{name}", "optax.schedule", "optax", required, options, variants, refuses)
    return replace(op, dtypes=("float64", "float32"))


_FALLING = dict(init_value=0.5, end_value=0.05, transition_steps=20)
_RISING = dict(init_value=0.1, peak_value=0.5, warmup_steps=7)
_NO_STEPS: dict[str, Args] = {
    "no steps": dict(transition_steps=0),
    "a negative beginning": dict(transition_begin=-3),
}
_DECAY = dict(transition_steps=6, decay_rate=0.7)
_DECAY_OPTIONS = dict(transition_begin=5, staircase=True, end_value=0.1)
_SCALES = {"$pairs": [(25, 3.0), (10, 0.5), (40, 0.1)]}
_NEGATIVE = [{"boundaries_and_scales": {"$pairs": [(10, -0.5)]}}]
_CYCLE = dict(transition_steps=50, peak_value=0.5)
_CYCLE_OPTIONS = dict(pct_start=0.399, div_factor=10.0, final_div_factor=5.0)
_COSINE = dict(_RISING, decay_steps=20)

OPS = [
    _op("constant_schedule", dict(value=0.5)),
    _op("polynomial_schedule", dict(_FALLING, power=1.5), dict(transition_begin=5), _NO_STEPS),
    _op("linear_schedule", _FALLING, dict(transition_begin=5)),
    _op("warmup_constant_schedule", _RISING, variants={"no warm-up": dict(warmup_steps=0)}),
    _op(
        "exponential_decay",
        dict(_DECAY, init_value=0.5),
        _DECAY_OPTIONS,
        {
            "growth": dict(decay_rate=1.3, end_value=2.0),
            "a rate of 0": dict(decay_rate=0.0),
            "a period of one step": dict(transition_steps=1),
            **_NO_STEPS,
        },
    ),
    _op("warmup_exponential_decay_schedule", _RISING | _DECAY, _DECAY_OPTIONS),
    _op(
        "cosine_decay_schedule",
        dict(init_value=0.5, decay_steps=20),
        dict(alpha=0.1, exponent=1.5),
        refuses=[{"decay_steps": 0}],
    ),
    _op(
        "warmup_cosine_decay_schedule",
        _COSINE,
        dict(end_value=0.05, exponent=1.5),
        {"no warm-up": dict(warmup_steps=0), "a peak of 0": dict(peak_value=0.0)},
        refuses=[{"decay_steps": 7}],
    ),
    _op(
        "sgdr_schedule",
        dict(
            cosine_kwargs=[_COSINE, dict(_COSINE, peak_value=0.3, decay_steps=15, end_value=0.02)]
        ),
    ),
    _op(
        "join_schedules",
        dict(
            schedules=[
                {"$op": "constant_schedule", "value": 0.1},
                {"$op": "linear_schedule", **_FALLING},
                {"$op": "cosine_decay_schedule", "init_value": 0.3, "decay_steps": 10},
            ],
            boundaries=[5, 30],
        ),
    ),
    _op(
        "piecewise_constant_schedule",
        dict(init_value=0.5),
        dict(boundaries_and_scales=_SCALES),
        refuses=_NEGATIVE,
    ),
    _op(
        "piecewise_interpolate_schedule",
        dict(interpolate_type="linear", init_value=0.5),
        dict(boundaries_and_scales=_SCALES),
        {
            "cosine": dict(interpolate_type="cosine"),
            "a boundary at 0": dict(boundaries_and_scales={"$pairs": [(0, 0.5), (9, 2.0)]}),
        },
        refuses=[{"interpolate_type": "other"}, *_NEGATIVE],
    ),
    _op(
        "linear_onecycle_schedule",
        _CYCLE,
        dict(_CYCLE_OPTIONS, pct_final=0.699),
        refuses=[{"transition_steps": 0}],
    ),
    _op("cosine_onecycle_schedule", _CYCLE, _CYCLE_OPTIONS, refuses=[{"transition_steps": 0}]),
]
