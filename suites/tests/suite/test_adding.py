"""A run adds to a results folder, and loses nothing of what was there."""

import csv
import json
import shutil
from pathlib import Path

import pytest

from impl.rules import descent
from reports import merging, results
from reports.speed import speedups
from reports.summary import Summary
from suites import catalogue, job
from suites.facts import facts
from suites.port import background

SGD, STEP, COND = "torch.optim.SGD", "torch.optim.lr_scheduler.StepLR", "tf.cond"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def conform(samestep, out, monkeypatch):
    """With a catalogue of three ops, so that a whole run is short."""
    monkeypatch.setattr(catalogue, "OPS", {op: catalogue.OPS[op] for op in (SGD, STEP, COND)})
    monkeypatch.setattr(background, "pairs_with", lambda ops: [])
    return lambda *more: samestep("conform", "--source", "recorded", "--out", out, *more)


def contents(folder):
    files = filter(Path.is_file, folder.rglob("*"))
    return {str(file.relative_to(folder)): file.read_bytes() for file in files}


def runs_by_op(folder):
    checks = results.load(folder)["conformance"]
    return {op: set(rows["run"]) for op, rows in checks.groupby("op")}


def test_a_partial_run_keeps_the_rest_and_each_row_names_its_run(conform, out):
    conform()
    before = results.load(out)
    code, said = conform("--only", STEP)
    assert code == 0
    assert "The op conforms" in said
    assert "earlier results (conformance), except for the rows that this run repeated" in said
    after = results.load(out)
    for name, frame in before.frames.items():
        assert after[name].drop(columns="run").equals(frame.drop(columns="run")), name
    assert runs_by_op(out) == {SGD: {1}, STEP: {2}, COND: {1}}
    page = (out / "index.html").read_text()
    for text in ("All 3 ops conform", "rows are from 2 runs", 'href="#conformance-run-2"'):
        assert text in page
    assert f"--only {STEP} </code>" in page.partition('id="conformance-run-2"')[2]


def test_a_quick_run_keeps_the_other_cases_and_a_whole_run_replaces_all(conform, out):
    conform("--quick")
    conform("--only", SGD)
    assert "A quick run for 2 of the ops" in (out / "index.html").read_text()
    assert conform()[0] == 0
    whole = results.load(out)
    assert [run["run"] for run in whole.runs["conformance"]] == [1]
    assert conform("--quick")[0] == 0
    assert len(results.load(out)["conformance"]) == len(whole["conformance"])
    assert runs_by_op(out)[SGD] == {1, 2}
    assert "A quick run" not in (out / "index.html").read_text()


def test_an_earlier_mismatch_stays_in_sight_until_its_case_is_run_again(
    conform, samestep, out, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr(descent, "nesterov", descent.heavy_ball)
        assert conform("--only", SGD)[0] == 1
    code, said = conform("--only", COND)
    assert code == 0
    assert "The earlier results have" in said
    assert json.loads(conform("--only", COND, "--json")[1])["kept"]["problems"]
    assert "<h1>✗ Mismatch in 1 of 2 ops</h1>" in (out / "index.html").read_text()
    assert samestep("report", out)[0] == 1
    conform("--only", SGD)
    assert samestep("report", out)[0] == 0


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (("--only", STEP, "--seed", 1), "have seed 0, but this run has seed 1"),
        (("--only", STEP, "--source", "live", "--python", "torch=false"), "would be erased"),
    ],
)
def test_rows_that_cannot_join_are_refused_before_the_run(conform, out, monkeypatch, more, message):
    conform("--quick")
    before = contents(out)
    monkeypatch.setattr(job, "conform", lambda *_: pytest.fail("it ran"))
    code, said = conform(*more)
    assert code == 2
    assert message in said
    assert contents(out) == before


def test_after_an_upgrade_a_run_must_replace_all_of_that_frameworks_rows(conform, root, out):
    shutil.copytree(root / "suites/tests/formats/1/run", out)
    code, said = conform("--only", STEP)
    assert code == 2
    assert "have PyTorch 2.13.0, but this run has PyTorch 2." in said
    assert conform("--only", COND)[0] == 0
    assert conform("--quick", "--only", "torch.*")[0] == 0
    assert runs_by_op(out) == {SGD: {3}, STEP: {3}, COND: {2}}


@pytest.mark.parametrize("more", [(), ("--quick",)])
def test_a_run_of_every_op_just_works_after_an_upgrade(conform, root, out, more):
    shutil.copytree(root / "suites/tests/formats/1/run", out)
    timings = results.load(out)["benchmarks"]
    assert conform(*more)[0] == 0
    assert runs_by_op(out) == {SGD: {1}, STEP: {1}, COND: {1}}
    assert results.load(out)["benchmarks"].equals(timings)


def test_only_a_whole_run_replaces_a_spoiled_table(conform, out):
    conform("--quick")
    (out / "errors.csv").unlink()
    assert conform("--only", COND)[0] == 2
    assert conform()[0] == 0


