"""One call for a whole schedule gives what the real framework gave step by step."""

import json
import tracemalloc
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose

import impl
from reference import recorded
from reference.drivers.optax import called
from suites import catalogue
from suites.catalogue.record import public
from suites.core.subjects import subject
from suites.core.tolerance import TOLERANCE
from suites.core.tolerance.traces import Measure
from suites.tests.library import stepped_curves as live

NOT_OF_THE_STEP = ("Plateau", "GreedyLR", "callbacks")
OPS = [
    op
    for op in catalogue.OPS.values()
    if op.kind == "scheduler" and not any(word in op.id for word in NOT_OF_THE_STEP)
]


@pytest.mark.parametrize("op", OPS, ids=lambda op: op.id)
def test_curve(op):
    _, case = next(op.cases(catalogue.SEED))
    trace = recorded.load(recorded.path(op.id))[case.digest()]
    steps = np.array(trace.steps)
    if case.driver == "keras.schedule":
        curve = public(op.id)(**case.args)(steps)
    elif case.driver == "tf.decay":
        curve = public(op.id)(
            **{"x" if "piecewise" in op.id else "global_step": steps}, **case.args
        )()
    elif op.framework == "optax":
        # As in optax, a constant schedule gives one number for any steps.
        rates = called(impl.optax, op.id, **case.args)(steps)
        curve = np.full(steps.shape, rates) if "optax.constant" in op.id else rates
    else:
        curve = subject(case).scheduler.curve(steps)
    if case.driver == "fluid.scheduler":
        first_step = 1 if "Noam" in op.id or "Warmup" in op.id else 0
        curve = subject(case).scheduler.curve(steps[:, None] + first_step)
    expected = trace.values["lr"]
    assert curve.shape == expected.shape
    assert curve.dtype == expected.dtype
    assert Measure(trace, case.dtype).errors("lr", curve, expected).max() <= TOLERANCE


def ours(framework, expression):
    if framework == "torch":
        return live.torch_scheduler(impl.torch.optim, np.zeros, expression)
    return live.paddle_scheduler(impl.paddle.optimizer, expression)


@pytest.fixture(scope="module")
def theirs(needs, python):
    @cache
    def stepped(framework):
        needs(framework)
        return json.loads(python(live.__file__, framework).stdout)

    return stepped


def listed(torch, paddle):
    cases = [("torch", x) for x in torch] + [("paddle", x) for x in paddle]
    return pytest.mark.parametrize(("framework", "expression"), cases)


@listed(live.TORCH, live.PADDLE)
def test_a_curve_is_what_stepping_gives_before_and_during_a_run(theirs, framework, expression):
    _, expected = theirs(framework)[expression]
    scheduler, steps = ours(framework, expression), np.arange(live.STEPS)
    for epoch in range(12):
        assert_allclose(scheduler.curve(steps), expected, rtol=1e-9, atol=1e-15)
        assert_allclose(live.rates_of(scheduler), expected[epoch], rtol=1e-9, atol=1e-15)
        scheduler.step()
    for some in (5, [[40, 3], [3, 12]], np.zeros(0, int)):
        assert_allclose(scheduler.curve(some), np.array(expected)[some], 1e-9, 1e-15, strict=True)


@listed(live.TORCH_UNDER_WAY, live.PADDLE_UNDER_WAY)
def test_a_curve_goes_on_from_the_rate_that_the_scheduler_has(theirs, framework, expression):
    first, expected = theirs(framework)[expression]
    curve = ours(framework, expression).curve(first + np.arange(live.STEPS))
    assert_allclose(curve, expected, rtol=1e-9, atol=1e-15)


