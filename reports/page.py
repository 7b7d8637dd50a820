"""The report: one HTML file that needs no network. Every page reads without its scripts."""

import textwrap
from typing import NamedTuple

import jinja2
import pandas as pd

from reports import findings, ops, plots
from reports.changes import Changes
from reports.differences import Difference
from reports.mutants import Score
from reports.pairs import pairs
from reports.results import Report, Results
from reports.speed import NAMES, size_label, speedups
from reports.speed_page import speed_page
from reports.summary import Summary, counted

_DIALECTS = {
    "tf": "TensorFlow",
    "tfjava": "TensorFlow Java",
    "keras": "Keras",
    "torch": "PyTorch",
    "paddle": "Paddle",
    "onert": "onert",
    "optax": "optax",
    "transformers": "Hugging Face",
}
_MARKS = {
    "match": "✓",
    "departure": "✓*",
    "framework-change": "Δ",
    "known-difference": "≈",
    "not-implemented": "–",
    "not-run": "?",
    "mismatch": "✗",
}


_MEANINGS = {
    "match": "the same values as the framework",
    "departure": "an input that only one side takes",
    "framework-change": "the framework changed this in a later release",
    "known-difference": "a known fault of the framework's",
    "not-implemented": "not implemented",
    "not-run": "did not run",
    "mismatch": "other values than the framework",
}


def _dialect_of(op: str) -> str:
    dialect = op.partition(".")[0]
    return "Paddle fluid" if ".fluid." in op else _DIALECTS.get(dialect, dialect)


def _title_of(op: str) -> str:
    return f"{_dialect_of(op)}'s {op.rpartition('.')[2]}"


def _paragraphs(text: str) -> list[tuple[bool, str]]:
    """Each with whether it is indented, as formulas are."""
    return [(x.startswith("  "), textwrap.dedent(x)) for x in text.split("\n\n") if x.strip()]


def _figure(value: float) -> str:
    """About three significant digits, or a dash for a number that there is not."""
    if pd.isna(value):
        return "–"
    return f"{value:,.0f}" if 100 <= value < 1e7 else f"{value:.3g}"


def _times(ratio: float) -> str:
    return "" if pd.isna(ratio) else f"{ratio:.2f}×"


class _Remark(NamedTuple):
    """A text in a column, with the ops and the number of checks that have it."""

    text: str
    ops: list[str]
    checks: int


def _by_text(checks: pd.DataFrame, column: str) -> list[_Remark]:
    return [
        _Remark(text, list(rows["op"].unique()), len(rows))
        for text, rows in checks[checks[column] != ""].groupby(column, sort=False)
    ]


class _Mistake(NamedTuple):
    name: str
    planted: int
    caught: int
    least_error: float
    latest_step: int


def _mistakes(mistakes: pd.DataFrame) -> list[_Mistake]:
    return [
        _Mistake(
            name,
            planted=len(rows),
            caught=int((rows["verdict"] == "mismatch").sum()),
            least_error=rows["error"].min(),
            latest_step=rows["first_step"].max(),
        )
        for name, rows in mistakes.groupby("mistake")
    ]


def environment() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        figure=_figure,
        times=_times,
        size=size_label,
        count="{:,}".format,
        counted=counted,
        title_of=_title_of,
        dialect_of=_dialect_of,
        paragraphs=_paragraphs,
        slug=findings.slug,
    )
    templates.globals.update(
        marks=_MARKS, meanings=_MEANINGS, dialects=_DIALECTS, names=NAMES, missing=pd.isna
    )
    return templates


def of_difference(found: Difference) -> str:
    title = f"{' and '.join(found.ops)}: {found.verdict}"
    plot = plots.embedded(plots.difference(found)) if found.runs else None
    return environment().get_template("diff.html").render(title=title, found=found, plot=plot)


def render(results: Results, changes: Changes | None = None, plot_format: str = "svg") -> Report:
    gallery = plots.Gallery(plot_format)
    checks, ratios, summary = results["conformance"], speedups(results), Summary(results)
    pages, tolerance = ops.pages(results, ratios, gallery), checks["tolerance"].max()
    template = environment().get_template("index.html")
    html = template.render(
        subject=results.subject,
        title=summary.headline,
        changes=changes,
        summary=summary,
        stages=results.stages,
        runs=results.runs,
        mixed={stage for stage, runs in results.runs.items() if len(runs) > 1},
        ops=pages,
        paged={op.id for op in pages},
        matrix=ops.matrix(pages),
        columns=ops.columns(pages),
        tolerance=tolerance,
        worst_error=checks[checks["verdict"] == "match"]["error"].max(),
        curves={
            dtype: gallery.add(
                f"error per step all ops {dtype}", plots.error_per_step(rows, tolerance)
            )
            for dtype, rows in results["errors"].groupby("dtype")
        },
        known=_by_text(checks[checks["verdict"] == "known-difference"], "detail"),
        departures=_by_text(checks[checks["verdict"] == "departure"], "detail"),
        stand_ins=_by_text(checks, "stand_in"),
        coverage={
            name: rows.to_dict("records") for name, rows in results["coverage"].groupby("reference")
        },
        mistakes=_mistakes(results["mistakes"]),
        score=Score(results["mutants"]),
        audit=findings.Audit(results),
        pairs=pairs(results, gallery),
        speed=speed_page(results, ratios, gallery),
    )
    return Report(html, gallery.files)
