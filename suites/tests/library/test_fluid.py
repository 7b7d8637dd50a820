"""The figures are those of Paddle's page for MultiStepDecay, and of Paddle 1.8.5."""

import gc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import impl.paddle.fluid as fluid
from impl.paddle.fluid.dygraph import MultiStepDecay


def test_the_rates_are_fluids_to_the_bit():
    scheduler, rates = MultiStepDecay(0.5, milestones=[3, 5]), []
    for _ in range(6):
        rates.append(scheduler().item())
        scheduler.epoch()
    assert rates == [0.5] * 3 + [0.05000000074505806] * 2 + [0.005000000353902578]
    scheduler.epoch(1)
    assert scheduler() == 0.5


def test_create_lr_var():
    rate = MultiStepDecay(1, ()).create_lr_var(0.25)
    assert_array_equal(rate, np.array([0.25], "float32"), strict=True)


@pytest.mark.parametrize("method", ["set_dict", "set_state_dict"])
def test_state(method):
    source, target = MultiStepDecay(0.5, [3, 5]), MultiStepDecay(0.5, [3, 5])
    source.epoch(4)
    state = source.state_dict()
    assert state == {"epoch_num": 4, "learning_rate": np.float32(0.05)}
    with pytest.raises(RuntimeError, match="learning_rate"):
        getattr(target, method)({"epoch_num": 4})
    assert target.epoch_num == 0
    with pytest.warns(UserWarning, match="extra"):
        getattr(target, method)(state | {"extra": 1})
    assert target() == source()
    target.epoch()
    assert target() == pytest.approx(0.005)


def test_a_training_loop_reports_the_rate_that_it_last_took():
    with fluid.dygraph.guard():
        layer, seen = fluid.dygraph.Linear(4, 2), []
        scheduler = fluid.dygraph.MultiStepDecay(0.5, milestones=[3, 5])
        adam = fluid.optimizer.Adam(scheduler, parameter_list=layer.parameters())
        for _ in range(6):
            batch = fluid.dygraph.to_variable(np.ones((3, 4), "float32"))
            adam.minimize(fluid.layers.reduce_mean(layer(batch)))
            scheduler.epoch()
            seen.append(adam.current_step_lr())
    assert seen == pytest.approx([0.5, 0.5, 0.5, 0.05, 0.05, 0.005], rel=2e-7)


def test_an_imperative_loop_does_not_grow():
    def live_objects(steps):
        for _ in range(steps):
            loss = fluid.layers.reduce_mean(layer(batch))
            loss.backward()
            adam.minimize(loss)
            adam.clear_gradients()
        gc.collect()
        return len(gc.get_objects())

    with fluid.dygraph.guard():
        layer = fluid.dygraph.Linear(4, 2, act="tanh")
        batch = fluid.dygraph.to_variable(np.ones((3, 4), "float32"))
        rate = fluid.dygraph.ExponentialDecay(0.1, 10, 0.9)
        adam = fluid.optimizer.Adam(rate, parameter_list=layer.parameters())
        before = live_objects(20)
        assert live_objects(300) - before < 30


@pytest.fixture
def programs():
    with fluid.program_guard(fluid.Program(), fluid.Program()):
        yield fluid.Executor(fluid.CPUPlace())


def test_a_switch_sets_a_variable_and_the_startup_program_starts_it_again(programs):
    layers = fluid.layers
    rate = layers.create_global_var([1], 0.0, "float32", persistable=True, name="rate")
    step = layers.autoincreased_step_counter(begin=0)
    with layers.control_flow.Switch() as switch:
        with switch.case(step == layers.fill_constant([1], "float32", 0.0)):
            layers.assign(layers.fill_constant([1], "float32", 1.0), rate)
        with switch.default():
            inner = layers.fill_constant([1], "float32", 2.0)
            layers.assign(inner, rate)
    with pytest.raises(RuntimeError, match="startup"):
        programs.run()
    for _ in range(2):
        programs.run(fluid.default_startup_program())
        rates = [programs.run(fetch_list=["rate"])[0] for _ in range(3)]
        assert_array_equal(rates, np.array([[1], [2], [2]], "float32"), strict=True)
    programs.run(fluid.default_startup_program())
    with pytest.raises(ValueError, match="did not run"):
        programs.run(fetch_list=[inner])


def test_a_subclass_with_a_rate_of_its_own_has_no_curve():
    class Seven(fluid.dygraph.ExponentialDecay):
        def step(self):
            return 7.0

    with pytest.raises(TypeError, match="a step of its own"):
        Seven(1.0, 1, 0.5).curve([0, 1])
    assert fluid.dygraph.LambdaDecay(1.0, lambda epoch: epoch).curve(1.5) == 1.5


def test_a_gradient_passes_through_the_case_that_is_taken_only(programs):
    layers, ones = fluid.layers, fluid.initializer.Constant(1.0)
    a, b = (layers.create_parameter([1], "float32", default_initializer=ones) for _ in range(2))
    loss = layers.fill_constant([1], "float32", 0.0)
    with layers.Switch() as switch:
        with switch.case(fluid.data("first", [1], "bool")):
            layers.assign(a * 3, loss)
        with switch.default():
            layers.assign(layers.sqrt(b - 1), loss)
    fluid.optimizer.SGD(0.25).minimize(loss)
    programs.run(fluid.default_startup_program())
    assert programs.run(feed={"first": [True]}, fetch_list=[a, b]) == [0.25, 1]
    with pytest.raises(ValueError, match="'first' must be fed"):
        programs.run()


def test_stop_gradient_in_a_program(programs):
    twos = fluid.initializer.Constant(2.0)
    w, frozen = (
        fluid.layers.create_parameter([1], "float32", default_initializer=twos) for _ in range(2)
    )
    square = w * w
    square.stop_gradient = frozen.stop_gradient = True
    fluid.optimizer.SGD(1.0).minimize(fluid.layers.mean(square * w + frozen))
    programs.run(fluid.default_startup_program())
    assert programs.run(fetch_list=[w, frozen, square.name]) == [-2, 2, 4]
    with pytest.raises(AssertionError, match=r"0\.5"):
        fluid.layers.autoincreased_step_counter() * 0.5


def test_stop_gradient_in_the_imperative_mode():
    with fluid.dygraph.guard():
        layer, x = fluid.dygraph.Linear(2, 1), fluid.dygraph.to_variable(np.ones((1, 2), "float32"))
        layer.set_dict({"weight": np.array([[1], [2]], "float32"), "bias": np.zeros(1, "float32")})
        layer.weight.trainable = x.stop_gradient = False
        loss = layer(x)
        loss.backward()
        fluid.optimizer.SGD(1.0, layer.parameters()).minimize(loss)
    assert_array_equal(x.gradient(), [[1, 2]])
    assert [w.numpy().tolist() for w in layer.parameters()] == [[[1], [2]], [-1]]
