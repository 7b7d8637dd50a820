"""One form for the update of the usual optimizers, and each dialect's, described against it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

#: Stands in for a rate of 0 where a slot is divided by the rate. float32 holds it exactly.
TINY_RATE = 2.0**-64


class NoFormError(ValueError):
    """The common form cannot say what this optimizer does."""


@dataclass(frozen=True)
class Form:
    """Each default leaves its part out. ``beta2`` is whatever the squares' average decays by."""

    family: str
    lr: float = 0.0
    lr_decay: float = 0.0
    beta1: float = 0.0
    beta2: float = 1.0
    epsilon: float = 0.0
    momentum: float = 0.0
    momentum_decay: float = 1.0
    dampening: float = 0.0
    nesterov: bool = False
    centered: bool = False
    amsgrad: bool = False
    #: Where the squares' slot starts.
    start: float = 0.0
    maximize: bool = False
    decay: float = 0.0
    decoupled: bool = False
    clipvalue: float = 0.0
    clipnorm: float = 0.0
    global_clipnorm: float = 0.0
    #: One of `EPSILON_AT`.
    epsilon_at: str = "outside"
    #: Whether the velocity sums steps, and not gradients; and its sign against the gradient's.
    rate_inside: bool = False
    sign: int = 1


EPSILON_AT = {
    "outside": "adds epsilon after the square root",
    "inside": "adds epsilon under the square root",
    "uncorrected": "adds epsilon before the bias correction, so it weighs more in the first steps",
    "divisor": "adds epsilon to the infinity norm when it divides",
    "gradient": "adds epsilon to |g| inside the maximum",
    "norm": "adds epsilon to the decayed norm, where it adds up",
}


@dataclass(frozen=True)
class Kind:
    """One optimizer of one dialect."""

    op: str
    #: Its own names for the form's fields, and for the slots.
    arguments: Mapping[str, str]
    slots: Mapping[str, str]
    #: The fields that it has no argument for, where they are not the form's defaults.
    fixed: Mapping[str, Any] = field(default_factory=dict)

    @property
    def dialect(self) -> str:
        return self.op.partition(".")[0]

    @property
    def plain(self) -> Form:
        return Form(**self.fixed)

    def read(self, settings: Mapping[str, Any]) -> Form:
        for name, (neutral, what) in _BEYOND.items():
            if (settings.get(name) or neutral) != neutral:
                raise NoFormError(f"{name} {what}, which the other frameworks' optimizers do not")
        flat = {**settings, **{f"betas[{i}]": x for i, x in enumerate(settings.get("betas", ()))}}
        given = {key: flat.get(name) or 0 for key, name in self.arguments.items()}
        typed = {key: type(getattr(self.plain, key))(x) for key, x in given.items()}
        return Form(**self.fixed, **typed)


_BEYOND = {
    "use_ema": (False, "averages the weights"),
    "gradient_accumulation_steps": (None, "puts gradients by for a later step"),
    "loss_scale_factor": (None, "unscales the gradients of a scaled loss"),
    "rescale_grad": (1, "scales the gradient"),
    "apply_decay_param_fun": (None, "picks parameters by name"),
}


def _names(text: str) -> dict[str, str]:
    return {word.partition("=")[0]: word.rpartition("=")[2] for word in text.split()}


def _dialect(module: str, shared: str, fixed: Mapping[str, Any], *rows: Any) -> list[Kind]:
    """A row has the class, its family, its arguments, its slots, and what else is fixed."""
    return [
        Kind(
            f"{module}.{name}",
            _names(f"{shared} {arguments}"),
            _names(slots),
            {"family": family, **fixed, **own},
        )
        for name, family, arguments, slots, own in rows
    ]


_INSIDE = {"epsilon_at": "inside", "rate_inside": True}
_BETAS = "beta1=betas[0] beta2=betas[1] epsilon=eps"
_EXP_AVG = "first=exp_avg second=exp_avg_sq top=max_exp_avg_sq"
_DECOUPLES = "decoupled=decoupled_weight_decay"
_TORCH = _dialect(
    "torch.optim",
    "lr decay=weight_decay maximize",
    {},
    ("SGD", "SGD", "momentum dampening nesterov", "velocity=momentum_buffer", {}),
    ("AdamW", "Adam", f"{_BETAS} amsgrad", _EXP_AVG, {"decoupled": True}),
    ("Adam", "Adam", f"{_BETAS} amsgrad {_DECOUPLES}", _EXP_AVG, {}),
    (
        "Adagrad",
        "Adagrad",
        "lr_decay start=initial_accumulator_value epsilon=eps",
        "second=sum",
        {},
    ),
    (
        "RMSprop",
        "RMSprop",
        "beta2=alpha epsilon=eps momentum centered",
        "second=square_avg velocity=momentum_buffer first=grad_avg",
        {},
    ),
    ("Adadelta", "Adadelta", "beta2=rho epsilon=eps", "second=square_avg updates=acc_delta", {}),
    ("Adamax", "Adamax", _BETAS, "first=exp_avg second=exp_inf", {"epsilon_at": "gradient"}),
    ("NAdam", "Nadam", f"{_BETAS} momentum_decay {_DECOUPLES}", _EXP_AVG, {}),
)

