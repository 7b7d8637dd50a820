"""The options that several commands share."""

import os
import re
from enum import StrEnum
from pathlib import Path
from shutil import which
from typing import Annotated

import typer

from reference.process import FRAMEWORKS, PYTHON_FRAMEWORKS
from suites.errors import UsageError
from suites.users import require_target

#: The other contenders, and the packages whose versions stand beside theirs.
_TAKEN = (*FRAMEWORKS, "impl", "limit", "samestep", "numpy", "numba", "python")


class Source(StrEnum):
    auto = "auto"
    live = "live"
    recorded = "recorded"


Out = Annotated[
    Path, typer.Option(metavar="DIR", help="The results folder, to which the run adds.")
]
Only = Annotated[
    list[str] | None,
    typer.Option(metavar="GLOB", help="Only the ops that match, such as 'torch.*'. Repeatable."),
]
Quick = Annotated[
    bool,
    typer.Option(
        "--quick", help="Only each op's main case and invalid inputs, and the small benchmarks."
    ),
]
Seed = Annotated[
    int,
    typer.Option(
        min=0, max=2**32 - 1, metavar="N", help="Makes the inputs. Only 0 has recorded traces."
    ),
]
From = Annotated[
    Source,
    typer.Option(
        "--source",
        help="auto: a framework runs live if it is installed, else its recorded traces serve.",
    ),
]
Python = Annotated[
    list[str] | None,
    typer.Option(
        "--python",
        metavar="FRAMEWORK=PATH",
        help="Run a framework under another interpreter. Repeatable; bench takes two of one.",
    ),
]
Threads = Annotated[
    int | None,
    typer.Option(
        min=1,
        max=1024,
        metavar="N",
        help="For impl and the frameworks alike. Default: all usable cores.",
    ),
]
Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="A hyper-parameter. Repeatable."),
]
Name = Annotated[str, typer.Argument(metavar="OP", help="Such as torch.optim.Adam.")]
Json = Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")]

SubjectName = Annotated[
    str | None,
    typer.Option(
        "--subject",
        metavar="MODULE",
        help="Your own implementation, or its FILE.py, to check in the place of impl.",
    ),
]
Traces = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR", help="Check against the traces that 'samestep record' wrote there."
    ),
]
Contenders = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=FILE.py:FACTORY", help="Time your own optimizer too. Repeatable."),
]


def contenders(given: list[str] | None) -> dict[str, str]:
    targets: dict[str, str] = {}
    for item in given or ():
        name, _, target = item.partition("=")
        if not re.fullmatch(r"\w[\w.-]{0,39}", name) or not target:
            raise UsageError(
                f"--contender takes NAME=FILE.py:FACTORY, with a short name, not {item!r}"
            )
        if name in (*targets, *_TAKEN):
            raise UsageError(f"--contender: the name {name} is taken")
        require_target("--contender", target)
        targets[name] = target
    return targets


def interpreters(given: list[str] | None) -> dict[str, str]:
    """For a command that takes one for each framework."""
    pythons = all_interpreters(given)
    if twice := [framework for framework, paths in pythons.items() if len(paths) > 1]:
        raise UsageError(f"--python names {twice[0]} twice")
    return {framework: path for framework, (path,) in pythons.items()}


def all_interpreters(given: list[str] | None) -> dict[str, list[str]]:
    pythons: dict[str, list[str]] = {}
    for item in given or ():
        framework, _, path = item.partition("=")
        if framework not in PYTHON_FRAMEWORKS or not path:
            names = ", ".join(PYTHON_FRAMEWORKS)
            raise UsageError(f"--python takes FRAMEWORK=PATH, with one of {names}, not {item!r}")
        # Not a Path, which would drop the ./ that keeps a name from being looked up on PATH.
        found = which(os.path.expanduser(path))  # noqa: PTH111
        if found is None:
            raise UsageError(f"--python {framework}: {path} is not a program")
        pythons.setdefault(framework, []).append(found)
    return pythons
