"""The command, stopped from outside."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from reports import files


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


def test_a_ctrl_c_among_the_renames_comes_after_the_last(tmp_path, monkeypatch):
    rename = Path.replace
    monkeypatch.setattr(
        Path, "replace", lambda *paths: (rename(*paths), signal.raise_signal(signal.SIGINT))
    )
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        files.write_atomically({tmp_path / "a": b"1", tmp_path / "b": b"2"})
    signal.signal(signal.SIGINT, previous)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["a", "b"]


def test_only_the_drafts_of_a_dead_run_are_swept_up(tmp_path):
    with subprocess.Popen(["true"]) as dead:
        pass
    kept = [f".a.samestep-{os.getppid()}.tmp", f".mine.{dead.pid}.tmp"]
    for name in (*kept, f".a.samestep-{dead.pid}.tmp"):
        (tmp_path / name).touch()
    files.write_atomically({tmp_path / "a": b""})
    assert sorted(file.name for file in tmp_path.iterdir()) == [*kept, "a"]
