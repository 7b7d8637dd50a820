"""The algorithms that several ops share. An op with one of its own makes it in its record."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, eq=False)
class Algorithm:
    """Ops with the same algorithm are **twins**: they are compared, and timed side by side."""

    name: str
    #: Its row in the report's matrix.
    family: str
    #: The name of the common form that it has, if it can be ported: see `impl.porting.forms`.
    form: str = ""
    #: False if an element's update depends on the rest of its tensor.
    elementwise: bool = True
    #: Whether each step works the weights out anew from the slots.
    weights_from_slots: bool = False
    #: For one that runs no rule of the engine. A semicolon and two spaces separate its formulas.
    equation: str = ""
    #: What most of its ops do, on each topic on which some op's `Traits.conventions` departs.
    conventions: Mapping[str, str] = field(default_factory=dict)


# Optimizers.
SGD = Algorithm("SGD", "SGD", form="SGD")
MOMENTUM = Algorithm("Momentum", "SGD", form="SGD")
ADAGRAD = Algorithm("Adagrad", "Adagrad", form="Adagrad")
ADADELTA = Algorithm("Adadelta", "Adadelta", form="Adadelta")
RMSPROP = Algorithm("RMSprop", "RMSprop", form="RMSprop")
ADAM = Algorithm("Adam", "Adam", form="Adam")
ADAMW = Algorithm("AdamW", "Adam", form="Adam")
SCHEDULE_FREE = Algorithm(
    "ScheduleFreeAdamW", "Adam", conventions={"average": "weighs all steps alike in its average"}
)
RADAM = Algorithm("RAdam", "Adam")
ADAMAX = Algorithm("Adamax", "Adamax", form="Adamax")
NADAM = Algorithm("Nadam", "Nadam", form="Nadam")
FTRL = Algorithm("FTRL", "FTRL", weights_from_slots=True)
PROXIMAL_DESCENT = Algorithm("ProximalGradientDescent", "Proximal")
PROXIMAL_ADAGRAD = Algorithm("ProximalAdagrad", "Proximal")
DUAL_AVERAGING = Algorithm("AdagradDA", "Proximal", weights_from_slots=True)
LION = Algorithm("Lion", "Sign")
RPROP = Algorithm(
    "Rprop",
    "Sign",
    conventions={
        "first size": "takes its first step size from the learning rate that it is built with"
    },
)
ADAFACTOR = Algorithm(
    "Adafactor",
    "Adafactor",
    elementwise=False,
    conventions={"factoring": "factors the last two axes of every matrix"},
)
MUON = Algorithm("Muon", "Muon", elementwise=False)
LAMB = Algorithm("Lamb", "Lamb", elementwise=False)
LBFGS = Algorithm(
    "L-BFGS",
    "L-BFGS",
    elementwise=False,
    equation="w ← w − lr·H·g;  H = the inverse Hessian that the last pairs (Δw, Δg) imply",
    conventions={"line search": "ends a line search when max_eval is used up"},
)

# Schedulers.
_FROM_0 = {"first step": "counts its steps from 0"}
_PIECES = "lr(t) = vₖ, once k boundaries are passed;  vₖ = lr₀·γᵏ, if it has a factor γ"
STEP = Algorithm("Step", "Piecewise", form="Step", equation=_PIECES)
MULTI_STEP = Algorithm("Multi-step", "Piecewise", form="Multi-step", equation=_PIECES)
CONSTANT = Algorithm("Constant", "Piecewise", equation=_PIECES)
FIXED = Algorithm("Fixed", "Piecewise", form="Fixed", equation="lr(t) = lr₀")
EXPONENTIAL = Algorithm(
    "Exponential",
    "Exponential",
    form="Exponential",
    equation="lr(t) = lr₀·γ^x;  x = t/T, or ⌊t/T⌋ for a staircase",
)
NATURAL_EXPONENTIAL = Algorithm(
    "Natural exponential",
    "Exponential",
    form="Natural exponential",
    equation="lr(t) = lr₀·exp(−γ·x);  x = t/T, or ⌊t/T⌋ for a staircase",
)
INVERSE_TIME = Algorithm("Inverse time", "Inverse time", equation="lr(t) = lr₀ / (1 + γ·t/T)")
NOAM = Algorithm(
    "Noam", "Inverse time", equation="lr(t) = lr₀·min(t^−0.5, t·W^−1.5) / √d", conventions=_FROM_0
)
POLYNOMIAL = Algorithm(
    "Polynomial",
    "Polynomial",
    form="Polynomial",
    equation="lr(t) = end + (lr₀ − end)·(1 − min(t/T, 1))^p",
)
LINEAR = Algorithm(
    "Linear", "Polynomial", equation="lr(t) = lr₀·(start + (end − start)·min(t/T, 1))"
)
LINE = Algorithm(
    "Line", "Polynomial", form="Polynomial", equation="lr(t) = lr₀ + (end − lr₀)·min(t/T, 1)"
)
WARMUP_TO_FIXED = Algorithm(
    "Warm-up to a fixed rate",
    "Polynomial",
    form="Fixed",
    equation="lr(t) = start + (lr₀ − start)·min(t/W, 1)",
)
WARMUP = Algorithm(
    "Warm-up",
    "Polynomial",
    equation="lr(t) = start + (end − start)·t/W, while t < W;  "
    "lr(t) = the given learning rate, after that",
    conventions=_FROM_0,
)
COSINE = Algorithm(
    "Cosine",
    "Cosine",
    form="Cosine",
    equation="lr(t) = floor + (lr₀ − floor)·(1 + cos(π·t/T)) / 2",
)
LINEAR_COSINE = Algorithm(
    "Linear cosine",
    "Cosine",
    equation="lr(t) = lr₀·((α + 1 − x)·(1 + cos(2π·periods·x)) / 2 + β);  x = min(t/T, 1)",
)
RESTARTS = Algorithm(
    "Restarts",
    "Restarts",
    equation="lr(t) = floor + (peak − floor)·(1 + cos(π·s/Tᵢ)) / 2;  "
    "s = the steps since restart i;  Tᵢ = T₀·mⁱ",
)
_PHASES = "lr(t) = from + (to − from)·x;  x = a line or a cosine from 0 to 1, in each phase"
CYCLIC = Algorithm("Cyclic", "Cycles", equation=_PHASES)
ONE_CYCLE = Algorithm(
    "One cycle",
    "Cycles",
    equation=_PHASES,
    conventions={
        "end": "ends at its first learning rate over final_div_factor",
        "timing": "reaches its last learning rate at step total_steps − 1, and ends one step later",
        "shape": "has two phases, which are cosines by default",
    },
)
PLATEAU = Algorithm(
    "Plateau",
    "Plateau",
    equation="lr ← max(lr·factor, min_lr), once the metric has not improved for long enough",
    conventions={
        "patience": "cuts the learning rate after patience + 1 epochs with no improvement",
        "threshold": "has a threshold that is relative by default",
    },
)
FUNCTION = Algorithm("Your function", "Your function", equation="lr(t) = lr₀·f(t)")
MULTIPLICATIVE = Algorithm("Multiplicative", "Your function", equation="lr(t) = lr(t − 1)·f(t)")

# Control flow.
TWO_WAY_BRANCH = Algorithm("Two-way branch", "Two-way branch")
FIRST_TRUE_CASE = Algorithm("First true case", "First true case")
INDEXED_BRANCH = Algorithm("Indexed branch", "Indexed branch")
BRANCHES = (TWO_WAY_BRANCH, FIRST_TRUE_CASE, INDEXED_BRANCH)
WHILE_LOOP = Algorithm("While loop", "While loop")
SCAN = Algorithm("Scan", "Scan")
FOLD = Algorithm("Fold", "Scan")
ASSOCIATIVE_SCAN = Algorithm("Associative scan", "Associative scan")
MAP = Algorithm("Map", "Map")
