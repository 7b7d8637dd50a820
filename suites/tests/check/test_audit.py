"""``samestep audit`` finds the defects that people have reported, and nothing where all is well."""

import re
from contextlib import closing

import pytest

from reference.process import Worker, WorkerError
from reports import results
from suites.audit import script_pairs, scripts


@pytest.fixture
def audit(samestep, needs, tmp_path):
    def run(framework, *ops):
        needs(framework)
        code, said = samestep("audit", *(f"--only={op}" for op in ops), "--out", tmp_path)
        assert code == 0, said
        return {
            (r.op.rpartition(".")[2], r.path): r
            for r in results.load(tmp_path)["findings"].itertuples()
        }

    return run


def test_torch(audit, python):
    found = audit("torch", "torch.optim.SGD", "torch.optim.Adam", "*.SequentialLR")
    loaded_first = "resuming with the optimizer loaded before the scheduler is built"
    assert {key: row.symptom.partition(":")[0] for key, row in found.items() if row.symptom} == {
        ("SGD", "fused, a transposed gradient"): "strides are ignored",
        ("Adam", "fused, a transposed gradient"): "strides are ignored",
        ("Adam", "foreach, float16"): "NaN or Inf where a finite weight is due",
        ("Adam", "single-tensor, float16"): "NaN or Inf where a finite weight is due",
        ("SequentialLR", loaded_first): "a wrong rate",
        ("SequentialLR", "inside a SequentialLR"): "a wrong rate",
        ("SequentialLR", "chained with a MultiStepLR"): "the milestone is forgotten",
    }
    assert found["Adam", "fused"].status == "agrees"
    assert found["Adam", "fused, repeated indices"].status == "refused"
    # Before torch 2.14 these did not move. The session ``previous`` holds the audit to that.
    assert found["SGD", "fused, bfloat16"].status == "agrees"
    # On its own, a script shows the fault.
    assert re.search("nan|inf", python("-c", found["Adam", "foreach, float16"].script).stdout)


def test_a_scheduler_is_held_to_its_own_plain_steps(audit):
    found = audit("torch", "torch.*.CosineAnnealingWarmRestarts", "torch.*.ExponentialLR")
    assert {key for key, row in found.items() if row.symptom and "resuming" not in key[1]} == {
        ("CosineAnnealingWarmRestarts", "building it at an epoch"),
        ("CosineAnnealingWarmRestarts", "chained with a MultiStepLR"),
    }
    detail = found["CosineAnnealingWarmRestarts", "chained with a MultiStepLR"].detail
    assert re.search(r"0\.05, 0\.146447, .*0\.05, 0\.0146447,", detail)


def test_paddles_cosine_built_at_an_epoch(audit):
    found = audit("paddle", "paddle.*.CosineAnnealingDecay", "paddle.optimizer.lr.StepDecay")
    assert {name: row.status for (name, _), row in found.items()} == {
        "CosineAnnealingDecay": "finding",
        "StepDecay": "agrees",
    }


def test_keras_and_tensorflow(audit):
    found = audit("keras", "keras.optimizers.Adam", "tf.case", "tf.switch_case", "tf.train.Ftrl*")
    assert found["Adam", "eager, bfloat16"].symptom == "weights do not move"
    assert found["Adam", "load_model with a weight excluded from decay"].status == "finding"
    assert "sum" in found["Adam", "eager, repeated indices"].symptom
    assert found["case", "XLA"].symptom == "an error is lost"
    assert "exclusive=True" in found["case", "XLA"].script
    assert {found[name, "XLA"].status for name in ("Adam", "switch_case", "FtrlOptimizer")} == {
        "agrees"
    }


def test_map_fn_under_xla(audit):
    """TensorFlow 2.22 has fixed both faults. The session ``previous`` finds them in 2.21."""
    found = audit("tensorflow", "tf.map_fn")
    paths = "XLA, a body that changes the dtype", "XLA, an empty input"
    assert [found["map_fn", path].status for path in paths] == ["refused", "agrees"]


def test_an_audit_that_did_not_run_is_no_pass(samestep, tmp_path):
    code, said = samestep(
        "audit", "--only=torch.optim.SGD", "--python=torch=false", "--out", tmp_path
    )
    assert code == 1
    assert "audit of torch.optim.SGD" in said


@pytest.mark.parametrize(
    ("module", "writer", "op"),
    [
        (scripts, "script", "torch.optim.SGD"),
        (script_pairs, "_torch_rates", "torch.*.ExponentialLR"),
    ],
)
def test_a_syntax_error_in_our_script_fails_the_run(
    samestep, needs, monkeypatch, tmp_path, module, writer, op
):
    needs("torch")
    monkeypatch.setattr(module, writer, lambda *args: "import torch\nprint([1.0]")
    code, said = samestep("audit", "--only", op, "--out", tmp_path)
    assert code == 1
    assert "the script itself failed, with SyntaxError" in said
    assert "refused" not in set(results.load(tmp_path)["findings"]["status"])


_SGD = "import torch\noptimizer = torch.optim.SGD([torch.zeros(1)])\n"
_TRACED = "import tensorflow as tf\ntf.function(lambda: {}, autograph=False)()"
FAULTY_SCRIPTS = {
    "torch": [
        "import torhc",
        "import numpy\nnumpy.stack([])",
        _SGD + "optimiser.step()",
        _SGD + "torch.optimm",
        _SGD + "optimizer.stepp()",
        _SGD + "optimizer.step(grads=1)",
        _SGD + "optimizer.param_groups[1]",
        _SGD + "torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 1 / step)",
        _SGD + "optimizer.step()",
    ],
    "tensorflow": [_TRACED.format(x) for x in ("missing", "1 + 'a'", "tf.constnat(1)")],
}
REFUSED_SCRIPTS = {
    "torch": (_SGD + "torch.optim.SGD([torch.zeros(1)], lr=-1)", "ValueError"),
    "tensorflow": (_TRACED.format("tf.constant(1) + tf.constant(1.0)"), "TypeError"),
}


@pytest.mark.parametrize("framework", FAULTY_SCRIPTS)
def test_only_the_frameworks_own_error_is_a_refusal(needs, framework):
    needs(framework)
    with closing(Worker(framework, 1)) as worker:
        for source in FAULTY_SCRIPTS[framework]:
            with pytest.raises(WorkerError, match="the script"):
                worker.ask("script", source=source)
        source, error = REFUSED_SCRIPTS[framework]
        assert worker.ask("script", source=source).startswith(error)
