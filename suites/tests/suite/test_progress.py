"""What a run prints to a file or a CI log."""

import json
import re
import threading

from suites.cli import progress

ARGS = "--quick", "--only", "torch.optim.SGD", "--source", "recorded"


def test_a_log_has_a_line_for_each_stage(python, tmp_path):
    lines = python("-m", "samestep", "run", *ARGS, "--out", tmp_path).stdout.splitlines()
    stages = [re.match(r"\[\d+:\d\d\] (\w+)", line) for line in lines]
    names = list(dict.fromkeys(stage[1] for stage in stages if stage))
    assert [name for name in names if name != "Starting"] == [
        "Making",
        "Checking",
        "Comparing",
        "Timing",
        "Writing",
    ]
    assert lines[-1] == f"Report: {tmp_path / 'index.html'}"


def test_json_has_the_standard_output_to_itself(python, tmp_path):
    done = python("-m", "samestep", "conform", *ARGS, "--out", tmp_path, "--json")
    assert json.loads(done.stdout)["passed"]
    assert "Checking conformance" in done.stderr


def test_a_slow_item_does_not_leave_the_log_silent(monkeypatch):
    lines = []
    repeated = threading.Event()

    class Log:
        def isatty(self):
            return False

        def write(self, line):
            lines.append(line)
            if sum("Waiting: 1 of 2 done" in line for line in lines) >= 2:
                repeated.set()

        def flush(self):
            pass

    monkeypatch.setattr(progress, "HEARTBEAT", 0.01)
    monkeypatch.setattr("sys.stdout", Log())
    with progress.Progress() as shown:
        for item in shown.track(["quick", "slow"], "Waiting"):
            if item == "slow":
                assert repeated.wait(60)
