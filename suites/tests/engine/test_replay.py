"""A recorded step gives the bits of the plain one, and sees every change."""

import gc
import threading
import weakref
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal, assert_equal

import impl
from impl.engine import backend_named
from impl.engine.compiled.replay import Replay
from impl.optimizer.base import Optimizer
from impl.records import Role, record_of
from reference.optimizers.protocol import Gradient, Setup
from reference.trace import run
from suites import catalogue
from suites.conformance.verdict import judge
from suites.core.subjects import subject
from suites.core.subjects.adapters import adapter_of
from suites.references import References
from suites.tests.engine.owners import OWNERS

TORCH, KERAS, PADDLE = impl.torch.optim, impl.keras.optimizers, impl.paddle.optimizer
#: Paddle's ASGD picks another slot at each step. Muon's products are NumPy's. Hugging Face's
#: Adafactor has no learning rate by default, and an integer for its counter.
NEVER_RECORDED = {
    "paddle.optimizer.ASGD",
    "torch.optim.Muon",
    "keras.optimizers.Muon",
    "transformers.Adafactor",
}
RECORDED = [op for op in OWNERS if op.id not in NEVER_RECORDED]


def plainly():
    """A backend of the user's own sees each step, so none is replayed."""
    return impl.use_backend(lambda batches: backend_named("numba")(batches))


@pytest.fixture
def replayed(monkeypatch):
    """For each attempt to replay a step, whether it was taken."""
    taken, original = [], Replay.__call__

    def counting(*args):
        taken.append(original(*args))
        return taken[-1]

    monkeypatch.setattr(Replay, "__call__", counting)
    return taken


def adapter_for(op, dtype, shapes=((2, 3), (3,))):
    random = np.random.default_rng(0)
    weights = [random.normal(size=shape).astype(dtype) for shape in shapes]
    setup = Setup(weights, dict(op.bench.args), changing=[op.record.argument(Role.RATE)])
    return adapter_of(op.record, setup)


def gradients_for(adapter, step):
    random = np.random.default_rng(step)
    return [Gradient(random.normal(size=w.shape).astype(w.dtype)) for w in adapter.weights()]


def contents(adapter):
    """With their types: a counter must stay the kind of number that it was."""
    entries = adapter.optimizer._entries()
    typed = [{name: (type(x), np.array(x)) for name, x in entry.items()} for entry in entries]
    return [np.array(w) for w in adapter.weights()], typed


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("op", OWNERS, ids=lambda op: op.id)
def test_steps_are_replayed_at_a_changing_rate_and_have_the_plain_bits(op, dtype, replayed):
    ends = []
    for way in (nullcontext, plainly):
        shapes = [(2, 3)] if op.record.takes.only_matrices else [(2, 3), (3,)]
        adapter, rate = adapter_for(op, dtype, shapes), op.record.argument(Role.RATE)
        with way():
            for step in range(20):
                adapter.set(rate, op.bench.args[rate] / (1 + step))
                adapter.step(gradients_for(adapter, step))
        ends.append(contents(adapter))
    assert_equal(*ends)
    assert replayed[-15:] == ([] if op.id in NEVER_RECORDED else [True] * 15)


@pytest.mark.parametrize("op", RECORDED, ids=lambda op: op.id)
def test_every_case_of_the_catalogue_has_the_plain_bits(op):
    for config, case in op.cases(catalogue.SEED):
        if config.refused or "$impl" in case.args or case.dtype != "float32":
            continue
        short = replace(case, steps=min(case.steps, 12))
        with plainly():
            plain = run(subject, short)
        assert_equal(run(subject, short).values, plain.values, err_msg=config.name)


@pytest.mark.parametrize("op", RECORDED, ids=lambda op: op.id)
def test_conformance_runs_through_the_replayed_step(op, replayed):
    config, case = next(op.cases(catalogue.SEED))
    with References([op], "recorded") as references:
        trace = references[op.framework_of(config)].request(op, case).result()
    judge(op, config, case, trace, "numba", pinned=False)
    assert sum(replayed) > case.steps / 2


def entry_of(adapter):
    return adapter.optimizer._state[adapter.optimizer._parameters()[0]]


def with_each_slot(change):
    def edit(adapter, gradients):
        entry = entry_of(adapter)
        for name, slot in entry.items():
            if np.ndim(slot):
                entry[name] = change(slot)

    return edit


def with_each_counter(change):
    def edit(adapter, gradients):
        for holder in (entry_of(adapter), adapter.optimizer._state.shared[0]):
            for name, counter in holder.items():
                if not np.ndim(counter):
                    holder[name] = change(counter)

    return edit


