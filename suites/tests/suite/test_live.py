"""Against the real frameworks."""

import inspect
import json

import pytest

from reference import recorded
from reference.process import FRAMEWORKS
from suites import catalogue
from suites.conformance.runner import conform
from suites.conformance.subjects import public
from suites.recording import record
from suites.references import References


@pytest.fixture(scope="module", params=FRAMEWORKS)
def live(request, needs):
    needs(request.param)
    ops = [op for op in catalogue.OPS.values() if op.framework == request.param]
    with References(ops, "live") as references:
        yield ops, references


def test_every_op_conforms_on_a_seed_that_was_never_recorded(live):
    ops, references = live
    tables = conform(ops, references, seed=catalogue.SEED + 1)
    rows = tables["conformance"]
    assert [row for row in rows if row["verdict"] in ("mismatch", "not-run")] == []
    assert {(row["op"], row["source"]) for row in rows} == {(op.id, "live") for op in ops}
    valid = [row for row in rows if row["input"] == "valid"]
    assert all(row["steps_compared"] == row["steps"] for row in valid)
    assert {row["verdict"] for row in tables["mistakes"]} == {"mismatch"}


def test_recording_again_gives_the_same_bytes(live, tmp_path):
    ops, references = live
    first, second = (record(ops[-3:], references, tmp_path / name) for name in "ab")
    assert [file.read_bytes() for file in first] == [file.read_bytes() for file in second]
    assert record(ops[-3:], references, tmp_path / "a") == []
    # The shipped ones may differ in the last bit, if another CPU recorded them.
    for op, file in zip(ops[-3:], first, strict=True):
        assert recorded.load(file).keys() == recorded.load(recorded.path(op.id)).keys()


def signature(function):
    return [
        [p.name, p.kind.name, repr(p.default)]
        for p in inspect.signature(function).parameters.values()
    ]


@pytest.mark.parametrize(("framework", "prefix"), [("tensorflow", "tf"), ("torch", "torch")])
def test_signatures_are_the_frameworks(needs, python, framework, prefix):
    needs(framework)
    names = [op.id for op in catalogue.select([f"{prefix}.*"])]
    code = f"import inspect, json, {framework} as {prefix}\n{inspect.getsource(signature)}\n"
    code += f"print(json.dumps({{name: signature(eval(name)) for name in {names}}}))"
    assert {name: signature(public(name)) for name in names} == json.loads(
        python("-c", code).stdout
    )


def test_no_training_op_of_tensorflows_is_missing(needs, python):
    needs("tensorflow")
    names = python("-c", "import tensorflow as tf; print(*dir(tf.raw_ops))").stdout.split()
    theirs = {name for name in names if name.startswith(("ResourceApply", "ResourceSparseApply"))}
    assert {op.id for op in catalogue.select(["tf.raw_ops.*"])} == {
        f"tf.raw_ops.{n}" for n in theirs
    }


def test_state_dicts_pass_to_and_from_real_torch(needs, python):
    needs("torch")
    code = """
import numpy as np, torch, impl
torch.set_default_dtype(torch.float64)
def step(optimizer, w):
    if isinstance(w, np.ndarray):
        return optimizer.step([np.sin(3 * w)])
    w.grad = torch.sin(3 * w)
    optimizer.step()
for name in "SGD Adam AdamW Adagrad RMSprop NAdam".split():
    options = {"momentum": 0.9} if name in ("SGD", "RMSprop") else {}
    steady, moved = (torch.linspace(-1, 2, 7) for _ in range(2))
    whole, first = (getattr(torch.optim, name)([w], lr=0.1, **options) for w in (steady, moved))
    for _ in range(3):
        step(whole, steady)
    step(first, moved)
    ours = getattr(impl.torch.optim, name)([moved.numpy()])
    ours.load_state_dict(first.state_dict())
    step(ours, moved.numpy())
    saved, last = ours.state_dict(), getattr(torch.optim, name)([moved])
    assert saved["param_groups"] == first.state_dict()["param_groups"]
    saved["state"][0] = {key: torch.tensor(x) for key, x in saved["state"][0].items()}
    last.load_state_dict(saved)
    step(last, moved)
    print((moved - steady).abs().max().item())
"""
    errors = [float(error) for error in python("-c", code).stdout.split()]
    assert len(errors) == 6
    assert max(errors) < 1e-14
