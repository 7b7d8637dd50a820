"""Adapters for the objects that a user's factory may return, other than a framework's optimizer.

Frameworks are looked up, never imported: the user's code does that.
"""

import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

import impl
from impl.operands import Array
from reference.optimizers.protocol import Ability, Adapter, Gradient, Setup, all_but, only_dense
from reference.optimizers.tensorflow import TrainAdapter
from reference.optimizers.torch import TorchAdapter
from suites.errors import UsageError

#: It takes the settings, and ``params`` or ``optimizer`` if the user's factory does.
Make = Callable[..., Any]
Gradients = Sequence[Gradient | None]


def is_instance(value: object, module: str, path: str) -> bool:
    return is_subclass(type(value), module, path)


def is_subclass(kind: object, module: str, path: str) -> bool:
    """Whether it is a subclass of a framework's class. False if that framework is not loaded."""
    base: Any = sys.modules.get(module)
    for name in path.split("."):
        base = getattr(base, name, None)
    return isinstance(kind, type) and isinstance(base, type) and issubclass(kind, base)


def parameters_of(function: Callable[..., object]) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        raise UsageError(f"{function!r} must be a Python function or class") from None


@contextmanager
def _default_dtype_for(setup: Setup) -> Iterator[None]:
    """Unless its default dtype is float64, torch keeps some scalars of the state in float32."""
    torch = sys.modules["torch"]
    before = torch.get_default_dtype()
    if setup.weights[0].dtype == np.float64:
        torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(before)


class UsersTorch(TorchAdapter):
    """Any object that steps torch's parameters by their ``.grad``."""

    def __init__(self, setup: Setup, make: Make) -> None:
        with _default_dtype_for(setup):
            super().__init__(setup, make)
        if not hasattr(self.optimizer, "param_groups"):
            self.cannot = all_but(Ability.SEVERAL_TENSORS, Ability.STRIDES, Ability.GRADIENTS)

    def parameter(self, weight: Array) -> object:
        return sys.modules["torch"].nn.Parameter(super().parameter(weight))

    def step(self, gradients: Gradients) -> None:
        with _default_dtype_for(self.setup):
            super().step(gradients)


class UsersTrain(TrainAdapter):
    """The factory is given its learning rate as a number, which cannot change."""

    cannot = TrainAdapter.cannot | {Ability.CHANGES}


class _OnArrays(Adapter):
    cannot = all_but(Ability.STRIDES, Ability.GRADIENTS)
    _given: list[Any]

    def __init__(self, setup: Setup, make: Make) -> None:
        super().__init__(setup)
        self.made = make(params=[self.parameter(w) for w in setup.weights], **setup.settings)

    def parameter(self, weight: Array) -> object:
        return weight

    def weights(self) -> list[Array]:
        return list(self.setup.weights)

    def gradients(self) -> list[Array]:
        return self._given


class StepsWithAList(_OnArrays):
    """An object that was given arrays, and has ``step(gradients)``."""

    cannot = _OnArrays.cannot - {Ability.SEVERAL_TENSORS}

    def bare_step(self, gradients: Gradients) -> Callable[[], object]:
        self._given = [only_dense([gradient]) for gradient in gradients]
        return partial(self.made.step, list(self._given))


class AppliesPairs(_OnArrays):
    """An object with ``apply_gradients``, on arrays."""

    cannot = _OnArrays.cannot - {Ability.SEVERAL_TENSORS}

    def __init__(self, setup: Setup, make: Make) -> None:
        super().__init__(setup, make)
        if hasattr(self.made, "learning_rate"):
            self.cannot -= {Ability.CHANGES}

    def bare_step(self, gradients: Gradients) -> Callable[[], object]:
        self._given = [only_dense([gradient]) for gradient in gradients]
        pairs = list(zip(self._given, self.setup.weights, strict=True))
        return partial(self.made.apply_gradients, pairs)

    def set(self, name: str, value: object, group: int | None = None) -> None:
        self.require(Ability.CHANGES)
        self.made.learning_rate = value


class StepFunction(_OnArrays):
    """``step(w, g)``, which may also take ``lr`` and ``indices``. It changes the weights, or
    returns the new ones."""

    _current: Any = None
    _passed: Any = None

    def __init__(self, setup: Setup, make: Make, rate: object) -> None:
        super().__init__(setup, make)
        names = {p.name for p in parameters_of(self.made)}
        if "indices" in names:
            self.cannot -= {Ability.SPARSE_GRADIENTS}
        self.rate = dict.fromkeys(sorted(names & {"lr", "learning_rate"})[-1:], rate)
        if self.rate:
            self.cannot -= {Ability.CHANGES}

    def operand(self, array: Array) -> object:
        """What the function takes for an array, on the same memory."""
        return array

    def bare_step(self, gradients: Gradients) -> Callable[[], object]:
        (w,) = self.weights()
        (gradient,), more = gradients, dict(self.rate)
        assert gradient is not None
        if Ability.SPARSE_GRADIENTS not in self.cannot:
            rows = np.arange(len(w)) if gradient.indices is None else gradient.indices
            more["indices"] = self.operand(rows)
        self._given = [gradient.values]
        function, g = partial(self.made, **more), self.operand(gradient.values)
        self._current = self._passed = self.operand(w)

        def call() -> None:
            if (new := function(self._current, g)) is not None:
                self._current = new

        return call

    def weights(self) -> list[Array]:
        """Weights that the function returned are copied only here, outside a benchmark's timing."""
        (w,), new = self.setup.weights, self._current
        if new is self._passed:
            return [w]
        if tuple(np.shape(new)) != w.shape:
            raise UsageError(f"the step function must return None, or weights of shape {w.shape}")
        w[...] = new.detach().double().numpy() if is_instance(new, "torch", "Tensor") else new
        self._passed = new
        return [w]

    def set(self, name: str, value: object, group: int | None = None) -> None:
        self.require(Ability.CHANGES)
        self.rate = dict.fromkeys(self.rate, value)


