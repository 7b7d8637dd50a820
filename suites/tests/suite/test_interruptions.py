"""The command, stopped from outside."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from reports import files, results


def until(condition):
    for _ in range(1200):
        if condition():
            return
        time.sleep(0.05)
    pytest.fail("it did not happen in a minute")


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] == "Z"
    except OSError:
        return True


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_worker_stays_and_earlier_results_are_whole(root, tmp_path, number):
    out, pid = (
        shutil.copytree(root / "suites/tests/formats/1/run", tmp_path / "out"),
        tmp_path / "pid",
    )
    before = {file.name: file.read_bytes() for file in out.iterdir()}
    tells = f"print(os.getpid(), file=open({str(pid)!r}, 'w'), flush=True)"
    # In native code, with the GIL held.
    hangs = f"import ctypes, os\n{tells}\nwhile True: ctypes.PyDLL(None).sleep(999)"
    (tmp_path / "torch.py").write_text(hangs)
    command = [
        sys.executable,
        "-m",
        "samestep",
        "conform",
        "--only",
        "torch.optim.Rprop",
        "--out",
        out,
    ]
    with subprocess.Popen(
        command,
        env=os.environ | {"PYTHONPATH": f"{root}{os.pathsep}{tmp_path}"},
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        until(lambda: pid.exists() and pid.read_text())
        process.send_signal(number)
        assert b"Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode in (128 + number, -number)
    until(lambda: has_ended(int(pid.read_text())))
    assert {file.name: file.read_bytes() for file in out.iterdir()} == before


def contents(folder):
    files = filter(Path.is_file, folder.rglob("*"))
    return {str(file.relative_to(folder)): file.read_bytes() for file in files}


#: Saves a folder, and is killed before its Nth change to a file's name.
KILLED = """
import os, signal, sys
from pathlib import Path
from reports import files
folder, left = Path(sys.argv[1]), int(sys.argv[2])

def watch(event, args):
    global left
    if event in ("os.rename", "os.link", "os.remove", "os.mkdir", "os.rmdir"):
        left -= 1
        if left < 0:
            os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(watch)
with files.held(folder):
    files.replace_together(folder, {"a": b"new", "same": b"same", "added": b"new", "gone": None})
"""
OLD = {"a": b"old", "same": b"same", "gone": b"old", "mine": b"mine"}
NEW = {"a": b"new", "same": b"same", "added": b"new", "mine": b"mine"}


def filled(folder):
    folder.mkdir()
    for name, content in OLD.items():
        (folder / name).write_bytes(content)
    return folder


def test_a_kill_at_any_moment_of_a_save_leaves_all_old_files_or_all_new(python, tmp_path):
    outcomes = []
    for moment in range(100):
        folder = filled(tmp_path / str(moment))
        done = python("-c", KILLED, folder, moment, check=False)
        with files.held(folder):
            pass
        assert contents(folder) in (OLD, NEW), moment
        outcomes.append(contents(folder) == NEW)
        if done.returncode != -signal.SIGKILL:
            break
    assert done.returncode == 0, done.stderr
    assert outcomes == sorted(outcomes)
    assert not outcomes[0]


@pytest.mark.parametrize("has_links", [True, False])
def test_a_ctrl_c_among_the_renames_puts_the_old_files_back(tmp_path, monkeypatch, has_links):
    folder, rename = filled(tmp_path / "folder"), Path.replace

    def interrupted(source, target):
        rename(source, target)
        if source.parent.name == "new" and source.name == "added":
            raise KeyboardInterrupt

    def no_link(*_):
        raise PermissionError

    monkeypatch.setattr(Path, "replace", interrupted)
    if not has_links:
        monkeypatch.setattr(Path, "hardlink_to", no_link)
    with pytest.raises(KeyboardInterrupt), files.held(folder):
        files.replace_together(folder, {"a": b"new", "gone": None, "added": b"new", "same": b""})
    assert contents(folder) == OLD


@pytest.mark.parametrize("name", ["conformance.csv", "index.html", "run.json"])
def test_a_run_killed_among_its_renames_leaves_the_earlier_results(
    samestep, killed_after_replacing, root, tmp_path, name
):
    out = shutil.copytree(root / "suites/tests/formats/1/run", tmp_path / "out")
    before = contents(out)
    only = "--only", "tf.cond", "--source", "recorded"
    killed_after_replacing(out / name, "conform", *only, "--out", out)
    assert (out / "conformance.csv").read_bytes() != before["conformance.csv"]
    assert results.load(out)["conformance"]["op"].nunique() == 2
    assert contents(out) == before
    assert samestep("report", out)[0] == 0


def test_the_lock_lets_one_process_in_at_a_time(root, tmp_path):
    code = """
import sys
from pathlib import Path
from reports import files
folder = Path(sys.argv[1])
for _ in range(100):
    with files.held(folder):
        count = int((folder / "count").read_text())
        files.replace_together(folder, {"count": b"%d" % (count + 1)})
"""
    (tmp_path / "count").write_text("0")
    env = os.environ | {"PYTHONPATH": str(root)}
    children = [subprocess.Popen([sys.executable, "-c", code, tmp_path], env=env) for _ in range(4)]
    assert [child.wait(120) for child in children] == [0] * 4
    assert contents(tmp_path) == {"count": b"400"}
