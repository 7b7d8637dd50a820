"""``samestep train``."""

import os

import numpy as np
import pytest

from impl.onert import TrainSession
from reference.drivers import circle
from suites.catalogue import models, onert
from suites.cli import train as command


@pytest.fixture
def train(samestep, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    net = models.mlp(random := np.random.RandomState(0))
    metadata = circle.training_metadata(onert.INFO | {"epochs": 2}, [0, 3])
    (tmp_path / "m.circle").write_bytes(circle.build([5], net.operators, net.constants, metadata))
    np.save("x.npy", random.rand(10, 5))
    np.save("y.npy", random.randint(0, 3, 10))
    return lambda *more: samestep(
        "train", "m.circle", "--x", "x.npy", "--y", "y.npy", "--out", "out", *more
    )


def files(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_it_changes_the_models_own_settings_and_resumes(train, tmp_path):
    assert train("--set", "learning_rate=0.05", "--epochs", 3, "--out", "whole")[0] == 0
    assert train("--set", "learning_rate=0.05")[0] == 0
    assert (
        train("--set", "learning_rate=0.05", "--epochs", 1, "--resume", "out/checkpoint.ckpt")[0]
        == 0
    )
    assert files(tmp_path / "out") == files(tmp_path / "whole")
    assert len((tmp_path / "out/loss.csv").read_text().split()) == 1 + 9
    before, after = (TrainSession(path).weights() for path in ("m.circle", "out/model.circle"))
    assert [(before[name] != after[name]).any() for name in before] == [1, 1, 0, 0, 1, 1]


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--set", "learnin_rate=1"], "did you mean learning_rate?"),
        (["--set", "opt=__import__('os')"], "is not a number, a word or a list"),
        (["--set", "num_of_trainable_ops=9"], "at most the model's 4"),
        (["--set", "num_of_trainable_ops=1", "--set", "num_trainble_ops=2"], "one field"),
        (["--x", "y.npy"], "the model takes (samples, 5)"),
        (["--y", "m.circle"], "m.circle is not a .npy file"),
        (["--resume", "x.npy"], "x.npy is not an onert checkpoint"),
    ],
)
def test_bad_input(train, tmp_path, more, message):
    code, said = train(*more)
    assert (code, message in said, (tmp_path / "out").exists()) == (2, True, False)


def test_it_overwrites_nothing_of_the_users(train, tmp_path):
    (tmp_path / "loss.csv").write_text("mine")
    assert "loss.csv is not samestep's" in train("--out", ".")[1]


def test_an_interrupted_or_diverged_run_leaves_the_last_files_whole(train, tmp_path, monkeypatch):
    train()
    before = files(tmp_path / "out")
    assert (
        train("--set", "opt=sgd", "--set", "loss=mean_squared_error", "--set", "learning_rate=1e9")[
            0
        ]
        == 1
    )

    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(command, "_SAVE_SECONDS", 0)
    monkeypatch.setattr(os, "fsync", lambda fd: os.fstat(fd).st_size and interrupt(fd))
    assert train("--set", "learning_rate=0.5")[0] == 130
    assert files(tmp_path / "out") == before
