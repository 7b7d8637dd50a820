"""The command, its results folder and its report."""

import json
import os
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

from impl.rules import descent
from reference import process
from reports import files, page, results

SGD = ("--only", "torch.optim.SGD")
ONE = (*SGD, "--source", "recorded")


@pytest.fixture(scope="module")
def finished(tmp_path_factory, python):
    """A quick run, from a folder that holds files named like our packages."""
    cwd = tmp_path_factory.mktemp("cwd")
    for name in ("reports", "suites", "reference", "impl"):
        (cwd / f"{name}.py").write_text("raise SystemExit('the wrong module')")
    return cwd / "out", python(
        "-m", "samestep", "run", "--quick", "--out", "out", *ONE, cwd=cwd
    ).stdout


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished[0], tmp_path / "copy")


def contents(folder):
    files = filter(Path.is_file, folder.rglob("*"))
    return {str(file.relative_to(folder)): file.read_bytes() for file in files}


def test_a_run_says_what_it_used_and_ends_with_the_report(finished):
    out, said = finished
    assert said.splitlines()[-1] == f"Report: {out / 'index.html'}"
    html = (out / "index.html").read_text()
    for text in (said, html):
        assert "recorded traces of PyTorch" in text
        assert "A quick run" in text
    assert not re.findall(r'(?:src|href)="(?!data:|#)|@import|url\((?!%23)', html)
    columns = ["op", "case", "backend", "dtype", "source", "verdict", "error", "tolerance"]
    assert list(pd.read_csv(out / "conformance.csv"))[:8] == columns
    assert {"format", "seed", "packages", "cpu", "threads"} < json.loads(
        (out / "run.json").read_text()
    ).keys()


def test_report_gives_the_same_page_from_the_stored_results(samestep, folder):
    before = contents(folder)
    (folder / "index.html").unlink()
    assert samestep("report", folder)[0] == 0
    assert contents(folder) == before


def test_one_stage_again_keeps_the_other_and_the_users_files(samestep, folder):
    (folder / "notes.txt").write_text("mine")
    before = contents(folder)
    assert samestep("conform", "--quick", "--out", folder, *ONE)[0] == 0
    for name in ("notes.txt", "benchmarks.csv", "conformance.csv"):
        assert contents(folder)[name] == before[name]
    assert "Throughput against size" in (folder / "index.html").read_text()


def test_a_wrong_rule_fails_the_run_and_leads_the_report(samestep, tmp_path, monkeypatch):
    monkeypatch.setattr(descent, "nesterov", descent.heavy_ball)
    status, said = samestep("conform", "--out", tmp_path, "--json", *ONE)
    answer = json.loads(said)
    assert status == 1
    assert answer["verdict"] == "mismatch"
    assert answer["passed"] is False
    assert (
        "nesterov, maximize, numba, float32: stepwise, step 1, param/0[0]" in answer["problems"][0]
    )
    assert "<h1>✗ Mismatch in 1 of 1 op</h1>" in (tmp_path / "index.html").read_text()


def test_a_check_that_did_not_run_is_no_pass(samestep, tmp_path):
    status, said = samestep(
        "conform", "--out", tmp_path, "--only", "tfjava.Adam", "--source", "recorded", "--seed", 5
    )
    assert status == 1
    assert "Checks did not run for 1 of 1 op: 0 match" in said


def test_a_framework_that_does_not_start_fails_its_benchmark(samestep, tmp_path):
    args = ("--quick", "--only", "torch.optim.SGD", "--python", "torch=false")
    status, said = samestep("bench", "--out", tmp_path, *args)
    assert status == 1
    assert "6 benchmarks failed" in said


