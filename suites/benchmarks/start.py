"""What a new interpreter waits for: `impl`'s first step, and a default check."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

import impl
from reports.results import Rows

_FIRST_STEP = """
import time
start = time.perf_counter()
import impl, numpy
w = numpy.ones(1000, "float32")
impl.torch.optim.Adam([w]).step([w + 1])
print(time.perf_counter() - start)
"""
_CHECK = """
import time, torch
start = time.perf_counter()
import samestep
samestep.assert_conforms(torch.optim.Adam, "torch.optim.Adam")
print(time.perf_counter() - start)
"""
OP = "torch.optim.Adam"


def quartiles(times: Sequence[float]) -> dict[str, Any]:
    return dict(
        zip(("low_us", "median_us", "high_us"), np.percentile(times, (25, 50, 75)), strict=True)
    )


def first_step() -> dict[str, Rows]:
    """From ``import impl`` on."""
    return _tables(_FIRST_STEP, "a new process", samples=4)


def default_check() -> dict[str, Rows]:
    """From after ``import torch`` to the verdict."""
    return _tables(_CHECK, "a default check of torch's own, in a new process", samples=2)


def _tables(code: str, workload: str, samples: int) -> dict[str, Rows]:
    """The first of the processes fills the cache, if it is cold, and is no sample."""
    env = os.environ | {"PYTHONPATH": str(Path(impl.__file__).parents[1])}
    command = [sys.executable, "-P", "-c", code]
    first, *seconds = (float(subprocess.check_output(command, env=env)) for _ in range(1 + samples))
    key = dict(
        op=OP,
        workload=workload,
        elements=1000,
        contender="impl",
        mode="numba",
    )
    times = [1e6 * x for x in seconds]
    return {
        "benchmarks": [
            key | dict(algorithm="start", status="ok", first_call_s=first) | quartiles(times)
        ],
        "samples": [key | dict(process=i, round=0, calls=1, us=us) for i, us in enumerate(times)],
    }
