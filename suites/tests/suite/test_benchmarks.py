"""That the benchmark measures the right things. How fast they are is not a test's business."""

import sys
from dataclasses import replace
from math import prod

import numpy as np
import pytest

from impl.engine import use_backend
from reports import changes, page
from reports.results import Results, load
from reports.speed import by_size, contenders, noise, speedups
from reports.speed import timed as timed_rows
from reports.summary import Summary
from reports.targets import TARGETS, Miss, missed
from suites import catalogue
from suites.benchmarks import plan, runner, shapes, start
from suites.core.tolerance import TOLERANCE
from suites.facts import facts


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    monkeypatch.setitem(plan.WORKS, "one tensor", plan.WORKS["one tensor"][:1])
    monkeypatch.setattr(runner, "_SAMPLE_SECONDS", 0.001)
    monkeypatch.setattr(runner, "_SETTLE_SECONDS", 0)
    monkeypatch.setattr(start, "first_step", dict)
    monkeypatch.setattr(start, "default_check", dict)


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
    interval = f"({paddle.peer_low:.2f}–{paddle.peer_high:.2f})"
    shown = f'{paddle.peer_ratio:.2f}×</b> <span class="note">{interval}'
    assert shown in page.render(results).html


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
    assert "PyTorch was not timed" in page.render(results).html
    assert Summary(results).passed


def test_every_workload_moves_its_weights_by_more_than_the_check_allows():
    for race in plan.races(list(catalogue.OPS.values()), "quick"):
        for entry in race.entries:
            if race.work == "one tensor" and entry[1:3] == ("impl", "numba"):
                contender = plan.contenders.CONTENDERS[entry.workload.driver](
                    entry.workload, "numpy"
                )
                contender.seconds(3)
                moved = np.abs(contender.read() - entry.workload.params()[0]).max()
                assert moved > 10 * TOLERANCE * np.finfo("float32").eps, entry.op


def test_dead_units_start_with_subnormal_first_moments():
    ops = [catalogue.OPS[name] for name in ("tf.raw_ops.ResourceApplyAdam", "torch.optim.Adam")]
    (race,) = (race for race in plan.races(ops, "full") if race.work == "dead units")
    assert {entry.contender for entry in race.entries} == {"impl", "tensorflow", "torch"}
    seen = []

    def watch(batches):
        seen.append(batches[0].tensors[0])
        return lambda: None

    for workload in (entry.workload for entry in race.entries if entry.mode == "numba"):
        contender = plan.contenders.CONTENDERS[workload.driver](workload, "numpy")
        with use_backend(watch):
            contender.call()
        _, g, m, _ = seen[-1]
        assert (g == 0).mean() == 0.1
        assert np.array_equal((m != 0) & (abs(m) < np.finfo(m.dtype).tiny), g == 0)
    assert len(seen) == 2


@pytest.mark.parametrize(
    ("op", "work", "framework", "mode"),
    [
        ("tf.raw_ops.ResourceApplyAdam", "dead units", "tensorflow", "XLA"),
        ("torch.optim.Adam", "dead units", "torch", "fused"),
        ("keras.optimizers.Adam", "decay, clipvalue and EMA", "keras", "XLA"),
    ],
)
def test_a_framework_does_the_same_special_work(needs, monkeypatch, op, work, framework, mode):
    needs(framework)
    small = replace(plan.WORKS[work][0], shapes=[(2000,)], scope="quick")
    monkeypatch.setitem(plan.WORKS, work, [small])
    record = catalogue.OPS[op]
    assert work in record.bench.works
    results = timed(replace(record, bench=replace(record.bench, works=[work], modes=[mode])))
    rows = results["benchmarks"].query("mode != @plan.ALL_ALIVE")
    assert list(rows["status"]) == ["ok", "ok"]


def test_paddles_loop_does_the_same_work_at_each_call(needs):
    needs("paddle")
    results = timed(catalogue.OPS["paddle.static.nn.while_loop"])
    assert list(results["benchmarks"]["status"]) == ["ok", "ok"]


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


@pytest.mark.parametrize(("fused", "misses"), [(99, True), (100, False)])
def test_a_ratio_below_its_target_is_listed(fused, misses):
    results = run_of(impl=(10,) * 3, torch=(fused,) * 3)
    changed = dict(op="torch.optim.Adam", elements=1_000, mode=["numba", "fused"])
    results.frames["benchmarks"] = results["benchmarks"].assign(**changed)
    miss = Miss("torch.optim.Adam", "1e3 elements", "PyTorch fused", 9.9, 10)
    assert missed(results) == ([miss] if misses else [])


def test_a_full_run_times_every_target(monkeypatch):
    monkeypatch.undo()
    races = plan.races(catalogue.select([target.op for target in TARGETS]), "full")
    planned = {
        (entry.op, race.work, race.elements, entry.contender, mode)
        for race in races
        for entry in race.entries
        for mode in (entry.mode, None)
    }
    assert {target[:5] for target in TARGETS} <= planned


def test_a_noisy_run_is_flagged():
    assert noise(run_of(impl=(9.9, 10, 10.1))) is None
    assert "noisy" in Summary(run_of(impl=(8, 10, 12))).caveats[-1]


