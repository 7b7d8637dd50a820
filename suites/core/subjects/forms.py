"""Other ways for `impl` to run a case, against the same trace. ``args["$impl"]`` names one."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from functools import partial
from itertools import cycle
from typing import Any, NoReturn
from unittest.mock import patch

import numpy as np

from impl.engine import Batch, backends
from reference.case import Case, Stepper
from suites.catalogue.record import Arrays

#: Enough elements for a step to be shared between threads, in several chunks with a tail.
_TILED_ELEMENTS = 450_000

Build = Callable[[Case], Any]


class _Around(Stepper):
    def __init__(self, build: Build, case: Case) -> None:
        super().__init__(case)
        self.inner = build(case)

    def step(self, feed: Arrays) -> None:
        self.inner.step(feed)

    def state(self) -> dict[str, Any]:
        return dict(self.inner.state())

    def load(self, state: Arrays, step: int) -> None:
        self.inner.load(state, step)


class _Restored(_Around):
    """Before each step, a new optimizer or session takes over from the saved state."""

    def step(self, feed: Arrays) -> None:
        self.inner.restore()
        self.inner.step(feed)


class _LaidOut(np.ndarray[Any, Any]):
    """An array whose copy, which a stepper makes of its start, has a layout of its own."""

    layout: Callable[[Any], Any]

    def copy(self, order: Any = "C") -> Any:
        return self.layout(np.asarray(self))


def _transposed(array: Any) -> Any:
    return np.array(array, order="F")


def _with_gaps(array: Any) -> Any:
    wide = np.zeros((*array.shape, 2), array.dtype)
    wide[..., 1] = array
    return wide[..., 1]


def _backwards(array: Any) -> Any:
    return np.flip(np.flip(array).copy()) if array.ndim else array.copy()


class _Strided(_Around):
    """The weights and the gradients are views that are not laid out in C's order."""

    def __init__(self, weights: Any, gradients: Any, build: Build, case: Case) -> None:
        start: dict[str, Any] = {name: array.view(_LaidOut) for name, array in case.start.items()}
        for array in start.values():
            array.layout = weights
        super().__init__(build, replace(case, start=start))
        self.gradients = gradients

    def step(self, feed: Arrays) -> None:
        grads = {name: self.gradients(x) for name, x in feed.items() if name.startswith("grad")}
        self.inner.step(feed | grads)


#: Views of all of an array's elements. Each is its own inverse.
_TURNED: list[Callable[[Any], Any]] = [np.flip, np.transpose, lambda x: x[...], lambda x: x[::-1]]
_RESHAPED: list[Callable[[Any], Any]] = [
    np.ravel,
    np.transpose,
    lambda x: x.reshape(len(x), 1, -1),
    lambda x: x[:, None],
]


def _turned(array: Any) -> Any:
    return _backwards(array.T).T


class _Viewed(_Strided):
    """Each step is given another view of the weights."""

    def __init__(self, weights: Any, views: list[Any], build: Build, case: Case) -> None:
        super().__init__(weights, np.array, build, case)
        self.views = cycle(views)

    def step(self, feed: Arrays) -> None:
        view = next(self.views)
        grads = {name: view(x) for name, x in feed.items() if name.startswith("grad")}
        self.inner.step_through(view, feed | grads)


class _Tiled(_Around):
    """Each row of a weight is repeated along its last axis, until it is large."""

    def __init__(self, build: Build, case: Case) -> None:
        self.times = _TILED_ELEMENTS // sum(array.size for array in case.start.values())
        super().__init__(build, replace(case, start=self._tiled(case.start)))

    def _tiled(self, arrays: Arrays) -> Arrays:
        return {
            name: np.tile(x, self.times) if x.ndim and x.dtype.kind != "i" and name != "lr" else x
            for name, x in arrays.items()
        }

    def step(self, feed: Arrays) -> None:
        self.inner.step(self._tiled(feed))

    def state(self) -> dict[str, Any]:
        return {name: self._folded(np.asarray(x)) for name, x in self.inner.state().items()}

    def _folded(self, array: Any) -> Any:
        """The first copy, and NaN where any other is not the same."""
        if not array.ndim:
            return array
        copies = array.reshape(*array.shape[:-1], self.times, -1)
        first = copies[..., 0, :]
        return np.where((copies == first[..., None, :]).all(axis=-2), first, np.nan).astype(
            array.dtype
        )

    def load(self, state: Arrays, step: int) -> None:
        self.inner.load(self._tiled(state), step)


