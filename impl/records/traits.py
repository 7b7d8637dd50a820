"""How one op departs from the others of its algorithm, and what it can be given."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum


class Epsilon(Enum):
    """Where epsilon goes. Each value completes a sentence that starts with the op's name."""

    OUTSIDE_THE_ROOT = "adds epsilon after the square root"
    INSIDE_THE_ROOT = "adds epsilon under the square root"
    BEFORE_THE_CORRECTION = (
        "adds epsilon before the bias correction, so it weighs more in the first steps"
    )
    # The three places in Adamax.
    IN_THE_DIVISOR = "adds epsilon to the infinity norm when it divides"
    IN_THE_GRADIENT = "adds epsilon to |g| inside the maximum"
    IN_THE_NORM = "adds epsilon to the decayed norm, where it adds up"
    # The two places of Adafactor's first epsilon.
    IN_THE_SQUARES = "adds its first epsilon to each squared gradient"
    AS_A_FLOOR = "keeps the root of the averaged squares at or above its first epsilon"


class Decay(Enum):
    """How weight decay is applied. Each value completes a sentence, as for `Epsilon`."""

    COUPLED = "adds weight decay to the gradient"
    DECOUPLED = "decouples weight decay, and so shrinks the weights themselves"


@dataclass(frozen=True, kw_only=True)
class Traits:
    epsilon: Epsilon = Epsilon.OUTSIDE_THE_ROOT
    #: None stands for what is usual in its dialect. `Record.decay` has the answer.
    decay: Decay | None = None
    #: Whether the velocity sums steps, and not gradients.
    rate_inside_velocity: bool = False
    #: The sign of the velocity against the gradient's.
    velocity_sign: int = 1
    #: Where the second moment starts, if no argument says so.
    second_moment_start: float = 0.0
    #: For Nadam, if no argument says so.
    momentum_decay: float = 1.0
    #: Whether Adafactor takes the RMS of the weights before their decay, and not after it.
    measures_before_decay: bool = False
    #: Whether Adafactor holds a given learning rate to 1 / √t.
    caps_rate: bool = True
    #: Whether Muon orthogonalises in bfloat16, and not in the parameter's dtype.
    orthogonalises_in_bfloat16: bool = False
    #: Whether Muon takes a matrix's rows for its inputs, and goes by shape alone, with no names.
    rows_are_inputs: bool = False

    #: Whether a piecewise schedule changes on the step after a boundary, and not at it.
    changes_after_boundary: bool = False
    #: Whether a cosine stays at its floor past its end, and does not rise again.
    stays_at_floor: bool = False
    #: Whether its length counts from step 0, and not from the end of its warm-up.
    length_includes_warmup: bool = False
    #: Whether it cuts the learning rate after ``patience`` bad epochs, and not after one more.
    cuts_at_patience: bool = False

    #: By topic, each other way in which it departs from its twins. A text completes a sentence
    #: that starts with the op's name, and may have a setting in braces.
    conventions: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Takes:
    """What an op can be given, at its default settings. Its dialect says if it has groups."""

    dense: bool = True
    sparse: bool = False
    #: Whether its parameters may be float16 and bfloat16, beside float32 and float64.
    half_precision: bool = True
    only_matrices: bool = False
    #: Whether it evaluates the loss itself, through a closure.
    closure: bool = False
    #: Whether each step must be given the value of the loss.
    loss: bool = False
    #: Whether it drives another optimizer.
    optimizer: bool = False
    #: Whether it is a scheduler that follows a metric, and not the step.
    metric: bool = False

    @property
    def needs(self) -> str:
        """What an optimizer cannot step without, beside a gradient."""
        if self.closure:
            return "a closure"
        if self.loss:
            return "the loss"
        return "another optimizer" if self.optimizer else ""
