"""The report: one HTML file that needs no network. Only the matrix's controls need its script."""

from typing import NamedTuple

import jinja2
import pandas as pd

from reports import findings, ops, plots
from reports.changes import Changes
from reports.differences import Difference
from reports.mutants import Score
from reports.results import Report, Results
from reports.speed import NAMES, SizeSummary, by_size, contenders, size_label, speedups, timed
from reports.summary import Summary, counted
from reports.tables import Row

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


class _Pair(NamedTuple):
    found: Difference
    command: str
    plot: str | None


def _differences(pairs: pd.DataFrame, gallery: plots.Gallery) -> dict[str, list[_Pair]]:
    families: dict[str, list[_Pair]] = {}
    for row in pairs.itertuples():
        found = Difference.from_json(row.data)
        title = f"difference {row.op} and {row.other}"
        plot = gallery.add(title, plots.difference(found)) if found.runs else None
        families.setdefault(row.family, []).append(_Pair(found, row.command, plot))
    return families


class _Speed(NamedTuple):
    #: The optimizers on one tensor: the sizes, and each op's ratio at each.
    sizes: list[int]
    by_op: dict[str, dict[int, Row]]
    by_size: list[SizeSummary]
    #: The ratios of all other work, and those of work so large that its memory matters.
    others: list[Row]
    memory: list[Row]
    #: The work on which a peer is faster beyond the noise, the worst first.
    losses: list[Row]
    #: How often impl is faster than its rival, slower, or unclear.
    outcomes: dict[str, int]
    plots: dict[str, str]
    timings: list[Row]
    #: The user's own contenders.
    yours: list[Row]


def _throughput_plots(results: Results, gallery: plots.Gallery) -> dict[str, str]:
    images = {}
    on_one_tensor = timed(results).query("workload == 'one tensor'")
    for _, timings in on_one_tensor.groupby(["algorithm", "machine"], sort=False):
        in_every_plot = timings["contender"].isin(["limit", "optax"])
        for op in timings[timings["contender"] == "impl"]["op"].unique():
            figure = plots.throughput(timings[(timings["op"] == op) | in_every_plot])
            images[op] = gallery.add(f"throughput {op}", figure)
    return images


def _speed(results: Results, ratios: pd.DataFrame, gallery: plots.Gallery) -> _Speed:
    single = ratios["workload"] == "one tensor"
    large = (ratios["elements"] >= 25e6) & ratios["temporary_mb"].notna()
    return _Speed(
        sizes=sorted(ratios[single]["elements"].unique()),
        by_op={
            op: {row.elements: row for row in rows.itertuples()}
            for op, rows in ratios[single].groupby("op", sort=False)
        },
        by_size=by_size(ratios),
        others=list(ratios[~single].itertuples()),
        memory=list(ratios[large].itertuples()),
        losses=list(
            ratios.query("rival_outcome == 'slower'").sort_values("rival_ratio").itertuples()
        ),
        outcomes=ratios["rival_outcome"].value_counts().to_dict(),
        plots=_throughput_plots(results, gallery),
        timings=list(results["benchmarks"].itertuples()),
        yours=list(contenders(results).itertuples()),
    )


def environment() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        figure=_figure, times=_times, size=size_label, count="{:,}".format, counted=counted
    )
    templates.globals.update(marks=_MARKS, dialects=_DIALECTS, names=NAMES, missing=pd.isna)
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
        findings=findings.grouped(results),
        differences=_differences(results["differences"], gallery),
        speed=_speed(results, ratios, gallery),
    )
    return Report(html, gallery.files)
