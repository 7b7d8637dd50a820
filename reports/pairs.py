"""The pairs of like ops, as the report shows them: a page for each."""

from typing import NamedTuple

from reports import plots
from reports.differences import Difference
from reports.results import Results


class Pair(NamedTuple):
    algorithm: str
    found: Difference
    command: str
    plot: str | None

    @property
    def id(self) -> str:
        return "-vs-".join(self.found.ops)


def pairs(results: Results, gallery: plots.Gallery) -> list[Pair]:
    """Two ops that take the same steps need no plot."""
    every = []
    for row in results["differences"].itertuples():
        found, plot = Difference.from_json(row.data), None
        if any(run.first_step is not None for run in found.runs):
            plot = gallery.add(f"difference {row.op} and {row.other}", plots.difference(found))
        every.append(Pair(row.family, found, row.command, plot))
    return every
