"""What a user's optimizer did: over the steps, and for each element."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from impl.operands import Array
from suites.check.spec import Settings


@dataclass(frozen=True)
class Precision:
    """How far a printed value may lie from the true one."""

    digits: int | None = None
    decimals: int | None = None

    @property
    def relative(self) -> float:
        return 0.0 if self.digits is None else 5 * 10.0**-self.digits

    def of(self, values: Any) -> Any:
        sizes = np.where(np.isfinite(values), np.abs(values), 0)
        return np.maximum(
            self.relative * sizes, 0 if self.decimals is None else 10.0**-self.decimals / 2
        )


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
    precision: Precision = Precision()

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
