"""That the benchmark measures the right things. How fast they are is not a test's business."""

from dataclasses import replace

import numpy as np
import pytest

from reference.workload import Contender
from reports import page
from reports.results import Results
from reports.summary import Summary, speedups
from suites import catalogue
from suites.benchmarks import limit, plan, runner
from suites.benchmarks.contenders import CONTENDERS
from suites.facts import facts
from suites.references import References


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    monkeypatch.setattr(plan, "QUICK_SIZES", (1000,))
    monkeypatch.setattr(runner, "_SAMPLE_SECONDS", 0.001)
    monkeypatch.setattr(runner, "_SETTLE_SECONDS", 0)


def timed(op, source="live"):
    results = Results()
    with References([op], source) as references:
        scope = facts(references) | dict(seed=0)
        results.add("benchmarks", scope, runner.bench([op], references, quick=True))
    return results


@pytest.mark.parametrize(
    ("name", "modes"),
    [
        ("torch.optim.AdamW", ["fused", "foreach"]),
        ("tf.raw_ops.ResourceApplyFtrl", ["eager", "tf.function", "XLA"]),
    ],
)
def test_every_mode_is_timed_and_the_fastest_is_the_one_to_beat(needs, name, modes):
    op = catalogue.OPS[name]
    needs(op.framework)
    results = timed(op)
    rows = results["benchmarks"].set_index("mode")
    assert list(rows.index) == ["numba", "numpy", *modes, *limit.MODES]
    assert set(rows["status"]) == {"ok"}
    medians = results["samples"].groupby("mode")["us"].median()
    np.testing.assert_allclose(rows["median_us"], medians[rows.index], rtol=1e-4)
    (ratio,) = speedups(results)["ratio"]
    assert ratio == rows["median_us"][modes].min() / rows["median_us"]["numba"]
    assert f"{ratio:.2f}×" in page.render(results)


def test_a_contender_that_does_other_work_gets_no_time(needs, monkeypatch):
    needs("torch")
    real = CONTENDERS["torch.optimizer"]
    lazy = lambda work: Contender(work, lambda: None, real(work).read)  # noqa: E731
    monkeypatch.setitem(CONTENDERS, "torch.optimizer", lazy)
    results = timed(catalogue.OPS["torch.optim.AdamW"])
    assert list(speedups(results)["peer"]) == [""]
    assert not Summary(results).passed


def test_a_mode_that_fails_is_reported(needs):
    needs("torch")
    op = catalogue.OPS["torch.optim.NAdam"]
    results = timed(replace(op, bench=replace(op.bench, modes=["fused"])))
    (problem,) = Summary(results).problems
    assert "unexpected keyword argument 'fused'" in problem


def test_without_the_framework_there_is_no_ratio():
    results = timed(catalogue.OPS["torch.optim.AdamW"], "recorded")
    assert speedups(results)["ratio"].isna().all()
    assert "PyTorch was not timed" in page.render(results)


@pytest.mark.parametrize(
    ("peer", "outcome"), [((2, 3, 4), "slower"), ((9, 12, 13), "unclear"), ((12, 13, 14), "faster")]
)
def test_a_loss_or_a_draw_is_called_one(peer, outcome):
    def row(contender, mode, times):
        key = dict(op="a", workload="one tensor", elements=8, contender=contender, mode=mode)
        return key | dict(zip(("low_us", "median_us", "high_us"), times, strict=True), status="ok")

    results, rows = Results(), [row("impl", "numba", (9, 10, 11)), row("torch", "fused", peer)]
    results.add("benchmarks", {}, {"benchmarks": rows, "samples": []})
    assert list(speedups(results)["outcome"]) == [outcome]
