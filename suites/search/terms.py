"""Expressions as trees, so that a program can be written as source and made smaller."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

Shape = tuple[int, ...]


class Type(NamedTuple):
    dtype: str
    shape: Shape

    @property
    def kind(self) -> str:
        """``f``, ``i``, ``u`` or ``b``."""
        return self.dtype[0]


@dataclass(frozen=True)
class Term:
    #: Its source, with ``<0>``, ``<1>`` and so on for its parts.
    template: str
    parts: tuple["Term", ...] = ()
    #: None for a whole program, and for a number or an array that only some places take.
    type: Type | None = None
    #: The source of a constant of its type.
    plain: str = ""

    def source(self) -> str:
        text = self.template
        for i, part in enumerate(self.parts):
            text = text.replace(f"<{i}>", part.source())
        return text

    def _inside(self) -> Iterator["Term"]:
        for part in self.parts:
            yield part
            yield from part._inside()

    def simpler(self) -> Iterator["Term"]:
        """Each way to put a constant or one of its own parts in the place of one term."""
        if self.type and self.parts:
            yield Term(self.plain, (), self.type)
            yield from (term for term in self._inside() if term.type == self.type)
        for i, part in enumerate(self.parts):
            for smaller in part.simpler():
                yield replace(self, parts=(*self.parts[:i], smaller, *self.parts[i + 1 :]))
