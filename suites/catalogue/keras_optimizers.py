"""Keras's optimizers."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from reference.case import Case
from reference.trace import Trace
from suites.catalogue import inputs
from suites.catalogue.inputs import LONG, MEDIUM, SHORT, Shape
from suites.catalogue.record import (
    Arrays,
    Config,
    Evidence,
    Known,
    Op,
    Random,
    family_of,
    with_args,
)
from suites.catalogue.tf_raw_ops import ftrl_magnitudes

_Args = Mapping[str, Any]

_SHAPES: Sequence[Shape] = ((5, 7), (2, 3), (3,))
_SCHEDULE = {
    "$op": "InverseTimeDecay",
    "initial_learning_rate": 0.03,
    "decay_steps": 8,
    "decay_rate": 0.5,
}

#: The options that all optimizers share, in three sets that each of them is run with.
_SHARED: dict[str, _Args] = {
    "decay with exclusions, clipnorm, EMA": {
        "weight_decay": 0.1,
        "$exclude": ["embed"],
        "clipnorm": 4.0,
        "use_ema": True,
        "ema_momentum": 0.8,
        "ema_overwrite_frequency": 7,
    },
    "accumulation, loss scale, clipvalue, EMA": dict(
        gradient_accumulation_steps=3, loss_scale_factor=3.0, clipvalue=0.5, use_ema=True
    ),
    "schedule, global_clipnorm, accumulation": dict(
        learning_rate=_SCHEDULE, global_clipnorm=6.0, gradient_accumulation_steps=2
    ),
}
_SHARED_REFUSALS: list[_Args] = [
    {"clipnorm": 1.0, "clipvalue": 1.0},
    {"gradient_accumulation_steps": 1},
    {"ema_momentum": 1.5, "use_ema": True},
    {"learning_rate": 1},
    {"lr": 0.1},
]

_MUON_FLOAT64 = Known(
    "accepts",
    "Keras's Muon multiplies its update by a scale that is always float32, so it fails on a "
    "float64 variable. impl keeps the scale in the variable's dtype.",
    Evidence("Keras in float32", lambda case: inputs.in_dtype(case, "float32")),
)
_ALIASED = Known(
    "value",
    "On TensorFlow, ScheduleFreeAdamW keeps a reference where it means to keep the old value of "
    "its slot, which cancels beta_1 out of the update. impl follows the documented algorithm.",
    Evidence("Keras with that slot copied on write", lambda case: with_args(case, ["$as_is"])),
)
_BETAS_ROUNDED = Known(
    "value",
    "Keras rounds its hyperparameters to the variable's dtype. In bfloat16, Adam's beta_2 of 0.999 "
    "becomes 1, and no weight ever moves. impl computes in float32, and rounds the result.",
    Evidence(
        "Keras in float32",
        lambda case: inputs.in_dtype(case, "float32"),
        slots={"param/0": "param/0"},
    ),
)
_SCHEDULE_FREE = "keras.optimizers.ScheduleFreeAdamW"
_COPY_ON_WRITE = (
    "The reference is Keras's own code with a slot copied before it is written, which takes out "
    "its known difference."
)


def _config(
    op: str,
    name: str,
    args: _Args,
    steps: int = LONG,
    shapes: Sequence[Shape] = _SHAPES,
    rows: int = 0,
    finite: bool = True,
) -> Config:
    def build(dtype: str, random: Random) -> Case:
        start, feeds = inputs.model(random, steps, shapes, dtype, rows, finite)
        if isinstance(args.get("learning_rate"), float):
            feeds["lr"] = inputs.rates(random, steps, args["learning_rate"])
        if "optimizer_map" in args:
            del feeds["skip/1"]
        return Case(op, "keras.optimizer", dtype, steps, dict(args), start, feeds)

    patched = op == _SCHEDULE_FREE and "$as_is" not in args
    return Config(name, build, stand_in=_COPY_ON_WRITE if patched else "")


def _refusal(op: str, args: _Args, changes: _Args) -> Config:
    name = ", ".join(f"{key}={value}" for key, value in changes.items())
    return replace(_config(op, name, {**args, **changes}, 1, [(2,)]), refused=next(iter(changes)))


def _ftrl_magnitudes(case: Case, trace: Trace) -> Arrays:
    values, sizes = trace.values, {}
    lr = case.feeds.get("lr", 0.001 if "learning_rate" not in case.args else 0.01)
    for i, key in enumerate(key for key in values if "_linear/" in key):
        name, _, position = key.partition("_linear/")
        n = values[f"{name}_accumulator/{int(position) - 1}"]
        sizes[key] = ftrl_magnitudes(
            values[f"param/{i}"], n, lr, case.args.get("learning_rate_power", -0.5)
        )
    return sizes


def _op(
    name: str,
    options: _Args,
    variants: Mapping[str, _Args] = {},
    refuses: Sequence[_Args] = (),
    *,
    more: Callable[[str, _Args], Iterable[Config]] = lambda op, main: (),
    **fields: Any,
) -> Op:
    """``more`` gives the op's own cases. The other keywords are fields of the `Op`."""
    op, main = f"keras.optimizers.{name}", {"learning_rate": 0.02, **options}

    def configs() -> Iterator[Config]:
        yield _config(op, "main", main)
        yield _config(op, "defaults", {}, MEDIUM)
        for label, changes in {**variants, **_SHARED}.items():
            yield _config(op, label, {**main, **changes}, MEDIUM)
        yield _config(op, "sparse", main, MEDIUM, [(5, 9)], rows=4)
        last = list(variants.values())[-1] if variants else {}
        yield _config(op, "NaN and Inf", {**main, **last}, 4, [(3, 7)], finite=False)
        yield from more(op, main)
        for changes in refuses:
            yield _refusal(op, main, changes)

    return Op(op, "optimizer", family_of(op), "keras", list(configs()), **fields)


