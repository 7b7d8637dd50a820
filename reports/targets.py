"""The speeds that `impl` aims for, where that is more than not being slower than a peer."""

from typing import NamedTuple

from reports.results import Results
from reports.speed import RACE, is_impl, label_of, timed, work_label


class Target(NamedTuple):
    op: str
    workload: str
    elements: int
    #: The peer. With no mode, it is the contender's fastest.
    contender: str
    mode: str | None
    ratio: float


class Miss(NamedTuple):
    op: str
    work: str
    peer: str
    ratio: float
    target: float


_ADAM, _FUSED, _OPTAX = "torch.optim.Adam", ("torch", "fused"), ("optax", None)
_CURVES = (
    "ExponentialDecay",
    "InverseTimeDecay",
    "PolynomialDecay",
    "CosineDecay",
    "CosineDecayRestarts",
)

TARGETS = [
    Target(_ADAM, "one tensor", 1_000, *_FUSED, 10),
    Target(_ADAM, "one tensor", 1_000, *_OPTAX, 3),
    Target(_ADAM, "a changing learning rate", 1_000, *_FUSED, 10),
    Target(_ADAM, "a changing learning rate", 1_000, *_OPTAX, 3),
    Target(_ADAM, "many tensors", 256_000, *_FUSED, 12),
    Target(_ADAM, "one tensor", 100_000, *_FUSED, 2.5),
    Target(_ADAM, "one tensor, through the bridge", 1_000, *_FUSED, 1.5),
    Target(_ADAM, "a changing learning rate, through the bridge", 1_000, *_FUSED, 1.5),
    Target(_ADAM, "bfloat16", 25_000_000, *_FUSED, 1.6),
    Target("keras.optimizers.Lamb", "one matrix", 4_000_000, *_OPTAX, 3),
    Target("torch.optim.Adafactor", "one matrix", 4_000_000, "torch", None, 3),
    Target("onert.TrainSession", "a CNN", 32, "onert", None, 2),
    *(
        Target(f"keras.optimizers.schedules.{name}", "a whole curve", 100_000, "keras", "XLA", 1.5)
        for name in _CURVES
    ),
]


def missed(results: Results) -> list[Miss]:
    """The targets that were timed and not reached, the furthest first."""
    rows, misses = timed(results), []
    for target in TARGETS:
        is_its_work = (rows["workload"] == target.workload) & (rows["elements"] == target.elements)
        for _, race in rows[is_its_work & (rows["op"] == target.op)].groupby(RACE):
            ours = race[is_impl(race)]
            theirs = race[race["contender"] == target.contender].sort_values("median_us")
            if target.mode:
                theirs = theirs[theirs["mode"] == target.mode]
            if ours.empty or theirs.empty:
                continue
            fastest = theirs.iloc[0]
            ratio = fastest["median_us"] / ours.iloc[0]["median_us"]
            if ratio < target.ratio:
                work = work_label(target.workload, target.elements)
                peer = label_of(target.contender, fastest["mode"])
                misses.append(Miss(target.op, work, peer, ratio, target.ratio))
    return sorted(misses, key=lambda miss: miss.ratio / miss.target)
