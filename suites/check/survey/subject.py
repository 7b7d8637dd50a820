"""What the survey knows of a library, and of each optimizer or scheduler in it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from suites.core.spec import Settings


class Style(Enum):
    """How a script drives it."""

    TORCH = auto()
    OPTAX = auto()
    MLX = auto()
    KERAS = auto()
    #: ``step(w, g)`` on NumPy arrays, which returns the new weights.
    FUNCTION = auto()
    #: A scheduler that is stepped; one that is told the step, as timm's; a function of the step.
    SCHEDULER = auto()
    TIMM_SCHEDULER = auto()
    SCHEDULE = auto()
    JAVASCRIPT = auto()


@dataclass(frozen=True)
class Subject:
    #: Its module and its name there.
    path: str
    #: The op that it claims to be.
    op: str
    style: Style = Style.TORCH
    #: Arguments of its own that it is always given.
    fixed: Settings = field(default_factory=dict)
    #: As with ``--set``.
    settings: Settings = field(default_factory=dict)
    #: Source that defines ``make``, if the op's settings do not map to its arguments by name.
    glue: str = ""
    #: For JavaScript: the op's settings in the order of its arguments.
    positional: Sequence[str] = ()
    #: The departures that are its design, each with the words in which its docstring or its
    #: library's README says so. If the installed version lacks the words, they do not count.
    documented: Mapping[str, str] = field(default_factory=dict)
    #: The module to import, if that is not the one in its path.
    imported: str = ""
    environment: Mapping[str, str] = field(default_factory=dict)

    @property
    def module(self) -> str:
        """What a script imports."""
        return self.imported or self.path.rpartition(".")[0]

    @property
    def name(self) -> str:
        fixed = ", ".join(f"{name}={value!r}" for name, value in self.fixed.items())
        return f"{self.path}({fixed})" if fixed else self.path


@dataclass(frozen=True)
class Library:
    #: As its registry has it.
    name: str
    subjects: Sequence[Subject]
