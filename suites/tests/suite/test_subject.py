"""``conform --subject`` and `samestep.cases`, on the subject of docs/runtime.md."""

import json
import re
import unittest
from pathlib import Path

import pytest

import impl
from reports import results
from samestep import cases

PAGE = (Path(__file__).parents[3] / "docs/runtime.md").read_text()
SUBJECT, TESTS = (
    re.search(rf"(?s)# {x}\.py\n(.*?)```", PAGE)[1] for x in ("my_runtime", "test_my_runtime")
)
OPS = [
    "torch.optim.Adagrad",
    "keras.optimizers.schedules.ExponentialDecay",
    "torch.cond",
    "torch.while_loop",
]


@pytest.fixture
def conformed(samestep, tmp_path):
    def conform(*edits, only=(*OPS, "tf.cond"), flags=()):
        source = SUBJECT
        for old, new in edits:
            assert old in source
            source = source.replace(old, new)
        (tmp_path / "mine.py").write_text(source)
        flags = [*flags, *(f"--only={op}" for op in only), "--source=recorded", "--json"]
        code, said = samestep(
            "conform", "--subject", tmp_path / "mine.py", "--out", tmp_path / "out", *flags
        )
        assert code != 2, said
        assert code == bool(json.loads(said)["problems"])
        return code, results.load(tmp_path / "out")["conformance"]

    return conform


def ops_with(checks, verdict):
    return set(checks[checks["verdict"] == verdict]["op"])


def test_it_passes_and_what_it_lacks_is_no_pass(conformed, tmp_path):
    assert not re.search(r"\bimpl\b", SUBJECT)
    code, checks = conformed()
    assert code == 0
    assert ops_with(checks, "match") == set(OPS)
    assert set(checks[checks["op"] == "tf.cond"]["verdict"]) == {"not-implemented"}
    lacks = " ".join(checks[checks["verdict"] == "not-implemented"]["detail"])
    for lack in (
        "no half precision",
        "unexpected keyword argument",
        "IndexedSlices",
        "attribute 'map'",
    ):
        assert lack in lacks
    assert "in part and 1 not at all" in (tmp_path / "out/index.html").read_text()
    assert str(tmp_path) not in (tmp_path / "out/run.json").read_text()


def test_a_branch_whose_result_is_dropped_is_caught(conformed):
    lazy = "true_fn(*operands) if pred else false_fn(*operands)"
    eager = "[false_fn(*operands), true_fn(*operands)][bool(pred)]"
    code, checks = conformed((lazy, eager), only=["torch.cond"])
    assert code == 1
    assert "should not have run" in checks[checks["verdict"] == "mismatch"]["detail"].iloc[0]


def test_an_op_that_no_case_could_run_is_named(conformed, tmp_path):
    conformed(("def step(", "def stepp("), only=["torch.optim.Adagrad", "torch.cond", "tf.cond"])
    page = (tmp_path / "out/index.html").read_text()
    assert "has torch.optim.Adagrad, but no case could run it" in page
    assert "has tf.cond" not in page


def test_a_mistake_in_each_op_is_caught(conformed):
    code, checks = conformed(
        ("np.sqrt(self.sums[i]) + self.eps", "np.sqrt(self.sums[i] + self.eps)"),
        ("step // self.length", "(step + 1) // self.length"),
        ("if pred else", "if not pred else"),
        ("    return state\n", "    return body_fn(*state)\n"),
    )
    assert code == 1
    assert ops_with(checks, "mismatch") == set(OPS)


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("__import__('os').abort()", "the subject was killed by SIGABRT"),
        ("__import__('time').sleep(600)", "the subject gave no answer in 3 s"),
        ("exit(0)", "the subject ended with status 0"),
        ("operands.shape", "the subject raises AttributeError"),
        ("return object()", "is no array of numbers"),
    ],
)
def test_a_fault_costs_one_case(conformed, fault, said):
    edit = "    return true_fn(", f"    if operands:\n        {fault}\n    return true_fn("
    code, checks = conformed(edit, only=OPS[2:], flags=["--timeout=3"])
    assert code == 1
    (row,) = checks[checks["verdict"] == "mismatch"].itertuples()
    assert row.case == "operands"
    assert said in row.detail
    assert "torch.while_loop" in ops_with(checks, "match")


def test_a_subject_with_no_op_does_not_pass(conformed):
    code, checks = conformed(only=["tf.cond"])
    assert code == 1
    assert set(checks["verdict"]) == {"not-implemented"}


def test_a_subject_that_cannot_be_loaded_is_named(samestep, tmp_path):
    (tmp_path / "broken.py").write_text("import no_such_library")
    for name, cause in (("broken.py", "no_such_library"), ("absent.py", "there is no file")):
        code, said = samestep("conform", "--subject", tmp_path / name, "--out", tmp_path / "out")
        assert code == 2
        assert cause in said
    assert not (tmp_path / "out").exists()


def test_a_subjects_checks_do_not_replace_impls(samestep, conformed, tmp_path):
    conformed(only=["torch.cond"])
    code, said = samestep("conform", "--out", tmp_path / "out", "--source=recorded")
    assert code == 2
    assert "has the checks of mine.py" in said


def test_the_pages_pytest_file_runs_the_same_cases(conformed, python, tmp_path):
    _, checks = conformed(only=OPS)
    (tmp_path / "my_runtime.py").write_text(SUBJECT)
    (tmp_path / "test_my_runtime.py").write_text(TESTS)
    said = python("-m", "pytest", "-q", "test_my_runtime.py", cwd=tmp_path).stdout
    counts = checks["verdict"].value_counts()
    assert f"{counts['match']} passed, {counts['not-implemented']} skipped" in said


def test_cases_fail_with_the_place_and_refuse_an_empty_subject(tmp_path):
    (file := tmp_path / "wrong.py").write_text(SUBJECT.replace("if pred else", "if not pred else"))
    with pytest.raises(AssertionError, match=r"torch\.cond, main, float32: .* the subject has"):
        cases(file, ["torch.cond"])[0].assert_conforms()
    with pytest.raises(ValueError, match="implements none"):
        cases(json)


def test_impl_is_a_subject_in_every_kind_of_case():
    """One of each dialect's drivers, and each known difference."""
    seen = set()
    for case in cases(impl):
        _, config, inner = case._parts
        kind = inner.driver, inner.args.get("$impl"), config.known
        if repr(kind) not in seen:
            seen.add(repr(kind))
            try:
                case.assert_conforms()
            except unittest.SkipTest as skipped:
                pytest.fail(f"{case}: {skipped}")
    assert len(seen) > 25
