import pickle
from collections import defaultdict
from copy import deepcopy

import numpy as np
import pytest
from numpy.testing import assert_array_equal, assert_equal

import impl
from impl.torch import optim

OPTIONS = {
    optim.SGD: dict(momentum=0.9, dampening=0.2),
    optim.Adam: dict(amsgrad=True),
    optim.AdamW: {},
    optim.Adagrad: dict(lr_decay=0.1),
    optim.RMSprop: dict(momentum=0.5, centered=True),
    optim.NAdam: {},
}


def model():
    return [np.linspace(-1, 1, 6, dtype="float32").reshape(2, 3).T, np.array(2.0)]


def train(optimizer, steps):
    params = [w for group in optimizer.param_groups for w in group["params"]]
    for _ in range(steps):
        optimizer.step([np.sin(3 * w) for w in params])
    return params


@pytest.mark.parametrize("kind", OPTIONS)
@pytest.mark.parametrize("saved_at", [0, 1, 4])
def test_a_restored_optimizer_continues_bit_for_bit(kind, saved_at):
    optimizer = kind(model(), lr=0.1, **OPTIONS[kind])
    weights, state = deepcopy(train(optimizer, saved_at)), optimizer.state_dict()
    copies = [deepcopy(optimizer), pickle.loads(pickle.dumps(optimizer))]
    expected = train(optimizer, 3)
    restored = kind(weights)
    restored.load_state_dict(state)
    for other in (restored, *copies):
        assert_equal(train(other, 3), expected)
        assert_equal(other.state_dict(), optimizer.state_dict())


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda s: s.pop("state"), "lacks 'state'"),
        (lambda s: s["state"][1].pop("exp_avg"), r"parameter 1 lacks \['exp_avg'\]"),
        (lambda s: s["state"][0].update(exp_avg=np.ones(3)), "exp_avg .* has shape"),
        (lambda s: s["state"].update({7: {}}), "in no group"),
        (lambda s: s["param_groups"].append({}), "2 param_groups"),
        (lambda s: s["param_groups"][0]["params"].pop(), "1 params"),
        (lambda s: s["param_groups"][0].update(betas=(1, 1)), "betas"),
        (lambda s: s.update(optim.NAdam(model()).state_dict()), "another optimizer"),
    ],
)
def test_bad_state_is_refused_and_changes_nothing(spoil, message):
    source, optimizer = optim.Adam(model(), lr=0.5), optim.Adam(model())
    train(source, 2)
    train(optimizer, 1)
    state, before = source.state_dict(), optimizer.state_dict()
    spoil(state)
    with pytest.raises(ValueError, match=message):
        optimizer.load_state_dict(state)
    assert_equal(optimizer.state_dict(), before)


def test_state_can_be_read_and_changed_as_in_torch():
    w = np.zeros(4)
    optimizer = optim.Adam([impl.Variable(w, "w")], lr=0.1)
    assert w not in optimizer.state
    optimizer.step([np.ones(4)])
    first = w.copy()
    assert optimizer.state[w[:]]["step"].item() == 1
    optimizer.state[w].update(step=0, exp_avg=np.zeros(4), exp_avg_sq=np.zeros(4))
    optimizer.step([np.ones(4)])
    assert_array_equal(w, 2 * first)
    del optimizer.state[w]
    optimizer.step([np.ones(4)])
    assert_array_equal(w, 2 * first + first)


def test_the_slots_turn_with_another_view_of_their_parameter():
    w = np.zeros((2, 2))
    optimizer = optim.SGD([w], lr=1, momentum=0.5)
    optimizer.step([[[0, 1], [0, 0]]])
    for view in (w.T, w.reshape(-1)):
        optimizer.param_groups[0]["params"][0] = view
        optimizer.step([np.zeros_like(view)])
    optimizer.state = defaultdict(dict)
    optimizer.step([np.zeros(4)])
    assert_array_equal(w, [[0, -1.75], [0, 0]])


def test_a_closure_gives_the_loss_and_the_gradients():
    w = np.ones(2)
    optimizer = optim.SGD([w], lr=0.25)
    optimizer.zero_grad()
    assert optimizer.step(closure=lambda: (w @ w, [2 * w])) == 2
    assert_array_equal(w, [0.5, 0.5])


def test_lbfgs_finds_rosenbrocks_minimum_and_undoes_a_step_that_fails():
    w, calls = np.array([-1.2, 1.0]), iter(range(3))

    def closure():
        x, y = w
        return 100 * (y - x * x) ** 2 + (1 - x) ** 2, [
            [400 * x * (x * x - y) + 2 * (x - 1), 200 * (y - x * x)]
        ]

    optimizer = optim.LBFGS([w], max_iter=100, line_search_fn="strong_wolfe")
    with pytest.raises(StopIteration):
        optimizer.step(lambda: (next(calls), closure())[1])
    assert w.tolist() == [-1.2, 1.0]
    assert len(optimizer.state) == 0
    assert optimizer.step(closure=closure) == pytest.approx(24.2)
    assert w == pytest.approx([1, 1], abs=1e-4)


def test_groups_may_be_added_later():
    a, b = np.zeros(1), np.zeros(1)
    optimizer = optim.SGD([a], lr=1)
    optimizer.add_param_group({"params": b, "lr": 2})
    optimizer.step(iter([[1], [1]]))
    assert a == -1
    assert b == -2


@pytest.mark.parametrize(
    ("misuse", "error", "message"),
    [
        (lambda w: optim.SGD(w), TypeError, "list of arrays"),
        (lambda w: optim.SGD([w, w[1:]]), ValueError, "parameter 0 and parameter 1 overlap"),
        (lambda w: optim.SGD([w.astype(int)]), TypeError, "int64"),
        (lambda w: optim.SGD([w], differentiable=True), ValueError, "differentiable"),
        (lambda w: optim.SGD([w]).step(), TypeError, "grads"),
        (lambda w: optim.SGD([w]).step(w), TypeError, "grads must be a list"),
        (lambda w: optim.SGD([w]).step([w, w]), ValueError, "2 entries"),
        (lambda w: optim.SGD([w]).step(closure=lambda: 1.0), TypeError, "closure must return"),
    ],
)
def test_misuse(misuse, error, message):
    with pytest.raises(error, match=message):
        misuse(np.ones(3))


def test_a_restored_scheduler_goes_on():
    def build():
        optimizer = optim.SGD(model(), lr=1.0)
        return optimizer, optim.lr_scheduler.MultiStepLR(optimizer, [2, 4], gamma=0.5)

    (optimizer, scheduler), (new_optimizer, new_scheduler) = build(), build()
    scheduler.step(3)
    new_optimizer.load_state_dict(optimizer.state_dict())
    new_scheduler.load_state_dict(scheduler.state_dict())
    new_scheduler.step()
    assert new_scheduler.get_last_lr() == [new_optimizer.param_groups[0]["lr"]] == [0.25]
    with pytest.raises(ValueError, match="lacks"):
        new_scheduler.load_state_dict({"last_epoch": 0})
    assert new_scheduler.last_epoch == 4