def setting(role, value):
    def edit(adapter, gradients):
        optimizer = adapter.optimizer
        name, _, index = (record_of(optimizer).argument(role) or "").partition("[")
        if name and hasattr(optimizer, "param_groups"):
            group = optimizer.param_groups[0]
            group[name] = (value, group[name][1]) if index else value
        elif name:
            optimizer._set(name, value)

    return edit


def first_gradient(change):
    def edit(adapter, gradients):
        values = change(gradients[0].values, adapter.weights()[0])
        gradients[0] = None if values is None else Gradient(values)

    return edit


def halved(array):
    array[...] = array // 2 if array.dtype.kind == "i" else array / 2
    return array


def toggle_writing(adapter, gradients):
    flags = adapter.weights()[1].flags
    flags.writeable = not flags.writeable


EDITS = {
    "epsilon": setting(Role.EPSILON, 0.125),
    "beta1": setting(Role.BETA1, 0.5),
    "momentum": setting(Role.MOMENTUM, 0.5),
    "decay": setting(Role.WEIGHT_DECAY, 0.25),
    "a setting that is no number": setting(Role.EPSILON, "small"),
    "slots, in place": with_each_slot(halved),
    "other slots": with_each_slot(lambda slot: slot / 2),
    "slots in another order": with_each_slot(np.asfortranarray),
    "counters, in place": with_each_counter(lambda x: halved(x) if type(x) is np.ndarray else x),
    "other counters": with_each_counter(lambda x: x * 2 if x.shape or np.isscalar(x) else x.copy()),
    "counters as arrays": with_each_counter(np.array),
    "an emptied entry": lambda adapter, gradients: entry_of(adapter).clear(),
    "a saved state": lambda adapter, gradients: adapter.load(adapter.save()),
    "a weight, in place": lambda adapter, gradients: adapter.weights()[0].__imul__(0.5),
    "a read-only weight": toggle_writing,
    "no gradient": first_gradient(lambda g, w: None),
    "a strided gradient": first_gradient(lambda g, w: np.asfortranarray(g)),
    "the weight as its gradient": first_gradient(lambda g, w: w),
    "a gradient of another shape": first_gradient(lambda g, w: g.T.copy()),
    "a gradient of another dtype": first_gradient(lambda g, w: g.astype("float16")),
    "a gradient as a list": first_gradient(lambda g, w: g.tolist()),
}


def outcome(call):
    try:
        call()
    except Exception as error:
        return type(error), str(error)
    return None


def history(op, edits):
    adapter, seen = adapter_for(op, "float32"), []
    for number, name in enumerate(edits):
        # Enough steps for a recording, however long the wait for one has grown.
        adapter.optimizer._replays.__init__()
        for step in range(4):
            gradients = gradients_for(adapter, 4 * number + step)
            if step == 3:
                seen.append(outcome(lambda: EDITS[name](adapter, gradients)))  # noqa: B023
            seen.append(outcome(lambda: adapter.step(gradients)))  # noqa: B023
            seen.append(contents(adapter))
    return seen


@settings(max_examples=300)
@given(st.sampled_from(RECORDED), st.lists(st.sampled_from(list(EDITS)), min_size=1, max_size=4))
def test_any_changes_between_steps_give_the_plain_values_and_errors(op, edits):
    with plainly():
        plain = history(op, edits)
    assert_equal(history(op, edits), plain)


def stepped(make, edit, way):
    w, frozen = np.ones(3), np.ones(2)
    optimizer = make([w, frozen])
    with way():
        for step in range(12):
            if step == 6:
                edit(optimizer)
            optimizer.step([w * step, None])
    return w, frozen


def in_group(change):
    return lambda optimizer: change(optimizer.param_groups[0])


@pytest.mark.parametrize(
    ("make", "edit"),
    [
        (TORCH.Adam, in_group(lambda group: group.update(lr=np.float32(0.3)))),
        (TORCH.Adam, in_group(lambda group: group.update(lr=1))),
        (TORCH.Adam, in_group(lambda group: group.update(maximize=True))),
        (TORCH.Adam, in_group(lambda group: group["params"].__setitem__(0, np.ones(3)))),
        (TORCH.Adam, lambda optimizer: optimizer.state.clear()),
        (TORCH.Adam, lambda optimizer: setattr(optimizer, "state", {})),
        (
            TORCH.Adam,
            lambda optimizer: optimizer.param_groups.append(
                optimizer.param_groups.pop() | {"lr": 0.5}
            ),
        ),
        (
            lambda params: TORCH.Adam([{"params": params, "betas": [0.9, 0.99]}]),
            in_group(lambda group: group["betas"].__setitem__(0, 0.1)),
        ),
        (
            lambda params: TORCH.Adam(params, eps=np.array(1e-8)),
            in_group(lambda group: group["eps"].fill(0.5)),
        ),
        (
            lambda params: TORCH.Adam(params, lr=np.array(0.1)),
            in_group(lambda group: group["lr"].fill(0.5)),
        ),
        (
            lambda params: PADDLE.SGD(0.1, params, grad_clip=impl.paddle.nn.ClipGradByValue(9.0)),
            in_group(lambda group: setattr(group["grad_clip"], "max", 0.1)),
        ),
        (
            lambda params: PADDLE.SGD(0.1, params, grad_clip=impl.paddle.nn.ClipGradByNorm(9.0)),
            in_group(lambda group: setattr(group["grad_clip"], "clip_norm", 0.1)),
        ),
        (
            lambda params: PADDLE.SGD(PADDLE.lr.StepDecay(0.1, 1), params),
            lambda optimizer: optimizer._learning_rate.step(),
        ),
    ],
)
def test_a_change_within_a_group_is_seen(make, edit):
    assert_equal(stepped(make, edit, nullcontext), stepped(make, edit, plainly))
    assert (stepped(make, edit, nullcontext)[0] != stepped(make, id, nullcontext)[0]).all()


