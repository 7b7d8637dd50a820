"""What is timed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import prod

from reference.workload import Workload
from suites.catalogue.record import Bench, Op

SIZES = (1_000, 100_000, 1_000_000, 25_000_000)
QUICK_SIZES = SIZES[:2]

#: For each kind of work, at the given sizes: the parameters' shapes, and a sparse step's rows.
SHAPES: dict[str, Callable[[Sequence[int]], list[tuple[list[tuple[int, ...]], int]]]] = {
    "one tensor": lambda sizes: [([(size,)], 0) for size in sizes],
    "many tensors": lambda sizes: [([(512,)] * 500, 0)],
    "steps": lambda sizes: [([(100_000,)], 0)],
    "sparse rows": lambda sizes: [([(1_000_000, 32)], 4096)] if max(sizes) >= 1_000_000 else [],
}


@dataclass(frozen=True)
class Race:
    """One workload, for all of its contenders."""

    op: Op
    bench: Bench
    kind: str
    workload: Workload

    @property
    def elements(self) -> int:
        """The elements that one step updates."""
        rows = self.workload.rows
        return sum(
            rows * prod(shape[1:]) if rows else prod(shape) for shape in self.workload.shapes
        )


def races(ops: Sequence[Op], sizes: Sequence[int]) -> Iterator[Race]:
    for op in ops:
        if bench := op.bench:
            for kind in bench.shapes:
                for shapes, rows in SHAPES[kind](sizes):
                    work = Workload(
                        op.id, bench.driver, shapes, dict(bench.args), dict(bench.slots), rows
                    )
                    yield Race(op, bench, kind, work)
