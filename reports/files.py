"""Writing files so that a fault leaves the old ones whole."""

import os
from collections.abc import Mapping
from pathlib import Path


def write_atomically(files: Mapping[Path, bytes]) -> None:
    """No file is replaced until all are on the disk in full; then they are, in order."""
    drafts = {file: file.with_name(f".{file.name}.{os.getpid()}.tmp") for file in files}
    try:
        for file, draft in drafts.items():
            file.parent.mkdir(parents=True, exist_ok=True)
            with draft.open("wb") as stream:
                stream.write(files[file])
                stream.flush()
                os.fsync(stream.fileno())
        for file, draft in drafts.items():
            draft.replace(file)
    finally:
        for draft in drafts.values():
            if draft.exists():
                draft.unlink()
