"""The user's modules may have the names of our packages."""

from contextlib import closing

import pytest

from reference.process import Worker
from suites.references import named_python

PACKAGES = ("impl", "reference", "reports", "suites")
STEP = "def step(w, g, lr):\n    return w - lr * g\n"


@pytest.fixture
def folder(tmp_path):
    for name in PACKAGES:
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").write_text(STEP)
    return tmp_path


def test_a_factory_in_a_process_of_its_own_imports_the_users_modules_even_late(python, folder):
    (folder / "kernel.py").write_text(
        "from impl import step\n"
        "from reports import step\n"
        "def make():\n"
        "    from reference import step\n"
        "    from suites import step\n"
        "    return step\n"
    )
    python("-m", "samestep", "check", "torch.optim.SGD", "--python", "kernel:make", cwd=folder)


def test_assert_conforms_gives_the_names_back(python, folder):
    code = """
import samestep, impl
for _ in range(2):
    samestep.assert_conforms(lambda: impl.step, "torch.optim.SGD")
import impl as again, reference, reports, suites
assert again is impl
assert reference.step and reports.step and suites.step
"""
    python("-c", code, cwd=folder)


def test_another_interpreter_sees_nothing_that_lies_beside_our_packages(needs, monkeypatch):
    needs("fluid")
    monkeypatch.delenv("PYTHONPATH", raising=False)
    source = "import importlib.util as u\nprint([u.find_spec('samestep'), u.find_spec('case')])"
    with closing(Worker("fluid", 1, named_python("fluid"))) as worker:
        assert worker.ask("script", source=source) == [[None, None]]
