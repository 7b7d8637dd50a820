"""TensorFlow Java's optimizers, and the methods of their base class.

The worker calls the constructor that takes a case's arguments in their order, so the order counts.
An argument that starts with ``$`` says how to run the case: see ``reference/frameworks/java``.

Java's own code runs in every case. Where a defect would hide the rest of a class, the case meets
Java on its own terms: racing ops run in an order that the graph allows, and `impl` is given the
step count that Java uses. Each defect also has a case in which it shows.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from reference.case import Case
from reference.trace import Trace
from suites.catalogue import inputs, tfjava_losses
from suites.catalogue.forms import in_form
from suites.catalogue.inputs import LONG, MEDIUM, SHORT, changed
from suites.catalogue.record import (
    HALVES,
    Arrays,
    Config,
    Evidence,
    Known,
    Op,
    Random,
    departure,
    edited,
    family_of,
    with_args,
)
from suites.catalogue.tf_raw_ops import ftrl_magnitudes

_Args = Mapping[str, Any]

_IN_ORDER = {"$order": "as written"}
_COUNTERS_FIRST = {"$order": "counters first"}


def _as_a_raw_op(case: Case) -> Case:
    args, w = case.args, case.start["var"]
    start = {
        "var": w,
        "gradient_accumulator": np.zeros_like(w),
        "gradient_squared_accumulator": np.full_like(
            w, np.float32(args["initial_accumulator_value"])
        ),
    }
    feeds = {
        "grad": case.feeds["grad"],
        "lr": case.feeds["learning_rate"].astype(case.dtype),
        "global_step": np.arange(1, case.steps + 1, dtype=np.int64),
    }
    penalties = {name: _as_float(args[f"{name}_strength"]) for name in ("l1", "l2")}
    op = "tf.raw_ops.ResourceApplyAdagradDA"
    return Case(op, "tf.raw_op", case.dtype, case.steps, penalties, start, feeds)


def _as_torchs_nadam(case: Case) -> Case:
    betas = _as_float(case.args["beta_one"]), _as_float(case.args["beta_two"])
    args = dict(betas=betas, eps=_as_float(case.args["epsilon"]), momentum_decay=0.004)
    start = {"param/0": case.start["var"]}
    feeds = {"grad/0": case.feeds["grad"], "lr": case.feeds["learning_rate"][:, None]}
    # Java computes the momentum's schedule in float32, whatever the variable's dtype.
    torchs = Case(
        "torch.optim.NAdam", "torch.optimizer", case.dtype, case.steps, args, start, feeds
    )
    return inputs.in_dtype(torchs, "float32")


def _as_float(value: float) -> float:
    """Java's hyperparameters are ``float``."""
    return float(np.float32(value))


def _by_select(case: Case) -> Case:
    return with_args(case, **{"$loss": ["select", *case.args["$loss"][1:]]})


_POWERS_RACE = Known(
    "value",
    "In TensorFlow Java's Adam and Adamax, nothing orders the update and the ops that advance the "
    "powers of β. When those run first, the bias is corrected for the next step, so results change "
    "from run to run. impl always updates first.",
    Evidence("Java when the update runs first", lambda case: with_args(case, **_IN_ORDER)),
)
_COUNTS_TWICE = Known(
    "value",
    "TensorFlow Java's AdaGradDA advances its step count twice in each step, in a race with the "
    "update, so l1 and l2 act about twice as strongly as documented. impl counts each step once.",
    Evidence("TensorFlow's op, given the step", _as_a_raw_op, "tensorflow", {"var": "var"}),
)
_NEVER_COUNTS = Known(
    "value",
    "TensorFlow Java's Nadam builds its step count into the graph as a constant, so every run of "
    "its op is corrected as if it were the first. impl counts the steps.",
    Evidence("torch's NAdam", _as_torchs_nadam, "torch", {"var": "param/0"}),
)
_OTHER_EPSILON = Known(
    "value",
    "TensorFlow Java's AdaDelta(graph, name, learningRate) has an epsilon of 1e-8, where its other "
    "constructors and EPSILON_DEFAULT have 1e-7. In impl, a name changes no number.",
    Evidence("Java without the name", lambda case: with_args(case, ["name"])),
)
_NO_BRANCH_GRADIENT = departure(
    "TensorFlow Java has no gradient for its own ifOp, so computeGradients fails on a loss with a "
    "branch.",
    Evidence("Java on the same loss with select", _by_select),
)


