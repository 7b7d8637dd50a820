"""The optimizers of TensorFlow Java (``org.tensorflow.framework.optimizers``), in snake case."""

from impl.tf import Session
from impl.tfjava.ops import Ops
from impl.tfjava.optimizer import VARIABLE_V2, GradAndVar, Optimizer, Options
from impl.tfjava.optimizers import (
    AdaDelta,
    AdaGrad,
    AdaGradDA,
    Adam,
    Adamax,
    Ftrl,
    GradientDescent,
    Momentum,
    Nadam,
    RMSProp,
)

__all__ = [
    "VARIABLE_V2",
    "AdaDelta",
    "AdaGrad",
    "AdaGradDA",
    "Adam",
    "Adamax",
    "Ftrl",
    "GradAndVar",
    "GradientDescent",
    "Momentum",
    "Nadam",
    "Ops",
    "Optimizer",
    "Options",
    "RMSProp",
    "Session",
]