def test_a_ratio_has_the_bounds_of_the_quartiles():
    results = run_of(impl=(8, 10, 16), torch=(20, 30, 40))
    assert speedups(results)[["peer_low", "peer_ratio", "peer_high"]].values.tolist() == [
        [1.25, 3, 5]
    ]


def run_with(*timings):
    """Each is an op, a contender, and the samples of each process."""
    tables = {"benchmarks": [], "samples": []}
    for op, contender, *processes in timings:
        key = dict(op=op, workload="one tensor", elements=8, contender=contender, mode="numba")
        row = dict(algorithm="a", status="ok") | start.quartiles(np.concatenate(processes))
        tables["benchmarks"].append(key | row)
        tables["samples"] += [
            key | dict(process=process, round=0, calls=1, us=us)
            for process, times in enumerate(processes)
            for us in times
        ]
    (results := Results()).add("benchmarks", facts({}, {}) | dict(seed=0), tables)
    return results


def test_a_summary_counts_the_ops_that_its_mean_is_of():
    ours = [(op, "impl", [1]) for op in "abcd"]
    results = run_with(*ours, ("a", "torch", [1]), ("b", "torch", [2]), ("c", "torch", [32]))
    (row,) = by_size(speedups(results))
    assert row.ops == 4
    assert row.compared == 3
    assert row.median == 2
    assert row.mean == pytest.approx(4)


def test_a_rival_that_is_another_op_is_named():
    timings = [(op, who, [us]) for op, us in (("a", 2), ("b", 3)) for who in ("impl", "torch")]
    assert list(speedups(run_with(*timings))["rival"]) == ["PyTorch numba", "a numba"]
    with_optax = run_with(*timings, ("a", "optax", [1]))
    assert set(speedups(with_optax)["rival"]) == {"optax numba"}


@pytest.mark.parametrize(
    ("old", "new", "change"),
    [
        ([[9, 10, 11]], [[19, 20, 21]], "2.00x slower, from 10 to 20 us"),
        ([[14], [14]], [[10], [10]], "1.40x faster, from 14 to 10 us"),
        pytest.param([[14]], [[10], [10]], None, id="one process"),
        pytest.param([[12], [12]], [[10], [10]], None, id="too small"),
        pytest.param([[10, 10, 10, 10, 19]], [[20] * 5], None, id="one sample is near"),
        pytest.param([[5], [10]], [[18], [18]], None, id="its processes differ by more"),
    ],
)
def test_only_a_timing_beyond_the_noise_has_changed(old, new, change):
    found = changes.between(run_with(("a", "impl", *new)), run_with(("a", "impl", *old)))
    texts = [x.text for x in found.kinds["timings"].changes]
    assert texts == ([f"a, one tensor, 8, impl numba: {change}"] if change else [])


KERNELS = """
def right(lr):
    return lambda w, g: w - lr * g

def wrong_when_large(lr):
    return lambda w, g: w - lr * g * (w.size < 4096)
"""


def test_a_users_kernel_is_timed_only_once_its_steps_are_right(samestep, tmp_path):
    (file := tmp_path / "k.py").write_text(KERNELS)
    flags = [f"--contender={name}={file}:{name}" for name in ("right", "wrong_when_large")]
    op, out = "tf.train.GradientDescentOptimizer", tmp_path / "out"
    code, said = samestep("bench", "--quick", "--only", op, "--out", out, *flags)
    assert code == 1
    assert f"right as {op}, 1e3 elements" in said
    assert "wrong_when_large yours: failed: ValueError: it does not pass samestep check" in said
    stored = load(out)
    assert list(contenders(stored)["contender"]) == ["right"]
    assert not speedups(stored)["peer"].str.contains("right").any()
    assert "Your contenders" in (out / "index.html").read_text()


def test_two_interpreters_of_one_framework_take_turns(samestep, needs, tmp_path):
    needs("torch")
    flags = [f"--python=torch={sys.executable}"] * 2
    code, said = samestep("bench", "--only=*.StepLR", "--quick", "--out", tmp_path, *flags)
    assert code == 0, said
    rows = timed_rows(load(tmp_path)).set_index("contender")
    assert rows["version"]["torch #2"] == rows["version"]["torch"] != ""


def test_every_scheduler_and_every_control_flow_op_has_a_benchmark_that_impl_runs():
    ops = [op for op in catalogue.OPS.values() if op.kind in ("scheduler", "control flow")]
    assert all(op.bench for op in ops)
    results = timed(*ops, source="recorded")
    assert Summary(results).problems == []
    assert {op.id for op in ops} == set(speedups(results)["op"])


@pytest.mark.parametrize(
    "op",
    [
        "keras.ops.cond",
        "tf.train.cosine_decay",
        "torch.while_loop",
        "torch.optim.LBFGS",
        "torch.optim.SparseAdam",
        "paddle.static.nn.case",
    ],
)
@pytest.mark.halved
def test_a_framework_runs_the_same_case(needs, op):
    needs(catalogue.OPS[op].framework)
    results = timed(catalogue.OPS[op])
    assert set(results["benchmarks"]["status"]) == {"ok"}
    assert speedups(results)["peer_ratio"].notna().all()
