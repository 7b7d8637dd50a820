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
from suites.port.fixes import fixes
from suites.port.module import Target, ported
from suites.settings import parsed


def diff(
    a: Annotated[str, typer.Argument(metavar="OP_A", help="An optimizer or a scheduler.")],
    b: Annotated[str, typer.Argument(metavar="OP_B", help="The op to compare it with.")],
    settings: Set = None,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write a page with a plot.")
    ] = None,
    steps: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The number of steps in the longest run.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Explain how two optimizers, or two schedulers, differ under the same settings.

    For example: samestep diff keras.optimizers.Adam torch.optim.Adam --set lr=0.1

    You can give a setting by either op's name for it, and it then applies to both. With a. or b. in
    front, it applies to that op alone. The exit code is 0 only if the two take the same steps.
    """
    if html:
        files.refuse_foreign(html, results.is_page)
    specs, given = [Spec.of_any(a), Spec.of_any(b)], parsed(settings)
    found = between(specs[0], specs[1], given, steps)
    found.fixes = list(fixes(specs, given, found))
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
        Path | None,
        typer.Option(metavar="FILE", help="Write the module here, and do not print it."),
    ] = None,
    clip_norm: Annotated[
        float | None,
        typer.Option(
            metavar="NORM",
            help="The global norm to which your training clips the gradients before OP's step.",
        ),
    ] = None,
) -> None:
    """Write a Python module with which another framework takes OP's steps.

    For example: samestep port keras.optimizers.Adam --set learning_rate=0.01 --to torch
    """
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
