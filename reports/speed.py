"""What the timings come to."""

from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd

from reports.results import Results

NAMES = {
    "tensorflow": "TensorFlow",
    "keras": "Keras",
    "torch": "PyTorch",
    "paddle": "Paddle",
    "fluid": "Paddle fluid",
    "java": "TensorFlow Java",
}
RACE = ["algorithm", "workload", "elements", "machine"]

_COLUMNS = ["op", "workload", "elements", "work", "us", "temporary_mb", "of_limit", "optax"]
_COLUMNS += ["run"]
_COLUMNS += [
    side + part
    for side in ("peer", "rival")
    for part in ("", "_us", "_mb", "_ratio", "_low", "_high", "_outcome")
]
#: A run is noisy if, in more than this share of its timings, the middle half is this wide.
_NOISY_SHARE, _NOISY_WIDTH = 0.25, 0.2


def size_label(elements: int) -> str:
    """25,000,000 as 2.5e7, where that is exact."""
    mantissa, _, exponent = f"{elements:.1e}".partition("e")
    short = f"{float(mantissa):g}e{int(exponent)}"
    return short if float(short) == elements and elements >= 1000 else f"{elements:,}"


class _Timing(Protocol):
    """A row of the table ``benchmarks``. ``low_us`` to ``high_us`` is its samples' middle half."""

    op: str
    median_us: float
    low_us: float
    high_us: float


def _outcome(ours: _Timing, theirs: _Timing) -> str:
    if ours.high_us < theirs.low_us:
        return "faster"
    if theirs.high_us < ours.low_us:
        return "slower"
    return "unclear"


def _against(side: str, ours: _Timing, ranked: pd.DataFrame) -> dict[str, object]:
    """The columns that compare our timing with the first of those ``ranked``."""
    if ranked.empty:
        return {side: ""}
    theirs = next(ranked.itertuples())
    # optax has no op: its row is under the one that it is checked against.
    other_op = theirs.op != ours.op and theirs.contender != "optax"
    name = theirs.op if other_op else NAMES.get(theirs.contender, theirs.contender)
    return {
        side: f"{name} {theirs.mode}",
        f"{side}_us": theirs.median_us,
        f"{side}_mb": theirs.temporary_mb,
        f"{side}_ratio": theirs.median_us / ours.median_us,
        f"{side}_low": theirs.low_us / ours.high_us,
        f"{side}_high": theirs.high_us / ours.low_us,
        f"{side}_outcome": _outcome(ours, theirs),
    }


def _work(workload: str, elements: int) -> str:
    size = f"{size_label(elements)} elements"
    if workload == "one tensor":
        return size
    return f"{workload}, {size}" if elements > 1000 else workload


def machines(results: Results) -> dict[int, str]:
    """What each run of the benchmarks ran on."""
    return {
        run["run"]: f"{run['cpu']}, {run['system']}, threads: {run['threads']}"
        for run in results.runs.get("benchmarks", [])
    }


def timed(results: Results) -> pd.DataFrame:
    """The timings that were taken, each with its ``machine``: only those of one are compared."""
    rows = results["benchmarks"].query("status == 'ok'")
    return rows.assign(machine=rows["run"].map(machines(results)))


def speedups(results: Results) -> pd.DataFrame:
    """For each op and work: impl's default backend against the ``peer``, which is its own
    framework's fastest mode, and against the ``rival``, the fastest of all that run its
    algorithm, which goes by its op if that is another. ``_low`` and ``_high`` are the least and
    the greatest ratio between the middle halves of the samples."""
    rows = []
    for (_, workload, elements, _), race in timed(results).groupby(RACE, sort=False):
        ranked = race.sort_values("median_us")
        others = ranked[~ranked["contender"].isin(["impl", "limit"])]
        limit, optax = (
            ranked[ranked["contender"] == name]["median_us"].min() for name in ("limit", "optax")
        )
        for ours in race[(race["contender"] == "impl") & (race["mode"] == "numba")].itertuples():
            peers = others[(others["op"] == ours.op) & (others["contender"] != "optax")]
            row = dict(
                op=ours.op,
                workload=workload,
                elements=elements,
                work=_work(workload, elements),
                us=ours.median_us,
                temporary_mb=ours.temporary_mb,
                of_limit=limit / ours.median_us,
                optax=optax / ours.median_us,
                run=ours.run,
            )
            rows.append(row | _against("peer", ours, peers) | _against("rival", ours, others))
    return pd.DataFrame(rows, columns=_COLUMNS)


class SizeSummary(NamedTuple):
    elements: int
    ops: int
    #: How many of the ops had their framework timed.
    compared: int
    #: Of those ops' ratios. The mean is geometric.
    mean: float
    median: float
    least: float
    #: How many of the ops are slower than their rival.
    slower: int
    #: Medians: the ratio against optax, and the share of the limit.
    optax: float
    of_limit: float


def by_size(ratios: pd.DataFrame) -> list[SizeSummary]:
    """The optimizers on one tensor, summed up for each size."""
    return [
        SizeSummary(
            elements=elements,
            ops=len(rows),
            compared=int(rows["peer_ratio"].count()),
            mean=np.exp(np.log(rows["peer_ratio"].astype(float)).mean()),
            median=rows["peer_ratio"].astype(float).median(),
            least=rows["peer_ratio"].min(),
            slower=int((rows["rival_outcome"] == "slower").sum()),
            optax=rows["optax"].median(),
            of_limit=rows["of_limit"].median(),
        )
        for elements, rows in ratios[ratios["workload"] == "one tensor"].groupby("elements")
    ]


def noise(results: Results) -> str | None:
    """A warning, if the run was noisy."""
    rows = timed(results).query("workload != 'a busy machine'")
    wide = ((rows["high_us"] - rows["low_us"]) / rows["median_us"] > _NOISY_WIDTH).mean()
    if not wide > _NOISY_SHARE:
        return None
    return (
        f"A noisy run: in {wide:.0%} of the timings, the middle half of the samples is more than "
        f"{_NOISY_WIDTH:.0%} of the median wide."
    )
