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
from suites import training
from suites.catalogue import models, onert_cases
from suites.cli import train as command


@pytest.fixture
def train(samestep, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.RandomState(0)
    net = models.mlp(random)
    metadata = circle.training_metadata(onert_cases.INFO | {"epochs": 2}, [0, 3])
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
        (["--set", "num_of_trainable_ops=1", "--set", "num_trainble_ops=2"], "same setting"),
        (["--set", "loss=mean_squared_error", "--set", "loss_info.loss=2"], "same setting"),
        (["--x", "y.npy"], "the model takes (samples, 5)"),
        (["--y", "m.circle"], "m.circle is not a .npy file"),
        (["--resume", "x.npy"], "x.npy is not an onert checkpoint"),
    ],
)
def test_bad_input(train, tmp_path, more, message):
    code, said = train(*more)
    assert code == 2
    assert message in said
    assert not (tmp_path / "out").exists()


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
    assert index["learning_rate"] == 0.25
    assert index["beta"] == 0.5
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
        assert code == 2
        assert "--overwrite" in said
        assert files(tmp_path / "out") == before
    Path("m.circle").write_bytes(Path("m.circle").read_bytes().replace(b"CIR0", b"TFL3"))
    assert train("--overwrite")[0] == 0
    assert [file.name for file in Path("out").glob("model.*")] == ["model.tflite"]


def test_settings_replace_metadata_that_cannot_be_used(train):
    good = circle.training_metadata(onert_cases.INFO | {"epochs": 2}, [0, 3])
    model, sparse = Path("m.circle").read_bytes(), bytearray(good)
    root = Table(good, int.from_bytes(good[:4], "little"))
    sparse[root.Pos + root.Offset(4 + 2 * 4)] = 0
    Path("m.circle").write_bytes(model.replace(good, sparse))
    assert "its loss is sparse cross-entropy" in train()[1]
    assert "Epoch 2 of 2" in train("--set", "loss=categorical_crossentropy")[1]
    Path("m.circle").write_bytes(model.replace(b"CTR0", b"????"))
    assert "metadata that cannot be used" in train("--overwrite")[1]
    assert train("--overwrite", *(f"--set={k}={x}" for k, x in onert_cases.INFO.items()))[0] == 0


def test_weights_that_overflow_in_the_last_step_are_not_saved(train, tmp_path):
    np.save("y.npy", np.full((10, 3), 1e6))
    settings = ["opt=sgd", "loss=mean_squared_error", "learning_rate=1e38", "batch_size=10"]
    code, said = train("--epochs", 1, *(f"--set={x}" for x in settings))
    assert code == 1
    assert files(tmp_path / "out") == {}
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
    assert axes.get_yscale() == "log"
    assert len(axes.lines) == 2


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
    file = Path("out/train.json")
    file.write_text(file.read_text().replace(old, new))
    code, said = train("--resume", "out/checkpoint.ckpt")
    assert code == 2
    assert "train.json" in said


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("num_of_trainable_ops=0", "num_of_trainable_ops is 0. Give --set num_of_trainable_ops=-1"),
        ("learning_rate=1e-30", "no weight moved in 6 steps"),
    ],
)
def test_a_run_that_trains_nothing_is_refused(train, setting, message):
    code, said = train("--set", setting, "--set", "opt=sgd")
    assert code == 2
    assert message in said
    assert not Path("out").exists()
    assert train()[0] == 0


def write_model(name, seed):
    """With no training metadata."""
    net = models.mlp(np.random.RandomState(seed))
    Path(name).write_bytes(circle.build([5], net.operators, net.constants))


def test_the_default_trains_nothing_and_is_refused(train):
    write_model("m.circle", 0)
    code, said = train()
    assert code == 2
    assert "no weight would be trained, as num_of_trainable_ops is 0" in said
    assert not Path("out").exists()


def test_a_softmax_alone_is_nothing_to_train(train):
    net = models.mlp(np.random.RandomState(0))
    net.softmax()
    Path("m.circle").write_bytes(circle.build([5], net.operators, net.constants))
    code, said = train("--set", "num_of_trainable_ops=1")
    assert code == 2
    assert "or 2 for the last operator that has weights" in said


