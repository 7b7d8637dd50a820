"""The folder ``plots/`` of a results folder. It may hold the user's own files too."""

import re
from collections.abc import Mapping
from pathlib import Path

from reports import files

FOLDER = "plots"


def file_name(title: str, suffix: str) -> str:
    """An op's name comes from a table, which anyone may have written."""
    return f"{re.sub(r'[^A-Za-z0-9_.]+', '-', title).strip('.-')}.{suffix}"


def mark(name: str) -> str:
    """What a plot's metadata says. It has the file's name, so a copy is not taken for ours."""
    return f"samestep plot {name}"


def _is_ours(file: Path) -> bool:
    return file.is_file() and mark(file.name).encode() in file.read_bytes()


def replacing(folder: Path, plots: Mapping[str, bytes]) -> dict[str, bytes | None]:
    """For `files.replace_together`: these plots, and the removal of those that they outdate."""
    for name in plots:
        file = folder / FOLDER / name
        files.refuse_foreign(file, lambda _: _is_ours(file))  # noqa: B023
    outdated = {file.name: None for file in (folder / FOLDER).glob("*") if _is_ours(file)}
    return {f"{FOLDER}/{name}": content for name, content in {**outdated, **plots}.items()}
