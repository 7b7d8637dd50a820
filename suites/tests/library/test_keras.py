import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal, assert_equal

import impl
from impl.keras import optimizers

PLAIN = [optimizers.Adam, optimizers.Nadam, optimizers.Lamb, optimizers.Muon, optimizers.Adafactor]


def multi(**options):
    table = {"b": optimizers.Nadam(**options)}
    return optimizers.MultiOptimizer(optimizers.OptimizerMap(optimizers.SGD(**options), table))


def loss_scale(**options):
    return optimizers.LossScaleOptimizer(optimizers.Adam(**options), initial_scale=2.0)


def model():
    return [impl.Variable(np.linspace(1, 2, 6).reshape(2, 3), name) for name in "ab"]


def state(optimizer, variables):
    return [np.array(variable) for variable in (*optimizer.variables, *variables)]


@pytest.mark.parametrize("kind", [*PLAIN, multi, loss_scale])
@pytest.mark.parametrize(
    "options", [{}, {"global_clipnorm": 1.0, "use_ema": True}, {"gradient_accumulation_steps": 2}]
)
@pytest.mark.parametrize(
    ("bad", "error"),
    [
        (np.ones(3), ValueError),
        (np.ones((2, 3), "float32"), TypeError),
        (impl.IndexedSlices(np.ones((1, 3)), [2]), IndexError),
    ],
)
def test_one_bad_gradient_stops_the_whole_step(backend, kind, options, bad, error):
    variables, optimizer = model(), kind(**options)
    optimizer.apply([np.ones((2, 3))] * 2, variables)
    before = state(optimizer, variables)
    with pytest.raises(error, match="variable 'b'"):
        optimizer.apply([np.ones((2, 3)), bad], variables)
    assert_equal(state(optimizer, variables), before)


@pytest.mark.parametrize("kind", [optimizers.Adam, multi, loss_scale])
def test_a_refused_first_step_leaves_it_unbuilt(kind):
    optimizer = kind()
    with pytest.raises(ValueError, match="shape"):
        optimizer.apply([np.ones(3)] * 2, model())
    optimizer.apply_gradients([(np.ones(4), np.ones(4))])
    assert optimizer.iterations == 1


def test_a_variable_that_it_was_not_built_for_is_refused():
    w, optimizer = np.zeros((2, 2)), optimizers.SGD(1.0, momentum=0.5)
    optimizer.apply([[[0, 1], [0, 0]]], [w])
    optimizer.apply([np.zeros((2, 2))], [w.T])
    assert_array_equal(w, [[0, -1.5], [0, 0]])
    with pytest.raises(ValueError, match="built for"):
        optimizer.apply([w], [w.copy()])


def test_finalize_sets_the_moving_averages():
    w, optimizer = np.zeros(1), optimizers.SGD(1.0, use_ema=True, ema_momentum=0.75)
    for _ in range(2):
        optimizer.apply([[1]], [w])
    optimizer.finalize_variable_values([w])
    assert w == -1.25


@pytest.mark.parametrize("kind", [optimizers.Muon, multi, loss_scale])
def test_a_config_is_plain_data_that_gives_the_same_steps(kind):
    original = kind(learning_rate=optimizers.schedules.CosineDecay(0.1, 3), clipvalue=0.5)
    copy = optimizers.deserialize(json.loads(json.dumps(optimizers.serialize(original))))
    runs = []
    for optimizer in (original, copy):
        variables = model()
        for _ in range(2):
            optimizer.apply([np.sin(v) for v in variables], variables)
        runs.append(state(optimizer, variables))
    assert_equal(*runs)


def test_a_schedule_cannot_change_the_count():
    class FromOne(optimizers.schedules.LearningRateSchedule):
        def __call__(self, step):
            step += 1
            return 1.0 / step

    w, optimizer = np.zeros(1), optimizers.SGD(FromOne())
    for _ in range(2):
        optimizer.apply([[1]], [w])
    assert w == -1.5
    assert optimizer.iterations == 2


def test_an_update_step_that_would_be_ignored_is_refused():
    with pytest.raises(TypeError, match="update_step"):
        type("Mine", (optimizers.SGD,), {"update_step": print})


def test_a_wrapper_names_a_variable_by_its_own_count():
    inner = {"variable_0": optimizers.SGD(), "variable_1": optimizers.Adam()}
    with pytest.raises(ValueError, match="variable 1 has shape"):
        optimizers.MultiOptimizer(lambda v: inner[v.name]).apply(
            [[1], [1]], [np.ones(1), np.ones(2)]
        )


def test_a_scheduled_rate_cannot_be_set():
    with pytest.raises(TypeError, match="schedule"):
        optimizers.SGD(optimizers.schedules.CosineDecay(0.1, 3)).learning_rate = 0.1
