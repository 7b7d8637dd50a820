"""What the live cases cannot show of Paddle's optimizers."""

import numpy as np
import pytest
from numpy.testing import assert_equal

import impl

optimizer = impl.paddle.optimizer
ROW = impl.IndexedSlices([1.0], [0])


@pytest.mark.parametrize("name", ["ASGD", "Adadelta", "Adamax", "AdamW", "NAdam", "RAdam"])
def test_a_sparse_gradient_that_paddle_has_no_kernel_for_is_refused(name):
    w = np.ones(2)
    with pytest.raises(TypeError, match="'param_0' is sparse"):
        getattr(optimizer, name)(parameters=[w]).step([ROW])
    assert_equal(w, 1)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ([{"params": [np.ones(1)], "amsgrad": True}], "amsgrad.*would ignore"),
        ([impl.Variable(np.ones(1), "w"), impl.Variable(np.ones(1), "w")], "named 'w'"),
        ([], "parameters is empty"),
    ],
)
def test_parameters_that_are_refused(parameters, message):
    with pytest.raises(ValueError, match=message):
        optimizer.Adam(parameters=parameters)


@pytest.mark.parametrize("clip", [None, impl.paddle.nn.ClipGradByGlobalNorm(1.0)])
def test_a_refused_step_changes_nothing(backend, clip):
    good, bad = np.ones(2), np.ones(3)
    adam = optimizer.Adam(parameters=[good, bad], grad_clip=clip)
    with pytest.raises(ValueError, match="'param_1' has shape"):
        adam.step([np.ones(2), np.ones(2)])
    assert_equal(good, 1)
    assert adam.state_dict() == {}


def test_the_scheduler_is_saved_with_the_optimizer_and_both_load_or_neither():
    def built():
        rate = optimizer.lr.ExponentialDecay(1.0, 0.5)
        return rate, optimizer.Momentum(rate, parameters=[np.ones(2)])

    (rate, old), (_, new) = built(), built()
    old.step([np.ones(2)])
    rate.step()
    saved = old.state_dict()
    for spoiled, error in (
        (saved | {"param_0_velocity_0": np.ones(3)}, "param_0_velocity_0"),
        (saved | {"LR_Scheduler": {"last_lr": 0.5}}, "last_epoch"),
        ({"param_0_velocity_0": np.ones(2)}, "LR_Scheduler"),
    ):
        with pytest.raises((ValueError, RuntimeError), match=error):
            new.set_state_dict(spoiled)
        assert_equal(new.state_dict(), built()[1].state_dict())
    new.set_state_dict(saved)
    assert new.get_lr() == 0.5
    with pytest.raises(RuntimeError, match="scheduler"):
        new.set_lr(0.1)


def test_half_precision_is_refused_where_paddle_keeps_float32_moments(needs, python):
    needs("paddle")
    names = ["Adam", "AdamW", "Adamax", "Lamb", "NAdam", "RAdam"]
    names += ["Adadelta", "Adagrad", "ASGD", "Momentum", "RMSProp", "Rprop"]
    cases = [(name, {}) for name in names]
    cases.append(("AdamW", {"use_lowprecision_moment": True}))
    code = f"""
import contextlib, paddle
for name, options in {cases}:
    w = paddle.nn.Parameter(paddle.ones([2]).astype("float16"))
    real, w.grad = getattr(paddle.optimizer, name)(0.1, parameters=[w], **options), w.detach()
    # It makes its slots before it finds that a CPU has no kernel.
    with contextlib.suppress(RuntimeError):
        real.step()
    print(any(x.shape == [2] and x.dtype == paddle.float32 for x in real.state_dict().values()))
"""
    wide, refused = [line == "True" for line in python("-c", code).stdout.split()], []
    for name, options in cases:
        try:
            getattr(optimizer, name)(0.1, parameters=[np.ones(2, np.float16)], **options)
            refused.append(False)
        except NotImplementedError as error:
            refused.append("moments in float32" in str(error))
    assert any(wide)
    assert refused == wide
