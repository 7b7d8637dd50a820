"""What the cases of onert's training are made of."""

from collections.abc import Callable
from typing import Any

import numpy as np

from reference.case import Case
from suites.catalogue.models import Network
from suites.catalogue.record import (
    Arrays,
    Config,
    Evidence,
    Known,
    Random,
    with_args,
)

OP = "onert.TrainSession"
INFO = dict(
    learning_rate=0.01,
    batch_size=4,
    opt="adam",
    loss="categorical_crossentropy",
    reduction_type="sum_over_batch_size",
    num_of_trainable_ops=-1,
)
#: See `reference.drivers.models`.
_ARGUMENTS = ("evaluate", "metadata", "checkpoint", "tied", "export", "file", "spoiled", "logits")

# The argument only tells its trace from onert's.
IN_KERAS = Evidence(
    "the same training in Keras", lambda case: with_args(case, witness=True), "keras"
)


def case(
    model: Callable[[Random], Network],
    random: Random,
    steps: int = 10,
    short: bool = False,
    **changes: Any,
) -> Case:
    """``changes`` are fields of the info, or those of `_ARGUMENTS`. None leaves a field out."""
    net = model(random)
    args: dict[str, Any] = {key: changes.pop(key) for key in _ARGUMENTS if key in changes}
    info: dict[str, Any] = {k: x for k, x in (INFO | changes).items() if x is not None}
    if info.get("num_of_trainable_ops") == "all":
        info["num_of_trainable_ops"] = len(net.operators)
    batch = (steps, max(info.get("batch_size", 1), 1))
    labels = (*batch, *net.shape[:-1])
    feeds: Arrays = {
        "x": random.uniform(-1, 1, (*batch, *net.shapes["x"])).astype(np.float32),
        "y": np.eye(net.shape[-1], dtype=np.float32)[random.randint(0, net.shape[-1], labels)],
    }
    if short:
        feeds["rows"] = np.resize([4, 3, 1], steps)
    args |= dict(model=net.operators, shape=net.shapes["x"], info=info)
    return Case(OP, "onert.session", "float32", steps, args, net.constants, feeds)


def config(
    name: str,
    model: Any,
    on: str = "onert",
    known: Known | None = None,
    refused: str | None = None,
    **changes: Any,
) -> Config:
    label = name if on == "onert" else f"{name}, against {on}"
    return Config(
        label, lambda _, random: case(model, random, **changes), refused, known, framework=on
    )
