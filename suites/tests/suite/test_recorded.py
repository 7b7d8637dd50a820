"""The shipped traces, and the proof that checks against them can fail."""

import gzip
import re
import tomllib
from collections import Counter

import pytest

from reference import codec, recorded
from suites import catalogue
from suites.conformance.runner import conform, planted
from suites.core.mistakes import LBFGS_MISTAKES, MISTAKES
from suites.references import References

OPS = list(catalogue.OPS.values())
#: The wrong sign goes into the rule that moves the weights, and these hand the engine none.
ONLY_MODIFIERS = {
    "optax.adafactor",
    "optax.fromage",
    "optax.novograd",
    "optax.polyak_sgd",
    "optax.sm3",
    "optax.contrib.prodigy",
    "optax.contrib.schedule_free",
    "optax.contrib.schedule_free_sgd",
}


def traces(op):
    stored = recorded.load(recorded.path(op.id))
    for config, case in op.cases(catalogue.SEED):
        yield config, case, stored[op.reference_case(case).digest()]


def test_every_op_conforms_to_its_recorded_traces():
    with References(OPS, "recorded") as references:
        tables = conform(OPS, references, catalogue.SEED)
    assert [row for row in tables["conformance"] if row["verdict"] in ("mismatch", "not-run")] == []
    assert {row["source"] for row in tables["conformance"]} == {"recorded"}
    caught = Counter(row["mistake"] for row in tables["mistakes"] if row["verdict"] == "mismatch")
    assert caught.total() == len(tables["mistakes"])
    assert (
        caught.keys()
        == {m.name for m in MISTAKES if m.steps} - {"Nesterov missing"} | LBFGS_MISTAKES.keys()
    )
    optimizers = {op.id for op in OPS if op.kind == "optimizer"}
    assert {row["op"] for row in tables["mistakes"]} == optimizers
    turned = {row["op"] for row in tables["mistakes"] if row["mistake"] == "wrong sign"}
    assert optimizers - turned == ONLY_MODIFIERS


@pytest.mark.parametrize("backend", ["numba", "numpy"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_each_mistake_is_a_mismatch_that_says_where(backend, dtype):
    op = catalogue.OPS["tf.raw_ops.ResourceApplyAdam"]
    main = next(job for job in traces(op) if job[1].dtype == dtype)
    found = {
        row["mistake"]: (row["verdict"], row["first_step"], row["slot"], row["element"])
        for row in planted(op, *main, backend)
    }
    assert found.pop("counter wraps")[:2] == ("mismatch", 257)
    # The stepwise check comes first, and past step 127 a recording holds only the step to 257.
    assert found.pop("signed counter wraps")[:2] == ("mismatch", 257)
    assert {verdict[:2] for verdict in found.values()} == {("mismatch", 1)}
    assert found["SIMD tail dropped"][2:] == ("var", "[0, 8]")
    assert found["slot 1 not written"][2] == "m"
    assert found["slot 2 not written"][2] == "v"
    assert {"epsilon after the correction", "step off by one", "wrong sign"} < found.keys()


def test_the_traces_are_current_small_and_of_the_pinned_versions(root):
    project = tomllib.loads((root / "pyproject.toml").read_text())
    extras = project["project"]["optional-dependencies"]
    pinned = dict(
        pin.replace("paddlepaddle", "paddle").split("==")
        for pins in extras.values()
        for pin in pins
    )
    pinned["fluid"] = project["dependency-groups"]["fluid"][0].partition("==")[2]
    pom = (root / "reference/frameworks/java/pom.xml").read_text()
    pinned["java"] = re.search("<tensorflow.version>(.*)<", pom)[1]
    files = set(recorded.FOLDER.iterdir())
    assert files == {recorded.path(op.id) for op in OPS}
    assert sum(file.stat().st_size for file in files) < 15_000_000
    for op in OPS:
        digests = {run.digest() for job in op.cases(catalogue.SEED) for _, run in op.runs(*job)}
        assert recorded.load(recorded.path(op.id)).keys() == digests, op.id
        for config, _, trace in traces(op):
            assert trace.version.partition("+")[0] == pinned[op.framework_of(config)]
            assert config.known or bool(trace.refusal) == bool(config.refused), (op.id, config.name)


def test_a_reference_that_is_patched_or_borrowed_is_a_stand_in():
    """An adapter says in its mode what it has changed in the framework."""
    as_shipped = {
        *(
            "",
            "as written",
            "eager",
            "tf.function",
            "jit",
            "single-tensor",
            "torch.compile, eager backend",
        ),
        *("static graph", "train backend", "graph", "graph, with its racing ops in a fixed order"),
    }
    for op in OPS:
        for config, _, trace in traces(op):
            if trace.steps:
                is_own = op.framework_of(config) == op.framework and trace.mode in as_shipped
                assert bool(op.stand_in_of(config)) != is_own, (op.id, config.name, trace.mode)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda good: good[:-20], "corrupt"),
        (lambda good: good[:200] + b"\0" * 8 + good[208:], "corrupt"),
        (lambda good: gzip.compress(b"[]"), "corrupt"),
        (lambda good: gzip.compress(codec.encode({"format": 3})), "has format 3"),
    ],
)
def test_a_bad_trace_file_is_refused_by_name(tmp_path, spoil, message):
    file = tmp_path / "bad.trace"
    file.write_bytes(spoil(recorded.path(OPS[0].id).read_bytes()))
    with pytest.raises(recorded.TraceFileError, match=f"bad.trace.* {message}"):
        recorded.load(file)
