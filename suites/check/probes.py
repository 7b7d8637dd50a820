"""Inputs for a kernel that can be run, made to tell it from each known mistake."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Protocol

import numpy as np

from impl.engine import use_backend
from impl.operands import Array
from suites.catalogue import inputs
from suites.check.log import Log
from suites.check.oracle import Oracle
from suites.check.spec import Settings, Spec

#: Two registers of 16 floats, and a tail.
SHAPE = (5, 7)
_MOST_EXAMPLES = 3
#: Beside its settings, a kernel may take a new rate between steps and a transposed gradient.
CHANGING, STRIDES = "changing", "strides"


class Kernel(Protocol):
    @property
    def takes(self) -> Collection[str]: ...

    def set(self, name: str, value: object) -> None: ...

    def start(self, w: Array) -> Array:
        """A new run, from these weights. It gives them back, or a scheduler's rate at step 0."""

    def step(self, g: Array) -> Array: ...


def probe(
    spec: Spec,
    name: str,
    chosen: Settings,
    dtype: str,
    changing: bool = False,
    steps: int = inputs.LONG,
) -> Log:
    """With `impl`'s own results in it, as far as the op allows."""
    random, settings = np.random.RandomState(0), spec.defaults | chosen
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
        chosen = needed | {name: x for name, x in example.items() if name in takes} | given
        if spec.defaults | chosen not in tried and len(tried) <= _MOST_EXAMPLES:
            tried.append(spec.defaults | chosen)
            changes = ", ".join(f"{k}={x}" for k, x in chosen.items() if first.settings[k] != x)
            # Only some of an example's settings may not go together.
            with suppress(ValueError):
                yield probe(spec, changes, chosen, dtype)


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
    return replace(log, params=np.array(params))