def meanwhile(monkeypatch, action):
    """Between the next run's first look at the folder and its save."""
    original = job.coverage

    def coverage(*args):
        monkeypatch.setattr(job, "coverage", original)
        action()
        return original(*args)

    monkeypatch.setattr(job, "coverage", coverage)


def test_two_runs_at_once_are_both_kept(conform, samestep, out, monkeypatch):
    def others():
        conform("--only", STEP)
        samestep("bench", "--quick", "--only", SGD, "--out", out, "--python", "torch=false")

    meanwhile(monkeypatch, others)
    assert conform("--only", COND)[0] == 0
    assert runs_by_op(out) == {STEP: {1}, COND: {2}}
    assert len(results.load(out)["benchmarks"])


def test_a_run_that_another_has_shut_out_is_saved_beside_it(conform, out, monkeypatch):
    meanwhile(monkeypatch, lambda: conform("--only", STEP, "--seed", 1))
    code, said = conform("--only", COND)
    (aside,) = out.glob("run-*")
    assert code == 2
    assert f"This run's results are in {aside}" in said
    assert runs_by_op(out) == {STEP: {1}}
    assert runs_by_op(aside) == {COND: {1}}


def timings(*rows, **setting):
    """Each row is an op, which is its own algorithm, a size, a contender and a time or a status."""
    tables = {"benchmarks": [], "samples": []}
    for op, size, contender, us in rows:
        key = dict(op=op, workload="one tensor", elements=size, contender=contender, mode="numba")
        measured = dict(status=us)
        if not isinstance(us, str):
            measured = dict(status="ok", low_us=us, median_us=us, high_us=us)
            tables["samples"].append(key | dict(process=0, round=0, calls=1, us=us))
        tables["benchmarks"].append(key | dict(algorithm=op) | measured)
    new = results.Results()
    new.add(
        "benchmarks", facts({}, {}) | dict(quick=False, only=["a"], threads=2) | setting, tables
    )
    return new


def conflict(earlier, new):
    return merging.conflict(earlier, "benchmarks", new.stages["benchmarks"], new["benchmarks"])


def test_timings_are_replaced_one_by_one_and_not_by_an_absent_framework():
    earlier = timings(("a", 8, "impl", 1), ("a", 8, "torch", 6), ("b", 8, "impl", 5))
    whole, _ = merging.merged(earlier, timings(("a", 8, "impl", 2), ("a", 8, "torch", "not run")))
    assert whole["benchmarks"][["median_us", "run"]].values.tolist() == [[2, 2], [6, 1], [5, 1]]
    assert sorted(whole["samples"]["us"]) == [2, 5, 6]
    assert speedups(whole)["peer_ratio"][0] == 3


def test_timings_of_one_algorithm_on_other_threads_are_refused():
    earlier = timings(("a", 8, "impl", 1), ("a", 99, "impl", 9))
    assert "threads 2" in conflict(earlier, timings(("a", 8, "impl", 1), threads=1))
    assert not conflict(earlier, timings(("a", 8, "impl", 1), ("a", 99, "impl", 9), threads=1))
    assert not conflict(earlier, timings(("b", 8, "impl", 1), threads=1))


def test_a_whole_run_keeps_another_machines_timings_but_takes_no_ratio_with_them():
    earlier = timings(("a", 8, "impl", 1), ("a", 8, "torch", 6), ("a", 99, "impl", 9))
    new = timings(("a", 8, "impl", 2), only=[], cpu="another")
    assert not conflict(earlier, new)
    whole, _ = merging.merged(earlier, new)
    assert list(speedups(whole)["peer"]) == ["", ""]
    assert any("different machines" in line for line in Summary(whole).caveats)
    assert not conflict(whole, timings(("a", 8, "impl", 2), cpu="another"))


def test_an_audit_without_the_framework_keeps_its_findings(root):
    earlier = results.read(root / "suites/tests/formats/1/run")
    rows = [dict(op=SGD, path="fused", reference="torch", status="not run")]
    new = results.Results()
    new.add("audit", facts({}, {}) | dict(quick=False, only=[]), {"findings": rows})
    assert merging.merged(earlier, new)[0]["findings"].equals(earlier["findings"])


@pytest.mark.parametrize("separator", [";", "\t"])
def test_a_table_that_a_spreadsheet_has_saved_again_is_whole(root, out, separator):
    shutil.copytree(root / "suites/tests/formats/2/added", out)
    before, file = results.load(out)["conformance"], out / "conformance.csv"
    header, *rows = csv.reader(file.read_text("utf-8").splitlines(keepends=True))
    with file.open("w", encoding="utf-8-sig", newline="") as saved:
        header = [name.title() for name in header]
        csv.writer(saved, delimiter=separator).writerows([header, *rows, [""] * len(header)])
    assert results.load(out)["conformance"].equals(before)
