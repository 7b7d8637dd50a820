"""A benchmark's work as data, and the clock that times every contender alike."""

from __future__ import annotations

import gc
import importlib
import re
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Callable

import numpy as np

from reference.case import Case, Stepper
from reference.codec import TAGGED_BFLOAT16
from reference.optimizers.protocol import Adapter, Gradient, Setup

#: The driver of a workload whose ``args`` are a case.
OF_A_CASE = "case"
#: A sample of a case has no more steps than this, as starting it again may take much longer.
_MOST_STEPS = 1_000
#: Sparse steps take turns with this many sets of rows, so that their rows are not in cache.
_ROW_SETS = 64
#: Where float32 Adam's first moment comes to rest under zero gradients: a tenth of it rounds to 0.
_DECAYED = 2.0**-147


@dataclass(frozen=True)
class Workload:
    op: str
    driver: str
    shapes: list[tuple[int, ...]]
    args: dict[str, Any]
    #: For ops that take their slots as arguments: the slots' names and starting values.
    slots: dict[str, float] = field(default_factory=dict)
    #: The number of rows in a sparse gradient; 0 for a dense one.
    rows: int = 0
    dtype: str = "float32"
    #: For ops that take their gradient by name.
    grad: str = "grad"
    #: For Adam: every tenth run of 100 elements has had a gradient of 0 for a long time.
    dead_units: bool = False
    #: Whether a new learning rate is set before each step. Only `impl` is made to do that.
    changing_rate: bool = False

    def params(self) -> list[Any]:
        return [_noise(shape, seed, self.dtype) for seed, shape in enumerate(self.shapes)]

    def grads(self) -> list[Any]:
        shapes = [(self.rows, *shape[1:]) if self.rows else shape for shape in self.shapes]
        grads = [_noise(shape, seed, self.dtype) for seed, shape in enumerate(shapes, len(shapes))]
        return [self._where_dead(grad, 0) for grad in grads]

    def setup(self, **more: object) -> Setup:
        """For an optimizer. ``more`` are further settings."""
        weights = self.params()
        return Setup(weights, {**self.args, **self._filled_slots(weights[0]), **more})

    def gradients(self) -> list[Gradient]:
        rows = self.row_sets()[0] if self.rows else None
        return [Gradient(values, rows) for values in self.grads()]

    def _filled_slots(self, param: Any) -> dict[str, Any]:
        """A raw op's slots at the start."""
        slots = {name: np.full_like(param, fill) for name, fill in self.slots.items()}
        return {k: self._where_dead(x, _DECAYED) if k == "m" else x for k, x in slots.items()}

    def torch_state(self, param: Any) -> dict[str, Any]:
        """The state of torch's Adam at the start, for dead units."""
        first = self._where_dead(np.zeros_like(param), _DECAYED)
        return dict(step=np.zeros((), param.dtype), exp_avg=first, exp_avg_sq=np.zeros_like(param))

    def _where_dead(self, array: Any, value: float) -> Any:
        if self.dead_units:
            array.flat[np.arange(array.size) % 1000 < 100] = value
        return array

    def row_sets(self) -> list[Any]:
        order = np.random.RandomState(0).permutation(self.shapes[0][0])
        return list(np.resize(order, (_ROW_SETS, self.rows)))


def _noise(shape: tuple[int, ...], seed: int, dtype: str) -> Any:
    """Between 0.5 and 1 in size, so that nobody is slowed by subnormal numbers."""
    random = np.random.RandomState(seed)
    size = min(int(np.prod(shape)), 100_003)
    block = random.uniform(0.5, 1, size) * random.choice([-1, 1], size)
    kind = importlib.import_module("ml_dtypes").bfloat16 if dtype == "bfloat16" else dtype
    return np.resize(block.astype(kind), shape)


_KEEP = np.float32(0.75)


#: The bodies of the scans that are timed. Each step needs the last, so neither can be vectorised.
BODIES = {
    "running sum": lambda total, x: total + x,
    "leaky sum": lambda total, x: total * _KEEP + x,
}


def gradient_through_a_map(tf: Any, workload: Workload) -> Callable[[], Any]:
    """``tf`` is the framework or `impl`'s."""
    w = tf.Variable(workload.params()[0])
    optimizer = tf.compat.v1.train.GradientDescentOptimizer(1.0)
    return lambda: optimizer.compute_gradients(lambda: tf.map_fn(lambda x: x * x, w), [w])[0][0]


