"""``samestep diff`` and ``samestep port``."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from reports.files import refuse_foreign, write_atomically
from suites.check.spec import Spec
from suites.cli.options import Json, Name, Set
from suites.port.difference import between
from suites.port.module import ported
from suites.settings import parsed


class Target(StrEnum):
    torch = "torch"
    keras = "keras"
    paddle = "paddle"


def diff(
    a: Annotated[str, typer.Argument(metavar="OP_A")],
    b: Annotated[str, typer.Argument(metavar="OP_B")],
    settings: Set = None,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write a page with a plot.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Explain how two optimizers, or two schedulers, differ under the same settings.

    A setting may go by either op's name for it. With a. or b. in front, it is for that op alone.
    """
    found = between(Spec.of_any(a), Spec.of_any(b), parsed(settings))
    if html:
        # Imported late, as matplotlib is slow to load.
        from reports import page

        write_atomically({html: page.of_difference(found).encode()})
    print(json.dumps(found.to_data(), indent=2) if as_json else "\n".join(found.lines))
    raise typer.Exit(0 if found.same else 1)


def port(
    op: Name,
    to: Annotated[Target, typer.Option(help="The framework that is to take OP's steps.")],
    settings: Set = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Default: standard output.")
    ] = None,
) -> None:
    """Write a Python module with which another framework takes OP's steps."""
    code = ported(Spec.of_any(op), parsed(settings), to.value)
    if out:
        refuse_foreign(out, lambda start: b"by samestep port." in b" ".join(start.split()))
        write_atomically({out: code.encode()})
    else:
        print(code, end="")
