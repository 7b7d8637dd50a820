"""Gradients that take a step to the ends of float32's range.

Equal formulas differ there by the order of their operations. That matters to an optimizer that sums
over a tensor, where one NaN spoils every element, and to Adadelta, which squares its update.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from impl.records import algorithms
from reference.case import Case
from suites.catalogue.inputs import SHORT, Array
from suites.catalogue.record import Config, Op, Random


def _dead_units(grads: Array) -> None:
    """The first element along each axis has no gradient, as behind a ReLU that never fires."""
    # Tiny gradients beside them would give subnormal numbers, which TensorFlow flushes.
    grads += np.sign(grads)
    for axis in range(1, grads.ndim):
        grads.swapaxes(1, axis)[:, 0] = 0


def _overflowing(grads: Array) -> None:
    """The last element, because Paddle's vectorised square root of Inf is NaN."""
    grads[1:2].flat[-1] = 1e25


_EXTREMES = {"dead units": _dead_units, "a gradient whose square overflows": _overflowing}


def _config(defaults: Config, name: str, change: Callable[[Array], None]) -> Config:
    def build(dtype: str, random: Random) -> Case:
        case = defaults.build(dtype, random)
        feeds = {key: x[:SHORT].copy() for key, x in case.feeds.items()}
        for key, feed in feeds.items():
            if key.startswith("grad/"):
                change(feed)
        return replace(case, steps=SHORT, feeds=feeds)

    return replace(defaults, name=name, build=build, dtypes=["float32"])


def with_extremes(op: Op) -> Op:
    if op.kind != "optimizer":
        return op
    if op.record.algorithm.elementwise and op.record.algorithm is not algorithms.ADADELTA:
        return op
    defaults = [config for config in op.configs if config.name == "defaults"]
    more = [_config(x, name, change) for x in defaults for name, change in _EXTREMES.items()]
    return replace(op, configs=[*op.configs, *more])