def loop_on_a_variable(tf: Any, workload: Workload) -> Callable[[], Any]:
    """Each round reads and assigns a variable of 64 kB, and no gradient is asked for."""
    w, (rounds,) = tf.Variable(_noise((2**14,), 0, "float32")), workload.shapes[0]

    def body(i: Any, x: Any) -> Any:
        return i + 1, tf.maximum(x, w.assign(-w))

    return lambda: tf.while_loop(lambda i, x: i < rounds, body, (0, w))[1]


#: Programs that are timed at two lengths, to show how their time and memory grow.
PROGRAMS = {"tf.map_fn": gradient_through_a_map, "tf.while_loop": loop_on_a_variable}


class UnavailableError(Exception):
    """This machine lacks what a mode needs."""


def _peak_mb(call: Callable[[], object]) -> float | None:
    """The peak memory that a call adds to the process, in MB. It is None except on Linux."""
    status = Path("/proc/self/status")
    try:
        status.with_name("clear_refs").write_text("5")
        before = status.read_text()
    except OSError:
        before = ""
    call()
    pairs = (("VmRSS", before), ("VmHWM", before and status.read_text()))
    found = [re.search(name + r":\s*(\d+)", text) for name, text in pairs]
    return max(int(found[1][1]) - int(found[0][1]), 0) / 1024 if found[0] and found[1] else None


class Contender:
    """One implementation, set up for a workload. ``call`` takes a step and waits for it."""

    def __init__(
        self, workload: Workload, call: Callable[[], object], read: Callable[[], object]
    ) -> None:
        self.workload, self.call, self.read = workload, call, read

    def warm_up(self) -> dict[str, Any]:
        """The times of the first call, which may compile, and of the next two; the third's memory;
        and a sample of the last parameter after it."""
        first, later = self.seconds(1), [self.seconds(1)]
        memory = _peak_mb(lambda: later.append(self.seconds(1)))
        param = np.asarray(self.read())
        if self.workload.rows:
            param = param[self.workload.row_sets()[0]]
        facts = {"first_call_s": first, "warm_up_s": sum(later), "temporary_mb": memory}
        return dict(facts, seconds=min(later), result=sample(param).astype(np.float64))

    def seconds(self, calls: int) -> float:
        """The mean time of a call, over ``calls`` in a row."""
        call = self.call
        gc.disable()
        try:
            start = time.perf_counter()
            for _ in range(calls):
                call()
            return (time.perf_counter() - start) / calls
        finally:
            gc.enable()


def of_optimizer(
    workload: Workload, adapter: Adapter, call: Callable[[], object] | None = None
) -> Contender:
    """``call`` is for a mode that wraps the adapter's bare step."""

    def read() -> object:
        weight = adapter.weights()[-1]
        if weight.dtype == TAGGED_BFLOAT16:
            return weight.view(importlib.import_module("ml_dtypes").bfloat16)
        return weight

    return Contender(workload, call or adapter.bare_step(workload.gradients()), read)


class OfACase(Contender):
    """Steps of an op's main case. A schedule may end, or slow down as it goes, so the case starts
    again whenever its steps are used up. That is not timed."""

    def __init__(self, workload: Workload, build: Callable[[Case], Stepper]) -> None:
        self._case, self._build = Case(**workload.args), build
        self._start()
        super().__init__(workload, self.call, self._result)

    def _start(self) -> None:
        self._stepper = self._build(self._case)
        self._left = sys.maxsize if self._stepper.is_endless else self._case.steps
        self.call = self._stepper.bare_step(self._case.feed(1))

    def _result(self) -> Any:
        state = self._stepper.state()
        names = ["lr"] if "lr" in state else sorted(state)
        return np.concatenate([np.asarray(state[name], float) for name in names], axis=None)

    def seconds(self, calls: int) -> float:
        calls, total, done = min(calls, _MOST_STEPS), 0.0, 0
        while done < calls:
            if not self._left:
                self._start()
            count = min(calls - done, self._left)
            total += count * super().seconds(count)
            done, self._left = done + count, self._left - count
        return total / calls


def of_a_function(workload: Workload, call: Callable[[], Any]) -> Contender:
    """For control flow, whose result may be nested."""
    return Contender(workload, call, lambda: np.concatenate(leaves_of(call()), axis=None))


def leaves_of(result: Any) -> list[Any]:
    if isinstance(result, (list, tuple)):
        return [leaf for item in result for leaf in leaves_of(item)]
    return [np.asarray(result)]


def sample(array: Any) -> Any:
    """Elements from all over an array, its first and last among them."""
    return array.reshape(-1)[np.linspace(0, array.size - 1, 1000).astype(np.int64)]
