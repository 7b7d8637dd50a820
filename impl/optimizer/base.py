"""What every optimizer that owns its slots can do, whatever its dialect's own calls are.

`impl.porting` works through these methods alone. They begin with an underscore because the public
names of an optimizer are its framework's. Parameters go by position, group after group.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from types import NoneType
from typing import Any, ClassVar, NamedTuple

import numpy as np

from impl.engine.backends import compiled_module
from impl.engine.recording import Recording
from impl.errors import REFUSALS
from impl.operands import Array, Gradient, Parameter, Variable
from impl.optimizer.plan import Planner, Request
from impl.optimizer.replays import Replays
from impl.optimizer.state import Entry, State, filled


class Members(NamedTuple):
    """A group of parameters."""

    variables: Sequence[Parameter]
    #: Under the dialect's names. What is left out stays as the optimizer has it.
    settings: Mapping[str, object]
    #: The state that each goes on from, as `Optimizer._entries` gives it. It may be empty.
    entries: Sequence[Entry]


class Progress(NamedTuple):
    """What a dialect's counters stand for."""

    #: The steps so far. None if they are not counted.
    steps: int | None
    #: The product of Nadam's momenta. None stands for the one that follows from the steps.
    momentum_product: float | None = None


class Optimizer:
    #: The counters in each parameter's entry, and where they start.
    _COUNTERS: ClassVar[Mapping[str, float]] = {}
    #: For a recording of its step: the settings that come with each step or are not read in it, and
    #: the attributes that are not settings. See `impl.engine.recording.Recording`.
    _FREE: ClassVar[frozenset[str]] = frozenset({"_planner", "_replays"})
    _STRUCTURE: ClassVar[frozenset[str]] = frozenset({"_state"})

    def __init__(self) -> None:
        self._state = State()
        self._planner = Planner(list(self._COUNTERS))
        self._replays = Replays()

    # Recording a step.

    def _is_time_to_record(self, gradients: Iterable[object]) -> bool:
        """Called after an unrecorded step. A user's subclass may read anything, so is left out."""
        return (
            self._planner.has_plan
            and self._replays.is_due()
            and "_record" in vars(type(self))
            and {*map(type, gradients)} <= {np.ndarray, NoneType}
        )

    def _record_step(
        self,
        given: list[float],
        request: Callable[[Recording, list[Any]], Request],
        variables: Sequence[Parameter | None],
        also_counts: Array | None = None,
    ) -> None:
        """Record the next step, if it can be recorded.

        ``request`` makes its request from the symbols for ``given``. ``variables`` are those that
        come with the gradients, and ``also_counts`` is an array that each step adds 1 to.
        """
        recording = Recording(self._FREE, self._STRUCTURE)
        with suppress(*REFUSALS, RecursionError):
            recording.watch_settings(vars(self))
            recording.watch(vars(self._state))
            for variable in variables:
                if isinstance(variable, Variable):
                    recording.watch(vars(variable))
            symbolic = request(recording, recording.take_given(given))
            self._planner.record(self._state, symbolic, recording)
            if also_counts is not None:
                counter = recording.counter([also_counts])
                counter.set(counter.before + 1)
            replay = compiled_module("replay").Replay(recording, vars(self), variables)
            self._replays.keep(replay, also_counts)

    # The parameters.

    def _parameters(self) -> list[Array]:
        """Those that it was given, or has met so far."""
        raise NotImplementedError

    def _group_at(self, position: int) -> int:
        raise NotImplementedError

    def _regroup(self, groups: Sequence[Members]) -> None:
        """Replace all of the optimizer's parameters and state with these."""
        raise NotImplementedError

    def _step_all(self, gradients: list[Gradient | None]) -> None:
        """Take one step, with a gradient or None for each parameter."""
        raise NotImplementedError

    def _name_filter(self) -> Callable[[str], bool] | None:
        """If it treats some parameters differently by name, a test for those names."""
        return None

    # The settings.

    def _innermost(self) -> "Optimizer":
        """The optimizer that has the settings. That is another one if this only wraps it."""
        return self

    def _settings(self, group: int = 0) -> dict[str, object]:
        """Those of a group's next step, under the dialect's names."""
        raise NotImplementedError

    def _assign(self, group: int, name: str, value: object) -> None:
        """Change a setting between steps."""
        raise NotImplementedError

    def _loaded_options(self, saved: Mapping[str, object], where: str) -> dict[str, Any]:
        """The options of a saved torch group, with any that such a group may leave out."""
        return dict(saved)

    def _schedule(self) -> object:
        """The schedule, function or array that it reads its learning rate from, or None."""
        return None

    # The state.

    def _new_entry(self, position: int) -> Entry:
        raise NotImplementedError

    def _entries(self) -> list[Entry]:
        """Each parameter's slots and counters, with those that it shares. They are not copies."""
        return [dict(self._state.lined_up(parameter)) for parameter in self._parameters()]

    def _check_state(self, where: Callable[[Array], str]) -> None:
        """Raise if an entry is incomplete, or does not fit its parameter. ``where`` says what the
        error calls the entry of a parameter."""
        for position, parameter in enumerate(self._parameters()):
            if entry := self._state.get(parameter):
                filled(self._new_entry(position), entry, where(parameter))

    def _progress(self, position: int) -> Progress:
        """A parameter's step count and momentum product, for an algorithm with a common form."""
        return Progress(None)

    def _restart(self, position: int, progress: Progress) -> None:
        """Give a parameter slots if it has none, and the counters that stand for ``progress``."""
        raise NotImplementedError


def require_optimizer(optimizer: object, name: str) -> Optimizer:
    if not isinstance(optimizer, Optimizer):
        kind = optimizer if isinstance(optimizer, type) else type(optimizer)
        raise TypeError(
            f"{name} must be one of impl's optimizers, not {kind.__module__}.{kind.__name__}"
        )
    return optimizer


def steps_to(power: float, beta: float) -> int:
    """Solve βᵗ = power for t. Once βᵗ has underflowed to 0, any large t gives the same steps."""
    if not 0 < beta < 1:
        return 1
    return round(math.log(max(power, 1e-300)) / math.log(beta))
