"""The comparison itself, on runs that differ in one known way."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

import impl
from impl.schedules import anneal
from reference import recorded
from reference.case import Case
from reference.trace import run
from suites import catalogue
from suites.catalogue.record import Known, departure
from suites.conformance.verdict import judge
from suites.core.compare import compare
from suites.core.subjects import subject
from suites.core.subjects.optimizers import RawOp
from suites.core.tolerance import TOLERANCE
from suites.core.tolerance.traces import Measure

ADAM = catalogue.OPS["tf.raw_ops.ResourceApplyAdam"]
SPARSE = catalogue.OPS["tf.raw_ops.ResourceSparseApplyMomentum"]


def stored(op, name):
    config, case = next(job for job in op.cases(catalogue.SEED) if job[0].name == name)
    return config, case, recorded.load(recorded.path(op.id))[case.digest()]


def compared(build, case, trace, **options):
    return compare(build, case, trace, Measure(trace, case.dtype), **options)


@pytest.mark.parametrize("value", [1e-2, np.nan, np.inf])
def test_one_wrong_element_of_one_slot_is_found(value):
    _, case, trace = stored(ADAM, "main")
    trace.values["v"][trace.steps.index(257), 3, 1] += value
    difference = compared(subject, case, trace).difference
    assert difference.step == 257
    assert difference.slot == "v"
    assert difference.element == (3, 1)


def test_a_drift_too_slow_for_the_stepwise_check_fails_the_free_run():
    class Drifting(RawOp):
        def step(self, feed):
            super().step(feed)
            self.adapter.variables["var"] *= 1 + 50 * np.finfo("float32").eps

    result = compared(Drifting, *stored(ADAM, "main")[1:])
    assert max(result.errors["stepwise"].values()) < TOLERANCE
    assert result.difference.text.startswith("free-running")


def test_a_stepper_with_state_of_its_own_fails_the_stepwise_check():
    class Forgetful(RawOp):
        def load(self, state, step):
            super().load({**state, "m": 0}, step)

    result = compared(Forgetful, *stored(ADAM, "main")[1:])
    assert max(result.errors["free-running"].values()) < TOLERANCE
    assert result.difference.text.startswith("stepwise, step 2")


@pytest.mark.parametrize(
    "change",
    [
        lambda values: values.pop("v"),
        lambda values: values.update(extra=values["v"]),
        lambda values: values.update(v=values["v"].astype("float64")),
        lambda values: values.update(v=values["v"][:, None]),
    ],
)
def test_slots_must_be_the_same_in_name_dtype_and_shape(change):
    _, case, trace = stored(ADAM, "main")
    change(trace.values)
    assert compared(subject, case, trace).difference.way == "layout"


def at_a_tie():
    """In step 2, element 0's new m is within rounding of 0. Element 1's is far from it."""
    grads = np.array([[1, 1], [-0.5 + 1e-7, 3], [2, 2]], "float32")
    start = {name: np.zeros(2, "float32") for name in ("var", "m")}
    args = dict(lr=0.1, alpha=1.0, sign_decay=0.5, beta=0.5)
    return Case(
        "tf.raw_ops.ResourceApplyAddSign", "tf.raw_op", "float32", 3, args, start, {"grad": grads}
    )


def test_at_a_tie_either_outcome_conforms_and_the_run_goes_on():
    case, other = at_a_tie(), at_a_tie()
    other.feeds["grad"][1, 0] = -0.5 - 1e-7
    trace = run(subject, other)
    assert abs(trace.values["var"] - run(subject, case).values["var"]).max() > 0.04
    result = compared(subject, case, trace)
    assert result.difference is None
    assert result.ties == {(2, "var", 0)}


@pytest.mark.parametrize("element", [0, 1])
def test_a_tie_excuses_no_third_outcome_and_no_other_element(element):
    trace = run(subject, at_a_tie())
    trace.values["var"][2:, element] += 0.2
    assert compared(subject, at_a_tie(), trace).difference.element == (element,)


@pytest.mark.parametrize("period", [2, 3, 5])
def test_a_stepper_that_is_not_repeatable_has_no_ties(period):
    calls = itertools.count(1)

    class Fitful(RawOp):
        def step(self, feed):
            if next(calls) % period:
                super().step(feed)

    case = ADAM.configs[0].build("float64", np.random.RandomState(0))
    result = compared(Fitful, case, run(subject, case))
    assert result.difference.way == "value"
    assert result.ties == set()


def test_refusals_must_agree():
    config, case, trace = stored(ADAM, "gradient shape")

    def way(trace, build=subject, named=config.refused):
        difference = compared(build, case, trace, refused=named).difference
        return difference and difference.way

    class Lenient(RawOp):
        def step(self, feed):
            pass

    class Hasty(RawOp):
        def step(self, feed):
            self.adapter.variables["m"] += 1
            super().step(feed)

    assert way(trace) is None
    assert way(trace, Lenient) == "accepts"
    assert way(trace, Hasty) == "writes"
    assert way(trace, named="something else") == "error"
    assert way(trace, named="dam") == "error"
    assert way(trace, named=None) == "error"
    assert way(replace(trace, refusal=None)) == "refuses"
    assert way(replace(trace, refusal=replace(trace.refusal, kinds=["KeyError"]))) == "error"


def test_a_known_difference_must_show_and_in_its_own_way():
    config, case, trace = stored(SPARSE, "index past the end")
    mended = replace(trace, refusal=replace(trace.refusal, wrote=False))

    def verdict(config, trace, **options):
        return judge(SPARSE, config, case, trace, "numpy", **options).verdict

    assert verdict(config, trace) == "known-difference"
    assert verdict(config, mended) == "mismatch"
    assert verdict(config, mended, pinned=False) == "match"
    assert verdict(replace(config, known=None), trace) == "mismatch"
    assert verdict(replace(config, known=Known("error", "another fault")), trace) == "mismatch"
    trace.values["var"][1] += 1
    assert verdict(config, trace) == "mismatch"


def test_a_known_difference_pins_both_sides(monkeypatch):
    op = catalogue.OPS["paddle.fluid.dygraph.LinearLrWarmup"]
    config, case, trace = stored(op, "from above 0")
    assert judge(op, config, case, trace, "numpy").verdict == "known-difference"

    changed = replace(trace, values=trace.values | {"lr": trace.values["lr"] * 1.01})
    found = judge(op, config, case, changed, "numpy")
    assert found.verdict == "mismatch"
    assert "no longer does what its known difference records" in found.detail

    mended = run(subject, case)
    assert judge(op, config, case, mended, "numpy").verdict == "mismatch"

    monkeypatch.setattr(anneal, "linear", lambda start, end, x: (end - start) * x - start)
    found = judge(op, config, case, trace, "numpy")
    assert found.verdict == "mismatch"
    assert "impl does not match Paddle 3's LinearWarmup" in found.detail


def test_a_departure_is_no_fault_of_the_framework_and_must_show():
    op = catalogue.OPS["tf.gather"]
    config, case, trace = stored(op, "another axis")
    assert judge(op, config, case, trace, "numpy").verdict == "departure"
    assert judge(op, replace(config, known=None), case, trace, "numpy").verdict == "mismatch"
    assert judge(op, config, case, run(subject, case), "numpy").verdict == "mismatch"


@pytest.mark.parametrize(
    "spoil", [lambda x: x.astype("float32"), lambda x: x[None], lambda x: x * (1 + 1e-10)]
)
def test_a_departure_holds_impl_to_its_witness_in_dtype_shape_and_value(spoil, monkeypatch):
    op, scan = catalogue.OPS["tf.scan"], impl.tf.scan
    config, case, trace = stored(op, "a Python number beside float64")
    assert judge(op, config, case, trace, "numpy").verdict == "departure"
    monkeypatch.setattr(impl.tf, "scan", lambda *args: spoil(np.array(scan(*args))))
    assert judge(op, config, case, trace, "numpy").verdict == "mismatch"


def test_a_departure_excuses_no_value():
    config, case, trace = stored(ADAM, "main")
    trace.values["v"][2] += 1
    excused = replace(config, known=departure("it is just different"))
    assert judge(ADAM, excused, case, trace, "numpy").verdict == "mismatch"


def test_a_known_difference_in_value_needs_evidence():
    with pytest.raises(ValueError, match="no evidence"):
        Known("value", "it is just different")


def test_a_change_excuses_only_its_own_difference_and_only_on_earlier_releases():
    op = catalogue.OPS["torch.optim.Rprop"]
    config, case, refused = stored(op, "step_sizes=(0.1, 0.05)")
    _, _, valid = stored(op, "main")
    # What an earlier release gave: no error. Its first state does not matter here.
    accepted = replace(valid, steps=[], values={})

    def verdict(trace, version):
        return judge(op, config, case, replace(trace, version=version), "numpy").verdict

    assert verdict(refused, "2.16.0") == "match"
    assert verdict(accepted, "2.9.1+cpu") == "framework-change"
    assert verdict(accepted, "2.15.0") == "framework-change"
    assert verdict(accepted, "2.16.0rc1") == "mismatch"
    assert verdict(accepted, "2.17.0") == "mismatch"
    another_error = replace(refused, refusal=replace(refused.refusal, kinds=["KeyError"]))
    assert verdict(another_error, "2.15.0") == "mismatch"
