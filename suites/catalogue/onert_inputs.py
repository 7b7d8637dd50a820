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
from suites.catalogue.onert_cases import IN_KERAS, config
from suites.catalogue.record import (
    Config,
    Known,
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
    "onert trains a model whose kernel is marked as compressed, whose channels are marked as "
    "first, or whose layer has a fused tanh. impl has none of these, and refuses the model."
)
_PLAN = departure(
    "impl refuses a model with both a memory plan and a shared constant, since its export gives "
    "each use of that constant a tensor that the plan lacks."
)
_NOT_TRAINED = departure(
    "impl refuses a grouped convolution, and a window that is far larger than its image. Keras "
    "takes both."
)
_WOULD_BE_LOST = departure(
    "onert trains a model with fields or buffers that it does not read. impl refuses the model, "
    "since its export would lose them."
)
_DIVERGED = departure("onert saves weights that are not finite. impl refuses to.")
_UNORDERED = departure(
    "onert loads a checkpoint whose offsets are out of order, as onert-micro's are. impl refuses "
    "it."
)
_CLAMPED = Known(
    "value",
    "Where a dense layer's gradient overflows, onert takes float32's largest number for it, and so "
    "the run goes on with a finite weight that means nothing. impl's weight becomes infinite.",
    IN_KERAS,
)
#: The parts of a file that onert's own export keeps.
_KEPT = ["subgraph", "debug index", "tensors", "operators", "metadata", "signatures", "buffers"]
_BRIEFLY: dict[str, Any] = dict(steps=2, opt="sgd")
_SQUARED: dict[str, Any] = dict(_BRIEFLY, loss="mean_squared_error")


def _on_keras(name: str, model: Any, **changes: Any) -> Config:
    return config(name, model, "keras", **_BRIEFLY | changes)


def _spoiled(on_keras: Config, name: str, refused: str, edit: Callable[[Case], None]) -> Config:
    return replace(edited(on_keras, f"{name}, against keras", refused, edit), framework="keras")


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
        kept: dict[str, Any] = dict(checkpoint=True, export=_KEPT)
        saved = config(", ".join(edits), models.residual, steps=2, file=edits, **kept)
        yield from (saved, in_form(saved, "restored"))
    with_settings: dict[str, Any] = dict(file=["as converted"], metadata=[3], export=_KEPT)
    yield config("its own settings, as converted", models.mlp, **with_settings)
    yield config("far apart", models.mlp, steps=1, file=["far apart"], checkpoint=True, tied=True)
    yield config("an offset of 1", models.mlp, steps=1, file=["an offset of 1"])
    # onert's export drops these parts, so they are held to the file as it came.
    whole = ["identifier", "attached files", "debug index", "subgraph", "metadata"]
    for edits in (
        ["tflite", "a debug index", "zipped"],
        ["tflite", "no name", "no external groups", "no external buffers"],
        ["a kernel as metadata"],
    ):
        yield _on_keras(", ".join(edits), models.mlp, file=edits, export=whole)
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
        ("far too many tensors", "corrupt"),
    ):
        name = f"its checkpoint, spoiled: {spoil}"
        yield config(name, models.mlp, refused=refused, steps=2, spoiled=spoil)
    for spoil, text in (("an offset out of order", "order"), ("as onert-micro's", "onert-micro")):
        name = f"its checkpoint, spoiled: {spoil}"
        yield config(name, models.mlp, known=_UNORDERED, refused=text, steps=2, spoiled=spoil)
    not_a_number = _ending_in(lambda net: net.add("ADD", np.array([np.nan, 1, 2], np.float32)))
    yield config("a checkpoint with a constant that is NaN", not_a_number, steps=2, **frozen)
    saving = config("", _one_value, **_SQUARED, learning_rate=1e30, spoiled="not at all", tied=True)
    yield edited(saving, "a weight overflows", "finite", _with_value("x", 1e6), _DIVERGED)


def _default_batch(case: Case) -> None:
    del case.args["info"]["batch_size"]


def _settings() -> Iterator[Config]:
    yield config("enums by their numbers", models.mlp, steps=2, opt=2, loss=2, reduction_type=2)
    defaults: dict[str, Any] = dict(learning_rate=None, batch_size=None)
    yield config("the default rate and batch", models.mlp, **_BRIEFLY, **defaults)
    yield config("the default count", models.mlp, **_SQUARED, num_of_trainable_ops=None)
    for count in (-1, 0):
        counted = config(f"the count {count}", models.mlp, **_SQUARED, num_of_trainable_ops=count)
        yield in_form(counted, "in onert-micro's spelling")
    own = config("its own settings, with no epochs", models.mlp, steps=2, metadata=[3], epochs=0)
    yield in_form(own, "fit on class numbers")
    unusable: dict[str, Any] = dict(metadata=[0, 1, 2, 3], adam_opt=(1.5, 0.999, 1e-7))
    yield in_form(config("its own unusable beta", models.mlp, steps=2, **unusable), "by changes")
    two_samples = config("", models.mlp, steps=1, batch_size=2)
    yield edited(two_samples, "two samples in the default batch", "batch_size", _default_batch)
    yield _on_keras("Adam with no averages", models.mlp, opt="adam", adam_opt=(0.0, 0.0, 1e-3))


def _one_value(random: Random) -> Network:
    net = Network(random, 3)
    net.dense(1)
    return net


