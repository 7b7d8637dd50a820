"""The docs' "Adding an optimizer" and "Adding a framework", done in a copy of the tree."""

import json
import re
import shutil

import pandas as pd
import pytest

OP = "torch.optim.Signum"

#: What torch would have gained.
IN_TORCH = """
class Signum(torch.optim.Optimizer):
    def __init__(self, params, lr=0.01, beta=0.9, *, maximize=False):
        if lr < 0 or not 0 <= beta < 1:
            raise ValueError("lr or beta is out of range")
        super().__init__(params, dict(lr=lr, beta=beta, maximize=maximize))

    @torch.no_grad()
    def step(self):
        for group in self.param_groups:
            for p in (p for p in group["params"] if p.grad is not None):
                if p.grad.is_sparse:
                    raise RuntimeError("Signum takes no sparse gradient")
                average = self.state[p].setdefault("exp_avg", torch.zeros_like(p))
                average.lerp_(-p.grad if group["maximize"] else p.grad, 1 - group["beta"])
                p.add_(average.sign(), alpha=-group["lr"])


torch.optim.Signum = Signum
"""


#: A mock of a framework with one optimizer, and the new files that add it.
NEW_FRAMEWORK = {
    "tiny.py": """
import torch

class Descent(torch.optim.SGD):
    def __init__(self, params, lr=0.5):
        super().__init__(params, lr)
""",
    "impl/tiny/dialect.py": """
from dataclasses import replace
from impl.torch import dialect

OPTIMIZERS = replace(dialect.OPTIMIZERS, title="Tiny", module="tiny", portable=False)
""",
    "impl/tiny/__init__.py": """
from impl.records import Record, algorithms
from impl.tiny.dialect import OPTIMIZERS
from impl.torch.optim import SGD

@Record(OPTIMIZERS, algorithms.SGD)
class Descent(SGD):
    def __init__(self, params, lr=0.5):
        super().__init__(params, lr)
""",
    "reference/frameworks/tiny.py": """
import tiny
from reference.drivers.optimizers import TorchStepper
from reference.frameworks.torch import configure
from reference.optimizers.torch import TorchAdapter
from reference.workload import of_optimizer

VERSION = "1.0"
inventory = lambda: ["tiny.Descent"]
STEPPERS = {"torch.optimizer": lambda case: TorchStepper(case, tiny, TorchAdapter)}
CONTENDERS = {
    "tiny.optimizer": lambda work, _: of_optimizer(work, TorchAdapter(work.setup(), tiny.Descent))
}
""",
    "suites/catalogue/tiny.py": """
from reference.case import Case
from suites.catalogue import inputs
from suites.catalogue.record import Config, Op

def build(dtype, random):
    start, feeds = inputs.model(random, 5, [(3, 7)], dtype)
    return Case("tiny.Descent", "torch.optimizer", dtype, 5, {"lr": 0.1}, start, feeds)

OPS = [Op("tiny.Descent", "optimizer", "SGD", "tiny", [Config("main", build)], halves=())]
""",
}


def append(file, text):
    file.write_text(f"{file.read_text()}\n\n{text}")


@pytest.fixture(scope="module")
def with_signum(root, python, needs, tmp_path_factory):
    """Runs the copy's command, and gives what it printed."""
    needs("torch")
    tree = tmp_path_factory.mktemp("tree")
    for package in ("impl", "reference", "reports", "suites"):
        shutil.copytree(root / package, tree / package, ignore=shutil.ignore_patterns("tests"))
    shutil.copy(root / "samestep.py", tree)

    page = (root / "docs/architecture.md").read_text()
    edits = re.findall(r"```python\n# In (OPS of )?(\S+)\n(.*?)```", page, re.DOTALL)
    assert len(edits) == 3
    for in_list, file, code in edits:
        append(tree / file, f"OPS.append({code})" if in_list else code)
    append(tree / "impl/torch/optim/__init__.py", "from impl.torch.optim.sgd import Signum")
    append(tree / "reference/frameworks/torch.py", IN_TORCH)
    (tree / "impl/tiny").mkdir()
    for file, code in NEW_FRAMEWORK.items():
        (tree / file).write_text(code)

    def run(*args):
        done = python(tree / "samestep.py", *args, cwd=tree, check=False, PYTHONPATH=tree)
        return done.returncode, done.stdout + done.stderr

    run.tree = tree
    return run


def test_conformance_the_benchmark_and_the_report_know_it(with_signum):
    code, said = with_signum("run", "--quick", "--only", OP, "--source", "live")
    assert code == 0, said
    results = with_signum.tree / "results"
    checks = pd.read_csv(results / "conformance.csv")
    assert {*zip(checks.op, checks.family, checks.verdict, strict=True)} == {(OP, "Sign", "match")}
    assert {"impl", "torch"} <= {*pd.read_csv(results / "benchmarks.csv").contender}
    assert "w ← w − lr·sign(m)" in (results / "index.html").read_text()


def test_a_new_framework_needs_only_new_files(with_signum):
    code, said = with_signum("run", "--quick", "--only", "tiny.*", "--out", "small")
    assert code == 0, said
    assert "tiny 1.0, live" in said
    tables = {x.stem: pd.read_csv(x) for x in (with_signum.tree / "small").glob("*.csv")}
    assert {*tables["conformance"].verdict} == {"match"}
    assert {*tables["benchmarks"].query("contender == 'tiny'").status} == {"ok"}
    assert [*tables["differences"].other] == ["tiny.Descent"]


def test_check_knows_its_argument(with_signum):
    (with_signum.tree / "kernel.py").write_text(
        "import impl\n\n"
        "def make(params, lr):\n"
        "    return impl.torch.optim.Signum(params, lr, beta=0.9)\n"
    )
    assert with_signum("check", OP, "--python", "kernel.py:make")[0] == 0
    assert with_signum("check", OP, "--python", "kernel.py:make", "--set", "beta=0.5")[0] == 1


def test_diff_knows_the_role_of_its_argument(with_signum):
    code, said = with_signum("diff", OP, "keras.optimizers.Adam", "--set", "beta_1=0.5", "--json")
    assert code == 1, said
    assert ["beta=0.5", "beta_1=0.5", ""] in json.loads(said)["arguments"]
