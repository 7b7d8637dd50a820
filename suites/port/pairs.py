"""The comparisons on the report's Differences page: each family's ops, against one of them."""

from collections.abc import Sequence

from reports.results import Rows
from suites import catalogue
from suites.catalogue.record import Op
from suites.check.spec import Settings, Spec
from suites.port.difference import between
from suites.progress import Track, silently

_MODULES = {
    "torch": ("torch.optim", "torch.optim.lr_scheduler"),
    "keras": ("keras.optimizers", "keras.optimizers.schedules", "keras.callbacks"),
    "paddle": ("paddle.optimizer", "paddle.optimizer.lr"),
    "fluid": ("paddle.fluid.dygraph",),
    "tf": ("tf.train", "tf.raw_ops"),
    "tfjava": ("tfjava",),
}
#: Settings at which a difference in the formulas shows.
_ADAM: Settings = dict(lr=0.1, epsilon=1e-4)
_STEPS: Settings = dict(lr=0.5, milestones=[3, 5], values=[0.5, 0.05, 0.005])

_GROUPS: list[tuple[str, str, Settings]] = [
    (
        "SGD",
        "torch:SGD keras:SGD paddle:Momentum tf:MomentumOptimizer tfjava:Momentum",
        dict(lr=0.1, momentum=0.9),
    ),
    ("Adam", "torch:Adam keras:Adam paddle:Adam tf:AdamOptimizer tfjava:Adam", _ADAM),
    ("AdamW", "torch:AdamW keras:AdamW paddle:AdamW", _ADAM | dict(weight_decay=0.1)),
    ("RAdam", "torch:RAdam paddle:RAdam", _ADAM),
    ("Adamax", "torch:Adamax keras:Adamax paddle:Adamax tfjava:Adamax", _ADAM),
    ("Nadam", "torch:NAdam keras:Nadam paddle:NAdam tfjava:Nadam", _ADAM),
    (
        "Adagrad",
        "torch:Adagrad keras:Adagrad paddle:Adagrad tf:AdagradOptimizer tfjava:AdaGrad",
        dict(lr=0.1),
    ),
    (
        "RMSprop",
        "torch:RMSprop keras:RMSprop paddle:RMSProp tf:RMSPropOptimizer tfjava:RMSProp",
        dict(lr=0.1, rho=0.9, epsilon=0.01),
    ),
    (
        "Adadelta",
        "torch:Adadelta keras:Adadelta paddle:Adadelta tf:AdadeltaOptimizer tfjava:AdaDelta",
        dict(lr=1.0, rho=0.9, epsilon=1e-6),
    ),
    ("FTRL", "keras:Ftrl tf:FtrlOptimizer tfjava:Ftrl", dict(lr=0.1)),
    ("AdagradDA", "tf:AdagradDAOptimizer tfjava:AdaGradDA", dict(lr=0.1)),
    ("ASGD", "torch:ASGD paddle:ASGD", dict(lr=0.1)),
    ("Rprop", "torch:Rprop paddle:Rprop", dict(lr=0.1)),
    ("Adafactor", "torch:Adafactor keras:Adafactor", dict(lr=0.1)),
    ("Muon", "torch:Muon keras:Muon", dict(lr=0.1)),
    ("Lamb", "keras:Lamb paddle:Lamb", _ADAM),
    ("L-BFGS", "torch:LBFGS paddle:LBFGS", {}),
    ("Step", "torch:StepLR paddle:StepDecay fluid:StepDecay", dict(lr=0.5, step_size=4)),
    (
        "Multi-step",
        "torch:MultiStepLR keras:PiecewiseConstantDecay paddle:MultiStepDecay "
        "tf:piecewise_constant",
        _STEPS,
    ),
    (
        "Exponential",
        "torch:ExponentialLR keras:ExponentialDecay paddle:ExponentialDecay tf:exponential_decay",
        dict(lr=0.5, gamma=0.9, decay_steps=1),
    ),
    (
        "Inverse time",
        "keras:InverseTimeDecay paddle:InverseTimeDecay tf:inverse_time_decay",
        dict(lr=0.5, gamma=0.5, decay_steps=1),
    ),
    (
        "Polynomial",
        "torch:PolynomialLR keras:PolynomialDecay paddle:PolynomialDecay tf:polynomial_decay",
        dict(lr=0.5, decay_steps=10, power=2.0),
    ),
    ("Linear", "torch:LinearLR paddle:LinearLR", dict(lr=0.5, total_steps=10)),
    (
        "Cosine",
        "torch:CosineAnnealingLR keras:CosineDecay paddle:CosineAnnealingDecay tf:cosine_decay",
        dict(lr=1.0, decay_steps=10),
    ),
    (
        "Restarts",
        "torch:CosineAnnealingWarmRestarts keras:CosineDecayRestarts "
        "paddle:CosineAnnealingWarmRestarts tf:cosine_decay_restarts",
        dict(lr=1.0, T_0=6),
    ),
    ("Cyclic", "torch:CyclicLR paddle:CyclicLR", dict(base_lr=0.1, max_lr=1.0, step_size_up=5)),
    ("One cycle", "torch:OneCycleLR paddle:OneCycleLR", dict(max_lr=1.0, total_steps=10)),
    (
        "Plateau",
        "torch:ReduceLROnPlateau keras:ReduceLROnPlateau paddle:ReduceOnPlateau",
        dict(lr=1.0, patience=2, factor=0.5),
    ),
    ("Your function", "torch:LambdaLR paddle:LambdaDecay", dict(lr=0.5)),
]


def _op(short: str) -> Op:
    dialect, _, name = short.partition(":")
    return next(
        catalogue.OPS[op]
        for module in _MODULES[dialect]
        if (op := f"{module}.{name}") in catalogue.OPS
    )


def differences(ops: Sequence[Op], track: Track = silently) -> Rows:
    """The table ``differences``, for the pairs that have one of these ops."""
    wanted = {op.id for op in ops}
    groups = ((title, [*map(_op, names.split())], settings) for title, names, settings in _GROUPS)
    pairs = [
        (title, a, b, settings)
        for title, (a, *others), settings in groups
        for b in others
        if wanted & {a.id, b.id}
    ]
    rows = []
    for title, a, b, settings in track(pairs, "Comparing"):
        specs = Spec(a, whole=True), Spec(b, whole=True)
        given = {name: x for name, x in settings.items() if any(spec.has(name) for spec in specs)}
        found = between(*specs, given)
        options = " ".join(f"--set {name}={str(x).replace(' ', '')}" for name, x in given.items())
        command = f"samestep diff {a.id} {b.id} {options}".strip()
        rows.append(
            dict(
                family=title,
                op=a.id,
                other=b.id,
                outcome=found.verdict,
                command=command,
                data=found.to_json(),
            )
        )
    return rows
