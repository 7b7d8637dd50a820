"""The audit's findings, grouped so that one fault in many ops is told once."""

from typing import Any

from reports.results import Results
from reports.speed import NAMES


def grouped(results: Results) -> list[dict[str, Any]]:
    found = results["findings"].query("status == 'finding'")
    # What provokes a fault comes last in a path's name, after the mode.
    provoked = found.assign(by=[path.rpartition(", ")[2] for path in found["path"]])
    groups = provoked.groupby(["reference", "version", "by", "symptom"], sort=False)
    return [
        dict(
            framework=f"{NAMES.get(name, name)} {version}",
            by=by,
            symptom=symptom,
            trials=list(rows.itertuples()),
        )
        for (name, version, by, symptom), rows in groups
    ]
