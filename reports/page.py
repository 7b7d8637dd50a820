"""The report: one HTML file that needs no network. Only the matrix's controls need its script."""

from typing import Any

import jinja2
import pandas as pd

from reports import findings, ops, plots
from reports.changes import Changes
from reports.differences import Difference
from reports.mutants import Score
from reports.results import Results
from reports.speed import NAMES, by_size, size_label, speedups, timed
from reports.summary import Summary, counted

_DIALECTS = {
    "tf": "TensorFlow",
    "tfjava": "TensorFlow Java",
    "keras": "Keras",
    "torch": "PyTorch",
    "paddle": "Paddle",
    "onert": "onert",
}
_MARKS = {
    "match": "✓",
    "departure": "✓*",
    "framework-change": "Δ",
    "known-difference": "≈",
    "not-run": "?",
    "mismatch": "✗",
}


def _figure(value: Any) -> str:
    """About three significant digits, or a dash for a number that there is not."""
    if pd.isna(value):
        return "–"
    return f"{value:,.0f}" if 100 <= value < 1e7 else f"{value:.3g}"


def _times(ratio: Any) -> str:
    return "" if pd.isna(ratio) else f"{ratio:.2f}×"


def _by_text(checks: pd.DataFrame, column: str) -> list[dict[str, Any]]:
    """Each text in a column, with the ops and the number of checks that have it."""
    return [
        dict(text=text, ops=list(rows["op"].unique()), checks=len(rows))
        for text, rows in checks[checks[column] != ""].groupby(column, sort=False)
    ]


def _mistakes(mistakes: pd.DataFrame) -> list[dict[str, Any]]:
    return [
        dict(
            name=name,
            planted=len(rows),
            caught=int((rows["verdict"] == "mismatch").sum()),
            error=rows["error"].min(),
            step=rows["first_step"].max(),
        )
        for name, rows in mistakes.groupby("mistake")
    ]


def _differences(pairs: pd.DataFrame) -> dict[str, list[dict[str, Any]]]:
    families: dict[str, list[dict[str, Any]]] = {}
    for row in pairs.itertuples():
        found = Difference.from_json(row.data)
        plot = found.runs and plots.difference(found)
        families.setdefault(row.family, []).append(
            dict(found=found, command=row.command, plot=plot)
        )
    return families


def _speed(results: Results, ratios: pd.DataFrame) -> dict[str, Any]:
    timings = results["benchmarks"]
    sized = timed(results).query("workload == 'one tensor'")
    single = ratios["workload"] == "one tensor"
    return dict(
        sizes=sorted(ratios[single]["elements"].unique()),
        by_op={
            op: {r.elements: r for r in rows.itertuples()}
            for op, rows in ratios[single].groupby("op", sort=False)
        },
        others=list(ratios[~single].itertuples()),
        outcomes=ratios["rival_outcome"].value_counts().to_dict(),
        by_size=by_size(ratios),
        memory=list(
            ratios[(ratios["elements"] >= 25e6) & ratios["temporary_mb"].notna()].itertuples()
        ),
        plots={
            op: plots.throughput(
                race[(race["op"] == op) | race["contender"].isin(["limit", "optax"])]
            )
            for _, race in sized.groupby(["algorithm", "machine"], sort=False)
            for op in race[race["contender"] == "impl"]["op"].unique()
        },
        timings=list(timings.itertuples()),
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
    title, plot = (
        f"{' and '.join(found.ops)}: {found.verdict}",
        found.runs and plots.difference(found),
    )
    return environment().get_template("diff.html").render(title=title, found=found, plot=plot)


def render(results: Results, changes: Changes | None = None) -> str:
    checks, ratios, summary = results["conformance"], speedups(results), Summary(results)
    described, tolerance = ops.described(results, ratios), checks["tolerance"].max()
    template = environment().get_template("index.html")
    return template.render(
        title=summary.headline,
        changes=changes,
        summary=summary,
        stages=results.stages,
        runs=results.runs,
        mixed={stage for stage, runs in results.runs.items() if len(runs) > 1},
        ops=described,
        paged={op["id"] for op in described},
        matrix=ops.matrix(described),
        columns=ops.columns(described),
        tolerance=tolerance,
        worst_error=checks[checks["verdict"] == "match"]["error"].max(),
        curves={
            dtype: plots.error_per_step(rows, tolerance)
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
        differences=_differences(results["differences"]),
        speed=_speed(results, ratios),
    )
