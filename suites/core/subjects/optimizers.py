"""Steppers for `impl`'s optimizers. Unlike the reference's, they can load another run's state."""

from collections.abc import Callable
from typing import Any

import numpy as np

import impl
from impl.operands import Array
from reference.case import Case
from reference.drivers import optimizers
from reference.drivers.optax import OptaxStepper
from reference.optimizers.optax import map_named
from suites.catalogue.record import Arrays
from suites.core.subjects import adapters

View = Callable[[Array], Array]


class _Ours(optimizers.OptimizerStepper):
    adapter: Any

    def restore(self) -> None:
        """A new optimizer takes over from the saved state."""
        saved = self.adapter.save()
        self.adapter = self.new_adapter(self.adapter.weights())
        self.adapter.load(saved)

    def step_through(self, view: View, feed: Arrays) -> None:
        """Take a step on other views of the weights."""
        own = self.adapter.params
        self.adapter.params = [view(weight) for weight in self.adapter.weights()]
        try:
            self.step(feed)
        finally:
            self.adapter.params = own

    def load(self, state: Arrays, step: int) -> None:
        for name, array in self.state().items():
            array[...] = state[name]

    def _load_weights(self, state: Arrays) -> list[tuple[int, str, Array]]:
        """It gives the rest of the state: each part's tensor, its name and its value."""
        rest = []
        for key, value in state.items():
            name, _, position = key.partition("/")
            if name == "param":
                self.adapter.weights()[int(position)][...] = value
            else:
                rest.append((int(position), name, value))
        return rest


class RawOp(_Ours, optimizers.RawOpStepper):
    def __init__(self, case: Case) -> None:
        super().__init__(case, impl.tf, adapters.Raw)


class Keras(_Ours, optimizers.KerasStepper):
    def __init__(self, case: Case) -> None:
        super().__init__(case, impl.keras, adapters.Keras)

    def restore(self) -> None:
        """The settings go by way of the configuration too."""
        saved, old = self.adapter.save(), self.adapter.optimizer
        self.adapter.optimizer = old.from_config(old.get_config())
        self.adapter.optimizer.build(self.adapter.params)
        self.adapter.load(saved)


class Train(_Ours, optimizers.TrainStepper):
    def __init__(self, case: Case) -> None:
        super().__init__(case, impl.tf, adapters.Train)

    def load(self, state: Arrays, step: int) -> None:
        for name, array in self.state().items():
            if name.endswith("_power"):
                setattr(self.adapter.optimizer, name, state[name][()])
            elif name in state:
                array[...] = state[name]


class Torch(_Ours, optimizers.TorchStepper):
    """For any dialect whose optimizers have torch's calls."""

    def __init__(self, case: Case) -> None:
        super().__init__(case, getattr(impl, case.op.partition(".")[0]), adapters.Torch)

    def step_through(self, view: View, feed: Arrays) -> None:
        (group,) = self.adapter.optimizer.param_groups
        group["params"] = [view(weight) for weight in self.adapter.params]
        self.step(feed)
        # The first view owns the state, which is compared as the weights themselves lie.
        for weight in self.adapter.params:
            state = self.adapter.optimizer.state
            entry = state.lined_up(weight)
            del state[weight]
            state[weight] = entry

    def load(self, state: Arrays, step: int) -> None:
        entries = self.adapter.optimizer.state
        entries.clear()
        for position, name, value in self._load_weights(state):
            entries[self.adapter.params[position]][name] = value.copy()


class Paddle(_Ours, optimizers.PaddleStepper):
    def __init__(self, case: Case) -> None:
        super().__init__(case, impl.paddle, adapters.Paddle)

    def load(self, state: Arrays, step: int) -> None:
        names = self.adapter.names
        saved: dict[str, object] = {
            f"{names[position]}_{slot}_0": value
            for position, slot, value in self._load_weights(state)
        }
        rate = self.adapter.setup.settings.get(self.RATE)
        if hasattr(rate, "step"):
            rate.step(step)
            saved["LR_Scheduler"] = rate.state_dict()
        self.adapter.optimizer.state.clear()
        self.adapter.load(saved)


class Optax(_Ours, OptaxStepper):
    adapter: Any

    def __init__(self, case: Case) -> None:
        super().__init__(case, impl.optax, adapters.Optax)

    def load(self, state: Arrays, step: int) -> None:
        self._load_weights({name: x for name, x in state.items() if name.startswith("param/")})
        self.adapter.held = map_named(lambda name, _: state[name].copy(), self.adapter.held)


def _unpadded(entry: Arrays) -> dict[str, list[Array]]:
    """The lists of L-BFGS, as they were before its stepper padded them."""
    length = np.count_nonzero(entry.get("ro", ()))
    return {key: list(x[:length]) for key, x in entry.items() if key.startswith(("old_", "ro"))}


class TorchLBFGS(optimizers.LBFGSStepper, Torch):
    def load(self, state: Arrays, step: int) -> None:
        super().load(state, step)
        entry = self.adapter.optimizer.state[self.adapter.params[0]]
        entry.update(_unpadded(entry))


class PaddleLBFGS(optimizers.LBFGSStepper, Paddle):
    def load(self, state: Arrays, step: int) -> None:
        entry = {name: value for _, name, value in self._load_weights(state)}
        self.adapter.load({"state": {**entry, **_unpadded(entry)}})
