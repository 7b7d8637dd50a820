"""One call for a whole schedule gives what the real framework gave step by step."""

import numpy as np
import pytest

import impl
from reference import recorded
from suites import catalogue
from suites.conformance.measure import TOLERANCE, Measure
from suites.conformance.subjects import public, subject

NOT_OF_THE_STEP = ("Plateau", "SequentialLR", "ChainedScheduler", "callbacks")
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
    else:
        curve = subject(case).scheduler.curve(steps)
    if case.driver == "fluid.scheduler":
        curve = subject(case).scheduler.curve(
            steps[:, None] + ("Noam" in op.id or "Warmup" in op.id)
        )
    expected = trace.values["lr"]
    assert (curve.shape, curve.dtype) == (expected.shape, expected.dtype)
    assert Measure(trace, case.dtype).errors("lr", curve, expected).max() <= TOLERANCE


def test_a_scheduler_that_needs_a_metric_has_no_curve():
    with pytest.raises(TypeError, match="not a function of the step"):
        impl.paddle.optimizer.lr.ReduceOnPlateau(0.1).curve([1, 2])
