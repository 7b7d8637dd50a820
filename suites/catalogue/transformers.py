"""Hugging Face's schedules and its Adafactor."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from reference.case import Case
from suites.catalogue import inputs
from suites.catalogue import schedulers as s
from suites.catalogue.inputs import LONG, MEDIUM, SHORT, Shape
from suites.catalogue.record import Config, Op, Random, family_of
from suites.catalogue.schedulers import Args, Variant

_SHAPES = [(5, 7), (2, 2, 3), (9,)]


def _adafactor() -> Op:
    op = "transformers.Adafactor"
    main = dict(
        lr=0.1,
        eps=(1e-3, 0.05),
        clip_threshold=1.1,
        decay_rate=-0.6,
        weight_decay=0.1,
        relative_step=False,
    )
    relative = dict(lr=None, relative_step=True)

    def config(
        label: str,
        args: Args,
        steps: int = MEDIUM,
        shapes: Sequence[Shape] = _SHAPES,
        finite: bool = True,
        refused: str | None = None,
    ) -> Config:
        def build(dtype: str, random: Random) -> Case:
            start, feeds = inputs.model(random, steps, shapes, dtype, finite=finite)
            if label == "main":
                feeds["lr"] = inputs.rates(random, steps, args["lr"])[:, np.newaxis]
            return Case(op, "transformers.optimizer", dtype, steps, dict(args), start, feeds)

        return Config(label, build, refused)

    groups = [{"params": [1, 2]}, {"params": [0], "lr": 0.003, "beta1": 0.5}]
    configs = [
        config("main", main, LONG),
        config("defaults", {}),
        config("momentum, unscaled", main | dict(beta1=0.8, scale_parameter=False)),
        config("a momentum of 0", main | dict(beta1=0.0), SHORT),
        config("a large eps[1]", main | dict(eps=(1e-3, 2.0))),
        config("a warm-up", dict(relative, warmup_init=True)),
        config("groups", main | dict(groups=groups)),
        config("NaN and Inf", main, SHORT, [(3, 7)], finite=False),
        config("a rate beside a relative step", dict(lr=0.1), 1, refused="lr"),
        config(
            "a warm-up of a given rate", main | dict(warmup_init=True), 1, refused="warmup_init"
        ),
    ]
    return Op(op, "optimizer", family_of(op), "transformers", configs, halves=())


def _op(
    name: str,
    known_as: str,
    required: Args,
    options: Mapping[str, Any] = {},
    variants: Mapping[str, Variant | Args] = {},
    refuses: Sequence[Args] = (),
    **more: Any,
) -> Op:
    """``known_as`` is its name for ``get_scheduler``."""
    usual: dict[str, Variant | Args] = {
        "by name": {"$name": known_as},
        "saved and restored": Variant(feeds=s.resumes(1)),
    }
    if "feeds" not in more:
        usual["built at an epoch"] = Variant({"last_epoch": 3}, start={"initial_lr": [0.8, 0.06]})
    if "num_warmup_steps" in required:
        usual["no warm-up"] = {"num_warmup_steps": 0}
        usual["by name, with no warm-up given"] = Variant(
            {"$name": known_as, "num_warmup_steps": None}, refused="num_warmup_steps"
        )
    if "num_training_steps" in required:
        usual["no steps after the warm-up"] = {"num_training_steps": 5}
    return s.scheduler(
        f"transformers.{name}",
        "transformers.scheduler",
        "transformers",
        required,
        options,
        {**usual, **variants},
        refuses,
        **more,
    )


_WARM_UP = dict(num_warmup_steps=7)
_LENGTHS = dict(_WARM_UP, num_training_steps=40)
_FLOOR = dict(_LENGTHS, min_lr_rate=0.1)
_AS_A_RATE = {"a floor as a rate": dict(min_lr=2e-4, min_lr_rate=None)}
_ONE_FLOOR: list[Args] = [{"min_lr": 0.1}, {"min_lr_rate": None}]
_GREEDY = dict(
    factor=0.5, patience=1, threshold=0.01, cooldown=2, warmup=1, min_lr=0.02, max_lr=0.8, eps=1e-4
)


def _flat(_: Random) -> dict[str, Any]:
    return {"metric": np.ones(s.STEPS)}


def _improving_then_flat(_: Random) -> dict[str, Any]:
    return {"metric": np.maximum(3 - 0.1 * np.arange(s.STEPS), 1.5)}


OPS = [
    _adafactor(),
    _op("get_constant_schedule", "constant", {}),
    _op("get_constant_schedule_with_warmup", "constant_with_warmup", _WARM_UP),
    _op("get_linear_schedule_with_warmup", "linear", _LENGTHS),
    _op("get_cosine_schedule_with_warmup", "cosine", _LENGTHS, dict(num_cycles=0.8)),
    _op(
        "get_cosine_with_hard_restarts_schedule_with_warmup",
        "cosine_with_restarts",
        _LENGTHS,
        dict(num_cycles=3),
    ),
    _op(
        "get_cosine_with_min_lr_schedule_with_warmup",
        "cosine_with_min_lr",
        _FLOOR,
        dict(num_cycles=0.8),
        _AS_A_RATE,
        _ONE_FLOOR,
    ),
    _op(
        "get_cosine_with_min_lr_schedule_with_warmup_lr_rate",
        "cosine_warmup_with_min_lr",
        _FLOOR,
        dict(num_cycles=0.8, warmup_lr_rate=0.2),
        _AS_A_RATE | {"two steps of warm-up": dict(num_warmup_steps=2)},
        _ONE_FLOOR,
    ),
    _op(
        "get_polynomial_decay_schedule_with_warmup",
        "polynomial",
        _LENGTHS,
        dict(lr_end=2e-4, power=1.5),
        refuses=[{"lr_end": 1.0}],
    ),
    _op(
        "get_inverse_sqrt_schedule",
        "inverse_sqrt",
        _WARM_UP,
        dict(timescale=4),
        {"neither": dict(num_warmup_steps=0, timescale=None)},
    ),
    _op(
        "get_wsd_schedule",
        "warmup_stable_decay",
        dict(_LENGTHS, num_decay_steps=12),
        dict(min_lr_ratio=0.1, num_cycles=0.8),
        {
            "a stable length": dict(
                num_training_steps=None,
                num_stable_steps=9,
                warmup_type="cosine",
                decay_type="linear",
            ),
            "no decay": dict(num_training_steps=None, num_stable_steps=9, num_decay_steps=0),
            "roots": dict(warmup_type="1-sqrt", decay_type="1-sqrt"),
        },
        [{"num_training_steps": None}, {"warmup_type": "other"}, {"decay_type": "other"}],
    ),
    _op(
        "GreedyLR",
        "greedy",
        {},
        _GREEDY,
        {
            "max, relative": dict(mode="max", threshold_mode="rel"),
            "smooth": Variant(dict(smooth=True, window_size=3), _improving_then_flat),
            "up, down and anew": Variant(dict(reset_start=2, eps=0.015), _improving_then_flat),
            "anew at the floor": Variant(dict(reset_start=2, min_lr=0.4), _flat),
            **s.plateau_edges(dict(factor=0.5, eps=0.2)),
        },
        [{"factor": 1.0}, {"mode": "other"}, {"threshold_mode": "other"}, {"min_lr": [0.1]}],
        feeds=s.metrics,
    ),
]
