"""An optimizer with the calls of ``tf.compat.v1.train``, and one of TensorFlow's training ops."""

from __future__ import annotations

import inspect
import sys
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any, Callable, NamedTuple, Sequence

import numpy as np

from reference.optimizers.protocol import Ability, Adapter, CannotError, Gradient, Setup, all_but

if TYPE_CHECKING:
    from tensorflow import Tensor, Variable

    from reference.optimizers.protocol import Array


def as_gradient(gradient: Gradient, shape: Sequence[int] | None = None) -> Tensor:
    tf = import_module("tensorflow")
    values = tf.constant(gradient.values)
    if gradient.indices is None:
        return values
    dense_shape = None if shape is None else tf.constant(shape)
    return tf.IndexedSlices(values, tf.constant(gradient.indices), dense_shape)


def as_array(variable: Variable) -> Array:
    """As ``np.asarray``, which takes over twice as long for a variable of TensorFlow's, or for one
    of Keras's that holds it. A trace reads each variable after each step."""
    if "tensorflow" in sys.modules:
        for held in (variable, getattr(variable, "value", None)):
            if isinstance(held, sys.modules["tensorflow"].Variable):
                return np.asarray(held.value().numpy())
    return np.asarray(variable)


class TrainAdapter(Adapter):
    """``make`` takes the settings. A setting that is to change goes into a variable.

    With ``counts_steps``, or if the optimizer reads one, each step advances a ``global_step``.
    """

    # Its state is saved only as part of a checkpoint on disk.
    cannot = frozenset(
        {
            Ability.GROUPS,
            Ability.CLOSURE,
            Ability.SAVING,
            Ability.SAVING_SETTINGS,
            Ability.STRIDES,
            Ability.OTHER_CHANGES,
        }
    )

    def __init__(self, setup: Setup, make: Callable[..., Any], counts_steps: bool = False) -> None:
        super().__init__(setup)
        self.params = [self.variable(weight) for weight in setup.weights]
        self.changing = {k: self.variable(np.array(setup.settings[k])) for k in setup.changing}
        arguments = {**setup.settings, **self.changing}
        self.global_step = None
        reads_steps = "global_step" in inspect.signature(make).parameters
        if counts_steps or reads_steps:
            self.global_step = self.variable(np.array(0, np.int64))
        if reads_steps:
            arguments["global_step"] = self.global_step
        self.optimizer = make(**arguments)

    def variable(self, array: Array) -> Variable:
        return import_module("tensorflow").Variable(array)

    def assign(self, variable: Variable, value: object) -> None:
        variable.assign(value)

    def gradient(self, gradient: Gradient) -> Tensor:
        return as_gradient(gradient)

    def bare_step(self, gradients: Sequence[Gradient | None]) -> Callable[[], object]:
        self._given = [None if g is None else self.gradient(g) for g in gradients]
        return partial(self.apply, self._given)

    def apply(self, gradients: list[Tensor]) -> None:
        self.optimizer.apply_gradients(zip(gradients, self.params), self.global_step)

    def set(self, name: str, value: object, group: int | None = None) -> None:
        if name not in self.changing:
            raise ValueError(f"{name} can change only if the setup says that it will")
        self.assign(self.changing[name], value)

    def weights(self) -> list[Array]:
        return [as_array(param) for param in self.params]

    def gradients(self) -> list[Array]:
        return [np.asarray(gradient) for gradient in self._given]

    def state(self) -> dict[str, Array]:
        state = {"global_step": self.global_step}
        for i, param in enumerate(self.params):
            for name in self.optimizer.get_slot_names():
                state[f"{name}/{i}"] = self.optimizer.get_slot(param, name)
        if hasattr(self.optimizer, "_get_beta_accumulators"):
            state["beta1_power"], state["beta2_power"] = self.optimizer._get_beta_accumulators()
        return {name: as_array(value) for name, value in state.items() if value is not None}


class RawOp(NamedTuple):
    """A training op, and which of its arguments are what."""

    call: Callable[..., object]
    #: The settings give each its starting value, as a number or as an array.
    slots: Sequence[str]
    gradient: str = "grad"
    #: The inputs that the adapter computes from the step: ``global_step`` and the betas' powers.
    counted: Sequence[str] = ()


class RawOpAdapter(Adapter):
    """A raw op has no state, so this adapter keeps its slots and counts its steps."""

    cannot = all_but(
        Ability.SPARSE_GRADIENTS,
        Ability.STRIDES,
        Ability.CHANGES,
        Ability.OTHER_CHANGES,
        Ability.STATE,
        Ability.SAVING,
    )

    def __init__(self, setup: Setup, op: RawOp) -> None:
        super().__init__(setup)
        self.op, self.steps, self.inputs = op, 0, dict(setup.settings)
        (weight,) = setup.weights
        self.variables = {"var": self.variable(weight)}
        for name in op.slots:
            start = self.inputs.pop(name)
            if not isinstance(start, np.ndarray):
                start = np.full_like(weight, start)
            self.variables[name] = self.variable(start)

    def variable(self, array: Array) -> Variable:
        return import_module("tensorflow").Variable(array)

    def assign(self, variable: Variable, value: object) -> None:
        variable.assign(value)

    def handle(self, variable: Variable) -> Tensor:
        return variable.handle

    def tensor(self, value: object) -> Tensor:
        """Given NumPy's arrays, an eager op would convert their dtype silently."""
        return import_module("tensorflow").constant(value)

    def _counted(self, name: str) -> float:
        if name == "global_step":
            return self.steps
        power: float = self.inputs[name.partition("_")[0]] ** self.steps
        return power

    def bare_step(self, gradients: Sequence[Gradient | None]) -> Callable[..., object]:
        (gradient,) = gradients
        if gradient is None:
            raise CannotError(Ability.ABSENT_GRADIENTS)
        self.steps += 1
        arguments = {name: self.handle(variable) for name, variable in self.variables.items()}
        arguments[self.op.gradient] = self.tensor(gradient.values)
        if gradient.indices is not None:
            arguments["indices"] = self.tensor(gradient.indices)
        arguments.update({name: self._counted(name) for name in self.op.counted})
        return partial(self.op.call, **arguments, **self.inputs)

    def set(self, name: str, value: object, group: int | None = None) -> None:
        self.inputs[name] = self.tensor(value) if isinstance(value, np.ndarray) else value

    def weights(self) -> list[Array]:
        return [as_array(self.variables["var"])]

    def state(self) -> dict[str, Array]:
        return {f"{name}/0": as_array(self.variables[name]) for name in self.op.slots}

    def save(self) -> tuple[int, dict[str, Array]]:
        return self.steps, {name: np.array(slot) for name, slot in self.slots(0).items()}

    def load(self, saved: tuple[int, dict[str, Array]]) -> None:
        self.steps, slots = saved
        for name, slot in slots.items():
            self.assign(self.variables[name], slot)
