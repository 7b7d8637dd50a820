"""Inputs for a kernel that can be run, made to tell it from each known mistake."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from numbers import Real
from typing import Protocol

import numpy as np

from impl.engine import use_backend
from impl.operands import Array
from impl.records import Role
from impl.records.roles import LENGTHS
from reference.optimizers.protocol import Ability, Adapter, Gradient, Setup
from suites.catalogue import inputs
from suites.core.log import Log
from suites.core.oracle import oracle
from suites.core.precision import Precision
from suites.core.spec import Settings, Spec

#: Two registers of 16 floats, and a tail.
SHAPE = (5, 7)
_MOST_EXAMPLES = 3
MOST_STEPS = 50_000


class Kernel(Protocol):
    """A user's optimizer or scheduler that can be run."""

    @property
    def takes(self) -> Collection[str]:
        """The names of the settings that it can be given."""

    @property
    def cannot(self) -> frozenset[Ability]: ...

    @property
    def precision(self) -> Precision:
        """Of what it has given since the last start."""

    def start(self, setup: Setup) -> Adapter:
        """A new run. A scheduler's one weight is its rate, and its gradients are empty."""


def _furthest(spec: Spec, settings: Settings) -> float:
    """The largest number of steps in the settings, or in the schedulers that they hold."""
    values = spec.by_meaning(settings)
    lengths = [(values.get(Role.STEPS_PER_EPOCH) or 0) * (values.get(Role.EPOCHS) or 0)]
    for meaning, value in values.items():
        for item in value if isinstance(value, tuple | list) else [value]:
            if isinstance(item, dict) and "$op" in item:
                name = item["$op"].rpartition(".")[2]
                lengths.append(_furthest(Spec.of_any(f"{spec.record.dialect.module}.{name}"), item))
            elif isinstance(item, Real) and meaning in LENGTHS:
                lengths.append(item)
    return float(max(lengths))


def steps_wanted(spec: Spec, settings: Settings) -> float:
    """A schedule is followed past twice its furthest setting, which holds a whole cycle."""
    if not spec.schedules:
        return inputs.LONG
    return max(inputs.LONG, 2 * _furthest(spec, settings) + 10)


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
    ours, params = oracle(spec, settings, start), [start.copy()]
    with use_backend("numpy"):
        for t, g in enumerate(grads):
            if rates is not None:
                ours.set(str(spec.rate), rates[t])
            try:
                ours.step([spec.gradient(g)])
            except ValueError:
                if not spec.schedules:
                    raise
                # A schedule may refuse to go past its end.
                break
            params.append(start.copy())
    return Log(name, settings, frozenset(chosen), np.array(params), grads[: len(params) - 1], rates)


def probes(
    spec: Spec, given: Settings, takes: Collection[str], cannot: Collection[Ability], dtype: str
) -> Iterator[Log]:
    """First the user's settings; then the catalogue's, for those that the kernel takes."""
    needed = {name: x for name, x in spec.needed(given).items() if name in takes} | given
    first = probe(spec, "your settings", needed, dtype)
    yield first
    changing = Ability.CHANGES not in cannot and not spec.schedules
    if changing:
        yield probe(spec, "a changing rate", needed, dtype, changing=True)
    if Ability.STRIDES not in cannot and not spec.schedules:
        yield replace(first.part(4), name="a transposed gradient", transposed=SHAPE)
    tried = [first.settings]
    for example in spec.examples:
        # Some of the catalogue's numbers are arrays, for the sake of their dtype.
        plain = {k: x.tolist() if isinstance(x, np.ndarray) else x for k, x in example.items()}
        chosen = needed | {name: x for name, x in plain.items() if name in takes} | given
        if spec.defaults | chosen not in tried and len(tried) <= _MOST_EXAMPLES:
            tried.append(spec.defaults | chosen)
            name = ", ".join(f"{k}={x}" for k, x in chosen.items() if first.settings[k] != x)
            # Under the defaults, such as no momentum, it may not matter where the rate is applied.
            if changing:
                name += " and a changing rate"
            # Only some of an example's settings may not go together.
            with suppress(ValueError):
                yield probe(spec, name, chosen, dtype, changing)


def run(kernel: Kernel, spec: Spec, log: Log) -> Log:
    """A probe, with the kernel's results in the place of `impl`'s."""
    settings = {name: value for name, value in log.settings.items() if name in kernel.takes}
    changing = [] if log.rates is None else [str(spec.rate)]
    if spec.schedules:
        start, grads = np.zeros(0), log.grads[:, :0]
    else:
        shape = log.transposed or log.params[0].shape
        start, grads = log.params[0].reshape(shape), log.grads.reshape(-1, *shape)
    theirs = kernel.start(Setup([start.copy()], settings, changing=changing))
    params = [_weights(theirs) if spec.schedules else log.params[0]]
    for t, g in enumerate(grads):
        if log.rates is not None:
            theirs.set(str(spec.rate), float(log.rates[t]))
        theirs.step([Gradient(np.asfortranarray(g))])
        params.append(_weights(theirs))
    return replace(log, params=np.array(params), printed={"param": kernel.precision})


def _weights(adapter: Adapter) -> Array:
    (weights,) = adapter.weights()
    return np.array(weights, float).reshape(-1)
