"""`impl.convert_state`. The ports' tests hand runs over between the real frameworks."""

import re

import numpy as np
import pytest

import impl

KERAS, TORCH, PADDLE = impl.keras.optimizers, impl.torch.optim, impl.paddle.optimizer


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
        (lambda w: KERAS.SGD(0.1, 0.9), "parameters as params"),
        (lambda w: impl.tf.train.MomentumOptimizer(0.1, 0.9), "parameters as params"),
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
    with pytest.raises(ValueError, match="differ from those in params"):
        impl.convert_state(source, TORCH.SGD([w.copy()], 0.1), params=[w])


def stepped(optimizer, w, steps, scheduler=None):
    """How far a gradient of 1 moves the weight."""
    before = w.item()
    for _ in range(steps):
        if isinstance(optimizer, KERAS.Optimizer):
            optimizer.apply_gradients([(np.ones(1), w)])
        else:
            optimizer.step([np.ones(1)])
        if scheduler:
            scheduler.step()
    return w.item() - before


def under_a_schedule(dialect, name, w, period=10):
    """An optimizer whose rate falls from 0.1 to a tenth in each period, and what to step beside."""
    if dialect == "keras":
        schedule = KERAS.schedules.ExponentialDecay(0.1, period, 0.1, staircase=True)
        (optimizer := getattr(KERAS, name)(schedule)).build([w])
        return optimizer, None
    scheduler = PADDLE.lr.StepDecay(0.1, period, 0.1)
    return getattr(PADDLE, name)(scheduler, parameters=[w]), scheduler


@pytest.mark.parametrize("name", ["Adam", "SGD"])
@pytest.mark.parametrize("to", ["paddle", "keras"])
@pytest.mark.parametrize("origin", ["paddle", "keras"])
@pytest.mark.parametrize(("at", "moves"), [(5, [-0.5, -0.05]), (15, [-0.05, -0.005])])
def test_a_schedule_goes_on_from_its_position(origin, to, name, at, moves):
    source, scheduler = under_a_schedule(origin, name, w := np.ones(1))
    stepped(source, w, at, scheduler)
    target, its_scheduler = under_a_schedule(to, name, own := w.copy())
    impl.convert_state(source, target)
    for move in moves:
        assert stepped(target, own, 5, its_scheduler) == pytest.approx(move, rel=1e-4)
        assert stepped(source, w, 5, scheduler) == pytest.approx(move, rel=1e-4)


@pytest.mark.parametrize("to", ["paddle", "keras"])
def test_a_schedule_that_would_diverge_is_refused_and_stays_where_it_was(to):
    source, scheduler = under_a_schedule("paddle", "Adam", w := np.ones(1), period=30_000)
    stepped(source, w, 5, scheduler)
    target, its_scheduler = under_a_schedule(to, "Adam", w.copy(), period=30_001)
    with pytest.raises(ValueError, match=r"StepDecay of the source gives 0\.01 at its step 30000"):
        impl.convert_state(source, target)
    assert (its_scheduler.last_epoch if its_scheduler else target.iterations) == 0


def test_a_schedule_that_follows_a_metric_moves_with_its_memory():
    ours, theirs = (PADDLE.lr.ReduceOnPlateau(0.1, patience=2) for _ in range(2))
    stepped(source := PADDLE.Adam(ours, parameters=[w := np.ones(1)]), w, 1)
    for _ in range(5):
        ours.step(1.0)
    impl.convert_state(source, PADDLE.Adam(theirs, parameters=[w.copy()]))
    assert theirs.state_dict() == ours.state_dict()
    patient = PADDLE.lr.ReduceOnPlateau(0.1, patience=3)
    with pytest.raises(ValueError, match=r"ReduceOnPlateau\. They differ in class or settings"):
        impl.convert_state(source, PADDLE.Adam(patient, parameters=[w.copy()]))


@pytest.mark.parametrize(
    ("origin", "name"), [("paddle", "StepDecay"), ("keras", "ExponentialDecay")]
)
def test_a_schedule_and_a_constant_rate_are_refused(origin, name):
    scheduled, scheduler = under_a_schedule(origin, "Adam", w := np.ones(1))
    stepped(scheduled, w, 5, scheduler)
    constant = TORCH.Adam([w.copy()], 0.1)
    with pytest.raises(ValueError, match=f"schedule {name}, and the target has a constant"):
        impl.convert_state(scheduled, constant)
    with pytest.raises(ValueError, match=f"constant learning rate, and the target .* {name}"):
        impl.convert_state(constant, scheduled)


