"""A log from a device, as a `Log`."""

from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np

from impl.engine import use_backend
from impl.operands import Array
from suites.check import tables
from suites.check.log import Log
from suites.check.oracle import Oracle
from suites.check.precision import Precision
from suites.check.spec import Settings, Spec
from suites.errors import UsageError


def _slot_names(spec: Spec, settings: Settings) -> dict[str, str]:
    """By the names that a header gives them."""
    oracle = Oracle(spec, settings, np.ones(2))
    with use_backend("numpy"):
        oracle.step(np.ones(2))
    return {name.lower(): name for name in oracle.slots()}


def _places(table: tables.Table) -> tuple[Array, Array]:
    """Each cell's row, by step and element; and the elements' indices."""
    step = table.columns["step"]
    index = table.columns.get("index", np.zeros(len(step)))
    for name, values in (("step", step), ("index", index)):
        if (wrong := ~((values >= 0) & (values < 2**53) & (values == np.rint(values)))).any():
            raise table.fault(
                row := int(wrong.argmax()), f"{name} is {values[row]}, not a whole number from 0"
            )
    order = np.lexsort((index, step))
    steps, elements, indices = step[order], index[order], np.unique(index)
    if (again := (np.diff(steps) == 0) & (np.diff(elements) == 0)).any():
        first, second = order[int(again.argmax()) :][:2]
        where = f"{table.unit} {table.lines[first]:,}"
        raise table.fault(
            second, f"step {step[second]:.0f}, index {index[second]:.0f} is already on {where}"
        )
    due_steps, due = np.divmod(np.arange(len(order) + 1), len(indices))
    wrong = (steps != due_steps[:-1]) | (elements != indices[due[:-1]])
    if wrong.any() or due[-1]:
        at = int(wrong.argmax()) if wrong.any() else len(order)
        missing = f"step {due_steps[at]}" + f", index {indices[due[at]]:.0f}" * (
            "index" in table.columns
        )
        hint = ". Step 0 holds the starting values" * (not due_steps[at])
        raise table.fault(
            order[min(at, len(order) - 1)],
            f"the row of {missing}, which belongs beside it, is missing{hint}",
        )
    return order.reshape(-1, len(indices)), indices.astype(np.int64)


def _beside_column(path: Path, name: str, rate: Any, rates: Array, printed: Precision) -> list[str]:
    """A note, if a rate that was set is not the column's. It may be where a schedule starts."""
    close = printed.of(rates) + np.finfo(np.float32).eps * np.abs(rates)
    agrees = np.abs(rates - float(rate)) <= close
    if not agrees.any() and (rates == rates[0]).all():
        raise UsageError(f"--set {name}={rate} contradicts {path}, whose rate is {rates[0]:.9g}")
    return [f"The rates are those of the log's column, not {name}={rate}."] * (not agrees.all())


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
    table = tables.read(
        path, needed, optional := [] if spec.schedules else ["lr", "learning_rate", *slots]
    )
    for name in table.ignored:
        if near := get_close_matches(name, optional, 1, 0.8):
            raise UsageError(f"{path} has the column {name!r}; did you mean {near[0]}?")
    rows, indices = _places(table)
    if len(rows) < 2:
        raise UsageError(f"{path} has no step after step 0")

    def column(name: str, first: int) -> Array:
        if (blank := table.blank[name][rows[first:]]).any():
            raise table.fault(rows[first:][blank][0], f"{name} is empty")
        return table.columns[name][rows[first:]]

    params = column(needed[-1], 0)
    grads, rates = np.zeros_like(params[1:]) if spec.schedules else column("grad", 1), None
    named = [
        name for name in ("lr", "learning_rate") if name in table.columns and not spec.schedules
    ]
    printed = {"param": table.precisions[needed[-1]]}
    printed |= {} if spec.schedules else {"grad": table.precisions["grad"]}
    notes = []
    if named:
        by_row = column(named[0], 1)
        if len(named) > 1 or (odd := ~(by_row == by_row[:, :1])).any():
            raise (
                UsageError(f"{path} has two rates")
                if len(named) > 1
                else table.fault(rows[1:][odd][0], "lr is not one number for this whole step")
            )
        rates, printed["lr"] = by_row[:, 0], table.precisions[named[0]]
        if rate[0] in given:
            notes += _beside_column(path, rate[0], given[rate[0]], rates, printed["lr"])
        given = {rate[0]: float(rates[0])} | given
    require_given(spec, given)
    logged = {name: column(key, 1) for key, name in slots.items() if key in table.columns}
    printed |= {name: table.precisions[key] for key, name in slots.items() if name in logged}
    step, position = np.argwhere(rows == rows.size - 1)[0]
    log = Log(
        str(path),
        spec.defaults | given,
        frozenset(given),
        params,
        grads,
        rates,
        logged,
        indices,
        None,
        printed,
        (int(step), int(indices[position])) if table.unfinished else None,
    )
    notes += [f"These columns were not used: {', '.join(table.ignored)}."] * bool(table.ignored)
    if short := log.shortfalls(dtype):
        names = {"param": needed[-1]}
        how = ", ".join(f"{left} in {names.get(name, name)}" for name, left in short.items())
        notes.append(f"The log has at most {how}, so the tolerance was widened to allow for that.")
    return log, notes


def require_given(spec: Spec, given: Settings, but: tuple[str | None, ...] | set[str] = ()) -> None:
    if missing := [name for name in spec.required if name not in given and name not in but]:
        raise UsageError(
            f"{spec.op.id} has no default for {', '.join(missing)}: give each with --set"
        )
