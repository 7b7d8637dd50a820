"""Trains the small network in a real framework. The tests run this text in its worker."""

import numpy as np

from reference.drivers.optimizers import network
from reference.optimizers.keras import KerasAdapter
from reference.optimizers.optax import OptaxAdapter
from reference.optimizers.paddle import PaddleAdapter
from reference.optimizers.protocol import Gradient, Setup
from reference.optimizers.tensorflow import TrainAdapter
from reference.optimizers.torch import TorchAdapter

HANDED_OVER_AT = 100


def in_torch(make, start):
    import torch

    torch.set_default_dtype(torch.float64)
    return TorchAdapter(Setup(start), lambda params: make(params))


def in_keras(make, start):
    import tensorflow as tf

    adapter = KerasAdapter(Setup(start), make)
    adapter.apply = tf.function(adapter.apply, autograph=False)
    return adapter


def in_paddle(make, start):
    names = [f"param_{i}" for i in range(len(start))]
    return PaddleAdapter(Setup(start, names=names), lambda parameters: make(parameters))


def in_tf(make, start):
    setup = Setup(start, {"learning_rate": 0.0}, changing=["learning_rate"])
    return TrainAdapter(setup, lambda learning_rate: make(learning_rate))


def trained_in_optax(make, start, batches, rates):
    """As `train`. The rates are a schedule, as optax's users give them."""
    import jax

    jax.config.update("jax_enable_x64", True)
    adapter = OptaxAdapter(Setup(start), lambda: make(lambda t: jax.numpy.array(rates)[t]))
    adapter.advance, history = jax.jit(adapter.advance), []
    for batch in batches:
        adapter.step([Gradient(values) for values in network(adapter.weights(), batch)[1]])
        history.append(np.concatenate(adapter.weights(), axis=None))
    return np.array(history)


def loaded(adapter, saved):
    """``saved`` is in arrays, in the layout of the adapter's dialect."""
    if isinstance(adapter, TorchAdapter):
        import torch

        state = {i: {k: torch.tensor(x) for k, x in entry.items()} for i, entry in enumerate(saved)}
        adapter.load(adapter.save() | {"state": state})
    elif isinstance(adapter, PaddleAdapter):
        import paddle

        adapter.load({key: paddle.to_tensor(x) for key, x in saved.items()})
    else:
        # A port may have variables of its own after these.
        adapter.load(adapter.save() | {str(i): x for i, x in enumerate(saved)})


def with_gaps(new, start, rates, gradients, resumed_at=None):
    """The weights after each step. A gradient may be None. ``new`` makes an adapter for weights."""
    adapter, history = new(start), []
    for t, (rate, given) in enumerate(zip(rates, gradients, strict=True)):
        if t == resumed_at:
            # The adapter copies only tensors, and a Paddle port's state may have a dict too.
            is_paddle = isinstance(adapter, PaddleAdapter)
            saved = adapter.optimizer.state_dict() if is_paddle else adapter.save()
            adapter = new([np.array(w) for w in adapter.weights()])
            adapter.load(saved)
        adapter.set("lr" if isinstance(adapter, TorchAdapter) else "learning_rate", rate)
        adapter.step([None if g is None else Gradient(g) for g in given])
        history.append(np.concatenate(adapter.weights(), axis=None))
    return np.array(history)


def train(adapter, batches, rates, saved=None):
    """The weights after each step, and the state at the hand-over."""
    if saved is not None:
        loaded(adapter, saved)
    history, state = [], None
    for batch, rate in zip(batches, rates, strict=True):
        adapter.set("lr" if isinstance(adapter, TorchAdapter) else "learning_rate", rate)
        adapter.step([Gradient(values) for values in network(adapter.weights(), batch)[1]])
        history.append(np.concatenate(adapter.weights(), axis=None))
        if len(history) == HANDED_OVER_AT:
            state = {name: np.array(value) for name, value in adapter.state().items()}
    return np.array(history), state
