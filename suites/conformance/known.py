"""Checks a known difference: the framework against its record, and `impl` against a witness."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from reference.case import Case
from reference.trace import Trace
from suites.catalogue.record import HALVES, Config, Op
from suites.core.tolerance import TOLERANCE
from suites.core.tolerance.traces import Measure
from suites.references import recorded_trace


class Evidenced(NamedTuple):
    """The runs of a case that has a known difference."""

    ours: Callable[[], Trace]
    reference: Trace
    #: If None, the recorded witness is used.
    witness: Trace | None
    #: False if ours shows only some of its state.
    is_whole: bool = True


def objection(op: Op, config: Config, case: Case, runs: Evidenced) -> str | None:
    """Why the difference that a case shows is not the known one; None if it is."""
    assert config.known
    if config.known.repeatable:
        record = recorded_trace(op, case)
        if found := _unlike(runs.reference, record, Measure.of(op, case, record)):
            return f"the framework no longer does what its known difference records: {found}"
    if evidence := config.known.evidence:
        _, (_, its_case) = op.runs(config, case)
        witness = runs.witness or recorded_trace(op, its_case)
        if witness.refusal:
            return f"its evidence, {evidence.what}, raises {witness.refusal.kinds[0]}"
        # A witness in full precision can be followed no closer than the case's own dtype allows.
        measured = replace(its_case, dtype=case.dtype) if case.dtype in HALVES else its_case
        measure = Measure.of(op, measured, witness)
        # Another op, or a run in another dtype, can show only the values.
        is_same_op = (its_case.op, its_case.dtype) == (case.op, case.dtype)
        is_alike = is_same_op and not evidence.only_values
        ours, slots = runs.ours(), evidence.slots
        if not runs.is_whole:
            pairs = (slots or {name: name for name in witness.values}).items()
            slots = {our_name: name for our_name, name in pairs if our_name in ours.values}
        if found := _unlike(ours, witness, measure, slots, is_alike):
            return f"impl does not match {evidence.what}: {found}"
    return None


def _unlike(
    got: Trace,
    expected: Trace,
    measure: Measure,
    slots: Mapping[str, str] | None = None,
    is_alike: bool = True,
) -> str | None:
    """Where a run first diverges from another, at the steps that both have kept.

    If ``is_alike``, their dtypes and shapes must agree too.
    """
    if _ending(got) != _ending(expected):
        return f"expected {_ending(expected)}, got {_ending(got)}"
    for step in sorted(set(got.steps) & set(expected.steps)):
        ours, theirs = (trace.state(trace.steps.index(step)) for trace in (got, expected))
        for our_name, name in (slots or {name: name for name in theirs}).items():
            if our_name not in ours or ours[our_name].size != theirs[name].size:
                return f"at step {step}, {our_name} is absent or has another size"
            layouts = {(x.dtype, x.shape) for x in (ours[our_name], theirs[name])}
            if is_alike and len(layouts) > 1:
                return f"at step {step}, {our_name} has another dtype or shape"
            values = ours[our_name].reshape(theirs[name].shape)
            wrong = measure.errors(name, values, theirs[name]) > TOLERANCE
            if wrong.any():
                actual, wanted = (np.extract(wrong, x)[0] for x in (values, theirs[name]))
                return f"step {step}, {our_name}: expected {wanted}, got {actual}"
    return None


def _ending(trace: Trace) -> str:
    refusal = trace.refusal
    return f"{refusal.kinds[0]} at step {refusal.step}" if refusal else "no error"
