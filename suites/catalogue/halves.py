"""An optimizer's main case again, in float16 and bfloat16.

The frameworks round each hyperparameter and each intermediate result to the dtype, where `impl`
computes in float32 and rounds once. So these cases are short, their hyperparameters are exact in
both dtypes, and their gradients neither cancel nor underflow when squared.
"""

from dataclasses import replace
from typing import Any

import ml_dtypes  # noqa: F401  (It gives NumPy the name "bfloat16".)
import numpy as np

from reference.case import Case
from suites.catalogue.record import Config, Op, Random

_STEPS = 3


def _coarse(value: Any) -> Any:
    """With each float cut down to three significant bits."""
    if isinstance(value, dict):
        return {key: _coarse(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return tuple(map(_coarse, value))
    if isinstance(value, float):
        return float(_coarse(np.array(value)))
    if not (isinstance(value, np.ndarray) and value.dtype.kind == "f"):
        return value
    fraction, exponent = np.frexp(value)
    return np.asarray(np.ldexp(np.trunc(fraction * 8) / 8, exponent), value.dtype)


def _halved(main: Config, dtype: str, random: Random) -> Case:
    case = main.build("float32", random)
    start = {name: _coarse(x).astype(dtype) for name, x in case.start.items()}
    feeds = {name: _coarse(x[:_STEPS]) for name, x in case.feeds.items()}
    for name, x in feeds.items():
        if name.startswith(("grad", "delta")):
            signs = np.resize([1, -1], x.shape[-1:] if x.ndim > 1 else ())
            feeds[name] = (random.uniform(0.25, 1, x.shape) * signs).astype(dtype)
        elif case.driver == "tf.raw_op" and x.dtype.kind == "f":
            feeds[name] = x.astype(dtype)
    args = {
        name: x.astype(dtype) if isinstance(x, np.ndarray) else x
        for name, x in _coarse(case.args).items()
    }
    return replace(case, dtype=dtype, steps=_STEPS, args=args, start=start, feeds=feeds)


def with_halves(op: Op) -> Op:
    if op.kind != "optimizer" or not op.halves:
        return op
    main = op.configs[0]
    half = replace(
        main,
        name="half precision",
        build=lambda dtype, random: _halved(main, dtype, random),
        dtypes=op.halves,
    )
    return replace(op, configs=[*op.configs, half])
