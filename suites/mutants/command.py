"""The command of the nox session ``mutants``."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import impl
from reports.mutants import Score
from reports.results import ResultsError, Rows
from suites.cli.options import OUT
from suites.cli.progress import Progress
from suites.errors import UsageError
from suites.job import Job
from suites.mutants import runner
from suites.mutants.reach import Reach


def mutants(
    seed: Annotated[int, typer.Option(min=0, help="The random seed that picks the mutants.")] = 0,
    count: Annotated[int, typer.Option(min=1, help="The number of mutants to try.")] = 400,
    only: Annotated[
        list[str] | None,
        typer.Option(
            help="Mutate only the files that match, such as 'impl/rules/*'. Can be repeated."
        ),
    ] = None,
    out: Annotated[Path, typer.Option(help="The results folder to add to.")] = OUT,
) -> None:
    """Make one-line changes to impl, and count those that conformance catches."""
    chosen = runner.sample(seed, count, only or ())
    with Progress() as progress:

        def rows() -> dict[str, Rows]:
            reach = Reach.measured(impl.get_num_threads(), progress.track)
            return {"mutants": runner.tried(chosen, reach, progress.track)}

        finished = Job(only or (), seed=seed).add("mutants", rows, out)
    score = Score(finished.new["mutants"])
    print(*score.survivor_lines, *score.folder_lines, score.sentence, sep="\n")
    print(f"Report: {finished.report}")


def main() -> None:
    try:
        typer.run(mutants)
    except (UsageError, ResultsError, FileExistsError) as error:
        print(f"samestep: {error}", file=sys.stderr)
        sys.exit(2)
