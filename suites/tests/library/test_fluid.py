"""The figures are those of Paddle's page for MultiStepDecay, and of Paddle 1.8.5."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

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


@pytest.mark.parametrize(
    ("args", "error", "name"),
    [
        ((0.5, [2, 2]), ValueError, "milestones"),
        ((0.5, [3, 2]), ValueError, "milestones"),
        ((0.5, 3), TypeError, "milestones"),
        ((0.5, [3], 1.0), ValueError, "decay_rate"),
        ((-0.5, [3]), ValueError, "learning_rate"),
        (("0.5", [3]), TypeError, "learning_rate"),
    ],
)
def test_refusals(args, error, name):
    with pytest.raises(error, match=name):
        MultiStepDecay(*args)
