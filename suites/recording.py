"""Records the real frameworks' traces of the catalogue's cases."""

import gzip
from collections.abc import Sequence
from pathlib import Path

from reference import recorded
from reports.files import refuse_foreign, write_atomically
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
    changed: dict[Path, bytes] = {}
    for op in ops:
        refuse_foreign(recorded.path(op.id, folder), lambda start: start.startswith(_GZIP))
    for op in track(ops, "Recording"):
        traces = {}
        for config, case in op.cases(SEED):
            if (reference := references[op.framework_of(config)]).source != "live":
                raise UsageError(
                    f"only a live framework can be recorded, and {reference.why_not_live}"
                )
            try:
                trace = reference.request(op, case).result()
            except NoTraceError as error:
                raise UsageError(f"nothing was recorded: {op.id}, {config.name}: {error}") from None
            traces[op.reference_case(case).digest()] = recorded.thinned(trace)
        file, content = recorded.path(op.id, folder), recorded.dump(traces)
        if not _holds(file, content):
            changed[file] = content
    write_atomically(changed)
    return list(changed)


def _holds(file: Path, content: bytes) -> bool:
    """Compared unpacked, as another zlib packs the same traces into other bytes."""
    try:
        traces = recorded.load(file)
    except recorded.TraceFileError:
        return False
    return bool(traces) and gzip.decompress(file.read_bytes()) == gzip.decompress(content)
