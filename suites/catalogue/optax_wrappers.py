"""The transformations of optax's that take others. The pieces of recipes are cases of ``chain``."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from suites.catalogue.inputs import SHORT
from suites.catalogue.optax_optimizers import MATRICES, SCHEDULE, Args, config_of
from suites.catalogue.record import Config, Op, family_of


def _call(name: str, **args: object) -> dict[str, Any]:
    return {"$op": name, **args}


def _op(name: str, cases: Mapping[str, Args], *more: Config) -> Op:
    op = f"optax.{name}"
    configs = [config_of(op, label, args) for label, args in cases.items()]
    return Op(op, "optimizer", family_of(op), "optax", [*configs, *more], halves=())


def _spoiled(name: str, label: str, args: Args) -> Config:
    return config_of(f"optax.{name}", label, args, SHORT, [(37,)], finite=False)


def _refused(name: str, args: Args, named: str) -> Config:
    return replace(config_of(f"optax.{name}", f"a wrong {named}", args, 1), refused=named)


_ADAM, _SGD = _call("adam", learning_rate=0.01), _call("sgd", learning_rate=0.05, momentum=0.9)
_DESCENT = _call("scale", step_size=-0.01)
RECIPE = [
    _call("clip_by_global_norm", max_norm=12.0),
    _call("adamw", learning_rate=SCHEDULE, weight_decay=0.1, mask=MATRICES),
]
_LOSS = _call("scale_by_polyak", max_learning_rate=0.01)

#: Each at its defaults, which its optimizer may not pass on.
_AT_DEFAULTS = """
    scale_by_adam scale_by_amsgrad scale_by_adamax scale_by_belief scale_by_yogi scale_by_radam
    scale_by_adan scale_by_rss scale_by_adadelta scale_by_rms scale_by_stddev scale_by_lion
    scale_by_optimistic_gradient scale_by_novograd scale_by_trust_ratio scale_by_param_block_norm
    scale_by_param_block_rms scale_by_factored_rms scale_by_polyak scale_by_learning_rate
    add_decayed_weights scale_by_sign identity set_to_zero contrib.scale_by_ademamix
