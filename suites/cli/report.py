"""``samestep report`` and ``samestep rerun``."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from reports import changes, files, gate, junit, results
from reports.changes import Changes
from reports.summary import Summary
from suites.cli import crashes, terminal
from suites.cli.options import (
    OUT,
    Contenders,
    Json,
    Python,
    SubjectName,
    Traces,
    all_interpreters,
    contenders,
)
from suites.cli.progress import Progress
from suites.errors import UsageError


class PlotFormat(StrEnum):
    svg = "svg"
    png = "png"
    pdf = "pdf"


FailOn = Annotated[
    list[str] | None,
    typer.Option(
        metavar="KINDS",
        help="The kinds of change that fail the comparison, separated by commas. "
        f"Choose from {', '.join(changes.KINDS)}. Default: {','.join(changes.USUAL)}.",
    ),
]
Junit = Annotated[
    Path | None,
    typer.Option("--junit", metavar="FILE", help="Write the changes as JUnit XML, for CI."),
]
Markdown = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Write the changes as Markdown, for a pull request."),
]


def _kinds(given: list[str] | None) -> list[str] | None:
    if given is None:
        return None
    kinds = [kind.strip().lower() for item in given for kind in item.split(",")]
    if unknown := [kind for kind in kinds if kind not in changes.KINDS]:
        raise UsageError(f"--fail-on expects any of {', '.join(changes.KINDS)}, got {unknown[0]!r}")
    return list(dict.fromkeys(kinds))


class _Answers:
    """The files that are to hold the gate's answer."""

    def __init__(self, xml: Path | None, markdown: Path | None) -> None:
        self._xml, self._markdown = xml, markdown
        if xml and markdown and xml.resolve() == markdown.resolve():
            raise UsageError(f"{xml} is named twice, and would be overwritten")
        self._refuse_foreign()

    def _refuse_foreign(self) -> None:
        for file, is_ours in ((self._xml, junit.is_ours), (self._markdown, gate.is_markdown)):
            if file:
                files.refuse_foreign(file, is_ours)

    def write(self, found: Changes | str) -> None:
        """``found`` is the error's message if the comparison could not be made."""
        self._refuse_foreign()
        if self._xml:
            files.write(self._xml, gate.junit(found))
        if self._markdown:
            files.write(self._markdown, gate.markdown(found))

    @contextmanager
    def even_on_an_error(self) -> Iterator[None]:
        """Write an error to the files too, so that CI does not read an earlier run's pass."""
        try:
            yield
        except BaseException as error:
            with suppress(OSError):
                self.write(crashes.described(error))
            raise


def _report(
    folder: Path, old: results.Results | None, fail_on: list[str] | None, plot_format: str
) -> tuple[results.Results, Changes | None, Path]:
    # Imported late, as matplotlib is slow to load.
    from reports import page

    with files.held(folder):
        stored = results.read(folder)
        changed = changes.between(stored, old, fail_on) if old else None
        return (
            stored,
            changed,
            results.save_report(folder, page.render(stored, changed, plot_format)),
        )


def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The results folder.")] = OUT,
    against: Annotated[
        Path | None,
        typer.Option(
            metavar="OLD",
            help="Compare with this older results folder, and fail if anything got worse.",
        ),
    ] = None,
    fail_on: FailOn = None,
    xml: Junit = None,
    markdown: Markdown = None,
    plot_format: Annotated[
        PlotFormat, typer.Option(help="The format of the files in plots/.")
    ] = PlotFormat.svg,
    as_json: Json = False,
) -> None:
    """Rebuild the report and the plots from stored results, or compare two runs.

    Example: samestep report after --against before --junit gate.xml
    """
    if not against and (fail_on or xml or markdown):
        raise UsageError("--fail-on, --junit and --markdown need --against")
    answers = _Answers(xml, markdown)
    with answers.even_on_an_error():
        kinds, old = _kinds(fail_on), results.load(against) if against else None
        stored, changed, path = _report(folder, old, kinds, plot_format.value)
    if changed:
        answers.write(changed)
    terminal.show(stored, path, as_json, changed)
    if changed:
        raise typer.Exit(changed.exit_code)
    raise typer.Exit(0 if Summary(stored).passed else 1)


def rerun(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The results folder to repeat.")],
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="A new folder for the repeated run's results.")
    ],
    subject: SubjectName = None,
    traces: Traces = None,
    python: Python = None,
    contender: Contenders = None,
    fail_on: FailOn = None,
    xml: Junit = None,
    markdown: Markdown = None,
    as_json: Json = False,
) -> None:
    """Repeat the run that a results folder records, and compare the two.

    If the run used --subject, --traces, --python or --contender, give those
    options again.

    Example: samestep rerun results --out again
    """
    # Imported late: they load Numba and matplotlib.
    from suites.job import Job
    from suites.rerun import repeat

    answers = _Answers(xml, markdown)
    with answers.even_on_an_error():
        kinds, old = _kinds(fail_on), results.load(folder)
        with Progress(as_json) as progress:
            given = Job(
                pythons=all_interpreters(python),
                track=progress.track,
                subject=subject,
                traces=traces,
                contenders=contenders(contender),
            )
            notes = repeat(old, given, out)
        stored, changed, path = _report(out, old, kinds, PlotFormat.svg.value)
    assert changed
    changed.warnings.extend(notes)
    answers.write(changed)
    terminal.show(stored, path, as_json, changed)
    raise typer.Exit(changed.exit_code)
