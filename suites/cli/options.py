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
#: The default results folder.
OUT = Path("results")


class Source(StrEnum):
    auto = "auto"
    live = "live"
    recorded = "recorded"


Out = Annotated[
    Path,
    typer.Option(metavar="DIR", help="The results folder. A run adds to what it already holds."),
]
Only = Annotated[
    list[str] | None,
    typer.Option(
        metavar="GLOB",
        help="Select the ops that match a pattern, such as 'torch.*'. Can be repeated.",
    ),
]
Quick = Annotated[
    bool,
    typer.Option(
        "--quick",
        help="Check only each op's main case and its invalid inputs, time only small sizes, "
        "and skip the audit.",
    ),
]
Seed = Annotated[
    int,
    typer.Option(
        min=0,
        max=2**32 - 1,
        metavar="N",
        help="The random seed for the inputs. Only seed 0 has recorded traces.",
    ),
]
From = Annotated[
    Source,
    typer.Option(
        "--source",
        help="Where the expected values come from. 'live' runs the framework, 'recorded' reads "
        "its stored traces, and 'auto' runs it if it is installed.",
    ),
]
Python = Annotated[
    list[str] | None,
    typer.Option(
        "--python",
        metavar="FRAMEWORK=PATH",
        help="Run a framework under another Python, as in torch=venv/bin/python. Can be repeated. "
        "To time two versions of one framework, name it twice.",
    ),
]
Threads = Annotated[
    int | None,
    typer.Option(
        min=1,
        max=1024,
        metavar="N",
        help="The number of threads for impl and for the frameworks. Default: all usable cores.",
    ),
]
Set = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="NAME=VALUE",
        help="Set a hyperparameter, as in --set lr=0.01. Can be repeated.",
    ),
]
Name = Annotated[
    str, typer.Argument(metavar="OP", help="The op's full name, such as torch.optim.Adam.")
]
Json = Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")]

SubjectName = Annotated[
    str | None,
    typer.Option(
        "--subject",
        metavar="MODULE",
        help="Check your own implementation instead of impl. Give a module's name or a .py file.",
    ),
]
Traces = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR", help="Check against the traces that 'samestep record' wrote to this folder."
    ),
]
Contenders = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME=FILE.py:FACTORY",
        help="Also time your own optimizer, which FACTORY builds, under this name. "
        "Can be repeated.",
    ),
]


def contenders(given: list[str] | None) -> dict[str, str]:
    targets: dict[str, str] = {}
    for item in given or ():
        name, _, target = item.partition("=")
        if not re.fullmatch(r"\w[\w.-]{0,39}", name) or not target:
            raise UsageError(
                "--contender expects NAME=FILE.py:FACTORY, with a NAME of at most 40 letters, "
                f"digits, dots, hyphens and underscores, got {item!r}"
            )
        if name in (*targets, *_TAKEN):
            raise UsageError(f"--contender: the name {name} is taken")
        require_target("--contender", target)
        targets[name] = target
    return targets


def interpreters(given: list[str] | None) -> dict[str, str]:
    """For a command that takes only one interpreter for each framework."""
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
            raise UsageError(
                f"--python expects FRAMEWORK=PATH, where FRAMEWORK is one of {names}, got {item!r}"
            )
        # Not a Path, which would drop the ./ that keeps a name from being looked up on PATH.
        found = which(os.path.expanduser(path))  # noqa: PTH111
        if found is None:
            raise UsageError(f"--python {framework}: {path} is not a program")
        pythons.setdefault(framework, []).append(found)
    return pythons
