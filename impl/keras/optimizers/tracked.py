"""A variable that an optimizer was built for."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Self

from impl.memory import seen_as, slot_for
from impl.operands import Array, Parameter, Variable


@dataclass(eq=False)
class Tracked:
    #: As the user gave it, and its array.
    variable: Parameter
    w: Array
    position: int
    decays: bool = True
    #: Its position in the optimizer that the user calls, if that drives this one.
    outer_position: int | None = None
    #: The rule's slots in its order, and those of the options that all optimizers share.
    slots: dict[str, Array] = field(default_factory=dict)
    shared: dict[str, Array] = field(default_factory=dict)

    @property
    def name(self) -> str:
        named = isinstance(self.variable, Variable)
        return self.variable.name if named else f"variable_{self.position}"  # type: ignore[union-attr]

    @property
    def label(self) -> str:
        """What errors call it."""
        if isinstance(self.variable, Variable):
            return f"variable {self.name!r}"
        return f"variable {self.position if self.outer_position is None else self.outer_position}"

    def operand_names(self, slots: Iterable[str]) -> list[str]:
        label = self.label
        return [label, f"the gradient of {label}", *(f"slot {name!r} of {label}" for name in slots)]

    def add(self, name: str, fill: float = 0, *, shared: bool = False) -> Variable:
        """A new slot, under the name that Keras gives it."""
        slot = (self.shared if shared else self.slots)[name] = slot_for(self.w, fill)
        return Variable(slot, f"{self.name.replace('/', '_')}_{name}")

    def seen_as(self, view: Array) -> Self:
        """The same, for another view of its elements."""
        if view is self.w:
            return self

        def turned(slots: dict[str, Array]) -> dict[str, Array]:
            w = self.w
            return {k: seen_as(x, w, view) if x.shape == w.shape else x for k, x in slots.items()}

        return replace(self, w=view, slots=turned(self.slots), shared=turned(self.shared))