def forbidding(*fallbacks: str) -> AbstractContextManager[Any]:
    """On the default backend, it is an error to call one of these functions of `impl`.

    A fast path that always fell back to a slower one would otherwise pass with no check at all.
    """
    stack = ExitStack()
    if backends._chosen.get() is None:
        for name in fallbacks:
            stack.enter_context(patch(f"impl.{name}", partial(_fail, name)))
    return stack


def _fail(fallback: str, /, *args: object, **kwargs: object) -> NoReturn:
    raise AssertionError(f"the step fell back to {fallback}")


_IN_NUMPY = ("engine.vectorised._Piece",)
#: What plain arrays never need.
SLOW_PATHS = (
    *_IN_NUMPY,
    "engine.compiled.backend._plan_checked",
    "optax.base._sums",
    "optax.contrib.averaging.apply_updates",
    "optax.fusing._plainly",
    "rules.modifiers._sum_of_squares",
)


class _Without(_Around):
    def __init__(self, fallbacks: Sequence[str], build: Build, case: Case) -> None:
        super().__init__(build, case)
        self.fallbacks = fallbacks

    def step(self, feed: Arrays) -> None:
        with forbidding(*self.fallbacks):
            self.inner.step(feed)


class _Replayed(_Around):
    """On the default backend, a free run must take most of its steps as recorded ones."""

    def __init__(self, build: Build, case: Case) -> None:
        super().__init__(build, case)
        self.is_free, self.plain_steps = backends._chosen.get() is None, 0

    def step(self, feed: Arrays) -> None:
        def counted(batches: Sequence[Batch]) -> Callable[[], None]:
            self.plain_steps += 1
            return backends.plan(batches)

        with patch("impl.engine.plan", counted):
            self.inner.step(feed)
        if self.is_free and self.plain_steps > self.case.steps / 2:
            raise AssertionError("the step fell back to the plain way")

    def load(self, state: Arrays, step: int) -> None:
        self.is_free = False
        super().load(state, step)


class _Repeated(_Around):
    """A step's writes are made again, as they are after a Ctrl-C among them."""

    def step(self, feed: Arrays) -> None:
        backend = backends._chosen.get() or backends.backend_named("numba")

        def plan(batches: Any) -> Callable[[], None]:
            run = backend(batches)
            run()
            return run

        with backends.use_backend(plan):
            self.inner.step(feed)


class _Curve(_Around):
    """The rate is that of ``curve``, asked at step 0 and again from the step before."""

    def __init__(self, build: Build, case: Case) -> None:
        super().__init__(build, case)
        self.rates = self.inner.scheduler.curve(np.arange(case.steps + 1))
        self.at = 0

    def step(self, feed: Arrays) -> None:
        self.at += 1
        if self.at % 7 == 0:
            # The past and the future, from a scheduler that is under way.
            self.rates = self.inner.scheduler.curve(np.arange(self.case.steps + 1))
        self.inner.step(feed)

    def state(self) -> dict[str, Any]:
        return super().state() | {"lr": self.rates[self.at]}

    def load(self, state: Arrays, step: int) -> None:
        super().load(state, step)
        self.at = step


FORMS: dict[str, Callable[[Build, Case], Stepper]] = {
    "restored": _Restored,
    "transposed": lambda build, case: _Strided(_transposed, _transposed, build, case),
    "a transposed gradient": lambda build, case: _Strided(np.array, _transposed, build, case),
    "with gaps": lambda build, case: _Strided(_with_gaps, _backwards, build, case),
    "a gradient with gaps": lambda build, case: _Strided(np.array, _with_gaps, build, case),
    "other views": lambda build, case: _Viewed(_turned, _TURNED, build, case),
    "other shapes": lambda build, case: _Viewed(np.array, _RESHAPED, build, case),
    "tiled": _Tiled,
    "as machine code": lambda build, case: _Without(_IN_NUMPY, build, case),
    "on the fast path": lambda build, case: _Without(SLOW_PATHS, build, case),
    "with gaps, as machine code": lambda build, case: _Without(
        _IN_NUMPY, lambda inner: _Strided(_with_gaps, _backwards, build, inner), case
    ),
    "replayed": _Replayed,
    "written twice": _Repeated,
    "curve": _Curve,
}
