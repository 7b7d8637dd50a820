"""torch's schedulers."""

from collections.abc import Mapping, Sequence
from math import nan
from typing import Any

from suites.catalogue import schedulers as s
from suites.catalogue.record import Change, Known, Op
from suites.catalogue.schedulers import FALLING, WAVY, Args, Variant

_LOAD_ORDER = Known(
    "value",
    "If the optimizer's state is loaded before a SequentialLR is built, torch resumes from the "
    "rate of step 0, though the scheduler's own state has the right one. impl sets that.",
    s.UNINTERRUPTED,
)
_COUNTS_BEFORE_FAILING = Known(
    "partial write",
    "torch's ConstantLR has counted the step when it finds that a factor of 0 cannot be undone. "
    "impl leaves the count as it was.",
)
_COUNTS_BEFORE_HANDING_OVER = Known(
    "partial write",
    "torch's SequentialLR has counted the step when it finds that it cannot hand over to another "
    "SequentialLR. impl leaves the count as it was.",
)
_TAKES_ANY_LENGTH = Known(
    "refuses",
    "torch does not check a cycle's length or its divisors. One that is not positive gives "
    "negative rates, or a division by zero at the first step. impl refuses it at once.",
)
#: The settings that have that known difference.
MUST_BE_POSITIVE = {"T_max", "step_size_up", "step_size_down", "div_factor", "final_div_factor"}
_WHOLE_STEPS = Change("2.16", "refuses", "StepLR refuses a step_size that is no positive integer.")
_ZERO_FACTOR = Change(
    "2.16",
    "error",
    "ConstantLR raises ValueError where it would undo a factor of 0. It used to divide by zero.",
)
_NAN_FACTOR = Change("2.16", "refuses", "ConstantLR and LinearLR refuse a factor of NaN.")
_EARLIER = {"initial_lr": [0.8, 0.06]}
_RESUMED = {"saved and restored": Variant(feeds=s.resumes(1))}
_OUTSIDE = {"rate set from outside": Variant(feeds=s.overrides)}


def _op(
    name: str,
    required: Args,
    options: Mapping[str, Any] = {},
    variants: Mapping[str, Variant | Args] = {},
    refuses: Sequence[Args] = (),
    *,
    plain: bool = True,
    **more: Any,
) -> Op:
    """A ``plain`` scheduler takes ``step(epoch)``, and can be built with a ``last_epoch``."""
    usual: dict[str, Variant | Args] = {**_RESUMED, **_OUTSIDE}
    if plain:
        usual["jumps"] = Variant(feeds=s.jumps)
        usual["built at an epoch"] = Variant({"last_epoch": 3}, start=_EARLIER)
        usual["built at an epoch, without state"] = Variant({"last_epoch": 3}, refused="initial_lr")
    op = f"torch.optim.lr_scheduler.{name}"
    return s.scheduler(
        op, "torch.scheduler", "torch", required, options, {**usual, **variants}, refuses, **more
    )


def _not_positive(**values: float) -> dict[str, Variant]:
    return {
        f"{name}={x}": Variant({name: x}, refused=name, known=_TAKES_ANY_LENGTH, steps=3)
        for name, x in values.items()
    }


_WARM_UP = {"$op": "LinearLR", "start_factor": 0.1, "total_iters": 3}
_FALL = {"$op": "ExponentialLR", "gamma": 0.9}
_COSINE = {"$op": "CosineAnnealingLR", "T_max": 9}
_SEQUENCE = {"$op": "SequentialLR", "schedulers": [_WARM_UP, _FALL], "milestones": [3]}
_PLATEAU = {"$op": "ReduceLROnPlateau"}
_MOMENTUM = dict(base_momentum=[0.7, 0.6], max_momentum=0.99)
_CYCLE_VARIANTS: dict[str, Args] = {
    "Adam's beta": {"$optimizer": "Adam"},
    "momentum left alone": {"cycle_momentum": False},
}
_NO_MOMENTUM = {"cycle_momentum": True, "$optimizer": "Adagrad"}
_ONE_CYCLE_STATE: Args = dict(
    _EARLIER, max_lr=[2, 1], min_lr=[0.1, 0.01], base_momentum=[0.5, 0.6], max_momentum=[0.9, 0.8]
)

