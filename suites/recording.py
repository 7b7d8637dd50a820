"""Records the real frameworks' traces of the catalogue's cases."""

import gzip
from collections.abc import Sequence
from pathlib import Path

from reference import recorded
from reports import files
from suites.catalogue import SEED
from suites.catalogue.record import Op
from suites.errors import UsageError
from suites.progress import Track, silently
from suites.references import NoTraceError, References

_GZIP = b"\x1f\x8b"


def record(
    ops: Sequence[Op], references: References, folder: Path, track: Track = silently
) -> list[Path]:
    """Write the files whose traces have changed, all of them or none, and return those."""
    contents: dict[Path, bytes] = {}
    for op in ops:
        files.refuse_foreign(recorded.path(op.id, folder), lambda start: start.startswith(_GZIP))
    for op in track(ops, "Recording"):
        traces = {}
        for config, case in op.cases(SEED):
            for framework, run in op.runs(config, case):
                if (reference := references[framework]).source != "live":
                    raise UsageError(
                        f"only a live framework can be recorded, and {reference.why_not_live}"
                    )
                try:
                    traces[run.digest()] = recorded.thinned(reference.request(op, run).result())
                except NoTraceError as error:
                    where = f"{op.id}, {config.name}"
                    raise UsageError(f"nothing was recorded: {where}: {error}") from None
        contents[recorded.path(op.id, folder)] = recorded.dump(traces)
    folder.mkdir(parents=True, exist_ok=True)
    with files.held(folder):
        changed = [file for file, content in contents.items() if not _holds(file, content)]
        files.replace_together(folder, {file.name: contents[file] for file in changed})
    return changed


def _holds(file: Path, content: bytes) -> bool:
    """Compared unpacked, as another zlib packs the same traces into other bytes."""
    try:
        traces = recorded.load(file)
    except recorded.TraceFileError:
        return False
    return bool(traces) and gzip.decompress(file.read_bytes()) == gzip.decompress(content)
