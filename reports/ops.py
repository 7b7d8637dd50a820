"""Each op as the report shows it: in the matrix, and on a page of its own."""

import re
from typing import Any

import pandas as pd

from reports import plots
from reports.results import Results
from reports.speed import NAMES
from reports.summary import worst
from reports.tables import VERDICTS


def _words(op: str) -> list[str]:
    """An op's short name, in the pieces between which a line may break."""
    name = op.rpartition(".")[2].replace("Resource", "").replace("Apply", "")
    prefix = ["fluid."] * (".fluid." in op) + ["raw "] * (".raw_ops." in op)
    return prefix + re.split("(?<=[a-z])(?=[A-Z_])", name)


def _by_op(frame: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return dict(list(frame.groupby("op", sort=False)))


def _cases(checks: pd.DataFrame) -> list[dict[str, Any]]:
    cases: dict[str, dict[str, Any]] = {}
    for row in checks.itertuples():
        case = cases.setdefault(row.case, dict(name=row.case, first=row, cells={}, details={}))
        case["cells"][row.backend, row.dtype] = row
        case["runs"] = sorted({cell.run for cell in case["cells"].values()})
        case["details"] |= {row.detail: None} if row.detail else {}
    return list(cases.values())


def described(results: Results, ratios: pd.DataFrame) -> list[dict[str, Any]]:
    errors, rates, texts, found = (
        _by_op(results[name]) for name in ("errors", "schedules", "ops", "findings")
    )
    ops, speeds = [], _by_op(ratios)
    for op, checks in _by_op(results["conformance"]).items():
        first, known = checks.iloc[0], checks["verdict"] == "known-difference"
        races = speeds.get(op, ratios.head(0))
        ops.append(
            dict(
                id=op,
                dialect=op.partition(".")[0],
                words=_words(op),
                first=first,
                text=texts[op].iloc[0],
                verdict=worst(checks["verdict"]),
                rank=VERDICTS.index(worst(checks["verdict"])),
                error=checks[checks["verdict"].isin(["match", "mismatch"])]["error"].max(),
                stand_ins=int((checks["stand_in"] != "").sum()),
                checks=len(checks),
                known=list(checks[known]["detail"].unique()),
                departures=list(checks[checks["verdict"] == "departure"]["detail"].unique()),
                findings=list(found[op].query("status == 'finding'").itertuples())
                if op in found
                else [],
                ties=checks["ties"].sum(),
                runs=checks[["backend", "dtype"]].drop_duplicates().to_numpy().tolist(),
                cases=_cases(checks),
                from_runs=sorted(checks["run"].unique()),
                races=list(races.itertuples()),
                speed=races["peer_ratio"].astype(float).min(),
                plot=op in errors and plots.error_per_step(errors[op], first["tolerance"]),
                schedule=op in rates
                and plots.schedule(rates[op], NAMES.get(first["reference"], first["reference"])),
            )
        )
    return ops


def matrix(ops: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A row for each family, with its ops by dialect, and the worst that any of them has."""
    families: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for op in ops:
        families.setdefault((op["first"]["kind"], op["first"]["family"]), []).append(op)
    kinds = list(dict.fromkeys(kind for kind, _ in families))
    return [
        dict(
            kind=kind,
            family=family,
            ops=members,
            error=pd.Series([op["error"] for op in members], dtype=float).max(),
            speed=pd.Series([op["speed"] for op in members], dtype=float).min(),
        )
        for (kind, family), members in sorted(
            families.items(), key=lambda item: kinds.index(item[0][0])
        )
    ]


def columns(ops: list[dict[str, Any]]) -> dict[str, list[str]]:
    """For each dialect, what it was checked against."""
    found: dict[str, set[str]] = {}
    for op in ops:
        first = op["first"]
        name = f"{NAMES.get(first['reference'], first['reference'])} {first['version']}".strip()
        source = "not run" if first["source"] == "none" else first["source"]
        found.setdefault(op["dialect"], set()).add(f"{name}, {source}")
    return {dialect: sorted(lines) for dialect, lines in found.items()}
