"""Small inputs from problems that people have reported, with the frameworks' own values."""

from types import SimpleNamespace

import numpy as np
import pytest

import impl
from impl import IndexedSlices as Slices

keras, torch, train = impl.keras.optimizers, impl.torch.optim, impl.tf.train
paddle = impl.paddle.optimizer
lr_scheduler, paddle_lr = torch.lr_scheduler, paddle.lr


def after(kind, grads, rates=(), **options):
    """The first of two weights of 1, at a rate of 0.1 unless ``rates`` gives each step's."""
    w, is_torch = np.ones(2), issubclass(kind, torch.Optimizer)
    if is_paddle := issubclass(kind, paddle.Optimizer):
        options["parameters"] = [w]
    optimizer = kind([w], lr=0.1, **options) if is_torch else kind(learning_rate=0.1, **options)
    for i, grad in enumerate(grads):
        grad = grad if isinstance(grad, Slices) else np.full(2, float(grad))
        if rates and is_torch:
            optimizer.param_groups[0]["lr"] = rates[i]
        elif rates and is_paddle:
            optimizer.set_lr(rates[i])
        elif rates:
            optimizer.learning_rate = rates[i]
        optimizer.step([grad]) if is_torch or is_paddle else optimizer.apply_gradients([(grad, w)])
    return w[0]


ROWS = [Slices([1], [0]), Slices([1], [1])]
TWO_RATES = dict(momentum=0.9, rates=[0.1, 0.01])


@pytest.mark.parametrize(
    ("kind", "grads", "options", "expected"),
    [
        (keras.Adam, [1e-6], dict(epsilon=1e-7), 0.975975),
        (torch.SparseAdam, [Slices([1e-6], [0])], dict(eps=1e-7), 0.975975),
        (torch.Adam, [1e-6], dict(eps=1e-7), 0.909091),
        (paddle.Adam, [1e-6], dict(epsilon=1e-7), 0.909091),
        (keras.RMSprop, [0.1], dict(rho=0.9, epsilon=0.01), 0.904654),
        (torch.RMSprop, [0.1], dict(alpha=0.9, eps=0.01), 0.759747),
        (train.RMSPropOptimizer, [0.1], dict(decay=0.9, epsilon=0.01), 0.989523),
        (keras.SGD, [1, 1], TWO_RATES, 0.8),
        (torch.SGD, [1, 1], TWO_RATES, 0.881),
        (paddle.Momentum, [1, 1], TWO_RATES, 0.881),
        (paddle.Adam, [0], dict(weight_decay=0.1), 0.9),
        (keras.Adam, [0], dict(weight_decay=0.1), 0.99),
        (torch.Adam, [0], dict(weight_decay=0.1), 0.9),
        (keras.Adagrad, [0.1], {}, 0.969849),
        (torch.Adagrad, [0.1], {}, 0.9),
        (paddle.Adagrad, [0.1], {}, 0.900001),
        (torch.SparseAdam, ROWS, {}, 0.9),
        (keras.Adam, ROWS, {}, 0.832996),
        (keras.Adam, [Slices([1, 1], [0, 0])], {}, 0.858580),
        (keras.Adam, [2], {}, 0.900001),
    ],
)
def test_optimizers(backend, kind, grads, options, expected):
    assert after(kind, grads, **options) == pytest.approx(expected, abs=6e-7)


def rates(scheduler, steps, *metric):
    """At steps 0 to ``steps``."""
    read = getattr(scheduler, "get_last_lr", lambda: [scheduler()])
    return [read()[0], *(scheduler.step(*metric) or read()[0] for _ in range(steps))]


def sgd(lr):
    return torch.SGD([np.ones(1)], lr=lr)


def drops(values):
    return (np.flatnonzero(np.diff(values)) + 1).tolist()


def test_which_step_drops_the_rate():
    assert drops(rates(lr_scheduler.MultiStepLR(sgd(0.5), [3, 5]), 6)) == [3, 5]
    assert drops(rates(paddle_lr.MultiStepDecay(0.5, [3, 5]), 6)) == [3, 5]
    assert drops(keras.schedules.PiecewiseConstantDecay([3, 5], [0.5, 0.05, 0.005])(range(7))) == [
        4,
        6,
    ]


def test_a_repeated_milestone():
    assert rates(lr_scheduler.MultiStepLR(sgd(1.0), [2, 2]), 2)[-1] == pytest.approx(0.01)
    with pytest.raises(ValueError, match="milestones"):
        paddle_lr.MultiStepDecay(1.0, [2, 2])


def test_a_cosine_past_its_end():
    assert rates(lr_scheduler.CosineAnnealingLR(sgd(1.0), 4), 8)[-1] == pytest.approx(1)
    assert rates(paddle_lr.CosineAnnealingDecay(1.0, 4), 8)[-1] == pytest.approx(1)
    assert keras.schedules.CosineDecay(1.0, 4)(8) == 0


def test_patience():
    assert drops(rates(lr_scheduler.ReduceLROnPlateau(sgd(1.0), patience=2), 7, 1.0)) == [4, 7]
    assert drops(rates(paddle_lr.ReduceOnPlateau(1.0, patience=2), 7, 1.0)) == [4, 7]
    callback, optimizer, seen = (
        impl.keras.callbacks.ReduceLROnPlateau(patience=2),
        keras.SGD(1.0),
        [1],
    )
    callback.set_model(SimpleNamespace(optimizer=optimizer))
    for epoch in range(7):
        callback.on_epoch_end(epoch, {"val_loss": 1.0})
        seen.append(optimizer.learning_rate)
    assert drops(seen) == [3, 5, 7]


def test_one_cycles_end():
    assert rates(lr_scheduler.OneCycleLR(sgd(1.0), 1.0, 10), 9)[-1] == pytest.approx(4e-6)
    assert rates(paddle_lr.OneCycleLR(1.0, 10), 9)[-1] == pytest.approx(1e-4)
