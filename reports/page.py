"""The report: one HTML file that needs no network and no script."""

import re
from typing import Any

import jinja2
import pandas as pd

from reports import findings, plots
from reports.changes import Changes
from reports.differences import Difference
from reports.results import Results
from reports.speed import NAMES, by_size, size_label, speedups
from reports.summary import Summary, worst

_DIALECTS = {
    "tf": "TensorFlow",
    "tfjava": "TensorFlow Java",
    "keras": "Keras",
    "torch": "PyTorch",
    "paddle": "Paddle",
    "onert": "onert",
}
_MARKS = {"match": "✓", "known-difference": "≈", "not-run": "?", "mismatch": "✗"}
_KINDS = {
    "optimizer": "Optimizers",
    "scheduler": "Schedulers",
    "control flow": "Control flow",
    "training": "Training",
}


def _figure(value: Any) -> str:
    """About three significant digits, or a dash for a number that there is not."""
    if pd.isna(value):
        return "–"
    return f"{value:,.0f}" if 100 <= value < 1e7 else f"{value:.3g}"


def _words(op: str) -> list[str]:
    """An op's short name, in the pieces between which a line may break."""
    name = op.rpartition(".")[2].replace("Resource", "").replace("Apply", "")
    return ["fluid."] * (".fluid." in op) + re.split("(?<=[a-z])(?=[A-Z_])", name)


def _ops(results: Results) -> list[dict[str, Any]]:
    ops, curves = [], dict(list(results["errors"].groupby("op")))
    for op, checks in results["conformance"].groupby("op", sort=False):
        first = checks.iloc[0]
        runs = checks[["backend", "dtype"]].drop_duplicates().to_numpy().tolist()
        cases = [
            dict(
                name=name,
                input=rows["input"].iloc[0],
                cells={(r.backend, r.dtype): r for r in rows.itertuples()},
                details=list(rows["detail"].drop_duplicates()),
            )
            for name, rows in checks.groupby("case", sort=False)
        ]
        ops.append(
            dict(
                id=op,
                dialect=op.partition(".")[0],
                words=_words(op),
                first=first,
                verdict=worst(checks["verdict"]),
                error=checks[checks["verdict"] != "known-difference"]["error"].max(),
                ties=checks["ties"].sum(),
                runs=runs,
                cases=cases,
                plot=op in curves and plots.error_per_step(curves[op], first["tolerance"]),
            )
        )
    return ops


def _matrix(ops: list[dict[str, Any]]) -> dict[str, Any]:
    """Algorithms down, dialects across, and under each dialect what it was checked against."""
    columns: dict[str, set[str]] = {}
    rows: dict[str, dict[str, dict[str, list[Any]]]] = {}
    for op in ops:
        first = op["first"]
        name = f"{NAMES.get(first['reference'], first['reference'])} {first['version']}"
        source = "not run" if first["source"] == "none" else first["source"]
        stand_in = "stand-in: " if first["stand_in"] else ""
        columns.setdefault(op["dialect"], set()).add(f"{stand_in}{name.strip()}, {source}")
        families = rows.setdefault(_KINDS.get(first["kind"], first["kind"]), {})
        families.setdefault(first["family"], {}).setdefault(op["dialect"], []).append(op)
    return dict(columns=columns, rows=rows)


def _known(checks: pd.DataFrame) -> list[dict[str, Any]]:
    known = checks[checks["verdict"] == "known-difference"].groupby("detail", sort=False)
    return [dict(reason=reason, ops=list(rows["op"].unique())) for reason, rows in known]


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


def _speed(results: Results) -> dict[str, Any]:
    timings, ratios = results["benchmarks"], speedups(results)
    sized = timings[(timings["workload"] == "one tensor") & (timings["status"] == "ok")]
    rated, single = ratios[ratios["rival"] != ""], ratios["workload"] == "one tensor"
    return dict(
        sizes=sorted(ratios[single]["elements"].unique()),
        by_op={
            op: {r.elements: r for r in rows.itertuples()}
            for op, rows in ratios[single].groupby("op", sort=False)
        },
        others=list(ratios[~single].itertuples()),
        ops=rated["op"].nunique(),
        outcomes=rated["rival_outcome"].value_counts().to_dict(),
        least=rated["rival_ratio"].min(),
        most=rated["rival_ratio"].max(),
        by_size=by_size(ratios),
        memory=list(
            ratios[(ratios["elements"] >= 25e6) & ratios["temporary_mb"].notna()].itertuples()
        ),
        plots={
            op: plots.throughput(
                race[(race["op"] == op) | race["contender"].isin(["limit", "optax"])]
            )
            for _, race in sized.groupby("algorithm", sort=False)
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
    templates.filters.update(figure=_figure, size=size_label)
    templates.globals.update(marks=_MARKS, dialects=_DIALECTS, names=NAMES, missing=pd.isna)
    return templates


def of_difference(found: Difference) -> str:
    title = f"{' and '.join(found.ops)}: {found.verdict}"
    return (
        environment()
        .get_template("diff.html")
        .render(title=title, found=found, plot=found.runs and plots.difference(found))
    )


def render(results: Results, changes: Changes | None = None) -> str:
    checks, ops = results["conformance"], _ops(results)
    tolerance = checks["tolerance"].max()
    return (
        environment()
        .get_template("index.html")
        .render(
            changes=changes,
            summary=Summary(results),
            stages=results.stages,
            ops=ops,
            matrix=_matrix(ops),
            tolerance=tolerance,
            worst_error=checks[checks["verdict"] == "match"]["error"].max(),
            curves={
                dtype: plots.error_per_step(rows, tolerance)
                for dtype, rows in results["errors"].groupby("dtype")
            },
            known=_known(checks),
            coverage={
                name: rows.to_dict("records")
                for name, rows in results["coverage"].groupby("reference")
            },
            findings=findings.grouped(results),
            trials=Summary(results).trials,
            stand_ins=[op for op in ops if op["first"]["stand_in"]],
            mistakes=_mistakes(results["mistakes"]),
            speed=_speed(results),
        )
    )
