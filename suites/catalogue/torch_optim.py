"""torch's optimizers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from impl.records import record_of
from reference.case import Case
from suites.catalogue import inputs
from suites.catalogue.inputs import LONG, MEDIUM, SHAPES, SHORT, Shape, changed
from suites.catalogue.record import Change, Config, Known, Op, Random, edited, family_of, public

_COUNTS_FIRST = Known(
    "partial write",
    "torch has advanced the step count when it refuses the gradient, so a caught error shifts the "
    "rate's decay. impl leaves the state as it was.",
)

_DAMPENING = Change("2.16", "refuses", "SGD refuses a dampening outside [0, 1].")
_NAN = Change("2.16", "refuses", "SGD refuses a learning rate, momentum or weight decay of NaN.")
_LARGE_ALPHA = Change("2.16", "refuses", "RMSprop refuses an alpha above 1.")
_NEGATIVE_DECAY = Change("2.15", "refuses", "ASGD refuses a negative lambd or alpha.")
_STEP_SIZES = Change("2.16", "refuses", "Rprop refuses step sizes that are crossed or negative.")
_SPECTRAL = Change("2.14", "accepts", 'Muon has adjust_lr_fn="spectral_unclamped".')


_NO_ITERATION = "no iteration"


def _through_bfloat16(case: Case) -> list[str]:
    """Muon's products. Without them its roundings are few, and `impl`'s are the same."""
    return ["param"] if case.args.get("ns_steps", 5) else []


def _op(
    name: str,
    main: Mapping[str, Any],
    variants: Mapping[str, Mapping[str, Any]],
    *,
    refuses: Sequence[Mapping[str, Any]],
    shapes: Sequence[Shape] = SHAPES,
    sparse: Mapping[str, Mapping[str, Any]] = {},
    known: Mapping[str, Known] = {},
    changed_cases: Mapping[str, Change] = {},
) -> Op:
    """``variants``, ``refuses`` and ``sparse`` say what they change in ``main``."""
    op, decays = f"torch.optim.{name}", {"weight_decay": 0} if "weight_decay" in main else {}
    rows = 0 if record_of(public(op)).takes.dense else 4

    def config(
        label: str,
        args: Mapping[str, Any],
        steps: int = MEDIUM,
        shapes: Sequence[Shape] = shapes,
        rows: int = rows,
        finite: bool = True,
        refused: str | None = None,
    ) -> Config:
        def build(dtype: str, random: Random) -> Case:
            start, feeds = inputs.model(random, steps, shapes, dtype, rows, finite)
            if "lr" in args and not refused and label != _NO_ITERATION:
                rates = [group.get("lr", args["lr"]) for group in args.get("groups", [{}])]
                feeds["lr"] = np.stack([inputs.rates(random, steps, lr) for lr in rates], axis=1)
            return Case(op, "torch.optimizer", dtype, steps, dict(args), start, feeds)

        return Config(label, build, refused, known.get(label), change=changed_cases.get(label))

    def configs() -> Iterator[Config]:
        yield config("main", main, LONG)
        yield config("defaults", {}, LONG)
        for label, changes in variants.items():
            yield config(label, {**main, **changes}, 3 if label == _NO_ITERATION else MEDIUM)
        last = list(variants.values())[-1]
        groups = [{"params": [1, 2]}, {"params": [0], "lr": 0.003, **decays, **last}]
        yield config("groups", {**main, "groups": groups})
        for label, changes in (("NaN and Inf", {}), ("NaN and Inf, other options", last)):
            yield config(label, {**main, **changes}, SHORT, [(3, 7)], finite=False)
        if shapes == SHAPES:
            yield config("empty", main, 2, [(0, 3)])
        if not rows:
            yield inputs.network(config("", main, 60))
        for label, changes in sparse.items():
            yield config(label, {**main, "weight_decay": 0, **changes}, shapes=[(5, 9)], rows=4)
        for changes in ({"lr": -0.1}, *({key: -0.1} for key in decays), *refuses):
            label = ", ".join(f"{key}={value}" for key, value in changes.items())
            yield config(label, {**main, **changes}, 1, [(2, 2)], refused=next(iter(changes)))
        yield config("no parameters", main, 1, [], refused="params")
        twice = {"groups": [{"params": [0]}, {"params": [0]}]}
        yield config("a parameter in two groups", twice, 1, [(2, 2)], refused="parameter 0")
        label = "sparse gradient with weight_decay" if sparse else "sparse gradient"
        if rows:
            yield config("dense gradient", main, 1, [(3, 2)], rows=0, refused="dense")
        else:
            yield config(label, main, 1, [(3, 2)], rows=2, refused="sparse")
        small = config("", main, 2, [(3, 2)])
        for label, change in (("shape", inputs.cut_short), ("dtype", inputs.other_dtype)):
            edit = changed("feeds", "grad/0", change)
            yield edited(small, f"gradient {label}", f"parameter 0 has {label}", edit)
        if sparse or rows:
            small = config("", {}, 2, [(3, 2)], rows=2)
            edit = changed("feeds", "indices/0", inputs.last_index(3))
            yield edited(small, "index past the end", "index 3", edit)

    return Op(op, "optimizer", family_of(op), "torch", list(configs()))


_ADAM = dict(lr=0.01, betas=(0.8, 0.99), eps=1e-3, weight_decay=0.1)
_ADAM_REFUSES: list[dict[str, Any]] = [{"eps": -1.0}, {"betas": (1.0, 0.9)}, {"betas": (0.9, -0.1)}]
# With β₁ below a half, torch's lerp takes its other form.
_AMSGRAD = {"amsgrad, maximize": dict(amsgrad=True, maximize=True, betas=(0.3, 0.9))}

OPS = [
    _op(
        "SGD",
        dict(lr=0.05, momentum=0.9, dampening=0.3, weight_decay=0.1),
        {"nesterov, maximize": dict(nesterov=True, dampening=0, maximize=True)},
        refuses=[
            {"momentum": -0.5},
            {"nesterov": True},
            {"nesterov": True, "momentum": 0},
            {"dampening": -0.1},
            {"dampening": 1.5},
            {"lr": np.nan},
        ],
        changed_cases={"dampening=-0.1": _DAMPENING, "dampening=1.5": _DAMPENING, "lr=nan": _NAN},
        sparse={"sparse": {"momentum": 0}, "sparse with momentum": {}},
    ),
    _op(
        "Adam",
        _ADAM,
        {"decoupled decay": {"decoupled_weight_decay": True}, **_AMSGRAD},
        refuses=[*_ADAM_REFUSES, {"fused": True, "foreach": True}],
    ),
    _op("AdamW", _ADAM, _AMSGRAD, refuses=_ADAM_REFUSES),
    _op(
        "Adagrad",
        dict(lr=0.05, lr_decay=0.02, weight_decay=0.1, initial_accumulator_value=1e-4, eps=1e-3),
        {"maximize, no decay": dict(maximize=True, weight_decay=0, initial_accumulator_value=0.1)},
        refuses=[{"lr_decay": -0.1}, {"initial_accumulator_value": -0.1}, {"eps": -1.0}],
        sparse={"sparse": {}},
        known={"sparse gradient with weight_decay": _COUNTS_FIRST},
    ),
    _op(
        "RMSprop",
        dict(lr=0.02, alpha=0.9, eps=1e-3, weight_decay=0.1, momentum=0.5),
        {
            "centered": dict(centered=True, momentum=0, weight_decay=0),
            "centered, momentum, maximize": dict(centered=True, maximize=True, weight_decay=0),
        },
        refuses=[{"alpha": -0.1}, {"alpha": 1.5}, {"momentum": -0.5}, {"eps": -1.0}],
        changed_cases={"alpha=1.5": _LARGE_ALPHA},
    ),
    _op(
        "NAdam",
        _ADAM | {"momentum_decay": 0.05},
        {"decoupled decay, maximize": dict(decoupled_weight_decay=True, maximize=True)},
        refuses=[*_ADAM_REFUSES, {"momentum_decay": -0.1}],
    ),
    _op(
        "RAdam",
        _ADAM,
        {"decoupled decay, maximize": dict(decoupled_weight_decay=True, maximize=True)},
        refuses=_ADAM_REFUSES,
    ),
    _op("Adamax", _ADAM, {"maximize": dict(maximize=True)}, refuses=_ADAM_REFUSES),
    _op(
        "SparseAdam",
        dict(lr=0.01, betas=(0.8, 0.99), eps=1e-3),
        {"maximize": dict(maximize=True)},
        refuses=[{"lr": 0.0}, {"eps": 0.0}, {"betas": (1.0, 0.9)}],
        shapes=[(5, 9), (4,), (3, 2)],
    ),
    _op(
        "Adadelta",
        dict(lr=0.5, rho=0.8, eps=1e-3, weight_decay=0.1),
        {"maximize": dict(maximize=True)},
        refuses=[{"rho": 1.5}, {"eps": -1.0}],
    ),
    _op(
        "ASGD",
        dict(lr=0.05, lambd=0.1, alpha=0.6, t0=20, weight_decay=0.1),
        {"maximize": dict(maximize=True)},
        refuses=[{"lambd": -0.1}, {"alpha": -0.1}],
        changed_cases={"lambd=-0.1": _NEGATIVE_DECAY, "alpha=-0.1": _NEGATIVE_DECAY},
    ),
    _op(
        "Rprop",
        dict(lr=0.02, etas=(0.6, 1.4), step_sizes=(1e-3, 0.1)),
        {
            "crossed step sizes in a group": dict(
                groups=[{"params": [0, 1, 2], "step_sizes": (0.1, 0.05)}]
            ),
            "a key of another optimizer's": dict(
                groups=[{"params": [0, 1, 2], "weight_decay": 0.5}]
            ),
            "maximize": dict(maximize=True),
        },
        refuses=[{"etas": (0.5, 0.9)}, {"step_sizes": (0.1, 0.05)}, {"step_sizes": (-0.1, 1)}],
        changed_cases={"step_sizes=(0.1, 0.05)": _STEP_SIZES, "step_sizes=(-0.1, 1)": _STEP_SIZES},
    ),
    _op(
        "Adafactor",
        dict(lr=0.1, beta2_decay=-0.6, eps=(1e-3, 0.05), d=1.1, weight_decay=0.1),
        {"a large eps[1]": dict(eps=(1e-3, 2.0)), "maximize": dict(maximize=True)},
        refuses=[{"beta2_decay": 0.1}, {"d": 0.5}, {"eps": (-1.0, 0.1)}],
        shapes=[(5, 7), (2, 2, 3), (9,)],
    ),
    replace(
        _op(
            "Muon",
            dict(
                lr=0.02,
                weight_decay=0.2,
                momentum=0.8,
                ns_coefficients=(1.5, -0.6, 0.1),
                eps=1e-3,
                ns_steps=3,
            ),
            {
                _NO_ITERATION: dict(ns_steps=0, eps=30.0),
                "the spectral scale": dict(adjust_lr_fn="spectral_unclamped"),
                "plain momentum, Adam's scale": dict(
                    nesterov=False, adjust_lr_fn="match_rms_adamw"
                ),
            },
            changed_cases={"the spectral scale": _SPECTRAL},
            refuses=[{"momentum": -0.1}, {"adjust_lr_fn": "other"}],
            shapes=[(9, 4), (2, 3), (1, 2)],
        ),
        bfloat16=_through_bfloat16,
    ),
]
