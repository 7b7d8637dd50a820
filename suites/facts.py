"""The machine and the software of a run."""

import platform
from collections.abc import Mapping
from datetime import UTC, datetime
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import impl
from impl.engine import jit_enabled


def package_version(name: str) -> str:
    try:
        return version(name)
    except PackageNotFoundError:
        return "not installed"


def _cpu() -> str:
    info = Path("/proc/cpuinfo")
    for line in info.read_text("utf-8").splitlines() if info.exists() else ():
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


def facts(live: Mapping[str, str], not_live: Mapping[str, str]) -> dict[str, Any]:
    packages = {name: package_version(name) for name in ("samestep", "numpy", "numba")}
    return {
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "packages": {"python": platform.python_version(), **packages, **live},
        "cpu": _cpu(),
        "system": f"{platform.system()} {platform.machine()}",
        "threads": impl.get_num_threads(),
        "jit": jit_enabled(),
        "not_live": dict(not_live),
    }
