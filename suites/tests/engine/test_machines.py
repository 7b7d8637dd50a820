"""The compiled path on real machines: shared and damaged caches, limits on threads, and no JIT."""

import json
import os
import platform

import pytest

from impl.engine.cores import usable_cores

STEP = """
import numpy as np, impl
from impl.engine.compiled.kernel import kernel
from impl.rules.descent import gradient_descent
w = np.ones(3)
impl.tfjava.GradientDescent(0.5).apply_gradients([(w.copy(), w)])
print(w[0], kernel((gradient_descent,), w.dtype).cache_hits)
"""
COMPILED, LOADED = "0.5 0\n", "0.5 1\n"


@pytest.fixture
def step(python, tmp_path):
    return lambda **env: python("-c", STEP, NUMBA_CACHE_DIR=tmp_path, **env).stdout


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it names two x86 CPUs")
def test_cpus_that_share_a_cache_share_no_file(step, tmp_path):
    old = dict(NUMBA_CPU_NAME="x86-64", NUMBA_CPU_FEATURES="")
    assert step() == COMPILED
    first = {file: file.read_bytes() for file in tmp_path.rglob("*.nb[ic]")}
    assert step(**old) == COMPILED
    assert {file: file.read_bytes() for file in first} == first
    assert len(list(tmp_path.rglob("*.nb[ic]"))) == 2 * len(first)
    assert step() == LOADED
    assert step(**old) == LOADED


def with_a_hole(content):
    """The machine code comes early in a data file, and the file still unpickles."""
    start = content.index(b"\x7fELF") + 64
    return content[:start] + b"\xcc" * 256 + content[start + 256 :]


def test_a_damaged_cache_is_repaired_once(step, tmp_path):
    assert step() == COMPILED
    for pattern, damage in (
        ("*.nbi", lambda content: b""),
        ("kernel*.nbc", lambda content: content[:100]),
        ("kernel*.nbc", with_a_hole),
    ):
        for file in tmp_path.rglob(pattern):
            file.write_bytes(damage(file.read_bytes()))
        assert step() == COMPILED, pattern
        assert step() == LOADED, pattern


def test_with_no_jit_a_step_and_a_loop_run_as_numpy(python):
    code = """
import numba, numpy as np, impl
w = np.ones(100_000, "float16")
impl.torch.optim.SGD([w], lr=0.5).step([w.copy()])
with impl.use_backend("numba"):
    impl.torch.optim.SGD([w], lr=0.5).step([w.copy()])
print(w[-1], impl.tf.scan(numba.njit(lambda total, x: total + x), np.ones(3)))
"""
    assert python("-c", code, NUMBA_DISABLE_JIT=1).stdout == "0.25 [1. 2. 3.]\n"


def test_with_no_jit_no_result_claims_that_compiled_code_ran(python, tmp_path):
    def samestep(command):
        only = "--only", "torch.optim.SGD", "--only", "tf.scan"
        args = "-m", "samestep", command, "--quick", *only, "--out", tmp_path
        source = ["--source=recorded"] if command == "run" else []
        return python(*args, *source, check=False, NUMBA_DISABLE_JIT=1)

    done = samestep("run")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "JIT was disabled" in done.stdout
    assert "numba" not in (tmp_path / "conformance.csv").read_text()
    assert list(json.loads((tmp_path / "run.json").read_text())["stages"]) == ["conformance"]
    refused = samestep("bench")
    assert refused.returncode == 2
    assert "NUMBA_DISABLE_JIT" in refused.stderr


def test_a_limit_on_threads_is_the_default(python):
    code = """
import threading, numpy as np, impl
w = np.ones(10**6)
impl.torch.optim.SGD([w]).step([w.copy()])
print(impl.get_num_threads(), threading.active_count())
"""
    assert python("-c", code, NUMBA_NUM_THREADS=1).stdout == "1 1\n"


@pytest.fixture
def sixteen_cores(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    for name in ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize(
    ("env", "expected"),
    [
        ({}, 16),
        ({"NUMBA_NUM_THREADS": "64"}, 16),
        ({"OMP_NUM_THREADS": "4,2"}, 4),
        ({"NUMBA_NUM_THREADS": "8", "OMP_NUM_THREADS": "1"}, 8),
        ({"NUMBA_NUM_THREADS": "many", "OMP_NUM_THREADS": ""}, 16),
    ],
)
def test_the_environments_limit(sixteen_cores, monkeypatch, tmp_path, env, expected):
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    assert usable_cores(tmp_path) == expected


V1 = {"cpu/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"cpu.max": "150000 100000\n"}, 2),
        ("0::/", {"cpu.max": "max 100000\n"}, 16),
        ("0::/a/b", {"a/cpu.max": "300000 100000", "a/b/cpu.max": "max 100000"}, 3),
        ("0::/a/b", {"a/b/cpu.max": "5000 100000", "other/cpu.max": "max 100000"}, 1),
        # A container sees its own group at the top, whatever the host calls it.
        ("3:cpuset:/\n2:cpu,cpuacct:/docker/1", V1 | {"cpu/cpu.cfs_quota_us": "400000\n"}, 4),
        ("1:cpu:/", V1 | {"cpu/cpu.cfs_quota_us": "-1\n"}, 16),
    ],
)
def test_a_cpu_quota(sixteen_cores, tmp_path, membership, files, expected):
    contents = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (contents | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert usable_cores(tmp_path) == expected
