"""What Keras does to gradients before an update: unscaling, accumulation and clipping."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from impl.engine import Step, checks, sparse
from impl.engine.vectorised import gradient_after
from impl.keras.optimizers.tracked import Tracked
from impl.operands import Array, Gradient, IndexedSlices
from impl.rules import modifiers

_TOTAL = "gradient_accumulator"


@dataclass(frozen=True)
class Preparation:
    loss_scale: float | None
    accumulation: int | None
    #: False if this call only puts its gradients by.
    updates: bool
    #: Whether a variable with no gradient is touched too, for its moving average.
    averages: bool
    clipnorm: float | None = None
    clipvalue: float | None = None
    global_clipnorm: float | None = None


@dataclass
class Incoming:
    """A variable's gradient, with the modifiers that go before its update and their slots."""

    tracked: Tracked
    gradient: Any
    #: The rows of ``gradient``, while it is sparse.
    rows: Array | None = None
    given: bool = True
    step: Step = ()
    slots: dict[str, Array] = field(default_factory=dict)

    @property
    def names(self) -> tuple[str, Array, str]:
        return f"the gradient of {self.tracked.label}", self.tracked.w, self.tracked.label

    @property
    def kind(self) -> Any:
        """Equal for those with the same modifiers."""
        return tuple([(rule, *hyper.values()) for rule, hyper in self.step])

    @staticmethod
    def namer(members: list["Incoming"]) -> Callable[[int], list[str]]:
        return lambda i: members[i].tracked.operand_names(members[i].slots)

    def values(self) -> Array:
        """The gradient as the modifiers so far leave it."""
        if self.rows is None:
            self.gradient, _ = checks.gradient(self.gradient, *self.names)
        return gradient_after(self.step, self.gradient, self.gradient, *self.slots.values())

    def densify(self) -> None:
        if self.rows is not None:
            self.gradient, self.step, self.rows = self._summed(self.values()), (), None

    def densify_apart(self) -> None:
        """Keras's updates treat a sparse gradient as dense, but square its rows before the sum."""
        if self.rows is None:
            return
        values, apart = self.values(), {}
        if len(np.unique(self.rows)) < len(self.rows):
            with np.errstate(all="ignore"):
                apart = dict(squares=self._summed(values * values), sizes=self._summed(abs(values)))
        self.densify()
        if apart:
            self.step, self.slots = modifiers.repeated(), apart

    def _summed(self, values: Array) -> Array:
        assert self.rows is not None
        values = values.astype(self.tracked.w.dtype, copy=False)
        return sparse.densified(IndexedSlices(values, self.rows), *self.names)


def prepared(
    given: list[tuple[Gradient, Tracked]], everyone: list[Tracked], how: Preparation
) -> list[Incoming]:
    items = [Incoming(one, grad) for grad, one in given]
    for item in items:
        if isinstance(item.gradient, IndexedSlices):
            item.gradient, item.rows = checks.gradient(item.gradient, *item.names)
        if how.loss_scale is not None:
            item.step += modifiers.scaled(factor=1 / how.loss_scale)
    if how.accumulation or how.averages:
        present = {one.position for _, one in given}
        items += [
            Incoming(one, np.zeros_like(one.w), given=False)
            for one in everyone
            if one.position not in present
        ]
    for item in items if how.accumulation else ():
        # An update empties every total, even of a variable that it skips.
        item.densify()
        item.step += (
            modifiers.accumulated(count=how.accumulation or 1)
            if how.updates
            else modifiers.accumulate()
        )
        item.slots[_TOTAL] = item.tracked.shared[_TOTAL]
    if how.updates:
        _clip([item for item in items if item.given], how)
    for item in items:
        item.densify_apart()
    return items


def _clip(items: list[Incoming], how: Preparation) -> None:
    if how.clipnorm:
        for item in items:
            item.step += modifiers.scaled(
                factor=modifiers.norm_limit([item.values()], how.clipnorm)
            )
    elif how.global_clipnorm:
        factor = modifiers.norm_limit([item.values() for item in items], how.global_clipnorm)
        for item in items:
            item.densify()
            # An infinite norm spoils every gradient in Keras, not only the infinite ones.
            item.step += modifiers.scaled(factor=factor or np.nan)
    elif how.clipvalue:
        for item in items:
            item.step += modifiers.clipped(low=-how.clipvalue, high=how.clipvalue)