def test_stand_ins_are_counted_and_shown_case_by_case(samestep, tmp_path):
    adam = "--only", "paddle.optimizer.Adam", "--source", "recorded"
    code, said = samestep("conform", "--out", tmp_path, *adam)
    assert code == 0
    rows = results.load(tmp_path)["conformance"].query("stand_in != ''")
    assert set(rows["case"]) == {"sparse", "sparse, with epsilon", "sparse, lazy"}
    assert f"In {len(rows)} checks of 1 op, the reference is a stand-in" in said
    assert (tmp_path / "index.html").read_text().count("<b>Stand-in.</b>") == 3
    assert "3 against a stand-in" in samestep("list", *adam)[1]


def test_a_frameworks_changes_are_shown_on_its_newest_release_too(samestep, tmp_path):
    only = [f"--only=torch.{name}" for name in ("optim.Rprop", "scan", "associative_scan")]
    code, said = samestep("conform", "--out", tmp_path, *only, "--source", "recorded")
    assert code == 0, said
    page = (tmp_path / "index.html").read_text()
    assert "<b>PyTorch 2.16:</b> Rprop refuses step sizes that are crossed" in page
    assert "<b>PyTorch 2.14:</b> scan and associative_scan accept an empty input" in page


def test_the_answer_comes_in_a_locale_that_has_only_ascii(python):
    args = "-m", "samestep", "diff", "keras.optimizers.Nadam", "torch.optim.NAdam"
    plain = python(*args, check=False, LC_ALL="C", PYTHONUTF8=0)
    assert not plain.stdout.isascii()
    assert plain.stdout == python(*args, check=False, PYTHONUTF8=1).stdout
    assert plain.stderr == ""


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (("run", "--only", "torch.optim.Adamm"), "did you mean torch.optim.Adam?"),
        (("run", "--python", "jax=python"), "FRAMEWORK=PATH"),
        (("run", "--python", "torch=missing"), "missing is not a program"),
        (("run", "--out", "index.html/below"), "not a writable folder"),
        (("run", "--out", "."), "index.html is not samestep's"),
        (("bench", "--only", "tf.gather"), "has a benchmark"),
        (("report", "nowhere"), "not a results folder"),
    ],
)
def test_bad_input(samestep, tmp_path, monkeypatch, args, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "index.html").write_text("mine")
    status, said = samestep(*args)
    assert status == 2
    assert message in said
    assert contents(tmp_path) == {"index.html": b"mine"}


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("run.json", lambda text: text[:50], "corrupt"),
        ("run.json", lambda text: text.replace('"format": 3', '"format": 4'), "has format 4"),
        ("run.json", lambda text: text.replace('"quick"', '"slow"'), "quick"),
        ("conformance.csv", lambda text: "".join(text.splitlines(True)[:-1]), "cut short"),
        ("conformance.csv", lambda text: text.replace("verdict", "x", 1), "lacks the columns"),
        ("benchmarks.csv", lambda text: text.replace(",1000,", ",many,"), "'elements'"),
    ],
)
def test_spoiled_results_are_refused_by_name(samestep, folder, name, spoil, message):
    (folder / name).write_text(spoil((folder / name).read_text()))
    status, said = samestep("report", folder)
    assert status == 2, said
    assert name in said
    assert message in said


def test_windows_line_ends_change_nothing(folder):
    before = page.render(results.load(folder))
    for file in (*folder.glob("*.csv"), folder / "run.json"):
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert page.render(results.load(folder)) == before


def test_text_stays_text(folder):
    stored, text = results.load(folder), '=1+1 <script>alert("x")</script>'
    stored["conformance"].loc[0, "detail"] = text
    stored.save(folder, page.render(stored))
    assert "<script>alert" not in (folder / "index.html").read_text()
    assert pd.read_csv(folder / "conformance.csv")["detail"][0] == "'" + text
    assert results.load(folder)["conformance"]["detail"][0] == text


