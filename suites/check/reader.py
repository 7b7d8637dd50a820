"""Reads a training log from a file into a `Log`."""

import csv
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

import numpy as np

from impl.engine import use_backend
from impl.operands import Array
from suites.check import npz_logs, tables, text_logs
from suites.check.columns import Wanted, column_name
from suites.core.log import Log
from suites.core.oracle import oracle
from suites.core.precision import Precision
from suites.core.replay import Variant, divergence
from suites.core.spec import Settings, Spec, require_given
from suites.errors import UsageError

_CONVENTION = (
    "Step 0 holds the starting values, and each later row a gradient and the weight after the "
    "update with that gradient"
)


def parsed_columns(pairs: Sequence[str] | None) -> dict[str, str]:
    """The file's name for each role, from the values of ``--column``."""
    columns: dict[str, str] = {}
    for pair in pairs or ():
        before, _, after = pair.partition("=")
        role, name = column_name(before), after.strip()
        if not role or not column_name(name):
            raise UsageError(f"--column takes ROLE=NAME, such as param=w, not {pair!r}")
        if role in columns:
            raise UsageError(f"--column gives the role {role} twice")
        for other, taken in columns.items():
            if column_name(taken) == column_name(name):
                raise UsageError(f"--column gives {name!r} two roles: {other} and {role}")
        columns[role] = name
    return columns


def _slot_names(spec: Spec, settings: Settings) -> dict[str, str]:
    """The op's slots, keyed by the lower-case names that a header would give them."""
    ours = oracle(spec, settings, np.ones(2))
    with use_backend("numpy"):
        ours.step([spec.gradient(np.ones(2))])
    return {name.lower(): name for name, value in ours.slots(0).items() if np.shape(value) == (2,)}


def _wanted(spec: Spec, slots: Sequence[str], columns: Mapping[str, str]) -> Wanted:
    if spec.schedules:
        wanted = Wanted(["step", "lr"], [], columns)
    else:
        wanted = Wanted(["step", "index", "grad", "param"], ["lr", *slots], columns)
    for role, name in columns.items():
        if role not in wanted.roles:
            raise UsageError(
                f"--column {role}={name}: a log of {spec.op.id} has no role {role!r}. Write "
                f"ROLE=NAME, where ROLE is one of {', '.join(wanted.roles)}"
            )
    return wanted


