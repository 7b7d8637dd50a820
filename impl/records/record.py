"""An op's record, which is applied to the op's class or function as a decorator."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

from impl.records.algorithms import Algorithm
from impl.records.roles import Role, Slot
from impl.records.traits import Decay, Takes, Traits

Target = TypeVar("Target", bound=Callable[..., object])


@dataclass(frozen=True, eq=False, kw_only=True)
class Dialect:
    """What holds for all ops of one module of a framework."""

    #: The framework as prose names it, and the module of `impl` that has the ops.
    title: str
    module: str
    #: The framework's own path to that module, where `impl` has a shorter one.
    full_module: str = ""
    #: The roles of the arguments that many of its ops have.
    arguments: Mapping[str, Role] = field(default_factory=dict)
    decay: Decay = Decay.COUPLED
    #: Whether its optimizers take groups of parameters, each with settings of its own.
    has_groups: bool = False
    #: Whether each parameter counts its own steps. Otherwise the optimizer has one count for all.
    counts_per_parameter: bool = False
    #: Whether the caller keeps the slots, and passes them at each step.
    caller_keeps_state: bool = False
    #: Whether its ops are functions that return pure functions, whose state the caller keeps.
    is_pure: bool = False
    #: Whether its schedulers set the learning rate of an optimizer, and start from that rate.
    drives_optimizer: bool = False
    #: Whether its schedulers compute in float32.
    float32_rates: bool = False
    #: Whether its ops can be ported, where their algorithm has a common form.
    portable: bool = False

    @property
    def name(self) -> str:
        """Its folder in `impl`."""
        return self.module.partition(".")[0]


@dataclass(frozen=True, eq=False)
class Record:
    dialect: Dialect
    algorithm: Algorithm
    _: KW_ONLY
    #: Roles by name, beside the dialect's. A member of a pair is written as in ``betas[0]``.
    arguments: Mapping[str, Role] = field(default_factory=dict)
    slots: Mapping[str, Slot] = field(default_factory=dict)
    traits: Traits = field(default_factory=Traits)
    takes: Takes = field(default_factory=Takes)
    #: The class or function that it decorates.
    target: Callable[..., object] = object
    #: The docstring that is written there. ``help()`` shows the op's reference text after it.
    about: str = ""

    def __call__(self, target: Target) -> Target:
        record = replace(self, target=target, about=inspect.getdoc(target) or "")
        if reference := _reference_texts().get(record.op):
            target.__doc__ = f"{record.about}\n\n{reference}"
        setattr(target, _ATTRIBUTE, record)
        _DECLARED[record.op] = record
        return target

    @property
    def name(self) -> str:
        return self.target.__name__

    @property
    def op(self) -> str:
        """The op's id: its path in `impl`, without the ``impl.``."""
        return f"{self.dialect.module}.{self.name}"

    @property
    def in_framework(self) -> str:
        """What a program for the real framework calls it."""
        return f"{self.dialect.full_module or self.dialect.module}.{self.name}"

    @cached_property
    def signature(self) -> Mapping[str, inspect.Parameter]:
        return inspect.signature(self.target).parameters

    @cached_property
    def roles(self) -> Mapping[str, Role]:
        """The role of each of its arguments that has one."""
        shared = self.dialect.arguments.items()
        return {name: role for name, role in shared if name in self.signature} | {**self.arguments}

    def argument(self, role: Role) -> str | None:
        """What it calls the argument with this role, if it has one."""
        return next((name for name, own in self.roles.items() if own is role), None)

    def by_role(self, settings: Mapping[str, object]) -> dict[Role, object]:
        """The settings that have a role, keyed by that role."""
        flat = {**settings, **flattened(settings)}
        return {role: flat[name] for name, role in self.roles.items() if name in flat}

    def spelled(self, values: Mapping[Role, object]) -> dict[str, object]:
        """The reverse of `by_role`. A value that the op has no argument for is left out."""
        settings: dict[str, object] = {}
        pairs: dict[str, dict[str, object]] = {}
        for role, value in values.items():
            name, _, position = (self.argument(role) or "").partition("[")
            if position:
                pairs.setdefault(name, {})[position] = value
            elif name:
                settings[name] = value
        for name, members in pairs.items():
            settings[name] = tuple(members[position] for position in sorted(members))
        return settings

    def decay(self, settings: Mapping[str, object]) -> Decay:
        """How it applies weight decay, under these settings."""
        if self.by_role(settings).get(Role.DECOUPLED):
            return Decay.DECOUPLED
        return self.traits.decay or self.dialect.decay

    def __reduce__(self) -> tuple[Callable[..., object], tuple[object]]:
        """There is one record for each op, so a copy is the record itself."""
        return record_of, (self.target,)


#: The packages of `impl` that declare ops. Each has a ``dialect.py``.
DIALECTS = sorted(file.parent.name for file in Path(__file__).parents[1].glob("*/dialect.py"))
REFERENCE_TEXTS = Path(__file__).with_name("reference.txt")
_ATTRIBUTE = "_record"
_DECLARED: dict[str, Record] = {}


@cache
def _reference_texts() -> dict[str, str]:
    """The help texts by op. They are generated in advance, as making one loads every dialect."""
    _, *sections = REFERENCE_TEXTS.read_text("utf-8").split("\n## ")
    return dict(section.strip().split("\n\n", 1) for section in sections)


def record_of(op: object) -> Record:
    """The record of a function, a class or an instance. A user's subclass has its base's."""
    record = getattr(op, _ATTRIBUTE, None)
    if not isinstance(record, Record):
        raise TypeError(f"{op!r} is not one of impl's ops")
    return record


def declared() -> list[Record]:
    """The records of all ops, ordered by dialect, whatever the order of the imports."""
    for name in DIALECTS:
        # Asking for its members imports those that are imported on first use.
        inspect.getmembers(import_module(f"impl.{name}"))
    return sorted(_DECLARED.values(), key=lambda x: DIALECTS.index(x.op.partition(".")[0]))


def flattened(settings: Mapping[str, object]) -> dict[str, Any]:
    """With each member of a list or a pair on its own: ``betas[0]`` and ``betas[1]``."""
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        if isinstance(value, tuple | list):
            flat.update({f"{name}[{i}]": member for i, member in enumerate(value)})
        else:
            flat[name] = value
    return flat
