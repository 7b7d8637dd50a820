"""``samestep train``."""

import math
import sys
import time
import warnings
from pathlib import Path
from typing import Annotated

import rich.progress
import typer
from rich.console import Console

from impl.operands import Array
from suites import training
from suites.cli.options import Set
from suites.cli.progress import Progress
from suites.errors import UsageError
from suites.settings import parsed

#: The folder is written after the last epoch, and after any that ends this long after a save.
_SAVE_SECONDS = 5


def train(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A .circle or .tflite file.")],
    x: Annotated[Path, typer.Option("--x", metavar="X.npy", help="The training samples.")],
    y: Annotated[
        Path,
        typer.Option(
            "--y",
            metavar="Y.npy",
            help="The labels: one-hot vectors, class indices or regression targets.",
        ),
    ],
    out: Annotated[
        Path,
        typer.Option(
            metavar="DIR", help="The folder for the model, its checkpoint and the loss curve."
        ),
    ],
    settings: Set = None,
    epochs: Annotated[
        int | None,
        typer.Option(
            min=1,
            metavar="N",
            help="The number of epochs. The default is the number in the model's metadata, or 1.",
        ),
    ] = None,
    shuffle: Annotated[
        int | None,
        typer.Option(
            min=0,
            max=2**32 - 1,
            metavar="SEED",
            help="Shuffle the samples in each epoch with this seed. By default they stay in order.",
        ),
    ] = None,
    resume: Annotated[
        Path | None,
        typer.Option(
            metavar="CHECKPOINT",
            help="Continue from a checkpoint of samestep or of onert. "
            "A checkpoint of samestep also restores its run's settings.",
        ),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace a trained model in DIR.")
    ] = False,
) -> None:
    """Train a .circle or .tflite model as onert does."""
    with Progress() as progress:
        try:
            run = training.Training(model, parsed(settings), shuffle, resume)
            data = training.load_array(x), training.load_array(y)
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                run.session.fit(*data, epochs=0)
        except (ValueError, TypeError) as error:
            raise UsageError(str(error)) from None
        folder = training.Folder(out, run, overwrite)

        def stopped(cause: object) -> None:
            kept = "nothing was saved"
            if folder.saved:
                kept = f"{out} has the run up to step {folder.saved}"
            print(f"samestep: {cause}; {kept}", file=sys.stderr)

        with folder.claimed():
            for note in (*run.notes, *(warning.message for warning in caught)):
                print(f"samestep: {note}", file=sys.stderr)
            try:
                _fit(run, data, epochs or run.session.epochs, folder, progress)
            except FloatingPointError as error:
                stopped(error)
                raise typer.Exit(1) from None
            except KeyboardInterrupt:
                stopped(f"interrupted at step {run.session.iterations}")
                raise
    print(f"Wrote {', '.join(folder.names)} in {out}")


def _fit(
    run: training.Training,
    data: tuple[Array, Array],
    epochs: int,
    folder: training.Folder,
    progress: Progress,
) -> None:
    session, console = run.session, Console(stderr=True)
    steps = math.ceil(len(data[0]) / session.info.batch_size)
    first, total = session.iterations, epochs * steps
    bar = rich.progress.Progress(
        console=console, transient=True, disable=not (console.is_terminal and sys.stdout.isatty())
    )
    task = bar.add_task("Training", total=total)
    progress.update(f"Training: 0 of {total} steps done")

    def on_step(loss: float) -> None:
        if not math.isfinite(loss):
            raise FloatingPointError(f"the loss of step {session.iterations} is {loss}")
        bar.update(task, advance=1, description=f"Loss {loss:<9.4g}")
        done = session.iterations - first
        progress.update(f"Training: {done} of {total} steps done, loss {loss:.4g}")

    losses: list[float] = []
    saved = time.monotonic()
    for epoch in range(1, epochs + 1):
        with bar, warnings.catch_warnings(action="ignore"):
            losses += session.fit(*data, 1, shuffle_seed=run.shuffle, on_step=on_step)
        should_save = epoch == epochs or time.monotonic() - saved > _SAVE_SECONDS
        if should_save and run.has_trained:
            folder.save(losses)
            saved = time.monotonic()
        # In one piece, so that no line of progress can land inside it.
        sys.stdout.write(
            f"Epoch {epoch} of {epochs}: mean loss {sum(losses[-steps:]) / steps:.6g}\n"
        )
        sys.stdout.flush()
    if not run.has_trained:
        raise UsageError(
            f"no weight moved in {total} steps, so nothing was saved: the gradients are 0, or a "
            f"learning_rate of {session.info.learning_rate:g} is too small for float32"
        )
