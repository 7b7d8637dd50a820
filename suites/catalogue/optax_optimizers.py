"""optax's optimizers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from reference.case import Case
from suites.catalogue import inputs
from suites.catalogue.inputs import LONG, SHAPES, SHORT, Shape, changed
from suites.catalogue.record import Config, Evidence, Known, Op, Random, edited, family_of

Args = Mapping[str, Any]

#: JAX runs a variant op by op, so it is short.
_STEPS = 16
MATRICES = {"$function": "matrices"}
#: A warm-up of 4 steps. A count divided by 4 is exact in float32, in which JAX divides it.
SCHEDULE = {
    "$op": "warmup_cosine_decay_schedule",
    **dict(init_value=0.001, peak_value=0.02, warmup_steps=4, decay_steps=11, end_value=0.002),
}
SCHEDULED = {"a schedule": {"learning_rate": SCHEDULE}}
NARROW = "bfloat16 state"
#: Op by op, radam multiplies β₂ᵗ out, so that in float32 its rate is 0.5% off. The others would
#: compile their branches and loops anew at each step.
_JITTED = ("radam", "muon", "novograd", "MultiSteps", "apply_if_finite")


def config_of(
    op: str,
    label: str,
    args: Args,
    steps: int = _STEPS,
    shapes: Sequence[Shape] = SHAPES,
    finite: bool = True,
) -> Config:
    def build(dtype: str, random: Random) -> Case:
        start, feeds = inputs.model(random, steps, shapes, dtype, finite=finite)
        feeds.pop("skip/1", None)
        if "polyak" in op + repr(args):
            feeds["value"] = random.uniform(-0.5, 2, steps).astype(dtype)
        is_jitted = label != NARROW and any(name in op + repr(args) for name in _JITTED)
        given = {**args, "$jit": True} if is_jitted else dict(args)
        return Case(op, "optax.optimizer", dtype, steps, given, start, feeds)

    return Config(label, build)


def optimizer(
    name: str,
    main: Args,
    variants: Mapping[str, Args] = {},
    *,
    shapes: Sequence[Shape] = SHAPES,
    refuses: Sequence[Args] = (),
) -> Op:
    """``variants`` and ``refuses`` say what they change in ``main``."""
    op = f"optax.{name}"

    def configs() -> Iterator[Config]:
        yield config_of(op, "main", main, LONG, shapes)
        required = {k: x for k, x in main.items() if k == "learning_rate"}
        yield config_of(op, "defaults", required, shapes=shapes)
        for label, changes in variants.items():
            # Where one rounding to bfloat16 falls the other way, the rest of the run diverges.
            size = (SHORT, [(2, 3)]) if label == NARROW else (_STEPS, shapes)
            yield config_of(op, label, {**main, **changes}, *size)
        yield config_of(op, "NaN and Inf", main, SHORT, [(5, 7)], finite=False)
        for changes in refuses:
            label = ", ".join(f"{key}={value}" for key, value in changes.items())
            config = config_of(op, label, {**main, **changes}, 1, [(2, 3)])
            yield replace(config, refused=next(iter(changes)))
        if name in _REFUSE_A_SHAPE:
            small, edit = (
                config_of(op, "", main, 2, [(2, 3)]),
                changed("feeds", "grad/0", inputs.cut_short),
            )
            yield edited(small, "gradient shape", "has shape", edit)

    return Op(op, "optimizer", family_of(op), "optax", list(configs()), halves=())


#: Each stands for the others that check their arrays in the same place.
_REFUSE_A_SHAPE = ("adam", "sign_sgd", "fromage", "adafactor")


def _in_torch(case: Case) -> Case:
    given = case.args
    args = dict(
        lr=given["learning_rate"],
        etas=(given.get("eta_minus", 0.5), given.get("eta_plus", 1.2)),
        step_sizes=(given.get("min_step_size", 1e-6), given.get("max_step_size", 50.0)),
    )
    return replace(case, op="torch.optim.Rprop", driver="torch.optimizer", args=args)


_ONE_STEP_LATE = Known(
    "value",
    "optax's rprop returns the update that it worked out in the step before, so its first step is "
    "0 and each step follows the previous gradient's sign. impl applies each update at once, as "
    "the paper that optax cites does.",
    Evidence("torch's Rprop", _in_torch, "torch", {f"param/{i}": f"param/{i}" for i in range(3)}),
)


def _rprop() -> Op:
    """optax's state is right though its weights are not, so most cases compare only the state."""
    main = dict(
        learning_rate=0.02, eta_minus=0.6, eta_plus=1.4, min_step_size=1e-3, max_step_size=0.1
    )
    op, state = "optax.rprop", {"$weights": False}
    configs = [
        config_of(op, "main, its state", main | state, LONG),
        config_of(op, "defaults, its state", {"learning_rate": 0.01} | state),
        config_of(
            op, "a first size out of bounds, its state", main | state | {"learning_rate": 0.5}
        ),
        config_of(op, "NaN and Inf, its state", main | state, SHORT, [(37,)], finite=False),
        replace(config_of(op, "its weights", main), known=_ONE_STEP_LATE),
    ]
    return Op(op, "optimizer", family_of(op), "optax", configs, halves=())


