"""The ``fluid`` API of Paddle 1.8."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from reference.case import Case
from suites.catalogue import gradients, inputs
from suites.catalogue import schedulers as s
from suites.catalogue.record import Config, Evidence, Known, Op, Random, family_of, with_args
from suites.catalogue.schedulers import FALLING, Args, Variant


def _in_paddle_3(case: Case) -> Case:
    """fluid counts its steps from 1."""
    moved = replace(case, op="paddle.optimizer.lr.LinearWarmup", driver="paddle.scheduler")
    return with_args(moved, last_epoch=0)


def _up_to_the_default(case: Case) -> Case:
    (switch,) = case.args["program"]
    names = [name for name, _ in switch]
    return with_args(case, program=[switch[: names.index(None) + 1]])


_STARTS_AT_ZERO = Known(
    "value",
    "fluid's LinearLrWarmup leaves start_lr out of its line, which so runs from 0 to end_lr − "
    "start_lr. Its documentation has it run from start_lr to end_lr, as impl's does.",
    Evidence("Paddle 3's LinearWarmup", _in_paddle_3, "paddle", {"lr": "lr"}),
)
_FORGETS_INNER = Known(
    "value",
    "fluid's LinearLrWarmup does not save the scheduler that it wraps, which starts again when it "
    "is restored. impl goes on where it was.",
    s.UNINTERRUPTED,
)
_NAN_AT_THE_END = Known(
    "value",
    "fluid divides the step by multiplying it with a float32 reciprocal. At the schedule's end "
    "that can pass 1, and a fractional power then makes the rate NaN for good. impl gives the end "
    "rate.",
    Evidence("fluid in float32", lambda case: with_args(case, ["dtype"]), only_values=True),
)
_BOTH_RUN = Known(
    "value",
    "After a false case and a default, fluid runs a later true case as well as the default. Its "
    "documentation says that one branch runs, and in impl that is the default.",
    Evidence("fluid on the switch without its last case", _up_to_the_default),
)


def _scheduler(
    name: str,
    required: Args,
    options: Mapping[str, Any] = {},
    variants: Mapping[str, Variant | Args] = {},
    refuses: Sequence[Args] = (),
    *,
    by_epoch: bool = False,
    **more: Any,
) -> Op:
    usual: dict[str, Variant | Args] = {"saved and restored": Variant(feeds=s.resumes(1))}
    if by_epoch:
        usual["jumps"] = Variant(feeds=s.jumps)
        refuses = [{"learning_rate": -0.5}, {"learning_rate": "fast"}, *refuses]
    else:
        usual["in float64"] = {"dtype": "float64"}
        if "feeds" not in more:
            usual["in strides"] = dict(begin=3, step=2)
    op, variants = f"paddle.fluid.dygraph.{name}", {**usual, **variants}
    return s.scheduler(
        op,
        "fluid.scheduler",
        "fluid",
        required,
        options,
        variants,
        refuses,
        dtype="float32",
        **more,
    )


_LR = {"learning_rate": 0.3}
_PERIODIC = {**_LR, "decay_steps": 7, "decay_rate": 0.6}
_INNER = {"$op": "dygraph.ExponentialDecay", **_PERIODIC}

_SCHEDULERS = [
    _scheduler("PiecewiseDecay", dict(boundaries=[3, 5, 20], values=[0.5, 0.2, 0.3, 0.1], begin=0)),
    *(
        _scheduler(name, _PERIODIC, {"staircase": True})
        for name in ("NaturalExpDecay", "ExponentialDecay", "InverseTimeDecay")
    ),
    _scheduler(
        "PolynomialDecay",
        {**_LR, "decay_steps": 17},
        dict(end_learning_rate=0.02, power=1.7),
        {
            "cycle": {"cycle": True},
            "in float64": {"dtype": "float64", "power": 2.0},
            "in float64, a fractional power": Variant({"dtype": "float64"}, known=_NAN_AT_THE_END),
        },
    ),
    _scheduler("CosineDecay", dict(_LR, step_each_epoch=3, epochs=8)),
    _scheduler("NoamDecay", dict(d_model=64, warmup_steps=12), _LR),
    _scheduler(
        "LinearLrWarmup",
        dict(_LR, warmup_steps=9, start_lr=0.0, end_lr=0.4),
        {},
        {
            "around a scheduler": {"learning_rate": _INNER},
            "from above 0": Variant({"start_lr": 0.1}, known=_STARTS_AT_ZERO),
            "around a scheduler, restored": Variant(
                {"learning_rate": _INNER}, s.resumes(1), known=_FORGETS_INNER
            ),
        },
        [{"end_lr": 0.0}, {"learning_rate": "fast"}],
    ),
    _scheduler(
        "ReduceLROnPlateau",
        _LR,
        dict(decay_rate=0.6, patience=2, threshold=0.05, cooldown=2, min_lr=0.02, eps=0.005),
        {
            "rising": dict(mode="max", threshold_mode="abs"),
            **s.plateau_edges(dict(learning_rate=0.5, decay_rate=0.5, min_lr=0, eps=2.0**-7)),
        },
        [{"decay_rate": 1.0}, {"mode": "up"}, {"threshold_mode": "x"}],
        feeds=s.metrics,
    ),
    _scheduler(
        "StepDecay",
        {**_LR, "step_size": 7},
        {"decay_rate": 0.7},
        {},
        [{"step_size": 1.5}, {"decay_rate": 1.0}],
        by_epoch=True,
    ),
    _scheduler(
        "MultiStepDecay",
        {**_LR, "milestones": [3, 5, 20, 31]},
        {"decay_rate": 0.7},
        {},
        [{"milestones": [2, 2]}, {"milestones": 3}, {"decay_rate": 1.0}],
        by_epoch=True,
    ),
    _scheduler(
        "LambdaDecay", {**_LR, "lr_lambda": FALLING}, {}, {}, [{"lr_lambda": 0.5}], by_epoch=True
    ),
]


def _optimizer(name: str, args: Args, twin: Args) -> Op:
    """``twin`` is the optimizer of TensorFlow's that takes the same steps."""
    op = f"paddle.fluid.optimizer.{name}"

    def imperative(
        label: str,
        steps: int = 30,
        refused: str | None = None,
        defaults: bool = False,
        **changes: Any,
    ) -> Config:
        def build(dtype: str, random: Random) -> Case:
            start, feeds = inputs.network_data(random, steps, dtype)
            own = {k: x for k, x in args.items() if k == "momentum" or not defaults}
            given = {"learning_rate": 0.05, **own, **changes}
            return Case(op, "fluid.imperative", dtype, steps, given, start, feeds)

        # Rounding feeds back through the network, so a float32 run is a short one.
        return Config(label, build, refused, dtypes=["float32" if steps < 30 else "float64"])

    configs = [
        imperative("main"),
        imperative("in float32, on a scheduler", 4, learning_rate=_INNER),
        imperative("defaults", 4, defaults=True),
        imperative("with no backward pass", 3, habits=[]),
        imperative("with gradients never cleared", habits=["backward"]),
        imperative(
            "decayed and clipped",
            4,
            regularization={"$op": "regularizer.L2Decay", "regularization_coeff": 0.1},
            grad_clip={"$op": "clip.GradientClipByGlobalNorm", "clip_norm": 0.05},
        ),
        imperative("learning_rate=1", 1, "learning_rate", learning_rate=1),
        gradients.training(op, "fluid.scheduled", "at a Switch's rate", dict(args)),
        gradients.training(
            op,
            "fluid.scheduled",
            "at a Switch's rate, as TensorFlow trains",
            {**args, **twin},
            framework="tensorflow",
        ),
    ]
    return Op(op, "training", "Minimize", "fluid", configs)


