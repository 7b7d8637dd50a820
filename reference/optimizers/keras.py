"""An optimizer with Keras's calls, on any of its backends."""

from __future__ import annotations

from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any, Callable, Sequence

import numpy as np

from reference.optimizers import tensorflow
from reference.optimizers.protocol import Ability, Adapter, Gradient, Setup

if TYPE_CHECKING:
    from keras import KerasTensor, Variable

    from reference.optimizers.protocol import Array


class KerasAdapter(Adapter):
    """``make`` takes the settings. ``before_build`` gets the optimizer and the variables."""

    cannot = frozenset({Ability.GROUPS, Ability.CLOSURE, Ability.STRIDES, Ability.SAVING_SETTINGS})

    def __init__(
        self,
        setup: Setup,
        make: Callable[..., Any],
        before_build: Callable[[Any, list[Variable]], object] | None = None,
    ) -> None:
        super().__init__(setup)
        self.names = list(setup.names) or [f"w{i}" for i in range(len(setup.weights))]
        self.params = [self.parameter(*pair) for pair in zip(setup.weights, self.names)]
        self.optimizer = make(**setup.settings)
        if before_build:
            before_build(self.optimizer, self.params)
        self.optimizer.build(self.params)
        #: A caller may wrap it, as in ``tf.function``.
        self.apply: Callable[[list[KerasTensor]], object] = self._apply

    def parameter(self, weight: Array, name: str) -> Variable:
        return import_module("keras").Variable(weight, dtype=weight.dtype.name, name=name)

    def gradient(self, gradient: Gradient, shape: Sequence[int]) -> KerasTensor:
        if gradient.indices is not None:
            return tensorflow.as_gradient(gradient, shape)
        values = gradient.values
        return import_module("keras").ops.convert_to_tensor(values, values.dtype.name)

    def _apply(self, gradients: list[KerasTensor]) -> None:
        self.optimizer.apply_gradients(zip(gradients, self.params))

    def tensors(self, gradients: Sequence[Gradient | None]) -> list[KerasTensor]:
        pairs = zip(gradients, self.params)
        return [None if g is None else self.gradient(g, param.shape) for g, param in pairs]

    def bare_step(self, gradients: Sequence[Gradient | None]) -> Callable[[], object]:
        self._given = self.tensors(gradients)
        return partial(self.apply, self._given)

    def set(self, name: str, value: object, group: int | None = None) -> None:
        setattr(self.optimizer, name, value)

    def weights(self) -> list[Array]:
        return [tensorflow.as_array(param) for param in self.params]

    def gradients(self) -> list[Array]:
        return [np.asarray(gradient) for gradient in self._given]

    def state(self) -> dict[str, Array]:
        """Keras has one list for all tensors, so here the number is the place in that list."""
        state = {}
        for i, variable in enumerate(self.optimizer.variables):
            # Keras numbers the variables that it does not name, across the whole process.
            name = "unnamed" if variable.name.startswith("variable") else variable.name
            state[f"{name}/{i}"] = tensorflow.as_array(variable)
        return state

    def slots(self, position: int) -> dict[str, Array]:
        prefix = f"{self.names[position]}_"
        variables = [v for v in self.optimizer.variables if v.name.startswith(prefix)]
        return {v.name[len(prefix) :]: tensorflow.as_array(v) for v in variables}

    def save(self) -> dict[str, Array]:
        store: dict[str, Array] = {}
        self.optimizer.save_own_variables(store)
        return store

    def load(self, saved: dict[str, Array]) -> None:
        self.optimizer.load_own_variables(saved)
