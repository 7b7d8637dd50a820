"""``samestep diff`` and ``samestep port``."""

import json
from pathlib import Path
from typing import Annotated

import typer

from reports import files, results
from suites.cli.options import Json, Name, Set
from suites.core.spec import Spec
from suites.errors import UsageError
from suites.port import seal
from suites.port.difference import between
from suites.port.module import Target, ported
from suites.settings import parsed


def diff(
    a: Annotated[str, typer.Argument(metavar="OP_A")],
    b: Annotated[str, typer.Argument(metavar="OP_B")],
    settings: Set = None,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write a page with a plot.")
    ] = None,
    steps: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The steps of the longest run.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Explain how two optimizers, or two schedulers, differ under the same settings.

    A setting may go by either op's name for it. With a. or b. in front, it is for that op alone.
    """
    if html:
        files.refuse_foreign(html, results.is_page)
    found = between(Spec.of_any(a), Spec.of_any(b), parsed(settings), steps)
    if html:
        # Imported late, as matplotlib is slow to load.
        from reports import page

        files.write(html, page.of_difference(found).encode())
    print(json.dumps(found.to_data(), indent=2) if as_json else "\n".join(found.lines))
    raise typer.Exit(0 if found.same else 1)


def port(
    op: Name,
    to: Annotated[Target, typer.Option(help="The framework that is to take OP's steps.")],
    settings: Set = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Default: standard output.")
    ] = None,
    clip_norm: Annotated[
        float | None,
        typer.Option(
            metavar="NORM",
            help="The global norm to which your training clips the gradients before OP's step.",
        ),
    ] = None,
) -> None:
    """Write a Python module with which another framework takes OP's steps."""
    code = seal.sealed(ported(Spec.of_any(op), parsed(settings), to.value, clip_norm))
    if out:
        try:
            files.refuse_foreign(out, seal.is_intact)
        except FileExistsError:
            raise UsageError(
                f"{out} is not samestep's, or was edited, and would be overwritten"
            ) from None
        files.write(out, code.encode())
    else:
        print(code, end="")
