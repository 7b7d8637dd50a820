"""What the live cases cannot show of ``impl.onert``."""

import re
import struct
import tracemalloc
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_equal

from impl import onert
from impl.graph import layers
from impl.onert import LossInfo, TrainInfo, TrainSession
from reference.drivers import circle
from suites import catalogue
from suites.catalogue import models
from suites.catalogue.onert_cases import INFO
from suites.core.subjects import subject

ALL = TrainInfo(0.01, 4, num_of_trainable_ops=-1)
SQUARED = TrainInfo(0.01, 4, LossInfo("mean_squared_error"), num_of_trainable_ops=-1)
X, Y = np.linspace(-1, 1, 20).reshape(4, 5), np.array([0, 2, 1, 1])


def content(net):
    return circle.build(net.shapes["x"], net.operators, net.constants)


@pytest.fixture
def net():
    return models.mlp(np.random.RandomState(0))


@pytest.fixture
def session(tmp_path):
    def load(model, info=ALL):
        path = tmp_path / "m.circle"
        path.write_bytes(model if type(model) is bytes else content(model))
        return TrainSession(path, info)

    return load


def test_the_defaults_are_the_pages():
    info = TrainInfo()
    assert info.learning_rate == 0.001
    assert info.batch_size == 1
    assert info.num_trainble_ops == 0
    assert info.opt == onert.NNFW_TRAIN_OPTIMIZER_ADAM == 2
    assert info.loss_info == LossInfo("categorical_crossentropy", "sum_over_batch_size")
    assert info.adam_opt == onert.AdamOption(beta=0.9, beta2=0.999, epsilon=1e-7)
    assert TrainInfo(num_trainble_ops=2) == TrainInfo(num_of_trainable_ops=2, num_trainble_ops=2)


@pytest.mark.parametrize(
    "fields",
    [
        dict(num_of_trainable_ops=0, num_trainble_ops=2),
        dict(opt="adamw"),
        dict(opt=onert.NNFW_TRAIN_LOSS_MEAN_SQUARED_ERROR),
        dict(batch_size=0),
        dict(learning_rate=float("nan")),
        dict(learning_rate=1e39),
        dict(learning_rate=1e-50),
    ],
)
def test_a_bad_field_is_named(fields):
    with pytest.raises(ValueError, match=next(iter(fields))):
        TrainInfo(**fields)


@pytest.mark.parametrize("fields", [dict(beta=1 - 1e-9), dict(beta2=1 - 1e-9), dict(epsilon=1e-50)])
def test_adams_options_must_hold_in_float32(fields):
    with pytest.raises(ValueError, match=f"{next(iter(fields))} must be .* in float32"):
        onert.AdamOption(**fields)


def test_the_default_trains_nothing_and_says_so(session, net):
    frozen = session(net, None)
    with pytest.warns(UserWarning, match="num_of_trainable_ops is 0"):
        frozen.train_step(X[:1], Y[:1])
    assert_equal(frozen.weights(), net.constants)


def test_class_numbers_are_one_hot_labels(session, net):
    losses = [session(net).fit(X, y, 2) for y in (np.eye(3)[Y], Y, Y[:, None].astype(float))]
    assert losses[0] == losses[1] == losses[2]


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (X.T, Y, "x has shape (5, 4), but the model takes (samples, 5)"),
        (X, Y[:3], "but x has 4 samples"),
        (X, np.eye(4), "the model gives (samples, 3)"),
        (X, Y + 1, "y[1] is 3"),
        (X, Y / 2, "y[2] is 0.5"),
        (X * [[1], [1], [1], [np.nan]], Y, "x[3]"),
        (X, np.eye(3)[Y] * [1, 1, -1], "y[1] has a negative value"),
        (X, np.eye(3)[Y] * [[1], [1], [np.nan], [1]], "y[2] has a value that is not finite"),
    ],
)
@pytest.mark.parametrize("method", ["fit", "train_step"])
def test_bad_data_is_refused_before_any_step(session, net, x, y, message, method):
    trainer = session(net)
    with pytest.raises(ValueError, match=re.escape(message)):
        getattr(trainer, method)(x, y)
    assert trainer.iterations == 0


def test_only_cross_entropy_wants_probabilities(session, net):
    with pytest.warns(UserWarning, match=r"y\[0\] sums to 255"):
        session(net).fit(X, np.eye(3)[Y] * 255)
    net.dense(1)
    with pytest.raises(ValueError, match="always 0: set loss to mean_squared_error"):
        session(net).fit(X, Y)
    assert session(net, SQUARED).train_step(X, -Y) > 0


def test_a_diverged_run_is_not_saved(session, net, tmp_path):
    # The square of the gradient overflows, and the loss does not.
    net.constants["fully_connected_0/0"] *= 1e-20
    trainer = session(net, SQUARED)
    assert np.isfinite(trainer.train_step(X * 1e24, np.eye(3)[Y]))
    for save in (trainer.export, trainer.save_checkpoint):
        with pytest.raises(FloatingPointError, match="is not finite at step 1"):
            save(tmp_path / "saved")
    assert not (tmp_path / "saved").exists()


