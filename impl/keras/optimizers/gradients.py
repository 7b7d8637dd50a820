"""What Keras does to gradients before an update: unscaling, accumulation and clipping."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from impl.engine import Step, checks, sparse
from impl.engine.vectorised import gradient_after
from impl.keras.optimizers.members import Member
from impl.operands import Array, Gradient, IndexedSlices
from impl.optimizer.state import State
from impl.rules import modifiers

#: The slots of the moving average and of the accumulation.
AVERAGE, TOTAL = "average", "gradient_accumulator"


@dataclass(slots=True)
class Preparation:
    loss_scale: float | None
    accumulation: int | None
    #: False if this call only accumulates its gradients.
    updates: bool
    #: Whether a variable with no gradient is touched too, for its moving average.
    averages: bool
    clipnorm: float | None = None
    clipvalue: float | None = None
    global_clipnorm: float | None = None


@dataclass(slots=True)
class Incoming:
    """A variable's gradient, with the modifiers that go before its update and their slots."""

    member: Member
    gradient: Any
    how: Preparation
    #: False for a gradient of zeros that stands in for an absent one.
    given: bool = True
    #: The rows of ``gradient``, while it is sparse.
    rows: Array | None = None
    step: Step = ()
    slots: dict[str, Array] = field(default_factory=dict)

    @property
    def names(self) -> tuple[str, Array, str]:
        return f"the gradient of {self.member.label}", self.member.w, self.member.label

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
        values = values.astype(self.member.w.dtype, copy=False)
        return sparse.densified(IndexedSlices(values, self.rows), *self.names)


def prepared(
    given: list[tuple[Gradient, Member]],
    everyone: list[Member],
    groups: Sequence[Preparation],
    state: State,
) -> list[Incoming]:
    """``groups`` has what each group of variables does to its gradients."""
    items = [Incoming(member, grad, groups[member.group]) for grad, member in given]
    for item in items:
        if isinstance(item.gradient, IndexedSlices):
            item.gradient, item.rows = checks.gradient(item.gradient, *item.names)
        if item.how.loss_scale is not None:
            item.step += modifiers.scaled(factor=1 / item.how.loss_scale)
    present = {member.position for _, member in given}
    for member in everyone:
        how = groups[member.group]
        if (how.accumulation or how.averages) and member.position not in present:
            items.append(Incoming(member, np.zeros_like(member.w, subok=False), how, False))
    for item in items:
        if item.how.accumulation:
            _accumulate(item, item.how.accumulation, state)
    _clip([item for item in items if item.given and item.how.updates])
    for item in items:
        item.densify_apart()
    return items


def _accumulate(item: Incoming, count: int, state: State) -> None:
    """An update empties every total, even of a variable that it skips."""
    item.densify()
    item.step += modifiers.accumulated(count=count) if item.how.updates else modifiers.accumulate()
    item.slots[TOTAL] = state.lined_up(item.member.w)[TOTAL]


def _clip(items: list[Incoming]) -> None:
    """The global norm is that of the gradients of all groups."""
    bounds = {item.how.global_clipnorm for item in items}
    factors = {
        bound: modifiers.norm_limit([item.values() for item in items], bound)
        for bound in bounds
        if bound
    }
    for item in items:
        how = item.how
        if how.clipnorm:
            factor = modifiers.norm_limit([item.values()], how.clipnorm)
            item.step += modifiers.scaled(factor=factor)
        elif how.global_clipnorm:
            item.densify()
            # In Keras an infinite norm turns every gradient to NaN, not only the infinite ones.
            item.step += modifiers.scaled(factor=factors[how.global_clipnorm] or np.nan)
        elif how.clipvalue:
            item.step += modifiers.clipped(low=-how.clipvalue, high=how.clipvalue)
