"""Optimizers: a case as calls of the optimizer protocol.

Feeds: ``grad/i`` for each tensor, and optionally ``indices/i``, ``skip/i`` and ``lr``. An argument
``groups`` lists each group's options, with the positions of its tensors as ``params``.
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any, Callable

import numpy as np

from reference.case import Case, Stepper, resolve
from reference.drivers.schedulers import built
from reference.optimizers.protocol import Adapter, Gradient, Group, Setup
from reference.optimizers.tensorflow import RawOp

if TYPE_CHECKING:
    from reference.case import Arrays
    from reference.optimizers.protocol import Array


_KERAS_NAMES = ("kernel", "embedding", "bias")
#: The default of L-BFGS, in torch and in Paddle.
_HISTORY = 100


def network(params: list[Array], feed: Arrays) -> tuple[float, list[Array]]:
    """The squared error of a network with one tanh layer on ``x`` and ``y``, and its gradients."""
    (first, second), x = params, feed["x"]
    hidden = np.tanh(x @ first)
    error = hidden @ second - feed["y"]
    back = error @ second.T * (1 - hidden**2)
    return float(np.sum(error**2) / 2 / len(x)), [x.T @ back / len(x), hidden.T @ error / len(x)]


def objective(params: list[Array], feed: Arrays) -> tuple[float, list[Array]]:
    """What L-BFGS minimises: Rosenbrock's valley, a bowl with ripples, or else `network`."""
    if "steepness" in feed:
        ((x, y),), b = params, feed["steepness"]
        gradient = [2 * (x - 1) - 4 * b * x * (y - x * x), 2 * b * (y - x * x)]
        return float((1 - x) ** 2 + b * (y - x * x) ** 2), [np.array(gradient)]
    if "ripples" in feed:
        (w,), k = params, feed["ripples"]
        return float(np.sum(w * w / 8 + np.sin(k * w))), [w / 4 + k * np.cos(k * w)]
    return network(params, feed)


class OptimizerStepper(Stepper):
    """``module`` is what the first part of the op's path stands for, in the framework or in `impl`.
    ``adapter_class`` takes a setup and the op."""

    #: What the optimizer calls the feed ``lr``.
    RATE = "learning_rate"
    is_endless = True

    def __init__(self, case: Case, module: object, adapter_class: Callable[..., Adapter]) -> None:
        super().__init__(case)
        self.module, self.adapter_class = module, adapter_class
        self.adapter = self.new_adapter([array.copy() for array in case.start.values()])

    def new_adapter(self, weights: list[Array]) -> Adapter:
        return self.adapter_class(self.setup(weights), resolve(self.module, self.case.op))

    def settings(self) -> dict[str, Any]:
        """The case's arguments. One that starts with ``$`` only says how to run the case."""
        return {name: x for name, x in self.case.args.items() if not name.startswith("$")}

    def setup(self, weights: list[Array]) -> Setup:
        settings = self.settings()
        groups = [
            Group(options["params"], {k: x for k, x in options.items() if k != "params"})
            for options in settings.pop("groups", [])
        ]
        return Setup(weights, settings, groups)

    def set_rate(self, rate: Array) -> None:
        self.adapter.set(self.RATE, float(rate))

    def gradients(self, feed: Arrays) -> list[Gradient | None]:
        """The feed's gradients, or those of `network` if the feed has an input ``x``."""
        if "x" in feed:
            return [Gradient(values) for values in network(self.adapter.weights(), feed)[1]]
        return [
            None if feed.get(f"skip/{i}") else Gradient(feed[f"grad/{i}"], feed.get(f"indices/{i}"))
            for i in range(len(self.case.start))
        ]

    def step(self, feed: Arrays) -> None:
        if "lr" in feed:
            self.set_rate(feed["lr"])
        self.adapter.step(self.gradients(feed))

    def bare_step(self, feed: Arrays) -> Callable[[], object]:
        return self.adapter.bare_step(self.gradients(feed))

    def state(self) -> dict[str, Any]:
        weights = {f"param/{i}": weight for i, weight in enumerate(self.adapter.weights())}
        return {**weights, **self.adapter.state()}


