"""Traces that the real frameworks wrote earlier, for machines that lack them.

There is one file for each op: a gzipped `codec` message with the format's version and the traces
by the digests of their cases.
"""

import gzip
import zlib
from dataclasses import replace
from pathlib import Path

from ml_dtypes import bfloat16

from reference import codec
from reference.trace import Trace

#: Format 2 adds bfloat16, and is otherwise format 1.
FORMAT = 2
FOLDER = Path(__file__).parent / "traces"

#: Whole traces would take some 100 MB. A large one keeps these steps and its last two: each pair
#: allows the stepwise check, and all serve the free-running one.
_KEPT = (0, 1, 2, 3, 99, 100, 256, 257)
#: A trace of no more bytes than this is kept whole.
_SMALL = 8000
#: What reading a damaged file can raise.
_DAMAGE = (OSError, EOFError, zlib.error, ValueError, KeyError, TypeError, AttributeError)


class TraceFileError(ValueError):
    pass


def path(op: str, folder: Path = FOLDER) -> Path:
    return folder / f"{op}.trace"


def thinned(trace: Trace) -> Trace:
    """A trace as it is recorded."""
    if trace.refusal:
        # A framework's messages hold paths and serial numbers, and only their kind is compared.
        trace = replace(trace, refusal=replace(trace.refusal, message=""))
    if sum(values.nbytes for values in trace.values.values()) <= _SMALL:
        return trace
    return trace.only([*_KEPT, *trace.steps[-2:]])


def dump(traces: dict[str, Trace]) -> bytes:
    data = {"format": FORMAT, "traces": {key: traces[key].to_data() for key in sorted(traces)}}
    return gzip.compress(codec.encode(data), mtime=0)


def load(file: Path) -> dict[str, Trace]:
    """The traces in a file, by digest; none if there is no such file."""
    if not file.exists():
        return {}
    try:
        data = codec.decode(gzip.decompress(file.read_bytes()), bfloat16)
        version = data["format"]
        if version in (1, FORMAT):
            return {key: Trace.from_data(trace) for key, trace in data["traces"].items()}
    except _DAMAGE as error:
        raise TraceFileError(f"{file} is corrupt or not a trace file: {error}") from None
    raise TraceFileError(f"{file} has format {version}, and this samestep reads 1 and {FORMAT}")
