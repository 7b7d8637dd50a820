"""``torch.optim`` on NumPy arrays. Arrays carry no ``.grad``, so ``step`` takes the gradients."""

from impl.torch.optim import lr_scheduler
from impl.torch.optim.adagrad import Adagrad
from impl.torch.optim.adam import Adam, AdamW, NAdam
from impl.torch.optim.optimizer import Optimizer
from impl.torch.optim.rmsprop import RMSprop
from impl.torch.optim.sgd import SGD

__all__ = ["SGD", "Adagrad", "Adam", "AdamW", "NAdam", "Optimizer", "RMSprop", "lr_scheduler"]
