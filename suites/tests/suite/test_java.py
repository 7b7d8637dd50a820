"""The worker that holds TensorFlow Java. test_live.py checks its ops as it does all others."""

import subprocess
from dataclasses import replace

import pytest

from reference.frameworks import java
from reference.process import Worker, WorkerError
from reports import results
from suites import catalogue
from suites.audit.java import TRIALS

OPS = catalogue.select(["tfjava.*"])


def test_no_case_is_a_stand_in():
    assert len(OPS) == 12
    assert {op.framework_of(config) for op in OPS for config in op.configs} == {"java"}
    assert not any(op.stand_ins for op in OPS)


def test_without_a_worker_the_traces_serve_and_the_report_says_so(samestep, tmp_path, monkeypatch):
    monkeypatch.delenv("SAMESTEP_JAVA_WORKER", raising=False)
    code, said = samestep("conform", "--only", "tfjava.Adam", "--quick", "--out", tmp_path)
    assert code == 0, said
    assert "recorded traces of TensorFlow Java 1.1.0" in (tmp_path / "index.html").read_text()
    assert "needs a JDK and Maven" in said


def test_a_worker_that_does_not_start_is_no_pass(samestep, program, tmp_path, monkeypatch):
    program("java")
    monkeypatch.setenv("SAMESTEP_JAVA_WORKER", str(tmp_path / "missing.jar"))
    code, said = samestep("conform", "--only", "tfjava.Adam", "--quick", "--out", tmp_path)
    assert code == 1
    assert "missing.jar" in said


def test_a_case_that_the_worker_cannot_build_is_not_taken_for_javas_refusal(needs):
    needs("java")
    _, case = next(catalogue.OPS["tfjava.Adam"].cases(catalogue.SEED))
    worker = Worker("java", 1)
    try:
        with pytest.raises(WorkerError, match="NoSuchMethodException"):
            worker.ask("run", case=vars(replace(case, args={"beta_one": 0.5, "beta_two": 0.5})))
        assert worker.ask("run", case=vars(case))["refusal"] is None
    finally:
        worker.close()


def test_each_defect_is_a_finding_whose_program_runs_alone(samestep, needs, tmp_path):
    needs("java")
    code, said = samestep("audit", "--only", "tfjava.*", "--out", tmp_path)
    assert code == 0, said
    found = {row.op: row for row in results.load(tmp_path)["findings"].itertuples()}
    assert found.keys() == {trial.op for trial in TRIALS}
    # A race need not show on every machine. The cases that fix its order always show it.
    for op in ("tfjava.AdaGradDA", "tfjava.Nadam", "tfjava.AdaDelta"):
        assert found[op].status == "finding"
    assert {row.status for row in found.values()} <= {"finding", "agrees"}

    source = tmp_path / "Finding.java"
    source.write_text(found["tfjava.Nadam"].script)
    *launcher, _, jar, _ = java.command(java.worker_jar(), 1)
    printed = subprocess.check_output([*launcher, "--class-path", jar, source], text=True)
    assert f"It prints {float(printed):.6g}, where" in found["tfjava.Nadam"].detail