_BETAS = "beta1=beta_1 beta2=beta_2 epsilon"
_MOMENTS, _HAT = "first=momentum second=velocity top=velocity_hat", {"epsilon_at": "uncorrected"}
_KERAS = _dialect(
    "keras.optimizers",
    "lr=learning_rate decay=weight_decay clipvalue clipnorm global_clipnorm",
    {"decoupled": True},
    ("SGD", "SGD", "momentum nesterov", "velocity=momentum", {"rate_inside": True, "sign": -1}),
    ("AdamW", "Adam", f"{_BETAS} amsgrad", _MOMENTS, _HAT),
    ("Adam", "Adam", f"{_BETAS} amsgrad", _MOMENTS, _HAT),
    (
        "Adagrad",
        "Adagrad",
        "start=initial_accumulator_value epsilon",
        "second=accumulator",
        _INSIDE,
    ),
    (
        "RMSprop",
        "RMSprop",
        "beta2=rho epsilon momentum centered",
        "second=velocity velocity=momentum first=average_gradient",
        _INSIDE,
    ),
    (
        "Adadelta",
        "Adadelta",
        "beta2=rho epsilon",
        "second=accumulated_grad updates=accumulated_delta_var",
        {},
    ),
    ("Adamax", "Adamax", _BETAS, "first=momentum second=norm", {"epsilon_at": "divisor"}),
    ("Nadam", "Nadam", _BETAS, _MOMENTS, {}),
)

_BETAS, _MOMENTS = "beta1 beta2 epsilon", "first=moment1 second=moment2 top=moment2_max"
_PADDLE = _dialect(
    "paddle.optimizer",
    # The three clips are the objects that it takes as ``grad_clip``.
    "lr=learning_rate decay=weight_decay clipvalue clipnorm global_clipnorm",
    {},
    ("SGD", "SGD", "", "", {}),
    ("Momentum", "SGD", "momentum nesterov=use_nesterov", "velocity", {}),
    ("AdamW", "Adam", f"{_BETAS} amsgrad", _MOMENTS, {"decoupled": True}),
    ("Adam", "Adam", f"{_BETAS} amsgrad", _MOMENTS, {}),
    ("Adagrad", "Adagrad", "start=initial_accumulator_value epsilon", "second=moment", {}),
    (
        "RMSProp",
        "RMSprop",
        "beta2=rho epsilon momentum centered",
        "second=mean_square velocity=momentum first=mean_grad",
        _INSIDE,
    ),
    (
        "Adadelta",
        "Adadelta",
        "beta2=rho epsilon",
        "second=_avg_squared_grad updates=_avg_squared_update",
        {},
    ),
    ("Adamax", "Adamax", _BETAS, "first=moment second=inf_norm", {"epsilon_at": "norm"}),
    ("NAdam", "Nadam", f"{_BETAS} momentum_decay", _MOMENTS, {}),
)

_TF = _dialect(
    "tf.train",
    "lr=learning_rate",
    {},
    ("GradientDescentOptimizer", "SGD", "", "", {}),
    ("MomentumOptimizer", "SGD", "momentum nesterov=use_nesterov", "velocity=momentum", {}),
    ("AdamOptimizer", "Adam", _BETAS, "first=m second=v", _HAT),
    ("AdagradOptimizer", "Adagrad", "start=initial_accumulator_value", "second=accumulator", {}),
    (
        "RMSPropOptimizer",
        "RMSprop",
        "beta2=decay epsilon momentum centered",
        "second=rms velocity=momentum first=mg",
        _INSIDE | {"start": 1.0},
    ),
    ("AdadeltaOptimizer", "Adadelta", "beta2=rho epsilon", "second=accum updates=accum_update", {}),
)

KINDS = {kind.op: kind for kind in (*_TORCH, *_KERAS, *_PADDLE, *_TF)}


def kind_of(op: str) -> Kind:
    if op not in KINDS:
        families = ", ".join(dict.fromkeys(kind.plain.family for kind in KINDS.values()))
        raise NoFormError(
            f"{op} is not one of the optimizers that torch, Keras, Paddle and tf.train share: "
            f"{families}"
        )
    return KINDS[op]


class Carried(NamedTuple):
    """How a target with epsilon elsewhere can keep the source's in its squares' slot."""

    #: The target's own.
    epsilon: float
    #: Between steps the target's slot is this much above the source's, so each step adds ``gain``.
    offset: float = 0.0
    gain: float = 0.0


def _infinity_norm(at: str, epsilon: float, beta2: float) -> tuple[float, float, float]:
    """Adamax divides by d ← max(β₂·d + a, |g| + b), and keeps d − c. This gives a, b and c."""
    divisor = (1 - beta2) * epsilon, epsilon, epsilon
    return {"divisor": divisor, "gradient": (0, epsilon, 0), "norm": (epsilon, 0, 0)}[at]


def carried(source: Form, at: str) -> Carried:
    """For a target that has its epsilon ``at`` that place."""
    under_the_root = (source.epsilon_at, at) == ("inside", "outside")
    if (
        not source.epsilon
        or source.epsilon_at == at
        or not (under_the_root or at in ("divisor", "gradient"))
    ):
        return Carried(source.epsilon)
    if not source.beta2:
        raise NoFormError("the squares' slot decays to 0 at once, so it cannot carry epsilon")
    if under_the_root:
        return Carried(
            0.0, source.epsilon / source.beta2, source.epsilon * (1 - source.beta2) / source.beta2
        )
    creep, floor, below = _infinity_norm(source.epsilon_at, source.epsilon, source.beta2)
    its_creep, _, its_below = _infinity_norm(at, floor, source.beta2)
    gain = (creep - its_creep) / source.beta2
    return Carried(floor, below - its_below + gain, gain)