@dataclass(frozen=True)
class _Class:
    name: str
    #: The arguments of the longest constructor, apart from the name.
    main: _Args
    #: What other valid cases change in ``main``.
    variants: Mapping[str, _Args] = field(default_factory=dict)
    #: Likewise for the values that the constructor refuses.
    refuses: Sequence[_Args] = ()
    #: What its cases need in order to be repeatable.
    running: _Args = field(default_factory=dict)
    #: If Java miscounts: the steps that it takes to have gone before step ``t``.
    miscounts: Callable[[int], int] | None = None
    steps: int = LONG
    halves: tuple[str, ...] = HALVES
    #: The arguments of constructors between the shortest and the longest.
    constructors: Mapping[str, _Args] = field(default_factory=dict)
    magnitudes: Callable[[Case, Trace], Arrays] | None = None

    def counts(self, steps: int, args: _Args) -> Arrays:
        """The feed that puts `impl` at Java's step count."""
        if self.miscounts is None:
            return {}
        counts = [self.miscounts(t) for t in range(1, steps + 1)]
        return {"iterations": np.array(counts, np.int64) + args.get("$earlier_calls", 0)}

    def config(
        self, label: str, args: _Args, steps: int, finite: bool = True, fed: bool = True
    ) -> Config:
        """If ``fed``, the learning rate changes at each step."""

        def build(dtype: str, random: Random) -> Case:
            feeds = {"grad": inputs.gradients(random, steps, (41,), dtype)}
            if fed and "learning_rate" in args:
                rates = inputs.rates(random, steps, args["learning_rate"])
                feeds["learning_rate"] = rates.astype("float32")
            if not finite:
                inputs.spoil(feeds["grad"])
            feeds |= self.counts(steps, args)
            start = {"var": inputs.weights(random, (41,), dtype)}
            given = {**self.running, **args}
            return Case(
                f"tfjava.{self.name}", "tfjava.optimizer", dtype, steps, given, start, feeds
            )

        return Config(label, build)

    def defect(self, label: str, args: _Args, known: Known) -> Config:
        """A case in which `impl` keeps its own count."""
        return replace(replace(self, miscounts=None).config(label, args, SHORT), known=known)


_ADAM = dict(learning_rate=0.01, beta_one=0.8, beta_two=0.99, epsilon=1e-3)
_SMALL_BETAS = {"betas below a half": dict(beta_one=0.3, beta_two=0.4)}


def _ftrl_magnitudes(case: Case, trace: Trace) -> Arrays:
    w, n = trace.values["var"], trace.values["gradient_accumulator"]
    rates = case.feeds.get(
        "learning_rate", np.full(case.steps, case.args.get("learning_rate", 0.001))
    )
    power = case.args.get("learning_rate_power", -0.5)
    return {"linear_accumulator": ftrl_magnitudes(w, n, rates, power)}


_CLASSES = {
    kind.name: kind
    for kind in (
        _Class("GradientDescent", dict(learning_rate=0.05)),
        _Class(
            "Momentum",
            dict(learning_rate=0.05, momentum=0.9, use_nesterov=False),
            {"nesterov": {"use_nesterov": True}},
            constructors={"no use_nesterov": dict(learning_rate=0.05, momentum=0.9)},
        ),
        _Class("AdaDelta", dict(learning_rate=0.5, rho=0.9, epsilon=1e-3)),
        _Class(
            "AdaGrad",
            dict(learning_rate=0.05, initial_accumulator_value=1e-4),
            refuses=[{"initial_accumulator_value": -1.0}],
        ),
        _Class(
            "AdaGradDA",
            dict(
                learning_rate=0.05,
                initial_accumulator_value=1e-4,
                l1_strength=1e-4,
                l2_strength=0.1,
            ),
            refuses=[
                {"initial_accumulator_value": 0.0},
                {"l1_strength": -1.0},
                {"l2_strength": -1.0},
            ],
            running=_IN_ORDER,
            miscounts=lambda t: 2 * (t - 1),
            halves=(),
        ),
        _Class("Adam", _ADAM, _SMALL_BETAS, running=_IN_ORDER),
        _Class("Adamax", _ADAM, _SMALL_BETAS, running=_IN_ORDER, halves=("float16",)),
        # Its count stands still, so a longer run would show nothing more.
        _Class(
            "Nadam",
            _ADAM,
            {
                **_SMALL_BETAS,
                **{f"as step {t}": {"$earlier_calls": t - 1} for t in (2, 7, 100, 300)},
            },
            miscounts=lambda t: 0,
            steps=MEDIUM,
        ),
        _Class(
            "Ftrl",
            dict(
                learning_rate=0.1,
                learning_rate_power=-0.3,
                initial_accumulator_value=0.2,
                l1_strength=1e-3,
                l2_strength=0.02,
                l2_shrinkage_regularization_strength=0.05,
            ),
            {"a strong l2": {"l2_strength": 4.0}},
            magnitudes=_ftrl_magnitudes,
            refuses=[
                {"learning_rate_power": 0.5},
                {"initial_accumulator_value": -1.0},
                {"l1_strength": -1.0},
                {"l2_strength": -1.0},
                {"l2_shrinkage_regularization_strength": -1.0},
            ],
        ),
        _Class(
            "RMSProp",
            dict(learning_rate=0.01, decay=0.8, momentum=0.5, epsilon=1e-3, centered=False),
            {"centered": {"centered": True}},
        ),
    )
}

