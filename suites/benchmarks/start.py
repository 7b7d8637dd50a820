"""The time from a new interpreter's ``import impl`` to the end of its first step."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

import impl
from reports.results import Rows

_CODE = """
import time
start = time.perf_counter()
import impl, numpy
w = numpy.ones(1000, "float32")
impl.torch.optim.Adam([w]).step([w + 1])
print(time.perf_counter() - start)
"""


def quartiles(times: Sequence[float]) -> dict[str, Any]:
    return dict(
        zip(("low_us", "median_us", "high_us"), np.percentile(times, (25, 50, 75)), strict=True)
    )


def tables() -> dict[str, Rows]:
    """The first of the processes fills the cache, if it is cold, and is no sample."""
    env = os.environ | {"PYTHONPATH": str(Path(impl.__file__).parents[1])}
    command = [sys.executable, "-P", "-c", _CODE]
    first, *seconds = (float(subprocess.check_output(command, env=env)) for _ in range(5))
    key = dict(
        op="torch.optim.Adam",
        workload="a new process",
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