@pytest.mark.parametrize(
    ("framework", "expression", "steps", "error", "reason"),
    [
        ("torch", "ReduceLROnPlateau(o)", 1, TypeError, "follows a metric"),
        ("paddle", "ReduceOnPlateau(0.1)", 1, TypeError, "follows a metric"),
        ("paddle", "LinearWarmup(ReduceOnPlateau(0.1), 2, 0, 1)", 1, TypeError, "follows a metric"),
        ("torch", "StepLR(o, 2)", [0, -1], ValueError, "at least 0, but one is -1"),
        ("paddle", "StepDecay(1, 2)", np.nan, ValueError, "finite"),
        ("torch", "ChainedScheduler([StepLR(o, 2)])", 1.5, ValueError, "one epoch at a time"),
        ("paddle", "MultiplicativeDecay(1, abs)", 1.5, ValueError, "one epoch at a time"),
        ("torch", "ConstantLR(o, 0.0, 3)", 3, ValueError, "factor of 0 cannot be undone"),
        ("torch", "ChainedScheduler([OneCycleLR(o, 1, 10)])", 12, ValueError, "total_steps"),
        ("torch", live.TORCH_UNDER_WAY[3], 0, ValueError, "before epoch 4 are unknown"),
        ("paddle", live.PADDLE_UNDER_WAY[0], 0, ValueError, "before epoch 4 are unknown"),
        (
            "torch",
            "SequentialLR(o, [LinearLR(o), SequentialLR(o, [LinearLR(o)], [])], [2])",
            2,
            NotImplementedError,
            "can only come first",
        ),
    ],
)
def test_a_curve_is_refused_with_the_reason(framework, expression, steps, error, reason):
    with pytest.raises(error, match=reason):
        ours(framework, expression).curve(steps)


def test_a_step_of_the_users_own_has_no_curve_even_as_a_part():
    class Twice(impl.torch.optim.lr_scheduler.ExponentialLR):
        def step(self):
            super().step()
            super().step()

    class Stuck(impl.paddle.optimizer.lr.StepDecay):
        def step(self, epoch=None):
            super().step(0)

    optimizer = impl.torch.optim.SGD([np.ones(1)])
    for scheduler in (
        impl.torch.optim.lr_scheduler.ChainedScheduler([Twice(optimizer, 0.5)]),
        impl.paddle.optimizer.lr.LinearWarmup(Stuck(1.0, 2), 2, 0.0, 1.0),
    ):
        with pytest.raises(TypeError, match="has a step of its own"):
            scheduler.curve([0, 1])


def test_pieces_that_overlap_are_refused_where_keras_adds_them():
    with pytest.raises(ValueError, match="boundaries must be in increasing order"):
        impl.keras.optimizers.schedules.PiecewiseConstantDecay([5, 2], [1.0, 2.0, 3.0])


def peak_bytes(curve, steps):
    tracemalloc.start()
    try:
        curve(steps)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


BOUNDARIES, VALUES = list(range(100, 100_100, 100)), [1 / k for k in range(1, 1002)]


@pytest.mark.parametrize(
    "curve",
    [
        impl.keras.optimizers.schedules.PiecewiseConstantDecay(BOUNDARIES, VALUES),
        lambda steps: impl.tf.train.piecewise_constant(steps, BOUNDARIES, VALUES)(),
        impl.paddle.optimizer.lr.PiecewiseDecay(BOUNDARIES, VALUES).curve,
        impl.paddle.fluid.dygraph.PiecewiseDecay(BOUNDARIES, VALUES, 0).curve,
        ours("torch", f"MultiStepLR(o, {BOUNDARIES}, 0.99)").curve,
    ],
    ids=["keras", "tf", "paddle", "fluid", "torch"],
)
def test_memory_does_not_grow_with_the_boundaries(curve):
    steps = np.arange(100_000)
    assert peak_bytes(curve, steps) < 10 * steps.nbytes


@listed(
    ["MultiplicativeLR(o, lambda k: 0.999)", "SequentialLR(o, [ExponentialLR(o, 0.999)], [])"],
    ["MultiplicativeDecay(1.0, lambda k: 0.999)"],
)
def test_memory_does_not_grow_with_the_steps_that_are_passed_over(framework, expression):
    curve = ours(framework, expression).curve
    curve([0, 1])
    assert peak_bytes(curve, [0, 20_000]) < 40_000


def test_a_float32_argument_does_not_narrow_a_rate():
    scheduler = impl.paddle.optimizer.lr.ExponentialDecay(0.1, np.float32(0.5))
    scheduler.step(300)
    assert scheduler() == 0.1 * 0.5**300
    optimizer = impl.torch.optim.SGD([np.ones(1)], momentum=0.9)
    impl.torch.optim.lr_scheduler.OneCycleLR(
        optimizer, 0.1, np.int64(400), pct_start=np.float32(0.25)
    ).step()
    assert type(optimizer.param_groups[0]["lr"]) is float
