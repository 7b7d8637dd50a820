"""fluid's schedulers. A learning rate is an array of shape [1], in ``dtype`` (float32)."""

from impl.paddle.fluid.dygraph.learning_rate_scheduler.base import LearningRateDecay
from impl.paddle.fluid.dygraph.learning_rate_scheduler.by_epoch import (
    LambdaDecay,
    MultiStepDecay,
    ReduceLROnPlateau,
    StepDecay,
)
from impl.paddle.fluid.dygraph.learning_rate_scheduler.by_step import (
    CosineDecay,
    ExponentialDecay,
    InverseTimeDecay,
    LinearLrWarmup,
    NaturalExpDecay,
    NoamDecay,
    PiecewiseDecay,
    PolynomialDecay,
)

__all__ = [
    "CosineDecay",
    "ExponentialDecay",
    "InverseTimeDecay",
    "LambdaDecay",
    "LearningRateDecay",
    "LinearLrWarmup",
    "MultiStepDecay",
    "NaturalExpDecay",
    "NoamDecay",
    "PiecewiseDecay",
    "PolynomialDecay",
    "ReduceLROnPlateau",
    "StepDecay",
]
