"""The commands."""

import os
import signal
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

import impl
from reference import recorded
from reports.summary import Summary
from suites import catalogue, recording
from suites.cli import check as checking
from suites.cli import crashes, port, terminal
from suites.cli.listing import list_ops
from suites.cli.options import (
    OUT,
    Contenders,
    From,
    Json,
    Only,
    Out,
    Python,
    Quick,
    Seed,
    Source,
    SubjectName,
    Threads,
    Traces,
    all_interpreters,
    contenders,
    interpreters,
)
from suites.cli.progress import Progress
from suites.cli.report import report, rerun
from suites.cli.train import train
from suites.facts import package_version
from suites.references import References


class _Commands(TyperGroup):
    """Typer would exit with 1 on a broken pipe or an EOFError, but 1 means a difference here."""

    def __init__(self, **attributes: Any) -> None:
        super().__init__(**attributes)
        # Typer's help would show <bool> after a flag, as if the flag took a value.
        for command in (self, *self.commands.values()):
            for parameter in command.params:
                if getattr(parameter, "is_flag", False):
                    parameter.metavar = ""

    def invoke(self, ctx: Any) -> Any:
        try:
            try:
                return super().invoke(ctx)
            finally:
                sys.stdout.flush()
        except BrokenPipeError:
            # The reader has gone, as after ``| head``. What is still buffered must go somewhere.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(128 + signal.SIGPIPE)
        except EOFError as error:
            raise RuntimeError(f"an input ended too soon: {error}") from error


app = typer.Typer(
    cls=_Commands, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"samestep {package_version('samestep')}")
        raise typer.Exit


@app.callback()
def _samestep(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Does this optimizer take the same step as that one?

    samestep compares the optimizers, learning-rate schedulers and control-flow
    ops of the deep-learning frameworks with each other, with your own code,
    and with impl, its own NumPy version of them.

    For a first report, run: samestep conform --quick

    The exit code is 0 on success, 1 if something differs or could not be
    checked, and 2 on bad input.
    """


def _job(
    stages: Sequence[str], out: Path, as_json: bool, threads: int | None = None, **options: Any
) -> None:
    """``options`` are those of `Job`."""
    # Imported late: it loads Numba and matplotlib, which the other commands can do without.
    from suites.job import Job

    if threads:
        impl.set_num_threads(threads)
    with Progress(as_json) as progress:
        finished = Job(track=progress.track, **options).run(stages, out)
    terminal.show(finished.new, finished.report, as_json, kept=finished.kept)
    raise typer.Exit(0 if Summary(finished.new).passed else 1)


@app.command()
def run(
    out: Out = OUT,
    only: Only = None,
    quick: Quick = False,
    seed: Seed = catalogue.SEED,
    source: From = Source.auto,
    python: Python = None,
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Check conformance, audit the frameworks, run the benchmarks and write the HTML report.

    Example: samestep run --only torch.optim.Adam --out results
    """
    stages = ("conformance", "benchmarks") if quick else ("conformance", "audit", "benchmarks")
    _job(
        stages,
        out,
        as_json,
        threads,
        only=only or (),
        pythons=all_interpreters(python),
        quick=quick,
        seed=seed,
        source=source.value,
    )


@app.command()
def conform(
    out: Out = OUT,
    only: Only = None,
    quick: Quick = False,
    seed: Seed = catalogue.SEED,
    source: From = Source.auto,
    python: Python = None,
    threads: Threads = None,
    as_json: Json = False,
    subject: SubjectName = None,
    timeout: Annotated[
        float,
        typer.Option(
            min=0.01,
            max=86400,
            metavar="SECONDS",
            help="The time limit for each case of a --subject.",
        ),
    ] = 20,
    traces: Traces = None,
) -> None:
    """Check impl, or your own implementation, against the frameworks, step by step.

    Example: samestep conform --only 'torch.*' --subject my_runtime.py
    """
    _job(
        ("conformance",),
        out,
        as_json,
        threads,
        only=only or (),
        pythons=all_interpreters(python),
        quick=quick,
        seed=seed,
        source=source.value,
        subject=subject,
        timeout=timeout,
        traces=traces,
    )


@app.command()
def audit(out: Out = OUT, only: Only = None, python: Python = None, as_json: Json = False) -> None:
    """Look for bugs in the installed frameworks' fast paths, such as fused, foreach and XLA.

    Example: samestep audit --only torch.optim.SGD
    """
    _job(("audit",), out, as_json, only=only or (), pythons=all_interpreters(python))


@app.command()
def survey(
    out: Out = OUT,
    only: Annotated[
        list[str] | None,
        typer.Option(
            metavar="GLOB",
            help="Select a library or a pattern, such as timm or 'optax.*'. Can be repeated.",
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Check the optimizers and schedulers of the third-party libraries that are installed."""
    _job(("survey",), out, as_json, only=only or ())


@app.command()
def bench(
    out: Out = OUT,
    only: Only = None,
    quick: Quick = False,
    python: Python = None,
    threads: Threads = None,
    as_json: Json = False,
    full: Annotated[
        bool,
        typer.Option(
            "--full", help="Time every op, and add the workloads that need gigabytes of memory."
        ),
    ] = False,
    contender: Contenders = None,
) -> None:
    """Time impl beside the frameworks that are installed.

    It times a few representative ops, unless you give --only or --full.

    Example: samestep bench --only torch.optim.Adam --quick
    """
    _job(
        ("benchmarks",),
        out,
        as_json,
        threads,
        only=only or (),
        pythons=all_interpreters(python),
        quick=quick,
        full=full,
        contenders=contenders(contender),
    )


@app.command()
def record(
    only: Only = None,
    python: Python = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="The folder to write, for 'conform --traces'. "
            "By default, the package's own traces are replaced.",
        ),
    ] = None,
) -> None:
    """Record what the installed frameworks compute, so that later checks can run without them.

    Example: samestep record --only 'torch.*' --out baseline
    """
    ops, folder = catalogue.select(only or ()), out or recorded.FOLDER
    with References(ops, "live", interpreters(python)) as references, Progress() as progress:
        changed = recording.record(ops, references, folder, progress.track)
    print(f"{len(changed)} of {len(ops)} trace files changed in {folder}")


app.command("list")(list_ops)
for _command in (report, rerun, checking.check, checking.vectors, port.diff, port.port, train):
    app.command()(_command)


def main() -> None:
    try:
        app(prog_name="samestep")
    except Exception as error:
        if os.environ.get("SAMESTEP_TRACEBACK"):
            traceback.print_exc()
        print(f"samestep: {crashes.described(error)}", file=sys.stderr)
        sys.exit(2)
