"""What the command prints."""

import json
from collections.abc import Iterator
from pathlib import Path

from reports.changes import Changes
from reports.results import Results
from reports.speed import contenders, speedups
from reports.summary import Summary, counted

_MOST_PROBLEMS = 10


def show(
    results: Results,
    page: Path,
    as_json: bool,
    changes: Changes | None = None,
    kept: Results | None = None,
) -> None:
    """Print the summary, with the report's path on the last line."""
    summary = Summary(results)
    if as_json:
        data = summary.to_data() | {"report": str(page)}
        if kept and kept.runs:
            data["kept"] = dict(stages=list(kept.runs), problems=Summary(kept).problems)
        if changes:
            data["changes"] = changes.to_data()
        print(json.dumps(data, indent=2))
        return
    for line in _speed_lines(results):
        print(line)
    for line in (*summary.problems[:_MOST_PROBLEMS], *summary.lines):
        print(line)
    if len(summary.problems) > _MOST_PROBLEMS:
        print(f"The report has {len(summary.problems) - _MOST_PROBLEMS} more problems.")
    if changes:
        print("\n".join(changes.lines))
    if kept and kept.runs:
        _show_kept(kept, results)
    print(f"Report: {page}")


def _speed_lines(results: Results) -> Iterator[str]:
    for row in speedups(results).itertuples():
        line = f"{row.op}, {row.work}: {row.us:,.0f} us"
        if row.peer:
            line += f", {row.peer_ratio:.2f}x the speed of {row.peer}"
        if row.rival and row.rival_outcome == "slower":
            line += "; slower"
            if (row.rival, row.rival_us) != (row.peer, row.peer_us):
                line += f": {row.rival_ratio:.2f}x the speed of {row.rival}"
        yield line
    for row in contenders(results).itertuples():
        ratios = [f"{row.impl_ratio:.2f}x the speed of impl"] if row.impl else []
        ratios += [f"{row.peer_ratio:.2f}x the speed of {row.peer}"] if row.peer else []
        yield ", ".join([f"{row.contender} as {row.op}, {row.work}: {row.us:,.0f} us", *ratios])


def _show_kept(kept: Results, new: Results) -> None:
    line = f"The report also has the folder's earlier results ({', '.join(kept.runs)})"
    if kept.runs.keys() & new.runs:
        line += ", except for the rows that this run repeated"
    print(f"{line}.")
    if problems := Summary(kept).problems:
        print(f"The earlier results have {counted(len(problems), 'problem')}: {problems[0]}")
