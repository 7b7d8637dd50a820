"""A log from a device, as a `Log`."""

from difflib import get_close_matches
from pathlib import Path

import numpy as np

from impl.engine import use_backend
from impl.operands import Array
from suites.check import tables
from suites.core.log import Log
from suites.core.oracle import oracle
from suites.core.precision import Precision
from suites.core.spec import Settings, Spec, require_given
from suites.errors import UsageError

_RATE_COLUMNS = ("lr", "learning_rate")


def _slot_names(spec: Spec, settings: Settings) -> dict[str, str]:
    """By the names that a header gives them."""
    ours = oracle(spec, settings, np.ones(2))
    with use_backend("numpy"):
        ours.step([spec.gradient(np.ones(2))])
    return {name.lower(): name for name, value in ours.slots(0).items() if np.shape(value) == (2,)}


def _first(where: Array) -> int:
    return int(where.argmax())


def _rows_by_place(table: tables.Table) -> tuple[Array, Array]:
    """The table's row for each step and element; and the elements' indices."""
    step = table.columns["step"]
    index = table.columns.get("index", np.zeros(len(step)))
    for name, values in (("step", step), ("index", index)):
        is_whole = (values >= 0) & (values < 2**53) & (values == np.rint(values))
        if not is_whole.all():
            row = _first(~is_whole)
            raise table.fault(row, f"{name} is {values[row]}, not a whole number from 0")

    order = np.lexsort((index, step))
    sorted_step, sorted_index, indices = step[order], index[order], np.unique(index)
    repeated = (np.diff(sorted_step) == 0) & (np.diff(sorted_index) == 0)
    if repeated.any():
        first, second = order[_first(repeated) :][:2]
        where = f"{table.unit} {table.lines[first]:,}"
        raise table.fault(
            second, f"step {step[second]:.0f}, index {index[second]:.0f} is already on {where}"
        )

    expected_step, expected_position = np.divmod(np.arange(len(order)), len(indices))
    misplaced = (sorted_step != expected_step) | (sorted_index != indices[expected_position])
    if misplaced.any() or len(order) % len(indices):
        gap = _first(misplaced) if misplaced.any() else len(order)
        missing_step, missing_position = divmod(gap, len(indices))
        missing = f"step {missing_step}"
        if "index" in table.columns:
            missing += f", index {indices[missing_position]:.0f}"
        hint = ". Step 0 holds the starting values" if missing_step == 0 else ""
        raise table.fault(
            order[min(gap, len(order) - 1)],
            f"the row of {missing}, which belongs beside it, is missing{hint}",
        )
    return order.reshape(-1, len(indices)), indices.astype(np.int64)


def _column(table: tables.Table, name: str, rows: Array) -> Array:
    blank = table.blank[name][rows]
    if blank.any():
        raise table.fault(rows[blank][0], f"{name} is empty")
    return table.columns[name][rows]


def _logged_rates(table: tables.Table, rows: Array) -> tuple[Array, Precision] | None:
    """An optimizer's learning rate at each step, if the log has a column for it."""
    names = [name for name in _RATE_COLUMNS if name in table.columns]
    if not names:
        return None
    if len(names) > 1:
        raise UsageError(f"{table.path} has two rates")
    rates = _column(table, names[0], rows)
    differs = rates != rates[:, :1]
    if differs.any():
        raise table.fault(rows[differs][0], "lr is not one number for this whole step")
    return rates[:, 0], table.precisions[names[0]]


def _beside_column(
    path: Path, name: str, rate: float, rates: Array, printed: Precision
) -> list[str]:
    """A note, if a rate that was set is not the column's. It may be where a schedule starts."""
    tolerance = printed.of(rates) + np.finfo(np.float32).eps * np.abs(rates)
    agrees = np.abs(rates - float(rate)) <= tolerance
    if agrees.all():
        return []
    if not agrees.any() and (rates == rates[0]).all():
        raise UsageError(f"--set {name}={rate} contradicts {path}, whose rate is {rates[0]:.9g}")
    return [f"The rates are those of the log's column, not {name}={rate}."]


def read(path: Path, spec: Spec, given: Settings, dtype: str = "float32") -> tuple[Log, list[str]]:
    """The log, and what the user should know of how it was read."""
    rate = [spec.rate] if spec.rate else []
    trial = (
        {name: spec.examples[0][name] for name in rate if name in spec.required}
        | spec.defaults
        | given
    )
    slots = _slot_names(spec, trial)
    needed = ["step", "lr"] if spec.schedules else ["step", "index", "grad", "param"]
    optional = [] if spec.schedules else [*_RATE_COLUMNS, *slots]
    table = tables.read(path, needed, optional)
    for name in table.ignored:
        if near := get_close_matches(name, optional, 1, 0.8):
            raise UsageError(f"{path} has the column {name!r}; did you mean {near[0]}?")
    rows, indices = _rows_by_place(table)
    if len(rows) < 2:
        raise UsageError(f"{path} has no step after step 0")

    # What a scheduler's log has in the weights' place is its rate.
    param_column = needed[-1]
    params = _column(table, param_column, rows)
    printed = {"param": table.precisions[param_column]}
    grads, rates, notes = np.zeros_like(params[1:]), None, []
    if "grad" in needed:
        grads, printed["grad"] = _column(table, "grad", rows[1:]), table.precisions["grad"]
        if logged_rates := _logged_rates(table, rows[1:]):
            rates, printed["lr"] = logged_rates
            if rate[0] in given:
                notes += _beside_column(path, rate[0], given[rate[0]], rates, printed["lr"])
            given = {rate[0]: float(rates[0])} | given
    require_given(spec, given)
    logged_slots = {}
    for column, slot in slots.items():
        if column in table.columns:
            logged_slots[slot] = _column(table, column, rows[1:])
            printed[slot] = table.precisions[column]
    last_step, last_position = np.argwhere(rows == rows.size - 1)[0]
    log = Log(
        str(path),
        spec.defaults | given,
        frozenset(given),
        params,
        grads,
        rates,
        slots=logged_slots,
        indices=indices,
        printed=printed,
        unfinished=(int(last_step), int(indices[last_position])) if table.unfinished else None,
    )
    if table.ignored:
        notes.append(f"These columns were not used: {', '.join(table.ignored)}.")
    if shortfalls := log.shortfalls(dtype):
        columns = {"param": param_column}
        how = ", ".join(f"{left} in {columns.get(x, x)}" for x, left in shortfalls.items())
        notes.append(f"The log has at most {how}, so the tolerance was widened to allow for that.")
    return log, notes
