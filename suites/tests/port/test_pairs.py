"""The pairs on the report's Differences page: each has a reason, and a fix that works."""

import shlex

import pytest

from reports.differences import SPARSE, Difference
from suites import catalogue
from suites.port.background import comparing


@pytest.fixture(scope="module")
def found():
    with comparing(list(catalogue.OPS.values())) as pairs:
        rows = [row() for row in pairs]
    return {(row["op"], row["other"]): Difference.from_json(row["data"]) for row in rows}


# One test, as the comparisons take a minute, and each of pytest's processes would repeat them.
def test_the_differences_page(found, samestep, needs, python, tmp_path):
    each_family_with_two_dialects_is_there(found)
    differing = {ops: pair for ops, pair in found.items() if pair.verdict == "differs"}
    assert [ops for ops, pair in differing.items() if not pair.words] == []
    assert [ops for ops, pair in differing.items() if not pair.fixes] == []
    for pair in differing.values():
        its_table_agrees_with_its_first_step(pair)
        its_commands_give_its_code(pair, samestep)
    a_known_fault_stands_beside_the_verdict(found)

    needs("torch")
    codes = {fix.code for pair in differing.values() for fix in pair.fixes}
    bridges = [code for code in codes if "as_torch_optimizer" in code]
    assert bridges
    step = "\nmodel(torch.ones(2, 2)).sum().backward()\noptimizer.step()\n"
    start = "import torch\nmodel = torch.nn.Linear(2, 2, bias=False)\n"
    python("-c", start + step.join([*bridges, ""]), cwd=tmp_path)


def each_family_with_two_dialects_is_there(found):
    dialects = {}
    for op in catalogue.OPS.values():
        if op.kind in ("optimizer", "scheduler"):
            dialects.setdefault(op.family, set()).add(op.record.dialect.name)
    shown = {catalogue.OPS[a].family for a, _ in found}
    assert shown == {family for family, names in dialects.items() if len(names) > 1}
    assert ("keras.optimizers.Adam", "optax.adam") in found
    assert not [x.ops for x in found.values() if "refuses these settings" in str(x.refusals)]


def its_table_agrees_with_its_first_step(pair):
    dense = [step for name, step in pair.unequal.items() if not name.startswith(SPARSE)]
    if pair.schedules and pair.runs[0].first_step is not None:
        assert min(dense) == pair.first_step, pair.ops
    for name, a, b in pair.values:
        if name in pair.unequal:
            assert a != b, (pair.ops, name)
        elif "refused" not in (a, b):
            assert float(a) == pytest.approx(float(b), abs=2e-4, nan_ok=True), (pair.ops, name)


def its_commands_give_its_code(pair, samestep):
    for fix in pair.fixes:
        if fix.command.startswith("samestep port"):
            assert samestep(*shlex.split(fix.command)[1:]) == (0, fix.code)
        elif fix.command and pair.schedules:
            assert samestep(*shlex.split(fix.command)[1:])[0] == 0, fix.command


def a_known_fault_stands_beside_the_verdict(found):
    pair = found["torch.optim.Adam", "paddle.optimizer.Adam"]
    assert pair.same
    assert any("sparse" in fault for fault in pair.faults)
    assert "impl.paddle.optimizer.Adam" in "\n".join(pair.lines)
