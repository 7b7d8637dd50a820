"""Moves an optimizer between dialects: its settings, its state, or the optimizer itself."""

from collections.abc import Iterable
from typing import Any


def as_torch_optimizer(optimizer: object, params: Iterable[object], **options: object) -> Any:
    """A ``torch.optim.Optimizer`` that takes the steps of one of `impl`'s, on CPU tensors in place.

    ``optimizer`` is a new one of Keras's, ``tf.train``'s or TensorFlow Java's; or the class of any,
    with its arguments as ``options``. ``params`` are tensors or groups, as torch takes them.
    """
    from impl.porting.bridge.optimizer import Bridge

    return Bridge(optimizer, params, options)
