"""``samestep train``."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from flatbuffers.table import Table

from impl.onert import TrainSession
from reference.drivers import circle
from reports import plots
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
        (["--set", "loss=mean_squared_error", "--set", "loss_info.loss=2"], "one field"),
        (["--x", "y.npy"], "the model takes (samples, 5)"),
        (["--y", "m.circle"], "m.circle is not a .npy file"),
        (["--resume", "x.npy"], "x.npy is not an onert checkpoint"),
    ],
)
def test_bad_input(train, tmp_path, more, message):
    code, said = train(*more)
    assert (code, message in said, (tmp_path / "out").exists()) == (2, True, False)


@pytest.mark.parametrize("count", [[], ["--set", "num_of_trainable_ops=-1"]])
def test_a_resumed_run_keeps_its_settings_unless_they_are_given(train, tmp_path, count):
    settings = [*count, "--set", "learning_rate=0.05", "--set", "beta=0.5", "--shuffle", 7]
    train(*settings, "--epochs", 4, "--out", "whole")
    train(*settings)
    assert train("--resume", "out/checkpoint.ckpt", "--out", "rest")[0] == 0
    assert files(tmp_path / "rest") == files(tmp_path / "whole")
    said = train("--resume", "out/checkpoint.ckpt", "--set", "learning_rate=0.25")[1]
    assert "learning_rate is 0.25 as given, and was 0.05" in said
    index = json.loads(Path("out/train.json").read_text())
    assert (index["learning_rate"], index["beta"]) == (0.25, 0.5)
    assert index["num_of_trainable_ops"] == (-1 if count else None)


def test_the_losses_go_on_only_from_the_checkpoints_own(train):
    train()
    shutil.copy("out/checkpoint.ckpt", "bare.ckpt")
    train("--epochs", 3, "--set", "learning_rate=0.5", "--overwrite")
    shutil.copy("bare.ckpt", "out/old.ckpt")
    for checkpoint in ("out/old.ckpt", "bare.ckpt"):
        assert "start at step 7" in train("--resume", checkpoint, "--overwrite")[1]
        assert Path("out/loss.csv").read_text().split()[1].startswith("7,")


def test_a_trained_model_is_replaced_only_on_request(train, tmp_path):
    train()
    train("--out", "other")
    before = files(tmp_path / "out")
    for more in ([], ["--resume", "other/checkpoint.ckpt"]):
        code, said = train(*more)
        assert (code, "--overwrite" in said, files(tmp_path / "out")) == (2, True, before)
    Path("m.circle").write_bytes(Path("m.circle").read_bytes().replace(b"CIR0", b"TFL3"))
    assert train("--overwrite")[0] == 0
    assert [file.name for file in Path("out").glob("model.*")] == ["model.tflite"]


def test_settings_replace_metadata_that_cannot_be_used(train):
    good = circle.training_metadata(onert.INFO | {"epochs": 2}, [0, 3])
    model, sparse = Path("m.circle").read_bytes(), bytearray(good)
    root = Table(good, int.from_bytes(good[:4], "little"))
    sparse[root.Pos + root.Offset(4 + 2 * 4)] = 0
    Path("m.circle").write_bytes(model.replace(good, sparse))
    assert "its loss is sparse cross-entropy" in train()[1]
    assert "Epoch 2 of 2" in train("--set", "loss=categorical_crossentropy")[1]
    Path("m.circle").write_bytes(model.replace(b"CTR0", b"????"))
    assert "metadata that cannot be used" in train("--overwrite")[1]
    assert train("--overwrite", *(f"--set={k}={x}" for k, x in onert.INFO.items()))[0] == 0


def test_weights_that_overflow_in_the_last_step_are_not_saved(train, tmp_path):
    np.save("y.npy", np.full((10, 3), 1e6))
    settings = ["opt=sgd", "loss=mean_squared_error", "learning_rate=1e38", "batch_size=10"]
    code, said = train("--epochs", 1, *(f"--set={x}" for x in settings))
    assert (code, files(tmp_path / "out")) == (1, {})
    assert "is not finite at step 1; nothing was saved" in said


def test_an_interrupted_run_says_what_it_saved(train, monkeypatch):
    step = TrainSession._take_step

    def interrupted(session, x, y):
        if session.iterations == 4:
            raise KeyboardInterrupt
        return step(session, x, y)

    monkeypatch.setattr(TrainSession, "_take_step", interrupted)
    monkeypatch.setattr(command, "_SAVE_SECONDS", 1e9)
    assert "interrupted at step 4; nothing was saved" in train()[1]
    monkeypatch.setattr(command, "_SAVE_SECONDS", -1)
    assert "out has the run up to step 3" in train()[1]


def test_a_long_plot_has_a_mean_and_a_zero_keeps_its_log_axis(monkeypatch):
    figures, losses = [], np.geomspace(1, 1e-3, 400)
    monkeypatch.setattr(plots.Figure, "savefig", lambda figure, *_, **__: figures.append(figure))
    losses[200] = 0
    plots.loss_per_step(range(400), losses)
    (axes,) = figures[0].axes
    assert (axes.get_yscale(), len(axes.lines)) == ("log", 2)


def test_it_overwrites_nothing_of_the_users(train, tmp_path):
    (tmp_path / "loss.csv").write_text("mine")
    assert "loss.csv is not samestep's" in train("--out", ".")[1]


def test_an_interrupted_or_diverged_run_leaves_the_last_files_whole(train, tmp_path, monkeypatch):
    train()
    before = files(tmp_path / "out")
    settings = ["opt=sgd", "loss=mean_squared_error", "learning_rate=1e9"]
    assert train("--overwrite", *(f"--set={x}" for x in settings))[0] == 1

    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(command, "_SAVE_SECONDS", 0)
    monkeypatch.setattr(os, "fsync", lambda fd: os.fstat(fd).st_size and interrupt(fd))
    assert train("--overwrite", "--set", "learning_rate=0.5")[0] == 130
    assert files(tmp_path / "out") == before


@pytest.mark.parametrize(("old", "new"), [("{", ""), ("0.05", "null")])
def test_a_spoiled_record_of_the_settings_is_refused_by_name(train, old, new):
    assert train("--set", "learning_rate=0.05")[0] == 0
    (file := Path("out/train.json")).write_text(file.read_text().replace(old, new))
    code, said = train("--resume", "out/checkpoint.ckpt")
    assert (code, "train.json" in said) == (2, True)
