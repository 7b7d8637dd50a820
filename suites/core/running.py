"""Takes an optimizer through a log's inputs."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from impl.operands import Array
from reference.optimizers.protocol import Ability, Adapter, Gradient, Setup
from suites.core.log import Log
from suites.core.precision import Precision
from suites.core.spec import Settings, Spec
from suites.errors import UsageError


class KernelError(UsageError):
    """A kernel has ended a run with an error, and can start another."""

    def __init__(self, message: str, is_refusal: bool, may_be_refusal: bool = False) -> None:
        super().__init__(message)
        #: Whether it has declined what it was asked, and not failed at it.
        self.is_refusal = is_refusal
        #: Whether the error is of a kind by which a library declines an input.
        self.may_be_refusal = may_be_refusal


class Kernel(Protocol):
    """A user's optimizer or scheduler that can be run."""

    @property
    def takes(self) -> Collection[str]:
        """The names of the settings that it can be given."""

    @property
    def cannot(self) -> frozenset[Ability]: ...

    @property
    def dialect(self) -> str:
        """If it is known to be of one. Of several ops that explain it, that dialect's is named."""

    @property
    def most_elements(self) -> int | None:
        """The most that it takes in a run: None for no limit, and 0 if it has not said."""

    @property
    def precision(self) -> Precision:
        """Of what it has given since the last start."""

    def defaults(self) -> Settings | None:
        """Its own, under the op's names. None if it cannot say."""

    def start(self, setup: Setup) -> Adapter:
        """A new run. A scheduler's one weight is its rate, and its gradients are empty."""


def split(flat: Array, shapes: Sequence[tuple[int, ...]]) -> list[Array]:
    """Views of its parts."""
    parts, start = [], 0
    for shape in shapes:
        end = start + math.prod(shape)
        parts.append(flat[start:end].reshape(shape))
        start = end
    return parts


def joined(tensors: Sequence[Array]) -> Array:
    return np.concatenate([np.asarray(tensor).astype(float) for tensor in tensors], axis=None)


class Run:
    """One optimizer on a log's course. It is for the caller to resume it, or not."""

    def __init__(
        self,
        start: Callable[[Setup], Adapter],
        spec: Spec,
        log: Log,
        settings: Settings,
        weights: Sequence[Array],
    ) -> None:
        self._start, self._spec, self._log = start, spec, log
        self._shapes = [weight.shape for weight in weights]
        if spec.record.takes.metric:
            # Its metric comes in the place of a gradient.
            self._shapes[0] = (max(weights[0].size, 1),)
        self._setup = Setup(weights, settings, log.course.groups)
        self.adapter = start(self._setup)

    def restart(self, weights: Sequence[Array] | None = None) -> None:
        """Go on with a new optimizer, on these weights or on the same arrays."""
        self.adapter = self._start(replace(self._setup, weights=weights or self._setup.weights))

    def step(self, t: int, flat: Array) -> None:
        """Take step ``t``, from 0, with these values as its gradients."""
        log = self._log
        if log.rates is not None:
            self.adapter.set(str(self._spec.rate), float(log.rates[t]))
        for name, value in log.course.changes.get(t, {}).items():
            self.adapter.set(name, value)
        parts = split(flat, self._shapes)
        self.adapter.step([self._gradient(t, i, values) for i, values in enumerate(parts)])

    def _gradient(self, t: int, tensor: int, values: Array) -> Gradient | None:
        course = self._log.course
        if (t, tensor) in course.absent:
            return None
        if course.rows:
            return Gradient(values, np.array(course.rows[t]))
        if self._log.transposed:
            values = np.asfortranarray(values)
        return self._spec.gradient(values)


def _started(kernel: Kernel, spec: Spec, log: Log, own: Settings) -> Run:
    settings = {name: x for name, x in (log.settings | own).items() if name in kernel.takes}
    return Run(kernel.start, spec, log, settings, _tensors(spec, log, log.params[0]))


def _tensors(spec: Spec, log: Log, flat: Array) -> list[Array]:
    if spec.schedules:
        return [np.zeros(0) for _ in range(len(log.course.groups) or 1)]
    tensors = split(flat.copy(), log.shapes)
    return [*map(np.asfortranarray, tensors)] if log.course.transposed_weights else tensors


def run(kernel: Kernel, spec: Spec, log: Log, own: Settings | None = None) -> Log:
    """A probe, with the kernel's results in it. The kernel alone is given the settings ``own``."""
    theirs = _started(kernel, spec, log, own or {})
    params = [joined(theirs.adapter.weights()) if spec.schedules else log.params[0]]
    for t, g in enumerate(log.grads):
        if t in log.course.resumes:
            saved = theirs.adapter.save()
            theirs.restart(_tensors(spec, log, params[-1]))
            theirs.adapter.load(saved)
        theirs.step(t, g.copy())
        params.append(joined(theirs.adapter.weights()))
    return replace(log, params=np.array(params), printed={"param": kernel.precision})


def gradients_left(kernel: Kernel, spec: Spec, log: Log) -> Array:
    """By step, the gradients as the kernel has left them."""
    theirs, left = _started(kernel, spec, log, {}), []
    for t, g in enumerate(log.grads):
        theirs.step(t, g.copy())
        left.append(joined(theirs.adapter.gradients()))
    return np.array(left)
