"""The calls that a control-flow op is tried on, and what comes of one."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import optree

import impl
from impl.records import record_of
from suites.catalogue import SEED
from suites.catalogue.record import Op, public
from suites.check.flow import selectors
from suites.check.flow.selectors import PATTERNS, Function
from suites.core.subjects.flow import Flow
from suites.core.tolerance import between_paths, excess

SWITCH, MERGE = (record_of(x).algorithm for x in (impl.tf.raw_ops.Switch, impl.tf.raw_ops.Merge))
#: No probe's loop takes more than a few iterations.
_MOST_RUNS = 1_000


class Call(NamedTuple):
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


def is_a_class(op: Op) -> bool:
    return inspect.isclass(public(op.id))


def oracle_of(op: Op) -> Function:
    if is_a_class(op):
        return selectors.fluid_switch
    plain: dict[object, Function] = {SWITCH: selectors.switch, MERGE: selectors.merge}
    return plain.get(op.record.algorithm) or public(op.id)


def _of_the_catalogue(op: Op) -> dict[str, list[Call]]:
    """The calls that its conformance cases make, but for the invalid ones and the nested ones."""
    found: dict[str, list[Call]] = {}

    def spy(calls: list[Call], *args: object, **kwargs: object) -> object:
        calls.append(Call(args, kwargs))
        return public(op.id)(*args, **kwargs)

    for config, case in op.cases(SEED):
        is_plain = case.driver == "flow" and case.args["$impl"] == "arrays"
        if is_plain and not config.refused and (config is op.configs[0] or "call" in case.args):
            calls = found.setdefault(config.name, [])
            stepper = Flow(case, SimpleNamespace(**{op.id.rpartition(".")[2]: partial(spy, calls)}))
            for step in range(1, case.steps + 1):
                stepper.step(case.feed(step))
    return {name: calls for name, calls in found.items() if calls}


def probes_of(op: Op) -> dict[str, list[Call]]:
    values = [np.arange(3.0, dtype=np.float32) + k for k in range(4)]
    if op.record.algorithm is SWITCH:
        return {"main": [Call((values[0], np.array(x)), {}) for x in (True, False)]}
    if op.record.algorithm is MERGE:
        inputs = [
            [x if live else None for x, live in zip(values, row, strict=False)]
            for row in PATTERNS[1:]
        ]
        return {"main": [Call((some,), {}) for some in inputs]}
    if is_a_class(op):
        *blocks, default = (partial(np.copy, x) for x in values)
        pairs = [list(zip(row, blocks, strict=True)) for row in PATTERNS]
        return {
            "main": [Call((some, default), {}) for some in pairs],
            "no default": [Call((some,), {}) for some in pairs],
        }
    return _of_the_catalogue(op)


class _EndlessError(Exception):
    pass


@dataclass
class Outcome:
    #: The result's leaves, each with its place. Lists and tuples count as alike.
    leaves: list[tuple[tuple[object, ...], Any]] = field(default_factory=list)
    error: Exception | None = None
    #: For each function among the arguments, in their order, how often it ran.
    runs: list[int] = field(default_factory=list)

    def difference(self, expected: "Outcome") -> str:
        """How this result differs from the expected one. Empty if it does not."""
        if self.error:
            return f"It raises {type(self.error).__name__}: {self.error}"
        places, wanted_places = ([place for place, _ in x.leaves] for x in (self, expected))
        if places != wanted_places:
            return f"Expected {_outline(wanted_places)}, got {_outline(places)}"
        for (place, got), (_, wanted) in zip(self.leaves, expected.leaves, strict=True):
            name = "result" + "".join(f"[{key!r}]" for key in place)
            if got.shape != wanted.shape or got.dtype.kind != wanted.dtype.kind:
                layouts = (f"{x.dtype}{list(x.shape)}" for x in (wanted, got))
                return "For {}: expected {}, got {}".format(name, *layouts)
            for at in np.argwhere(excess(got, wanted, between_paths(wanted.astype(float))) > 1)[:1]:
                where = f"{name}{at.tolist() or ''}"
                return f"For {where}: expected {wanted[tuple(at)]:.6g}, got {got[tuple(at)]:.6g}"
        return ""


def _outline(places: list[tuple[object, ...]]) -> str:
    if places == [()]:
        return "one bare array"
    return f"arrays at {', '.join(str(list(place)) for place in places)}" if places else "no array"


class _Counted:
    """A function that counts its runs. An error of the user's op may quote it."""

    def __init__(self, inner: Callable[..., object], runs: list[int]) -> None:
        self._inner, self._runs, self._position = inner, runs, len(runs)
        runs.append(0)

    def __call__(self, *args: object) -> object:
        self._runs[self._position] += 1
        if self._runs[self._position] > _MOST_RUNS:
            raise _EndlessError(f"it has not ended after {_MOST_RUNS:,} iterations")
        return self._inner(*args)

    def __repr__(self) -> str:
        return f"<function {self._position + 1}>"


def outcome(function: Function, call: Call) -> Outcome:
    """The function gets copies of the arrays, and functions that count their runs."""
    found = Outcome()

    def watched(leaf: object) -> object:
        if isinstance(leaf, np.ndarray):
            return np.array(leaf)
        return _Counted(leaf, found.runs) if callable(leaf) else leaf

    args, kwargs = optree.tree_map(watched, tuple(call))
    try:
        with np.errstate(all="ignore"):
            places, leaves, _ = optree.tree_flatten_with_path(_plain(function(*args, **kwargs)))
        found.leaves = list(zip(places, map(np.asarray, leaves), strict=True))
    except Exception as error:
        found.error = error
    return found


def _plain(result: object) -> object:
    """A named tuple's members go by position."""
    return tuple(result) if isinstance(result, tuple) else result
