"""The kept plan sees every change, the state survives a copy, and both take linear time."""

import copy
import pickle
import sys
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal, assert_equal

import impl
from impl.memory import overlapping
from impl.optimizer import plan

TORCH, KERAS, PADDLE = impl.torch.optim, impl.keras.optimizers, impl.paddle.optimizer


def stepper(kind, params):
    """An optimizer of any dialect, and a function of it, its parameters and their gradients."""
    if issubclass(kind, TORCH.Optimizer):
        return kind(params), lambda optimizer, _, grads: optimizer.step(grads)
    if issubclass(kind, PADDLE.Optimizer):
        return kind(parameters=params), lambda optimizer, _, grads: optimizer.step(grads)
    return kind(), lambda optimizer, own, grads: optimizer.apply_gradients(
        zip(grads, own, strict=True)
    )


ADAMS = [TORCH.Adam, PADDLE.Adam, KERAS.Adam, impl.tf.train.AdamOptimizer, impl.tfjava.Adam]


@pytest.fixture
def plans_made(monkeypatch):
    made, original = [], plan.Plan.__init__

    def counting(self, *args):
        made.append(self)
        original(self, *args)

    monkeypatch.setattr(plan.Plan, "__init__", counting)
    return made


@pytest.mark.parametrize("kind", ADAMS)
def test_the_plan_is_kept_from_the_second_step_on(kind, plans_made):
    params = [np.ones(2), np.ones(3, "f")]
    optimizer, step = stepper(kind, params)
    for _ in range(10):
        step(optimizer, params, [np.ones_like(w) for w in params])
    assert len(plans_made) <= 2


def test_a_new_learning_rate_or_clipping_factor_needs_no_new_plan(plans_made):
    params, optimizer = [np.ones(2), np.ones(3)], KERAS.Adam(clipnorm=0.5)
    for step in range(1, 10):
        optimizer.learning_rate = 1 / step
        optimizer.apply([step * np.ones_like(w) for w in params], params)
    assert len(plans_made) == 1


def swapped(optimizer, w):
    optimizer.param_groups[0]["params"].reverse()


EDITS = {
    "nothing": lambda optimizer, w: None,
    "the rate": lambda optimizer, w: optimizer.param_groups[0].update(lr=0.5),
    "the decay": lambda optimizer, w: optimizer.param_groups[1].update(weight_decay=0.5),
    "a count": lambda optimizer, w: optimizer.state[w] and optimizer.state[w].update(step=9.0),
    "a count as an array": lambda optimizer, w: (
        optimizer.state[w] and optimizer.state[w].update(step=np.array(4.0))
    ),
    "a slot": lambda optimizer, w: (
        optimizer.state[w] and optimizer.state[w].update(exp_avg=np.ones(2))
    ),
    "an emptied entry": lambda optimizer, w: optimizer.state[w].clear(),
    "a removed entry": lambda optimizer, w: optimizer.state.pop(w, None),
    "an emptied state": lambda optimizer, w: optimizer.state.clear(),
    "a new state": lambda optimizer, w: setattr(optimizer, "state", {}),
    "a reload": lambda optimizer, w: optimizer.load_state_dict(optimizer.state_dict()),
    "the order": swapped,
    "a move to the other group": lambda optimizer, w: optimizer.param_groups[1]["params"].extend(
        optimizer.param_groups[0]["params"].pop() for _ in optimizer.param_groups[0]["params"][:1]
    ),
}
MOVES = st.tuples(st.sampled_from(sorted(EDITS)), st.integers(0, 3), st.integers(0, 11))


@given(st.lists(MOVES, min_size=3, max_size=12))
def test_a_kept_plan_takes_the_steps_of_a_new_one(moves):
    def run(keeps):
        params = [np.full(2, i + 1.0) for i in range(4)]
        optimizer = TORCH.Adam([{"params": params[:3]}, {"params": params[3:]}], 0.1)
        for edit, position, skipped in moves:
            EDITS[edit](optimizer, params[position])
            grads = [None if i == skipped else np.array([i, -1.0]) for i in range(4)]
            for _ in range(3):
                if not keeps:
                    optimizer._planner = copy.copy(optimizer._planner)
                optimizer.step(grads)
        return params, optimizer.state_dict()

    assert_equal(run(keeps=True), run(keeps=False))


