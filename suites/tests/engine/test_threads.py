import shutil
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import impl
from impl.engine.locks import exclusive
from impl.engine.threads import AWAKE, pool
from impl.tf import raw_ops


def test_use_locking_serialises_updates_through_any_view(backend):
    var, accum, grad = np.zeros(200_000), np.zeros(200_000), np.ones(200_000)

    def update(k):
        # Fresh views, and every other call goes through the memory from the far end.
        order = slice(None, None, -1 if k % 2 else 1)
        with impl.use_backend(backend):
            raw_ops.ResourceApplyMomentum(var[order], accum[order], 1, grad, 1, use_locking=True)

    with ThreadPoolExecutor(4) as callers:
        list(callers.map(update, range(120)))
    assert (accum == 120).all()
    assert (var == -120 * 121 / 2).all()


def test_a_locking_op_waits_for_its_own_memory_only():
    memory = np.zeros(8)

    def update(part):
        thread = threading.Thread(
            target=raw_ops.ResourceApplyGradientDescent, args=(memory[part], 1.0, np.ones(4), True)
        )
        thread.start()
        return thread

    with exclusive([memory[:3]]):
        update(slice(4, 8)).join()
        waiting = update(slice(0, 4))
        waiting.join(0.2)
        assert memory.tolist() == [0] * 4 + [-1] * 4
    waiting.join()
    assert (memory == -1).all()


def test_a_refused_op_lets_go_of_its_lock():
    var = np.zeros(3)
    with pytest.raises(ValueError, match="shape"):
        raw_ops.ResourceApplyGradientDescent(var, 1.0, np.ones(2), use_locking=True)
    raw_ops.ResourceApplyGradientDescent(var, 1.0, np.ones(3), use_locking=True)
    assert (var == -1).all()


def test_several_threads_share_the_helpers(threads):
    threads(3)

    def train(k):
        w = np.zeros(500_001, "float32")
        optimizer = impl.torch.optim.SGD([w], lr=k)
        for _ in range(20):
            optimizer.step([np.ones_like(w)])
        return np.unique(w).tolist()

    with ThreadPoolExecutor(4) as callers:
        assert list(callers.map(train, range(1, 5))) == [[-20], [-40], [-60], [-80]]


def test_a_forked_child_has_threads_of_its_own(python):
    code = """
import os, threading, numpy as np, impl
impl.set_num_threads(2)
w = np.zeros(10**6)
step = lambda: impl.tf.raw_ops.ResourceApplyGradientDescent(w, 1.0, np.ones_like(w), True)
step()
if not os.fork():
    step()
    print(np.unique(w), threading.active_count(), flush=True)
    os._exit(0)
os.wait()
"""
    assert python("-c", code).stdout == "[-2.] 2\n"


FORK = """
import faulthandler, os, sys, threading, time, numpy as np, impl
w = np.zeros(3)
step = lambda w: impl.tf.raw_ops.ResourceApplyGradientDescent(w, 1.0, np.ones_like(w))
inside = threading.Event()
def linger(*_):
    if not inside.is_set():
        inside.set()
        time.sleep(0.5)
class Lingering:
    def find_spec(self, name, *_):
        if name == "impl.engine.compiled.survey":
            linger()
def hold(lock):
    with lock:
        linger()
def register():
    jit._inline = lambda function, inline=jit._inline: (linger(), inline(function))
    impl.torch.optim.RAdam([v := np.ones(3)]).step([v + 1])
if sys.argv[1] == "importing":
    sys.meta_path.insert(0, Lingering())
    other = lambda: step(np.zeros(3))
else:
    step(np.zeros(3))
    from impl.engine.compiled import jit
    from llvmlite.binding.ffi import lib
    from numba.core.compiler_lock import global_compiler_lock
    other = {
        "registering": register,
        "compiling": lambda: hold(global_compiler_lock),
        "in LLVM": lambda: hold(lib._lock),
    }[sys.argv[1]]
threading.Thread(target=other).start()
inside.wait()
child = os.fork()
faulthandler.dump_traceback_later(120, exit=True)
if child:
    os.wait()
# In a thread that is not the one that forked, which may take its own locks again.
later = threading.Thread(target=step, args=[w := w.astype("float32")])
later.start(), later.join()
print(w, flush=True)
os._exit(0)
"""


@pytest.mark.parametrize("doing", ["importing", "registering", "compiling", "in LLVM"])
def test_both_sides_of_a_fork_can_compile_whatever_another_thread_was_doing(python, doing):
    done = python("-W", "ignore::DeprecationWarning", "-c", FORK, doing)
    assert done.stdout == "[-1. -1. -1.]\n" * 2
    assert done.stderr == ""


def test_a_ctrl_c_as_a_helper_is_woken_does_not_lose_it(threads):
    threads(2)
    w, g = np.zeros(10**6, "float32"), np.ones(10**6, "float32")
    puts = []

    def interrupt_the_first(frame, event, function):
        if event == "c_call" and function == pool.jobs.put:
            puts.append(function)
            if len(puts) == 1:
                raise KeyboardInterrupt

    def step_from_sleep():
        for _ in range(100):
            time.sleep(0.1)
            if not pool.words[AWAKE] and pool.jobs.empty():
                break
        sys.setprofile(interrupt_the_first)
        try:
            raw_ops.ResourceApplyGradientDescent(w, 1.0, g)
        finally:
            sys.setprofile(None)

    with pytest.raises(KeyboardInterrupt):
        step_from_sleep()
    step_from_sleep()
    assert len(puts) == 2


@pytest.mark.parametrize(("count", "error"), [(0, ValueError), (1.5, TypeError)])
def test_a_bad_thread_count_is_refused(count, error):
    with pytest.raises(error, match="count"):
        impl.set_num_threads(count)


def test_an_unknown_backend_is_refused():
    with pytest.raises(ValueError, match="'cuda'"):
        impl.use_backend("cuda")


STEP = """
import numpy as np, impl
w = np.zeros(10**5)
impl.tf.raw_ops.ResourceApplyGradientDescent(w, 1.0, np.ones_like(w))
print(np.unique(w))
"""


def test_several_processes_compile_into_one_cold_cache(python, tmp_path):
    def step(_):
        return python("-c", STEP, NUMBA_CACHE_DIR=tmp_path).stdout

    with ThreadPoolExecutor(2) as callers:
        assert list(callers.map(step, range(3))) == ["[-1.]\n"] * 3
    assert len(list(tmp_path.rglob("kernel.*.nbi"))) == 1


def test_a_step_needs_no_folder_that_it_can_write_to(python, root, tmp_path):
    # A file in a folder's place stops even root.
    copy = shutil.copytree(
        root / "impl", tmp_path / "impl", ignore=shutil.ignore_patterns("__pyc*")
    )
    (blocked := copy / "engine/compiled/__pycache__").touch()
    homes = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), blocked)
    assert python("-c", STEP, cwd=tmp_path, **homes).stdout == "[-1.]\n"
    assert not list(tmp_path.rglob("*.nbi"))


def test_torchs_thread_count_is_left_alone(needs, python):
    needs("torch")
    code = f"import torch\ntorch.set_num_threads(1)\n{STEP}print(torch.get_num_threads())"
    assert python("-c", code).stdout == "[-1.]\n1\n"


def test_many_short_steps_lose_no_unit_and_repeat_none(threads):
    threads(4)
    w, g = np.zeros(70_001, "float32"), np.ones(70_001, "float32")
    for _ in range(5_000):
        raw_ops.ResourceApplyGradientDescent(w, 1.0, g)
    assert np.unique(w).tolist() == [-5_000]
