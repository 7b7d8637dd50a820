"""Paddle's schedulers."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from suites.catalogue import schedulers as s
from suites.catalogue.record import Known, Op
from suites.catalogue.schedulers import FALLING, WAVY, Args, Variant

_FORGETS_PERIOD = Known(
    "value",
    "Paddle's state_dict leaves out T_cur and T_i, so a restored CosineAnnealingWarmRestarts "
    "starts its first cosine again. impl goes on where it was.",
    s.UNINTERRUPTED,
)


def _op(
    name: str,
    required: Args,
    options: Mapping[str, Any] = {},
    variants: Mapping[str, Variant | Args] = {},
    refuses: Sequence[Args] = (),
    *,
    plain: bool = True,
    checks_rate: bool = True,
    **more: Any,
) -> Op:
    usual: dict[str, Variant | Args] = {"saved and restored": Variant(feeds=s.resumes(1))}
    usual["jumps"] = Variant(feeds=s.jumps)
    if plain:
        usual["built at an epoch"] = Variant({"last_epoch": 3}, steps=40)
    if "learning_rate" in required and plain and checks_rate:
        refuses = [{"learning_rate": -0.5}, {"learning_rate": "fast"}, *refuses]
    op = f"paddle.optimizer.lr.{name}"
    return s.scheduler(
        op, "paddle.scheduler", "paddle", required, options, {**usual, **variants}, refuses, **more
    )


_LR: Args = {"learning_rate": 0.3}
_MILESTONES = {**_LR, "milestones": [3, 5, 20, 31]}

OPS = [
    _op("NoamDecay", dict(d_model=64, warmup_steps=12), _LR, refuses=[{"d_model": 0}]),
    _op(
        "PiecewiseDecay",
        dict(boundaries=[3, 5, 20], values=[0.5, 0.2, 0.3, 0.1]),
        {},
        {"a value to spare": {"boundaries": [3, 5]}},
        [{"boundaries": []}, {"values": [0.1]}],
    ),
    _op("NaturalExpDecay", {**_LR, "gamma": 0.05}, refuses=[{"gamma": 0}]),
    _op("InverseTimeDecay", {**_LR, "gamma": 0.2}),
    _op(
        "PolynomialDecay",
        {**_LR, "decay_steps": 17},
        dict(end_lr=0.02, power=1.7),
        {"cycle": {"cycle": True}},
        [{"decay_steps": 0}, {"power": 0}],
    ),
    _op(
        "LinearWarmup",
        {**_LR, "warmup_steps": 9, "start_lr": 0.01, "end_lr": 0.4},
        {},
        {
            "then a scheduler": Variant(
                {"learning_rate": {"$op": "CosineAnnealingDecay", **_LR, "T_max": 20}}, s.resumes(1)
            )
        },
        [{"warmup_steps": 0}, {"end_lr": 0.001}, {"learning_rate": "fast"}],
        checks_rate=False,
    ),
    _op("ExponentialDecay", {**_LR, "gamma": 0.95}, refuses=[{"gamma": 1.0}]),
    _op(
        "MultiStepDecay",
        _MILESTONES,
        {"gamma": 0.7},
        refuses=[{"milestones": [2, 2]}, {"milestones": 2}, {"gamma": 1.0}],
    ),
    _op(
        "StepDecay",
        {**_LR, "step_size": 7},
        {"gamma": 0.7},
        refuses=[{"step_size": 1.5}, {"step_size": 0}, {"gamma": 1.0}],
    ),
    _op("LambdaDecay", {**_LR, "lr_lambda": FALLING}, refuses=[{"lr_lambda": 2}]),
    _op("MultiplicativeDecay", {**_LR, "lr_lambda": WAVY}, refuses=[{"lr_lambda": 2}]),
    _op(
        "CosineAnnealingDecay",
        {**_LR, "T_max": 13},
        {"eta_min": 0.01},
        refuses=[{"T_max": 0}, {"T_max": 1.5}],
    ),
    _op(
        "LinearLR",
        {**_LR, "total_steps": 20},
        dict(start_factor=0.9, end_factor=0.2),
        refuses=[{"start_factor": 0}, {"end_factor": 1.5}, {"total_steps": 0}],
    ),
    _op(
        "CosineAnnealingWarmRestarts",
        {**_LR, "T_0": 4},
        dict(T_mult=3, eta_min=0.01),
        {
            "jumps to a restart": Variant({"T_0": 1}, lambda _: {"epoch": np.full(s.STEPS, 13)}),
            "built at a late epoch": {"last_epoch": 25},
            "fractional epochs": Variant(feeds=s.fractional_jumps),
            "saved and restored": Variant(feeds=s.resumes(1), known=_FORGETS_PERIOD),
        },
        [{"T_0": 0}, {"T_mult": 1.5}],
    ),
    _op(
        "CyclicLR",
        dict(base_learning_rate=0.1, max_learning_rate=0.9, step_size_up=4),
        dict(step_size_down=7, mode="triangular2"),
        {
            "exp_range": dict(mode="exp_range", exp_gamma=0.97),
            "scaled by cycle": dict(scale_fn=FALLING),
            "scaled by step": dict(scale_fn=WAVY, scale_mode="iterations"),
        },
        [{"mode": "square"}, {"scale_mode": "x"}, {"step_size_up": 0}, {"step_size_down": 1.5}],
    ),
    _op(
        "OneCycleLR",
        dict(max_learning_rate=0.9, total_steps=50),
        dict(divide_factor=10.0, end_learning_rate=0.01, phase_pct=0.25),
        {
            "three linear phases": dict(three_phase=True, anneal_strategy="linear"),
            "jumps": Variant(feeds=s.jumps, steps=10),
            "past its end": Variant(
                refused="total_steps", steps=s.STEPS, known=s.COUNTS_PAST_THE_END
            ),
        },
        [{"total_steps": 0}, {"phase_pct": 0.6, "three_phase": True}, {"anneal_strategy": "x"}],
        steps=50,
    ),
    _op(
        "ReduceOnPlateau",
        _LR,
        dict(factor=0.7, patience=2, threshold=0.02, cooldown=2, min_lr=0.04, epsilon=0.012),
        {
            "rising": {"mode": "MAX"},
            "absolute": {"threshold_mode": "abs"},
            "rising, absolute": dict(mode="max", threshold_mode="abs"),
            **s.plateau_edges(dict(learning_rate=0.5, factor=0.5, min_lr=0, epsilon=2.0**-7)),
        },
        [{"factor": 1.0}, {"mode": "up"}, {"threshold_mode": "x"}],
        plain=False,
        feeds=s.metrics,
    ),
]
