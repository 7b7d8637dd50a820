"""What a user's optimizer did: over the steps, and for each element."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from impl.operands import Array
from suites.core.precision import Precision
from suites.core.spec import Settings


@dataclass(frozen=True)
class Log:
    #: What the answer calls it.
    name: str
    #: All of the op's settings, and the names of those that were chosen and not defaults.
    settings: Settings
    chosen: frozenset[str]
    #: By step, from 0, and by element. A scheduler's one element is its rate.
    params: Array
    #: The same for the gradients, the rates and the slots, but from step 1.
    grads: Array
    rates: Array | None = None
    slots: dict[str, Array] = field(default_factory=dict)
    #: What the user calls each element, if not its position.
    indices: Array | None = None
    #: The parameter's shape, if its gradient was handed over transposed in memory.
    transposed: tuple[int, int] | None = None
    #: For each column that has been through text: ``param``, ``grad``, ``lr`` or a slot.
    printed: dict[str, Precision] = field(default_factory=dict)
    #: The step and the index of a last row that has no line end.
    unfinished: tuple[int, int] | None = None

    def precision(self, column: str) -> Precision:
        return self.printed.get(column, Precision())

    def shortfalls(self, dtype: str) -> dict[str, str]:
        """The columns that printing has cost something, with what they have left."""
        columns = {"param": self.params, "grad": self.grads, "lr": self.rates, **self.slots}
        return {
            name: left
            for name, values in columns.items()
            if values is not None and (left := self.precision(name).shortfall(values, dtype))
        }

    @property
    def still(self) -> Any:
        """For each element, whether it never moves."""
        return (self.params == self.params[0]).all(axis=0)

    def index(self, position: int) -> int:
        return position if self.indices is None else int(self.indices[position])

    def part(self, steps: int | None = None, elements: Any = slice(None)) -> Self:
        """Its first steps, for some of its elements."""
        every = np.arange(self.params.shape[1]) if self.indices is None else self.indices
        return replace(
            self,
            params=self.params[: None if steps is None else steps + 1, elements],
            grads=self.grads[:steps, elements],
            rates=None if self.rates is None else self.rates[:steps],
            slots={name: x[:steps, elements] for name, x in self.slots.items()},
            indices=every[elements],
            transposed=self.transposed if isinstance(elements, slice) else None,
        )
