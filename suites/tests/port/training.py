"""Trains the small network in a real framework. The tests run this text in its worker."""

import numpy as np

from reference.drivers.optimizers import network


class Torch:
    def __init__(self, make, start):
        import torch

        torch.set_default_dtype(torch.float64)
        self.torch, self.params = torch, [torch.tensor(w) for w in start]
        self.optimizer = make(self.params)

    def step(self, grads, rate):
        for w, grad in zip(self.params, grads, strict=True):
            w.grad = self.torch.tensor(grad)
        self.optimizer.param_groups[0]["lr"] = rate
        self.optimizer.step()

    def save(self):
        state = self.optimizer.state_dict()["state"]
        return [
            {name: np.asarray(x).copy() for name, x in slots.items()} for slots in state.values()
        ]

    def load(self, saved):
        state = {
            i: {k: self.torch.tensor(x) for k, x in slots.items()} for i, slots in enumerate(saved)
        }
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": state})


class Keras:
    def __init__(self, make, start):
        import keras
        import tensorflow as tf

        self.params, self.optimizer = [keras.Variable(w, dtype="float64") for w in start], make()
        self.optimizer.build(self.params)
        self.apply = tf.function(
            lambda grads: self.optimizer.apply(grads, self.params), autograph=False
        )

    def step(self, grads, rate):
        self.optimizer.learning_rate = rate
        self.apply(grads)

    def save(self):
        return [variable.numpy() for variable in self.optimizer.variables]

    def load(self, saved):
        for variable, value in zip(self.optimizer.variables, saved, strict=False):
            variable.assign(value)


class Paddle:
    def __init__(self, make, start):
        import paddle

        self.paddle, self.params = (
            paddle,
            [paddle.create_parameter(w.shape, "float64") for w in start],
        )
        for param, w in zip(self.params, start, strict=True):
            param.set_value(w)
        self.optimizer = make(self.params)
        self.names = {w.name: f"param_{i}" for i, w in enumerate(self.params)}

    def step(self, grads, rate):
        for w, grad in zip(self.params, grads, strict=True):
            w.grad = self.paddle.to_tensor(grad)
        self.optimizer.set_lr(rate)
        self.optimizer.step()

    def save(self):
        state = self.optimizer.state_dict().items()
        return {
            key.replace(old, new): x.numpy()
            for key, x in state
            for old, new in self.names.items()
            if old in key
        }

    def load(self, saved):
        pairs = [
            (key.replace(new, old), x)
            for key, x in saved.items()
            for old, new in self.names.items()
            if new in key
        ]
        self.optimizer.set_state_dict({key: self.paddle.to_tensor(x) for key, x in pairs})


class Tf:
    def __init__(self, make, start):
        import tensorflow as tf

        self.params, self.rate = [tf.Variable(w) for w in start], tf.Variable(0.0, dtype="float64")
        self.optimizer = make(self.rate)

    def step(self, grads, rate):
        self.rate.assign(rate)
        self.optimizer.apply_gradients(zip(grads, self.params, strict=True))

    def save(self):
        return None


def train(run, batches, rates, saved=None):
    """The weights after each step, and the state after the 100th."""
    if saved is not None:
        run.load(saved)
    history = []
    for batch, rate in zip(batches, rates, strict=True):
        run.step(network([w.numpy() for w in run.params], batch)[1], rate)
        history.append(np.concatenate([w.numpy() for w in run.params], axis=None))
        saved = run.save() if len(history) == 100 else saved
    return np.array(history), saved