def _labels() -> Iterator[Config]:
    pixels = _on_keras("a class for each pixel, briefly", models.per_pixel)
    yield in_form(pixels, "fit on class numbers")
    yield in_form(pixels, "fit on class numbers with an axis")
    image = np.array([1, 2], np.int32)
    pooled = _ending_in(lambda net: net.add("MEAN", image, shape=[1, 1, 3], KeepDims=True))
    one_class = _on_keras("a class of shape (1, 1)", pooled)
    yield in_form(one_class, "fit on a class number for each sample")
    value = config("one value", _one_value, **_SQUARED)
    yield in_form(value, "fit on one value for each sample")
    small = _on_keras("", models.mlp)
    yield _spoiled(small, "a class number out of range", "class", _with_class_numbers)
    yield _spoiled(pixels, "y too short for each pixel", "y", changed("feeds", "y", cut_short))
    for axes in ([1, 3], [-1, 1]):
        name = f"a mean of probabilities over {axes}"
        yield _on_keras(name, _ending_in(_add_softmax_and_mean(axes)), logits=True)


def _with_class_numbers(case: Case) -> None:
    case.feeds["y"] = np.array([[0, 1, 3, 2]] * case.steps)


def _add_softmax_and_mean(axes: list[int]) -> Callable[[Network], None]:
    def add(net: Network) -> None:
        net.softmax()
        net.add("MEAN", np.array(axes, np.int32), shape=[4], KeepDims=False)

    return add


def _tall_pool(height: int) -> Callable[[Random], Network]:
    return _ending_in(lambda net: net.pool("AVERAGE", (height, 1)))


def _one_number(random: Random) -> Network:
    net = Network(random)
    net.reshape(1)
    net.dense(3)
    return net


def _two_rows_in_one(random: Random) -> Network:
    net = Network(random, 6)
    net.add("FULLY_CONNECTED", net.noise(2, 3), net.noise(2), shape=[2, 2])
    return net


def _clipped(random: Random) -> Network:
    net = Network(random, 3)
    net.add("RELU6")
    net.dense(3)
    return net


def _shapes() -> Iterator[Config]:
    yield _on_keras("a sample with no axes", _one_number)
    yield _on_keras("a dense layer on two rows in one", _two_rows_in_one)
    largest = _with_value("x", float(np.finfo(np.float32).max))
    yield edited(config("", _clipped, **_BRIEFLY), "the largest x", None, largest)
    once = config("", _one_value, steps=1, opt="sgd", loss="mean_squared_error")
    yield edited(once, "a gradient overflows", None, _with_value("x", 1e25), _CLAMPED)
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
    """There is no case of a truncated file, or of one that is not a model: both crash onert."""
    small = config("", models.mlp, steps=1, opt="sgd")
    for name, value in (("x", np.inf), ("x", -np.inf), ("y", np.nan), ("y", -0.5)):
        yield edited(small, f"{name} with {value}", name, _with_value(name, value), _ANY_DATA)
    for edit, text, known in (
        ("two subgraphs", "subgraphs", None),
        ("two outputs", "outputs", None),
        ("shuffled weights", "shuffled", None),
        ("a compressed kernel", "compressed", _UNREAD),
        ("a fused tanh", "TANH", _UNREAD),
        ("channels first", "CHANNELS_FIRST", _UNREAD),
        ("an output that nothing gives", "output", None),
        ("an offset of 2", "outside", _WOULD_BE_LOST),
        ("no external groups", "newer", _WOULD_BE_LOST),
        ("tflite, an external buffer", "external_buffers", _WOULD_BE_LOST),
        ("tflite, a newer field of the model", "newer", _WOULD_BE_LOST),
        ("tflite, a newer field of an operator code", "newer", _WOULD_BE_LOST),
    ):
        yield config(edit, models.mlp, known=known, refused=text, steps=1, file=edit.split(", "))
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
    for field, option in (
        ("beta", (1.0, 0.5, 1e-3)),
        ("beta", (-1e-50, 0.5, 1e-3)),
        ("beta2", (0.5, 1.5, 1e-3)),
        ("epsilon", (0.5, 0.5, 1e-50)),
    ):
        unusable = config(f"adam_opt={option}", models.mlp, steps=1, adam_opt=option)
        yield replace(unusable, refused=field, known=_ANY_OPTIONS)


def _add_grouped(net: Network) -> None:
    name = net.conv(3, (1, 1))
    net.constants[f"{name}/0"] = net.constants[f"{name}/0"][..., :1].copy()


def _add_no_stride(net: Network) -> None:
    net.pool("MAX", (1, 1))
    net.operators[-1]["StrideH"] = 0


def _add_batch_mean(net: Network) -> None:
    net.add("MEAN", np.array([0], np.int32), KeepDims=True)


def _padding(*widths: tuple[int, int]) -> Callable[[Random], Network]:
    return _ending_in(lambda net: net.add("PAD", np.array(widths, np.int32)))


def _misfits() -> Iterator[Config]:
    """Where shapes do not fit, onert reads past its buffers, so these are against Keras."""
    small = _on_keras("", models.mlp)
    for name in "xy":
        yield _spoiled(small, f"{name} too short", name, changed("feeds", name, cut_short))
    none = (0, 0)
    for name, model, text, known in (
        ("a stride of 0", _ending_in(_add_no_stride), "stride", None),
        ("a padded batch", _padding((0, 1), none, none, none), "pads", None),
        ("a mean over the batch", _ending_in(_add_batch_mean), "over the batch", None),
        ("a negative padding", _padding(none, (1, -1), none, none), "less", None),
        ("a grouped convolution", _ending_in(_add_grouped), "grouped", _NOT_TRAINED),
        ("too tall a window", _tall_pool(135), "larger", _NOT_TRAINED),
    ):
        yield replace(_on_keras(name, model, steps=1), refused=text, known=known)


def configs() -> Iterator[Config]:
    parts = _files, _checkpoints, _settings, _labels, _shapes, _refused_by_onert_or_impl, _misfits
    for part in parts:
        yield from part()
