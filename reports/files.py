"""Writing files so that a fault leaves the old ones whole."""

import os
import re
import signal
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

_DRAFT = re.compile(r"\..+\.samestep-(\d+)\.tmp")


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ctrl-C or a request to end takes effect afterwards."""
    arrived: list[int] = []
    numbers = (
        (signal.SIGINT, signal.SIGTERM)
        if threading.current_thread() is threading.main_thread()
        else ()
    )
    before = {number: signal.signal(number, lambda n, _: arrived.append(n)) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        for late in arrived:
            signal.raise_signal(late)


def _sweep(folder: Path) -> None:
    """Remove the drafts of processes that were killed outright."""
    for file in folder.glob(".*.tmp") if os.name == "posix" else ():
        if draft := _DRAFT.fullmatch(file.name):
            with suppress(OSError, OverflowError):
                try:
                    os.kill(int(draft[1]), 0)
                except ProcessLookupError:
                    file.unlink()


def refuse_foreign(file: Path, is_ours: Callable[[bytes], bool]) -> None:
    """``is_ours`` judges by the file's first bytes."""
    if file.is_file():
        with file.open("rb") as stream:
            if (start := stream.read(1 << 16)) and not is_ours(start):
                raise FileExistsError(f"{file} is not samestep's, and would be overwritten")


def write_atomically(files: Mapping[Path, bytes]) -> None:
    """No file is replaced until all are on the disk in full; then they are, in order."""
    drafts = {file: file.with_name(f".{file.name}.samestep-{os.getpid()}.tmp") for file in files}
    for folder in {file.parent for file in files}:
        folder.mkdir(parents=True, exist_ok=True)
        _sweep(folder)
    try:
        for file, draft in drafts.items():
            if file.is_dir():
                raise IsADirectoryError(f"{file} is a folder")
            if file.exists() and not file.is_file():
                raise OSError(f"{file} is a device or a pipe, and would be replaced")
            try:
                with draft.open("wb") as stream:
                    stream.write(files[file])
                    stream.flush()
                    os.fsync(stream.fileno())
            except OSError as error:
                cause = error.strerror or error
                raise OSError(f"cannot write {file}: {cause}. No file was replaced") from error
        with _uninterrupted():
            for file, draft in drafts.items():
                draft.replace(file)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
