"""What the live cases cannot show of ``impl.onert``."""

import re
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_equal

from impl import onert
from impl.graph import layers
from impl.onert import LossInfo, TrainInfo, TrainSession
from reference.drivers import circle
from suites.catalogue import models

ALL = TrainInfo(0.01, 4, num_of_trainable_ops=-1)
X, Y = np.linspace(-1, 1, 20).reshape(4, 5), np.array([0, 2, 1, 1])


def content(net):
    return circle.build(net.shapes["x"], net.operators, net.constants)


@pytest.fixture
def net():
    return models.mlp(np.random.RandomState(0))


@pytest.fixture
def session(tmp_path):
    def load(model, info=ALL):
        (path := tmp_path / "m.circle").write_bytes(
            model if type(model) is bytes else content(model)
        )
        return TrainSession(path, info)

    return load


def test_the_defaults_are_the_pages():
    info = TrainInfo()
    assert (info.learning_rate, info.batch_size, info.num_trainble_ops) == (0.001, 1, 0)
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
    ],
)
def test_a_bad_field_is_named(fields):
    with pytest.raises(ValueError, match=next(iter(fields))):
        TrainInfo(**fields)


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
    ],
)
def test_bad_data_is_refused_before_any_step(session, net, x, y, message):
    trainer = session(net, TrainInfo(num_of_trainable_ops=-1))
    with pytest.raises(ValueError, match=re.escape(message)):
        trainer.fit(x, y)
    assert trainer.step == 0


def test_frozen_operators_have_no_backward_pass(session, monkeypatch):
    calls, net = [], models.cnn(np.random.RandomState(0))
    counted = layers.differentiable(
        layers._patches, lambda *a: calls.append(1) or layers._gathered(*a)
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
            assert loaded.step == 0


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
        (TrainInfo(opt="sgd"), good, "is of Adam"),
        (TrainInfo(num_of_trainable_ops=1), good, "another num_of_trainable_ops"),
    ):
        path.write_bytes(bad)
        with pytest.raises(ValueError, match=rf"c\.ckpt .*{message}"):
            (target := session(net, info)).load_checkpoint(path)
        assert_equal(target.weights(), net.constants)
    path.write_bytes(good)
    (resumed := session(net)).load_checkpoint(path)
    assert resumed.fit(X, Y, 3, shuffle=1) == steady.fit(X, Y, 3, shuffle=1)
