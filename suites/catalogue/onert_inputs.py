"""onert's cases of unusual files, settings and labels, and of those that are refused."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from reference.case import Case
from suites.catalogue import models
from suites.catalogue.forms import in_form
from suites.catalogue.inputs import changed, cut_short
from suites.catalogue.models import Network, around
from suites.catalogue.onert_cases import config
from suites.catalogue.record import (
    Config,
    Random,
    departure,
    edited,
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
_NOT_TRAINED = departure(
    "impl refuses a grouped convolution, and a window that is far larger than its image. Keras "
    "takes both."
)
_BRIEFLY: dict[str, Any] = dict(steps=2, opt="sgd")


def _on_keras(name: str, model: Any, **changes: Any) -> Config:
    return config(name, model, "keras", **_BRIEFLY | changes)


def _ending_in(add: Callable[[Network], object]) -> Callable[[Random], Network]:
    """A model of what ``add`` adds to an image of shape (3, 4, 3)."""

    def build(random: Random) -> Network:
        net = models.per_pixel(random)
        add(net)
        return net

    return build


def _files() -> Iterator[Config]:
    """As other tools write them."""
    for edits in (
        ["as converted"],
        ["as converted", "tflite", "zipped"],
        ["renumbered"],
        ["older codes"],
        ["a memory plan"],
    ):
        kept: dict[str, Any] = dict(checkpoint=True, export=True)
        saved = config(", ".join(edits), models.residual, steps=2, file=edits, **kept)
        yield from (saved, in_form(saved, "restored"))
    with_settings: dict[str, Any] = dict(file=["as converted"], metadata=[3], export=True)
    yield config("its own settings, as converted", models.mlp, **with_settings)
    yield _on_keras("newer codes", models.residual, file=["newer codes"])
    yield _on_keras("no options", _ending_in(_add_plain_operators), file=["no options"])


def _add_plain_operators(net: Network) -> None:
    net.add("ADD", net.last)
    net.add("MUL", np.array(0.5, np.float32))
    net.add("MEAN", np.array([1, 2], np.int32), shape=[3], KeepDims=False)
    net.add("ADD", net.dense(3))
    net.softmax()


def _checkpoints() -> Iterator[Config]:
    for layers in (8, 15, 30, 60, 130, 260):
        model = partial(models.deep, layers=layers)
        yield config(f"a checkpoint of {layers} layers", model, steps=1, checkpoint=True, opt="sgd")
    tied = config("tied weights", models.tied_weights, steps=2, tied=True, checkpoint=True)
    yield from (tied, in_form(tied, "restored"))
    frozen: dict[str, Any] = dict(spoiled="not at all", num_of_trainable_ops=0)
    yield config("a checkpoint with nothing to train", models.cnn, steps=2, **frozen)
    for spoil, refused in (
        ("not at all", None),
        ("cut to a few bytes", "checkpoint"),
        ("another magic number", "checkpoint"),
        ("another schema", "schema"),
        ("a tensor too many", "corrupt"),
    ):
        name = f"its checkpoint, spoiled: {spoil}"
        yield config(name, models.mlp, refused=refused, steps=2, spoiled=spoil)


def _settings() -> Iterator[Config]:
    yield config("enums by their numbers", models.mlp, steps=2, opt=2, loss=2, reduction_type=2)
    defaults: dict[str, Any] = dict(learning_rate=None, batch_size=None)
    yield config("the default rate and batch", models.mlp, **_BRIEFLY, **defaults)
    squared: dict[str, Any] = _BRIEFLY | {"loss": "mean_squared_error"}
    yield config("the default count", models.mlp, **squared, num_of_trainable_ops=None)
    for count in (-1, 0):
        counted = config(f"the count {count}", models.mlp, **squared, num_of_trainable_ops=count)
        yield in_form(counted, "in onert-micro's spelling")
    yield _on_keras("Adam with no averages", models.mlp, opt="adam", adam_opt=(0.0, 0.0, 1e-3))


def _one_value(random: Random) -> Network:
    net = Network(random, 3)
    net.dense(1)
    return net


def _labels() -> Iterator[Config]:
    pixels = _on_keras("a class for each pixel, briefly", models.per_pixel)
    yield in_form(pixels, "fit on class numbers")
    yield in_form(pixels, "fit on class numbers with an axis")
    axes = np.array([1, 2], np.int32)
    pooled = _ending_in(lambda net: net.add("MEAN", axes, shape=[1, 1, 3], KeepDims=True))
    one_class = _on_keras("a class of shape (1, 1)", pooled)
    yield in_form(one_class, "fit on a class number for each sample")
    value = config("one value", _one_value, **_BRIEFLY, loss="mean_squared_error")
    yield in_form(value, "fit on one value for each sample")


def _tall_pool(height: int) -> Callable[[Random], Network]:
    return _ending_in(lambda net: net.pool("AVERAGE", (height, 1)))


def _shapes() -> Iterator[Config]:
    for name, add in {
        "each row": lambda net: (net.reshape(4, 9), net.dense_on_rows(2), net.reshape(8)),
        "a matrix": lambda net: (net.reshape(4, 9), net.dense(3)),
        "an image": lambda net: net.dense(3),
    }.items():
        yield _on_keras(f"a dense layer on {name}", _ending_in(add))
    odd = around(lambda net: net.pool("MAX", (4, 5), stride=(3, 4)))
    yield config("max pooling, with wide strides", odd, **_BRIEFLY)
    yield _on_keras("the tallest window", _tall_pool(134))


def _with_value(name: str, value: float) -> Callable[[Case], None]:
    def edit(case: Case) -> None:
        case.feeds[name][0, 1, 0] = value

    return edit


def _refused_by_onert_or_impl() -> Iterator[Config]:
    """A file that is cut short, or is no model, crashes onert, and so can be no case."""
    small = config("", models.mlp, steps=1, opt="sgd")
    for name, value in (("x", np.inf), ("x", -np.inf), ("y", np.nan), ("y", -0.5)):
        yield edited(small, f"{name} with {value}", name, _with_value(name, value), _ANY_DATA)
    for edit, text, known in (
        ("two subgraphs", "subgraphs", None),
        ("two outputs", "outputs", None),
        ("shuffled weights", "shuffled", None),
        ("a compressed kernel", "compressed", _UNREAD),
        ("a fused tanh", "TANH", _UNREAD),
    ):
        yield config(edit, models.mlp, known=known, refused=text, steps=1, file=[edit])
    yield config(
        "a memory plan, and tied weights",
        models.tied_weights,
        known=_PLAN,
        refused="OfflineMemoryAllocation",
        steps=1,
        tied=True,
        file=["a memory plan"],
    )
    unknown = _ending_in(lambda net: net.add("TANH"))
    yield config("an operator that cannot be trained", unknown, refused="TANH", steps=1)
    lacking = config("an operator that it lacks", models.mlp, steps=1, metadata=[0, 4])
    yield replace(lacking, refused="trainable", known=_ANY_OPERATOR)
    for field, number in (("opt", 3), ("batch_size", 0), ("learning_rate", 0.0)):
        setting: dict[str, Any] = {field: number}
        yield config(f"{field}={number}", models.mlp, refused=field, steps=1, **setting)
    options = dict(beta=(1.0, 0.5, 1e-3), beta2=(0.5, 1.5, 1e-3), epsilon=(0.5, 0.5, 1e-50))
    for field, option in options.items():
        unusable = config(f"adam_opt={option}", models.mlp, steps=1, adam_opt=option)
        yield replace(unusable, refused=field, known=_ANY_OPTIONS)


def _add_grouped(net: Network) -> None:
    name = net.conv(3, (1, 1))
    net.constants[f"{name}/0"] = net.constants[f"{name}/0"][..., :1].copy()


def _add_no_stride(net: Network) -> None:
    net.pool("MAX", (1, 1))
    net.operators[-1]["StrideH"] = 0


def _padding(*widths: tuple[int, int]) -> Callable[[Random], Network]:
    return _ending_in(lambda net: net.add("PAD", np.array(widths, np.int32)))


def _misfits() -> Iterator[Config]:
    """Where shapes do not fit, onert reads past its buffers, so these are against Keras."""
    small = _on_keras("", models.mlp)
    for name in "xy":
        short = edited(
            small, f"{name} too short, against keras", name, changed("feeds", name, cut_short)
        )
        yield replace(short, framework="keras")
    none = (0, 0)
    for name, model, text, known in (
        ("a stride of 0", _ending_in(_add_no_stride), "stride", None),
        ("a padded batch", _padding((0, 1), none, none, none), "batch", None),
        ("a negative padding", _padding(none, (1, -1), none, none), "less", None),
        ("a grouped convolution", _ending_in(_add_grouped), "grouped", _NOT_TRAINED),
        ("too tall a window", _tall_pool(135), "larger", _NOT_TRAINED),
    ):
        yield replace(_on_keras(name, model, steps=1), refused=text, known=known)


def configs() -> Iterator[Config]:
    parts = _files, _checkpoints, _settings, _labels, _shapes, _refused_by_onert_or_impl, _misfits
    for part in parts:
        yield from part()
