"""A results folder: ``run.json``, the tables of the stages that have run, and the report."""

import hashlib
import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from reports import files, plot_files, tables
from reports.paths import without_paths
from reports.tables import FORMAT, Rows

__all__ = [
    "Facts",
    "Report",
    "Results",
    "ResultsError",
    "Rows",
    "is_page",
    "load",
    "prepare",
    "read",
]

#: What one run of a stage says about itself.
Facts = dict[str, Any]

#: Each stage's tables, with its main table first.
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
    "survey": ("survey", "survey_findings"),
    "benchmarks": ("benchmarks", "samples"),
    "mutants": ("mutants",),
}

_INDEX, PAGE = "run.json", "index.html"
#: What each stage says about its run. Those of the latest stand at the top of ``run.json`` too.
_FACTS = dict(date=str, seed=int, packages=dict, cpu=str, system=str, threads=int)
_SCOPE = dict(run=int, quick=bool, only=list, catalogue=int, not_live=dict)
#: What format 3 has added.
_LATER: dict[str, type] = dict(commit=str, subject=str, options=dict, noisy=bool)
_OPTIONS: dict[str, type] = dict(source=str, full=bool, timeout=float, traces=bool)
_OPTIONS |= dict(pythons=dict, contenders=list)


class ResultsError(ValueError):
    pass


class Report(NamedTuple):
    html: str
    #: Each of its plots as a file, by name.
    plots: Mapping[str, bytes]

    def as_files(self, folder: Path) -> dict[str, bytes | None]:
        page = self.html.encode(errors="backslashreplace")
        return {PAGE: page, **plot_files.replacing(folder, self.plots)}


@dataclass
class Results:
    #: For each stage, the runs that its rows are from, with the latest last.
    runs: dict[str, list[Facts]] = field(default_factory=dict)
    frames: dict[str, pd.DataFrame] = field(default_factory=dict)

    def __getitem__(self, name: str) -> pd.DataFrame:
        """A table; empty if its stage has not run."""
        return self.frames[name] if name in self.frames else tables.table(name, [])

    @property
    def stages(self) -> dict[str, Facts]:
        """The latest run of each stage."""
        return {stage: runs[-1] for stage, runs in self.runs.items()}

    @property
    def subject(self) -> str:
        """The name of the implementation that was checked."""
        return str(self.stages.get("conformance", {}).get("subject") or "impl")

    def add(self, stage: str, facts: Facts, rows: Mapping[str, Rows]) -> None:
        """Make these the stage's only run and rows."""
        self.runs[stage] = [{"run": 1} | _publishable(facts)]
        for name in STAGES[stage]:
            # Through its stored form, so that this run's report is the one that its folder gives.
            self.frames[name] = tables.from_csv(name, tables.to_csv(tables.table(name, rows[name])))

    def save(self, folder: Path, report: Report) -> Path:
        """Write a folder that is `files.held`, and return the report's path."""
        latest = max(self.stages.values(), key=lambda facts: facts["date"])
        index = {"format": FORMAT, **{key: latest[key] for key in _FACTS}, "stages": self.stages}
        index["earlier_runs"] = {stage: runs[:-1] for stage, runs in self.runs.items()}
        index["tables"] = {name: _digest(frame) for name, frame in self.frames.items()}
        csvs = {f"{name}.csv": tables.to_csv(frame) for name, frame in self.frames.items()}
        contents = {**csvs, **report.as_files(folder)}
        contents[_INDEX] = json.dumps(index, indent=2).encode() + b"\n"
        files.replace_together(folder, contents)
        return (folder / PAGE).resolve()


def _publishable(facts: Facts) -> Facts:
    messages = {
        key: {name: without_paths(str(text)) for name, text in facts[key].items()}
        for key in ("not_live", "packages")
    }
    return facts | messages


def _digest(frame: pd.DataFrame) -> str:
    """A digest of the values, whatever the rows' order or the file's line ends."""
    return hashlib.sha256(b"\n".join(sorted(tables.to_csv(frame).split(b"\n")))).hexdigest()[:16]


def is_page(start: bytes) -> bool:
    """Whether a file that starts so is a report, or a page of ``check`` or ``diff``."""
    head = rb"<!doctype html>\s*<html[^>]*>\s*<head>\s*(<meta[^>]*>\s*)*<title>samestep: "
    return re.match(head, start) is not None


