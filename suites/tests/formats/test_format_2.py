"""Version 2 of the formats that have one. Once released, the samples in ``2/`` never change."""

import json
import shutil
from pathlib import Path

from reference import recorded
from reports import results

SAMPLES = Path(__file__).with_name("2")


def test_a_results_folder(samestep, tmp_path):
    folder = shutil.copytree(SAMPLES / "run", tmp_path / "run")
    code, said = samestep("report", folder)
    assert code == 0, said
    assert "framework-change" in said
    changed = results.load(folder)["conformance"].query("verdict == 'framework-change'")
    assert set(changed["changed_in"]) == {"2.16"}


def test_a_results_folder_with_rows_of_two_runs():
    stored = results.read(SAMPLES / "added")
    assert [run["only"] for run in stored.runs["conformance"]] == [["tf.cond"], ["tf.case"]]
    runs = stored["conformance"].groupby("op")["run"].unique()
    assert runs.map(list).to_dict() == {"tf.cond": [1], "tf.case": [2]}


def test_a_trace_file_with_bfloat16():
    (trace,) = recorded.load(SAMPLES / "bfloat16.trace").values()
    weights = trace.values["param/0"]
    assert weights.dtype.name == "bfloat16"
    assert weights[-1, :2].astype(float).tolist() == [-0.94921875, 0.07421875]


def test_sparse_vectors_are_written_with_all_that_they_had(samestep):
    code, said = samestep("vectors", "torch.optim.SparseAdam")
    assert code == 0, said
    old = json.loads((SAMPLES / "sparse-vector.jsonl").read_text())
    new = next(x for x in map(json.loads, said.splitlines()) if x["targets"] == old["targets"])
    assert new.keys() >= old.keys()
    assert (new["format"], new["indices"]) == (old["format"], old["indices"])


def test_a_training_folder_resumes_with_its_own_model_only(samestep, tmp_path):
    out = shutil.copytree(SAMPLES / "train", tmp_path / "out")
    inputs = SAMPLES.with_name("1") / "train"
    data = "--x", inputs / "x.npy", "--y", inputs / "y.npy"
    args = *data, "--resume", out / "checkpoint.ckpt", "--out", out
    model, other = inputs / "out/model.circle", tmp_path / "other.circle"
    other.write_bytes(model.read_bytes() + bytes(4))
    assert "is of another model" in samestep("train", other, *args)[1]
    code, said = samestep("train", model, *args)
    assert code == 0, said
    assert json.loads((out / "train.json").read_text())["step"] == 4
