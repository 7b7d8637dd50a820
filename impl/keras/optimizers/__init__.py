"""``keras.optimizers``."""

from impl.keras.configs import deserialize, serialize
from impl.keras.optimizers import schedules
from impl.keras.optimizers.adagrad import Adadelta, Adagrad, Ftrl, RMSprop
from impl.keras.optimizers.adam import Adam, Adamax, AdamW, Lamb, Nadam, ScheduleFreeAdamW
from impl.keras.optimizers.descent import SGD, Lion
from impl.keras.optimizers.matrix import Adafactor, Muon
from impl.keras.optimizers.optimizer import Optimizer
from impl.keras.optimizers.wrappers import LossScaleOptimizer, MultiOptimizer, OptimizerMap

__all__ = [
    "SGD",
    "Adadelta",
    "Adafactor",
    "Adagrad",
    "Adam",
    "AdamW",
    "Adamax",
    "Ftrl",
    "Lamb",
    "Lion",
    "LossScaleOptimizer",
    "MultiOptimizer",
    "Muon",
    "Nadam",
    "Optimizer",
    "OptimizerMap",
    "RMSprop",
    "ScheduleFreeAdamW",
    "deserialize",
    "schedules",
    "serialize",
]
