"""``samestep audit`` finds the defects that people have reported, and nothing where all is well."""

import re

import pytest

from reports import results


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
    assert (found["Adam", "fused"].status, found["Adam", "fused, repeated indices"].status) == (
        "agrees",
        "refused",
    )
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
    assert (found["case", "XLA"].symptom, "exclusive=True" in found["case", "XLA"].script) == (
        "an error is lost",
        True,
    )
    assert {found[name, "XLA"].status for name in ("Adam", "switch_case", "FtrlOptimizer")} == {
        "agrees"
    }


def test_map_fn_under_xla(audit):
    """TensorFlow 2.22 has mended both faults. The session ``previous`` finds them in 2.21."""
    found = audit("tensorflow", "tf.map_fn")
    paths = "XLA, a body that changes the dtype", "XLA, an empty input"
    assert [found["map_fn", path].status for path in paths] == ["refused", "agrees"]


def test_an_audit_that_did_not_run_is_no_pass(samestep, tmp_path):
    code, said = samestep(
        "audit", "--only=torch.optim.SGD", "--python=torch=false", "--out", tmp_path
    )
    assert (code, "audit of torch.optim.SGD" in said) == (1, True)
