"""What the commands write: never over a user's file, with no path of the machine, and no exit
code of 1 for a crash."""

import json
import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from reports import results
from reports.paths import without_paths

STEP = "torch.optim.lr_scheduler.StepLR"
CHECK = "check", STEP, "--set", "lr=0.1", "--set", "step_size=3", "--trace", "log.csv"
DIFF = "diff", "torch.optim.SGD", "torch.optim.SGD"
PORT = "port", "keras.optimizers.Adam", "--to", "torch"


@pytest.fixture(autouse=True)
def log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = "".join(f"{step},{0.1 * 0.1 ** (step // 3)!r}\n" for step in range(8))
    (tmp_path / "log.csv").write_text("step,lr\n" + rows)


@pytest.mark.parametrize("args", [(*CHECK, "--html"), (*CHECK, "--junit"), (*DIFF, "--html")])
def test_a_flag_replaces_our_file_and_not_the_users(samestep, tmp_path, args):
    file = tmp_path / "mine"
    assert [samestep(*args, file)[0] for _ in range(2)] == [0, 0]
    for text in ("import samestep\n", "<!doctype html><title>Mine</title>", "<testsuite/>"):
        file.write_text(text)
        code, said = samestep(*args, file)
        assert code == 2
        assert "mine is not samestep's" in said
        assert file.read_text() == text


def test_one_file_for_two_flags_is_refused(samestep):
    code, said = samestep(*CHECK, "--junit", "both", "--html", "./both")
    assert code == 2
    assert "is named twice" in said


def test_an_edited_port_is_not_replaced(samestep, tmp_path):
    file = tmp_path / "ported.py"
    file.write_text(samestep(*PORT)[1])
    assert samestep(*PORT, "--set", "learning_rate=0.5", "--out", file)[0] == 0
    port = file.read_text()
    for edited in (port.replace("0.5", "0.25"), port + "print(1)\n", port.rpartition("#")[0]):
        file.write_text(edited)
        code, said = samestep(*PORT, "--out", file)
        assert code == 2
        assert "was edited" in said
        assert file.read_text() == edited


def test_a_report_does_not_replace_the_users_page(samestep, tmp_path):
    conform = "conform", "--only", "tf.cond", "--source", "recorded"
    samestep(*conform)
    (tmp_path / "results/index.html").write_text("mine")
    assert [samestep(*args)[0] for args in (conform, ["report"])] == [2, 2]
    assert (tmp_path / "results/index.html").read_text() == "mine"


def error_in(file):
    return ElementTree.parse(file).find("testcase/error").get("message")


def test_a_setting_that_the_op_trips_over_is_bad_input_and_ends_the_earlier_pass(samestep):
    assert samestep(*CHECK, "--junit", "old.xml")[0] == 0
    code, said = samestep(*CHECK, "--set", "last_epoch=5", "--junit", "old.xml")
    assert code == 2
    assert "initial_lr" in said
    assert "initial_lr" in error_in("old.xml")


@pytest.mark.parametrize("error", [IndexError, EOFError, RecursionError])
def test_a_crash_exits_with_2_and_is_in_the_xml(samestep, monkeypatch, error):
    def crash(*_):
        raise error("a fault")

    monkeypatch.setattr("suites.cli.check.check_log", crash)
    code, said = samestep(*CHECK, "--junit", "old.xml")
    assert code == 2
    assert "internal error" in said
    assert "Traceback" not in said
    assert "a fault" in error_in("old.xml")
    monkeypatch.setenv("SAMESTEP_TRACEBACK", "1")
    assert "Traceback" in samestep(*CHECK)[1]


def test_a_broken_installation_does_not_exit_with_1(python):
    code = "import sys, samestep; sys.modules['typer'] = None; samestep.main()"
    done = python("-c", code, "list", check=False)
    assert done.returncode == 2
    assert "cannot start" in done.stderr


def test_a_reader_that_has_gone_is_no_difference(root):
    reader, writer = os.pipe()
    os.close(reader)
    command, env = [sys.executable, "-m", "samestep", *DIFF], os.environ | {"PYTHONPATH": str(root)}
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, env=env, timeout=300)
    os.close(writer)
    assert done.returncode == 141
    assert done.stderr == b""


