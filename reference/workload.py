"""A benchmark's work as data, and the clock that times every contender alike."""

from __future__ import annotations

import gc
import time
from dataclasses import dataclass, field
from typing import Any, Callable

import numpy as np

#: Sparse steps take turns with this many sets of rows, so that their rows are not in cache.
ROW_SETS = 64


@dataclass(frozen=True)
class Workload:
    op: str
    driver: str
    shapes: list[tuple[int, ...]]
    args: dict[str, Any]
    #: For ops that take their slots as arguments: the slots' names and starting values.
    slots: dict[str, float] = field(default_factory=dict)
    #: The number of rows in a sparse gradient; 0 for a dense one.
    rows: int = 0

    def params(self) -> list[Any]:
        return [_noise(shape, seed) for seed, shape in enumerate(self.shapes)]

    def grads(self) -> list[Any]:
        shapes = [(self.rows, *shape[1:]) if self.rows else shape for shape in self.shapes]
        return [_noise(shape, seed) for seed, shape in enumerate(shapes, len(shapes))]

    def row_sets(self) -> list[Any]:
        order = np.random.RandomState(0).permutation(self.shapes[0][0])
        return list(np.resize(order, (ROW_SETS, self.rows)))


def _noise(shape: tuple[int, ...], seed: int) -> Any:
    """Between 0.5 and 1 in size, so that nobody is slowed by denormal numbers."""
    random = np.random.RandomState(seed)
    size = min(int(np.prod(shape)), 100_003)
    block = random.uniform(0.5, 1, size) * random.choice([-1, 1], size)
    return np.resize(block.astype(np.float32), shape)


_KEEP = np.float32(0.75)


def leaky_sum(total: Any, x: Any) -> Any:
    """The body of the scan that is timed. Each step needs the last, so it cannot be vectorised."""
    return total * _KEEP + x


class Contender:
    """One implementation, set up for a workload. ``call`` takes a step and waits for it."""

    #: Steps taken before the result is checked and the clock starts.
    WARM_UP = 3

    def __init__(
        self, workload: Workload, call: Callable[[], Any], read: Callable[[], Any]
    ) -> None:
        self.workload, self.call, self.read = workload, call, read

    def warm_up(self) -> dict[str, Any]:
        """The time of the first call, which may compile, and a sample of the last parameter."""
        first = self.seconds(1)
        self.seconds(self.WARM_UP - 1)
        param = np.asarray(self.read())
        if self.workload.rows:
            param = param[self.workload.row_sets()[0]]
        return {"first_call": first, "result": sample(param)}

    def seconds(self, calls: int) -> float:
        """The mean time of a call, over ``calls`` in a row."""
        call = self.call
        gc.disable()
        try:
            start = time.perf_counter()
            for _ in range(calls):
                call()
            return (time.perf_counter() - start) / calls
        finally:
            gc.enable()


def sample(array: Any) -> Any:
    """Elements from all over an array, its first and last among them."""
    return array.reshape(-1)[np.linspace(0, array.size - 1, 1000).astype(np.int64)]
