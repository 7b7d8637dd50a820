"""``tf.train``'s ``compute_gradients``, and training through ``minimize``."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from reference.case import Case
from reference.drivers.flow import LOSSES
from suites.catalogue import flow, inputs, tfjava
from suites.catalogue.record import FORM, Config, Op, Random

#: Rates that float32 holds exactly, since a schedule's are rounded to it.
_SCHEDULE = dict(warmup=8, boundaries=[20, 33], rates=[0.125, 0.03125, 0.015625])

_KINKS = np.array([[0, 1, -1], [6, 0, 1], [-1, 6, 0], [0, 0, 1]])


def _gradients(op: str) -> Op:
    def config(name: str, form: str, args: Any, dtypes: tuple[str, ...] = ()) -> Config:
        def build(dtype: str, random: Random) -> Case:
            given = {**(args(random) if callable(args) else args), "$impl": form}
            feeds = flow.feeds(random, 8, dtype)
            w, v = feeds["xs"][:, :1].copy(), feeds["xs"][:, 1:2].copy()
            if "loss" in given:
                w[:4, 0], v[1:4, 0] = _KINKS, _KINKS[[1, 0, 3]]
            return Case(op, "tf.gradients", dtype, 8, given, {}, {"w": w, "v": v, "n": feeds["n"]})

        return Config(name if form == "arrays" else name + FORM + form, build, dtypes=dtypes)

    def through(root: str) -> Any:
        return lambda random: {"program": flow.program(random, root, flow.GRAMMARS["tf"], 2)}

    def configs() -> Iterator[Config]:
        yield from (config(name, "arrays", {"loss": name}) for name in LOSSES)
        for root in flow.GRAMMARS["tf"]:
            for form in ("arrays", "graph"):
                yield config(f"through {root}", form, through(root), ("float64",))

    return Op(op, "training", "Gradients", "tensorflow", list(configs()))


def training(op: str, driver: str, name: str, args: dict[str, Any], **more: Any) -> Config:
    """The small network, under a warm-up and then steps down. Rounding grows, so in float64."""

    def build(dtype: str, random: Random) -> Case:
        start, feeds = inputs.network_data(random, 40, dtype)
        start = {name: w.astype("float32").astype(dtype) for name, w in start.items()}
        return Case(op, driver, dtype, 40, {"$schedule": _SCHEDULE, **args}, start, feeds)

    return Config(name, build, dtypes=["float64"], **more)


def _minimize(op: str, *optimizers: dict[str, Any]) -> Op:
    configs = [training(op, "tf.minimize", args["$tensorflow"][0], args) for args in optimizers]
    return Op(op, "training", "Minimize", "tensorflow", configs)


_MOMENTUM = {"$tensorflow": ["MomentumOptimizer", {"momentum": 0.75}]}
_ADAGRAD = {"$tensorflow": ["AdagradOptimizer", {"initial_accumulator_value": 0.25}]}

OPS = [
    _gradients("tf.train.Optimizer.compute_gradients"),
    _minimize(
        "tf.train.Optimizer.minimize", _MOMENTUM, _ADAGRAD, {"$tensorflow": ["AdamOptimizer", {}]}
    ),
    *tfjava.TRAINING_OPS,
]