def _of_adam(op: str, main: _Args) -> Iterator[Config]:
    """Adam stands for all in what the base class does."""
    yield inputs.network(_config(op, "", main, 60))
    rounded = _config(op, "bfloat16, with the default betas", {"learning_rate": 0.25}, 1)
    yield replace(rounded, dtypes=["bfloat16"], known=_BETAS_ROUNDED)
    for clip in ("clipnorm", "clipvalue", "global_clipnorm"):
        yield _config(op, f"sparse, {clip}", {**main, clip: 2.0}, SHORT, [(5, 9)], rows=4)
        yield _config(op, f"NaN and Inf, {clip}", {**main, clip: 2.0}, 3, finite=False)
    accumulating = {**main, "gradient_accumulation_steps": 2}
    yield _config(op, "sparse, accumulation", accumulating, SHORT, [(5, 9)], rows=4)


def _of_muon(op: str, main: _Args) -> Iterator[Config]:
    config = _config(op, "float64", {**main, "use_ema": True}, 20)
    yield replace(config, dtypes=["float64"], known=_MUON_FLOAT64)


def _of_schedule_free(op: str, main: _Args) -> Iterator[Config]:
    yield replace(_config(op, "as it is", {**main, "$as_is": True}, 3), known=_ALIASED)


def _loss_scale() -> Op:
    op, inner = (
        "keras.optimizers.LossScaleOptimizer",
        {"$op": "Adam", "learning_rate": 0.02, **_ADAM},
    )
    main = dict(inner_optimizer=inner, initial_scale=0.5, dynamic_growth_steps=7)

    def overflowing(dtype: str, random: Random) -> Case:
        case = _config(op, "", main, MEDIUM).build(dtype, random)
        case.feeds["grad/2"][[4, 20, 21], 1] = np.inf, np.nan, -np.inf
        return case

    configs = [
        Config("main", overflowing),
        _config(op, "defaults", {"inner_optimizer": inner}, SHORT),
        _refusal(op, main, {"clipnorm": 1.0}),
    ]
    return Op(op, "optimizer", "Wrappers", "keras", configs)