class TorchStepFunction(StepFunction):
    def parameter(self, weight: Array) -> object:
        return sys.modules["torch"].nn.Parameter(self.operand(weight))

    def operand(self, array: Array) -> object:
        torch = sys.modules["torch"]
        if array.dtype.name == "bfloat16":
            return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
        return torch.from_numpy(array)


class UsersSchedule(Adapter):
    """A function of the step, a Keras callback, or a scheduler like torch's, timm's or Paddle's.
    Its one weight is the learning rate.

    ``rate_name`` is the op's setting for the initial learning rate, if the op has one. The
    optimizer that the scheduler drives starts with that value.
    """

    def __init__(
        self,
        setup: Setup,
        make: Make,
        rate_name: str | None,
        drives_optimizer: bool,
        takes_metric: bool,
    ) -> None:
        if drives_optimizer:
            self.cannot -= {Ability.GROUPS, Ability.SEVERAL_TENSORS}
        super().__init__(setup)
        first_rate = setup.settings[rate_name] if rate_name else 1.0
        owns = [group.settings for group in setup.groups] or [{}]
        #: The group whose rate is shown.
        self._group, self._takes_metric = owns.index({}), takes_metric
        self._optimizer: Any = _stepped_sgd(first_rate, owns) if drives_optimizer else None
        self.made, self._steps = make(optimizer=self._optimizer, **setup.settings), 0
        #: What a function of the metric has last given.
        self._last_rate = first_rate
        self.is_callback = hasattr(self.made, "on_epoch_begin")
        if self.is_callback:
            self._optimizer = SimpleNamespace(learning_rate=float(first_rate))
            self.made.set_model(SimpleNamespace(optimizer=self._optimizer))
            if takes_metric:
                self.made.on_train_begin()
        elif hasattr(self.made, "state_dict"):
            self.cannot -= {Ability.SAVING}

    def _step_on(self, metric: float) -> None:
        if self.is_callback:
            logs = {self.setup.settings.get("monitor", "val_loss"): metric}
            self.made.on_epoch_end(self._steps - 1, logs)
        elif hasattr(self.made, "step"):
            self.made.step(metric)
        else:
            self._last_rate = self.made(metric)

    def step(self, gradients: Gradients) -> None:
        self._steps += 1
        if self._takes_metric:
            self._step_on(only_dense(gradients[:1]).item())
        elif self.is_callback:
            self.made.on_epoch_begin(self._steps - 1)
        elif hasattr(self.made, "step_update"):
            # timm's are told the step, and follow either its epochs or its updates.
            self.made.step(self._steps)
            self.made.step_update(self._steps)
        elif callable(getattr(self.made, "epoch", None)):
            # Some of fluid's go by epochs.
            self.made.epoch()
        elif hasattr(self.made, "step"):
            self.made.step()

    def weights(self) -> list[Array]:
        if self.is_callback:
            rate = self._optimizer.learning_rate
        elif hasattr(self.made, "step") and self._optimizer is not None:
            rate = float(self._optimizer.param_groups[self._group]["lr"])
        elif hasattr(self.made, "get_last_lr"):
            rate = self.made.get_last_lr()
        elif hasattr(self.made, "step"):
            rate = self.made()
        else:
            rate = self._last_rate if self._takes_metric else self.made(self._steps)
        return [np.ravel(np.asarray(rate, float))]

    def save(self) -> tuple[int, object, object]:
        driven = None if self._optimizer is None else self._optimizer.state_dict()
        return self._steps, deepcopy(driven), deepcopy(self.made.state_dict())

    def load(self, saved: tuple[int, object, object]) -> None:
        self._steps, driven, own = saved
        if self._optimizer is not None:
            self._optimizer.load_state_dict(driven)
        if hasattr(self.made, "load_state_dict"):
            self.made.load_state_dict(own)
        else:
            self.made.set_state_dict(own)


def _stepped_sgd(rate: float, groups: Sequence[dict[str, Any]]) -> object:
    """torch's SGD if that is loaded, or else `impl`'s. It has stepped, or a scheduler warns."""
    torch = sys.modules.get("torch")
    if torch is None:
        ours = impl.torch.optim.SGD(
            [own | {"params": [np.zeros(1)]} for own in groups], rate, momentum=0.9
        )
        ours.step([None] * len(groups))
        return ours
    theirs = torch.optim.SGD(
        [own | {"params": [torch.zeros(1)]} for own in groups], rate, momentum=0.9
    )
    theirs.step()
    return theirs
