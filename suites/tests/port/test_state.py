"""`impl.convert_state`. The ports' tests hand runs over between the real frameworks."""

import numpy as np
import pytest

import impl

KERAS, TORCH = impl.keras.optimizers, impl.torch.optim


def run_in_keras(optimizer, shape=(3, 3), dtype="float64"):
    random = np.random.RandomState(0)
    w = random.randn(*shape).astype(dtype)
    for _ in range(20):
        optimizer.apply_gradients([((random.randn(*shape) / 100).astype(dtype), w)])
    return w


@pytest.mark.parametrize(
    ("shape", "axes"), [((3, 3), (1, 0)), ((2, 2, 3, 3), (3, 2, 0, 1)), ((), ())]
)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_slots_turn_with_their_kernel(shape, axes, dtype):
    source = KERAS.SGD(0.125, momentum=0.875)
    w = run_in_keras(source, shape or (1,), dtype).reshape(shape)
    if not shape:
        (source := KERAS.SGD(0.125, momentum=0.875)).apply_gradients([(w + 1, w)])
    target = TORCH.SGD([turned := w.transpose(axes).copy()], 0.125, momentum=0.875)
    impl.convert_state(source, target)
    for _ in range(3):
        source.apply_gradients([(np.zeros_like(w), w)])
        target.step([np.zeros_like(turned)])
    np.testing.assert_allclose(turned, w.transpose(axes), 1e-5)


def test_a_target_whose_next_step_differs_is_refused_and_told_what_it_needs():
    w = run_in_keras(source := KERAS.Adam(0.1, epsilon=1e-4))
    target = TORCH.Adam([w.copy()], 0.1, eps=1e-4)
    with pytest.raises(ValueError, match=r"next step .* needs eps=0\.000693") as refusal:
        impl.convert_state(source, target)
    assert len(target.state) == 0
    assert source.iterations == 20
    target.param_groups[0]["eps"] = float(str(refusal.value).partition("eps=")[2].partition(";")[0])
    impl.convert_state(source, target)
    assert target.state_dict()["state"][0]["step"] == 20


def test_to_tf_train_and_back():
    w = run_in_keras(source := KERAS.Adam(0.125, 0.875, 0.9375))
    impl.convert_state(
        source,
        middle := impl.tf.train.AdamOptimizer(0.125, 0.875, 0.9375, 1e-7),
        params=[own := w.copy()],
    )
    assert middle.get_slot(own, "m") is not None
    assert middle.get_slot(w, "m") is None
    impl.convert_state(middle, again := KERAS.Adam(0.125, 0.875, 0.9375), params=[w.copy()])
    for ours, theirs in zip(source.variables, again.variables, strict=True):
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (lambda w: TORCH.Adam([w]), "different algorithms"),
        (lambda w: TORCH.Rprop([w]), "not one of the optimizers"),
        (lambda w: TORCH.SGD([w], 0.1), "no slot for 'momentum'"),
        (lambda w: TORCH.SGD([w], 0.1, 0.8), "momentum=0.9"),
        (lambda w: TORCH.SGD([w], 0.1, 0.9, weight_decay=0.01), "weight_decay=0"),
        (lambda w: TORCH.SGD([w + 1], 0.1, 0.9), "copy the weights first"),
        (lambda w: TORCH.SGD([w[0]], 0.1, 0.9), r"shape \(3,\), not \(3, 3\)"),
        (lambda w: KERAS.SGD(0.1, 0.9), "give the target's as params"),
        (lambda w: impl.tf.train.MomentumOptimizer(0.1, 0.9), "give the target's as params"),
        (lambda w: "SGD", "target must be one of impl's"),
    ],
)
def test_refusals(target, message):
    w = run_in_keras(source := KERAS.SGD(0.1, momentum=0.9))
    with pytest.raises((ValueError, TypeError), match=message):
        impl.convert_state(source, target(w.copy()))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (dict(momentum=0.9, clipnorm=1.5), "next step"),
        (dict(momentum=0.9, clipvalue=1e6), "later: clipvalue is 1000000.0 in the source"),
        ({}, "later: momentum is 0.0 in the source, and 0.9 in the target"),
    ],
)
def test_a_target_that_would_part_later_is_refused_and_stays_unbuilt(settings, message):
    w = run_in_keras(source := KERAS.SGD(0.1, **settings))
    with pytest.raises(ValueError, match=message):
        impl.convert_state(source, target := KERAS.SGD(0.1, momentum=0.9), params=[w.copy()])
    assert not target.built


def test_a_source_with_no_state_and_params_of_another_optimizer():
    w = run_in_keras(source := KERAS.SGD(0.1))
    with pytest.raises(ValueError, match="source has no state to move"):
        impl.convert_state(impl.tf.train.MomentumOptimizer(0.1, 0.9), source)
    with pytest.raises(ValueError, match="they are not params"):
        impl.convert_state(source, TORCH.SGD([w.copy()], 0.1), params=[w])
