"""What the timings come to."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol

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
    "transformers": "Hugging Face",
}
RACE = ["algorithm", "workload", "elements", "machine"]

#: The mode of a contender that the user has brought.
YOURS = "yours"
#: The mode of optax as a peer of another framework's op.
OPTAX_AS_A_PEER = "jit"

_OWN: dict[str, object] = dict(op=str, workload=str, elements="Int64", work=str, us=float)
_OWN |= dict(temporary_mb=float, of_limit=float, optax=float, run="Int64")
_OF_A_SIDE = {"": str, "_version": str, "_outcome": str}
_OF_A_SIDE_IN_NUMBERS = dict.fromkeys(("_us", "_mb", "_ratio", "_low", "_high"), float)
#: A run is noisy if, in more than this share of its timings, the middle half is this wide.
_NOISY_SHARE, _NOISY_WIDTH = 0.25, 0.2


def size_label(elements: int) -> str:
    """25,000,000 as 2.5e7, where that is exact."""
    mantissa, _, exponent = f"{elements:.1e}".partition("e")
    short = f"{float(mantissa):g}e{int(exponent)}"
    return short if float(short) == elements and elements >= 1000 else f"{elements:,}"


def label_of(contender: str, mode: str) -> str:
    return contender if mode == YOURS else f"{NAMES.get(contender, contender)} {mode}"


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
        return {side: "", f"{side}_version": "", f"{side}_outcome": ""}
    theirs = next(ranked.itertuples())
    # The row of optax in place is under the op that it is checked against.
    other_op = theirs.op != ours.op and theirs.contender != "optax" and theirs.mode != YOURS
    return {
        side: label_of(theirs.op if other_op else theirs.contender, theirs.mode),
        f"{side}_version": theirs.version,
        f"{side}_us": theirs.median_us,
        f"{side}_mb": theirs.temporary_mb,
        f"{side}_ratio": theirs.median_us / ours.median_us,
        f"{side}_low": theirs.low_us / ours.high_us,
        f"{side}_high": theirs.high_us / ours.low_us,
        f"{side}_outcome": _outcome(ours, theirs),
    }


def work_label(workload: str, elements: int) -> str:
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
    """The timings that were taken, each with its contender's ``version`` and its ``machine``. Only
    those of one machine are compared."""
    rows = results["benchmarks"].query("status == 'ok'")
    packages = {run["run"]: run["packages"] for run in results.runs.get("benchmarks", [])}
    pairs = zip(rows["run"], rows["contender"].replace("impl", "samestep"), strict=True)
    versions = [packages[run].get(contender, "") for run, contender in pairs]
    return rows.assign(machine=rows["run"].map(machines(results)), version=versions)


def _as_table(rows: list[dict[str, object]], sides: Sequence[str], *more: str) -> pd.DataFrame:
    parts = _OF_A_SIDE | _OF_A_SIDE_IN_NUMBERS
    types = dict.fromkeys(more, str) | _OWN
    types |= {side + part: kind for side in sides for part, kind in parts.items()}
    return pd.DataFrame(rows, columns=list(types)).astype(types)


def _races(results: Results) -> Iterator[pd.DataFrame]:
    """Each with its fastest first."""
    for _, race in timed(results).groupby(RACE, sort=False):
        yield race.sort_values("median_us")


def _own_columns(ours: Any, race: pd.DataFrame) -> dict[str, object]:
    limit, optax = (race[race["contender"] == x]["median_us"].min() for x in ("limit", "optax"))
    return dict(
        op=ours.op,
        workload=ours.workload,
        elements=ours.elements,
        work=work_label(ours.workload, ours.elements),
        us=ours.median_us,
        temporary_mb=ours.temporary_mb,
        of_limit=limit / ours.median_us,
        optax=optax / ours.median_us,
        run=ours.run,
    )


def is_impl(race: pd.DataFrame) -> pd.Series:
    return (race["contender"] == "impl") & (race["mode"] == "numba")


def _own_framework(race: pd.DataFrame, op: str) -> pd.DataFrame:
    is_other = race["contender"].isin(["impl", "limit"]) | race["mode"].isin(
        [YOURS, OPTAX_AS_A_PEER]
    )
    return race[(race["op"] == op) & ~is_other]


def speedups(results: Results) -> pd.DataFrame:
    """For each op and work: impl's default backend against the ``peer``, which is its own
    framework's fastest mode, and against the ``rival``, the fastest of all that run its
    algorithm, which goes by its op if that is another. ``_low`` and ``_high`` are the least and
    the greatest ratio between the middle halves of the samples."""
    rows = []
    for race in _races(results):
        others = race[~race["contender"].isin(["impl", "limit"])]
        for ours in race[is_impl(race)].sort_index().itertuples():
            peer = _against("peer", ours, _own_framework(race, ours.op))
            rows.append(_own_columns(ours, race) | peer | _against("rival", ours, others))
    return _as_table(rows, ("peer", "rival"))


def contenders(results: Results) -> pd.DataFrame:
    """As `speedups`, for the user's contenders: against ``impl``, and against the ``peer``."""
    rows = []
    for race in _races(results):
        for ours in race[race["mode"] == YOURS].itertuples():
            impl = _against("impl", ours, race[is_impl(race) & (race["op"] == ours.op)])
            peer = _against("peer", ours, _own_framework(race, ours.op))
            rows.append({"contender": ours.contender} | _own_columns(ours, race) | impl | peer)
    return _as_table(rows, ("impl", "peer"), "contender")


class SizeSummary(NamedTuple):
    elements: int
    ops: int
    #: How many of the ops had their framework timed.
    compared: int
    #: Of those ops' ratios. The mean is geometric.
    mean: float
    median: float
    least: float
    #: The geometric mean against each op's rival, and how many of the ops are slower than that.
    rival_mean: float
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
            rival_mean=np.exp(np.log(rows["rival_ratio"].astype(float)).mean()),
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
