"""Programs as Python source. Both sides run the same text, and only its imports differ.

Beside the framework's names it has ``np``, ``OrderedDict``, and ``fast``, which marks a function
that `impl` is given jitted. A program of optimizers has ``parameter(values, name, dtype)``, and for
torch's and Paddle's, ``step(optimizer, *gradients)``. It leaves what is compared in ``result``.

``fails(function, *arguments)`` says whether a call raises, so that one program can try many, and
``outcome`` gives the call's result or else "raises".

Some calls have another form in `impl`, and so each side has its own:

- ``shared(array)`` is a parameter of torch's in that array's own memory, and ``floats(w)`` is a
  parameter's values in float64.
- ``descend(optimizer, function)`` is a step of L-BFGS on one parameter. The function takes its
  values, and gives the loss and the gradient.
- ``stepped(scheduler, epochs, after)`` is the learning rates at a range of epochs that starts at
  the present one. `impl` takes ``after`` steps, and then asks for its ``curve``.
- ``jumped(scheduler, epochs)`` is the learning rates of ``step(epoch)``, or `impl`'s ``curve``.

Inside ``with tensorflow_1():``, TensorFlow builds a graph, and `impl` stays in its default mode.
``with eager_disabled():`` is the same for TensorFlow, which cannot enable eager execution again.
Inside ``with only_compiled():``, it is an error if `impl` runs a loop in Python, or if a step of
its Numba backend leaves the fast path. After ``require_replay(optimizer)``, it is an error if that
backend has not recorded the optimizer's step and replayed it.

After ``no_graph_passes()``, the framework runs a graph without rewriting it: TensorFlow without
Grappler, and Paddle without its in-place pass.
"""

from __future__ import annotations

from collections import OrderedDict
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any, Callable

import numpy as np

from reference.case import Case, Stepper

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

    from reference.case import Arrays
    from reference.drivers.protocols import Scheduler


def _leaves(value: Any, path: str) -> dict[str, ArrayLike]:
    """A result's leaves, by path. Lists equal tuples, and a dict's type does not matter."""
    if isinstance(value, dict):
        items = list(value.items())
    elif hasattr(value, "dense_shape"):
        dense = np.zeros(tuple(np.asarray(value.dense_shape)), np.asarray(value.values).dtype)
        np.add.at(dense, np.asarray(value.indices), np.asarray(value.values))
        return {path: dense}
    elif isinstance(value, (list, tuple)):
        items = list(enumerate(value))
    elif value is None or isinstance(value, str):
        return {f"{path} is {value}": np.True_}
    else:
        return {path: np.array(value)}
    return {k: x for key, item in items for k, x in _leaves(item, f"{path}/{key}").items()}


def _fails(function: Callable[..., object], *args: object) -> bool:
    try:
        function(*args)
    except Exception:
        return True
    return False


def _outcome(function: Callable[..., object], *args: object) -> object:
    try:
        return function(*args)
    except Exception:
        return "raises"


def _rates(scheduler: Any) -> object:
    """Paddle's scheduler is called for its rate, and torch's is asked."""
    return scheduler() if callable(scheduler) else scheduler.get_last_lr()


def _stepped(scheduler: Scheduler, epochs: range, after: int = 0) -> NDArray[np.float64]:
    rates = [_rates(scheduler)]
    for _ in epochs[1:]:
        scheduler.step()
        rates.append(_rates(scheduler))
    return np.array(rates, float)


def _jumped(scheduler: Scheduler, epochs: list[float]) -> NDArray[np.float64]:
    rates = []
    for epoch in epochs:
        scheduler.step(epoch)
        rates.append(_rates(scheduler))
    return np.array(rates, float)


class Source(Stepper):
    """Its one step runs ``args["source"]``."""

    mode = "as written"

    def __init__(self, case: Case, **names: object) -> None:
        super().__init__(case)
        self.names: dict[str, object] = {
            "np": np,
            "OrderedDict": OrderedDict,
            "fast": lambda function: function,
            "fails": _fails,
            "outcome": _outcome,
            "stepped": _stepped,
            "jumped": _jumped,
            "only_compiled": nullcontext,
            "require_replay": lambda optimizer: None,
            **names,
            "no_graph_passes": self.no_graph_passes,
        }
        self.results: dict[str, ArrayLike] = {"ran": np.False_}

    def no_graph_passes(self) -> None:
        """For the rest of this program. A side that has none has nothing to do."""

    def run(self) -> object:
        names = dict(self.names)
        exec(self.case.args["source"], names)
        return names["result"]

    def step(self, feed: Arrays) -> None:
        self.results = {"ran": np.True_, **_leaves(self.run(), "result")}

    def state(self) -> dict[str, ArrayLike]:
        return self.results

    def load(self, state: Arrays, step: int) -> None:
        self.results = dict(state)
