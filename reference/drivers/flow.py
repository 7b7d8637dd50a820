"""Control flow. Each step is one call on new inputs, and the state is its result."""

from __future__ import annotations

import zlib
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Callable

import numpy as np

from reference.case import Case, Stepper
from reference.drivers import calls, programs

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from reference.case import Arrays
    from reference.drivers.protocols import Tensor


def _outlined(result: object, leaves: list[object]) -> object:
    """A result's structure, with its leaves taken out."""
    if isinstance(result, dict):
        return {key: _outlined(result[key], leaves) for key in sorted(result)}
    if isinstance(result, (list, tuple)):
        items = [_outlined(item, leaves) for item in result]
        return items if isinstance(result, list) else tuple(items)
    if result is None:
        return None
    leaves.append(result)
    return 0


class Flow(Stepper):
    """``args`` has a ``program`` for `programs.Reader`, or names a ``call`` in `calls`."""

    def __init__(self, case: Case, module: Any, **extras: object) -> None:
        """``extras`` are what `calls` finds beside the inputs."""
        super().__init__(case)
        self.module = module
        self.results: dict[str, ArrayLike] = {"structure": np.int64(0)}
        self.extras: dict[str, Any] = {
            "dialect": case.op.partition(".")[0],
            "fast": lambda function: function,
            "combine_mode": "pointwise" if case.args.get("pointwise") else "generic",
            "raw": getattr(module, "raw_ops", None),
            **extras,
        }

    def function(self) -> Callable[[dict[str, Any]], object]:
        """The case, as a function of the framework's tensors."""
        module, args, extras = self.module, self.case.args, self.extras
        if "program" in args:
            return lambda given: tuple(programs.Reader(module, given).result(args["program"]))
        name = self.case.op.rpartition(".")[2]
        op = getattr(extras["raw"] if "raw_ops" in self.case.op else module, name)
        call = calls.TABLES.get(self.case.op, calls.TABLES[name])[args["call"]]

        def called(given: dict[str, Tensor]) -> object:
            predicates = {"p": given["n"][0] > 1, "q": given["n"][1] > 1}
            return call(op, SimpleNamespace(**given, **predicates, **extras))

        return called

    def run(self, inputs: Arrays) -> object:
        """`function` of the inputs."""
        raise NotImplementedError

    def inputs(self, feed: Arrays) -> Arrays:
        fixed = programs.constants(self.case.dtype) if "program" in self.case.args else {}
        return {**fixed, **feed}

    def step(self, feed: Arrays) -> None:
        leaves: list[object] = []
        structure = _outlined(self.run(self.inputs(feed)), leaves)
        self.results = {f"result/{i}": np.asarray(leaf) for i, leaf in enumerate(leaves)}
        self.results["structure"] = np.int64(zlib.crc32(repr(structure).encode()))

    def state(self) -> dict[str, ArrayLike]:
        return self.results

    def load(self, state: Arrays, step: int) -> None:
        self.results = dict(state)


def _kinks(tf: Any, w: Tensor, v: Tensor) -> object:
    """``w`` has elements at each kink: 0, ±1 and 6."""
    parts = [
        tf.maximum(w, v),
        tf.minimum(v, w) * 2.0,
        tf.nn.relu(w) * 4.0,
        tf.nn.relu6(w) * 8.0,
        tf.abs(w) * 16.0,
        tf.clip_by_value(w, -1.0, 1.0) * 32.0,
        tf.where(w > 0.0, w, v) * 64.0,
        tf.reduce_max(tf.minimum(w, 1.0)) * 128.0 + tf.reduce_min(w * w, axis=1, keepdims=True),
    ]
    return sum(parts[1:], parts[0])


def _smooth(tf: Any, w: Tensor, v: Tensor) -> object:
    hidden = tf.tanh(tf.matmul(w, v, transpose_a=True) / 8.0)
    logits = tf.sigmoid(hidden @ tf.reshape(tf.square(w), [-1, 1])) - tf.exp(-v)
    odds = tf.nn.softmax(logits, axis=0) * tf.nn.log_softmax(logits) + tf.sqrt(tf.exp(w))
    rest = tf.pow(tf.square(v) + 1.0, w / 4.0) + tf.stop_gradient(w) * tf.log(v * v + 2.0)
    return tf.reduce_mean(odds, axis=0) + tf.reduce_sum(rest) + tf.reduce_mean(w[0][1:] ** 3.0)


#: Losses of two variables, ``w`` and ``v``.
LOSSES: dict[str, Callable[[Any, Tensor, Tensor], object]] = {
    "kinks": _kinks,
    "smooth": _smooth,
    "one unused": lambda tf, w, v: w * w,
    "one only compared": lambda tf, w, v: tf.where(v > 0.0, w, w * w),
    "the other branch's NaN": lambda tf, w, v: tf.cond(
        w[0][0] <= 0.0, lambda: w[0][0], lambda: tf.sqrt(w[0][0]) * v[0][0]
    ),
    "the other side's NaN": lambda tf, w, v: tf.where(w <= 0.0, w + v, tf.sqrt(w) + tf.log(w)),
}


def loss_of(case: Case, tf: Any, variables: Any, given: dict[str, Any]) -> Any:
    """One of `LOSSES`, or the x of a program in which ``w`` scales each step and ``v`` is the
    start."""
    w, v = variables
    if "program" not in case.args:
        return LOSSES[case.args["loss"]](tf, w, v)
    given = dict(given, w=w * 1.0, x=v * 1.0)
    return programs.Reader(tf, given).result(case.args["program"])[0]
