"""One form for the update of the usual optimizers, and each dialect's, described against it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from impl.optimizer.base import Optimizer
from impl.paddle.clip import ClipGradByGlobalNorm, ClipGradByNorm, ClipGradByValue
from impl.paddle.regularizer import L2Decay, WeightDecayRegularizer
from impl.records import Decay, Epsilon, Record, Role, declared

#: Replaces a learning rate of 0 where a slot is divided by it. float32 holds it exactly.
TINY_RATE = 2.0**-64
#: The relative tolerance of an update or a learning rate. It is 512 ε of float32, because the
#: dialects round their hyperparameters to float32 at different places.
TOLERANCE = 512 * 2.0**-23


class NoFormError(ValueError):
    """The common form cannot say what this optimizer does."""


@dataclass(frozen=True)
class Form:
    """An optimizer's settings in the common form. Each default turns its feature off.

    ``beta2`` is the decay rate of the second moment, whatever the dialect calls it.
    """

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
    #: The initial value of the second moment.
    start: float = 0.0
    maximize: bool = False
    decay: float = 0.0
    decoupled: bool = False
    clipvalue: float = 0.0
    clipnorm: float = 0.0
    global_clipnorm: float = 0.0
    #: What the global clip adds to the norm before it divides.
    clip_epsilon: float = 0.0
    epsilon_at: Epsilon = Epsilon.OUTSIDE_THE_ROOT
    #: Whether the velocity sums steps, and not gradients; and its sign against the gradient's.
    rate_inside: bool = False
    sign: int = 1

    @property
    def reads_step_count(self) -> bool:
        """Whether the update depends on how many steps came before it."""
        corrects_bias = self.family in ("Adam", "Adamax", "Nadam")
        return corrects_bias or bool(self.lr_decay) or bool(self.dampening and self.momentum)


#: The field of the form that takes the argument with each role.
_FIELDS = {
    Role.RATE: "lr",
    Role.WEIGHT_DECAY: "decay",
    Role.MAXIMIZE: "maximize",
    Role.CLIPVALUE: "clipvalue",
    Role.CLIPNORM: "clipnorm",
    Role.GLOBAL_CLIPNORM: "global_clipnorm",
    Role.RATE_DECAY: "lr_decay",
    Role.INITIAL_ACCUMULATOR: "start",
    Role.BETA1: "beta1",
    Role.BETA2: "beta2",
    Role.RHO: "beta2",
    Role.EPSILON: "epsilon",
    Role.MOMENTUM: "momentum",
    Role.MOMENTUM_DECAY: "momentum_decay",
    Role.DAMPENING: "dampening",
    Role.NESTEROV: "nesterov",
    Role.CENTERED: "centered",
    Role.AMSGRAD: "amsgrad",
    Role.DECOUPLED: "decoupled",
}
CLIPS = ("clipvalue", "clipnorm", "global_clipnorm")

#: The effects of arguments that the common form cannot express.
_BEYOND_THE_FORM = {
    Role.EMA: "averages the weights",
    Role.ACCUMULATION: "accumulates gradients over several steps",
    Role.LOSS_SCALE: "unscales the gradients of a scaled loss",
    Role.GRADIENT_SCALE: "scales the gradient",
    Role.DECAY_FILTER: "selects parameters by name",
    Role.ROOT_EPSILON: "adds a second epsilon inside the square root",
    Role.BIAS_CORRECTION: "applies a bias correction to RMSprop's averages",
}


@dataclass(frozen=True)
class Portable:
    """An optimizer's record, in the terms of the common form."""

    record: Record

    def __post_init__(self) -> None:
        if not is_portable(self.record):
            forms = dict.fromkeys(each.record.algorithm.form for each in portable_optimizers())
            raise NoFormError(
                f"{self.record.op} is not one of the optimizers that torch, Keras, Paddle and "
                f"tf.train share: {', '.join(forms)}"
            )

    @property
    def op(self) -> str:
        return self.record.op

    @property
    def dialect(self) -> str:
        return self.record.dialect.name

    @cached_property
    def arguments(self) -> dict[str, str]:
        """Its own names for the form's fields. A clipping object stands for any of the clips."""
        found = {_FIELDS[role]: name for name, role in self.record.roles.items() if role in _FIELDS}
        if self.record.argument(Role.CLIP):
            found |= {clip: clip for clip in CLIPS}
        return found

    @property
    def slots(self) -> dict[str, str]:
        """Its own names for the slots."""
        return {slot.value: name for name, slot in self.record.slots.items()}

    @property
    def plain(self) -> Form:
        """Its form where no argument says otherwise."""
        traits = self.record.traits
        return Form(
            family=self.record.algorithm.form,
            decoupled=self.record.decay({}) is Decay.DECOUPLED,
            epsilon_at=traits.epsilon,
            rate_inside=traits.rate_inside_velocity,
            sign=traits.velocity_sign,
            start=traits.second_moment_start,
            momentum_decay=traits.momentum_decay,
        )

    def read(self, settings: Mapping[str, object]) -> Form:
        values = self.record.by_role(settings)
        for role, effect in _BEYOND_THE_FORM.items():
            neutral = 1 if role is Role.GRADIENT_SCALE else None
            if (values.get(role) or neutral) != neutral:
                raise NoFormError(
                    f"{self.record.argument(role)} {effect}, which the other frameworks' "
                    "optimizers do not"
                )
        values |= _in_numbers(values.get(Role.WEIGHT_DECAY), values.get(Role.CLIP))
        plain, fields = self.plain, {}
        if values.get(Role.NESTEROV) and plain.family != "SGD":
            raise NoFormError(f"the other frameworks' {plain.family} has no such Nesterov momentum")
        if values.get(Role.RATE, 0) is None:
            raise NoFormError(f"it needs a value for {self.record.argument(Role.RATE)}")
        if not values.get(Role.EPSILON_INSIDE, True):
            plain = replace(plain, epsilon_at=Epsilon.OUTSIDE_THE_ROOT)
        for role, value in values.items():
            if role in _FIELDS:
                kind = type(getattr(plain, _FIELDS[role]))
                fields[_FIELDS[role]] = kind(value or 0)
        form = replace(plain, **fields)
        # Without momentum the flag has no effect, and torch refuses it.
        return form if form.momentum else replace(form, nesterov=False)


