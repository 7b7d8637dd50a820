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
        help=f"The changes that fail, among {','.join(changes.KINDS)}. "
        f"Default: {','.join(changes.USUAL)}.",
    ),
]
Junit = Annotated[Path | None, typer.Option("--junit", metavar="FILE", help="The changes, for CI.")]
Markdown = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The changes, for a pull request.")
]


def _kinds(given: list[str] | None) -> list[str] | None:
    if given is None:
        return None
    kinds = [kind.strip().lower() for item in given for kind in item.split(",")]
    if unknown := [kind for kind in kinds if kind not in changes.KINDS]:
        raise UsageError(f"--fail-on takes {', '.join(changes.KINDS)}, not {unknown[0]!r}")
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
        """``found`` is a text if the gate has no answer."""
        self._refuse_foreign()
        if self._xml:
            files.write(self._xml, gate.junit(found))
        if self._markdown:
            files.write(self._markdown, gate.markdown(found))

    @contextmanager
    def even_on_an_error(self) -> Iterator[None]:
        """An earlier run's pass must not be left to stand for this one."""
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
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A results folder.")] = Path(
        "results"
    ),
    against: Annotated[
        Path | None,
        typer.Option(metavar="OLD", help="Fail if something got worse since this folder's run."),
    ] = None,
    fail_on: FailOn = None,
    xml: Junit = None,
    markdown: Markdown = None,
    plot_format: Annotated[
        PlotFormat, typer.Option(help="Of the files in plots/.")
    ] = PlotFormat.svg,
    as_json: Json = False,
) -> None:
    """Write a results folder's report and plots anew, and compare it with another's."""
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
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new results folder.")],
    subject: SubjectName = None,
    traces: Traces = None,
    python: Python = None,
    contender: Contenders = None,
    fail_on: FailOn = None,
    xml: Junit = None,
    markdown: Markdown = None,
    as_json: Json = False,
) -> None:
    """Repeat the run that a results folder records, and compare the two."""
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