def save_report(folder: Path, report: Report) -> Path:
    files.refuse_foreign(folder / PAGE, is_page)
    files.replace_together(folder, report.as_files(folder))
    return (folder / PAGE).resolve()


class _Index(NamedTuple):
    """A folder's ``run.json``."""

    format: int
    runs: dict[str, list[Facts]]
    #: Each table's `_digest`.
    digests: dict[str, str]


def _checked(stage: str, facts: Facts) -> Facts:
    for key, kind in (_FACTS | _SCOPE).items():
        if not isinstance(facts[key], kind):
            raise TypeError(f"{key} of {stage} is {facts[key]!r}")
    for key, kind in _LATER.items():
        if not isinstance(facts.get(key, kind()), kind):
            raise TypeError(f"{key} of {stage} is {facts[key]!r}")
    for key, kind in _OPTIONS.items():
        if not isinstance(facts.get("options", {}).get(key, kind()), kind):
            raise TypeError(f"the option {key} of {stage} is {facts['options'][key]!r}")
    return _publishable(facts)


def _read_index(folder: Path) -> _Index:
    file = folder / _INDEX
    if not file.is_file():
        raise ResultsError(f"{folder} is not a results folder: it has no {_INDEX}")
    try:
        content = json.loads(file.read_bytes())
        version = content["format"]
        if version in range(1, FORMAT + 1):
            runs = {}
            for stage, latest in content["stages"].items():
                if version == 1:
                    its_runs = [{"run": 1} | latest]
                else:
                    its_runs = [*content["earlier_runs"][stage], latest]
                runs[stage] = [_checked(stage, facts) for facts in its_runs]
            expected = {name for stage in runs for name in STAGES[stage]}
            if not expected or expected != content["tables"].keys():
                raise ValueError("its list of tables does not match its stages")
            return _Index(version, runs, content["tables"])
    except (ValueError, TypeError, AttributeError, KeyError) as error:
        cause = f"at the key {error}" if isinstance(error, KeyError) else error
        raise ResultsError(f"{file} is corrupt, or not samestep's: {cause}") from None
    raise ResultsError(f"{file} has format {version!r}, and this samestep reads 1 to {FORMAT}")


def _table(folder: Path, index: _Index, stage: str, name: str) -> pd.DataFrame:
    file = folder / f"{name}.csv"
    try:
        frame = tables.from_csv(name, file.read_bytes(), index.format)
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else str(error).strip()
        raise ResultsError(f"{file} cannot be read: {cause}") from None
    # A table that has lost its mismatches must not give a report that says all is well.
    if _digest(frame) != index.digests[name]:
        raise ResultsError(f"{file} was changed or cut short after the run that wrote {_INDEX}")
    frame = tables.upgraded(name, frame)
    if not frame["run"].isin([run["run"] for run in index.runs[stage]]).all():
        raise ResultsError(f"{folder / _INDEX} is corrupt: it lacks a run that {file.name} names")
    return frame


def read(folder: Path, dispensable: Sequence[str] = ()) -> Results:
    """What a `files.held` folder holds. A ``dispensable`` stage is left out if it is corrupt."""
    index, results = _read_index(folder), Results()
    for stage, runs in index.runs.items():
        try:
            results.frames |= {name: _table(folder, index, stage, name) for name in STAGES[stage]}
        except ResultsError:
            if stage not in dispensable:
                raise
        else:
            results.runs[stage] = runs
    return results


def load(folder: Path) -> Results:
    """What a folder holds, once any save that is under way has ended."""
    with files.held(folder):
        return read(folder)


def prepare(folder: Path, stages: Sequence[str], dispensable: Sequence[str] = ()) -> Results:
    """Make sure that a `files.held` folder can take these stages, and return what it holds."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise ResultsError(f"cannot write to {folder}: {nearest} is not a writable folder")
    ours, earlier = set(), Results()
    if (folder / _INDEX).exists():
        ours, earlier = set(_read_index(folder).digests), read(folder, dispensable)
    files.refuse_foreign(folder / PAGE, lambda start: bool(ours) and is_page(start))
    if os.path.lexists(plots := folder / plot_files.FOLDER) and not plots.is_dir():
        raise ResultsError(f"{plots} is not a folder, and the plots would take its place")
    for name in (name for stage in stages for name in STAGES[stage]):
        file = folder / f"{name}.csv"
        if (name not in ours and file.exists()) or file.is_dir():
            raise ResultsError(f"{file} is not samestep's, and would be overwritten")
    return earlier
