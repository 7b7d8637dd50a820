"""How many cores this process is meant to use."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def usable_cores(root: Path = Path("/")) -> int:
    """The minimum of the process's CPU affinity, its CPU quota, and the environment's limit."""
    return max(1, min([_allowed(), *_quotas(root), *_requested()]))


def _allowed() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _requested() -> list[int]:
    """Numba's own variable wins over OpenMP's, which launchers and job schedulers set."""
    for name in ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS"):
        # OpenMP's may be a list, with a count for each level of nesting.
        with suppress(ValueError):
            return [int(os.environ.get(name, "").partition(",")[0])]
    return []


def _quotas(root: Path) -> Iterator[int]:
    """The CPU quotas of this process's cgroup and of its ancestors, on Linux.

    joblib's and loky's ``cpu_count`` read only the top one, which misses systemd's and Slurm's, and
    importing either would make the first step take noticeably longer.
    """
    try:
        memberships = (root / "proc/self/cgroup").read_text("utf-8", "replace").splitlines()
    except OSError:
        return
    for line in memberships:
        _, controllers, path = line.split(":", 2)
        if not controllers:
            mount, files = "sys/fs/cgroup", ["cpu.max"]
        elif "cpu" in controllers.split(","):
            mount, files = "sys/fs/cgroup/cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        group = Path(path.lstrip("/"))
        for folder in (root / mount / level for level in (group, *group.parents)):
            # A group with no quota has no such file, or has "max" or -1 in it.
            with suppress(OSError, ValueError):
                words = b" ".join((folder / name).read_bytes() for name in files).split()
                quota, period = map(int, words)
                if quota > 0:
                    yield math.ceil(quota / period)