def _table(path: Path, wanted: Wanted) -> tables.Table:
    if path.stat().st_size > tables.MOST_BYTES:
        raise UsageError(f"{path} is larger than {tables.MOST_BYTES // 10**9} GB")
    with path.open("rb") as file:
        is_npz = file.read(4) in npz_logs.SIGNATURES
    try:
        return npz_logs.read(path, wanted) if is_npz else text_logs.read(path, wanted)
    except UsageError:
        raise
    except (csv.Error, OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise UsageError(f"{path} cannot be read: {error}") from None


def _refuse_doubtful_columns(table: tables.Table, wanted: Wanted) -> None:
    """Refuse an unused column whose name suggests that the user meant it to be read."""
    absent = [role for role in wanted.optional if role not in table.columns]
    roles = {name: role for role in absent for name in wanted.names(role)}
    for name in table.ignored:
        if "lr" in wanted.optional and name in wanted.names("lr"):
            raise UsageError(
                f"{table.path} has two learning rate columns. Choose one with --column lr=NAME"
            )
        if near := get_close_matches(name, roles, 1, 0.8):
            raise UsageError(
                f"{table.path} has the column {name!r}; did you mean {near[0]}? If so, give "
                f"--column {roles[near[0]]}={name}"
            )


def _first(where: Array) -> int:
    return int(where.argmax())


def _counter(table: tables.Table, role: str) -> Array:
    """Takes the column out of the table, as the narrowest integers that hold it."""
    values = table.columns.pop(role)
    is_whole = (values >= 0) & (values < 2**53) & (values == np.rint(values))
    if not is_whole.all():
        row = _first(~is_whole)
        found = "empty" if table.blank[role][row] else values[row]
        raise table.fault(row, f"{role} is {found}, not a non-negative integer")
    return values.astype(np.min_scalar_type(int(values.max())))


def _rows_by_place(table: tables.Table) -> tuple[Array, Array]:
    """The table's row for each step and element; and the elements' indices."""
    has_index = "index" in table.columns
    step = _counter(table, "step")
    index = _counter(table, "index") if has_index else np.zeros(len(step), np.uint8)

    def place(step: int, index: int) -> str:
        return f"step {step}, index {index}" if has_index else f"step {step}"

    order = np.lexsort((index, step))
    step, index, indices = step[order], index[order], np.unique(index)
    repeated = (step[1:] == step[:-1]) & (index[1:] == index[:-1])
    if repeated.any():
        at = _first(repeated)
        where = f"{table.unit} {table.lines[order[at]]:,}"
        raise table.fault(order[at + 1], f"{place(step[at], index[at])} is already on {where}")

    expected_step, expected_position = np.divmod(
        np.arange(len(order), dtype=np.uint32), len(indices)
    )
    misplaced = (step != expected_step) | (index != indices[expected_position])
    if misplaced.any() or len(order) % len(indices):
        gap = _first(misplaced) if misplaced.any() else len(order)
        missing_step, missing_position = divmod(gap, len(indices))
        missing, hint = place(missing_step, indices[missing_position]), ""
        if missing_step == 0:
            hint = f". {_CONVENTION}" if has_index else ". Step 0 holds the initial learning rate"
        raise table.fault(
            order[min(gap, len(order) - 1)],
            f"the row of {missing}, which belongs next to this one, is missing{hint}",
        )
    return order.reshape(-1, len(indices)), indices.astype(np.int64)


def _take(table: tables.Table, role: str, rows: Array, first_step: int) -> Array:
    """Takes the column out of the table, by step and element. It may start with empty cells."""
    blank = table.blank[role][rows[first_step:]]
    if blank.any():
        raise table.fault(rows[first_step:][blank][0], f"{role} is empty")
    return table.columns.pop(role)[rows]


def _take_rates(table: tables.Table, rows: Array) -> Array:
    """An optimizer's learning rate at each step, from step 0."""
    rates = _take(table, "lr", rows, first_step=1)
    differs = rates[1:] != rates[1:, :1]
    if differs.any():
        raise table.fault(rows[1:][differs][0], "lr is not one number for all rows of this step")
    return rates[:, 0].copy()


def _beside_column(
    path: Path, name: str, rate: float, rates: Array, printed: Precision
) -> list[str]:
    """Compare a ``--set`` learning rate with the log's. It may be only a schedule's start."""
    tolerance = printed.of(rates) + np.finfo(np.float32).eps * np.abs(rates)
    agrees = np.abs(rates - float(rate)) <= tolerance
    if agrees.all():
        return []
    if not agrees.any() and (rates == rates[0]).all():
        raise UsageError(
            f"--set {name}={rate} contradicts {path}, whose learning rate is {rates[0]:.9g}"
        )
    return [f"The learning rates were taken from the log, not {name}={rate}."]


def _as_if_logged_early(log: Log, grads: Array, rates: Array | None) -> Log | None:
    """The log, if each row held the weight before its update. Both arrays are from step 0."""
    if not np.isfinite(grads[0]).all() or not grads[0].any():
        return None
    early = replace(log, grads=grads[:-1], slots={})
    if rates is not None and np.isfinite(rates[0]):
        return replace(early, rates=rates[:-1])
    return early


def _check_row_convention(spec: Spec, log: Log, early: Log, dtype: str) -> list[str]:
    """Refuses a log whose weights fit only as ``early``. If they fit neither way, a note."""
    early_fault = divergence(Variant(spec), early, dtype)
    weights_alone = replace(log, slots={}).part(early_fault.step if early_fault else None)
    if divergence(Variant(spec), weights_alone, dtype) is None:
        return []
    if early_fault:
        return [f"The gradient of step 0 was not used. {_CONVENTION}."]
    raise UsageError(
        f"{log.name} seems to have another row convention: its numbers fit only if each row holds "
        f"the weight before the update with that row's gradient. {_CONVENTION}. Log the weights "
        f"once before the first update, and then after each. If you did, your optimizer applies "
        f"each gradient one step late"
    )


def _log_of(
    table: tables.Table, spec: Spec, given: Settings, slots: Mapping[str, str]
) -> tuple[Log, Log | None]:
    """The log, and its other reading if step 0 has a gradient. It adds to the table's notes."""
    rows, indices = _rows_by_place(table)
    if len(rows) < 2:
        raise UsageError(f"{table.path} has no steps after step 0")

    # What a scheduler's log has in the weights' place is its rate.
    param_role = "lr" if spec.schedules else "param"
    params = _take(table, param_role, rows, first_step=0)
    printed = {"param": table.precisions[param_role]}
    if spec.schedules:
        grads = np.zeros_like(params)
    else:
        grads, printed["grad"] = _take(table, "grad", rows, first_step=1), table.precisions["grad"]
    rates = None
    if spec.rate and "lr" in table.columns:
        rates, printed["lr"] = _take_rates(table, rows), table.precisions["lr"]
        if spec.rate in given:
            rate = given[spec.rate]
            table.notes += _beside_column(table.path, spec.rate, rate, rates[1:], printed["lr"])
        given = {spec.rate: float(rates[1])} | given
    require_given(spec, given)
    logged_slots = {}
    for role, slot in slots.items():
        if role in table.columns:
            logged_slots[slot] = _take(table, role, rows, first_step=1)[1:]
            printed[slot] = table.precisions[role]
    last_step, last_position = np.argwhere(rows == rows.size - 1)[0]
    log = Log(
        str(table.path),
        spec.defaults | given,
        frozenset(given),
        params,
        grads[1:],
        None if rates is None else rates[1:],
        slots=logged_slots,
        indices=indices,
        printed=printed,
        unfinished=(int(last_step), int(indices[last_position])) if table.unfinished else None,
    )
    return log, _as_if_logged_early(log, grads, rates)


def read(
    path: Path,
    spec: Spec,
    given: Settings,
    dtype: str = "float32",
    columns: Mapping[str, str] | None = None,
) -> tuple[Log, list[str]]:
    """The log, and what the user should know of how it was read.

    ``columns`` has the file's name for a role: step, index, grad, param, lr or a slot.
    """
    trial = spec.defaults | given
    if spec.rate and spec.rate not in trial:
        trial[spec.rate] = spec.examples[0][spec.rate]
    slots = _slot_names(spec, trial)
    renamed = {column_name(role): name for role, name in (columns or {}).items()}
    wanted = _wanted(spec, list(slots), renamed)
    table = _table(path, wanted)
    _refuse_doubtful_columns(table, wanted)
    log, early = _log_of(table, spec, given, slots)

    notes = table.notes
    if table.ignored:
        notes.append(f"These columns were not used: {', '.join(table.ignored)}.")
    if shortfalls := log.shortfalls(dtype):
        roles = {"param": "lr"} if spec.schedules else {}
        how = ", ".join(f"{left} in {roles.get(x, x)}" for x, left in shortfalls.items())
        notes.append(f"The log has at most {how}, so the tolerance was widened to allow for that.")
    if early:
        notes += _check_row_convention(spec, log, early, dtype)
    return log, notes
