"""Keras is checked on the backend that ``KERAS_BACKEND`` asks for."""

import pytest

import samestep as library

ONLY = "--only", "keras.optimizers.schedules.CosineDecay"


@pytest.mark.parametrize(("backend", "framework"), [("jax", "optax"), ("torch", "torch")])
def test_the_result_names_the_backend(samestep, needs, monkeypatch, tmp_path, backend, framework):
    needs("keras")
    needs(framework)
    monkeypatch.setenv("KERAS_BACKEND", backend)
    code, said = samestep("conform", "--quick", *ONLY, "--out", tmp_path)
    assert code == 0, said
    assert f"+{backend}" in said
    rows = library.load(tmp_path).conformance.query("case == 'main'")
    assert set(rows["mode"]) == {f"eager, on {backend}"}


@pytest.mark.parametrize(
    ("backend", "source", "cause"),
    [("numpy", "auto", "must be tensorflow, jax or torch"), ("jax", "recorded", "traces are from")],
)
def test_a_backend_that_cannot_be_had_is_refused(
    samestep, monkeypatch, tmp_path, backend, source, cause
):
    monkeypatch.setenv("KERAS_BACKEND", backend)
    code, said = samestep("conform", *ONLY, "--source", source, "--out", tmp_path / "out")
    assert code == 2
    assert cause in said


def test_where_a_backend_differs_that_is_a_finding(samestep, needs, tmp_path):
    for framework in ("keras", "optax", "torch"):
        needs(framework)
    samestep("audit", "--only", "keras.optimizers.SGD", "--out", tmp_path)
    status = library.load(tmp_path).findings.set_index("path")["status"]
    assert status["the jax backend, accumulation with an absent gradient"] == "finding"
    assert status["the jax backend"] == status["the torch backend"] == "agrees"