def _switches(random: Random, depth: int, steps: Iterator[int]) -> list[Any]:
    def switch() -> list[Any]:
        names: list[str | None] = [f"n{k}" for k in random.randint(0, 6, random.randint(1, 4))]
        if random.rand() < 0.6:
            names.append(None)  # The default case.
        return [[name, _switches(random, depth - 1, steps)] for name in names]

    first = next(steps)
    if depth == 0:
        return [first]
    # At depth 1 the last two are drawn and then dropped. The recorded traces depend on those draws.
    rest = [switch(), next(steps), switch()]
    return [first, rest[0]] if depth == 1 else [first, *rest]


def _switch(
    name: str, program: Any, known: Known | None = None, refused: str | None = None, **args: Any
) -> Config:
    def build(dtype: str, random: Random) -> Case:
        read = program or _switches(random, 2, iter(range(1, 10**6)))
        feeds = {f"n{k}": random.randint(0, 4, (20, 1)).astype(np.int64) for k in range(6)}
        given = {"program": read, **args}
        return Case("paddle.fluid.layers.Switch", "fluid.switch", dtype, 20, given, {}, feeds)

    return Config(name, build, refused, known)


_SWITCHES = [
    _switch("main", None),
    _switch("another program", None, counter=dict(counter_name="@MINE@", begin=3, step=2)),
    _switch("no match and no default", [[["n0", [1]], ["n1", [2]]]]),
    _switch(
        "an integer against a fraction", [[["the counter, against a fraction", [1]], [None, [2]]]]
    ),
    _switch("a case after the default", [[["n0", [1]], [None, [2]], ["n1", [3]]]], _BOTH_RUN),
    _switch("a default first", [[[None, [1]]]], refused="default"),
    _switch("a case outside", ["a case outside"], refused="case"),
    _switch("an integer condition", [[["the counter", [1]]]], refused="condition"),
]
_BETAS = dict(beta1=0.75, beta2=0.9375, epsilon=2.0**-10)

OPS = [
    *_SCHEDULERS,
    Op(
        "paddle.fluid.layers.Switch",
        "control flow",
        family_of("paddle.fluid.layers.Switch"),
        "fluid",
        _SWITCHES,
    ),
    _optimizer("SGD", {}, {"$tensorflow": ["GradientDescentOptimizer", {}]}),
    _optimizer(
        "Momentum",
        dict(momentum=0.75, use_nesterov=True),
        {"$tensorflow": ["MomentumOptimizer", dict(momentum=0.75, use_nesterov=True)]},
    ),
    _optimizer(
        "Adam",
        _BETAS,
        {"$tensorflow": ["AdamOptimizer", {k: np.float64(x) for k, x in _BETAS.items()}]},
    ),
]
