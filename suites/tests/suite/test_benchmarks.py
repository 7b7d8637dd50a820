"""That the benchmark measures the right things. How fast they are is not a test's business."""

from dataclasses import replace
from math import prod

import numpy as np
import pytest

from reports import changes, page
from reports.results import Results
from reports.speed import noise, speedups
from reports.summary import Summary
from suites import catalogue
from suites.benchmarks import plan, runner, shapes, start
from suites.facts import facts


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    monkeypatch.setitem(plan.WORKS, "one tensor", plan.WORKS["one tensor"][:1])
    monkeypatch.setattr(runner, "_SAMPLE_SECONDS", 0.001)
    monkeypatch.setattr(runner, "_SETTLE_SECONDS", 0)
    monkeypatch.setattr(start, "tables", dict)


def timed(*ops, scope="quick", source="live"):
    tables, versions, absent = runner.bench(ops, scope, source)
    (results := Results()).add("benchmarks", facts(versions, absent) | dict(seed=0), tables)
    return results


def changed(name, **fields):
    op = catalogue.OPS[name]
    return replace(op, bench=replace(op.bench, works=["one tensor"], **fields))


def test_every_mode_is_timed_in_several_processes_and_the_fastest_is_the_one_to_beat(needs):
    needs("paddle"), needs("optax")
    ops = [changed("paddle.optimizer.Momentum"), changed("torch.optim.SGD", modes=[])]
    results = timed(*ops, scope="usual")
    rows = results["benchmarks"].query("contender != 'impl' or op == @ops[0].id").set_index("mode")
    assert list(rows.index) == ["one thread", "numba", "eager", "multi-tensor", "jit"]
    assert set(rows["status"]) == {"ok"}
    samples = results["samples"].query("mode == 'numba' and op == @ops[0].id")
    assert set(samples["process"]) == {0, 1}
    assert rows["median_us"]["numba"] == pytest.approx(samples["us"].median(), rel=1e-4)
    paddle, ratios = speedups(results).iloc[0], rows["median_us"] / rows["median_us"]["numba"]
    assert paddle.peer_ratio == ratios[["eager", "multi-tensor"]].min()
    assert paddle.rival_ratio == ratios[["eager", "multi-tensor", "jit"]].min()
    assert f"{paddle.peer_ratio:.2f}×" in page.render(results)


def test_a_contender_that_fails_or_does_other_work_gets_no_time(needs):
    needs("torch"), needs("optax")
    other = {"name": "adam", "learning_rate": 0.5}
    results = timed(changed("torch.optim.NAdam", modes=["fused"], optax=other))
    assert list(speedups(results)["rival"]) == [""]
    first, second = Summary(results).problems
    assert "unexpected keyword argument 'fused'" in first
    assert "its result is not the same" in second


def test_without_the_framework_there_is_no_ratio():
    results = timed(catalogue.OPS["torch.optim.NAdam"], source="recorded")
    assert speedups(results)["peer_ratio"].isna().all()
    assert "PyTorch was not timed" in page.render(results)
    assert Summary(results).passed


def test_every_workload_moves_its_weights_by_more_than_the_check_allows():
    for race in plan.races(list(catalogue.OPS.values()), "quick"):
        for entry in race.entries if race.work == "one tensor" else ():
            if entry[1:3] == ("impl", "numba"):
                contender = plan.contenders.CONTENDERS[entry.workload.driver](
                    entry.workload, "numpy"
                )
                contender.seconds(3)
                moved = np.abs(contender.read() - entry.workload.params()[0]).max()
                assert moved > 10 * runner.TOLERANCE * np.finfo("float32").eps, entry.op


def test_the_models_have_their_published_sizes():
    assert sum(map(prod, shapes.resnet50())) == 25_557_032
    assert sum(map(prod, shapes.gpt2_small())) == 124_439_808


def run_of(**times):
    def row(contender, quartiles):
        key = dict(op="a", algorithm="a", workload="one tensor", elements=8, contender=contender)
        measured = dict(zip(("low_us", "median_us", "high_us"), quartiles, strict=True))
        return key | measured | dict(mode="numba", status="ok")

    rows, results = [row(*item) for item in times.items()], Results()
    results.add("benchmarks", facts({}, {}), {"benchmarks": rows, "samples": []})
    return results


@pytest.mark.parametrize(
    ("peer", "outcome"), [((2, 3, 4), "slower"), ((9, 12, 13), "unclear"), ((12, 13, 14), "faster")]
)
def test_a_loss_or_a_draw_is_called_one(peer, outcome):
    assert list(speedups(run_of(impl=(9, 10, 11), torch=peer))["peer_outcome"]) == [outcome]


def test_a_noisy_run_is_flagged():
    assert noise(run_of(impl=(9.9, 10, 10.1))) is None
    assert "noisy" in Summary(run_of(impl=(8, 10, 12))).caveats[-1]


def test_only_a_timing_beyond_the_noise_has_changed():
    old = run_of(impl=(9, 10, 11), torch=(9, 10, 20), keras=(10, 10, 10))
    new = run_of(impl=(19, 20, 21), torch=(15, 19, 21), keras=(10.5, 10.5, 10.5))
    assert changes.between(new, old).timings == [
        "a, one tensor, 8, impl numba: 2.00x slower, from 10 to 20 us"
    ]