def test_a_full_disk_leaves_the_old_results_whole(samestep, folder, monkeypatch):
    before, room = contents(folder), iter(range(2))

    def fsync(descriptor):
        if next(room, None) is None:
            raise OSError(28, os.strerror(28))

    monkeypatch.setattr(files.os, "fsync", fsync)
    status, said = samestep("conform", "--out", folder, *ONE)
    assert status == 2
    assert os.strerror(28) in said
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("mine.py", ("port", "keras.optimizers.Adam", "--to", "torch")),
        *((f"v.{suffix}", ("vectors", "torch.optim.SGD")) for suffix in ("h", "jsonl", "npz")),
    ],
)
def test_out_replaces_our_file_and_not_the_users(samestep, tmp_path, name, args):
    file = tmp_path / name
    assert [samestep(*args, "--out", file)[0] for _ in range(2)] == [0, 0]
    assert (
        file.read_bytes()[:1]
        == {".py": b'"', ".h": b"/", ".jsonl": b"{", ".npz": b"P"}[file.suffix]
    )
    file.write_text("import samestep\n")
    status, said = samestep(*args, "--out", file)
    assert status == 2
    assert "is not samestep's" in said
    assert file.read_text() == "import samestep\n"


def test_record_and_a_page_replace_neither_a_users_file_nor_a_pipe(samestep, tmp_path):
    (tmp_path / "torch.optim.SGD.trace").write_text("mine")
    assert "is not samestep's" in samestep("record", "--out", tmp_path, *SGD)[1]
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    assert "a pipe" in samestep("diff", "torch.optim.SGD", "torch.optim.SGD", "--html", pipe)[1]


def test_a_path_that_is_not_utf8_costs_only_its_checks(python, tmp_path):
    args = "-m", "samestep", "conform", "--quick", "--out", tmp_path, *SGD
    done = python(*args, check=False, SAMESTEP_PYTHON_TORCH="/caf\udce9", PYTHONIOENCODING="utf-8")
    assert done.returncode == 1
    assert done.stderr == ""
    assert "cannot start /caf" in (tmp_path / "conformance.csv").read_text()


def test_an_audit_of_nothing_is_no_pass_and_names_what_it_keeps(samestep, folder, monkeypatch):
    def absent(*_):
        raise process.NotInstalledError("torch is not installed")

    monkeypatch.setattr(process.Worker, "ask", absent)
    status, said = samestep("audit", "--out", folder, *SGD)
    assert status == 1, said
    assert "Nothing was audited" in said
    assert "the folder's earlier results (conformance, benchmarks)." in said


def test_a_quick_benchmark_says_what_it_leaves_out(folder):
    assert "leaves out torch.compile" in (folder / "index.html").read_text()


def test_list(samestep):
    listed = json.loads(samestep("list", "--json", "--only", "tfjava.*", "--source", "recorded")[1])
    assert [row["status"] for row in listed] == ["implemented"] * 12 + ["unknown"]
    assert "tf.cond " in samestep("list", "--source", "recorded")[1]


def test_a_report_against_an_older_run_shows_the_verdicts_that_changed(
    samestep, folder, tmp_path, monkeypatch
):
    monkeypatch.setattr(descent, "heavy_ball", descent.nesterov)
    samestep("conform", "--quick", "--out", tmp_path / "new", *ONE)
    code, said = samestep("report", tmp_path / "new", "--against", folder)
    assert code == 1
    assert "SGD, main, numba and numpy, float32 and float64: was match; now mismatch" in said
    assert "was match; now mismatch" in (tmp_path / "new/index.html").read_text()
    data = json.loads(samestep("report", tmp_path / "new", "--against", folder, "--json")[1])
    changed = data["changes"]["verdicts"][0]
    assert [changed[key] for key in ("case", "verdict_old", "verdict")] == [
        "main",
        "match",
        "mismatch",
    ]
    assert "0 changed" in samestep("report", folder, "--against", folder)[1]


def test_the_command_starts_without_matplotlib_or_numba(python):
    code = "import sys, suites.cli.app; print(*sys.modules)"
    assert not {"matplotlib", "numba"} & set(python("-c", code).stdout.split())
