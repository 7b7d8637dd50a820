"""A kernel written in Python: how its factory is called, and which adapter drives the result."""

import inspect
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import impl
from impl.operands import Array
from reference.drivers.schedulers import built
from reference.optimizers import paddle, torch
from reference.optimizers.keras import KerasAdapter
from reference.optimizers.protocol import Ability, Adapter, Gradient, Setup, only_dense
from suites.check import adapters
from suites.check.adapters import is_instance, is_subclass, parameters_of
from suites.core.precision import Precision
from suites.core.spec import Settings, Spec
from suites.core.subjects.adapters import adapter_for
from suites.errors import UsageError

#: What an argument for the parameters, or for a scheduler's optimizer, may be called.
_SUBJECT = re.compile(
    r"[pwx]s?|opt\w*|\w*(params?|parameters?|weights?|vars?|variables?|tensors?)|var_list|theta|model"
)
#: The adapters' own names for that argument.
_SUBJECT_NAMES = ("params", "parameters", "optimizer")

#: For each framework's optimizers: its module, their base class there, and their adapter.
_FRAMEWORKS: list[tuple[str, str, Callable[..., Adapter]]] = [
    ("torch", "optim.Optimizer", adapters.UsersTorch),
    ("paddle", "optimizer.Optimizer", paddle.PaddleAdapter),
    ("keras", "optimizers.Optimizer", KerasAdapter),
    ("tensorflow", "compat.v1.train.Optimizer", adapters.UsersTrain),
]


def _adapter_by_type(kind: object) -> Callable[..., Adapter] | None:
    for module, base, adapter in _FRAMEWORKS:
        if is_subclass(kind, module, base):
            return adapter
    return adapter_for(kind) if isinstance(kind, type) else None


def _subject_of(named: list[inspect.Parameter], spec: Spec) -> str | None:
    """The argument for the parameters. Any other that must be given has to be a setting."""
    unknown = [
        p.name
        for p in named
        if p.name in _SUBJECT_NAMES or (p.default is p.empty and p.name not in spec.names)
    ]
    subject = next(filter(_SUBJECT.fullmatch, unknown), None)
    if stray := [
        p.name for p in named if p.name in unknown and p.name != subject and p.default is p.empty
    ]:
        other = "`optimizer`" if spec.schedules else "the parameters, `params`"
        raise UsageError(
            f"the factory asks for {', '.join(stray)}, but can be given only {other}, and the "
            f"settings of {spec.op.id}: {', '.join(spec.names)}"
        )
    return subject


