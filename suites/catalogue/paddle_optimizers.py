"""Paddle's optimizers."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from impl.records import Decay, record_of
from reference.case import Case
from suites.catalogue import inputs
from suites.catalogue.inputs import LONG, MEDIUM, SHAPES, SHORT, Shape
from suites.catalogue.record import (
    Config,
    Evidence,
    Known,
    Op,
    Random,
    family_of,
    public,
    with_args,
)

_Args = Mapping[str, Any]


def _rows_in_order(case: Case) -> Case:
    order = np.argsort(case.feeds["indices/0"][0])
    ordered = {name: case.feeds[name][:, order] for name in ("indices/0", "grad/0")}
    return replace(case, feeds=case.feeds | ordered)


def _dense(case: Case) -> Case:
    feeds = dict(case.feeds)
    indices, values = feeds.pop("indices/0"), feeds["grad/0"]
    feeds["grad/0"] = np.zeros((case.steps, *case.start["param/0"].shape), case.dtype)
    np.add.at(feeds["grad/0"], (np.arange(case.steps)[:, None], indices), values)
    return replace(with_args(case, ["$held_back"]), feeds=feeds)


def _as_a_vector(case: Case) -> Case:
    start, feeds = (
        {"param/0": case.start["param/0"][None]},
        {"grad/0": case.feeds["grad/0"][:, None]},
    )
    return replace(case, start=start, feeds=case.feeds | feeds)


def _rescaled_beforehand(case: Case) -> Case:
    # Paddle holds it in float32.
    scale = float(np.float32(case.args["rescale_grad"]))
    feeds = {k: x * scale if k.startswith("grad") else x for k, x in case.feeds.items()}
    return replace(with_args(case, ["rescale_grad"]), feeds=feeds)


_DENSE = Evidence("Paddle's Adam on the same gradient, dense", _dense)

_ROWS_LOST = Known(
    "value",
    "Paddle's sparse kernel searches the gradient's rows as if they were sorted, but sorts them "
    "only if one repeats. Of rows 3, 0, 2 and 1, it updates two.",
    Evidence("Paddle on the same rows in order", _rows_in_order),
)
_EPSILON_UNCORRECTED = Known(
    "value",
    "In the rows that a sparse gradient leaves out, Paddle's Adam adds epsilon before the bias "
    "correction, and in the others after it, as its dense kernel does.",
    _DENSE,
)
_SCALAR_RESHAPED = Known(
    "accepts",
    "ClipGradByGlobalNorm gives the gradient of a 0-d parameter the shape [1], which Paddle's "
    "kernel then refuses.",
    Evidence("Paddle on a parameter of shape [1]", _as_a_vector, only_values=True),
)
_POWERS_AHEAD = Known(
    "value",
    "Given a sparse gradient, Paddle's Adam corrects the bias with the next step's powers of β. A "
    "first step with g = 1 moves a weight by 0.744·lr, where the same gradient, dense, moves it by "
    "lr.",
    _DENSE,
)
_NOT_RESCALED = Known(
    "value",
    "Paddle's dense CPU kernel ignores rescale_grad, which its documentation says multiplies the "
    "gradient. Its sparse kernel applies it.",
    Evidence("Paddle on gradients that were multiplied beforehand", _rescaled_beforehand),
)

_BY_VALUE = {"$op": "paddle.nn.ClipGradByValue", "max": 2.0, "min": -0.05}
_BY_NORM = {"$op": "paddle.nn.ClipGradByNorm", "clip_norm": 10.0}
_GLOBAL = {"$op": "paddle.nn.ClipGradByGlobalNorm", "clip_norm": 10.0}
_L1 = {"$op": "paddle.regularizer.L1Decay", "coeff": 0.03}
_L2 = {"$op": "paddle.regularizer.L2Decay", "coeff": 0.2}
_SCHEDULE = {"$op": "paddle.optimizer.lr.ExponentialDecay", "learning_rate": 0.02, "gamma": 0.9}
_FIRST = {"$function": "is the first"}
_POWERS_HELD_BACK = (
    "The reference is Paddle's sparse Adam with its powers of β held back a step, which takes out "
    "a known difference."
)


def _config(
    name: str,
    label: str,
    args: _Args,
    steps: int = MEDIUM,
    shapes: Sequence[Shape] = SHAPES,
    rows: int = 0,
    finite: bool = True,
    indices: Callable[[Any], Any] = np.sort,
) -> Config:
    def build(dtype: str, random: Random) -> Case:
        start, feeds = inputs.model(random, steps, shapes, dtype, rows, finite)
        if rows:
            feeds["indices/0"] = indices(feeds["indices/0"])
        if isinstance(rate := args.get("learning_rate"), float) and label != "defaults":
            feeds["lr"] = inputs.rates(random, steps, rate)
        op = f"paddle.optimizer.{name}"
        return Case(op, "paddle.optimizer", dtype, steps, dict(args), start, feeds)

    # Paddle clips by norm in float32 only.
    dtypes = ["float32"] if args.get("grad_clip") == _BY_NORM else []
    stand_in = _POWERS_HELD_BACK if "$held_back" in args else ""
    return Config(label, build, dtypes=dtypes, stand_in=stand_in)


def _sparse(name: str, label: str, args: _Args) -> Config:
    walks_every_row = name == "Adam" and not args.get("lazy_mode")
    indices = _with_last_row if walks_every_row else np.sort
    return _config(name, label, args, shapes=[(5, 9)], rows=4, indices=indices)


def _with_last_row(indices: Any) -> Any:
    """Paddle's sparse Adam reads past the end of its gradient, unless that has the last row."""
    indices = np.sort(indices + 1)
    indices[:, -1] = 4
    return indices


