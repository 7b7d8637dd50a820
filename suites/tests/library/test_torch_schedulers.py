import numpy as np
import pytest

from impl.torch.optim import SGD, lr_scheduler


def sgd():
    return SGD([np.ones(1)], lr=1.0)


class Halving(lr_scheduler.StepLR):
    def get_lr(self):
        if self.last_epoch == 2:
            self.floor = 0.2
        return [max(g["lr"] / 2, getattr(self, "floor", 0)) for g in self.optimizer.param_groups]

    def _get_closed_form_lr(self):
        return [7.0]


def test_a_subclass_keeps_its_hooks_and_the_state_that_it_gains():
    first, second = Halving(sgd(), 1), Halving(sgd(), 1)
    for _ in range(3):
        first.step()
    second.load_state_dict(first.state_dict())
    second.step()
    second.step()
    assert second.get_last_lr() == [0.2]
    second.step(5)
    assert second.get_last_lr() == [7.0]
    with pytest.raises(TypeError, match="no curve"):
        second.curve([0, 1])


def test_a_group_that_is_added_later_joins_a_recursive_schedule():
    optimizer = sgd()
    halving = lr_scheduler.ExponentialLR(optimizer, 0.5)
    of_initial = lr_scheduler.LambdaLR(optimizer, lambda epoch: 1)
    optimizer.add_param_group({"params": [np.ones(1)], "lr": 4.0})
    halving.step()
    with pytest.raises(ValueError, match="added later"):
        of_initial.step()
    assert [group["lr"] for group in optimizer.param_groups] == [0.5, 2.0]


@pytest.mark.parametrize("change", [{"lr_lambdas": []}, {"base_lrs": []}, {"last_epoch": "x"}])
def test_state_that_does_not_fit_changes_nothing(change):
    scheduler = lr_scheduler.LambdaLR(sgd(), lambda epoch: 1)
    before = scheduler.state_dict()
    with pytest.raises((ValueError, TypeError), match=next(iter(change))):
        scheduler.load_state_dict(before | {"_step_count": 9} | change)
    assert scheduler.state_dict() == before


def test_a_refused_step_changes_nothing():
    optimizer = sgd()
    restarts = lr_scheduler.CosineAnnealingWarmRestarts(optimizer, 5)
    parts = [restarts, lr_scheduler.OneCycleLR(optimizer, 0.1, 5)]
    chain = lr_scheduler.ChainedScheduler(parts)
    for _ in range(5):
        chain.step()
    chain_before, optimizer_before = chain.state_dict(), optimizer.state_dict()
    for step in (chain.step, lambda: restarts.step(np.inf)):
        with pytest.raises(ValueError, match=r"total_steps|finite"):
            step()
    assert chain.state_dict() == chain_before
    assert optimizer.state_dict() == optimizer_before
