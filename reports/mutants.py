"""The score of a run of mutation testing."""

from typing import NamedTuple

import pandas as pd


class Tally(NamedTuple):
    caught: int
    equivalent: int
    tried: int

    @classmethod
    def of(cls, rows: pd.DataFrame) -> "Tally":
        counts = rows["status"].value_counts()
        return cls(int(counts.get("caught", 0)), int(counts.get("equivalent", 0)), len(rows))

    @property
    def catchable(self) -> int:
        return self.tried - self.equivalent

    @property
    def share(self) -> str:
        """Rounded down, so that it never claims more than was caught."""
        return f"{1000 * self.caught // self.catchable / 10:.1f}%" if self.catchable else "–"


class Score:
    def __init__(self, rows: pd.DataFrame) -> None:
        self.total = Tally.of(rows)
        self.by_folder = {str(name): Tally.of(part) for name, part in rows.groupby("folder")}
        self.survivors = list(rows[rows["status"] != "caught"].itertuples())

    @property
    def sentence(self) -> str:
        total = self.total
        others = f" Another {total.equivalent} cannot change a result." if total.equivalent else ""
        caught = f"{total.caught} of {total.catchable} mutants ({total.share})"
        return f"Conformance caught {caught}.{others}"

    @property
    def folder_lines(self) -> list[str]:
        return [
            f"{name}: {x.caught} of {x.catchable}, {x.share}" for name, x in self.by_folder.items()
        ]

    @property
    def survivor_lines(self) -> list[str]:
        return [
            f"{row.status}: {row.file}:{row.line}: {row.before} -> {row.after}"
            + (f"  [{row.detail}]" if row.detail else "")
            for row in self.survivors
        ]