class TorchStepper(OptimizerStepper):
    def set_rate(self, rate: Array) -> None:
        """``rate`` has a learning rate for each group."""
        for group, value in enumerate(rate):
            self.adapter.set("lr", float(value), group)


class PaddleStepper(OptimizerStepper):
    """``{"$op": path}`` in the arguments is another Paddle object."""

    def settings(self) -> dict[str, Any]:
        settings: dict[str, Any] = built(
            super().settings(), lambda path, args: resolve(self.module, path)(**args)
        )
        return settings

    def step(self, feed: Arrays) -> None:
        super().step(feed)
        rate: Any = self.adapter.setup.settings.get(self.RATE)
        if hasattr(rate, "step"):
            rate.step()


class KerasStepper(OptimizerStepper):
    """``{"$op": name}`` in the arguments is another Keras object. ``$exclude`` has patterns for
    ``exclude_from_weight_decay``, which then spares the third variable too."""

    def settings(self) -> dict[str, Any]:
        def new(name: str, args: dict[str, object]) -> object:
            optimizers = resolve(self.module, "keras.optimizers")
            module = optimizers if hasattr(optimizers, name) else optimizers.schedules
            return getattr(module, name)(**args)

        settings: dict[str, Any] = built(super().settings(), new)
        return settings

    def new_adapter(self, weights: list[Array]) -> Adapter:
        def exclude(optimizer: Any, variables: list[object]) -> None:
            if patterns:
                optimizer.exclude_from_weight_decay(variables[2:], patterns)

        patterns = self.case.args.get("$exclude")
        setup = Setup(weights, self.settings(), names=_KERAS_NAMES)
        return self.adapter_class(setup, resolve(self.module, self.case.op), exclude)


class TrainStepper(OptimizerStepper):
    """``tf.compat.v1.train``. The feed ``lr`` goes into a variable of its dtype."""

    def new_adapter(self, weights: list[Array]) -> Adapter:
        settings, changing = self.settings(), []
        if "lr" in self.case.feeds:
            settings[self.RATE], changing = self.case.feeds["lr"][0, ...], [self.RATE]
        setup = Setup(weights, settings, changing=changing)
        return self.adapter_class(setup, resolve(self.module, self.case.op), counts_steps=True)

    def set_rate(self, rate: Array) -> None:
        self.adapter.set(self.RATE, rate)


class RawOpStepper(OptimizerStepper):
    """It starts from the op's variables by name, and its feeds are the op's other inputs."""

    def new_adapter(self, weights: list[Array]) -> Adapter:
        slots = dict(zip(self.case.start, weights))
        setup = Setup([slots.pop("var")], {**self.settings(), **slots})
        self.gradient_name = "delta" if "delta" in self.case.feeds else "grad"
        op = RawOp(resolve(self.module, self.case.op), list(slots), self.gradient_name)
        return self.adapter_class(setup, op)

    def step(self, feed: Arrays) -> None:
        inputs = dict(feed)
        gradient = Gradient(inputs.pop(self.gradient_name), inputs.pop("indices", None))
        for name, value in inputs.items():
            self.adapter.set(name, value)
        self.adapter.step([gradient])

    def state(self) -> dict[str, Any]:
        return {"var": self.adapter.weights()[0], **self.adapter.slots(0)}


class LBFGSStepper(OptimizerStepper):
    """It minimises `objective`."""

    is_endless = False
    bare_step = Stepper.bare_step

    def step(self, feed: Arrays) -> None:
        self.adapter.minimize(partial(objective, feed=feed))

    def state(self) -> dict[str, Any]:
        """Its lists grow, so each is padded to the length of the history."""
        state, history = super().state(), self.case.args.get("history_size", _HISTORY)
        # Scratch space.
        state.pop("al/0", None)
        arrays = {}
        for name, value in state.items():
            if isinstance(value, list):
                vector = np.zeros_like(np.asarray(state["d/0"]))
                blank = vector if name.startswith("old") else vector[0]
                padding = [blank] * (history - len(value))
                arrays[name] = np.array([np.asarray(x) for x in value] + padding)
            elif name in ("n_iter/0", "func_evals/0"):
                arrays[name] = np.asarray(value).astype(np.int64)
            else:
                arrays[name] = np.asarray(value).astype(state["param/0"].dtype)
        return arrays
