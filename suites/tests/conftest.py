import os
import re
import shutil
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import impl
from reference.frameworks import java
from reference.worker import is_installed
from suites.cli.app import main
from suites.references import named_python

# No deadline: an example may be the one that compiles a kernel.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[2]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Of a test that is marked ``halved``, every second set of parameters is ``long``."""
    seen = Counter()
    for item in items:
        if item.get_closest_marker("halved"):
            seen[item.function] += 1
            if seen[item.function] % 2 == 0:
                item.add_marker("long")


@pytest.fixture(params=["numba", "numpy"])
def backend(request):
    with impl.use_backend(request.param):
        yield request.param


@pytest.fixture
def threads():
    before = impl.get_num_threads()
    yield impl.set_num_threads
    impl.set_num_threads(before)


@pytest.fixture(scope="session")
def needs():
    """Skips a test whose framework is missing, except in CI, where that fails it."""

    def check(framework):
        if framework == "java":
            present = java.worker_jar()
        else:
            present = named_python(framework) or is_installed(framework)
        if not present:
            # fluid needs a Python of its own, which a machine may have no way to get.
            strict = os.environ.get("SAMESTEP_REQUIRE_LIVE") and framework != "fluid"
            (pytest.fail if strict else pytest.skip)(f"{framework} is not installed")

    return check


@pytest.fixture(scope="session")
def program():
    """A program's path. As with a framework, its lack skips a test, or in CI fails it."""

    def find(name):
        if not (path := shutil.which(name)):
            strict = os.environ.get("SAMESTEP_REQUIRE_LIVE")
            (pytest.fail if strict else pytest.skip)(f"{name} is not installed")
        return path

    return find


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def python():
    """Runs a new interpreter that can import the project."""

    def run(*args, cwd=None, check=True, program=None, **env):
        env = os.environ | {"PYTHONPATH": str(ROOT)} | {k: str(v) for k, v in env.items()}
        command = [program or sys.executable, *map(str, args)]
        done = subprocess.run(
            command, cwd=cwd, env=env, capture_output=True, text=True, timeout=300
        )
        assert not (check and done.returncode), done.stdout + done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def killed_after_replacing(python):
    """Runs the command, and kills it outright as soon as it has replaced a file."""
    code = """
import os, signal, sys, samestep
file, replace = os.path.abspath(sys.argv.pop(1)), os.replace

def fatal(source, target):
    replace(source, target)
    if os.path.abspath(target) == file:
        os.kill(os.getpid(), signal.SIGKILL)

os.replace = fatal
samestep.main()
"""

    def run(file, *args):
        done = python("-c", code, file, *args, check=False)
        assert done.returncode == -signal.SIGKILL, done.stdout + done.stderr

    return run


@pytest.fixture
def samestep(monkeypatch, capsys):
    def run(*args):
        monkeypatch.setattr(sys, "argv", ["samestep", *map(str, args)])
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        # Progress goes to the standard error when the output is JSON.
        return ended.value.code, out + re.sub(r"(?m)^\[\d+:\d\d\] .*\n", "", err)

    return run
