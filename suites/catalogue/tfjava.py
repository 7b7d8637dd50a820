"""TensorFlow Java's optimizers.

Java cannot be run from here. The reference for each class is the TensorFlow op that it calls,
driven with the defaults and starting values that its source gives, which are listed below.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from reference.case import Case
from reference.trace import Trace
from suites.catalogue import inputs
from suites.catalogue.families import family_of
from suites.catalogue.inputs import LONG, SHORT, changed
from suites.catalogue.record import Arrays, Config, Op, Random, StandIn, edited
from suites.catalogue.tf_raw_ops import counted_feeds, ftrl_magnitudes

#: What the op calls each of Java's arguments, where that differs.
_OP_NAMES = {
    "learning_rate": "lr",
    "learning_rate_power": "lr_power",
    "beta_one": "beta1",
    "beta_two": "beta2",
    "decay": "rho",
    "l1_strength": "l1",
    "l2_strength": "l2",
    "l2_shrinkage_regularization_strength": "l2_shrinkage",
}
_INITIAL = "initial_accumulator_value"

#: Java's name for a slot: the op's name for it, and its starting value or the argument with that.
Slots = Mapping[str, tuple[str, float | str]]


def _configs(
    op: str, main: Mapping[str, Any], variants: Mapping[str, Mapping[str, Any]]
) -> list[Config]:
    def config(
        name: str, args: Mapping[str, Any], steps: int = LONG, finite: bool = True
    ) -> Config:
        def build(dtype: str, random: Random) -> Case:
            feeds = {"grad": inputs.gradients(random, steps, (41,), dtype)}
            if "learning_rate" in args:
                feeds["learning_rate"] = inputs.rates(random, steps, args["learning_rate"])
            if not finite:
                inputs.spoil(feeds["grad"])
            start = {"var": inputs.weights(random, (41,), dtype)}
            return Case(op, "tfjava.optimizer", dtype, steps, dict(args), start, feeds)

        return Config(name, build)

    return [
        config("main", main),
        config("defaults", {}),
        *(config(name, {**main, **changes}) for name, changes in variants.items()),
        config("NaN and Inf", main, SHORT, finite=False),
    ]


def _renamed(trace: Trace, names: Mapping[str, str]) -> Trace:
    """``names`` gives the stand-in's name for each of ours. Slots exist from the first step."""
    steps = len(trace.steps) - 1
    values = {
        ours: trace.values[theirs] for ours, theirs in names.items() if theirs in trace.values
    }
    late = {name: x[len(x) - steps :] for name, x in values.items() if name != "var"}
    return replace(trace, values=values | late)


def _op(
    name: str,
    raw: str,
    defaults: Mapping[str, Any],
    slots: Slots,
    main: Mapping[str, Any],
    variants: Mapping[str, Mapping[str, Any]] = {},
    counted: tuple[str, ...] = (),
) -> Op:
    lr_name, grad_name = ("alpha", "delta") if raw == "GradientDescent" else ("lr", "grad")

    def as_raw(case: Case) -> Case:
        args = {_OP_NAMES.get(key, key): x for key, x in {**defaults, **case.args}.items()}
        centered = args.pop("centered", False)
        start = dict(case.start)
        for slot, fill in slots.values():
            if slot != "mg" or centered:
                start[slot] = np.full_like(start["var"], args[fill] if fill == _INITIAL else fill)
        args.pop(_INITIAL, None)
        rates = case.feeds.get("learning_rate", np.full(case.steps, args.pop("lr")))
        feeds = counted_feeds(counted, args, case.steps, case.dtype)
        feeds |= {lr_name: rates.astype(case.dtype), grad_name: case.feeds["grad"]}
        op = f"tf.raw_ops.ResourceApply{'Centered' * centered}{raw}"
        return Case(op, "tf.raw_op", case.dtype, case.steps, args, start, feeds)

    def magnitudes(case: Case, trace: Trace) -> Arrays:
        raw_case, (w, n) = as_raw(case), (trace.values[k] for k in ("var", "gradient_accumulator"))
        size = ftrl_magnitudes(w, n, raw_case.feeds["lr"], raw_case.args["lr_power"])
        return {"linear_accumulator": size}

    names = {"var": "var"} | {java: slot for java, (slot, _) in slots.items()}
    configs = _configs(f"tfjava.{name}", main, variants)
    for label, change in (("shape", inputs.cut_short), ("dtype", inputs.other_dtype)):
        edit = changed("feeds", "grad", change)
        configs.append(edited(configs[1], f"gradient {label}", f"has {label}", edit))
    note = (
        f"TensorFlow Java was not run. The reference is the op that it calls, ResourceApply{raw}."
    )
    return Op(
        f"tfjava.{name}",
        "optimizer",
        family_of(name),
        "tensorflow",
        configs,
        stand_in=StandIn(note, as_raw, lambda _, trace: _renamed(trace, names)),
        magnitudes=magnitudes if name == "Ftrl" else None,
    )