OPS = [
    _op(
        "LambdaLR",
        {"lr_lambda": FALLING},
        {},
        {"one for each group": {"lr_lambda": [FALLING, WAVY]}},
        [{"lr_lambda": [FALLING]}, {"lr_lambda": 2}],
    ),
    _op("MultiplicativeLR", {"lr_lambda": WAVY}, refuses=[{"lr_lambda": 2}]),
    _op(
        "StepLR",
        {"step_size": 7},
        {"gamma": 0.7},
        {
            f"step_size={x}": Variant({"step_size": x}, refused="step_size", change=_WHOLE_STEPS)
            for x in (2.5, 0)
        },
    ),
    _op(
        "MultiStepLR",
        {"milestones": [3, 5, 20, 31]},
        {"gamma": 0.7},
        {"repeated, unordered, at 0": {"milestones": [9, 2, 2, 0]}},
        [{"milestones": 3}],
    ),
    _op(
        "ConstantLR",
        {},
        dict(factor=0.4, total_iters=9),
        {
            "factor=0": Variant(
                {"factor": 0}, refused="factor", known=_COUNTS_BEFORE_FAILING, change=_ZERO_FACTOR
            ),
            "factor=nan": Variant({"factor": nan}, refused="factor", change=_NAN_FACTOR),
        },
        [{"factor": 1.5}],
    ),
    _op(
        "LinearLR",
        {},
        dict(start_factor=0.9, end_factor=0.2, total_iters=20),
        {"end_factor=nan": Variant({"end_factor": nan}, refused="end_factor", change=_NAN_FACTOR)},
        [{"start_factor": 0}, {"end_factor": 1.5}],
    ),
    _op("ExponentialLR", {"gamma": 0.95}),
    _op("PolynomialLR", {}, dict(total_iters=30, power=1.7)),
    _op("CosineAnnealingLR", {"T_max": 13}, {"eta_min": 0.01}, _not_positive(T_max=0)),
    _op(
        "CosineAnnealingWarmRestarts",
        {"T_0": 4},
        dict(T_mult=3, eta_min=0.01),
        {
            "built at a late epoch": Variant({"last_epoch": 25}, start=_EARLIER),
            "fractional epochs": Variant(feeds=s.fractional_jumps),
            "fractional epochs, equal periods": Variant({"T_mult": 1}, s.fractional_jumps),
        },
        [{"T_0": 0}, {"T_mult": 1.5}],
    ),
    _op(
        "CyclicLR",
        dict(base_lr=[0.1, 0.2], max_lr=0.9),
        dict(step_size_up=4, step_size_down=7, mode="triangular2", **_MOMENTUM),
        {
            **_CYCLE_VARIANTS,
            **_not_positive(step_size_up=-1, step_size_down=-1),
            "exp_range": dict(mode="exp_range", gamma=0.97),
            "scaled by cycle": dict(scale_fn=FALLING),
            "scaled by step": dict(scale_fn=WAVY, scale_mode="iterations"),
        },
        [{"mode": "square"}, {"max_lr": [1, 2, 3]}, _NO_MOMENTUM],
    ),
    _op(
        "OneCycleLR",
        dict(max_lr=[0.9, 0.2], total_steps=50),
        dict(pct_start=0.25, div_factor=10.0, final_div_factor=20.0, **_MOMENTUM),
        {
            **_CYCLE_VARIANTS,
            **_not_positive(div_factor=-10.0, final_div_factor=-20.0),
            "three linear phases": dict(three_phase=True, anneal_strategy="linear"),
            "a rise of one step": dict(pct_start=0.04),
            "by epochs": dict(total_steps=None, epochs=5, steps_per_epoch=11),
            "built at an epoch": Variant({"last_epoch": 3}, start=_ONE_CYCLE_STATE, steps=40),
            "past its end": Variant(
                refused="total_steps", steps=s.STEPS, known=s.COUNTS_PAST_THE_END
            ),
        },
        [
            {"total_steps": None},
            {"total_steps": 0},
            {"pct_start": 1.5},
            {"anneal_strategy": "x"},
            _NO_MOMENTUM,
        ],
        steps=50,
        plain=False,
    ),
    _op(
        "ReduceLROnPlateau",
        {},
        dict(factor=0.7, patience=2, threshold=0.02, cooldown=2, min_lr=[0.1, 0], eps=4e-3),
        {
            "rising": {"mode": "max"},
            "absolute": {"threshold_mode": "abs"},
            "rising, absolute": dict(mode="max", threshold_mode="abs"),
            **s.plateau_edges(dict(factor=0.5, min_lr=0, eps=2.0**-7)),
        },
        [{"factor": 1.0}, {"mode": "up"}, {"threshold_mode": "x"}, {"min_lr": [0]}],
        plain=False,
        feeds=s.metrics,
    ),
    _op(
        "SequentialLR",
        dict(schedulers=[_WARM_UP, _FALL, _COSINE], milestones=[3, 20]),
        {},
        {
            "built at an epoch": {"last_epoch": 1},
            "a milestone at 0": {"milestones": [0, 9]},
            "nested": {
                "schedulers": [
                    {"$op": "ChainedScheduler", "schedulers": [_WARM_UP, _FALL]},
                    _COSINE,
                ],
                "milestones": [9],
            },
            "inside another": {"schedulers": [_SEQUENCE, _COSINE], "milestones": [9]},
            "in second place in another": Variant(
                {"schedulers": [_COSINE, _SEQUENCE], "milestones": [9]},
                refused="SequentialLR",
                known=_COUNTS_BEFORE_HANDING_OVER,
            ),
            "optimizer loaded first": Variant(feeds=s.resumes(2), known=_LOAD_ORDER),
        },
        [{"milestones": [3]}, {"schedulers": []}],
        plain=False,
    ),
    _op(
        "ChainedScheduler",
        {"schedulers": [_WARM_UP, _FALL, {"$op": "StepLR", "step_size": 9, "gamma": 2}]},
        {},
        {"with a plateau": Variant({"schedulers": [_PLATEAU]}, refused="ReduceLROnPlateau")},
        [{"schedulers": []}],
        plain=False,
    ),
]
