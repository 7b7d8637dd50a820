"""``report --against``, ``rerun``, ``--traces``, `samestep.load` and the plots' files."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest

from reference import recorded
from reports import page, results
from reports.results import Results
from samestep import load
from suites.facts import facts
from suites.job import Job

ROOT = Path(__file__).parents[3]
ADAGRAD, RELEASED = "torch.optim.Adagrad", ROOT / "suites/tests/formats/1/run"
SCOPE = dict(seed=0, quick=False, only=[], catalogue=1)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    Job([ADAGRAD], quick=True, source="recorded").run(["conformance"], folder)
    return folder


@pytest.fixture
def old(original, tmp_path):
    return shutil.copytree(original, tmp_path / "old")


@pytest.fixture
def gate(samestep):
    def run(new, old, *flags):
        code, said = samestep("report", new, "--against", old, "--json", *flags)
        data = json.loads(said)["changes"]
        assert data["passed"] == (code == 0)
        return code, data

    return run


def saved(folder, stage, **tables):
    (stored := Results()).add(stage, SCOPE | facts({}, {}), tables)
    folder.mkdir()
    stored.save(folder, page.render(stored))
    return folder


def audited(folder, findings, symptom="a wrong step"):
    rows = [
        dict(op=ADAGRAD, path=f"path {n}", reference="torch", status="agrees") for n in range(8)
    ]
    for row in rows[:findings]:
        row |= dict(status="finding", symptom=symptom, detail="`@all` <b>", script="pass")
    return saved(folder, "audit", findings=rows)


@pytest.mark.parametrize(
    ("was", "now", "code"),
    [
        ("agrees", "failed", 1),
        ("agrees", "refused", 1),
        ("agrees", "not run", 1),
        ("finding", "not run", 1),
        (None, "finding", 1),
        (None, "failed", 1),
        ("failed", "finding", 1),
        (None, "refused", 0),
        ("finding", "refused", 0),
        ("refused", "agrees", 0),
        ("not run", "not run", 0),
    ],
)
def test_a_path_that_stops_working_fails(gate, tmp_path, was, now, code):
    def folder(name, status):
        paths = {"foreach": "agrees", "fused": status}
        rows = [dict(op=ADAGRAD, path=x, reference="torch", status=paths[x]) for x in paths]
        if status == "finding":
            rows[1] |= dict(symptom="a wrong step", detail="Step 1.", script="pass")
        return saved(tmp_path / name, "audit", findings=[row for row in rows if row["status"]])

    assert gate(folder("new", now), folder("old", was))[0] == code


def test_a_framework_that_no_longer_runs_live_fails(gate, original, old):
    stored = results.load(old)
    stored["conformance"]["source"] = "live"
    stored.save(old, page.render(stored))
    code, data = gate(original, old)
    assert code == 1
    assert data["failures"] == ["PyTorch was checked live, and now only from recorded traces"]
    assert gate(old, original)[0] == 0


def test_five_new_findings_fail_and_mended_ones_do_not(gate, tmp_path):
    before, after = audited(tmp_path / "a", 1), audited(tmp_path / "b", 6)
    xml, markdown = tmp_path / "gate.xml", tmp_path / "gate.md"
    code, data = gate(after, before, "--junit", xml, "--markdown", markdown)
    assert (code, len(data["failures"])) == (1, 5)
    assert [row["path"] for row in data["findings"]] == [f"path {n}" for n in range(1, 6)]
    assert ElementTree.parse(xml).find("testcase[@name='findings']/failure") is not None
    assert markdown.read_text().count("**Fails:** `` ") == 5
    code, data = gate(before, after, "--junit", xml)
    assert (code, len(data["findings"])) == (0, 5)
    assert ElementTree.parse(xml).getroot().get("failures") == "0"
    assert gate(audited(tmp_path / "c", 1, "NaN"), before)[0] == 1


def test_a_change_in_the_last_digits_is_listed_and_fails_on_request(samestep, gate, old, tmp_path):
    traces = recorded.load(recorded.path(ADAGRAD))
    for key, trace in traces.items():
        weights = trace.values.get("param/0")
        if weights is not None and weights.dtype == "float64" and not trace.refusal:
            moved = weights.copy()
            moved[-1] *= 1 + 1e-14
            traces[key] = replace(trace, values=trace.values | {"param/0": moved})
    (baseline := tmp_path / "traces").mkdir()
    recorded.path(ADAGRAD, baseline).write_bytes(recorded.dump(traces))
    new = tmp_path / "new"
    code, said = samestep(
        "conform", "--quick", "--only", ADAGRAD, "--traces", baseline, "--out", new
    )
    assert code == 0, said
    code, data = gate(new, old)
    assert (code, data["verdicts"]) == (0, [])
    assert {row["dtype"] for row in data["numbers"] + data["bits"]} == {"float64"}
    assert gate(new, old, "--fail-on", "bits")[0] == 1
    assert gate(new, old, "--fail-on=numbers,timings")[0] == 1
    assert samestep("conform", "--only", "tf.cond", "--traces", baseline, "--out", new)[0] == 1


def test_nothing_compared_is_no_pass(samestep, gate, old, tmp_path):
    xml = tmp_path / "gate.xml"
    assert gate(old, old, "--junit", xml)[0] == 0
    code, data = gate(old, audited(tmp_path / "a", 0))
    assert code == 2
    assert data["lines"][-1].startswith("Nothing was compared")
    assert gate(old, old, "--fail-on=verdicts,timings")[0] == 2
    assert gate(shutil.copytree(RELEASED, tmp_path / "r"), RELEASED, "--fail-on=bits")[0] == 2
    assert samestep("report", old, "--against", tmp_path / "nowhere", "--junit", xml)[0] == 2
    assert ElementTree.parse(xml).getroot().get("errors") == "1"


def timed(us, spread=1.0):
    key = dict(op=ADAGRAD, workload="one tensor", elements=8, contender="impl", mode="numba")
    times = dict(median_us=us, low_us=us / spread, high_us=us * spread)
    samples = [key | dict(process=n % 2, round=n, calls=1, us=us) for n in range(4)]
    return dict(benchmarks=[key | times | dict(status="ok", algorithm="a")], samples=samples)


def test_a_slower_timing_fails_and_a_faster_one_does_not(gate, tmp_path):
    fast, slow = (saved(tmp_path / str(us), "benchmarks", **timed(us)) for us in (10, 20))
    assert gate(slow, fast)[0] == 1
    assert gate(fast, slow)[0] == 0


@pytest.mark.parametrize(("spread", "is_noisy"), [(1.01, False), (1.5, True)])
def test_a_noisy_run_says_so(samestep, tmp_path, monkeypatch, spread, is_noisy):
    monkeypatch.setattr("suites.job.bench", lambda *_: (timed(10, spread), {}, {}))
    said = samestep("bench", "--only", ADAGRAD, "--out", tmp_path, "--json")[1]
    assert json.loads(said)["noisy"] is is_noisy
    assert (
        json.loads((tmp_path / "run.json").read_text())["stages"]["benchmarks"]["noisy"] is is_noisy
    )


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (("report", "old", "--against", "old", "--fail-on", "speed"), "got 'speed'"),
        (("report", "old", "--junit", "gate.xml"), "need --against"),
        (("report", "old", "--against", "old", "--markdown", "old/run.json"), "not samestep's"),
        (("conform", "--traces", "old"), "has no traces"),
        (("rerun", "old", "--out", "old"), "has results already"),
        (("bench", "--contender", "mine=k.py:make"), "needs --only"),
        (("bench", "--contender", "torch=k.py:make"), "the name torch is taken"),
        (("bench", "--contender", "k.py:make"), "NAME=FILE.py:FACTORY"),
    ],
)
def test_bad_input(samestep, old, monkeypatch, args, message):
    monkeypatch.chdir(old.parent)
    code, said = samestep(*args)
    assert code == 2
    assert message in said


def edit_run(folder, **changes):
    index = json.loads((folder / "run.json").read_text())
    index["stages"]["conformance"] |= changes
    (folder / "run.json").write_text(json.dumps(index))


def test_a_rerun_gives_the_same_rows_and_names_what_differs_in_the_environment(
    samestep, old, tmp_path
):
    edit_run(old, cpu="an abacus", commit="0" * 40)
    code, said = samestep(
        "rerun", old, "--out", tmp_path / "again", "--fail-on=verdicts,numbers,bits"
    )
    assert code == 0, said
    assert "cpu: was an abacus" in said
    assert f"samestep's commit: was {'0' * 40}" in said
    assert (tmp_path / "again/conformance.csv").read_bytes() == (
        old / "conformance.csv"
    ).read_bytes()


def test_a_rerun_runs_no_code_that_the_folder_names(samestep, old, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("theirs.py").write_text("open('ran', 'w')")
    edit_run(old, subject="theirs.py", options=dict(pythons={"torch": 1}, contenders=["fast"]))
    code, said = samestep("rerun", old, "--out", "again")
    assert code == 2
    for flag in ("--subject, with theirs.py", "--python torch=PATH", "--contender fast="):
        assert flag in said
    assert not Path("ran").exists()


@pytest.mark.parametrize("folder", [RELEASED, ROOT / "suites/tests/formats/3/run"], ids=["1", "3"])
def test_the_frames_are_typed_and_the_docs_list_their_columns(folder):
    loaded, docs = load(folder), (ROOT / "docs/analysis.md").read_text()
    for name, frame in vars(loaded).items():
        if name != "runs":
            assert object not in set(frame.dtypes), name
            assert {name, *frame} <= set(re.findall(r"`(\w+)`", docs))
            texts = frame.drop(columns=["script"], errors="ignore").select_dtypes("string")
            assert not any(column.str.match(r"[\[{]|$").any() for _, column in texts.items())
    assert len(loaded.conformance) == len(pd.read_csv(folder / "conformance.csv"))
    assert len(loaded.speedups)
    assert len(loaded.differences)


def test_a_speedup_has_its_interval_and_its_peers_version():
    folder = ROOT / "suites/tests/formats/3/run"
    loaded, html = load(folder), page.render(results.load(folder)).html
    row = next(loaded.speedups.dropna(subset="peer").itertuples())
    assert row.peer_version == loaded.runs["benchmarks"][0]["packages"]["torch"]
    assert row.peer_low <= row.peer_ratio <= row.peer_high
    assert f'{row.peer_ratio:.2f}×</b> <span class="note">({row.peer_low:.2f}–' in html


def test_every_plot_is_a_file_and_the_users_own_files_stay(samestep, old):
    html, plots = (old / "index.html").read_text(), old / "plots"
    names = {file.name for file in plots.iterdir()}
    assert len(names) == len(set(re.findall(r'<img src="data:[^"]*"', html)))
    assert f"error-per-step-{ADAGRAD}.svg" in names
    shutil.copy(plots / f"error-per-step-{ADAGRAD}.svg", plots / "my copy.svg")
    for suffix, start in (("pdf", b"%PDF"), ("png", b"\x89PNG")):
        assert samestep("report", old, "--plot-format", suffix)[0] == 0
        expected = {name.replace(".svg", f".{suffix}") for name in names}
        assert {file.name for file in plots.iterdir()} == {*expected, "my copy.svg"}
        assert (plots / min(expected)).read_bytes().startswith(start)
    (mine := plots / min(names)).write_text("mine")
    code, said = samestep("report", old)
    assert (code, mine.read_text()) == (2, "mine")
    assert "is not samestep's" in said