def _broadcast(net):
    image = net.last
    net.add("MEAN", np.array([1, 2], np.int32), shape=[1, 1, 2], KeepDims=True)
    net.add("ADD", image, shape=net.shapes[image])


def _mean(*axes, shape, **options):
    return lambda net: net.add("MEAN", np.array(axes, np.int32), shape=shape, **options)


@pytest.mark.parametrize(
    ("add", "reason", "even_frozen"),
    [
        (_broadcast, "ADD, broadcasts", False),
        (lambda net: net.add("MUL", net.last), "MUL, takes one tensor twice", False),
        (lambda net: net.add("MUL", net.noise(2)), "MUL, has a constant input", False),
        (lambda net: net.dense(2), "FULLY_CONNECTED, has an input of more than two", False),
        (lambda net: net.depthwise((2, 2), DilationHFactor=2), "CONV_2D, is dilated", False),
        (_mean(-1, shape=[5, 6]), "MEAN, has a negative axis", False),
        (_mean(1, shape=[6, 2]), "MEAN, drops axes", True),
    ],
)
def test_what_onert_cannot_train_warns_once(session, recwarn, add, reason, even_frozen):
    net = models.around(add)(np.random.RandomState(0))
    for count, expected in ((-1, 1), (1, even_frozen)):
        recwarn.clear()
        trainer = session(net, TrainInfo(num_of_trainable_ops=count))
        for _ in range(2):
            trainer.train_step(np.ones((1, 5, 6, 1)), [0])
        assert len(recwarn) == expected
        assert all(re.match(f"onert cannot train .*{reason}", str(w.message)) for w in recwarn)


def test_it_warns_exactly_where_the_recorded_onert_differs():
    """Short batches, evaluations, overflows and exports are no property of the session."""
    warned, differs = set(), set()
    for config, case in catalogue.OPS["onert.TrainSession"].cases(catalogue.SEED):
        steps = case.args["info"].get("num_of_trainable_ops") and "evaluate" not in case.args
        if config.framework != "onert" or config.refused or "rows" in case.feeds or not steps:
            continue
        if "$impl" in case.args or config.name in ("equal biases", "a gradient overflows"):
            continue
        with warnings.catch_warnings(record=True, action="always") as caught:
            subject(case).session.fit(case.feeds["x"][0], case.feeds["y"][0], epochs=0)
        if any(str(warning.message).startswith("onert cannot train") for warning in caught):
            warned.add(config.name)
        if config.known:
            differs.add(config.name)
    assert "a softmax with a beta" in differs
    assert warned == differs


def test_adams_options_in_the_metadata_are_said_to_be_ignored_by_onert(session, net):
    usual = circle.training_metadata(INFO, [3])
    other = usual.replace(struct.pack("<f", 0.9), struct.pack("<f", 0.5))
    session(circle.build([5], net.operators, net.constants, usual), None).train_step(X, Y)
    trainer = session(circle.build([5], net.operators, net.constants, other), None)
    with pytest.warns(UserWarning, match="onert cannot train .*: Adam's beta is 0.5, .* 0.9$"):
        trainer.train_step(X, Y)


def test_operators_that_no_count_gives_have_no_count(session, net, tmp_path):
    def model(trainable):
        metadata = circle.training_metadata(INFO, trainable)
        return circle.build([5], net.operators, net.constants, metadata)

    assert session(model([2, 3]), None).info.num_of_trainable_ops == 2
    gapped = session(model([0, 3]), None)
    assert gapped.info.num_of_trainable_ops is None
    assert gapped.trainable_ops == {0, 3}
    with pytest.raises(ValueError, match="trainable_ops must be given"):
        session(net, gapped.info)
    gapped.save_checkpoint(tmp_path / "c.ckpt")
    with pytest.raises(ValueError, match=re.escape("it needs the operators [0, 3]")):
        session(net).load_checkpoint(tmp_path / "c.ckpt")


@pytest.mark.parametrize(
    ("k", "options"), [(0, {"DilationHFactor": 2**24}), (1, {"FilterWidth": 2**30, "Padding": 0})]
)
def test_a_vast_window_is_refused_at_load(session, k, options):
    net = models.cnn(np.random.RandomState(0))
    net.operators[k] |= options
    with pytest.raises(ValueError, match=f"operator {k}, .* far larger than the image"):
        session(net)


def test_a_grouped_convolution_is_unsupported(session):
    net = models.cnn(np.random.RandomState(0))
    net.constants["conv_2d_0/0"] = net.noise(2, 3, 3, 1)
    with pytest.raises(ValueError, match="CONV_2D, has 2 groups, and grouped convolution"):
        session(net)


