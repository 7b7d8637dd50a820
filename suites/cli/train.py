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
        Path | None,
        typer.Option(metavar="CHECKPOINT", help="Ours, with its run's settings, or onert's."),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace a trained model in DIR.")
    ] = False,
) -> None:
    """Train a .circle or .tflite model as onert does."""
    console, losses = Console(stderr=True), list[float]()
    progress = Progress(console=console, transient=True, disable=not console.is_terminal)
    try:
        run = training.Run(model, parsed(settings), shuffle, resume)
        session = run.session
        samples, labels = training.load_array(x), training.load_array(y)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            session.fit(samples, labels, epochs=0)
    except (ValueError, TypeError) as error:
        raise UsageError(str(error)) from None
    folder = training.Folder(out, run, overwrite)
    epochs, saved = epochs or session.epochs, time.monotonic()
    for note in (*run.notes, *(warning.message for warning in caught)):
        print(f"samestep: {note}", file=sys.stderr)
    steps = math.ceil(len(samples) / session.info.batch_size)
    task = progress.add_task("Training", total=epochs * steps)

    def on_step(loss: float) -> None:
        if not math.isfinite(loss):
            raise FloatingPointError(f"the loss of step {session.iterations} is {loss}")
        progress.update(task, advance=1, description=f"Loss {loss:<9.4g}")

    def stopped(cause: object) -> None:
        kept = "nothing was saved"
        if folder.saved:
            kept = f"{out} has the run up to step {folder.saved}"
        print(f"samestep: {cause}; {kept}", file=sys.stderr)

    try:
        for epoch in range(1, epochs + 1):
            with progress, warnings.catch_warnings(action="ignore"):
                losses += session.fit(samples, labels, 1, shuffle_seed=run.shuffle, on_step=on_step)
            if epoch == epochs or time.monotonic() - saved > _SAVE_SECONDS:
                folder.save(losses)
                saved = time.monotonic()
            mean = sum(losses[-steps:]) / steps
            print(f"Epoch {epoch} of {epochs}: mean loss {mean:.6g}", flush=True)
    except FloatingPointError as error:
        stopped(error)
        raise typer.Exit(1) from None
    except KeyboardInterrupt:
        stopped(f"interrupted at step {session.iterations}")
        raise
    print(f"Wrote {', '.join(file.name for file in folder.files)} in {out}")
