"""A kernel written in Python: how its factory is called, and which adapter drives the result."""

import inspect
import re
import sys
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import impl
from impl.records import Role
from reference.drivers import optax
from reference.drivers.schedulers import built
from reference.optimizers import paddle, torch
from reference.optimizers.keras import KerasAdapter
from reference.optimizers.optax import OptaxAdapter
from reference.optimizers.protocol import Ability, Adapter, Setup
from reference.optimizers.tensorflow import TrainAdapter
from reference.optimizers.torch import TorchAdapter
from suites.check import adapters, libraries
from suites.check.adapters import is_instance, is_subclass, parameters_of
from suites.check.converting import Converting, with_pairs
from suites.check.spelling import Spelling
from suites.core.inputs import SHAPE
from suites.core.precision import Precision
from suites.core.running import KernelError
from suites.core.spec import Settings, Spec, replaced, whole_name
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
    ("tf_keras", "optimizers.Optimizer", libraries.TfKeras),
    ("tf_keras", "optimizers.legacy.Optimizer", libraries.TfKeras),
    ("optax", "GradientTransformation", OptaxAdapter),
    ("optax", "MultiSteps", OptaxAdapter),
    ("mlx.optimizers", "Optimizer", libraries.Mlx),
]
#: The adapters that put their tensors on the device that they are told.
_ON_DEVICES = (adapters.UsersTorch, OptaxAdapter, libraries.Mlx)


def _adapter_by_type(kind: object) -> Callable[..., Adapter] | None:
    for module, base, adapter in _FRAMEWORKS:
        if is_subclass(kind, module, base):
            return adapter
    return adapter_for(kind) if isinstance(kind, type) else None


