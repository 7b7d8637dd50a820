"""Checks one subject, so that no library can hang, crash or change the check of another.

``python child.py LIBRARY SUBJECT`` prints the rows as one line of JSON.
"""

import json
import os
import runpy
import sys
from pathlib import Path


def _main(library_name: str, subject_name: str) -> None:
    # A library may print. It gets standard error, and the real output is kept for the answer.
    answer = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)
    script = Path(__file__).resolve()
    own_packages = runpy.run_path(str(script.parents[3] / "reference/imports.py"))["own_packages"]
    with own_packages(leave_out=script.parent):
        from suites.check.survey.judging import judged
        from suites.check.survey.libraries import LIBRARIES

    library = next(x for x in LIBRARIES if x.name == library_name)
    subject = next(x for x in library.subjects if x.name == subject_name)
    print(json.dumps(judged(library, subject)), file=answer, flush=True)


if __name__ == "__main__":
    _main(*sys.argv[1:])
