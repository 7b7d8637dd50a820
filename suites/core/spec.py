"""An op's settings: their names, defaults and examples, and what its twins call them."""

import inspect
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from impl.operands import Array
from impl.records import Record, Role, flattened
from impl.records.roles import NOT_SETTINGS
from reference.case import Case
from reference.optimizers.protocol import Gradient
from suites import catalogue
from suites.catalogue.record import HALVES, Op
from suites.errors import UsageError
from suites.settings import require_known

Settings: TypeAlias = dict[str, Any]
#: What a setting means: its role, or if it has none, its name.
Meaning: TypeAlias = Role | str

#: These look at a whole tensor, which a check of elements cannot.
_NORMS = (Role.CLIPNORM, Role.GLOBAL_CLIPNORM)
#: Any other list in a torch scheduler's arguments has a value for each group.
_LISTS = (Role.MILESTONES, Role.VALUES, Role.SCHEDULERS)


def whole_name(flat_name: str) -> str:
    """The setting that a flat name belongs to, such as ``betas`` for ``betas[0]``."""
    return flat_name.partition("[")[0]


def replaced(settings: Settings, flat_name: str, value: object) -> Settings:
    name, _, position = flat_name.removesuffix("]").partition("[")
    if position:
        members = list(settings[name])
        members[int(position)] = value
        value = type(settings[name])(members)
    return {**settings, name: value}


def _is_plain(value: object) -> bool:
    if isinstance(value, tuple | list):
        return all(map(_is_plain, value))
    return not isinstance(value, dict)


def has_settings(op: Op) -> bool:
    return op.kind in ("optimizer", "scheduler")


def can_be_checked(op: Op) -> bool:
    return has_settings(op) and op.record.algorithm.elementwise and not op.record.takes.metric


