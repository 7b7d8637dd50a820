"""Wherever Ctrl-C falls, a step has been taken wholly or not at all."""

import itertools
import sys
import threading

import numpy as np
import pytest

import impl


def torch_run(params):
    optimizer = impl.torch.optim.Adagrad(params, lr=0.1)
    grads = [np.ones(3), impl.IndexedSlices([1, 2, 3], [0, 2, 0])]
    return lambda: optimizer.step(grads), lambda: optimizer.state_dict()["state"]


def java_run(params):
    optimizer = impl.tfjava.Nadam()

    def step():
        optimizer.apply_gradients([(np.ones(3), w) for w in params])

    return step, lambda: (
        optimizer.iterations,
        optimizer.mu_product,
        optimizer.get_slot(params[1], "m"),
    )


def keras_run(params):
    optimizer = impl.keras.optimizers.Nadam(use_ema=True)
    grads = [np.ones(3), np.ones(3)]
    return lambda: optimizer.apply(grads, params), lambda: [v.array for v in optimizer.variables]


def adam_run(params):
    optimizer = impl.torch.optim.Adam(params)
    return lambda: optimizer.step([np.ones(3)] * 2), lambda: optimizer.state_dict()["state"]


def train_run(params):
    optimizer = impl.tf.train.AdamOptimizer()
    pairs = [(np.ones(3), w) for w in params]
    return lambda: optimizer.apply_gradients(pairs), lambda: optimizer.state_dict(params)


def raw_run(params):
    op = impl.tf.raw_ops.ResourceSparseApplyMomentum
    return lambda: op(*params, 0.1, [1, 2, 3], [0, 2, 0], 0.5), lambda: None


def interrupted(step, line):
    """Raises at that line of those that the step runs in impl. False if there are fewer."""
    lines = itertools.count()

    def trace(frame, event, arg):
        if event == "line" and next(lines) == line:
            raise KeyboardInterrupt
        module = frame.f_globals.get("__name__", "")
        # Thousands of lines of a recording only write on its own tape.
        return trace if module.startswith("impl.") and module != "impl.symbols" else None

    sys.settrace(trace)
    try:
        step()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(None)
    return False


def warm_up(build, params):
    """So that importing and compiling are not among the lines."""
    step, _ = build(params)
    for _ in range(3):
        step()


@pytest.mark.parametrize("build", [torch_run, java_run, raw_run])
def test_an_interrupt_at_any_line(backend, build):
    warm_up(build, list(np.ones((3, 2)).T))
    outcomes = []
    for line in itertools.count():
        memory = np.ones((3, 2))
        step, state = build([memory[:, 0], memory[:, 1]])
        step()
        # The error state keeps an interrupt at the end of a ``with`` from leaking out of NumPy's.
        with np.errstate():
            stopped = interrupted(step, line)
        outcomes.append(repr((memory, state())))
        if not stopped:
            break
    assert outcomes[0] != outcomes[-1]
    assert set(outcomes) == {outcomes[0], outcomes[-1]}
    # A lock that an interrupt had left held would stop every other thread's steps.
    other = threading.Thread(target=warm_up, args=[build, [np.ones(3), np.ones(3)]], daemon=True)
    other.start()
    other.join(60)
    assert not other.is_alive()


@pytest.mark.parametrize("build", [adam_run, java_run, train_run, keras_run])
def test_an_interrupt_at_any_line_of_the_first_step(build):
    """The step that follows is then the first or the second."""

    def outcome(line):
        params = [np.ones(3), np.ones(3)]
        step, state = build(params)
        with np.errstate():
            stopped = interrupted(step, line)
        step()
        return stopped, repr((params, state()))

    outcomes = []
    warm_up(build, [np.ones(3), np.ones(3)])
    for line in itertools.count():
        stopped, result = outcome(line)
        outcomes.append(result)
        if not stopped:
            break
    assert outcomes[0] != outcomes[-1]
    assert set(outcomes) == {outcomes[0], outcomes[-1]}
