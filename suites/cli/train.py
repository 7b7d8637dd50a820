"""``samestep train``."""

import math
import sys
import time
import warnings
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import Progress

from suites import training
from suites.cli.options import Set
from suites.errors import UsageError
from suites.settings import parsed

#: The folder is written after the last epoch, and after any that ends this long after a save.
_SAVE_SECONDS = 5


def train(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A .circle or .tflite file.")],
    x: Annotated[Path, typer.Option("--x", metavar="X.npy", help="The samples.")],
    y: Annotated[
        Path, typer.Option("--y", metavar="Y.npy", help="One-hot labels, class numbers or targets.")
    ],
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="For the model, a checkpoint and the loss.")
    ],
    settings: Set = None,
    epochs: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Default: the model's own, or 1.")
    ] = None,
    shuffle: Annotated[
        int | None,
        typer.Option(min=0, max=2**32 - 1, metavar="SEED", help="Default: the files' order."),
    ] = None,
    resume: Annotated[
        Path | None, typer.Option(metavar="CHECKPOINT", help="Ours or onert's.")
    ] = None,
) -> None:
    """Train a .circle or .tflite model as onert does."""
    console, losses = Console(stderr=True), list[float]()
    progress = Progress(console=console, transient=True, disable=not console.is_terminal)
    try:
        session = training.session_for(model, parsed(settings))
        if resume:
            session.load_checkpoint(resume)
        samples, labels = training.load_array(x), training.load_array(y)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            session.fit(samples, labels, epochs=0)
    except (ValueError, TypeError) as error:
        raise UsageError(str(error)) from None
    folder, epochs, saved = (
        training.Folder(out, session, model),
        epochs or session.epochs,
        time.monotonic(),
    )
    for warning in caught:
        print(f"samestep: {warning.message}", file=sys.stderr)
    steps = math.ceil(len(samples) / session.info.batch_size)
    task = progress.add_task("Training", total=epochs * steps)

    def on_step(loss: float) -> None:
        if not math.isfinite(loss):
            print(
                f"samestep: the loss of step {session.step} is {loss}, so this is not saved",
                file=sys.stderr,
            )
            raise typer.Exit(1)
        progress.update(task, advance=1, description=f"Loss {loss:<9.4g}")

    for epoch in range(1, epochs + 1):
        with progress, warnings.catch_warnings(action="ignore"):
            losses += session.fit(samples, labels, 1, shuffle=shuffle, on_step=on_step)
        if epoch == epochs or time.monotonic() - saved > _SAVE_SECONDS:
            folder.save(losses)
            saved = time.monotonic()
        print(
            f"Epoch {epoch} of {epochs}: mean loss {sum(losses[-steps:]) / steps:.6g}", flush=True
        )
    print(f"Wrote {', '.join(file.name for file in folder.files)} in {out}")
