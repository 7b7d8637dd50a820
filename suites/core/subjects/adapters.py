"""`impl`'s optimizers behind the optimizer protocol. They update the setup's arrays in place."""

import warnings
from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial
from typing import Any

import impl
from impl.keras.optimizers.base import Base as KerasBase
from impl.operands import Array, Parameter
from impl.records import Record, Role
from reference.drivers.optax import called
from reference.optimizers.keras import KerasAdapter
from reference.optimizers.optax import OptaxAdapter
from reference.optimizers.paddle import PaddleAdapter
from reference.optimizers.protocol import Ability, Adapter, Gradient, Setup
from reference.optimizers.tensorflow import RawOp, RawOpAdapter, TrainAdapter
from reference.optimizers.torch import TorchAdapter

Gradients = Sequence[Gradient | None]
Objective = Callable[[list[Array]], tuple[float, list[Array]]]


class _InLibrary:
    #: Where its ``IndexedSlices`` and its ``Variable`` are from.
    library: Any = impl

    def as_arrays(self, gradient: Gradient | None) -> object:
        if gradient is None:
            return None
        if gradient.indices is None:
            return gradient.values
        return self.library.IndexedSlices(gradient.values, gradient.indices)


class _StepsWithAList(_InLibrary, Adapter):
    """Arrays have no ``.grad``, so `impl`'s torch and Paddle optimizers are given a list."""

    optimizer: Any

    def _in_its_order(self, items: Sequence[object]) -> list[object]:
        order = [i for group in self.setup.groups for i in group.positions]
        return [items[i] for i in order] if self.setup.groups else list(items)

    def shown(self, value: object) -> object:
        return value.array if isinstance(value, impl.Variable) else value

    step = Adapter.step

    def bare_step(self, gradients: Gradients) -> Callable[[], object]:
        self._given = [*map(self.as_arrays, gradients)]
        return partial(self.optimizer.step, self._in_its_order(self._given))

    def gradients(self) -> list[Any]:
        return self._given

    def minimize(self, objective: Objective) -> None:
        def closure() -> tuple[float, list[object]]:
            loss, gradients = objective(self.weights())
            return loss, self._in_its_order(gradients)

        self.optimizer.step(closure=closure)

    def save(self) -> Any:
        return self.optimizer.state_dict()


class Torch(_StepsWithAList, TorchAdapter):
    def parameter(self, weight: Array) -> Array:
        return weight


class Paddle(_StepsWithAList, PaddleAdapter):
    cannot = PaddleAdapter.cannot - {Ability.STRIDES}

    def parameter(self, weight: Array, name: str) -> object:
        return self.library.Variable(weight, name)


class Keras(_InLibrary, KerasAdapter):
    cannot = KerasAdapter.cannot - {Ability.STRIDES}

    def parameter(self, weight: Array, name: str) -> object:
        return self.library.Variable(weight, name)

    def gradient(self, gradient: Gradient, shape: Sequence[int]) -> object:
        return self.as_arrays(gradient)

    def step(self, gradients: Gradients) -> None:
        # As Keras does, it warns of a gradient that is absent.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            super().step(gradients)


class _OnArrays:
    """In the place of TensorFlow's variables and tensors."""

    def variable(self, array: Array) -> Array:
        return array

    def assign(self, variable: Array, value: Any) -> None:
        variable[...] = value


class Train(_InLibrary, _OnArrays, TrainAdapter):
    cannot = TrainAdapter.cannot - {Ability.SAVING, Ability.STRIDES}

    def gradient(self, gradient: Gradient) -> object:
        return self.as_arrays(gradient)

    def save(self) -> tuple[object, object]:
        return self.optimizer.state_dict(self.params), deepcopy(self.global_step)

    def load(self, saved: tuple[object, object]) -> None:
        state, steps = saved
        self.optimizer.load_state_dict(state, self.params)
        if self.global_step is not None:
            self.assign(self.global_step, steps)


class Raw(_OnArrays, RawOpAdapter):
    def handle(self, variable: Array) -> Array:
        return variable

    def tensor(self, value: object) -> object:
        return value


class Optax(OptaxAdapter):
    """`step` writes the new parameters into the setup's arrays, as the others here do."""

    def library(self) -> Any:
        return impl.optax

    def placed(self, arrays: Sequence[Array]) -> list[Array]:
        return list(arrays)

    def wait(self) -> None:
        pass

    def step(self, gradients: Gradients) -> None:
        super().step(gradients)
        for weight, new in zip(self.setup.weights, self.params, strict=True):
            weight[...] = new
        self.params = list(self.setup.weights)


class Java(_InLibrary, Adapter):
    """The real library is driven by its own worker, in Java."""

    cannot = frozenset(
        {
            Ability.GROUPS,
            Ability.SPARSE_GRADIENTS,
            Ability.CLOSURE,
            Ability.OTHER_CHANGES,
            Ability.GRADIENTS,
            Ability.SAVING_SETTINGS,
        }
    )

    def __init__(self, setup: Setup, make: Callable[..., Any]) -> None:
        super().__init__(setup)
        self.params, self.optimizer = list(setup.weights), make(**setup.settings)

    def bare_step(self, gradients: Gradients) -> Callable[[], object]:
        pairs = list(zip(map(self.as_arrays, gradients), self.params, strict=True))
        return partial(self.optimizer.apply_gradients, pairs)

    def set(self, name: str, value: object, group: int | None = None) -> None:
        setattr(self.optimizer, name, value)

    def weights(self) -> list[Array]:
        return self.params

    def state(self) -> dict[str, Array]:
        return {
            f"{name}/{i}": slot
            for i, param in enumerate(self.params)
            for name, slot in java_slots(self.optimizer, param).items()
        }

    def save(self) -> object:
        return self.optimizer.state_dict(self.params)

    def load(self, saved: object) -> None:
        self.optimizer.load_state_dict(saved, self.params)


def java_slots(optimizer: impl.tfjava.Optimizer, variable: Parameter) -> dict[str, Array]:
    """Java has no call that lists the slots' names."""
    found = {name: optimizer.get_slot(variable, name) for name in optimizer._slots()}
    return {name: slot for name, slot in found.items() if slot is not None}


_BY_BASE: dict[type, Callable[..., Adapter]] = {
    impl.torch.optim.Optimizer: Torch,
    impl.paddle.optimizer.Optimizer: Paddle,
    KerasBase: Keras,
    impl.tf.train.Optimizer: Train,
    impl.tfjava.Optimizer: Java,
    impl.optax.GradientTransformation: Optax,
    impl.optax.MultiSteps: Optax,
}


def adapter_for(kind: type) -> Callable[..., Adapter] | None:
    """For a class of `impl`'s, or a subclass of one."""
    return next((_BY_BASE[base] for base in kind.__mro__ if base in _BY_BASE), None)


def adapter_of(record: Record, setup: Setup, slots: Sequence[str] = ()) -> Adapter:
    """An optimizer of `impl`'s. ``slots`` are for one that leaves them to its caller."""
    if record.dialect.caller_keeps_state:
        roles = (Role.STEP, Role.BETA1_POWER, Role.BETA2_POWER)
        counted = [
            name for name in map(record.argument, roles) if name and name not in setup.settings
        ]
        return Raw(setup, RawOp(record.target, slots, str(record.argument(Role.GRADIENT)), counted))
    if record.dialect.is_pure:
        return Optax(setup, partial(called, impl.optax, record.op))
    assert isinstance(record.target, type)
    adapter = adapter_for(record.target)
    assert adapter is not None
    return adapter(setup, record.target)
