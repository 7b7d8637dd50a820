"""Workers, with a module of the test's own in the framework's place."""

import os
import sys
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from reference import codec
from reference.children import Child
from reference.process import NotInstalledError, Worker, WorkerError
from suites import catalogue
from suites.cli.options import interpreters
from suites.conformance.runner import conform
from suites.references import References

_OP = catalogue.OPS["torch.optim.lr_scheduler.MultiStepLR"]
OPS = [replace(_OP, configs=_OP.configs[:3])]
WORKING = "__version__ = '9'\nprint('noise')\ndef set_num_threads(n): pass\n"


@pytest.fixture
def fake_torch(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    return (tmp_path / "torch.py").write_text


def verdicts(source="auto"):
    with References(OPS, source) as references:
        return conform(OPS, references, catalogue.SEED)["conformance"]


def test_a_framework_is_imported_once_and_may_print(fake_torch, tmp_path):
    fake_torch(
        WORKING + f"import os; open({str(tmp_path / 'log')!r}, 'a').write(f'{{os.getpid()}} ')"
    )
    with References(OPS) as references:
        assert [references["torch"].worker.ask("version") for _ in range(3)] == ["9"] * 3
    (pid,) = (tmp_path / "log").read_text().split()
    with pytest.raises(ProcessLookupError):
        os.kill(int(pid), 0)


def test_a_broken_install_is_not_run_and_does_not_fall_back(fake_torch):
    fake_torch("raise ImportError('libtorch is missing')")
    rows = verdicts()
    assert {row["verdict"] for row in rows} == {"not-run"}
    assert "libtorch is missing" in rows[0]["detail"]


def test_a_crash_costs_only_its_own_case(fake_torch, tmp_path):
    flag = tmp_path / "crashed"
    fake_torch(
        WORKING + "import os\ndef zeros(n):\n"
        f"    if not os.path.exists({str(flag)!r}):\n"
        f"        os.mkdir({str(flag)!r}); os._exit(9)\n"
        "    raise RuntimeError('no tensors')\n"
    )
    first, *others = verdicts()
    assert first["verdict"] == "not-run"
    assert "status 9" in first["detail"]
    assert {row["source"] for row in others} == {"live"}
    assert {row["verdict"] for row in others} == {"mismatch"}


def test_an_op_that_another_version_lacks_is_not_run(fake_torch):
    fake_torch(WORKING + "def zeros(n): pass\n")
    found = {(row["verdict"], row["detail"].partition(": ")[2]) for row in verdicts()}
    assert found == {("not-run", "torch 9 has no 'optim'")}


def test_an_interpreter_that_prints_is_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "python").write_text("#!/bin/sh\necho Welcome to this machine\nexec cat\n")
    (tmp_path / "python").chmod(0o755)
    with pytest.raises(WorkerError, match=r"\./python printed"):
        Worker("torch", 1, interpreters(["torch=./python"])["torch"]).ask("version")


def test_a_hang_is_cut_short(fake_torch):
    fake_torch("import time; time.sleep(1000)")
    with pytest.raises(WorkerError, match=r"no answer in 0\.5 s"):
        Worker("torch", 1, timeout=0.5).ask("version")


def test_a_hang_behind_a_wrapper_script_is_cut_short(fake_torch, tmp_path):
    fake_torch("import ctypes\nwhile True: ctypes.PyDLL(None).sleep(1000)")
    wrapper = tmp_path / "wrapper"
    wrapper.write_text(f'#!/bin/sh\n"{sys.executable}" "$@"\nexit $?\n')
    wrapper.chmod(0o755)
    with pytest.raises(WorkerError, match="no answer in 2 s"):
        Worker("torch", 1, str(wrapper), timeout=2).ask("version")


def test_a_crash_is_named_by_its_signal(fake_torch):
    fake_torch("import os; os.kill(os.getpid(), 9)")
    with pytest.raises(WorkerError, match="the torch worker was killed by SIGKILL"):
        Worker("torch", 1).ask("version")


def test_an_absent_framework_falls_back_unless_live_was_asked_for(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['torch'] = None")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(NotInstalledError):
        Worker("torch", 1).ask("version")
    assert {(row["source"], row["verdict"]) for row in verdicts()} == {("recorded", "match")}
    assert {row["verdict"] for row in verdicts("live")} == {"not-run"}


def test_the_codec_keeps_what_it_is_given():
    arrays = [np.array(np.nan, "float32"), np.arange(6).reshape(2, 3).T, np.ones((0, 2), bool)]
    data = {"arrays": arrays, "pair": (0.1, None), "text": "two\nlines ε"}
    copy = codec.decode(codec.encode(data))
    assert copy["pair"] == data["pair"]
    assert copy["text"] == data["text"]
    for ours, theirs in zip(copy["arrays"], arrays, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


def test_a_framework_may_lie_beside_a_module_with_the_name_of_our_package(fake_torch, tmp_path):
    fake_torch(WORKING)
    (tmp_path / "reference.py").write_text("raise SystemExit('the wrong module')")
    with closing(Worker("torch", 1)) as worker:
        assert worker.ask("version") == "9"


def test_a_child_that_writes_while_it_reads_does_not_block():
    message = bytes(range(256)) * 20_000
    with closing(Child(["cat"])) as child:
        child.send(message)
        child.set_deadline(20)
        assert child.read(len(message)) == message


def test_the_deadline_holds_for_a_child_that_does_not_read():
    with closing(Child(["sleep", "60"])) as child:
        child.send(bytes(5_000_000))
        child.set_deadline(0.2)
        with pytest.raises(TimeoutError):
            child.read(1)


def test_a_childs_last_words_are_its_last_line_without_colour():
    with closing(Child(["sh", "-c", r"printf 'first\n10%%\r\033[31mlast\033[0m\n' >&2"])) as child:
        assert child.wait(20) == 0
        assert child.with_last_words("it ended") == "it ended: last"