@dataclass(frozen=True, eq=False)
class Spec:
    op: Op
    #: Whether it may have the settings that look at a whole tensor.
    whole: bool = False

    @classmethod
    def of_any(cls, name: str) -> "Spec":
        """An optimizer or a scheduler."""
        name = name.removeprefix("impl.")
        if name not in catalogue.OPS:
            catalogue.select([name])
            raise UsageError(f"{name!r} must name exactly one op")
        if not has_settings(catalogue.OPS[name]):
            raise UsageError(
                f"{name} is neither an optimizer that is given gradients nor a scheduler"
            )
        return cls(catalogue.OPS[name], whole=True)

    @classmethod
    def named(cls, name: str) -> "Spec":
        """One whose elements can be checked each on its own, as in a log."""
        op = cls.of_any(name).op
        if not can_be_checked(op):
            raise UsageError(
                f"{op.id} is neither an element-wise optimizer nor a scheduler that depends "
                "only on the step"
            )
        return cls(op)

    @classmethod
    def of_kernel(cls, name: str) -> "Spec":
        """One that a kernel can be checked against."""
        spec = cls.of_any(name)
        if spec.record.takes.needs:
            raise UsageError(
                f"{spec.op.id} is neither an optimizer that is given gradients nor a scheduler"
            )
        return spec

    def is_elementwise(self, settings: Settings) -> bool:
        """Whether each element's steps depend on no other element, under these settings."""
        values = self.by_meaning(settings)
        return self.record.algorithm.elementwise and not any(map(values.get, _NORMS))

    @cached_property
    def record(self) -> Record:
        return self.op.record

    @cached_property
    def case(self) -> Case:
        return next(self.op.cases(catalogue.SEED))[1]

    @property
    def schedules(self) -> bool:
        return self.op.kind == "scheduler"

    @property
    def title(self) -> str:
        return f"{self.record.dialect.title}'s {self.record.name}"

    def gradient(self, values: Array) -> Gradient:
        """An op that takes a gradient only as rows is given all of them."""
        return Gradient(values, None if self.record.takes.dense else np.arange(len(values)))

    @cached_property
    def given_slots(self) -> list[str]:
        """Those that the caller keeps. As settings, they stand for their starting values."""
        return list(self.op.bench.slots) if self.op.bench else []

    @cached_property
    def roles(self) -> dict[str, Role]:
        """``lr`` stands for the learning rate of the optimizer that a scheduler drives."""
        roles = dict(self.record.roles)
        if self.record.dialect.drives_optimizer:
            roles["lr"] = Role.RATE
        return roles

    def meaning(self, name: str) -> Meaning:
        return self.roles.get(name, name)

    def by_meaning(self, settings: Settings) -> dict[Meaning, Any]:
        """A pair whose members have roles, such as ``betas``, is there as those members."""
        return {self.meaning(name): value for name, value in self.spread(settings).items()}

    def spread(self, settings: Settings) -> Settings:
        """With ``betas[0]`` and ``betas[1]`` for ``betas``, as other dialects have two names."""
        spread: Settings = {}
        for name, value in settings.items():
            spread |= flattened({name: value}) if f"{name}[0]" in self.roles else {name: value}
        return spread

    @cached_property
    def _parameters(self) -> Settings:
        """Each setting's default, or ``inspect.Parameter.empty``."""
        left_out = NOT_SETTINGS if self.whole else {*NOT_SETTINGS, *_NORMS}
        defaults = {
            name: parameter.default
            for name, parameter in self.record.signature.items()
            if self.meaning(name) not in left_out
        }
        if self.op.bench:
            defaults |= {name: 0.0 for name, fill in self.op.bench.slots.items() if not fill}
        if self.record.dialect.drives_optimizer:
            defaults["lr"] = inspect.Parameter.empty
        return defaults

    @property
    def names(self) -> list[str]:
        return list(self._parameters)

    @cached_property
    def spellings(self) -> dict[Meaning, str]:
        """Its own name for each of its settings."""
        names = self.spread(self._parameters)
        return {self.meaning(name): name for name in names}

    @cached_property
    def defaults(self) -> Settings:
        return {k: x for k, x in self._parameters.items() if x is not inspect.Parameter.empty}

    @property
    def required(self) -> list[str]:
        return [name for name in self.names if name not in self.defaults]

    def needed(self, given: Settings) -> Settings:
        """Values for the settings that it cannot do without, after which ``given`` holds."""
        names, length = self.required, self.spellings.get(Role.PERIOD, "")
        # One cycle's length may be given in epochs instead, and so has the default None.
        if self.defaults.get(length, 0) is None and self.spellings.get(Role.EPOCHS) not in given:
            names.append(length)
        if self.rate and self.defaults.get(self.rate, 0) is None:
            names += filter(None, [self.rate, self.spellings.get(Role.OWN_RATE)])
        # Hugging Face's cosines with a floor take it in one of two ways.
        floors = [self.spellings.get(role, "") for role in (Role.FLOOR, Role.FLOOR_SHARE)]
        if all(self.defaults.get(name, 0) is None and name not in given for name in floors):
            names.append(floors[1])
        return {name: self.examples[0][name] for name in names}

    @cached_property
    def rate(self) -> str | None:
        """What an optimizer calls its learning rate."""
        return None if self.schedules else self.spellings.get(Role.RATE)

    @cached_property
    def examples(self) -> list[Settings]:
        """The catalogue's settings for it, which are made to expose mistakes. The main one is
        first."""
        common: Settings = {}
        if self.schedules:
            common = {"lr": 0.5}
        elif self.op.bench:
            common = {**self.op.bench.args, **self.op.bench.slots}
        found: list[Settings] = []
        for config, case in self.op.cases(catalogue.SEED):
            is_usual = case.driver == self.case.driver and case.dtype not in HALVES
            if not is_usual or config.refused or config.known or "$impl" in case.args:
                continue
            given = self._for_one_group({**common, **case.args})
            if self.spellings.get(Role.LAST_STEP) in given or given in found:
                continue
            if self.rate and given.get(self.rate, 0) is None:
                continue
            if not found or all(map(_is_plain, given.values())):
                found.append(given)
        return found

    def _for_one_group(self, arguments: Settings) -> Settings:
        """The catalogue's optimizer has two groups, and a probe's has one."""
        settings = {name: value for name, value in arguments.items() if name in self.names}
        if self.record.dialect.drives_optimizer:
            for name, value in settings.items():
                if isinstance(value, list) and self.meaning(name) not in _LISTS:
                    settings[name] = value[0]
        return settings

    def twins(self) -> Iterator["Spec"]:
        """The other ops with its algorithm."""
        for op in filter(has_settings, catalogue.OPS.values()):
            if op is not self.op and op.record.algorithm is self.record.algorithm:
                yield Spec(op, self.whole)

    def translated(self, settings: Mapping[Meaning, object]) -> Settings:
        """Another op's settings under this op's names. Those that it lacks are left out."""
        own = {name: self.examples[0][name] for name in self.required} | self.defaults
        for meaning, name in self.spellings.items():
            if settings.get(meaning) is not None:
                own = replaced(own, name, settings[meaning])
        return own


def require_given(spec: Spec, given: Settings, but: Collection[str | None] = ()) -> None:
    if missing := [name for name in spec.required if name not in given and name not in but]:
        raise UsageError(
            f"{spec.op.id} has no default for {', '.join(missing)}: give each with --set"
        )


@contextmanager
def settings_of(spec: Spec, given: Settings) -> Iterator[None]:
    require_known(given, spec.names, spec.op.id)
    noise = spec.spellings.get(Role.NOISE)
    if noise and (spec.defaults | given)[noise]:
        raise UsageError(
            f"{spec.op.id} adds random noise, which cannot be compared. Give --set {noise}=0"
        )
    try:
        yield
    except UsageError:
        raise
    except (ValueError, TypeError, AssertionError, NotImplementedError) as error:
        raise UsageError(f"{spec.op.id} refuses this: {error}") from None
    except (KeyError, ArithmeticError) as error:
        cause = f"{type(error).__name__}: {error}"
        raise UsageError(f"{spec.op.id} refuses this: {cause}") from None
