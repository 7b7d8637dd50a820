"""The machine and the software of a run."""

import platform
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import PackageNotFoundError, version

import cpuinfo

import impl
from impl.engine import jit_enabled
from reports.results import Facts


def package_version(name: str) -> str:
    try:
        return version(name)
    except PackageNotFoundError:
        return "not installed"


@cache
def _cpu() -> str:
    """It takes a second to find out."""
    return str(cpuinfo.get_cpu_info().get("brand_raw", platform.machine()))


def facts(live: Mapping[str, str], not_live: Mapping[str, str]) -> Facts:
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
