"""Training as onert does: against onert, and the same training in Keras and torch."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from reference.case import Case
from reference.trace import Trace
from suites.catalogue import models
from suites.catalogue.forms import in_form
from suites.catalogue.inputs import changed, cut_short
from suites.catalogue.models import RELU6, VALID, Network, around
from suites.catalogue.record import (
    Arrays,
    Config,
    Evidence,
    Known,
    Op,
    Random,
    departure,
    edited,
    with_args,
)

_OP = "onert.TrainSession"
INFO = dict(
    learning_rate=0.01,
    batch_size=4,
    opt="adam",
    loss="categorical_crossentropy",
    reduction_type="sum_over_batch_size",
    num_of_trainable_ops=-1,
)
#: See `reference.drivers.models`.
_ARGUMENTS = ("evaluate", "metadata", "checkpoint", "tied", "file", "spoiled")
_LAST_TWO: dict[str, Any] = {"num_of_trainable_ops": 2}
_SUMMED = {"opt": "sgd", "reduction_type": "sum", "evaluate": True}

# The argument only tells its trace from onert's.
_KERAS = Evidence("the same training in Keras", lambda case: with_args(case, witness=True), "keras")

_NO_SOFTMAX = Known(
    "value",
    "With no backward pass, as in an evaluation or with no trainable operator, onert takes the "
    "cross-entropy of logits without their softmax, against its documentation. impl applies it.",
    _KERAS,
)
_SECOND_SOFTMAX = Known(
    "value",
    "After Softmax and then Reshape, Mean or average pooling, onert's cross-entropy applies a "
    "second softmax, against its documentation. impl does not.",
    _KERAS,
)
_TWO_AXES_ONLY = Known(
    "value",
    "onert's cross-entropy reads an output of more than two axes as if it had only the first two, "
    "and leaves the other values out: for logits of shape (batch, 1, 1, classes) its loss is 0. "
    "impl takes every position.",
    _KERAS,
)
_NO_ADAM_OPTIONS = Known(
    "value",
    "onert ignores Adam's betas and epsilon. impl honours them.",
    _KERAS,
)
_ONE_BUFFER = Known(
    "value",
    "Where a model's file holds equal constants once, onert trains them apart, but exports them "
    "into the one buffer, so all come out as one of them. impl gives each a buffer.",
    _KERAS,
)
_ANY_OPERATOR = departure(
    "onert trains a model whose metadata names a trainable operator that the model lacks, with no "
    "word about it. impl refuses the model.",
)
_ANY_DATA = departure(
    "onert trains on data that is not finite, and on a negative probability. impl refuses both."
)
_ANY_OPTIONS = departure(
    "onert takes any betas and epsilon for Adam, as it ignores them. impl refuses those that no "
    "step could use."
)
_UNREAD = departure(
    "onert trains a model whose kernel is marked as compressed, or whose layer has a fused tanh. "
    "impl has neither, and refuses the model."
)
_PLAN = departure(
    "impl refuses a model with both a memory plan and a shared constant, since its export gives "
    "each use of that constant a tensor that the plan lacks."
)
_NO_SHORT_BATCH = departure(
    "onert refuses a batch of fewer samples than batch_size. impl trains on it.",
    _KERAS,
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
    return Case(_OP, "onert.session", "float32", steps, args, net.constants, feeds)


def _magnitudes(case: Case, trace: Trace) -> Arrays:
    """A gradient sums terms from the whole layer, so each weight is held to its tensor's
    largest."""
    return {name: np.abs(values).max() for name, values in trace.values.items()}


def _config(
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
        yield _config(name, networks[net], known=_NO_SOFTMAX if frozen else None, **info)
        if count in (-1, 2):
            yield from (_config(name, networks[net], on, **info) for on in ("keras", "torch"))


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
_NO_BETA = Known("value", "onert leaves a softmax's beta out of its gradient.", _KERAS)
_OPERATOR_FAULTS = {
    "a dilated convolution": departure(
        "onert cannot train a dilated convolution. impl can.", _KERAS
    ),
    "a mean over axis -1": Known(
        "value",
        "onert's gradient of a mean changes when the same axis is counted from the end, and is "
        "then another in each run.",
        _KERAS,
        repeatable=False,
    ),
    "a softmax with a beta": _NO_BETA,
    "a softmax with a beta of 2": _NO_BETA,
    "a softmax over an image": Known(
        "value",
        "onert's gradient of a softmax with more than two axes is not that of its forward pass, "
        "which is over the last axis.",
        _KERAS,
    ),
}


def _of_files() -> Iterator[Config]:
    """Files as other tools write them, checkpoints, and what onert refuses of both."""
    for edits in (
        ["as converted"],
        ["as converted", "tflite", "zipped"],
        ["renumbered"],
        ["older codes"],
        ["a memory plan"],
    ):
        config = _config(", ".join(edits), models.residual, steps=2, file=edits, checkpoint=True)
        yield from (config, in_form(config, "restored"))
    yield _config("its own settings, as converted", models.mlp, file=["as converted"], metadata=[3])
    # A file that is cut short, or is no model, crashes onert, and so can be no case.
    yield _config("two subgraphs", models.mlp, refused="subgraphs", file=["two subgraphs"])
    for layers in (8, 15, 60, 130, 260):
        model = partial(models.deep, layers=layers)
        yield _config(
            f"a checkpoint of {layers} layers", model, steps=1, checkpoint=True, opt="sgd"
        )
    tied = _config("tied weights", models.tied_weights, steps=2, tied=True, checkpoint=True)
    yield from (tied, in_form(tied, "restored"))
    for spoil, refused in (
        ("not at all", None),
        ("cut to a few bytes", "checkpoint"),
        ("another magic number", "checkpoint"),
        ("another schema", "schema"),
        ("a tensor too many", "corrupt"),
    ):
        name = f"its checkpoint, spoiled by {spoil}"
        yield _config(name, models.mlp, refused=refused, steps=2, spoiled=spoil)


def _one_value(random: Random) -> Network:
    net = Network(random, 3)
    net.dense(1)
    return net


def _ending_in(add: Callable[[Network], object]) -> Callable[[Random], Network]:
    def build(random: Random) -> Network:
        net = models.per_pixel(random)
        add(net)
        return net

    return build


def _mean(net: Network, *axes: int, shape: list[int], keep: bool = False) -> None:
    net.add("MEAN", np.array(axes, np.int32), shape=shape, KeepDims=keep)


def _of_settings_and_labels() -> Iterator[Config]:
    short: dict[str, Any] = dict(steps=2, opt="sgd")
    numbers: dict[str, Any] = dict(opt=2, loss=2, reduction_type=2)
    yield _config("enums by their numbers", models.mlp, steps=2, **numbers)
    defaults: dict[str, Any] = dict(learning_rate=None, batch_size=None)
    yield _config("the default rate and batch", models.mlp, **short, **defaults)
    for count in (-1, 0):
        summed = dict(short, loss="mean_squared_error", num_of_trainable_ops=count)
        yield in_form(
            _config(f"{count} trainable, briefly", models.mlp, **summed),
            "in onert-micro's spelling",
        )
    yield _config(
        "a checkpoint with nothing to train",
        models.cnn,
        steps=2,
        spoiled="not at all",
        num_of_trainable_ops=0,
    )
    yield _config(
        "the default count",
        models.mlp,
        loss="mean_squared_error",
        **short,
        num_of_trainable_ops=None,
    )
    yield _config("Adam with no averages", models.mlp, "keras", steps=2, adam_opt=(0.0, 0.0, 1e-3))
    for field, value in (("opt", 3), ("batch_size", 0), ("learning_rate", 0.0)):
        yield _config(f"{field}={value}", models.mlp, refused=field, steps=1, **{field: value})
    yield _config(
        "an operator that it lacks",
        models.mlp,
        "onert",
        _ANY_OPERATOR,
        "trainable",
        steps=1,
        metadata=[0, 4],
    )
    pixels = _config("a class for each pixel, briefly", models.per_pixel, "keras", **short)
    yield in_form(pixels, "fit on class numbers")
    yield in_form(pixels, "fit on class numbers with an axis")
    kept = _ending_in(lambda net: _mean(net, 1, 2, shape=[1, 1, 3], keep=True))
    one_class = _config("a class of shape (1, 1)", kept, "keras", **short)
    yield in_form(one_class, "fit on a class number for each sample")
    value = _config("one value", _one_value, **short, loss="mean_squared_error")
    yield in_form(value, "fit on one value for each sample")
    by_rows = _ending_in(lambda net: (net.reshape(4, 9), net.dense_on_rows(2), net.reshape(8)))
    yield _config("a dense layer on each row", by_rows, "keras", **short)
    on_image = _ending_in(lambda net: net.dense(3))
    yield _config("a dense layer on an image", on_image, "keras", **short)
    on_matrix = _ending_in(lambda net: (net.reshape(4, 9), net.dense(3)))
    yield _config("a dense layer on a matrix", on_matrix, "keras", **short)
    odd = around(lambda net: net.pool("MAX", (4, 5), stride=(3, 4)))
    yield _config("max pooling, with wide strides", odd, **short)
    yield _config("max pooling, with wide strides", odd, "keras", **short)


def _with_value(name: str, value: float) -> Callable[[Case], None]:
    def edit(case: Case) -> None:
        case.feeds[name][0, 1, 0] = value

    return edit


def _refusals() -> Iterator[Config]:
    """Where shapes do not fit, onert reads past its buffers, so those inputs can be no cases."""
    small = _config("", models.mlp, steps=1, opt="sgd")
    short = edited(small, "y too short, against keras", "y", changed("feeds", "y", cut_short))
    yield replace(short, framework="keras")
    for name, value in (("x", np.inf), ("x", -np.inf), ("y", np.nan), ("y", -0.5)):
        yield edited(small, f"{name} with {value}", name, _with_value(name, value), _ANY_DATA)
    for edit, text, known in (
        ("two outputs", "outputs", None),
        ("a compressed kernel", "compressed", _UNREAD),
        ("a fused tanh", "TANH", _UNREAD),
        ("shuffled weights", "shuffled", None),
    ):
        yield _config(edit, models.mlp, "onert", known, text, steps=1, file=[edit])
    planned = ["a memory plan"]
    yield _config(
        "a memory plan, and tied weights",
        models.tied_weights,
        "onert",
        _PLAN,
        "OfflineMemoryAllocation",
        steps=1,
        tied=True,
        file=planned,
    )
    unknown = _ending_in(lambda net: net.add("TANH"))
    yield _config("an operator that cannot be trained", unknown, refused="TANH", steps=1)
    for text, option in dict(
        beta=(1.0, 0.5, 1e-3), beta2=(0.5, 1.5, 1e-3), epsilon=(0.5, 0.5, 1e-50)
    ).items():
        yield _config(
            f"adam_opt={option}", models.mlp, "onert", _ANY_OPTIONS, text, steps=1, adam_opt=option
        )


def _configs() -> Iterator[Config]:
    yield from _grid()
    for name, model in _OPERATORS.items():
        yield _config(name, model, known=_OPERATOR_FAULTS.get(name), opt="sgd")
    # onert crashes on this one.
    yield _config("a constant factor", around(lambda net: net.add("MUL", net.noise(2))), "keras")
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
        yield _config(name, model, known=known, **changes)
    yield _config("a class for each pixel", models.per_pixel, "torch", opt="sgd")
    for config in (
        _config("the model's own settings", models.mlp, metadata=[0, 1, 2, 3]),
        _config("equal biases", models.equal_biases, known=_ONE_BUFFER, steps=3, opt="sgd"),
        _config("a checkpoint", models.residual, steps=3, checkpoint=True),
        _config("a checkpoint of SGD", models.cnn, steps=2, checkpoint=True, opt="sgd"),
        _config("a checkpoint, partly frozen", models.mlp, steps=2, checkpoint=True, **_LAST_TWO),
        _config("a checkpoint of a deep model", models.deep, steps=2, checkpoint=True, opt="sgd"),
    ):
        yield from (config, in_form(config, "restored"), in_form(config, "fit on class numbers"))
    yield from _of_files()
    yield from _refusals()
    yield from _of_settings_and_labels()
    by_name = _config("two trainable", models.mlp, steps=3, opt="sgd", **_LAST_TWO)
    yield in_form(by_name, "by changes and trainable_ops")
    own: dict[str, Any] = dict(opt="sgd", loss="mean_squared_error", reduction_type="sum")
    yield _config("its own settings, a layer left out", models.mlp, metadata=[0, 3], **own)
    for count in (-2, 5):
        yield _config(
            f"{count} trainable",
            models.mlp,
            refused="num_of_trainable_ops",
            num_of_trainable_ops=count,
        )


OPS = [
    Op(
        _OP,
        "training",
        "Model training",
        "onert",
        list(_configs()),
        ["float32"],
        magnitudes=_magnitudes,
    )
]
