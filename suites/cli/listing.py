"""``samestep list``."""

import json
from typing import Annotated, Any

import typer

from reports.results import Rows
from suites import catalogue, descriptions
from suites.catalogue.record import Op
from suites.cli.options import From, Json, Only, Python, Source, interpreters
from suites.coverage import coverage
from suites.descriptions.reference import reference_texts
from suites.references import References


def list_ops(
    only: Only = None,
    source: From = Source.auto,
    python: Python = None,
    as_json: Json = False,
    markdown: Annotated[
        bool, typer.Option("--markdown", help="Print a Markdown table for each family of ops.")
    ] = False,
    docstrings: Annotated[
        bool, typer.Option("--docstrings", help="Print the text that help() shows for each op.")
    ] = False,
) -> None:
    """List the ops that samestep has, and any that an installed framework has and samestep lacks.

    Example: samestep list --only 'torch.optim.*'
    """
    ops = catalogue.select(only or ())
    if markdown:
        print(descriptions.as_markdown(ops), end="")
        return
    if docstrings:
        print(reference_texts(ops), end="")
        return
    with References(ops, source.value, interpreters(python)) as references:
        absent = [row for row in coverage(references, only or ()) if row["status"] != "implemented"]
    present = [_row(op) for op in ops]
    if as_json:
        print(json.dumps(present + absent, indent=2))
    else:
        _show(present, absent)


def _row(op: Op) -> dict[str, Any]:
    return dict(
        op=op.id,
        status="implemented",
        kind=op.kind,
        reference=op.framework,
        stand_in=" ".join(op.stand_ins) or None,
        stand_in_cases=sum(bool(op.stand_in_of(config)) for config in op.configs),
        cases=len(op.configs),
        timed=op.bench is not None,
    )


def _show(present: Rows, absent: Rows) -> None:
    width = max(len(row["op"]) for row in present)
    for row in present:
        cases = f"{row['cases']:3} cases"
        if row["stand_in_cases"]:
            cases += f", {row['stand_in_cases']} against a stand-in"
        if row["timed"]:
            cases += ", timed"
        print(f"{row['op']:{width}}  {row['kind']:12}  {row['reference']:10}  {cases}")
    for row in absent:
        what = f"the coverage of {row['reference']}" if row["op"] == "*" else row["op"]
        print(f"{what:{width}}  {row['status']}" + (f": {row['reason']}" if row["reason"] else ""))
