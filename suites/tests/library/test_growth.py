"""Long loops: what they keep, how much work they do, and that they can be interrupted or shared."""

import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from impl import tf

MB = 2**20


def peak(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("graph", [False, True])
@pytest.mark.parametrize(
    "body",
    [lambda w, x: x + w, lambda w, x: x * 0.5 + w.assign_add(x * 0 + 1)],
    ids=["read", "assign"],
)
def test_rounds_on_a_large_variable_keep_nothing(body, graph):
    w, n = tf.Variable(np.ones(MB // 4, "float32")), tf.placeholder("int32", [])

    def loop():
        start = 0, np.zeros(w.shape, "float32")
        last = tf.while_loop(
            lambda i, x: i < (n if graph else 200), lambda i, x: (i + 1, body(w, x)), start
        )
        assert (tf.Session().run(last, {n: 200}) if graph else last)[0] == 200

    assert peak(loop) < 20 * MB


def test_a_loop_beside_a_gradient_is_not_recorded():
    w, u, n = tf.Variable(np.ones(MB // 8)), tf.Variable(1.0), tf.placeholder("int32", [])
    last = tf.while_loop(lambda i, x: i < n, lambda i, x: (i + 1, x + w), (0, w))
    step = tf.train.GradientDescentOptimizer(0.5).minimize(u * u)
    # The first step may compile its kernel.
    tf.Session().run(step)
    u.assign(1.0)
    assert peak(lambda: tf.Session().run([last, step], {n: 200})) < 20 * MB
    assert u.numpy() == 0


def test_a_sum_over_many_batches_lets_go_of_them():
    w, totals = tf.Variable(np.ones(MB // 8)), [0.0]

    def epoch():
        for _ in range(600):
            totals[0] += tf.reduce_mean(w * np.ones(w.shape))

    assert peak(epoch) < 100 * MB
    assert totals[0].numpy() == 600
    with pytest.raises(ValueError, match="too many eager ops"):
        tf.Session().run(totals[0])


@pytest.mark.parametrize("loop", ["map_fn", "scan"])
def test_the_gradient_through_a_loop_takes_linear_work_and_memory(loop):
    """Work is counted in calls, and what a quadratic gradient would allocate shows in the peak."""

    def cost(length):
        w, calls = tf.Variable(np.ones((length, 8))), [0]
        body = {"map_fn": lambda x: x * x, "scan": lambda a, x: a * 0.5 + x}[loop]
        optimizer = tf.train.GradientDescentOptimizer(1.0)

        def count(*_):
            calls[0] += 1

        sys.setprofile(count)
        try:
            memory = peak(lambda: optimizer.compute_gradients(lambda: getattr(tf, loop)(body, w)))
        finally:
            sys.setprofile(None)
        return np.array([calls[0], memory])

    cost(10)
    assert (cost(400) < 5 * cost(100)).all()


def test_no_thread_loses_anothers_assignment():
    v = tf.Variable(0)
    bad = tf.placeholder("int32", []) // 0

    def work(_):
        for _ in range(2000):
            v.assign_add(1)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert v.numpy() == 8000

    with tf.Graph().as_default():
        add = v.assign_add(1)

    def fail(_):
        for _ in range(200):
            with pytest.raises(tf.errors.InvalidArgumentError, match="zero"):
                tf.Session().run([bad, add], {bad.inputs[0]: 1})
            tf.Session().run(add)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(fail, range(4)))
    assert v.numpy() == 8800


@pytest.mark.parametrize(
    "loop",
    [
        "impl.tf.while_loop(njit(lambda x: x < n), njit(lambda x: x * 0.5), [np.float64(1)])",
        "impl.keras.ops.fori_loop(np.int64(0), np.int64(n), njit(lambda i, x: x * 0.5 + 1), 1.0)",
    ],
)
def test_ctrl_c_ends_an_endless_jitted_loop(python, loop):
    code = f"""
import signal, numpy as np, impl
from numba import njit
from impl.flow import compiled
n, bursts = 2**62, compiled._bursts
def interrupted_soon(total):
    for count, rounds in enumerate(bursts(total)):
        if count == 1:
            signal.setitimer(signal.ITIMER_REAL, 0.3)
        yield rounds
compiled._bursts = interrupted_soon
signal.signal(signal.SIGALRM, signal.default_int_handler)
try:
    {loop}
except KeyboardInterrupt:
    print("interrupted")
"""
    assert python("-c", code).stdout == "interrupted\n"