def _subject_of(
    named: list[inspect.Parameter], spec: Spec, settings: Collection[str]
) -> str | None:
    """The argument for the parameters. Any other that must be given has to be a setting."""
    unknown = [
        p.name
        for p in named
        if p.name in _SUBJECT_NAMES or (p.default is p.empty and p.name not in settings)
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


def _live_names(adapter: Adapter) -> Collection[str] | None:
    """The names under which a running optimizer keeps its settings. None if they are the op's."""
    optimizer: Any = getattr(adapter, "optimizer", None)
    if isinstance(adapter, TorchAdapter) and hasattr(optimizer, "param_groups"):
        return list(optimizer.param_groups[0])
    if isinstance(adapter, KerasAdapter | libraries.Mlx | libraries.TfKeras):
        return ["learning_rate", *vars(optimizer), *getattr(optimizer, "_hyper", ())]
    return None


def _is_plain(value: object) -> bool:
    if isinstance(value, tuple | list):
        return all(map(_is_plain, value))
    return isinstance(value, int | float | str)


class Factory:
    """It is called with the settings that it has arguments for, and with the parameters if it has
    an argument for those. A subclass of `Adapter` is called with the setup."""

    precision = Precision()
    most_elements = None
    dialect = ""

    def __init__(
        self, factory: Callable[..., Any], spec: Spec, given: Settings, dtype: str, device: str = ""
    ) -> None:
        self._factory, self._spec, self._dtype, self._device = factory, spec, dtype, device
        self._settings = spec.defaults | spec.needed(given) | given
        self._own_defaults: Settings = {}
        self._live: Spelling | None = None
        self._changes_a_variable = False
        self._new_adapter: Callable[[Setup], Adapter]
        if isinstance(factory, type) and issubclass(factory, Adapter):
            self._new_adapter, self.takes = factory, set(spec.names)
        else:
            self._read_signature()
            self._new_adapter = self._chosen()
        first = self._first_run()
        self.cannot = first.cannot
        self._learn_from(first)

    def _first_run(self) -> Adapter:
        setup = Setup([np.zeros(0 if self._spec.schedules else SHAPE)])
        had_torch = "torch" in sys.modules
        try:
            return self.start(setup).inner
        except KernelError:
            if had_torch or "torch" not in sys.modules:
                raise
        # A library such as transformers loads torch at its first use, and wants torch's optimizer.
        return self.start(setup).inner

    def _read_signature(self) -> None:
        found = parameters_of(self._factory)
        named = [p for p in found if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
        self._spelling = Spelling(self._spec, [p.name for p in named])
        self._subject = _subject_of(named, self._spec, self._spelling.ours)
        self._takes_anything = any(p.kind is p.VAR_KEYWORD for p in found)
        self.takes = set(self._spec.names) if self._takes_anything else self._spelling.settings
        self._own_defaults = {p.name: p.default for p in named if _is_plain(p.default)}

    def _learn_from(self, first: Adapter) -> None:
        """Note the settings and abilities that can be seen only on a running optimizer."""
        spec = self._spec
        drives = isinstance(first, adapters.UsersSchedule) and (first.is_callback or self._subject)
        if drives and Role.RATE in spec.spellings:
            # The scheduler reads this setting from the optimizer that it drives.
            self.takes.add(spec.spellings[Role.RATE])
        if isinstance(first, adapters.StepFunction) and first.rate:
            self.takes.add(str(spec.rate))
        if isinstance(first, OptaxAdapter):
            self.dialect = "optax"
            if spec.rate not in self.takes:
                self.cannot |= {Ability.CHANGES}
        if isinstance(first, TrainAdapter):
            self._changes_a_variable = Ability.CHANGES not in self.cannot
        if (names := _live_names(first)) is not None:
            self._live = Spelling(spec, names)
        # A group's learning rate is a factor in Paddle, and the rate itself in torch.
        if isinstance(first, TorchAdapter) and spec.op.framework == "paddle":
            self.cannot |= {Ability.GROUPS}
        if isinstance(first, paddle.PaddleAdapter) and spec.op.framework != "paddle":
            self.cannot |= {Ability.GROUPS}
            self._live = Spelling(spec, ["learning_rate"])
        places = isinstance(first, _ON_DEVICES) or self._new_adapter is self._factory
        if self._device and not places:
            raise UsageError(
                "a device can be given for the optimizers of torch, optax and MLX, and for an "
                "Adapter of your own. For any other, choose the device in your own code"
            )

    def without_defaults(self, arguments: Settings) -> Settings:
        """The arguments that differ from the factory's own defaults."""
        return {k: x for k, x in arguments.items() if self._own_defaults.get(k, ...) != x}

    def defaults(self) -> Settings | None:
        found: Settings = {}
        flat = self._spelling.flat(self._own_defaults) if self._own_defaults else ()
        for name, value in flat:
            whole = whole_name(name)
            if whole in self._spec.defaults:
                found = replaced({whole: self._spec.defaults[whole]} | found, name, value)
        return with_pairs(self._spec, found)

    def start(self, setup: Setup) -> Converting:
        spec = self._spec
        setup = replace(
            setup,
            settings=self._settings | with_pairs(spec, setup.settings),
            changing=[spec.rate] if spec.rate and self._changes_a_variable else [],
            device=self._device,
        )
        return Converting(setup, self._new_adapter, spec, self._dtype, self._live)

    def _make(self, **arguments: object) -> object:
        subject = next((arguments.pop(x) for x in _SUBJECT_NAMES if x in arguments), None)
        passed = self.arguments(arguments)
        if self._spec.record.dialect.is_pure:
            passed = optax.built(sys.modules.get("optax", impl.optax), passed)
        else:
            passed = {k: built(x, partial(_inner_scheduler, subject)) for k, x in passed.items()}
        return self._factory(**passed, **({self._subject: subject} if self._subject else {}))

    def arguments(self, arguments: Settings) -> Settings:
        """What the factory is given for these settings. Its ``**kwargs`` get no default."""
        passed = self._spelling.theirs(arguments)
        for name, value in passed.items():
            # Keras has None for no decay, where other libraries have 0.
            is_decay = self._spec.meaning(self._spelling.ours[name][0]) is Role.WEIGHT_DECAY
            if value is None and is_decay and name in self._own_defaults:
                passed[name] = 0.0
        drives = self._subject or hasattr(self._factory, "on_epoch_begin")
        driven_rate = "lr" if self._spec.schedules and drives else None
        for name in arguments.keys() - self._spelling.settings - {driven_rate}:
            if self._takes_anything and arguments[name] != self._spec.defaults.get(name, ...):
                passed[name] = arguments[name]
        return passed

    def _chosen(self) -> Callable[[Setup], Adapter]:
        if self._spec.schedules:
            drives = bool(self._subject)
            return partial(
                adapters.UsersSchedule,
                make=self._make,
                rate_name=self._spec.spellings.get(Role.RATE),
                drives_optimizer=drives,
                takes_metric=self._spec.record.takes.metric,
            )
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
            raise UsageError(
                f"the factory must return an optimizer or a step function, not {made!r}"
            )
        kind = adapters.TorchStepFunction if framework == "torch" else adapters.StepFunction
        return lambda setup: kind(setup, self._make, setup.settings.get(str(self._spec.rate)))

    def _sample(self) -> tuple[object, str]:
        """One result of the factory, and the framework whose parameters it took for that.

        A plain function cannot say which it wants, so it is offered arrays, and then the
        parameters of each framework that it has loaded.
        """
        weight = np.zeros(SHAPE, self._dtype)
        offers: dict[str, Callable[[], object]] = {
            "numpy": lambda: weight,
            "torch": lambda: sys.modules["torch"].nn.Parameter(
                torch.as_tensor(weight).to(self._device or None)
            ),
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


def _inner_scheduler(optimizer: object, name: str, settings: Settings) -> object:
    """Build a scheduler that is nested in another, from the same library as its optimizer."""
    module = (
        sys.modules["torch"] if is_instance(optimizer, "torch", "optim.Optimizer") else impl.torch
    )
    return getattr(module.optim.lr_scheduler, name)(optimizer=optimizer, **settings)
