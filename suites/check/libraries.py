"""Adapters for the optimizers of libraries that samestep has no dialect of.

They are looked up, never imported: the user's code does that.
"""

import sys
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np

from impl.operands import Array
from reference.optimizers import tensorflow
from reference.optimizers.protocol import Ability, Adapter, Setup, all_but
from suites.check.adapters import Gradients, Make


class Mlx(Adapter):
    cannot = all_but(
        Ability.SEVERAL_TENSORS,
        Ability.ABSENT_GRADIENTS,
        Ability.CHANGES,
        Ability.OTHER_CHANGES,
        Ability.GRADIENTS,
        Ability.SAVING,
    )

    def __init__(self, setup: Setup, make: Make) -> None:
        super().__init__(setup)
        self._mx = sys.modules["mlx.core"]
        if setup.device:
            self._mx.set_default_device(getattr(self._mx, setup.device))
        self._params = {f"w{i}": self._tensor(weight) for i, weight in enumerate(setup.weights)}
        self.optimizer = make(**setup.settings)
        self.optimizer.init(self._params)

    def _tensor(self, array: Array) -> object:
        """NumPy's own types are all that MLX takes."""
        dtype = getattr(self._mx, array.dtype.name)
        return self._mx.array(array.astype(np.result_type(array.dtype, np.float32)), dtype)

    def _array(self, tensor: Any) -> Array:
        is_narrow = tensor.dtype == self._mx.bfloat16
        return np.array(tensor.astype(self._mx.float32) if is_narrow else tensor)

    def bare_step(self, gradients: Gradients) -> Callable[[], object]:
        pairs = zip(self._params, gradients, strict=True)
        self._given = {name: self._tensor(g.values) for name, g in pairs if g is not None}
        return self._apply

    def _apply(self) -> None:
        self._params |= self.optimizer.apply_gradients(self._given, self._params)
        self._mx.eval(self._params, self.optimizer.state)

    def set(self, name: str, value: object, group: int | None = None) -> None:
        setattr(self.optimizer, name, value)

    def weights(self) -> list[Array]:
        return [*map(self._array, self._params.values())]

    def gradients(self) -> list[Array]:
        return [*map(self._array, self._given.values())]

    def save(self) -> object:
        return deepcopy(self.optimizer.state)

    def load(self, saved: object) -> None:
        self.optimizer.state = saved


class TfKeras(Adapter):
    """Keras 2, with its legacy optimizers."""

    cannot = frozenset(
        {Ability.GROUPS, Ability.CLOSURE, Ability.STRIDES, Ability.STATE, Ability.SAVING_SETTINGS}
    )

    def __init__(self, setup: Setup, make: Make) -> None:
        super().__init__(setup)
        self._params = [sys.modules["tensorflow"].Variable(weight) for weight in setup.weights]
        self.optimizer = make(**setup.settings)
        if hasattr(self.optimizer, "build"):
            self.optimizer.build(self._params)
        else:
            self.optimizer._create_all_weights(self._params)

    def bare_step(self, gradients: Gradients) -> Callable[[], object]:
        self._given = [
            None if gradient is None else tensorflow.as_gradient(gradient, param.shape)
            for gradient, param in zip(gradients, self._params, strict=True)
        ]
        return partial(
            self.optimizer.apply_gradients, list(zip(self._given, self._params, strict=True))
        )

    def set(self, name: str, value: object, group: int | None = None) -> None:
        setattr(self.optimizer, name, value)

    def weights(self) -> list[Array]:
        return [param.numpy() for param in self._params]

    def gradients(self) -> list[Array]:
        return [*map(np.asarray, self._given)]

    def save(self) -> list[Array]:
        return [variable.numpy() for variable in self.optimizer.variables()]

    def load(self, saved: list[Array]) -> None:
        self.optimizer.set_weights(saved)
