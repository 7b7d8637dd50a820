"""Programs as Python source. Both sides run the same text, and only its imports differ.

Beside the framework's names it has ``np``, ``OrderedDict``, and ``fast``, which marks a function
that `impl` is given jitted. A program of optimizers has ``parameter(values, name)``, and for
torch's and Paddle's, ``step(optimizer, *gradients)``. It leaves what is compared in ``result``.

``fails(function, *arguments)`` says whether a call raises, so that one program can try many.

After ``no_graph_passes()``, the framework runs a graph without rewriting it: TensorFlow without
Grappler, and Paddle without its in-place pass.
"""

from __future__ import annotations

from collections import OrderedDict
from typing import TYPE_CHECKING, Any

import numpy as np

from reference.case import Case, Stepper

if TYPE_CHECKING:
    from reference.case import Arrays


def _leaves(value: Any, path: str) -> dict[str, Any]:
    """By their paths. A list is as good as a tuple, and any dict as another."""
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


def _fails(function: Any, *args: Any) -> bool:
    try:
        function(*args)
    except Exception:
        return True
    return False


class Source(Stepper):
    """Its one step runs ``args["source"]``."""

    mode = "as written"

    def __init__(self, case: Case, **names: Any) -> None:
        super().__init__(case)
        self.names = {"np": np, "OrderedDict": OrderedDict, "fast": lambda f: f, **names}
        self.names.update(no_graph_passes=self.no_graph_passes, fails=_fails)
        self.results: dict[str, Any] = {"ran": np.False_}

    def no_graph_passes(self) -> None:
        """For the rest of this program. A side that has none has nothing to do."""

    def run(self) -> Any:
        names = dict(self.names)
        exec(self.case.args["source"], names)
        return names["result"]

    def step(self, feed: Arrays) -> None:
        self.results = {"ran": np.True_, **_leaves(self.run(), "result")}

    def state(self) -> dict[str, Any]:
        return self.results

    def load(self, state: Arrays, step: int) -> None:
        self.results = dict(state)