@pytest.mark.parametrize("count", [1, -1])
@pytest.mark.parametrize("out", ["out", "other"])
def test_another_models_checkpoint_is_refused(train, tmp_path, count, out):
    assert train("--set", f"num_of_trainable_ops={count}")[0] == 0
    before = files(tmp_path / "out")
    write_model("m.circle", 1)
    code, said = train("--resume", "out/checkpoint.ckpt", "--out", out)
    assert code == 2
    assert "is of another model than m.circle" in said
    assert files(tmp_path / "out") == before
    assert not Path("other").exists()


def test_a_folder_of_format_1_is_resumed_by_its_own_model_only(train):
    write_model("m.circle", 0)
    assert train("--set", "num_of_trainable_ops=1")[0] == 0
    index = json.loads(Path("out/train.json").read_text()) | {"format": 1}
    del index["models"]
    Path("out/train.json").write_text(json.dumps(index))
    write_model("m.circle", 1)
    assert "is of another model" in train("--resume", "out/checkpoint.ckpt")[1]
    write_model("m.circle", 0)
    assert train("--resume", "out/checkpoint.ckpt")[0] == 0
    assert json.loads(Path("out/train.json").read_text())["format"] == 2


def test_a_run_goes_on_from_the_model_that_it_wrote_and_then_from_the_first_again(train):
    train()
    first = Path("m.circle").read_bytes()
    shutil.copy("out/model.circle", "m.circle")
    assert train("--resume", "out/checkpoint.ckpt")[0] == 0
    Path("m.circle").write_bytes(first)
    assert train("--resume", "out/checkpoint.ckpt")[0] == 0


def test_a_bare_checkpoint_that_replaces_frozen_weights_says_so(train):
    train("--set", "num_of_trainable_ops=1")
    shutil.copy("out/checkpoint.ckpt", "bare.ckpt")
    write_model("m.circle", 1)
    said = train("--set", "num_of_trainable_ops=1", "--resume", "bare.ckpt", "--out", "other")[1]
    assert "which is frozen" in said


def test_the_data_may_shrink_while_it_trains(train, python):
    np.save("x.npy", np.random.RandomState(0).rand(2000, 5))
    np.save("y.npy", np.arange(2000) % 3)
    assert train("--set", "batch_size=500", "--out", "undisturbed")[0] == 0
    code = """
import numpy, samestep
from impl.onert import TrainSession
step = TrainSession._take_step
TrainSession._take_step = lambda *args: (numpy.save("x.npy", [0]), step(*args))[1]
samestep.main()
"""
    data = "--x", "x.npy", "--y", "y.npy", "--set", "batch_size=500"
    done = python("-c", code, "train", "m.circle", *data, "--out", "out")
    assert files(Path("out")) == files(Path("undisturbed"))
    assert "] Training: 0 of 8 steps done" in done.stdout


def test_a_second_run_into_the_folder_is_refused_while_the_first_trains(train, python, monkeypatch):
    save, second = training.Folder.save, []

    def save_after_another_run(folder, losses):
        args = "train", "m.circle", "--x", "x.npy", "--y", "y.npy", "--out", "out", "--overwrite"
        second.append(python("-m", "samestep", *args, check=False))
        save(folder, losses)

    monkeypatch.setattr(training.Folder, "save", save_after_another_run)
    assert train("--epochs", 1)[0] == 0
    assert second[0].returncode == 2
    assert "another run is training into out" in second[0].stderr


@pytest.mark.parametrize("name", ["model.circle", "checkpoint.ckpt", "train.json"])
def test_a_kill_among_the_renames_leaves_the_earlier_run(train, killed_after_replacing, name):
    train("--epochs", 4, "--out", "whole")
    train()
    data = "--x", "x.npy", "--y", "y.npy", "--set", "learning_rate=0.5"
    killed_after_replacing(f"out/{name}", "train", "m.circle", *data, "--out", "out", "--overwrite")
    assert train("--resume", "out/checkpoint.ckpt")[0] == 0
    assert files(Path("out")) == files(Path("whole"))