"""
#: The options that no optimizer has, and the pieces that no optimizer is made of.
_PIECES = {
    **{name: _call(name) for name in _AT_DEFAULTS.split()},
    "clip": _call("clip", max_delta=0.3),
    "clip_by_block_rms": _call("clip_by_block_rms", threshold=0.5),
    "adaptive_grad_clip": _call("adaptive_grad_clip", clipping=0.5),
    "ema": _call("ema", decay=0.8),
    "trace": _call("trace", decay=0.8),
    "stateless": _call("stateless", f={"$function": "towards the weights"}),
    "scale_by_schedule": _call("scale_by_schedule", step_size_fn=SCHEDULE),
    "a scheduled decay": _call("add_decayed_weights", weight_decay=SCHEDULE),
    "a smooth lion": _call("scale_by_lion", mode="smooth", smooth_beta=2.0),
    "a refined lion": _call("scale_by_lion", mode="refined"),
    "yogi's other options": _call("scale_by_yogi", eps_root=1e-3, initial_accumulator_value=0.1),
    "a large least norm": _call("scale_by_param_block_norm", min_scale=0.8),
    "a large least RMS": _call("scale_by_param_block_rms", min_scale=0.4),
    "a decay of your own": _call(
        "scale_by_factored_rms", decay_rate_fn={"$function": "a constant decay"}
    ),
}
#: These need arrays of more axes.
_OF_MATRICES = {
    "adaptive_grad_clip, by unit": _call("adaptive_grad_clip", clipping=0.5, eps=0.2),
    "adaptive_grad_clip, along an axis": _call("adaptive_grad_clip", clipping=0.5, axis=1),
    "scale_by_sm3": _call("scale_by_sm3", b2=0.9),
}

_LABELLED = dict(transforms={"matrix": _ADAM, "other": _SGD}, param_labels={"$function": "by rank"})
_FINITE_ONLY = dict(
    opt=_ADAM, every_k_schedule=2, should_skip_update_fn={"$name": "skip_not_finite"}
)
_SMALL_ONLY = {"$name": "skip_large_updates", "max_squared_norm": 180.0}
_INJECTED = dict(
    inner_factory={"$name": "adamw"}, then=dict(learning_rate=SCHEDULE, b1=0.8, weight_decay=0.1)
)

OPS = [
    _op(
        "chain",
        {
            "main": {"args": RECIPE},
            "a clip after a decay": {
                "args": [_call("add_decayed_weights", weight_decay=2.0), RECIPE[0], _SGD]
            },
            **{label: {"args": [piece, _DESCENT]} for label, piece in _PIECES.items()},
        },
        *(
            config_of(
                "optax.chain",
                label,
                {"args": [piece, _DESCENT]},
                shapes=[(5, 3), (2, 3, 2), (2, 2, 3, 2), (1, 4)],
            )
            for label, piece in _OF_MATRICES.items()
        ),
        config_of(
            "optax.chain",
            "scale_by_muon",
            {
                "args": [
                    _call(
                        "contrib.scale_by_muon",
                        weight_dimension_numbers=[_call("contrib.MuonDimensionNumbers")],
                    ),
                    _DESCENT,
                ]
            },
            shapes=[(5, 3)],
        ),
        _spoiled("chain", "NaN and Inf", {"args": RECIPE}),
        _spoiled("chain", "NaN and Inf, clipped", {"args": [_PIECES["clip"], _DESCENT]}),
    ),
    _op(
        "masked",
        {
            "main": dict(inner=_ADAM, mask=MATRICES),
            "a list": dict(inner=_SGD, mask=[True, False, True]),
            "with the loss": dict(inner=_LOSS, mask=MATRICES),
        },
    ),
    _op(
        "partition",
        {
            "main": _LABELLED,
            "frozen": dict(_LABELLED, transforms={"matrix": _ADAM, "other": _call("set_to_zero")}),
        },
        _refused("partition", dict(_LABELLED, transforms={"matrix": _ADAM}), "param_labels"),
    ),
    _op(
        "inject_hyperparams",
        {
            "main": _INJECTED,
            "a static mask": dict(
                _INJECTED, static_args="mask", then=dict(learning_rate=0.01, mask=MATRICES)
            ),
            "a dtype": dict(
                inner_factory={"$name": "sgd"},
                hyperparam_dtype="float16",
                then=dict(learning_rate=0.01),
            ),
        },
        _refused("inject_hyperparams", dict(_INJECTED, static_args="other"), "static_args"),
    ),
    _op(
        "MultiSteps",
        {
            "main": dict(opt=_ADAM, every_k_schedule=3),
            "sums, a schedule": dict(
                opt=_SGD, every_k_schedule={"$function": "two, then three"}, use_grad_mean=False
            ),
            "large ones skipped": dict(
                opt=_SGD, every_k_schedule=2, should_skip_update_fn=_SMALL_ONLY
            ),
        },
        config_of(
            "optax.MultiSteps",
            "bfloat16 state",
            dict(opt=_SGD, every_k_schedule=3, accumulator_dtype="bfloat16"),
            SHORT,
            [(2, 3)],
        ),
        _spoiled("MultiSteps", "NaN and Inf", dict(opt=_SGD, every_k_schedule=3)),
        _spoiled("MultiSteps", "NaN and Inf, skipped", _FINITE_ONLY),
    ),
    _op(
        "apply_if_finite",
        {"main": dict(inner=_ADAM, max_consecutive_errors=1)},
        _spoiled("apply_if_finite", "NaN and Inf", dict(inner=_ADAM, max_consecutive_errors=1)),
        _spoiled("apply_if_finite", "it gives up", dict(inner=_ADAM, max_consecutive_errors=0)),
    ),
    _op(
        "contrib.schedule_free",
        {
            "main": dict(
                base_optimizer=_call("sgd", learning_rate=SCHEDULE),
                learning_rate=SCHEDULE,
                b1=0.8,
                weight_lr_power=1.5,
            ),
            "defaults": dict(base_optimizer=_call("sgd", learning_rate=0.05), learning_rate=0.05),
        },
        config_of(
            "optax.contrib.schedule_free",
            "bfloat16 state",
            dict(base_optimizer=_DESCENT, learning_rate=0.05, state_dtype="bfloat16"),
            SHORT,
            [(2, 3)],
        ),
    ),
]
