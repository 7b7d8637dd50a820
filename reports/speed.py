"""What the timings come to."""

from typing import Any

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


def outcome(ours: Any, theirs: Any) -> str:
    """``unclear`` if the middle halves of their samples overlap."""
    return (
        "faster"
        if ours.high_us < theirs.low_us
        else "slower"
        if theirs.high_us < ours.low_us
        else "unclear"
    )


def _against(side: str, we: Any, peers: pd.DataFrame) -> dict[str, Any]:
    for peer in peers.head(1).itertuples():
        # optax has no op: its row is under the one that it is checked against.
        other_op = peer.op != we.op and peer.contender != "optax"
        name = peer.op if other_op else NAMES.get(peer.contender, peer.contender)
        return {
            side: f"{name} {peer.mode}",
            f"{side}_us": peer.median_us,
            f"{side}_mb": peer.temporary_mb,
            f"{side}_ratio": peer.median_us / we.median_us,
            f"{side}_low": peer.low_us / we.high_us,
            f"{side}_high": peer.high_us / we.low_us,
            f"{side}_outcome": outcome(we, peer),
        }
    return {side: ""}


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
        size = f"{size_label(elements)} elements"
        for we in race[(race["contender"] == "impl") & (race["mode"] == "numba")].itertuples():
            own = others[(others["op"] == we.op) & (others["contender"] != "optax")]
            row = dict(op=we.op, workload=workload, elements=elements, us=we.median_us, run=we.run)
            row |= dict(
                work=size
                if workload == "one tensor"
                else workload + f", {size}" * (elements > 1000)
            )
            row |= dict(
                temporary_mb=we.temporary_mb,
                of_limit=limit / we.median_us,
                optax=optax / we.median_us,
            )
            rows.append(row | _against("peer", we, own) | _against("rival", we, others))
    return pd.DataFrame(rows, columns=_COLUMNS)


def by_size(ratios: pd.DataFrame) -> list[dict[str, Any]]:
    """The optimizers on one tensor, summed up for each size.

    Of the ``ops``, those ``compared`` had their framework timed. The geometric ``mean``, the
    ``median`` and the ``least`` are of their ratios.
    """
    return [
        dict(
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
