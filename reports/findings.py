"""The audit's findings, grouped so that one fault in many ops is told once."""

from typing import NamedTuple

from reports.results import Results
from reports.speed import NAMES
from reports.tables import Row


class Fault(NamedTuple):
    framework: str
    provoked_by: str
    symptom: str
    trials: list[Row]


def grouped(results: Results) -> list[Fault]:
    found = results["findings"].query("status == 'finding'")
    # What provokes a fault comes last in a path's name, after the mode.
    found = found.assign(provoked_by=[path.rpartition(", ")[2] for path in found["path"]])
    groups = found.groupby(["reference", "version", "provoked_by", "symptom"], sort=False)
    return [
        Fault(f"{NAMES.get(name, name)} {version}", provoked_by, symptom, list(rows.itertuples()))
        for (name, version, provoked_by, symptom), rows in groups
    ]
