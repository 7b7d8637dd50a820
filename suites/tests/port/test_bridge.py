from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("file", "library"),
    [
        ("in_torch.py", "torch"),
        ("in_torch_as_stock.py", "torch"),
        ("in_trainer.py", "transformers"),
    ],
)
def test_in_a_real_torch_loop(needs, python, file, library):
    needs("torch")
    needs(library)
    done = python("-m", "pytest", "-q", "--tb=short", Path(__file__).with_name(file))
    assert " passed" in done.stdout


def test_torch_is_imported_only_by_the_call(python):
    code = "import sys, impl; impl.as_torch_optimizer; print('torch' in sys.modules)"
    assert python("-c", code).stdout == "False\n"
