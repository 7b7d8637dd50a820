"""Inputs for a kernel that can be run, made to tell it from each known mistake."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from numbers import Real
from typing import Any, Protocol

import numpy as np

from impl.engine import use_backend
from impl.operands import Array
from suites.catalogue import inputs
from suites.check.log import Log
from suites.check.oracle import Oracle
from suites.check.precision import Precision
from suites.check.spec import Settings, Spec

#: Two registers of 16 floats, and a tail.
SHAPE = (5, 7)
_MOST_EXAMPLES = 3
MOST_STEPS = 50_000
_IN_STEPS = re.compile("step|milestones|boundaries|iters|epochs|T_0|T_max")
#: Beside its settings, a kernel may take a new rate between steps and a transposed gradient.
CHANGING, STRIDES = "changing", "strides"


class Kernel(Protocol):
    @property
    def takes(self) -> Collection[str]: ...

    @property
    def precision(self) -> Precision:
        """Of what it has given since the last start."""

    def set(self, name: str, value: object) -> None: ...

    def start(self, w: Array) -> Array:
        """A new run, from these weights. It gives them back, or a scheduler's rate at step 0."""

    def step(self, g: Array) -> Array: ...


def _furthest(value: Any, name: str = "") -> float:
    """The largest number of steps in a setting, or in the schedulers that it holds."""
    if isinstance(value, dict):
        per_epoch = value.get("steps_per_epoch") or value.get("step_each_epoch") or 0
        inner = [_furthest(x, key) for key, x in value.items()]
        return float(max([per_epoch * (value.get("epochs") or 0), *inner]))
    if isinstance(value, tuple | list):
        return max((_furthest(x, name) for x in value), default=0)
    return float(value) if isinstance(value, Real) and _IN_STEPS.search(name) else 0


def steps_wanted(spec: Spec, settings: Settings) -> float:
    """A schedule is followed past twice its furthest setting, which holds a whole cycle."""
    return max(inputs.LONG, 2 * _furthest(settings) + 10 if spec.schedules else 0)


def probe(
    spec: Spec,
    name: str,
    chosen: Settings,
    dtype: str,
    changing: bool = False,
    steps: int | None = None,
) -> Log:
    """With `impl`'s own results in it, as far as the op allows."""
    random, settings = np.random.RandomState(0), spec.defaults | chosen
    steps = steps or int(min(steps_wanted(spec, settings), MOST_STEPS))
    size = 1 if spec.schedules else int(np.prod(SHAPE))
    start = inputs.weights(random, (size,), dtype).astype(float)
    grads = inputs.gradients(random, steps, (size,), "float64")
    # Down to where a default epsilon shows.
    grads[:, 7:10] *= 1e-4
    grads, rates = grads.astype(dtype).astype(float), None
    if changing and spec.rate:
        rates = inputs.rates(random, steps, settings[spec.rate]).astype(np.float32).astype(float)
    oracle = Oracle(spec, settings, start)
    params = [oracle.w.copy()]
    # A schedule may refuse to go past its end.
    with use_backend("numpy"), suppress(*[ValueError] * spec.schedules):
        for t, g in enumerate(grads):
            if rates is not None:
                oracle.set_rate(rates[t])
            oracle.step(g)
            params.append(oracle.w.copy())
    return Log(name, settings, frozenset(chosen), np.array(params), grads[: len(params) - 1], rates)


def probes(spec: Spec, given: Settings, takes: Collection[str], dtype: str) -> Iterator[Log]:
    """First the user's settings; then the catalogue's, for those that the kernel takes."""
    needed = {name: x for name, x in spec.needed(given).items() if name in takes} | given
    first = probe(spec, "your settings", needed, dtype)
    yield first
    if CHANGING in takes:
        yield probe(spec, "a changing rate", needed, dtype, changing=True)
    if STRIDES in takes:
        yield replace(first.part(4), name="a transposed gradient", transposed=SHAPE)
    tried = [first.settings]
    for example in spec.examples:
        # Some of the catalogue's numbers are arrays, for the sake of their dtype.
        plain = {k: x.tolist() if isinstance(x, np.ndarray) else x for k, x in example.items()}
        chosen = needed | {name: x for name, x in plain.items() if name in takes} | given
        if spec.defaults | chosen not in tried and len(tried) <= _MOST_EXAMPLES:
            tried.append(spec.defaults | chosen)
            changes = ", ".join(f"{k}={x}" for k, x in chosen.items() if first.settings[k] != x)
            # Under the defaults, such as no momentum, it may not matter where the rate is applied.
            changes += " and a changing rate" * (CHANGING in takes)
            # Only some of an example's settings may not go together.
            with suppress(ValueError):
                yield probe(spec, changes, chosen, dtype, changing=CHANGING in takes)


def run(kernel: Kernel, spec: Spec, log: Log) -> Log:
    """A probe, with the kernel's results in the place of `impl`'s."""
    for name, value in log.settings.items():
        if name in kernel.takes:
            kernel.set(name, value)
    if STRIDES in kernel.takes:
        kernel.set(STRIDES, log.transposed)
    params = [kernel.start(log.params[0][: None if not spec.schedules else 0])]
    params = params if spec.schedules else [log.params[0]]
    for t, g in enumerate(log.grads):
        if log.rates is not None:
            kernel.set(str(spec.rate), float(log.rates[t]))
        params.append(kernel.step(g[: None if not spec.schedules else 0]))
    return replace(log, params=np.array(params), printed={"param": kernel.precision})