def test_a_branch_on_a_counter_is_taken_anew():
    """ASGD starts to average at step t0."""
    ends = []
    for way in (nullcontext, plainly):
        optimizer = TORCH.ASGD([w := np.ones(2)], t0=9)
        with way():
            for _ in range(20):
                optimizer.step([w + 1])
        ends.append(optimizer.state[w])
    assert_equal(*ends)
    assert ends[0]["mu"] == 1 / 11


def test_a_function_for_the_rate_is_called_once_in_each_step(replayed):
    for kind in (KERAS.SGD, impl.tf.train.GradientDescentOptimizer):
        calls, w = [], np.zeros(2, "float32")
        optimizer = kind(lambda: calls.append(0) or float(len(calls)))  # noqa: B023
        for step in range(10):
            optimizer.apply_gradients([([1, 1] if step == 7 else np.ones_like(w), w)])
        assert_array_equal(w, -sum(range(1, 11)))
    assert any(replayed)


def test_other_variables_and_another_global_step_are_seen():
    a, b, first, second = np.zeros(1), np.zeros(1), np.array(0), np.array(0)
    optimizer = impl.tf.train.GradientDescentOptimizer(1.0)
    for w, counter in [(a, first), (a, second), (b, second), (b, None)]:
        for _ in range(20):
            optimizer.apply_gradients([(np.ones(1), w)], counter)
    assert_equal([a[0], b[0], first, second], [-40, -40, 20, 40])


def test_a_subclass_is_not_recorded(replayed):
    class Noisy(TORCH.SGD):
        pass

    optimizer = Noisy([w := np.ones(2)])
    for _ in range(5):
        optimizer.step([w + 1])
    assert not replayed


def test_a_setting_that_changes_at_each_step_is_seldom_recorded(monkeypatch):
    attempts, original = [], Optimizer._record_step
    monkeypatch.setattr(Optimizer, "_record_step", lambda *x: attempts.append(original(*x)))
    optimizer = TORCH.SGD([w := np.ones(2)], momentum=0.9)
    for step in range(1000):
        optimizer.param_groups[0]["momentum"] = 1 / (2 + step)
        optimizer.step([w + 1])
    assert 1 <= len(attempts) <= 10


def test_a_recording_keeps_neither_the_optimizer_nor_a_gradient_alive(replayed):
    optimizer, gradients = TORCH.Adam([w := np.ones(2)]), []
    gc.disable()
    try:
        for _ in range(5):
            gradient = w + 1
            gradients.append(weakref.ref(gradient))
            optimizer.step([gradient])
        slot = weakref.ref(optimizer.state[w]["exp_avg"])
        del gradient
        assert not any(ref() is not None for ref in gradients)
        del optimizer
        assert slot() is None
    finally:
        gc.enable()
    assert any(replayed)


def test_two_threads_may_step_one_optimizer():
    """Their steps race, as they do in torch. No gradient is read after it was freed."""
    optimizer = TORCH.SGD([w := np.zeros(200_000)], lr=1.0)

    def work():
        for _ in range(200):
            optimizer.step([np.ones_like(w)])

    threads = [threading.Thread(target=work) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert ((w >= -400) & (w <= -1) & (w % 1 == 0)).all()


def test_what_cannot_be_recorded_raises_nothing_after_the_step():
    a, b = np.ones(2), np.ones(2)
    optimizer = PADDLE.SGD(0.125, [{"params": [a]}, {"params": [b]}])
    optimizer.param_groups[1]["learning_rate"] = None
    optimizer.notes = {}
    optimizer.notes["all"] = optimizer.notes
    for _ in range(4):
        optimizer.step([np.ones(2), None])
    assert_array_equal(a, 0.5)