class Factory:
    """It is called with the settings that it has arguments for, and with the parameters if it has
    an argument for those. A subclass of `Adapter` is called with the setup."""

    precision = Precision()

    def __init__(
        self, factory: Callable[..., Any], spec: Spec, given: Settings, dtype: str
    ) -> None:
        self._factory, self._spec, self._dtype = factory, spec, dtype
        self._settings = spec.defaults | spec.needed(given) | given
        self._new_adapter: Callable[[Setup], Adapter]
        if isinstance(factory, type) and issubclass(factory, Adapter):
            self._new_adapter, self.takes = factory, set(spec.names)
        else:
            self._read_signature()
            self._new_adapter = self._chosen()
        first = self.start(Setup([np.zeros(2)])).inner
        self.cannot = first.cannot
        if not spec.record.takes.dense:
            self.cannot |= {Ability.STRIDES}
        if isinstance(first, adapters.UsersSchedule) and (first.is_callback or self._subject):
            self.takes.add("lr")
        if isinstance(first, adapters.StepFunction) and first.rate:
            self.takes.add(str(spec.rate))

    def _read_signature(self) -> None:
        found = parameters_of(self._factory)
        named = [p for p in found if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
        self._subject = _subject_of(named, self._spec)
        self._takes_anything = any(p.kind is p.VAR_KEYWORD for p in found)
        self._named = {p.name for p in named}
        self.takes = {x for x in self._spec.names if self._takes_anything or x in self._named}

    def start(self, setup: Setup) -> "_Converting":
        settings = dict(self._settings)
        for name, value in setup.settings.items():
            # JSON has no tuples.
            is_pair = isinstance(self._spec.defaults.get(name), tuple)
            settings[name] = tuple(value) if is_pair else value
        weights = [weight.astype(self._dtype) for weight in setup.weights]
        inner = self._new_adapter(replace(setup, weights=weights, settings=settings))
        return _Converting(inner, self._spec, self._dtype)

    def _make(self, **arguments: object) -> object:
        """The factory's result. Its ``**kwargs`` get only the settings that are not defaults."""
        subject = next((arguments.pop(x) for x in _SUBJECT_NAMES if x in arguments), None)
        driven_rate = "lr" if self._spec.schedules and self._subject else None
        passed = {self._subject: subject} if self._subject else {}
        for name, value in arguments.items():
            is_changed = name != driven_rate and value != self._spec.defaults.get(name, ...)
            if name in self._named or (self._takes_anything and is_changed):
                passed[name] = built(value, partial(_inner_scheduler, subject))
        return self._factory(**passed)

    def _chosen(self) -> Callable[[Setup], Adapter]:
        if self._spec.schedules:
            drives = bool(self._subject)
            return partial(adapters.UsersSchedule, make=self._make, drives_optimizer=drives)
        if adapter := _adapter_by_type(self._factory):
            return partial(adapter, make=self._make)
        made, framework = self._sample()
        if adapter := _adapter_by_type(type(made)):
            return partial(adapter, make=self._make)
        if framework == "paddle":
            return partial(paddle.PaddleAdapter, make=self._make)
        if hasattr(made, "apply_gradients"):
            return partial(adapters.AppliesPairs, make=self._make)
        if hasattr(made, "step") and self._subject:
            stepping = adapters.UsersTorch if framework == "torch" else adapters.StepsWithAList
            return partial(stepping, make=self._make)
        if not callable(made):
            raise UsageError(f"the factory must give an optimizer or a step function, not {made!r}")
        kind = adapters.TorchStepFunction if framework == "torch" else adapters.StepFunction
        return lambda setup: kind(setup, self._make, setup.settings.get(str(self._spec.rate)))

    def _sample(self) -> tuple[object, str]:
        """One result of the factory, and the framework whose parameters it took for that.

        A plain function cannot say which it wants, so it is offered arrays, and then the
        parameters of each framework that it has loaded.
        """
        weight = np.zeros(2, self._dtype)
        offers: dict[str, Callable[[], object]] = {
            "numpy": lambda: weight,
            "torch": lambda: sys.modules["torch"].nn.Parameter(torch.as_tensor(weight)),
            "paddle": lambda: paddle.as_parameter(weight, "w0"),
        }
        refusal = None
        for framework, parameter in offers.items():
            if framework in sys.modules and (self._subject or refusal is None):
                try:
                    return self._make(params=[parameter()], **self._settings), framework
                except (TypeError, AttributeError, ValueError) as error:
                    refusal = error
        assert refusal is not None
        raise refusal


class _Converting(Adapter):
    """Gives a kernel its gradients in its own dtype, and as rows if the op takes no others."""

    def __init__(self, inner: Adapter, spec: Spec, dtype: str) -> None:
        self.inner, self._spec, self._dtype = inner, spec, dtype
        self.setup, self.cannot = inner.setup, inner.cannot

    def step(self, gradients: Sequence[Gradient | None]) -> None:
        values = only_dense(gradients).astype(self._dtype)
        takes_rows = Ability.SPARSE_GRADIENTS not in self.cannot
        self.inner.step([self._spec.gradient(values) if takes_rows else Gradient(values)])

    def set(self, name: str, value: object, group: int | None = None) -> None:
        self.inner.set(name, value, group)

    def weights(self) -> list[Array]:
        weights = self.inner.weights()
        got, expected = (
            np.size(weights[0]),
            1 if self._spec.schedules else self.setup.weights[0].size,
        )
        if got != expected:
            raise UsageError(f"the step gave {got} numbers, not {expected}")
        return weights


def _inner_scheduler(optimizer: object, name: str, settings: Settings) -> object:
    """One of those that a scheduler is made of, of the same make as its optimizer."""
    module = (
        sys.modules["torch"] if is_instance(optimizer, "torch", "optim.Optimizer") else impl.torch
    )
    return getattr(module.optim.lr_scheduler, name)(optimizer=optimizer, **settings)