_ADAM_DEFAULTS = dict(learning_rate=0.001, beta_one=0.9, beta_two=0.999, epsilon=1e-8)
_ADAM = dict(learning_rate=0.01, beta_one=0.8, beta_two=0.99, epsilon=1e-3)
_MOMENTS: Slots = {"m": ("m", 0), "v": ("v", 0)}


def _as_torch(case: Case) -> Case:
    h = {**_ADAM_DEFAULTS, **case.args}
    betas = (h["beta_one"], h["beta_two"])
    args = dict(lr=h["learning_rate"], betas=betas, eps=h["epsilon"], momentum_decay=0.004)
    feeds = {"grad/0": case.feeds["grad"]}
    if "learning_rate" in case.feeds:
        feeds["lr"] = case.feeds["learning_rate"][:, None]
    start = {"param/0": case.start["var"]}
    return Case("torch.optim.NAdam", "torch.optimizer", case.dtype, case.steps, args, start, feeds)


_NADAM_NAMES = {
    "var": "param/0",
    "m": "exp_avg/0",
    "v": "exp_avg_sq/0",
    "mu_product": "mu_product/0",
}

OPS = [
    _op(
        "GradientDescent", "GradientDescent", dict(learning_rate=0.01), {}, dict(learning_rate=0.05)
    ),
    _op(
        "Momentum",
        "Momentum",
        dict(learning_rate=0.01, momentum=0.0, use_nesterov=False),
        {"momentum": ("accum", 0)},
        dict(learning_rate=0.05, momentum=0.9),
        {"nesterov": {"use_nesterov": True}},
    ),
    _op(
        "AdaDelta",
        "Adadelta",
        dict(learning_rate=0.001, rho=0.95, epsilon=1e-7),
        {"accum": ("accum", 0), "accum_update": ("accum_update", 0)},
        dict(learning_rate=0.5, rho=0.9, epsilon=1e-3),
    ),
    _op(
        "AdaGrad",
        "Adagrad",
        dict(learning_rate=0.001, initial_accumulator_value=0.01),
        {"accumulator": ("accum", _INITIAL)},
        dict(learning_rate=0.05, initial_accumulator_value=1e-4),
    ),
    _op(
        "AdaGradDA",
        "AdagradDA",
        dict(learning_rate=0.001, initial_accumulator_value=0.1, l1_strength=0.0, l2_strength=0.0),
        {
            "gradient_accumulator": ("gradient_accumulator", 0),
            "gradient_squared_accumulator": ("gradient_squared_accumulator", _INITIAL),
        },
        dict(learning_rate=0.05, initial_accumulator_value=1e-4, l1_strength=1e-4, l2_strength=0.1),
        counted=("global_step",),
    ),
    _op("Adam", "Adam", _ADAM_DEFAULTS, _MOMENTS, _ADAM, counted=("beta1_power", "beta2_power")),
    _op(
        "Adamax",
        "AdaMax",
        _ADAM_DEFAULTS | {"epsilon": 1e-7},
        _MOMENTS,
        _ADAM,
        counted=("beta1_power",),
    ),
    Op(
        "tfjava.Nadam",
        "optimizer",
        "Nadam",
        "torch",
        _configs("tfjava.Nadam", _ADAM, {}),
        stand_in=StandIn(
            "TensorFlow Java was not run. The reference is torch's NAdam, which has its formula.",
            _as_torch,
            lambda _, trace: _renamed(trace, _NADAM_NAMES),
        ),
    ),
    _op(
        "Ftrl",
        "FtrlV2",
        dict(
            learning_rate=0.001,
            learning_rate_power=-0.5,
            initial_accumulator_value=0.1,
            l1_strength=0.0,
            l2_strength=0.0,
            l2_shrinkage_regularization_strength=0.0,
        ),
        {"gradient_accumulator": ("accum", _INITIAL), "linear_accumulator": ("linear", 0)},
        dict(
            learning_rate=0.1,
            learning_rate_power=-0.3,
            initial_accumulator_value=0.2,
            l1_strength=1e-3,
            l2_strength=0.02,
            l2_shrinkage_regularization_strength=0.05,
        ),
    ),
    _op(
        "RMSProp",
        "RMSProp",
        dict(learning_rate=0.001, decay=0.9, momentum=0.0, epsilon=1e-10, centered=False),
        {"rms": ("ms", 1), "momentum": ("mom", 0), "mg": ("mg", 0)},
        dict(learning_rate=0.01, decay=0.8, momentum=0.5, epsilon=1e-3),
        {"centered": {"centered": True}},
    ),
]