def _unsorted(name: str, known: Known | None) -> Config:
    def indices(given: Any) -> Any:
        return np.tile([3, 0, 2, 1], (len(given), 1))

    args = {"learning_rate": 0.02}
    config = _config(name, "sparse, rows out of order", args, 3, [(5, 9)], 4, indices=indices)
    return replace(config, known=known)


def _op(
    name: str,
    main: _Args,
    own: _Args,
    *more: Config,
    refuses: Sequence[_Args] = (),
    sparse: _Args | None = None,
    halves: Sequence[str] = (),
    unsorted: Known | None = None,
    without: Collection[str] = (),
) -> Op:
    """``own`` are the options that a group changes. The keyword arguments say what they change
    in ``main``; with no ``sparse``, Paddle has no sparse kernel, and may crash if asked for one.
    ``unsorted`` is its known difference on rows out of order, and ``without`` names the usual cases
    that it does not get."""
    op = f"paddle.optimizer.{name}"
    record = record_of(public(op))
    main = {"learning_rate": 0.02, **main}
    penalised = "weight_decay" in main and record.decay({}) is Decay.COUPLED
    undecayed = {**main, "weight_decay": None} if penalised else main

    def changed(label: str, **changes: Any) -> Config:
        return _config(name, label, {**main, **changes}, shapes=[*SHAPES[:2], (1,)])

    def configs() -> Iterator[Config]:
        yield _config(name, "main", main, LONG)
        rate = record.signature["learning_rate"]
        required = {"learning_rate": 0.02} if rate.default is rate.empty else {}
        yield _config(name, "defaults", required, 100)
        yield changed(
            "clipped by value", grad_clip=_BY_VALUE, **{"weight_decay": _L1} if penalised else {}
        )
        yield changed("clipped by norm", grad_clip=_BY_NORM)
        yield changed("clipped by global norm", grad_clip=_GLOBAL)
        none = {"weight_decay": None} if penalised else {}
        first = {"params": [0], "learning_rate": 0.3, "grad_clip": _GLOBAL, **own}
        yield changed("groups", groups=[{"params": [1], **none}, {"params": [2]}, first])
        yield changed("a scheduler", learning_rate=_SCHEDULE)
        yield _config(name, "NaN and Inf", main, SHORT, [(3, 7)], finite=False)
        yield inputs.network(_config(name, "", main, 60))
        if sparse is not None:
            yield _sparse(name, "sparse", {**undecayed, **sparse})
            yield _unsorted(name, unsorted)
        if penalised:
            yield _sparse(name, "sparse with a decay", {**main, "weight_decay": _L2})
        common: list[_Args] = [{"learning_rate": 1}, {"grad_clip": 1.0}]
        for changes in (*common, *refuses):
            label = ", ".join(f"{key}={value}" for key, value in changes.items())
            refusal = _config(name, label, {**main, **changes}, 1, [(2, 2)])
            yield replace(refusal, refused=next(iter(changes)))
        twice = {**main, "groups": [{"params": [0]}, {"params": [0]}]}
        refusal = _config(name, "a parameter in two groups", twice, 1, [(2, 2)])
        yield replace(refusal, refused="parameter 0")

    kept = [config for config in configs() if config.name not in without]
    return Op(op, "optimizer", family_of(op), "paddle", [*kept, *more], halves=halves)


