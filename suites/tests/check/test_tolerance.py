"""Faults that are small beside a weight or a peak rate are caught, and rounding is not."""

import math
import tracemalloc

import numpy as np
import pytest

import impl
import samestep
from impl.engine import use_backend
from suites.check.answer import NoVerdictError
from suites.check.logs import check_log
from suites.core import inputs
from suites.core.precision import Precision, precision_of
from suites.core.spec import Spec

SCHEDULES = "torch.optim.lr_scheduler."
GRADS = np.random.RandomState(0).randn(30, 4).astype("f") / 100


@pytest.fixture
def logged(tmp_path):
    """The answer on a log of `impl` in float32, with these formats for param, grad and lr."""

    def check(name, made, given, forms=("%.9g", "%.9g"), rates=None, grads=GRADS, scale=1):
        w = np.array([0.8, -1.1, 0.95, 1.3], "f") * scale
        optimizer = getattr(impl.torch.optim, name)([w], **made)
        lines = ["step,index,param,grad" + ",lr" * (len(forms) - 2)]
        for t, g in enumerate([0 * w, *grads]):
            if rates is not None:
                optimizer.param_groups[0]["lr"] = float(rates[t])
            if t:
                with use_backend("numpy"):
                    optimizer.step([g])
            cells = [(a, b, optimizer.param_groups[0]["lr"]) for a, b in zip(w, g, strict=True)]
            lines += [f"{t},{i}," + ",".join(forms) % x[: len(forms)] for i, x in enumerate(cells)]
        (path := tmp_path / "log.csv").write_text("\n".join([*lines, ""]))
        return check_log(path, Spec.named(f"torch.optim.{name}"), given, "float32")

    return check


@pytest.mark.parametrize(
    ("made", "given", "cause"),
    [
        (dict(lr=0.0), dict(lr=1e-5), "no element is ever updated"),
        (dict(lr=2e-5), dict(lr=1e-5), "it behaves as if lr were 2e-05"),
        (dict(betas=(0.9, 0.99)), {}, "it behaves as if beta2 were 0.99"),
    ],
)
def test_a_large_weight_hides_no_wrong_update(logged, made, given, cause):
    assert logged("Adam", given, given).conforms
    assert logged("Adam", made, given).cause == cause


def test_updates_that_are_lost_in_rounding_get_no_verdict(logged):
    with pytest.raises(NoVerdictError, match="updates are too small"):
        logged("Adam", dict(lr=1e-10), dict(lr=1e-10))
    assert "wraps later than step 30 is not ruled out" in logged("Adam", {}, {}).notes[-1]


def test_too_few_digits_get_no_verdict(logged):
    with pytest.raises(NoVerdictError, match="too few digits to judge"):
        logged("Adam", dict(lr=1.5e-3), {}, ("%.3g", "%.3g"), grads=GRADS[:20])


def test_gradients_that_are_printed_as_zero_get_no_verdict(logged):
    with pytest.raises(NoVerdictError, match="gradients are 0 as printed"):
        logged("Adam", {}, {}, ("%f", "%f"), grads=GRADS * 1e-5)


def test_a_setting_that_a_log_cannot_show_is_not_tried(logged):
    settings = dict(lr=2e-5, betas=(0.5, 0.999))
    results = {probe.name: probe.result for probe in logged("AdamW", settings, settings).probes}
    assert results["setting lr"] == results["setting betas[0]"] == "conforms"
    assert results["setting weight_decay"] == results["groups"] == "not tried"


def test_a_wide_log_takes_memory_in_proportion(tmp_path):
    count = 1_000_000
    w = np.random.RandomState(0).randn(count).astype("f")
    grad = np.stack([0 * w, np.cos(w)])
    np.savez(tmp_path / "log.npz", grad=grad, param=np.stack([w, w - np.float32(0.1) * grad[1]]))
    tracemalloc.start()
    try:
        result = check_log(
            tmp_path / "log.npz", Spec.named("torch.optim.SGD"), {"lr": 0.1}, "float32"
        )
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert result.conforms
    assert peak < 150 * 2 * count


@pytest.mark.parametrize("rates", [1e-3 * 0.8 ** np.arange(31), 3e-7 * np.arange(31)])
def test_a_rounded_rate_is_allowed_for(logged, rates):
    result = logged("SGD", {}, {}, ("%.9g", "%.9g", "%f"), rates, GRADS * 100, 0.01)
    assert result.verdict == "conforms"
    assert "at most 6 decimals in lr," in result.notes[0]


def test_each_column_has_its_own_precision(logged):
    result = logged("Adam", {}, {}, ("%.4f", "%.9g"))
    assert result.verdict == "conforms"
    assert "at most 4 decimals in param," in result.notes[0]


