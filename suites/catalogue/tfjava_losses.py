"""Losses as data, which both TensorFlow Java's op builder and `impl.tfjava`'s can build.

A string names a variable or a feed, a float is a constant of the case's dtype, an integer is an
axis, and a list of integers is a shape, some rows or a set of axes. Any other list is a call: the
method's path in snake case, and then its arguments.
"""

from typing import Any

from suites.catalogue.record import Arrays, Random

_HIDDEN = ["math.tanh", ["linalg.mat_mul", "x", "first"]]
_ERROR = ["math.sub", ["linalg.mat_mul", _HIDDEN, "second"], "y"]
#: The mean squared error of `suites.catalogue.inputs.network_data`'s network.
NETWORK = ["math.mean", ["math.square", _ERROR], [0, 1]]
#: Of the same variables, of which the second is only compared.
HALF_FROZEN = [
    "select",
    ["math.greater", ["reduce_sum", "second", [0, 1]], 0.0],
    ["reduce_sum", _HIDDEN, [0, 1]],
    ["math.mean", _HIDDEN, [0, 1]],
]


def _weighted(function: list[Any]) -> list[Any]:
    """Times ``v``, so that no sum over a softmax or a mean can cancel what comes before it."""
    return ["math.mul", function, "v"]


_POSITIVE = ["math.add", ["math.square", "w"], 0.5]

#: Of the variables ``w`` and ``v``. Each has one op whose gradient decides the result.
LOSSES: dict[str, list[Any]] = {
    **{
        path.rpartition(".")[2]: _weighted([path, "w"])
        for path in (
            *("math.tanh", "math.sigmoid", "math.exp", "math.square", "math.neg", "math.abs"),
            *("nn.relu", "nn.relu6", "nn.softmax", "nn.log_softmax"),
        )
    },
    "sqrt": _weighted(["math.sqrt", _POSITIVE]),
    "log": _weighted(["math.log", _POSITIVE]),
    "sub": ["math.square", ["math.sub", "w", "v"]],
    "div": ["math.div", "v", _POSITIVE],
    "pow": ["math.pow", _POSITIVE, "v"],
    "maximum": ["math.maximum", "w", "v"],
    "minimum": ["math.minimum", "w", "v"],
    "mean": _weighted(["math.mean", "w", [0]]),
    "reduce_sum": _weighted(["reduce_sum", "w", [0]]),
    "reduce_max": _weighted(["reduce_max", "w", [0]]),
    "reduce_min": _weighted(["reduce_min", "w", [0]]),
    "mat_mul": ["math.square", ["linalg.mat_mul", "w", ["reshape", "v", [3, 4]]]],
    "gather": _weighted(["gather", "w", [2, 0, 2, 3], 0]),
    "select": ["select", ["math.greater", "w", 0.0], ["math.square", "w"], "v"],
    "stop_gradient": _weighted(["math.mul", ["stop_gradient", "w"], "w"]),
    "clip_by_value": _weighted(["clip_by_value", "w", -1.0, 1.0]),
    "one only compared": ["select", ["math.greater", "v", 0.0], "w", ["math.square", "w"]],
}

BRANCH = [
    "if_op",
    ["math.greater", ["reduce_sum", "w", [0, 1]], 0.0],
    ["math.square", "w"],
    ["math.mul", "w", "v"],
]


def values(random: Random, dtype: str) -> Arrays:
    """``w`` and ``v`` for each step. The first has ties, and the kinks at 0, ±1 and 6."""
    w, v = random.uniform(-2, 2, (2, 4, 4, 3))
    w[0] = [[0, 1, -1], [6, 0, 1], [-1, 6, -1], [6, 0, 7]]
    v[0, 1:3] = w[0, 1:3]
    return {"w": w.astype(dtype), "v": v.astype(dtype)}
