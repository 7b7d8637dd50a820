"""What the command prints."""

import json
from pathlib import Path

from reports.changes import Changes
from reports.results import Results
from reports.speed import speedups
from reports.summary import Summary, counted

_MOST_PROBLEMS = 10


def show(
    results: Results,
    page: Path,
    as_json: bool,
    changes: Changes | None = None,
    kept: Results | None = None,
) -> None:
    """The summary, and last the report's path."""
    summary = Summary(results)
    if as_json:
        data = summary.to_data() | {"report": str(page)}
        if kept and kept.runs:
            data["kept"] = dict(stages=list(kept.runs), problems=Summary(kept).problems)
        if changes:
            data["changes"] = changes.to_data()
        print(json.dumps(data, indent=2))
        return
    for row in speedups(results).to_dict("records"):
        against = f", {row['peer_ratio']:.2f}x {row['peer']}" if row["peer"] else ""
        if row["rival"] and row["rival_outcome"] == "slower":
            same = (row["rival"], row["rival_us"]) == (row["peer"], row["peer_us"])
            against += "; slower" + ("" if same else f": {row['rival_ratio']:.2f}x {row['rival']}")
        print(f"{row['op']}, {row['work']}: {row['us']:,.0f} us{against}")
    for line in (*summary.problems[:_MOST_PROBLEMS], *summary.lines):
        print(line)
    if len(summary.problems) > _MOST_PROBLEMS:
        print(f"The report has {len(summary.problems) - _MOST_PROBLEMS} more problems.")
    for line in changes.lines if changes else ():
        print(line)
    if kept and kept.runs:
        rest = (
            ", but for the rows that this run repeated" if kept.runs.keys() & results.runs else ""
        )
        print(f"The report keeps the folder's earlier {' and '.join(kept.runs)}{rest}.")
        if problems := Summary(kept).problems:
            print(f"The earlier results have {counted(len(problems), 'problem')}: {problems[0]}")
    print(f"Report: {page}")