def test_round_values_are_not_taken_for_rounded_ones(logged):
    grads = np.round(GRADS * 100)
    verdicts = [
        logged("SGD", dict(lr=0.02), dict(lr=lr), ("%f", "%f"), grads=grads).verdict
        for lr in (0.02, 0.018)
    ]
    assert verdicts == ["conforms", "differs"]


@pytest.mark.parametrize(
    ("cells", "precision"),
    [
        ("1.000000 0.990000", Precision(None, 6, True)),
        ("0,2500 -1,1234", Precision(None, 4, True)),
        ("0.100000001 0.200000003 1.29999995", Precision(9, 9)),
        ("1.234e-03", Precision(4, 6)),
        ("0.001 1e-06 0 1.0", Precision(6)),
        ("0x1.8p-3 nan", Precision()),
    ],
)
def test_precision_is_read_from_the_text(cells, precision):
    assert precision_of(cells.split()) == precision


def test_a_rate_that_is_set_must_fit_the_column(logged):
    forms = ("%.9g",) * 3
    with pytest.raises(ValueError, match=r"lr=0\.5 contradicts"):
        logged("SGD", {}, dict(lr=0.5), forms)
    assert logged("SGD", {}, dict(lr=1e-3), forms).conforms
    assert "not lr=0.5" in logged("SGD", {}, dict(lr=0.5), forms, 0.9 ** np.arange(31)).notes[0]


def schedule(op, function, **settings):
    return samestep.check(lambda: function, SCHEDULES + op, **settings)


def test_a_schedule_is_followed_past_its_settings(monkeypatch):
    assert schedule("StepLR", lambda t: 0.1, lr=0.1, step_size=1000).first_step == 1000
    monkeypatch.setattr(inputs, "MOST_STEPS", 400)
    with pytest.raises(NoVerdictError, match=r"step_size=1000 being ignored.* Give --steps 2010"):
        schedule("StepLR", lambda t: 0.1, lr=0.1, step_size=1000)


def test_a_schedule_may_be_checked_up_to_its_end_alone():
    def floored(t):
        return cosine(100)(min(t, 100))

    assert schedule("CosineAnnealingLR", floored, lr=0.1, T_max=100).first_step == 101
    assert schedule("CosineAnnealingLR", floored, lr=0.1, T_max=100, steps=100).conforms


def test_a_schedule_that_is_stepped_too_often_is_named():
    fast = schedule(
        "LinearLR", lambda t: 0.1 * (1 + 2 * min(4 * t / 100, 1)) / 3, lr=0.1, total_iters=100
    )
    assert fast.cause == "the schedule is stepped 4 times in each step"


def test_a_restart_that_rounding_loses_is_found():
    def make(lr, T_0, T_mult):
        def rate(t):
            start, period = t // T_0 * T_0, T_0
            if T_mult > 1:
                cycle = math.floor(math.log(1 - t / T_0 * (1 - T_mult), T_mult))
                start, period = (1 - T_mult**cycle) / (1 - T_mult) * T_0, T_mult**cycle * T_0
            return lr * (1 + math.cos(math.pi * (t - start) / period)) / 2

        return rate

    result = samestep.check(make, SCHEDULES + "CosineAnnealingWarmRestarts")
    assert result.first_step == 121
    assert "T_0=1" in result.detail
    assert "counts its restarts with a logarithm" in result.cause


def cosine(length):
    return lambda t: 0.1 * (1 + math.cos(math.pi * t / length)) / 2


def test_a_small_rate_is_judged_by_its_own_size():
    floored = schedule("ExponentialLR", lambda t: max(0.1 * 0.9**t, 1e-5), lr=0.1, gamma=0.9)
    assert floored.first_step == 88
    assert not schedule("CosineAnnealingLR", cosine(100), lr=0.1, T_max=100, eta_min=1e-6).conforms


def test_schedules_in_float32_conform():
    f = np.float32

    def triangle(t):
        x = abs(f(t) / f(700) - f(2 * (t // 1400) + 1))
        return f(1e-6) + (f(0.1) - f(1e-6)) * (1 - x)

    def wave(t):
        return f(0.1) * (1 + np.cos(f(np.pi) * f(t) / f(13))) / 2

    assert schedule(
        "CyclicLR", triangle, base_lr=1e-6, max_lr=0.1, step_size_up=700, lr=0.1
    ).conforms
    assert schedule("CosineAnnealingLR", wave, lr=0.1, T_max=13).conforms
    assert schedule("ExponentialLR", lambda t: f(0.1) * f(0.3) ** t, lr=0.1, gamma=0.3).conforms


def test_a_number_of_steps_is_fitted_far_from_its_setting():
    stepped = schedule("StepLR", lambda t: 0.1 * 0.1 ** (t // 50), lr=0.1, step_size=30)
    assert stepped.cause == "it behaves as if step_size were 50"
    smooth = schedule("CosineAnnealingLR", cosine(1234), lr=0.1, T_max=100)
    assert smooth.cause == "it behaves as if T_max were 1234"
