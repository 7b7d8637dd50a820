"""The survey's two tables, from a child process for each subject."""

import shutil
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from importlib import metadata
from typing import NamedTuple

import impl
from reference.process import Worker, WorkerError
from reports.results import Rows
from suites.check.survey.libraries import LIBRARIES
from suites.check.survey.subject import Library, Style, Subject
from suites.errors import UsageError
from suites.progress import Track, silently

#: For one subject's check and scripts.
_SECONDS = 900
#: Each child holds a framework, of about 1 GB.
_MOST_AT_ONCE = 4
_JUDGE = "suites.check.survey.judging"


class Entry(NamedTuple):
    library: Library
    #: Empty if the library is not installed.
    version: str
    subject: Subject


def _version(library: Library) -> str:
    if library.subjects[0].style is Style.JAVASCRIPT:
        if not shutil.which("node"):
            return ""
        asking = ["node", "--print", f"require('{library.name}/package.json').version"]
        return subprocess.run(asking, capture_output=True, text=True, check=False).stdout.strip()
    try:
        return metadata.version(library.name)
    except metadata.PackageNotFoundError:
        return ""


def selected(patterns: Sequence[str]) -> list[Entry]:
    """The subjects whose name, or whose library's, matches a pattern. With none, all of them."""

    def matches(entry: Entry, pattern: str) -> bool:
        names = entry.library.name, entry.subject.name, entry.subject.path
        return any(fnmatchcase(name.lower(), pattern.lower()) for name in names)

    entries: list[Entry] = []
    for library in LIBRARIES:
        version = _version(library)
        entries += [Entry(library, version, subject) for subject in library.subjects]
    for pattern in patterns:
        if not any(matches(entry, pattern) for entry in entries):
            known = ", ".join(library.name for library in LIBRARIES)
            raise UsageError(f"{pattern!r} matches nothing in the survey. It knows {known}")
    return [x for x in entries if not patterns or any(matches(x, pattern) for pattern in patterns)]


def _worker(subject: Subject) -> Worker:
    """No library can then hang, crash or change the check of another."""
    environment = {"OMP_NUM_THREADS": "1", **subject.environment}
    return Worker(_JUDGE, 1, timeout=_SECONDS, environment=environment, title="its check")


def _tables(entry: Entry, worker: Worker) -> dict[str, Rows]:
    library, version, subject = entry
    if not version:
        return _without_result("not run", f"{library.name} is not installed")
    try:
        return dict(worker.call("judged", library_name=library.name, subject_name=subject.name))
    except WorkerError as error:
        return _without_result("failed", str(error))
    finally:
        worker.close()


def _without_result(status: str, why: str) -> dict[str, Rows]:
    return {"survey": [dict(status=status, detail=why)]}


def survey(entries: Sequence[Entry], track: Track = silently) -> dict[str, Rows]:
    """``survey`` has a row for each subject and probe, and ``survey_findings`` for each cause."""
    tables: dict[str, Rows] = {"survey": [], "survey_findings": []}
    workers = [_worker(entry.subject) for entry in entries]
    with ThreadPoolExecutor(min(impl.get_num_threads(), _MOST_AT_ONCE)) as pool:
        try:
            jobs = [(x, pool.submit(_tables, x, y)) for x, y in zip(entries, workers, strict=True)]
            for (library, version, subject), job in track(jobs, "Surveying"):
                key = dict(
                    library=library.name, version=version, subject=subject.name, op=subject.op
                )
                for name, rows in job.result().items():
                    tables[name] += [key | row for row in rows]
        finally:
            for worker in workers:
                worker.close()
    return tables
