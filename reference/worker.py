"""The process that holds one framework: ``python worker.py FRAMEWORK THREADS``.

It answers each request on its standard input with ``{"result": ...}`` or ``{"error": text}``, and
ends when that input does.
"""

from __future__ import annotations

import gc
import importlib
import importlib.util
import os
import re
import runpy
import signal
import sys
import traceback
from pathlib import Path
from typing import Any, Callable

#: The exit status that says that the interpreter has no such framework.
NOT_INSTALLED = 86


def is_installed(framework: str) -> bool:
    """Without importing it. fluid is Paddle 1, which cannot be installed beside Paddle 3."""
    spec = importlib.util.find_spec("paddle" if framework == "fluid" else framework)
    if spec is None or framework not in ("fluid", "paddle"):
        return spec is not None
    is_paddle_1 = (Path(str(spec.origin)).parent / "fluid/dygraph").is_dir()
    return is_paddle_1 if framework == "fluid" else not is_paddle_1


def _serve(framework: str, threads: int) -> None:
    # Frameworks print. Give them standard error, and keep the real output for the answers.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    if not is_installed(framework):
        # An exit status, because the codec needs NumPy, which may be missing too.
        sys.exit(NOT_INSTALLED)

    from reference import backends, codec, scripts, trace
    from reference.case import Case
    from reference.workload import Contender, Workload

    if framework == "keras" and backends.asked() != backends.USUAL:
        if not is_installed(backends.asked()):
            sys.exit(NOT_INSTALLED)
        framework = "_keras_elsewhere"
    # A dotted name is that of a module outside `reference.frameworks`, such as `impl`'s contenders.
    module = importlib.import_module(
        framework if "." in framework else "reference.frameworks." + framework
    )
    module.configure(threads)
    contenders: dict[str, Contender] = {}

    def run(case: dict[str, Any]) -> object:
        result = trace.run(module.STEPPERS[case["driver"]], Case(**case))
        refusal = result.refusal
        lacks = refusal and re.match(r"module .* has no attribute (\S+)", refusal.message)
        if lacks:
            # An op that this version lacks is not-run, and not a mismatch.
            raise NotImplementedError(f"{framework} {module.VERSION} has no {lacks[1]}")
        return dict(result.to_data(), version=module.VERSION)

    def enter(key: str, workload: dict[str, Any], mode: str) -> object:
        contenders[key] = module.CONTENDERS[workload["driver"]](Workload(**workload), mode)
        return contenders[key].warm_up()

    def dismiss() -> None:
        contenders.clear()
        gc.collect()

    jobs: dict[str, Callable[..., object]] = {
        "version": lambda: module.VERSION,
        "inventory": lambda: module.inventory(),
        "run": run,
        "call": lambda name, arguments: getattr(module, name)(**arguments),
        "script": scripts.run,
        "enter": enter,
        "time": lambda key, calls: contenders[key].seconds(calls),
        "dismiss": dismiss,
    }
    bfloat16 = getattr(module, "BFLOAT16", codec.TAGGED_BFLOAT16)
    while True:
        try:
            job, args = codec.receive(sys.stdin.buffer.read, bfloat16)
        except EOFError:
            return
        try:
            answer = {"result": jobs[job](**args)}
        except Exception as error:
            answer = {"error": "".join(traceback.format_exception_only(type(error), error))}
        answers.write(codec.framed(answer))
        answers.flush()


def _main() -> None:
    # Ctrl-C is the parent's to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    folder = Path(__file__).resolve().parent
    own_packages = runpy.run_path(str(folder / "imports.py"))["own_packages"]
    with own_packages(leave_out=folder):
        _serve(sys.argv[1], int(sys.argv[2]))


if __name__ == "__main__":
    _main()