_RATE = dict(learning_rate=0.01)
_ADAM = dict(_RATE, b1=0.8, b2=0.99, eps=1e-3)
_ROOTED = dict(_ADAM, eps_root=1e-4)
_DECAY = dict(weight_decay=0.1)
_NARROW_MU = {NARROW: dict(mu_dtype="bfloat16")}
_MASKED = {"a mask": dict(mask=MATRICES)}
_DECAY_MASKED = {"a mask": dict(weight_decay_mask=MATRICES)}
_AHEAD = {"nesterov, eps_root": dict(nesterov=True, eps_root=1e-4)}
_NOT_AHEAD = {"no nesterov": dict(nesterov=False)}
_FACTORED = [(5, 7), (3, 2, 4), (9,)]
_NUMBERS = {"$op": "contrib.MuonDimensionNumbers"}

OPS = [
    optimizer(
        "sgd",
        dict(learning_rate=0.05, momentum=0.9),
        {"nesterov": dict(nesterov=True), NARROW: dict(accumulator_dtype="bfloat16"), **SCHEDULED},
    ),
    optimizer("optimistic_gradient_descent", dict(_RATE, alpha=0.8, beta=0.6)),
    optimizer(
        "polyak_sgd",
        dict(max_learning_rate=0.01, scaling=0.7, f_min=0.1, eps=5.0),
        {"sps+": dict(variant="sps+")},
        refuses=[{"variant": "other"}],
    ),
    optimizer("sign_sgd", _RATE),
    optimizer("signum", dict(_RATE, beta=0.8), {NARROW: dict(accumulator_dtype="bfloat16")}),
    optimizer("lion", dict(_RATE, b1=0.8, b2=0.95, **_DECAY), _MASKED | _NARROW_MU),
    _rprop(),
    optimizer(
        "adagrad",
        dict(learning_rate=0.05, initial_accumulator_value=1e-4, eps=1e-3),
        {"nothing under the root": dict(initial_accumulator_value=0.0, eps=0.0)},
    ),
    optimizer("sm3", dict(learning_rate=0.05, momentum=0.8, eps=1e-3), shapes=_FACTORED),
    optimizer(
        "adadelta",
        dict(learning_rate=0.5, rho=0.8, eps=1e-3, **_DECAY),
        {"no learning rate": dict(learning_rate=None), **_DECAY_MASKED},
    ),
    optimizer(
        "rmsprop",
        dict(learning_rate=0.02, decay=0.8, eps=1e-3, initial_scale=0.5, momentum=0.5),
        {
            "centered, nesterov": dict(centered=True, nesterov=True),
            "centered, corrected, eps outside": dict(
                centered=True, bias_correction=True, eps_in_sqrt=False, initial_scale=2.0
            ),
            "corrected": dict(bias_correction=True),
            "eps outside": dict(eps_in_sqrt=False),
        },
    ),
    optimizer("adam", _ADAM, _AHEAD | _NARROW_MU | SCHEDULED),
    optimizer("adamw", _ADAM | _DECAY, _AHEAD | _MASKED | _NARROW_MU),
    optimizer("nadam", _ROOTED, _NOT_AHEAD | _NARROW_MU),
    optimizer("nadamw", _ROOTED | _DECAY, _NOT_AHEAD | _MASKED | _NARROW_MU),
    optimizer(
        "amsgrad",
        _ROOTED,
        {"uncorrected": dict(bias_correction_mu=False, bias_correction_nu=False), **_NARROW_MU},
    ),
    optimizer("adamax", _ADAM),
    optimizer("adamaxw", _ADAM | _DECAY, _MASKED),
    optimizer("radam", dict(_ROOTED, b2=0.9, threshold=6.15), {"nesterov": dict(nesterov=True)}),
    optimizer("adabelief", _ROOTED | _DECAY, {"nesterov": dict(nesterov=True), **_DECAY_MASKED}),
    optimizer("yogi", dict(_ADAM, eps=2e-3)),
    optimizer("adan", dict(_ROOTED, b2=0.7, b3=0.95, **_DECAY), _MASKED),
    optimizer("optimistic_adam_v2", dict(_ROOTED, alpha=0.8, beta=0.6), _NOT_AHEAD | _NARROW_MU),
    optimizer(
        "optimistic_adam",
        dict(_ROOTED, optimism=0.004),
        _NOT_AHEAD | _NARROW_MU,
        refuses=[{"learning_rate": SCHEDULE}],
    ),
    optimizer("lamb", _ROOTED | _DECAY, _MASKED),
    optimizer(
        "lars",
        dict(learning_rate=0.5, trust_coefficient=0.02, eps=0.1, momentum=0.8, **_DECAY),
        {
            "masks, nesterov": dict(
                weight_decay_mask=MATRICES, trust_ratio_mask=MATRICES, nesterov=True
            )
        },
    ),
    optimizer(
        "fromage",
        dict(_RATE, min_norm=0.5),
        {
            "a schedule": {
                "learning_rate": {
                    "$op": "cosine_decay_schedule",
                    "init_value": 0.1,
                    "decay_steps": 9,
                }
            }
        },
    ),
    optimizer("novograd", dict(_RATE, b1=0.8, b2=0.4, eps=0.1, eps_root=0.2, **_DECAY)),
    optimizer(
        "adafactor",
        dict(
            learning_rate=0.05,
            min_dim_size_to_factor=3,
            decay_rate=0.6,
            clipping_threshold=1.1,
            weight_decay_rate=0.01,
            eps=1e-3,
        ),
        {
            "not factored, unscaled": dict(
                factored=False,
                multiply_by_parameter_scale=False,
                clipping_threshold=None,
                decay_offset=-3,
            ),
            "momentum, a mask": dict(momentum=0.8, weight_decay_mask=MATRICES),
            "no learning rate": dict(learning_rate=None),
            NARROW: dict(momentum=0.8, dtype_momentum="bfloat16"),
        },
        shapes=_FACTORED,
    ),
    optimizer(
        "contrib.ademamix",
        dict(_ROOTED, b3=0.95, alpha=2.0, **_DECAY),
        {
            "scheduled b3 and alpha": dict(
                b3={
                    "$op": "linear_schedule",
                    "init_value": 0.5,
                    "end_value": 0.75,
                    "transition_steps": 8,
                },
                alpha={
                    "$op": "linear_schedule",
                    "init_value": 0.0,
                    "end_value": 2.0,
                    "transition_steps": 8,
                },
            ),
            **_MASKED,
        },
    ),
    optimizer(
        "contrib.schedule_free_sgd",
        dict(learning_rate=0.0625, warmup_steps=4, b1=0.8, weight_lr_power=1.5, **_DECAY),
        {NARROW: dict(state_dtype="bfloat16")},
    ),
    optimizer(
        "contrib.schedule_free_adamw",
        dict(_ADAM, learning_rate=0.015625, warmup_steps=4, weight_lr_power=1.5, **_DECAY),
        {NARROW: dict(state_dtype="bfloat16")},
    ),
    optimizer(
        "contrib.prodigy",
        dict(
            learning_rate=0.05,
            betas=(0.8, 0.99),
            beta3=0.9,
            eps=1e-3,
            estim_lr0=1e-3,
            estim_lr_coef=1.5,
            **_DECAY,
        ),
        {"safeguard": dict(safeguard_warmup=True, learning_rate=2.0), **_DECAY_MASKED},
    ),
    optimizer(
        "contrib.muon",
        dict(
            learning_rate=0.02,
            ns_coeffs=(1.5, -0.6, 0.1),
            ns_steps=3,
            beta=0.8,
            eps=1e-3,
            weight_decay=0.2,
            adam_b1=0.7,
            adam_b2=0.95,
            adam_eps_root=1e-4,
            adam_weight_decay=0.1,
            adam_learning_rate=0.005,
        ),
        {
            "adaptive, no nesterov, spectral": dict(
                adaptive=True, nesterov=False, preconditioning="spectral", weight_decay_mask=False
            ),
            "aol, an RMS": dict(preconditioning="aol", consistent_rms=0.3),
            "schatten, a row for each step": dict(
                preconditioning="schatten", ns_coeffs="dion", ns_steps=5, learning_rate=0.001
            ),
            "dimension numbers": dict(
                muon_weight_dimension_numbers=[
                    None,
                    _NUMBERS,
                    _NUMBERS | dict(reduction_axis=2, output_axis=0),
                ]
            ),
            **_NARROW_MU,
        },
        shapes=[(9, 4), (2, 3), (3, 2, 4)],
        refuses=[{"ns_coeffs": "other"}, {"ns_coeffs": (1.0, 2.0)}, {"preconditioning": "other"}],
    ),
]
