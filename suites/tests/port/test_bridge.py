from pathlib import Path


def test_in_a_real_torch_loop(needs, python):
    needs("torch")
    assert (
        " passed"
        in python(
            "-m", "pytest", "-q", "--tb=short", Path(__file__).with_name("in_torch.py")
        ).stdout
    )


def test_torch_is_imported_only_by_the_call(python):
    code = "import sys, impl; impl.as_torch_optimizer; print('torch' in sys.modules)"
    assert python("-c", code).stdout == "False\n"
