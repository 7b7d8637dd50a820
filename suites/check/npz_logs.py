"""A log in an ``.npz``: one array for each column, either flat or with a row for each step."""

import zipfile
from pathlib import Path

import numpy as np
from numpy.lib.npyio import NpzFile

from impl.operands import Array
from suites.check import tables
from suites.check.cells import COUNTERS
from suites.check.columns import Wanted, column_name
from suites.core.precision import Precision, extremes, precision_of
from suites.errors import UsageError

SIGNATURES = (b"PK\3\4", b"PK\5\6")
_NPY_HEADER_BYTES = 10_000


def read(path: Path, wanted: Wanted) -> tables.Table:
    with path.open("rb") as file, np.load(file) as archive:
        members = archive.zip.infolist()
        header = [column_name(member.filename.removesuffix(".npy")) for member in members]
        columns = {
            role: _array(path, header[position], archive, members[position])
            for role, position in wanted.positions(header).items()
        }
    is_by_step = "param" in wanted.roles and any(x.ndim > 1 for x in columns.values())
    wanted.require(path, header, implied=COUNTERS if is_by_step else ())
    precisions = {role: _precision(x.ravel()) for role, x in columns.items()}
    if is_by_step:
        lines = _flatten(path, columns)
    else:
        _require_flat(path, columns)
        lines = np.arange(len(columns["step"]), dtype=np.uint32)
    blank = dict.fromkeys(columns, np.broadcast_to(False, len(lines)))
    return tables.Table(path, columns, blank, lines, precisions, wanted.unused(header), unit="row")


def _array(path: Path, name: str, archive: NpzFile, member: zipfile.ZipInfo) -> Array:
    rule = f"{path}: {name} must be an array of 1 to {tables.MOST_ROWS:,} numbers"
    # A small file may unpack to any size.
    if member.file_size > tables.MOST_ROWS * np.dtype(np.longdouble).itemsize + _NPY_HEADER_BYTES:
        raise UsageError(f"{rule}, not {member.file_size:,} bytes")
    try:
        values = np.asarray(archive[member.filename])
    except (ValueError, MemoryError, RuntimeError) as error:
        # Its header may claim any shape, and it may be pickled, or have a password.
        raise UsageError(f"{path} cannot be read: {name}: {error}") from None
    if values.dtype.kind not in "fiu" or not values.ndim or not 0 < values.size <= tables.MOST_ROWS:
        raise UsageError(f"{rule}, not {values.dtype}{list(values.shape)}")
    return values.astype(float, order="C", copy=False)


def _precision(values: Array) -> Precision:
    """They may have been text once."""
    sample = [*values[:: len(values) // tables.SAMPLE + 1], *values[extremes(values)]]
    return precision_of(repr(float(x)) for x in sample)


def _require_flat(path: Path, columns: dict[str, Array]) -> None:
    for role, values in columns.items():
        if values.ndim > 1:
            raise UsageError(f"{path}: {role} must have one axis, not the shape {values.shape}")
    lengths = {len(values) for values in columns.values()}
    if len(lengths) > 1:
        raise UsageError(f"{path}: its arrays differ in length: {sorted(lengths)}")


def _flatten(path: Path, columns: dict[str, Array]) -> Array:
    """Gives each column a value for each step and element, and returns each value's row."""
    shape = columns["param"].shape
    steps, width = shape[0], columns["param"][0].size
    columns.setdefault("step", np.arange(steps, dtype=float))
    columns.setdefault("index", np.arange(width, dtype=float))
    for role, values in columns.items():
        if role not in COUNTERS and len(values) == steps - 1:
            # It starts at step 1, as step 0 needs only the weights.
            values = np.concatenate([np.full((1, *values.shape[1:]), np.nan), values])
        if values.shape == shape:
            columns[role] = values.ravel()
        elif role == "index" and values.shape == (width,):
            columns[role] = np.tile(values, steps)
        elif role in ("step", "lr") and values.shape == (steps,):
            columns[role] = np.repeat(values, width)
        else:
            raise UsageError(
                f"{path}: {role} has the shape {columns[role].shape}, which does not fit param's "
                f"{shape}. The first axis must be the step"
            )
    return np.repeat(np.arange(steps, dtype=np.uint32), width)
