"""A Python factory behind the line protocol, so that it cannot hang or crash the check.

``python serve.py MODULE:FACTORY DTYPE SETTINGS``
"""

import importlib
import json
import os
import runpy
import sys
from functools import reduce
from pathlib import Path
from typing import Any

_ROOT = Path(__file__).resolve().parents[2]


def _load(target: str) -> Any:
    source, _, name = target.rpartition(":")
    folder = Path(source).resolve().parent if source.endswith(".py") else Path.cwd()
    sys.path.insert(0, str(folder))
    # Ours are loaded by now, and give way to any of the user's with the same name.
    for package in ("impl", "reference", "reports", "suites") if folder != _ROOT else ():
        if (folder / f"{package}.py").is_file() or any((folder / package).glob("*.py")):
            for module in [x for x in sys.modules if x.partition(".")[0] == package]:
                del sys.modules[module]
    first, *rest = name.split(".")
    if source.endswith(".py"):
        scope = runpy.run_path(source)
        if first not in scope:
            raise AttributeError(f"{source} has no {first!r}")
        return reduce(getattr, rest, scope[first])
    return reduce(getattr, [first, *rest], importlib.import_module(source))


def _serve(target: str, dtype: str, settings: str) -> None:
    # The user's code may print. It gets standard error, and the real output is kept for the
    # answers.
    answers = os.fdopen(os.dup(1), "w", buffering=1, encoding="utf-8")
    os.dup2(2, 1)
    # Ours are imported before the user's folder, with its own ``reports`` perhaps, is on the path.
    sys.path[0] = str(_ROOT)
    import numpy as np

    from suites.check.factory import Factory
    from suites.check.spec import Spec

    spec = Spec.named(input().split()[2])
    kernel = Factory(_load(target), spec, json.loads(settings), dtype)
    print("takes json", *kernel.takes, file=answers)
    for line in sys.stdin:
        word, _, rest = line.partition(" ")
        if word == "set":
            name, _, value = rest.partition(" ")
            kernel.set(name, json.loads(value))
        else:
            given = np.array(rest.split()[word == "start" :], float)
            print(*(kernel.start if word == "start" else kernel.step)(given).tolist(), file=answers)


if __name__ == "__main__":
    _serve(*sys.argv[1:])