def _multi() -> Op:
    op, sgd = "keras.optimizers.MultiOptimizer", {"$op": "SGD", "momentum": 0.5}

    def mapped(*patterns: str) -> _Args:
        table = {pattern: {"$op": "RMSprop", "rho": 0.8, "epsilon": 1e-3} for pattern in patterns}
        return {
            "optimizer_map": {
                "$op": "OptimizerMap",
                "default_optimizer": sgd,
                "optimizer_map": table,
            }
        }

    configs = [
        _config(op, "main", {**mapped("emb.*", "ias"), "loss_scale_factor": 3.0}, MEDIUM),
        _config(op, "defaults", mapped("bias"), SHORT),
        replace(
            _config(op, "two patterns match", mapped("k.*", ".*l"), 1), refused="optimizer_map"
        ),
    ]
    return Op(op, "optimizer", "Wrappers", "keras", configs)


_ADAM = dict(beta_1=0.8, beta_2=0.99, epsilon=1e-3)
_AMSGRAD = {"amsgrad": {"amsgrad": True}}
_NEGATIVE_START = {"initial_accumulator_value": -0.1}

OPS = [
    _op("SGD", {"momentum": 0.9}, {"nesterov": {"nesterov": True}}, [{"momentum": 1.5}]),
    _op("Adam", _ADAM, _AMSGRAD, _SHARED_REFUSALS, more=_of_adam),
    _op("AdamW", {**_ADAM, "weight_decay": 0.1}, _AMSGRAD, [{"weight_decay": None}]),
    _op("Adamax", _ADAM),
    _op("Nadam", _ADAM),
    _op("Lamb", _ADAM),
    _op("ScheduleFreeAdamW", {**_ADAM, "warmup_steps": 9}, more=_of_schedule_free),
    _op("Lion", dict(beta_1=0.8, beta_2=0.95), refuses=[{"beta_1": 0.0}]),
    _op("Adagrad", dict(initial_accumulator_value=1e-4, epsilon=1e-3), refuses=[_NEGATIVE_START]),
    _op("Adadelta", dict(learning_rate=0.5, rho=0.9, epsilon=1e-3), refuses=[{"rho": 1.5}]),
    _op(
        "RMSprop",
        dict(rho=0.8, momentum=0.5, epsilon=1e-3),
        {"centered": dict(centered=True, momentum=0.0), "centered, momentum": dict(centered=True)},
        [{"rho": 1.5}, {"momentum": 1.5}, {"epsilon": 0.0}],
    ),
    _op(
        "Ftrl",
        dict(
            initial_accumulator_value=0.2,
            l1_regularization_strength=1e-3,
            l2_regularization_strength=0.02,
            l2_shrinkage_regularization_strength=0.05,
            beta=0.3,
        ),
        {
            "a strong l2": {"l2_regularization_strength": 20.0},
            "another power": {"learning_rate_power": -0.3},
        },
        [_NEGATIVE_START, {"learning_rate_power": 0.5}, {"l1_regularization_strength": -0.1}],
        magnitudes=_ftrl_magnitudes,
    ),
    _op(
        "Adafactor",
        dict(
            learning_rate=0.1, beta_2_decay=-0.6, epsilon_1=1e-3, epsilon_2=0.05, clip_threshold=0.8
        ),
        {
            "a large rate and epsilon_2": dict(learning_rate=0.5, epsilon_2=2.0),
            "not relative": {"relative_step": False},
        },
    ),
    _op(
        "Muon",
        dict(
            adam_beta_1=0.8,
            adam_beta_2=0.99,
            adam_weight_decay=0.2,
            epsilon=1e-3,
            weight_decay=0.1,
            muon_a=1.5,
            muon_b=-0.6,
            muon_c=0.1,
            adam_lr_ratio=0.5,
            momentum=0.8,
            ns_steps=3,
            rms_rate=0.3,
        ),
        {
            "other layers": dict(exclude_layers=["^k"], exclude_embeddings=False),
            "plain momentum, unscaled": dict(nesterov=False, rms_rate=None),
        },
        more=_of_muon,
        dtypes=["float32"],
    ),
    _loss_scale(),
    _multi(),
]
