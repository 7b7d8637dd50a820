"""What a dialect hands to the engine."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from impl.engine.rule import Step

#: ``(parameter, gradient, *slots)`` as the user gave them, the slots in the order of the step's
#: rules. An `IndexedSlices` gradient updates its rows in turn and leaves the others alone.
Operands: TypeAlias = tuple[Any, ...]


@dataclass(slots=True)
class Batch:
    """One step for any number of tensors of one dtype."""

    step: Step
    tensors: list[Operands]
    #: What errors call the operands of the tensor at a position. Not asked on the fast path.
    names: Callable[[int], Sequence[str]]
