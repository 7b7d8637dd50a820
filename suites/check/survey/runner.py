"""The survey's two tables, from a child process for each subject."""

import json
import shutil
import subprocess
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from importlib import metadata
from typing import NamedTuple

import impl
from reference.children import Child, ending
from reports.results import Rows
from suites.check.survey import child
from suites.check.survey.libraries import LIBRARIES
from suites.check.survey.subject import Library, Style, Subject
from suites.errors import UsageError
from suites.progress import Track, silently

#: For one subject's check and scripts.
_SECONDS = 900
_EXIT_SECONDS = 5
_LONGEST_ANSWER = 1 << 24
#: Each child holds a framework, of about 1 GB.
_MOST_AT_ONCE = 4
_ENVIRONMENT = {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": "-1", "TF_CPP_MIN_LOG_LEVEL": "2"}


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


class _Children:
    """Those that are running, so that an interrupt can end them from the main thread."""

    def __init__(self) -> None:
        self._lock, self._is_ended = threading.Lock(), False
        self._started: list[Child] = []

    def tables(self, entry: Entry) -> dict[str, Rows]:
        if not entry.version:
            return _without_result("not run", f"{entry.library.name} is not installed")
        command = [sys.executable, child.__file__, entry.library.name, entry.subject.name]
        with self._lock:
            if self._is_ended:
                return {}
            process = Child(command, _ENVIRONMENT | dict(entry.subject.environment))
            self._started.append(process)
        try:
            process.set_deadline(_SECONDS)
            return dict(json.loads(process.read_line(_LONGEST_ANSWER)))
        except TimeoutError:
            return _without_result("failed", f"it gave no answer in {_SECONDS} s")
        except EOFError:
            how = ending(process.wait(_EXIT_SECONDS))
            return _without_result("failed", process.with_last_words(f"its check {how}"))
        finally:
            process.close()

    def end(self) -> None:
        with self._lock:
            self._is_ended = True
            for process in self._started:
                process.kill()


def _without_result(status: str, why: str) -> dict[str, Rows]:
    return {"survey": [dict(status=status, detail=why)]}


def survey(entries: Sequence[Entry], track: Track = silently) -> dict[str, Rows]:
    """``survey`` has a row for each subject and probe, and ``survey_findings`` for each cause."""
    tables: dict[str, Rows] = {"survey": [], "survey_findings": []}
    children = _Children()
    with ThreadPoolExecutor(min(impl.get_num_threads(), _MOST_AT_ONCE)) as pool:
        try:
            jobs = [(entry, pool.submit(children.tables, entry)) for entry in entries]
            for (library, version, subject), job in track(jobs, "Surveying"):
                key = dict(
                    library=library.name, version=version, subject=subject.name, op=subject.op
                )
                for name, rows in job.result().items():
                    tables[name] += [key | row for row in rows]
        finally:
            children.end()
    return tables
