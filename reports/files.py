"""Writing files so that a fault leaves the old ones whole, and the user's own untouched."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from boltons.fileutils import atomic_save
from filelock import FileLock

_LOCK = ".samestep.lock"
#: While a folder's files are replaced, this folder in it holds the ``new`` and the ``old`` ones.
_SAVING = ".samestep-saving"
#: The list of changes, in that folder. It exists from before the first rename to after the last.
_JOURNAL = "journal.json"


def _require_replaceable(file: Path) -> None:
    if file.is_dir():
        raise IsADirectoryError(f"{file} is a folder")
    if file.exists() and not file.is_file():
        raise OSError(f"{file} is a device or a pipe, and would be replaced")


def refuse_foreign(file: Path, is_ours: Callable[[bytes], bool]) -> None:
    """``is_ours`` judges by the file's first megabyte."""
    _require_replaceable(file)
    if file.is_file():
        with file.open("rb") as stream:
            start = stream.read(1 << 20)
        if start and not is_ours(start):
            raise FileExistsError(f"{file} is not samestep's, and would be overwritten")


def _save(file: Path, content: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".samestep-{os.urandom(8).hex()}.tmp")
    saver = atomic_save(str(file), part_file=draft.name)
    try:
        with saver as stream:
            stream.write(content)
    finally:
        # atomic_save leaves its draft, still open, if the disk fills while it flushes.
        if saver.part_file:
            with suppress(OSError):
                saver.part_file.close()
        draft.unlink(missing_ok=True)


@contextmanager
def _writing(target: Path) -> Iterator[None]:
    """An error names the user's path, and not a draft's."""
    try:
        yield
    except OSError as error:
        cause = error.strerror or error
        raise OSError(f"cannot write {target}: {cause}. No file was replaced") from error


def write(file: Path, content: bytes) -> None:
    """Whatever happens, the file is the old one or the new one. A link is followed."""
    _require_replaceable(file)
    with _writing(file):
        _save(file.resolve(), content)


@contextmanager
def lock(file: Path, wait: bool = True) -> Iterator[None]:
    """Without ``wait``, it raises TimeoutError if the lock is taken. A kill releases it."""
    with FileLock(file, timeout=-1 if wait else 0):
        try:
            yield
        finally:
            # Safe while it is held: filelock tries again if the file that it locked is gone.
            with suppress(OSError):
                file.unlink()


@contextmanager
def held(folder: Path) -> Iterator[None]:
    """Lock the folder against other runs' saves, and undo any save that was cut short."""
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        yield
        return
    with lock(folder / _LOCK):
        _undo_unfinished_save(folder)
        yield


def replace_together(folder: Path, files: Mapping[str, bytes | None]) -> None:
    """Replace all of these files of a `held` folder, or none. None stands for removing one.

    If the process is killed among the renames, the next `held` puts the old files back.
    """
    for name in files:
        _require_replaceable(folder / name)
    files = {name: x for name, x in files.items() if not _holds(folder / name, x)}
    saving = folder / _SAVING
    try:
        with _writing(folder):
            (saving / "old").mkdir(parents=True)
            for name, content in files.items():
                if content is not None:
                    _save(saving / "new" / name, content)
                if (folder / name).exists():
                    _back_up(folder / name, saving / "old" / name)
            changes = {
                name: dict(digest=_digest(content), added=not (folder / name).exists())
                for name, content in files.items()
            }
            _save(saving / _JOURNAL, json.dumps(changes).encode())
            for name, content in files.items():
                if content is None:
                    (folder / name).unlink(missing_ok=True)
                else:
                    (folder / name).parent.mkdir(exist_ok=True)
                    (saving / "new" / name).replace(folder / name)
            (saving / _JOURNAL).unlink()
    finally:
        _undo_unfinished_save(folder)


def _holds(file: Path, content: bytes | None) -> bool:
    return file.is_file() and file.read_bytes() == content


def _digest(content: bytes | None) -> str | None:
    return None if content is None else hashlib.sha256(content).hexdigest()


def _back_up(file: Path, backup: Path) -> None:
    backup.parent.mkdir(exist_ok=True)
    try:
        backup.hardlink_to(file)
    except OSError:
        # Some file systems have no links.
        _save(backup, file.read_bytes())


def _undo_unfinished_save(folder: Path) -> None:
    """It needs no room on the disk, and may itself be cut short and run again."""
    saving = folder / _SAVING
    journal = saving / _JOURNAL
    if journal.exists():
        for name, change in json.loads(journal.read_bytes()).items():
            if Path(name).is_absolute() or ".." in Path(name).parts:
                continue
            file, backup = folder / name, saving / "old" / name
            if folder.resolve() not in file.resolve().parents:
                # A folder that came from elsewhere may have a link that leads out of it.
                continue
            if file.exists() and _digest(file.read_bytes()) != change["digest"]:
                # The save had not got to this file, or the user has put another there since.
                continue
            if change["added"]:
                file.unlink(missing_ok=True)
            elif backup.exists():
                backup.replace(file)
        journal.unlink()
    if saving.exists():
        shutil.rmtree(saving)
