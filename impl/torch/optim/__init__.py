"""``torch.optim`` on NumPy arrays. Arrays carry no ``.grad``, so ``step`` takes the gradients."""

from impl.torch.optim import lr_scheduler
from impl.torch.optim.adagrad import Adadelta, Adagrad
from impl.torch.optim.adam import Adam, Adamax, AdamW, NAdam, RAdam, SparseAdam
from impl.torch.optim.lbfgs import LBFGS
from impl.torch.optim.matrix import Adafactor, Muon
from impl.torch.optim.optimizer import Optimizer
from impl.torch.optim.rmsprop import RMSprop
from impl.torch.optim.sgd import ASGD, SGD, Rprop

__all__ = [
    "ASGD",
    "LBFGS",
    "SGD",
    "Adadelta",
    "Adafactor",
    "Adagrad",
    "Adam",
    "AdamW",
    "Adamax",
    "Muon",
    "NAdam",
    "Optimizer",
    "RAdam",
    "RMSprop",
    "Rprop",
    "SparseAdam",
    "lr_scheduler",
]
