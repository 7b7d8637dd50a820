"""Test vectors: for each known mistake, a short run that a kernel with that mistake fails."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from impl.operands import Array
from suites.catalogue.record import Op
from suites.check.flow.calls import MERGE, SWITCH, is_a_class, oracle_of
from suites.check.flow.checking import flow_op, refuse_options
from suites.check.flow.selectors import PATTERNS
from suites.core import variants
from suites.core.inputs import telling
from suites.core.log import Course, Log
from suites.core.replay import Variant, blocks, free_run
from suites.core.spec import Settings, Spec, settings_of
from suites.errors import UsageError

#: The arrays of version 1. Only an op that needs others gets version 2, for older readers' sake.
_FIRST_ARRAYS = {"start", "rates", "grads", "expected", "tolerance"}
#: A mistake must miss by this many times the tolerance, in this many elements if it can.
_MARGIN, _ELEMENTS = 20, 3


@dataclass(frozen=True)
class Vector:
    targets: str
    settings: Settings
    #: By step, and then by element. docs/logs.md lists them.
    arrays: dict[str, Array]


class Vectors(NamedTuple):
    op: str
    dtype: str
    found: list[Vector]

    @property
    def format(self) -> int:
        return 1 if self.found[0].arrays.keys() == _FIRST_ARRAYS else 2


def _vector(spec: Spec, targets: str, log: Log, dtype: str) -> Vector:
    tolerance = np.concatenate(
        [block[0].allowed_in_all for block in blocks(Variant(spec), log, dtype)]
    )
    for name, values in (("expected value", log.params), ("tolerance", tolerance)):
        if not (np.abs(values) <= np.finfo(dtype).max).all():
            raise UsageError(
                f"with these settings, a vector's {name} is not finite in {dtype}, "
                "so no kernel could be checked against it"
            )
    if spec.schedules:
        none = np.zeros(0)
        arrays = dict(start=none, rates=none, grads=none, expected=log.params, tolerance=tolerance)
        if spec.record.takes.metric:
            arrays["metrics"] = log.grads[:, 0]
        return Vector(targets, log.settings, arrays)
    rates = log.rates
    if rates is None:
        rates = np.full(len(log.grads), float(log.settings[str(spec.rate)]))
    arrays = dict(start=log.params[0], rates=rates, grads=log.grads)
    arrays |= dict(expected=log.params[1:], tolerance=tolerance)
    if not spec.record.takes.dense:
        arrays["indices"] = np.array(log.course.rows or [range(log.width)] * len(log.grads))
    if not spec.record.algorithm.elementwise:
        arrays["shape"] = np.array(log.shapes[0])
    return Vector(targets, log.settings, arrays)


def _with_repeats(spec: Spec, log: Log) -> Log:
    rows = [[2, 0, 2, 2], [1, 1, 0, 1], [0, 2, 1, 0]]
    part = log.part(len(rows), slice(1, 5))
    return free_run(Variant(spec), replace(part, course=Course([(4,)], rows=rows)))


def _telling(variant: Variant, log: Log, dtype: str) -> Log | None:
    for block, *_ in blocks(variant, log, dtype):
        if (missed := block.excess > _MARGIN).any():
            step = int(missed.any(axis=1).argmax())
            return log.part(block.first + step + 1, np.flatnonzero(missed[step])[:_ELEMENTS])
    return None


def vectors(spec: Spec, given: Settings, dtype: str) -> Iterator[Vector]:
    """``given`` fixes some settings. The others take whatever values show a mistake."""
    logs = telling(spec, given, dtype, takes_examples=True)
    if spec.schedules:
        yield _vector(spec, "any other curve", logs[0], dtype)
    else:
        yield _vector(spec, "elements never updated", logs[0].part(2), dtype)
    if not spec.schedules and not spec.record.takes.dense:
        yield _vector(
            spec, "indices that repeat or are missing", _with_repeats(spec, logs[0]), dtype
        )
    for variant in (*variants.mistakes(spec, logs), *variants.twins(spec)):
        try:
            log = next(filter(None, (_telling(variant, log, dtype) for log in logs)), None)
        except (ValueError, TypeError, AssertionError):
            # The twin refuses these settings.
            continue
        if log:
            yield _vector(spec, variant.name, log, dtype)


def _of_a_selector(op: Op) -> Vector:
    """For every way to choose, the position of the chosen output, input or block."""
    oracle, positions = oracle_of(op), np.arange(4)
    if op.record.algorithm is SWITCH:
        name, given = "pred", np.array([[False], [True]])
        chosen = [oracle(positions, pred)[0] is None for (pred,) in given]
    elif op.record.algorithm is MERGE:
        name, given = "live", PATTERNS[1:]
        chosen = [oracle([positions if live else None for live in row])[1] for row in given]
    elif is_a_class(op):
        name, given = "conditions", PATTERNS
        *blocks, default = (partial(int, position) for position in positions)
        chosen = [oracle(list(zip(row, blocks, strict=True)), default) for row in given]
    else:
        raise UsageError(
            f"{op.id} takes functions, which a vector cannot hold. Use 'samestep check --python'"
        )
    expected = np.array(chosen, float)[:, None]
    arrays = {name: given.astype(int), "expected": expected, "tolerance": np.zeros_like(expected)}
    return Vector("any other choice", {}, arrays)


def of_op(name: str, given: Settings, dtype: str) -> Vectors:
    if flow := flow_op(name):
        refuse_options(flow, setting=given)
        return Vectors(flow.id, dtype, [_of_a_selector(flow)])
    spec = Spec.of_kernel(name)
    if spec.record.algorithm.elementwise:
        # Its vectors then have no setting that would make an element depend on the others.
        spec = Spec(spec.op)
    with settings_of(spec, given):
        return Vectors(spec.op.id, dtype, list(vectors(spec, given, dtype)))
