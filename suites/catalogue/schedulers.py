"""Learning-rate schedulers."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from reference.case import Case
from reference.trace import Trace
from suites.catalogue.record import Config, Op, Random, StandIn

#: Well past the last milestone, and short enough to be recorded whole.
_STEPS = 60
_MULTI_STEP_LR = "torch.optim.lr_scheduler.MultiStepLR"
_MULTI_STEP_DECAY = "paddle.fluid.dygraph.MultiStepDecay"


def _config(
    op: str,
    name: str,
    args: Mapping[str, Any],
    *,
    jumps: bool = False,
    overrides: bool = False,
    refused: str | None = None,
) -> Config:
    def sometimes(random: Random, values: Any) -> Any:
        return np.where(random.rand(_STEPS) < 0.2, values, -1)

    def build(dtype: str, random: Random) -> Case:
        feeds = {}
        if jumps:
            feeds["epoch"] = sometimes(random, random.randint(0, 40, _STEPS, np.int64))
        if overrides:
            feeds["lr"] = sometimes(random, random.uniform(0.1, 1, _STEPS))
        if op == _MULTI_STEP_DECAY:
            return Case(op, "fluid.scheduler", dtype, _STEPS, dict(args), {}, feeds)
        start = {"lr": np.array([0.5, 0.03])}
        return Case(op, "torch.scheduler", dtype, _STEPS, dict(args), start, feeds)

    return Config(name, build, refused)


def _as_torch(case: Case) -> Case:
    args = {"milestones": case.args["milestones"], "gamma": case.args.get("decay_rate", 0.1)}
    start = {"lr": np.array([case.args["learning_rate"]], float)}
    return replace(case, op=_MULTI_STEP_LR, driver="torch.scheduler", args=args, start=start)


def _as_fluid(case: Case, trace: Trace) -> Trace:
    rate = trace.values["lr"].astype(case.dtype)
    return replace(trace, values={"learning_rate": rate, "epoch_num": trace.values["epoch"]})


_TORCH = dict(milestones=[3, 5, 20, 31], gamma=0.7)
_FLUID = dict(learning_rate=0.3, milestones=[3, 5, 20, 31], decay_rate=0.7)

OPS = [
    Op(
        _MULTI_STEP_LR,
        "scheduler",
        "Multi-step",
        "torch",
        [
            _config(_MULTI_STEP_LR, "main", _TORCH),
            _config(_MULTI_STEP_LR, "defaults", dict(milestones=[3, 5])),
            _config(
                _MULTI_STEP_LR, "repeated, unordered, at 0", _TORCH | {"milestones": [9, 2, 2, 0]}
            ),
            _config(_MULTI_STEP_LR, "rate set from outside", _TORCH, overrides=True),
            _config(_MULTI_STEP_LR, "jumps", _TORCH, jumps=True),
            _config(
                _MULTI_STEP_LR,
                "resumed without state",
                _TORCH | {"last_epoch": 4},
                refused="initial_lr",
            ),
            _config(
                _MULTI_STEP_LR, "milestones not a list", {"milestones": 3}, refused="milestones"
            ),
        ],
        dtypes=["float64"],
    ),
    Op(
        _MULTI_STEP_DECAY,
        "scheduler",
        "Multi-step",
        "torch",
        [
            _config(_MULTI_STEP_DECAY, "main", _FLUID),
            _config(_MULTI_STEP_DECAY, "defaults", dict(learning_rate=0.5, milestones=[3, 5])),
            _config(_MULTI_STEP_DECAY, "jumps", _FLUID, jumps=True),
        ],
        dtypes=["float32"],
        stand_in=StandIn(
            "Paddle fluid was not run. The reference is torch's MultiStepLR, at float32 tolerance.",
            _as_torch,
            _as_fluid,
        ),
    ),
]
