"""What users stored with a release goes on opening. The samples in ``1/`` never change."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import impl
from reference import recorded
from reports import results

SAMPLES = Path(__file__).with_name("1")


@pytest.fixture
def samples(tmp_path):
    return shutil.copytree(SAMPLES, tmp_path / "samples")


def test_a_results_folder(samestep, samples):
    code, said = samestep("report", samples / "run")
    assert code == 0, said
    assert "All 2 ops conform" in said, said
    stored = results.load(samples / "run")
    for file in (samples / "run").glob("*.csv"):
        assert len(stored[file.stem]) or file.stem == "coverage", file.name


def test_a_results_folder_takes_a_later_stage_and_keeps_its_rows(samestep, samples):
    before = results.load(samples / "run")["conformance"]
    code, said = samestep("bench", "--quick", "--only", "tfjava.Adam", "--out", samples / "run")
    assert code == 0, said
    assert results.load(samples / "run")["conformance"].equals(before)


def test_the_state_of_lbfgs_from_before_it_had_maximize():
    optimizer = impl.torch.optim.LBFGS([np.ones(1)], maximize=True)
    saved = optimizer.state_dict()
    del saved["param_groups"][0]["maximize"]
    optimizer.load_state_dict(saved)
    assert optimizer.param_groups[0]["maximize"] is False


def test_a_trace_file():
    traces = recorded.load(SAMPLES / "StepLR.trace").values()
    assert {trace.values["lr"][0, 0] for trace in traces if trace.steps} >= {0.5}


def test_a_training_folder_and_its_checkpoint(samestep, samples, monkeypatch):
    monkeypatch.chdir(samples / "train")
    before = Path("out/loss.csv").read_text()
    data = "--x", "x.npy", "--y", "y.npy", "--resume", "out/checkpoint.ckpt", "--out", "out"
    code, said = samestep("train", shutil.copy("out/model.circle", "model.circle"), *data)
    assert code == 0, said
    index = json.loads(Path("out/train.json").read_text())
    assert index["step"] == 4
    assert index["learning_rate"] == 0.05
    assert index["batch_size"] == 3
    assert Path("out/loss.csv").read_text().startswith(before)


def test_vectors_are_written_with_all_that_they_had(samestep, tmp_path):
    for kind in ("jsonl", "npz"):
        samestep(
            "vectors",
            "tf.train.GradientDescentOptimizer",
            "--format",
            kind,
            "--out",
            tmp_path / f"vectors.{kind}",
        )
    old, new = (
        json.loads((x / "vectors.jsonl").read_text().splitlines()[0]) for x in (SAMPLES, tmp_path)
    )
    assert {key: type(x) for key, x in old.items()}.items() <= {
        key: type(x) for key, x in new.items()
    }.items()
    with np.load(SAMPLES / "vectors.npz") as old, np.load(tmp_path / "vectors.npz") as new:
        assert set(old) <= set(new)
        assert json.loads(str(old["index"])).keys() <= json.loads(str(new["index"])).keys()


def test_the_state_of_tf_train():
    optimizer, w = impl.tf.train.AdamOptimizer(0.1), np.ones(2)
    optimizer.load_state_dict(json.loads((SAMPLES / "tf_state.json").read_text()), [w])
    np.testing.assert_allclose(
        [*optimizer.get_slot(w, "m"), optimizer.beta1_power], [0.1, -0.2, 0.81], 1e-6
    )


def test_the_state_of_the_bridge(needs, python):
    needs("torch")
    code = f"""
import impl, torch
w = torch.zeros(2)
w.grad = torch.zeros(2)
optimizer = impl.as_torch_optimizer(impl.keras.optimizers.SGD(0.1, 0.5), [w])
optimizer.load_state_dict(torch.load({str(SAMPLES / "bridge.pt")!r}))
optimizer.step()
print(w.tolist())
"""
    assert python("-c", code).stdout == "[-0.25, 0.5]\n"


def test_runs_through_the_bridge_resume_bit_for_bit(needs, python):
    needs("torch")
    script = SAMPLES.with_name("bridge_runs.py")
    lines = python(script, SAMPLES.with_name("bridge-1") / "runs.pt").stdout.splitlines()
    assert len(lines) == 9
    assert [line for line in lines if not line.endswith(": True")] == []
