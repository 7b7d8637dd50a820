"""``paddle.optimizer``."""

from impl.paddle.optimizer import lr
from impl.paddle.optimizer.adagrad import Adadelta, Adagrad, RMSProp
from impl.paddle.optimizer.adam import Adam, Adamax, AdamW, Lamb, NAdam, RAdam
from impl.paddle.optimizer.lbfgs import LBFGS
from impl.paddle.optimizer.optimizer import Optimizer
from impl.paddle.optimizer.sgd import ASGD, SGD, Momentum, Rprop

__all__ = [
    "ASGD",
    "LBFGS",
    "SGD",
    "Adadelta",
    "Adagrad",
    "Adam",
    "AdamW",
    "Adamax",
    "Lamb",
    "Momentum",
    "NAdam",
    "Optimizer",
    "RAdam",
    "RMSProp",
    "Rprop",
    "lr",
]