def _in_numbers(decay: object, clip: object) -> dict[Role, object]:
    """Numbers for the objects that Paddle takes."""
    values: dict[Role, object] = {}
    if isinstance(decay, L2Decay):
        values[Role.WEIGHT_DECAY] = decay._coeff
    elif isinstance(decay, WeightDecayRegularizer):
        raise NoFormError(f"the other frameworks' optimizers have no {type(decay).__name__}")
    if isinstance(clip, ClipGradByValue):
        values[Role.CLIPVALUE] = clip.max
    elif isinstance(clip, ClipGradByNorm):
        values[Role.CLIPNORM] = clip.clip_norm
    elif isinstance(clip, ClipGradByGlobalNorm):
        values[Role.GLOBAL_CLIPNORM] = clip.clip_norm
    return values


def is_optimizer(kind: object) -> bool:
    """Whether it is the class of an optimizer that owns its slots."""
    return isinstance(kind, type) and issubclass(kind, Optimizer)


def is_portable(record: Record) -> bool:
    return record.dialect.portable and bool(record.algorithm.form)


def portable_optimizers() -> list[Portable]:
    return [
        Portable(record)
        for record in declared()
        if is_portable(record) and is_optimizer(record.target)
    ]


class Carried(NamedTuple):
    """How a target that adds epsilon elsewhere can keep the source's in its second moment."""

    #: The target's own.
    epsilon: float
    #: Between steps the target's slot is this much above the source's, so each step adds ``gain``.
    offset: float = 0.0
    gain: float = 0.0


def _infinity_norm(at: Epsilon, epsilon: float, beta2: float) -> tuple[float, float, float]:
    """Adamax divides by d ← max(β₂·d + a, |g| + b), and keeps d − c. This gives a, b and c."""
    if at is Epsilon.IN_THE_DIVISOR:
        return (1 - beta2) * epsilon, epsilon, epsilon
    if at is Epsilon.IN_THE_GRADIENT:
        return 0, epsilon, 0
    return epsilon, 0, 0


def carried(source: Form, at: Epsilon) -> Carried:
    """For a target that has its epsilon ``at`` that place."""
    under_the_root = (source.epsilon_at, at) == (Epsilon.INSIDE_THE_ROOT, Epsilon.OUTSIDE_THE_ROOT)
    can_carry = under_the_root or at in (Epsilon.IN_THE_DIVISOR, Epsilon.IN_THE_GRADIENT)
    if not source.epsilon or source.epsilon_at is at or not can_carry:
        return Carried(source.epsilon)
    if not source.beta2:
        raise NoFormError(
            "the second moment has a decay rate of 0, so the target cannot keep the source's "
            "epsilon in it"
        )
    if under_the_root:
        return Carried(
            0.0, source.epsilon / source.beta2, source.epsilon * (1 - source.beta2) / source.beta2
        )
    creep, floor, below = _infinity_norm(source.epsilon_at, source.epsilon, source.beta2)
    its_creep, _, its_below = _infinity_norm(at, floor, source.beta2)
    gain = (creep - its_creep) / source.beta2
    return Carried(floor, below - its_below + gain, gain)