#: For each class with a defect: the name of the case that shows it, its arguments, and the defect.
_DEFECTS = {
    "AdaDelta": ("with a name", dict(name="mine", learning_rate=0.5), _OTHER_EPSILON),
    "AdaGradDA": ("at its own step count", _CLASSES["AdaGradDA"].main, _COUNTS_TWICE),
    "Adam": ("the powers advance first", _ADAM | _COUNTERS_FIRST, _POWERS_RACE),
    "Adamax": ("the power advances first", _ADAM | _COUNTERS_FIRST, _POWERS_RACE),
    "Nadam": ("at its own step count", _ADAM, _NEVER_COUNTS),
}


def _optimizer(kind: _Class) -> Op:
    configs = [kind.config("main", kind.main, kind.steps), kind.config("defaults", {}, kind.steps)]
    for label, changes in kind.variants.items():
        # Each earlier call adds to the graph, and the count stands still from then on.
        steps = 3 if "$earlier_calls" in changes else MEDIUM
        configs.append(kind.config(label, {**kind.main, **changes}, steps))
    configs.append(kind.config("a constant rate", kind.main, SHORT, fed=False))
    configs.append(kind.config("NaN and Inf", kind.main, SHORT, finite=False))
    configs += [kind.config(label, args, SHORT) for label, args in kind.constructors.items()]
    if kind.name in _DEFECTS:
        configs.append(kind.defect(*_DEFECTS[kind.name]))
    for changes in kind.refuses:
        ((name, value),) = changes.items()
        config = kind.config(f"{name}={value}", {**kind.main, **changes}, 1)
        configs.append(replace(config, refused=name))
    for label, change in (("shape", inputs.cut_short), ("dtype", inputs.other_dtype)):
        edit = changed("feeds", "grad", change)
        configs.append(edited(kind.config("", {}, 1), f"gradient {label}", f"has {label}", edit))
    family = family_of(f"tfjava.{kind.name}")
    return Op(
        f"tfjava.{kind.name}",
        "optimizer",
        family,
        "java",
        configs,
        magnitudes=kind.magnitudes,
        halves=kind.halves,
    )


def _minimize() -> Op:
    op, steps = "tfjava.Optimizer.minimize", 40

    def config(label: str, kind: _Class, args: _Args) -> Config:
        def build(dtype: str, random: Random) -> Case:
            weights, feeds = inputs.network_data(random, steps, dtype)
            start = dict(zip(("first", "second"), weights.values(), strict=True))
            given = {"$class": kind.name, "$loss": tfjava_losses.NETWORK, **kind.running, **args}
            feeds |= kind.counts(steps, args)
            return Case(op, "tfjava.minimize", dtype, steps, given, start, feeds)

        # Rounding feeds back through the gradients and grows, so it runs in float64 only.
        return Config(label, build, dtypes=["float64"])

    configs = [config(kind.name, kind, kind.main) for kind in _CLASSES.values()]
    configs += [in_form(x, "initialized again") for x in configs if x.name in ("Adam", "Nadam")]
    momentum = _CLASSES["Momentum"]
    named = {"name": "mine", **momentum.main, "$op_name": "train"}
    configs.append(
        config(
            "a variable with no gradient",
            momentum,
            {**momentum.main, "$loss": tfjava_losses.HALF_FROZEN},
        )
    )
    configs.append(config("with names of the caller's", momentum, named))
    return Op(op, "training", "Minimize", "java", configs)


def _compute_gradients() -> Op:
    op = "tfjava.Optimizer.compute_gradients"

    def config(label: str, loss: Any, known: Known | None = None) -> Config:
        def build(dtype: str, random: Random) -> Case:
            feeds = tfjava_losses.values(random, dtype)
            start = {name: np.zeros_like(x[0]) for name, x in feeds.items()}
            return Case(
                op, "tfjava.gradients", dtype, len(feeds["w"]), {"$loss": loss}, start, feeds
            )

        return Config(label, build, known=known)

    configs = [config(label, loss) for label, loss in tfjava_losses.LOSSES.items()]
    configs.append(config("through if_op", tfjava_losses.BRANCH, _NO_BRANCH_GRADIENT))
    return Op(op, "training", "Gradients", "java", configs)


OPS = [_optimizer(kind) for kind in _CLASSES.values()]
TRAINING_OPS = [_compute_gradients(), _minimize()]
