"""Training as onert does: against onert, and the same training in Keras and torch."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from reference.case import Case
from reference.trace import Trace
from suites.catalogue import models, onert_inputs
from suites.catalogue.forms import in_form
from suites.catalogue.models import RELU6, VALID, Network, around
from suites.catalogue.onert_cases import IN_KERAS, OP, config
from suites.catalogue.record import (
    Arrays,
    Config,
    Known,
    Op,
    Random,
    departure,
)

_LAST_TWO: dict[str, Any] = {"num_of_trainable_ops": 2}
_SUMMED = {"opt": "sgd", "reduction_type": "sum", "evaluate": True}

_NO_SOFTMAX = Known(
    "value",
    "With no backward pass, as in an evaluation or with no trainable operator, onert takes the "
    "cross-entropy of logits without their softmax, against its documentation. impl applies it.",
    IN_KERAS,
)
_SECOND_SOFTMAX = Known(
    "value",
    "After Softmax and then Reshape, Mean or average pooling, onert's cross-entropy applies a "
    "second softmax, against its documentation. impl does not.",
    IN_KERAS,
)
_TWO_AXES_ONLY = Known(
    "value",
    "onert's cross-entropy reads an output of more than two axes as if it had only the first two, "
    "and leaves the other values out: for logits of shape (batch, 1, 1, classes) its loss is 0. "
    "impl takes every position.",
    IN_KERAS,
)
_NO_ADAM_OPTIONS = Known(
    "value",
    "onert ignores Adam's betas and epsilon. impl honours them.",
    IN_KERAS,
)
_ONE_BUFFER = Known(
    "value",
    "Where a model's file holds equal constants once, onert trains them apart, but exports them "
    "into the one buffer, so all come out as one of them. impl gives each a buffer.",
    IN_KERAS,
)
_NO_SHORT_BATCH = departure(
    "onert refuses a batch of fewer samples than batch_size. impl trains on it.",
    IN_KERAS,
)


def _magnitudes(case: Case, trace: Trace) -> Arrays:
    """A gradient sums terms from the whole layer, so a weight's error is relative to its
    tensor's largest weight."""
    return {name: np.abs(values).max() for name, values in trace.values.items()}


def _softmax_then_reshape(random: Random) -> Network:
    net = models.mlp(random)
    net.softmax()
    net.reshape(3)
    return net


def _softmax_then_mean(random: Random) -> Network:
    net = models.per_pixel(random)
    net.softmax()
    net.add("MEAN", np.array([1, 2], np.int32), shape=[3], KeepDims=False)
    return net


def _softmax_then_pooling(random: Random) -> Network:
    net = models.per_pixel(random)
    net.softmax()
    net.pool("AVERAGE", (3, 4), padding=VALID)
    net.reshape(3)
    return net


def _pooled_ties(random: Random) -> Network:
    """The kernel starts at 0, so at the first step all of a window's values are equal."""
    net: Network = around(lambda net: net.pool("MAX", (2, 3), stride=(2, 3), padding=VALID))(random)
    net.constants["conv_2d_0/0"] *= 0
    return net


def _grid() -> Iterator[Config]:
    losses = {"cross-entropy": "categorical_crossentropy", "MSE": "mean_squared_error"}
    reductions = {"mean": "sum_over_batch_size", "sum": "sum"}
    networks = {"CNN": models.cnn, "MLP": models.mlp}
    for net, opt, loss, reduction, count in product(
        networks, ("adam", "sgd"), losses, reductions, (-1, 0, 1, 2, "all")
    ):
        name = f"{net}, {opt}, {loss}, {reduction}, {count} trainable"
        info: dict[str, Any] = dict(
            opt=opt,
            loss=losses[loss],
            reduction_type=reductions[reduction],
            num_of_trainable_ops=count,
        )
        frozen = (net, loss, count) == ("MLP", "cross-entropy", 0)
        yield config(name, networks[net], known=_NO_SOFTMAX if frozen else None, **info)
        if count in (-1, 2):
            yield from (config(name, networks[net], on, **info) for on in ("keras", "torch"))


