"""The machine and the software of a run."""

import json
import platform
import shutil
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import PackageNotFoundError, distribution, version
from pathlib import Path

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


@cache
def _commit() -> str:
    """samestep's own: that of its clone, or of the git URL that it was installed from."""
    root = Path(impl.__file__).parents[1]
    if (root / ".git").exists() and (root / "samestep.py").exists() and shutil.which("git"):
        describe = "git", "describe", "--always", "--abbrev=40", "--exclude=*", "--dirty=+changes"
        return subprocess.run(
            describe, cwd=root, capture_output=True, text=True, check=False
        ).stdout.strip()
    with suppress(PackageNotFoundError):
        origin = json.loads(distribution("samestep").read_text("direct_url.json") or "{}")
        return str(origin.get("vcs_info", {}).get("commit_id", ""))
    return ""


def facts(live: Mapping[str, str], not_live: Mapping[str, str]) -> Facts:
    packages = {name: package_version(name) for name in ("samestep", "numpy", "numba")}
    return {
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "packages": {"python": platform.python_version(), **packages, **live},
        "commit": _commit(),
        "cpu": _cpu(),
        "system": f"{platform.system()} {platform.machine()}",
        "threads": impl.get_num_threads(),
        "jit": jit_enabled(),
        "not_live": dict(not_live),
    }