def test_frozen_operators_have_no_backward_pass(session, monkeypatch):
    calls, net = [], models.cnn(np.random.RandomState(0))
    counted = layers.differentiable(
        layers._patches, lambda *a: calls.append(1) or layers._patches_gradient(*a)
    )
    monkeypatch.setattr(layers, "patches", counted)
    for count, expected in ((4, 0), (-1, 1)):
        session(net, TrainInfo(num_of_trainable_ops=count)).train_step(np.ones((1, 6, 5, 2)), [0])
        assert len(calls) == expected


def test_a_model_that_cannot_be_trained_is_refused_by_name(session, net):
    with pytest.raises(ValueError, match="num_of_trainable_ops must be at most the model's 4"):
        session(net, TrainInfo(num_of_trainable_ops=5))
    with pytest.raises(ValueError, match=r"m.circle is not a \.circle"):
        session(b"PK\3\4 not a model")
    net.add("TANH")
    with pytest.raises(ValueError, match="operator 4, TANH"):
        session(net)
    net.constants["fully_connected_0/0"] = np.zeros((6, 5), np.int8)
    with pytest.raises(ValueError, match="'fully_connected_0/0' is INT8: the model is quantised"):
        session(net)


def test_sizes_beyond_the_files_length_are_not_allocated(session, net):
    good, weights = content(net), net.constants["fully_connected_0/0"]
    at = good.index(weights.tobytes())
    shape = np.array([2, 6, 5], "<i4").tobytes()
    session(good)
    tracemalloc.start()
    for bad in (
        good[: at - 4] + (2**31 - 1).to_bytes(4, "little") + good[at:],
        good.replace(shape, np.array([2, 2**30, 5], "<i4").tobytes()),
    ):
        with pytest.raises(ValueError, match=r"m\.circle is truncated or corrupt"):
            session(bad)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e6


@given(st.floats(0, 1, exclude_max=True), st.integers(0, 255))
def test_a_damaged_model_loads_or_is_refused_by_name(session, where, byte):
    good = bytearray(content(models.cnn(np.random.RandomState(0))))
    at = int(where * len(good))
    for damaged in (good[:at], good[:at] + bytes([byte]) + good[at + 1 :]):
        try:
            loaded = session(bytes(damaged))
        except ValueError as error:
            assert "m.circle" in str(error)  # noqa: PT017
        else:
            assert loaded.iterations == 0


def test_a_checkpoint_continues_bit_for_bit_or_changes_nothing(session, net, tmp_path):
    steady, path = session(net), tmp_path / "c.ckpt"
    steady.fit(X, Y, 2)
    steady.save_checkpoint(path)
    good = path.read_bytes()
    for info, bad, message in (
        (ALL, good[:-9], "truncated"),
        (ALL, good[:2] + b"\2" + good[3:], "schema 2"),
        (ALL, content(net), "not an onert checkpoint"),
        (ALL, good[:16] + b"\xff" * 4 + good[20:], "does not fit its length"),
        (TrainInfo(opt="sgd"), good, "was saved with Adam"),
        (TrainInfo(num_of_trainable_ops=1), good, "another num_of_trainable_ops: it needs 4 or -1"),
    ):
        path.write_bytes(bad)
        target = session(net, info)
        with pytest.raises(ValueError, match=rf"c\.ckpt .*{message}"):
            target.load_checkpoint(path)
        assert_equal(target.weights(), net.constants)
    path.write_bytes(good)
    resumed = session(net)
    resumed.load_checkpoint(path)
    assert resumed.fit(X, Y, 3, shuffle_seed=1) == steady.fit(X, Y, 3, shuffle_seed=1)


@pytest.mark.parametrize("sections", [1, 3], ids=["sgd", "adam"])
def test_a_checkpoint_of_onert_micro_is_named(session, net, tmp_path, sections):
    """It has the last layer alone: tensors 7 and 8 of 13."""
    content, starts = b"", []
    for _ in range(sections):
        starts.append(20 + len(content))
        offsets = np.zeros(13, "<u4")
        offsets[7:9] = starts[-1] + offsets.nbytes + np.array([0, 48])
        content += offsets.tobytes() + bytes(48 + 12)
    m, v = starts[1:] or (0, 0)
    header = struct.pack("<HBBIIII", 429, 1, 0, m, v, 20 + len(content), 13)
    path = tmp_path / "c.ckpt"
    path.write_bytes(header + content + struct.pack("<II", 5, 1))
    with pytest.raises(ValueError, match=r"c\.ckpt is a checkpoint of onert-micro"):
        session(net).load_checkpoint(path)


def test_a_checkpoint_does_not_replace_a_constant_that_never_trains(session, net, tmp_path):
    net.add("MUL", np.ones(3, np.float32))
    session(net).save_checkpoint(tmp_path / "c.ckpt")
    net.constants["mul_4/0"] *= 2
    with pytest.raises(ValueError, match="another model: it has other values in 'mul_4/0'"):
        session(net).load_checkpoint(tmp_path / "c.ckpt")
