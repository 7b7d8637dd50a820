"""Hyperparameters, rounded as TensorFlow's kernels round them, and therefore as Keras does."""

from array import array
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from impl.arguments import number
from impl.engine.ops import single
from impl.operands import DType
from impl.symbols import Symbol


def rounded(dtype: DType, hyper: Mapping[str, object]) -> dict[str, float]:
    """Each value rounded to the dtype that the variable is computed in, as an op's scalar input is.

    This comes before any arithmetic: in float32, 1 − 0.999 is 0.00099998713.
    """
    values = [x if type(x) is float else number(name, x) for name, x in hyper.items()]
    return dict(zip(hyper, rounded_floats(dtype, values)))  # noqa: B905


def rounded_floats(dtype: DType, values: Sequence[float]) -> Sequence[float]:
    """As `rounded`, for values that are known to be floats."""
    if dtype.itemsize == 8:
        return values
    try:
        return array("f", values)
    except TypeError:
        # Some are symbols.
        return [*map(single, values)]


def float_type(value: object) -> type[np.floating[Any]]:
    """The dtype that TensorFlow gives a value: float32, unless NumPy has given it float64."""
    kind = value.kind if type(value) is Symbol else getattr(value, "dtype", None)
    return np.float64 if kind == np.float64 else np.float32


def as_tensor(name: str, value: object) -> float:
    """A number after ``tf.convert_to_tensor``."""
    if type(value) is float:
        return array("f", (value,))[0]
    if type(value) is np.float32:
        return float(value)
    return rounded(np.dtype(float_type(value)), {name: value})[name]
