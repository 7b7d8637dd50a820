"""The mutation tool, and the wrong lines that conformance once passed."""

import ast

import pytest

from reports import results
from reports.mutants import Score
from suites import catalogue
from suites.errors import UsageError
from suites.job import Job
from suites.mutants import reasons, runner
from suites.mutants.changes import ROOT, mutants
from suites.mutants.reach import Reach, reached_by
from suites.mutants.trial import Check, caught_by
from suites.progress import silently

MUTANTS = mutants()


def test_each_mutant_is_valid_python_that_differs():
    for mutant in MUTANTS[::25]:
        original = ast.parse((ROOT / mutant.file).read_bytes())
        assert ast.dump(ast.parse(mutant.source())) != ast.dump(original)


def test_a_seed_gives_its_own_sample():
    assert runner.sample(1, 20) == runner.sample(1, 20) != runner.sample(2, 20)


@pytest.mark.parametrize("kind", ["left_out", "equivalent"])
def test_each_reason_is_about_code_that_exists(kind):
    patterns = [pattern for entry in reasons.entries(kind) for pattern in entry.where]
    assert [x for x in patterns if not any(reasons.covers(x, mutant) for mutant in MUTANTS)] == []


@pytest.mark.parametrize(
    ("file", "right", "wrong", "op"),
    [
        ("graph/autodiff.py", "g * y * (1 - y)", "g * y", "tf.train.Optimizer.compute_gradients"),
        (
            "onert/operators.py",
            "strideH, options.strideW",
            "strideW, options.strideH",
            "onert.TrainSession",
        ),
        (
            "rules/lbfgs.py",
            "(curvature := y @ s) > 1e-10",
            "abs(curvature := y @ s) > 1e-10",
            "torch.optim.LBFGS",
        ),
        (
            "schedules/plateau.py",
            "value < bar",
            "value <= bar",
            "torch.optim.lr_scheduler.ReduceLROnPlateau",
        ),
    ],
)
def test_a_wrong_line_is_caught_and_the_right_one_is_not(file, right, wrong, op):
    path = ROOT / "impl" / file
    source = path.read_text("utf-8")
    assert source.count(right) == 1
    cases = catalogue.OPS[op].cases(catalogue.SEED)
    checks = [Check(op, config.name, case.dtype, "numpy") for config, case in cases]
    assert caught_by(str(path), source.encode(), checks[:3]) is None
    assert caught_by(str(path), source.replace(right, wrong).encode(), checks).startswith(op)


def test_a_trial_finds_each_op_in_the_changed_library():
    path = ROOT / "impl/tf/raw_ops/_flow.py"
    changed = path.read_bytes().replace(b'truth("pred", pred)', b'not truth("pred", pred)')
    op = catalogue.OPS["tf.raw_ops.Switch"]
    checks = [
        Check(op.id, config.name, case.dtype, "numpy") for config, case in op.cases(catalogue.SEED)
    ]
    assert caught_by(str(path), path.read_bytes(), checks) is None
    assert caught_by(str(path), changed, checks[:1]).startswith(op.id)


def test_a_check_that_fails_without_the_change_is_no_catch():
    path = ROOT / "impl/rules/adam.py"
    with pytest.raises(UsageError, match="conformance must pass"):
        caught_by(str(path), path.read_bytes(), [Check("no.such.op", "main", "float32", "numpy")])


def test_the_score_reaches_the_report(tmp_path):
    reach = Reach(reached_by("torch.optim.lr_scheduler.ReduceLROnPlateau"))
    chosen = runner.sample(0, 99, ["impl/schedules/plateau.py"])
    rows = {"mutants": runner.tried(chosen, reach, silently)}
    # A second sample replaces the first.
    for _ in "ab":
        report = Job().add("mutants", lambda: rows, tmp_path).report
    score = Score(results.load(tmp_path)["mutants"])
    assert score.total.tried == len(chosen)
    # torch's scheduler does not take Paddle's branch.
    assert 0 < score.total.caught < score.total.tried
    assert score.sentence in report.read_text("utf-8")
