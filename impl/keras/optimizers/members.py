"""A variable that an optimizer was built for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from impl.operands import Array, Parameter, Variable

#: Slots and their starting values. In `Optimizer.variables` the slots of one mapping alternate.
SlotLists: TypeAlias = Sequence[Mapping[str, float]]


@dataclass(eq=False)
class Member:
    #: As the user gave it, and its array.
    variable: Parameter
    w: Array
    name: str
    position: int
    group: int
    decays: bool
    #: Its position in the optimizer that the user calls, if that drives this one.
    outer_position: int | None = None
    #: The slots of its update. Settings that are changed after the build do not change them.
    slot_lists: SlotLists = ()
    slots: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        """What errors call it."""
        if isinstance(self.variable, Variable):
            return f"variable {self.name!r}"
        return f"variable {self.position if self.outer_position is None else self.outer_position}"

    def shown(self, name: str, slot: Array) -> Variable:
        """A slot, under the name that Keras gives it."""
        return Variable(slot, f"{self.name.replace('/', '_')}_{name}")