def test_a_schedule_that_its_optimizer_does_not_hold_is_left_to_the_user():
    source, scheduler = under_a_schedule("paddle", "Adam", w := np.ones(1))
    stepped(source, w, 5, scheduler)
    TORCH.lr_scheduler.StepLR(target := TORCH.Adam([w.copy()], 0.1), 10)
    with pytest.raises(ValueError, match=r"StepDecay, .* torch scheduler .* cannot be moved"):
        impl.convert_state(source, target)
    with pytest.raises(ValueError, match=r"torch scheduler .* constant"):
        impl.convert_state(target, TORCH.Adam([w.copy()], 0.1))
    with pytest.raises(ValueError, match=r"a function .* cannot be moved"):
        impl.convert_state(source, KERAS.Adam(lambda: 0.1), params=[w.copy()])
    impl.convert_state(source, target, check=False)
    assert target.state_dict()["state"][0]["step"] == 5


def sparing_the_bias(way, kernel, bias):
    """An AdamW, and a call that steps it with gradients of 1."""
    variables = [impl.Variable(kernel, "kernel"), impl.Variable(bias, "bias")]
    gradients = [np.ones_like(kernel), np.ones_like(bias)]
    if way == "a group":
        groups = [dict(params=[kernel]), dict(params=[bias], weight_decay=0.0)]
        optimizer = TORCH.AdamW(groups, 0.1, weight_decay=0.1)
    elif way == "a function":
        decays = dict(weight_decay=0.1, apply_decay_param_fun=lambda name: name != "bias")
        optimizer = PADDLE.AdamW(0.1, parameters=variables, **decays)
    else:
        optimizer = KERAS.AdamW(0.1, weight_decay=0.1)
        spared = dict(var_names=["bias"]) if way == "a name" else dict(var_list=variables[1:])
        optimizer.exclude_from_weight_decay(**spared)
        optimizer.build(variables)
        return optimizer, lambda: optimizer.apply(gradients)
    return optimizer, lambda: optimizer.step(gradients)


@pytest.mark.parametrize("to", ["a group", "a function", "a variable"])
@pytest.mark.parametrize("way", ["a name", "a variable", "a function", "a group"])
def test_a_bias_that_is_spared_the_decay_in_any_way(way, to):
    source, step = sparing_the_bias(way, *(ours := [np.ones(2), np.ones(2)]))
    step()
    target, its_step = sparing_the_bias(to, *(theirs := [w.copy() for w in ours]))
    impl.convert_state(source, target)
    with pytest.raises(ValueError, match=r"parameter 1 .* needs weight_decay=0;"):
        impl.convert_state(source, TORCH.AdamW([w.copy() for w in ours], 0.1, weight_decay=0.1))
    for _ in range(3):
        step()
        its_step()
    np.testing.assert_allclose(theirs, ours, 1e-4)


@pytest.mark.parametrize("clip", ["clipnorm", "clipvalue", "global_clipnorm"])
@pytest.mark.parametrize("target", [TORCH.Adam, lambda w: PADDLE.Adam(parameters=w)])
def test_a_clip_is_named_and_epsilon_is_not_blamed(clip, target):
    w = run_in_keras(source := KERAS.Adam(**{clip: 0.5}))
    with pytest.raises(ValueError, match=f" {clip}=0.5") as refusal:
        impl.convert_state(source, target([w.copy()]))
    assert not re.search(r"\beps", str(refusal.value))


def test_step_counts_that_differ_do_not_fit_into_one():
    source = TORCH.Adam(weights := [np.ones(1), np.ones(1)], 0.1)
    for late in (None, None, np.ones(1)):
        source.step([np.ones(1), late])
    target, params = KERAS.Adam(0.1), [w.copy() for w in weights]
    with pytest.raises(ValueError, match="has taken 1 steps and another 3"):
        impl.convert_state(source, target, params=params)
    impl.convert_state(source, target, params=params, check=False)
    assert target.iterations == 3


def test_an_unbuilt_target_spares_the_bias_that_it_is_given():
    source, step = sparing_the_bias("a group", *(ours := [np.ones(2), np.ones(2)]))
    step()
    target, params = KERAS.AdamW(0.1, weight_decay=0.1), [w.copy() for w in ours]
    target.exclude_from_weight_decay(params[1:])
    impl.convert_state(source, target, params=params)
    assert target.iterations == 1
