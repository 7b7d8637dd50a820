"""Saved at any step and restored into a new object, a run continues bit for bit."""

import numpy as np
import pytest
from numpy.testing import assert_equal

import impl
from reference.trace import snapshot
from suites import catalogue
from suites.core.subjects import subject


def move_optimizer(old, new):
    new.adapter.load(old.adapter.save())


def move_torch_scheduler(old, new):
    new.optimizer.load_state_dict(old.optimizer.state_dict())
    new.scheduler.load_state_dict(old.scheduler.state_dict())


def move_fluid(old, new):
    new.optimizer.set_dict(old.optimizer.state_dict())


def move_callback(old, new):
    new.epoch, new.optimizer.learning_rate = old.epoch, old.optimizer.learning_rate
    if hasattr(old.callback, "state_dict"):
        new.callback.load_state_dict(old.callback.state_dict())


def move_paddle_scheduler(old, new):
    new.scheduler.set_state_dict(old.scheduler.state_dict())


MOVES = {
    "torch.optimizer": move_optimizer,
    "torch.lbfgs": move_optimizer,
    "keras.optimizer": move_optimizer,
    "tf.optimizer": move_optimizer,
    "tfjava.optimizer": move_optimizer,
    "paddle.optimizer": move_optimizer,
    "paddle.lbfgs": move_optimizer,
    "torch.scheduler": move_torch_scheduler,
    "keras.callback": move_callback,
    "paddle.scheduler": move_paddle_scheduler,
    "fluid.scheduler": move_paddle_scheduler,
    "fluid.imperative": move_fluid,
}


def params(stepper):
    if hasattr(stepper, "adapter"):
        return stepper.adapter.weights()
    return getattr(stepper, "params", [])


def main_case(op):
    return next(op.cases(catalogue.SEED))[1]


OPS = [op for op in catalogue.OPS.values() if main_case(op).driver in MOVES]


@pytest.mark.parametrize("op", OPS, ids=lambda op: op.id)
def test_a_run_that_moves_house_at_every_step(op):
    case = main_case(op)
    steady, moving = subject(case), subject(case)
    for step in range(1, min(case.steps, 30) + 1):
        old, moving = moving, subject(case)
        for source, target in zip(params(old), params(moving), strict=True):
            np.asarray(target)[...] = source
        MOVES[case.driver](old, moving)
        steady.step(case.feed(step))
        moving.step(case.feed(step))
        assert_equal(snapshot(moving), snapshot(steady))


@pytest.mark.parametrize(
    ("ours", "theirs", "message"),
    [
        ("torch.optim.Adamax", "torch.optim.Adam", "amsgrad"),
        ("torch.optim.lr_scheduler.StepLR", "torch.optim.lr_scheduler.ExponentialLR", "step_size"),
        ("torch.optim.lr_scheduler.ExponentialLR", "torch.optim.lr_scheduler.StepLR", "step_size"),
        ("torch.optim.RAdam", "torch.optim.NAdam", "momentum_decay"),
        ("keras.optimizers.Adam", "keras.optimizers.Lion", "weights has 5"),
        ("tf.train.AdagradOptimizer", "tf.train.ProximalAdagradOptimizer", "ProximalAdagrad"),
        ("paddle.optimizer.Adam", "paddle.optimizer.Adamax", "lacks .*w0_beta2_pow_acc"),
        ("paddle.optimizer.SGD", "paddle.optimizer.Momentum", "w0_velocity_0"),
        ("paddle.optimizer.LBFGS", "paddle.optimizer.Adam", "'state'"),
        ("tfjava.Adam", "tfjava.Adamax", "Adamax"),
        ("paddle.optimizer.lr.ReduceOnPlateau", "paddle.optimizer.lr.StepDecay", "best"),
    ],
)
def test_foreign_state_is_refused_by_name(ours, theirs, message):
    cases = [main_case(catalogue.OPS[name]) for name in (ours, theirs)]
    target, source = map(subject, cases)
    for stepper, case in zip((target, source), cases, strict=True):
        stepper.step(case.feed(1))
    if hasattr(target, "scheduler") and hasattr(target, "optimizer"):
        source.optimizer = target.optimizer
    before = snapshot(target)
    with pytest.raises((ValueError, RuntimeError), match=message):
        MOVES[cases[0].driver](source, target)
    assert_equal(snapshot(target), before)


@pytest.mark.parametrize(
    ("key", "value"), [("ro", [1.0] * 9), ("prev_flat_grad", [1]), ("H_diag", "x")]
)
def test_lbfgs_refuses_state_that_does_not_fit_together(key, value):
    case = main_case(catalogue.OPS["torch.optim.LBFGS"])
    (stepper := subject(case)).step(case.feed(1))
    saved = stepper.adapter.save()
    saved["state"][0][key] = value
    with pytest.raises(ValueError, match="old_dirs" if key == "ro" else key):
        stepper.adapter.load(saved)


def test_paddle_refuses_state_that_lacks_a_parameter_which_has_stepped():
    optimizer = impl.paddle.optimizer.Momentum(parameters=[np.ones(1), np.ones(1)])
    optimizer.step([[1], [1]])
    with pytest.raises(ValueError, match="param_1_velocity_0"):
        optimizer.set_state_dict({"param_0_velocity_0": np.zeros(1)})


def test_state_of_a_newer_format_is_refused():
    optimizer = impl.tfjava.Adam()
    with pytest.raises(ValueError, match="format 2"):
        optimizer.load_state_dict(optimizer.state_dict([]) | {"format": 2}, [])
