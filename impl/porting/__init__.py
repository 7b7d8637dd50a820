"""Moves an optimizer between dialects: its settings, its state, or the optimizer itself."""

from collections.abc import Iterable
from typing import Any


def as_torch_optimizer(optimizer: object, params: Iterable[object], **options: object) -> Any:
    """Wrap one of `impl`'s optimizers as a ``torch.optim.Optimizer`` for CPU tensors.

    ``optimizer`` is a new optimizer of Keras, ``tf.train`` or TensorFlow Java. It may also be the
    class of any dialect's optimizer, whose arguments then go in ``options``. ``params`` are tensors
    or parameter groups, as torch takes them. They are updated in place.
    """
    from impl.porting.bridge.optimizer import Bridge

    return Bridge(optimizer, params, options)
