"""Which of a file's columns plays which role in a log."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from suites.errors import UsageError

#: What else a role's column may be called without ``--column``. The role's own name comes first.
_USUAL_NAMES = {"param": ("param", "weight"), "lr": ("lr", "learning_rate")}
#: What a serial line leaves in front of a line: control characters and undecodable bytes.
NOISE = "".join(map(chr, range(9))) + "\ufffd\ufeff"
_MOST_LISTED = 30


def column_name(cell: str) -> str:
    """Without regard to case, quotes, or what divides its words."""
    return re.sub(r"[\s-]+", "_", cell.strip().strip("#\"'" + NOISE).strip().lower())


@dataclass(frozen=True)
class Wanted:
    """The roles to read."""

    needed: Sequence[str]
    optional: Sequence[str]
    #: The file's name for a role, where the user gave one. That column must be there.
    renamed: Mapping[str, str]

    @property
    def roles(self) -> list[str]:
        return [*self.needed, *self.optional]

    def names(self, role: str) -> list[str]:
        """What its column may be called, in the order of preference."""
        if role in self.renamed:
            return [column_name(self.renamed[role])]
        taken = [column_name(name) for name in self.renamed.values()]
        return [name for name in _USUAL_NAMES.get(role, [role]) if name not in taken]

    def positions(self, header: Sequence[str]) -> dict[str, int]:
        """For each role that the header has."""
        positions = {}
        for role in self.roles:
            if found := [name for name in self.names(role) if name in header]:
                positions[role] = header.index(found[0])
        return positions

    def missing(self, header: Sequence[str], implied: Sequence[str] = ()) -> list[str]:
        """``implied`` are the roles that the file's layout gives without a column."""
        needed = [role for role in self.needed if role not in implied]
        positions = self.positions(header)
        return [role for role in dict.fromkeys([*needed, *self.renamed]) if role not in positions]

    def require(self, path: Path, header: Sequence[str], implied: Sequence[str] = ()) -> None:
        if missing := self.missing(header, implied):
            lacking = [
                f"{self.renamed[role]!r} (for {role})" if role in self.renamed else role
                for role in missing
            ]
            found = [name for name in header if name]
            if len(found) > _MOST_LISTED:
                found[_MOST_LISTED:] = [f"and {len(found) - _MOST_LISTED:,} more"]
            flags = " ".join(f"--column {role}=NAME" for role in missing)
            noun = "column" if len(missing) == 1 else "columns"
            raise UsageError(
                f"{path} lacks the {noun} {', '.join(lacking)}. "
                f"It has: {', '.join(found) or 'none'}. Say which to read with {flags}"
            )
        for position in self.positions(header).values():
            if header.count(header[position]) > 1:
                raise UsageError(f"{path} has the column {header[position]} twice")

    def unused(self, header: Sequence[str]) -> list[str]:
        used = [header[position] for position in self.positions(header).values()]
        return [name for name in dict.fromkeys(header) if name and name not in used]
