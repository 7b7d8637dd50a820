"""What every optimizer that owns its slots can do, whatever its dialect's own calls are.

`impl.porting` works through these methods alone. They begin with an underscore because the public
names of an optimizer are its framework's. Parameters go by position, group after group.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from impl.operands import Array, Gradient, Parameter
from impl.optimizer.plan import Planner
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

    def __init__(self) -> None:
        self._state = State()
        self._planner = Planner(list(self._COUNTERS))

    # The parameters.

    def _parameters(self) -> list[Array]:
        """Those that it was given, or has met so far."""
        raise NotImplementedError

    def _group_at(self, position: int) -> int:
        raise NotImplementedError

    def _regroup(self, groups: Sequence[Members]) -> None:
        """Take these parameters and this state, in the place of all that it has."""
        raise NotImplementedError

    def _step_all(self, gradients: list[Gradient | None]) -> None:
        """Take one step, with a gradient or None for each parameter."""
        raise NotImplementedError

    def _name_filter(self) -> Callable[[str], bool] | None:
        """If it was told to treat some parameters otherwise by name: whether a name is theirs."""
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
        """For an algorithm with a common form."""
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
    """The t of βᵗ. Once that has run down to 0, any large t gives the same steps."""
    if not 0 < beta < 1:
        return 1
    return round(math.log(max(power, 1e-300)) / math.log(beta))
