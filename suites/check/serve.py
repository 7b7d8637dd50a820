"""A Python factory behind the line protocol, so that it cannot hang or crash the check.

``python serve.py MODULE:FACTORY DTYPE DEVICE SETTINGS``
"""

import json
import os
import runpy
import sys
from pathlib import Path


def _folder_of(source: str) -> Path:
    return Path(source).resolve().parent if source.endswith(".py") else Path.cwd()


def _serve(target: str, dtype: str, device: str, settings: str) -> None:
    # The user's code may print. It gets standard error, and the real output is kept for the
    # answers.
    answers = os.fdopen(os.dup(1), "w", buffering=1, encoding="utf-8")
    os.dup2(2, 1)
    source = target.rpartition(":")[0]
    script = Path(__file__).resolve()
    own_packages = runpy.run_path(str(script.parents[2] / "reference/imports.py"))["own_packages"]
    with own_packages(leave_out=script.parent):
        from suites.check.answering import answer_requests
        from suites.check.factory import Factory
        from suites.core.spec import Spec
        from suites.users import load_function

        spec = Spec.of_kernel(input().split()[2])
        # Only now, so that no file of the user's hides a library from us.
        sys.path.insert(0, str(_folder_of(source)))

    kernel = Factory(load_function(target), spec, json.loads(settings), dtype, device)
    answer_requests(kernel, sys.stdin, answers)


if __name__ == "__main__":
    _serve(*sys.argv[1:])