_DECAY = {"weight_decay": 0.1}
_BETAS = dict(beta1=0.8, beta2=0.99, epsilon=1e-3)
_OTHER_BETAS = dict(beta1=0.3, beta2=0.9, epsilon=1e-2)
_ADAM, _ADAM_GROUP = _BETAS | _DECAY, _OTHER_BETAS | {"weight_decay": 0.3}
_ADAM_REFUSES: list[_Args] = [{"beta1": 1.0}, {"beta2": -0.1}, {"epsilon": -1.0}]
_HELD_BACK = {"$held_back": True, **_BETAS}
_RESCALED = dict(learning_rate=0.02, rescale_grad=2.0, **_DECAY)

OPS = [
    _op(
        "SGD",
        _DECAY,
        {"weight_decay": _L1},
        _config("SGD", "clipped both ways", {"grad_clip": {"$op": _BY_VALUE["$op"], "max": 0.3}}),
        _config("SGD", "skipping the clip", {"grad_clip": _GLOBAL | {"auto_skip_clip": True}}),
        *(
            _config("SGD", f"NaN and Inf, {label}", {"grad_clip": clip}, 3, [(3, 7)], finite=False)
            for label, clip in (
                ("by value", _BY_VALUE),
                ("by norm", _BY_NORM),
                ("by global norm", _GLOBAL),
                ("skipping the clip", _GLOBAL | {"auto_skip_clip": True}),
            )
        ),
        _sparse("SGD", "sparse, clipped by norm", {"grad_clip": _BY_NORM}),
        _sparse("SGD", "sparse, clipped by global norm", {"grad_clip": _GLOBAL}),
        sparse={},
        halves=["bfloat16"],
    ),
    _op(
        "Momentum",
        dict(momentum=0.8, **_DECAY),
        dict(momentum=0.6, use_nesterov=True, weight_decay=0.3),
        _config("Momentum", "Nesterov", {"use_nesterov": True}),
        replace(_config("Momentum", "rescaled", _RESCALED), known=_NOT_RESCALED),
        _config(
            "Momentum",
            "two decays",
            {"weight_decay": _L1, "groups": [{"params": [0, 1, 2], **_DECAY}]},
        ),
        _sparse("Momentum", "sparse, rescaled", _RESCALED),
        sparse={"use_nesterov": True},
        unsorted=_ROWS_LOST,
    ),
    _op(
        "ASGD",
        dict(batch_num=3, **_DECAY),
        {"weight_decay": 0.3},
        refuses=[{"batch_num": 0}],
    ),
    _op(
        "Rprop",
        dict(learning_rate_range=(1e-3, 0.1), etas=(0.6, 1.4)),
        {},
        refuses=[{"etas": (0.5, 0.9)}, {"learning_rate_range": (0.5, 1.0)}],
        # After a NaN, Paddle's Rprop reads memory that it never wrote.
        without=["a scheduler", "NaN and Inf"],
        halves=["bfloat16"],
        sparse={},
    ),
    _op(
        "Adagrad",
        dict(epsilon=1e-3, initial_accumulator_value=1e-4, **_DECAY),
        dict(epsilon=1e-2, initial_accumulator_value=0.1),
        sparse={},
    ),
    _op(
        "Adadelta",
        dict(learning_rate=0.5, epsilon=1e-3, rho=0.8, **_DECAY),
        dict(epsilon=1e-2, rho=0.6),
        replace(
            _config("Adadelta", "a scalar, clipped", {"grad_clip": _GLOBAL}, 1, [()]),
            known=_SCALAR_RESHAPED,
        ),
    ),
    _op(
        "RMSProp",
        dict(rho=0.9, epsilon=1e-3, momentum=0.5, **_DECAY),
        dict(rho=0.8, epsilon=1e-2, momentum=0.0, centered=True, weight_decay=None),
        _config("RMSProp", "centered", dict(learning_rate=0.02, epsilon=1e-3, centered=True)),
        refuses=[{"rho": -0.1}, {"epsilon": -1.0}, {"momentum": -0.5}],
        sparse={"centered": True},
        unsorted=_ROWS_LOST,
    ),
    _op(
        "Adam",
        _ADAM,
        _ADAM_GROUP,
        _config("Adam", "amsgrad", dict(_OTHER_BETAS, amsgrad=True)),
        # In float32 it depends on the CPU whether the maximum takes a NaN.
        replace(
            _config(
                "Adam", "NaN and Inf, amsgrad", {"amsgrad": True}, SHORT, [(3, 7)], finite=False
            ),
            dtypes=["float64"],
        ),
        replace(_sparse("Adam", "sparse, with epsilon", _HELD_BACK), known=_EPSILON_UNCORRECTED),
        _sparse("Adam", "sparse, lazy", dict(_HELD_BACK, lazy_mode=True, amsgrad=True)),
        replace(_sparse("Adam", "sparse, as it is", _BETAS), known=_POWERS_AHEAD),
        replace(_sparse("Adam", "sparse with a decay", _ADAM), refused="weight_decay"),
        _sparse("Adam", "sparse, a group's decay", {"groups": [{"params": [0], **_DECAY}]}),
        refuses=_ADAM_REFUSES,
        sparse=_HELD_BACK | {"epsilon": 1e-30},
        without=["sparse, rows out of order", "sparse with a decay"],
    ),
    _op(
        "AdamW",
        _ADAM,
        _ADAM_GROUP,
        _config(
            "AdamW",
            "amsgrad, one parameter decayed",
            dict(_ADAM, amsgrad=True, lazy_mode=True, apply_decay_param_fun=_FIRST),
        ),
        refuses=[*_ADAM_REFUSES, {"weight_decay": None}, {"lr_ratio": _FIRST}],
    ),
    _op("Adamax", _ADAM, _ADAM_GROUP, refuses=_ADAM_REFUSES),
    _op(
        "NAdam",
        _ADAM | {"momentum_decay": 0.05},
        _ADAM_GROUP | {"momentum_decay": 0.2},
        replace(_config("NAdam", "until 0.96ᵗ underflows", {}, 2700, [(3,)]), dtypes=["float32"]),
        refuses=[*_ADAM_REFUSES, {"momentum_decay": -0.1}, {"learning_rate": -0.1}],
    ),
    _op("RAdam", _ADAM, _ADAM_GROUP, refuses=[*_ADAM_REFUSES, {"learning_rate": -0.1}]),
    _op(
        "Lamb",
        _BETAS | {"lamb_weight_decay": 0.1},
        _OTHER_BETAS | {"lamb_weight_decay": 0.0},
        _config("Lamb", "one parameter exempt", {"exclude_from_weight_decay_fn": _FIRST}),
        _config("Lamb", "always adapting", dict(lamb_weight_decay=0.0, always_adapt=True)),
        sparse={},
    ),
]