@pytest.mark.parametrize("kind", ["c", "jsonl", "npz"])
def test_vectors_that_overflow_are_refused(samestep, tmp_path, kind):
    args = "--format", kind, "--set", "lr=1e38", "--out", "v"
    code, said = samestep("vectors", "torch.optim.SGD", *args)
    assert code == 2
    assert "is not finite in float32" in said
    assert not (tmp_path / "v").exists()


def test_an_infinite_setting_is_valid_c(samestep, program):
    args = "--set", "clipvalue=1e999", "--out", "v.h"
    code, said = samestep("vectors", "keras.optimizers.SGD", *args)
    assert code == 0, said
    subprocess.run([program("cc"), "-std=c99", "-fsyntax-only", "-x", "c", "v.h"], check=True)


def run_with_torch(python, root, tmp_path, source):
    """With a module in torch's place, in a home folder."""
    home = tmp_path / "Alice O'Hara (work)"
    (home / "project").mkdir(parents=True)
    (home / "project/torch.py").write_text(source)
    args = "-m", "samestep", "run", "--quick", "--only", "torch.optim.SGD", "--json"
    path = os.pathsep.join([str(root), str(home / "project")])
    return python(*args, check=False, HOME=home, PYTHONPATH=path)


def test_a_worker_that_dies_in_a_progress_bar_costs_only_its_checks(python, root, tmp_path):
    source = r"import os; os.write(2, b'10%\r\x1b[32m50%\x1b[0m\r'); os._exit(3)"
    done = run_with_torch(python, root, tmp_path, source)
    assert done.returncode == 1, done.stderr
    checks = results.load(tmp_path / "results")["conformance"]
    assert set(checks["verdict"]) == {"not-run"}
    assert checks["detail"][0].endswith(": 50%")


def test_a_framework_that_cannot_be_imported_leaves_no_path(python, root, tmp_path):
    source = r"raise OSError(f'10%\r20% {__file__} needs /opt/alice/lib/libfoo.so')"
    done = run_with_torch(python, root, tmp_path, source)
    assert done.returncode == 1, done.stderr
    assert ".../libfoo.so" in json.loads(done.stdout)["problems"][0]
    for file in (tmp_path / "results").rglob("*.*"):
        for secret in ("Alice", "Hara", "alice", str(tmp_path), sys.prefix, sys.base_prefix + "/"):
            assert secret not in file.read_text(), (file.name, secret)


def test_junit_and_the_page_of_a_check_hold_no_path(samestep, tmp_path):
    (tmp_path / "bad.csv").write_text("nonsense")
    args = "--trace", tmp_path / "bad.csv", "--junit", "a.xml", "--html", "a.html"
    assert str(tmp_path) in samestep(*CHECK, *args)[1]
    for name in ("a.xml", "a.html"):
        assert ".../bad.csv" in (tmp_path / name).read_text()
        assert tmp_path.name not in (tmp_path / name).read_text()


@pytest.mark.parametrize(
    ("text", "public"),
    [
        ('File "/srv/a b c d e/x.py", line 3', 'File ".../x.py", line 3'),
        ("/srv/Jo Smith/lib/a.so: no such file", ".../a.so: no such file"),
        ("cannot start ../../jo/env/python", "cannot start .../python"),
        ("in /home/jo.", "in .../...."),
        ("cc -I/home/jo/include", "cc -I.../include"),
        ("(file:///srv/jo/a.jar)", "(.../a.jar)"),
        ("PATH=/srv/jo/bin:/usr/bin", "PATH=.../bin:.../bin"),
        (r"C:\Users\Jo Smith\a.dll failed", ".../a.dll failed"),
        ("step 1, param/0[0]: g / (a + b) / c, 1/2/3", None),
        ("on /job:localhost/replica:0/task:0/device:CPU:0", None),
        ("see https://pytorch.org/docs/stable", None),
    ],
)
def test_a_path_keeps_only_its_last_name(monkeypatch, text, public):
    monkeypatch.setenv("HOME", "/home/jo")
    assert without_paths(text) == (public or text)
    assert without_paths(public or text) == (public or text)
