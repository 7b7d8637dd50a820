"""A step, recorded so that one compiled call can take the next one: see `compiled.replay`.

The optimizer's own Python works the step out once, with symbols for the learning rates and the
counters. Whatever else it has read must stay as it is, and the recording lists those things.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from impl.engine.batch import Batch
from impl.symbols import NotRecordableError, Symbol, Tape

#: The types in which compiled code reads and writes a counter.
COUNTER_TYPES = (np.float32, np.float64, np.int64)
#: In the place of a gradient. A step whose scalars depend on its gradients, as a clip by norm does,
#: fails on it, and so is not recorded.
STAND_IN = np.empty(0)
_IMMUTABLE = (type(None), int, float, str, np.number, np.bool_)


@dataclass
class Counter:
    """A number that a step reads and sets. All of its holders must have the same value."""

    #: 0-d arrays; or dicts, which have it as a NumPy scalar under ``key``.
    holders: Sequence[Any]
    key: str | None
    kind: type
    before: Symbol
    after: Symbol

    def set(self, value: object) -> None:
        self.after = self.before.tape.symbol(value)
        # An unrecorded step puts a scalar of the new value's type into a dict.
        if self.key is not None and self.after.kind is not self.kind:
            raise NotRecordableError(f"the step changes the type of {self.key}")


class Watched(NamedTuple):
    container: dict[Any, Any] | list[Any]
    #: The keys whose values may change.
    free: Collection[str] = ()


@dataclass
class Recording:
    #: The names of the settings that come with each step, and of what a step does not read.
    free: Collection[str]
    #: The names of the attributes that are not settings. They must stay the same objects.
    structure: Collection[str]
    tape: Tape = field(default_factory=lambda: Tape(has_values=True))
    given: list[Symbol] = field(default_factory=list)
    counters: list[Counter] = field(default_factory=list)
    watched: list[Watched] = field(default_factory=list)
    batches: list[Batch] = field(default_factory=list)
    #: For each tensor of the batches, the position of its gradient among those of a step.
    positions: list[int] = field(default_factory=list)

    def take_given(self, values: Sequence[float]) -> list[Any]:
        """Symbols for the numbers that come with each step."""
        if not {*map(type, values)} <= {float, np.float32, np.float64}:
            raise NotRecordableError("a learning rate is not a float")
        self.given = [*map(self.tape.symbol, values)]
        return self.given

    def counter(self, holders: Sequence[Any], key: str | None = None) -> Counter:
        """Its symbol is a ``float``."""
        value = holders[0] if key is None else holders[0][key]
        is_held = type(value) is np.ndarray if key is None else isinstance(value, np.generic)
        if not is_held or value.ndim or value.dtype.type not in COUNTER_TYPES:
            raise NotRecordableError(f"a counter is {value!r}")
        symbol = self.tape.symbol(float(value))
        self.counters.append(Counter(holders, key, value.dtype.type, symbol, symbol))
        return self.counters[-1]

    def watch(self, container: object, free: Collection[str] = ()) -> None:
        """A list or a dict must keep the very objects that it has now."""
        if type(container) is not dict and type(container) is not list:
            raise NotRecordableError(f"a {type(container).__name__} may change unseen")
        self.watched.append(Watched(container, free))

    def watch_settings(self, settings: dict[str, Any], names: Collection[str] = ()) -> None:
        """As `watch`, and also watch inside the values: those under ``names``, or else all."""
        self.watch(settings, self.free)
        for name, value in settings.items():
            is_read = name in names or not names
            if is_read and name not in self.free and name not in self.structure:
                self._watch_within(value)

    def _watch_within(self, value: Any) -> None:
        if isinstance(value, _IMMUTABLE):
            return
        if type(value) is dict:
            self.watch_settings(value)
        elif type(value) is np.ndarray:
            # It is read like a counter. The tape records this branch, so a new value is noticed.
            if self.counter([value]).before != value.item():
                raise NotRecordableError("a setting is NaN")
        elif type(value) in (tuple, list):
            if type(value) is list:
                self.watch(value)
            for item in value:
                self._watch_within(item)
        elif getattr(type(value), "_HOLDS_ONLY_SETTINGS", False) and _is_ours(value):
            self.watch_settings(vars(value))
        else:
            raise NotRecordableError(f"a {type(value).__name__} may change unseen")


def stand_ins(gradients: Sequence[object]) -> list[Any]:
    return [None if gradient is None else STAND_IN for gradient in gradients]


def _is_ours(value: object) -> bool:
    """Whether its class is one of impl's. A user's subclass may read anything."""
    return type(value).__module__.startswith("impl.")