def test_a_weight_that_has_become_read_only_is_refused():
    optimizer = TORCH.SGD([w := np.ones(2)], momentum=0.5)
    for _ in range(3):
        optimizer.step([np.ones(2)])
    w.flags.writeable = False
    with pytest.raises(ValueError, match="parameter 0 is read-only"):
        optimizer.step([np.ones(2)])


@pytest.mark.parametrize("kind", ADAMS)
@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("copied", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_of_an_optimizer_and_its_memmap_goes_on(kind, named, copied, tmp_path):
    w = np.memmap(tmp_path / "w", np.float64, "w+", shape=3)
    given = impl.Variable(w, "w") if named else w
    optimizer, step = stepper(kind, [given])
    step(optimizer, [given], [np.array([1.0, 2, 3])])
    other, its_given, its_w = copied((optimizer, given, w))
    for pair in ((optimizer, [given]), (other, [its_given])):
        step(*pair, [np.array([3.0, -2, 1])])
    assert_array_equal(its_w, w)


@pytest.mark.parametrize("kind", [KERAS.Adam, impl.tf.train.AdamOptimizer, impl.tfjava.Adam])
def test_a_copy_without_its_variables_refuses_the_originals(kind):
    optimizer, pairs = kind(), [(np.ones(2), w := np.ones(2))]
    optimizer.apply_gradients(pairs)
    before = w.copy()
    with pytest.raises(ValueError, match=r"variable 0 is (new to this optimizer|not one of)"):
        copy.deepcopy(optimizer).apply_gradients(pairs)
    assert_array_equal(w, before)


def test_a_copy_with_its_variables_takes_a_new_one_too():
    optimizer, w = impl.tf.train.MomentumOptimizer(1.0, 0.5), np.zeros(2)
    optimizer.apply_gradients([(np.ones(2), w)])
    optimizer, w = copy.deepcopy((optimizer, w))
    optimizer.apply_gradients([(np.ones(2), w), (np.ones(2), new := np.zeros(2))])
    assert_array_equal([w, new], [[-2.5] * 2, [-1] * 2])


def calls_in(function):
    """A measure of work that no other process can disturb."""
    count = 0

    def profile(frame, event, argument):
        nonlocal count
        count += 1

    sys.setprofile(profile)
    try:
        function()
    finally:
        sys.setprofile(None)
    return count


def columns(kind, count):
    params = list(np.ones((5, count)).T)
    optimizer, step = stepper(kind, params)
    for _ in range(3):
        step(optimizer, params, list(np.ones((5, count)).T))


def groups(kind, count):
    optimizer, step = stepper(kind, [{"params": [np.ones(2)]} for _ in range(count)])
    step(optimizer, None, [np.ones(2)] * count)


@pytest.mark.parametrize(
    ("work", "kind"),
    [*((columns, kind) for kind in ADAMS), (groups, TORCH.Adam), (groups, PADDLE.Adam)],
)
def test_the_work_is_in_proportion_to_the_parameters(work, kind):
    work(kind, 2)
    few, many = (calls_in(lambda count=count: work(kind, count)) for count in (50, 400))
    assert many < 9 * few


@st.composite
def views(draw):
    def part(length):
        start = draw(st.integers(0, length - 1))
        step = draw(st.sampled_from([1, 1, 2, 3, -1]))
        return slice(start, draw(st.none() | st.integers(0, length)), step)

    shape = draw(st.sampled_from([(48,), (6, 8), (8, 6), (2, 4, 6), (4, 12)]))
    return shape, tuple(map(part, shape)), draw(st.booleans())


@given(st.lists(views(), min_size=2, max_size=8))
def test_overlap_is_what_numpy_finds_pair_by_pair(drawn):
    memory = np.zeros(48)
    arrays = [memory.reshape(shape)[index] for shape, index, _ in drawn]
    arrays = [x.T if turned else x for x, (*_, turned) in zip(arrays, drawn, strict=True)]
    pairs = combinations(range(len(arrays)), 2)
    expected = [(i, j) for i, j in pairs if np.shares_memory(arrays[i], arrays[j])]
    assert sorted(overlapping(arrays)) == expected
