"""A results folder: ``run.json``, the tables of the stages that have run, and the report."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from reports import tables
from reports.files import write_atomically
from reports.tables import FORMAT, Rows

__all__ = ["Results", "ResultsError", "Rows", "load", "prepare", "save_page"]

STAGES = {
    "conformance": (
        "conformance",
        "errors",
        "mistakes",
        "coverage",
        "ops",
        "schedules",
        "differences",
    ),
    "audit": ("findings",),
    "benchmarks": ("benchmarks", "samples"),
}

_INDEX, _PAGE = "run.json", "index.html"
#: What each stage says about its run. Those of the latest stand at the top of ``run.json`` too.
_FACTS = dict(date=str, seed=int, packages=dict, cpu=str, system=str, threads=int)
_SCOPE = dict(quick=bool, only=list, catalogue=int, not_live=dict)


class ResultsError(ValueError):
    pass


@dataclass
class Results:
    stages: dict[str, dict[str, Any]] = field(default_factory=dict)
    frames: dict[str, pd.DataFrame] = field(default_factory=dict)

    def __getitem__(self, name: str) -> pd.DataFrame:
        """A table; empty if its stage has not run."""
        return self.frames[name] if name in self.frames else tables.table(name, [])

    def add(self, stage: str, facts: dict[str, Any], rows: Mapping[str, Rows]) -> None:
        self.stages[stage] = facts
        for name in STAGES[stage]:
            # Through its stored form, so that this run's report is the one that its folder gives.
            self.frames[name] = tables.from_csv(name, tables.to_csv(tables.table(name, rows[name])))

    def updated(self, newer: "Results") -> "Results":
        return Results(self.stages | newer.stages, self.frames | newer.frames)

    def save(self, folder: Path, page: str) -> Path:
        """Write the folder, and return the report's path."""
        latest = max(self.stages.values(), key=lambda facts: facts["date"])
        index = {"format": FORMAT, **{key: latest[key] for key in _FACTS}, "stages": self.stages}
        index["tables"] = {name: _digest(frame) for name, frame in self.frames.items()}
        files = {
            folder / f"{name}.csv": tables.to_csv(frame) for name, frame in self.frames.items()
        }
        files[folder / _PAGE] = page.encode(errors="backslashreplace")
        files[folder / _INDEX] = json.dumps(index, indent=2).encode() + b"\n"
        write_atomically(files)
        return (folder / _PAGE).resolve()


def _digest(frame: pd.DataFrame) -> str:
    """Of the values, whatever the rows' order or the file's line ends."""
    return hashlib.sha256(b"\n".join(sorted(tables.to_csv(frame).split(b"\n")))).hexdigest()[:16]


def save_page(folder: Path, page: str) -> Path:
    write_atomically({folder / _PAGE: page.encode(errors="backslashreplace")})
    return (folder / _PAGE).resolve()


def _read_index(folder: Path) -> dict[str, Any]:
    file = folder / _INDEX
    if not file.is_file():
        raise ResultsError(f"{folder} is not a results folder: it has no {_INDEX}")
    try:
        index: dict[str, Any] = json.loads(file.read_bytes())
        if index["format"] in range(1, FORMAT + 1):
            for stage, facts in index["stages"].items():
                for key, kind in (_FACTS | _SCOPE).items():
                    if not isinstance(facts[key], kind):
                        raise TypeError(f"{key} of {stage} is {facts[key]!r}")
            expected = {name for stage in index["stages"] for name in STAGES[stage]}
            if not expected or expected != index["tables"].keys():
                raise ValueError("its stages and its tables do not go together")
            return index
    except (ValueError, TypeError, AttributeError, KeyError) as error:
        cause = f"at the key {error}" if isinstance(error, KeyError) else error
        raise ResultsError(f"{file} is corrupt, or not samestep's: {cause}") from None
    raise ResultsError(
        f"{file} has format {index['format']!r}, and this samestep reads 1 to {FORMAT}"
    )


def load(folder: Path, without: Sequence[str] = ()) -> Results:
    """What a folder holds, but for the stages in ``without``."""
    index, results = _read_index(folder), Results()
    for stage, facts in index["stages"].items():
        if stage in without:
            continue
        results.stages[stage] = facts
        for name in STAGES[stage]:
            file = folder / f"{name}.csv"
            try:
                frame = tables.from_csv(name, file.read_bytes(), index["format"])
            except (OSError, ValueError) as error:
                cause = error.strerror if isinstance(error, OSError) else str(error).strip()
                raise ResultsError(f"{file} cannot be read: {cause}") from None
            # A table that has lost its mismatches must not give a report that says all is well.
            if _digest(frame) != index["tables"][name]:
                raise ResultsError(
                    f"{file} was changed or cut short after the run that wrote {_INDEX}"
                )
            results.frames[name] = tables.upgraded(name, frame)
    return results


def prepare(folder: Path, stages: Sequence[str]) -> Results:
    """Before any work: make sure that the stages can be saved, and return what will be kept."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise ResultsError(f"cannot write to {folder}: {nearest} is not a writable folder")
    ours, kept = set(), Results()
    if (folder / _INDEX).exists():
        ours = {_PAGE, *(f"{name}.csv" for name in _read_index(folder)["tables"])}
        kept = load(folder, without=stages)
    for name in (_PAGE, *(f"{name}.csv" for stage in stages for name in STAGES[stage])):
        if (name not in ours and (folder / name).exists()) or (folder / name).is_dir():
            raise ResultsError(f"{folder / name} is not samestep's, and would be overwritten")
    return kept