_OPERATORS: dict[str, Any] = {
    "a residual block": models.residual,
    "average pooling": around(
        lambda net: net.pool("AVERAGE", (3, 2), stride=(1, 2), padding=VALID)
    ),
    "average pooling, padded": around(lambda net: net.pool("AVERAGE", (2, 3), stride=(2, 1))),
    "max pooling, padded": around(lambda net: net.pool("MAX", (3, 2), stride=(2, 1), **RELU6)),
    "max pooling, overlapping": around(lambda net: net.pool("MAX", (2, 3), padding=VALID)),
    "max pooling, of ties": _pooled_ties,
    "a convolution, strided": around(lambda net: net.conv(2, (3, 2), stride=(1, 3))),
    "depthwise, strided": around(lambda net: net.depthwise((3, 2), stride=(2, 2))),
    "depthwise, multiplied": around(lambda net: net.depthwise((3, 3), 2, padding=VALID)),
    "a dilated convolution": around(lambda net: net.conv(1, (2, 3), dilation=(3, 2))),
    "a mean that keeps its axes": around(
        lambda net: net.add("MEAN", np.array([1, 2], np.int32), shape=[1, 1, 2], KeepDims=True)
    ),
    **{
        f"a mean over axis {axis}": around(
            lambda net, axis=axis: net.add(
                "MEAN", np.array([axis], np.int32), shape=[5, 6], KeepDims=False
            )
        )
        for axis in (3, -1)
    },
    "a softmax inside": around(lambda net: (net.reshape(60), net.dense(4), net.softmax())),
    "a softmax with a beta": around(lambda net: (net.reshape(60), net.dense(4), net.softmax(0.5))),
    "a softmax with a beta of 2": around(
        lambda net: (net.reshape(60), net.dense(4), net.softmax(2.0))
    ),
    "a softmax over an image": around(lambda net: net.softmax()),
}
_NO_BETA = Known("value", "onert leaves a softmax's beta out of its gradient.", IN_KERAS)
_OPERATOR_FAULTS = {
    "a dilated convolution": departure(
        "onert cannot train a dilated convolution. impl can.", IN_KERAS
    ),
    "a mean over axis -1": Known(
        "value",
        "onert's gradient of a mean changes when the same axis is counted from the end, and is "
        "then another in each run.",
        IN_KERAS,
        repeatable=False,
    ),
    "a softmax with a beta": _NO_BETA,
    "a softmax with a beta of 2": _NO_BETA,
    "a softmax over an image": Known(
        "value",
        "onert's gradient of a softmax with more than two axes is not that of its forward pass, "
        "which is over the last axis.",
        IN_KERAS,
    ),
}


def _configs() -> Iterator[Config]:
    yield from _grid()
    for name, model in _OPERATORS.items():
        yield config(name, model, known=_OPERATOR_FAULTS.get(name), opt="sgd")
    # onert crashes on this one.
    yield config("a constant factor", around(lambda net: net.add("MUL", net.noise(2))), "keras")
    for name, model, known, changes in (
        ("CNN, evaluated between steps", models.cnn, None, {"evaluate": True}),
        ("MLP, evaluated between steps", models.mlp, _NO_SOFTMAX, {"evaluate": True}),
        ("Softmax, then Reshape", _softmax_then_reshape, _SECOND_SOFTMAX, {}),
        ("Softmax, then Mean", _softmax_then_mean, _SECOND_SOFTMAX, {"opt": "sgd"}),
        ("Softmax, then pooling", _softmax_then_pooling, _SECOND_SOFTMAX, {"opt": "sgd"}),
        ("a class for each pixel", models.per_pixel, _TWO_AXES_ONLY, {"opt": "sgd"}),
        ("a class for each pixel, summed", models.per_pixel, _TWO_AXES_ONLY, _SUMMED),
        ("Adam's options", models.mlp, _NO_ADAM_OPTIONS, {"adam_opt": (0.5, 0.75, 1e-3)}),
        ("short batches", models.mlp, _NO_SHORT_BATCH, {"short": True}),
    ):
        yield config(name, model, known=known, **changes)
    yield config("a class for each pixel", models.per_pixel, "torch", opt="sgd")
    for saved in (
        config("the model's own settings", models.mlp, metadata=[0, 1, 2, 3]),
        config("equal biases", models.equal_biases, known=_ONE_BUFFER, steps=3, opt="sgd"),
        config("a checkpoint", models.residual, steps=3, checkpoint=True),
        config("a checkpoint of SGD", models.cnn, steps=2, checkpoint=True, opt="sgd"),
        config("a checkpoint, partly frozen", models.mlp, steps=2, checkpoint=True, **_LAST_TWO),
        config("a checkpoint of a deep model", models.deep, steps=2, checkpoint=True, opt="sgd"),
    ):
        yield from (saved, in_form(saved, "restored"), in_form(saved, "fit on class numbers"))
    yield from onert_inputs.configs()
    by_name = config("two trainable", models.mlp, steps=3, opt="sgd", **_LAST_TWO)
    yield in_form(by_name, "by changes and trainable_ops")
    own: dict[str, Any] = dict(opt="sgd", loss="mean_squared_error", reduction_type="sum")
    yield config("its own settings, a layer left out", models.mlp, metadata=[0, 3], **own)
    for count in (-2, 5):
        yield config(
            f"{count} trainable",
            models.mlp,
            refused="num_of_trainable_ops",
            num_of_trainable_ops=count,
        )


OPS = [
    Op(
        OP,
        "training",
        "Model training",
        "onert",
        list(_configs()),
        ["float32"],
        magnitudes=_magnitudes,
    )
]
