"""When an optimizer records its step, and when it takes the recorded one."""

from collections.abc import Callable

from impl.engine.backends import is_compiled
from impl.operands import Array

#: A recording costs about as much as this many plain steps.
_COST = 16
_LONGEST_WAIT = 1024


class Replays:
    """Keeps an optimizer's recorded step. A copy starts without one.

    Each recording that does not pay for itself doubles the wait for the next. So an optimizer
    whose momentum changes at every step, say, is hardly slowed by the attempts.
    """

    def __init__(self) -> None:
        self._replay: Callable[..., bool] | None = None
        self._also_counts: Array | None = None
        self._taken, self._wait, self._plain_steps = 0, 1, 0

    @property
    def is_ready(self) -> bool:
        return self._replay is not None

    def take(
        self,
        optimizer: object,
        items: tuple[object, ...],
        given: list[float],
        also_counts: Array | None = None,
    ) -> bool:
        """Take the recorded step and return True, or change nothing and return False."""
        replay = self._replay
        if replay is None or not is_compiled():
            return False
        if also_counts is self._also_counts and replay(vars(optimizer), items, given):
            self._taken, self._plain_steps = self._taken + 1, 0
            return True
        # It is kept for now, as a gradient may be absent for just one step.
        if self._taken >= _COST:
            self._taken, self._wait = 0, 2
        return False

    def is_due(self) -> bool:
        """Count a plain step, and say whether to record after it."""
        self._plain_steps += 1
        if self._plain_steps < self._wait or not is_compiled():
            return False
        self._plain_steps, self._wait = 0, min(2 * self._wait, _LONGEST_WAIT)
        self._replay = None
        return True

    def keep(self, replay: Callable[..., bool], also_counts: Array | None) -> None:
        self._replay, self._also_counts, self._taken = replay, also_counts, 0

    def __reduce__(self) -> tuple[object, ...]:
        return Replays, ()
