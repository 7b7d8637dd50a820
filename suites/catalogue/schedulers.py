"""What the records of all schedulers are made of. `reference.drivers.schedulers` runs them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from reference.case import Case
from suites.catalogue.record import Arrays, Change, Config, Evidence, Known, Op, Random, family_of

#: Well past the end of every schedule, and short enough to be recorded whole.
STEPS = 60

Args = Mapping[str, Any]
Feeds = Callable[[Random], Arrays]

COUNTS_PAST_THE_END = Known(
    "partial write",
    "A one-cycle scheduler has counted the step past its end when it refuses to take it, so state "
    "saved after the error is of a step that never was. impl leaves the count as it was.",
)

UNINTERRUPTED = Evidence(
    "the run that is not interrupted",
    lambda case: replace(case, feeds={k: x for k, x in case.feeds.items() if k != "resume"}),
)

FALLING, WAVY = ({"$function": name} for name in ("falling", "wavy"))


def _sometimes(random: Random, values: Any) -> Any:
    return np.where(random.rand(STEPS) < 0.2, values, -1)


def jumps(random: Random) -> Arrays:
    return {"epoch": _sometimes(random, random.randint(0, 40, STEPS, np.int64))}


def fractional_jumps(random: Random) -> Arrays:
    return {"epoch": _sometimes(random, random.uniform(0, 40, STEPS))}


def overrides(random: Random) -> Arrays:
    return {"lr": _sometimes(random, random.uniform(0.1, 1, STEPS))}


def resumes(how: int) -> Feeds:
    return lambda _: {"resume": np.where(np.arange(STEPS) % 7 == 5, how, 0)}


def metrics(random: Random) -> Arrays:
    """A loss that swings ever wider, so that either direction has records and plateaus."""
    swing = np.repeat(random.uniform(-1, 1, STEPS // 5), 5) * np.arange(STEPS) / STEPS
    values = 2 + swing + random.uniform(-0.05, 0.05, STEPS)
    values[[17, 41]] = np.nan, np.inf
    return {"metric": values}


@dataclass(frozen=True)
class Variant:
    """What a case changes in the main one."""

    args: Args = field(default_factory=dict)
    feeds: Feeds | None = None
    start: Mapping[str, Sequence[float]] = field(default_factory=dict)
    known: Known | None = None
    refused: str | None = None
    steps: int | None = None
    change: Change | None = None


def _tied_metrics(sign: int) -> Feeds:
    """Metrics that often stay the same, and otherwise improve by exactly 0.25 or 0.5."""
    return lambda random: {"metric": 20 + sign * np.cumsum(random.choice([0, 0, 0.25, 0.5], STEPS))}


def _falling_after(first: float) -> Feeds:
    return lambda _: {"metric": np.append(first, np.linspace(3, 0.5, STEPS - 1))}


def _just_over_the_threshold(threshold: float) -> Feeds:
    """Metrics that beat the first by just under the threshold, and later by just over it."""
    shares = np.where(np.arange(STEPS) % 20 < 5, 0.997, 1.003)
    shares[0] = 0
    return lambda _: {"metric": 1 - threshold * shares}


def plateau_edges(halving: Args, threshold: str = "threshold") -> dict[str, Variant]:
    """``halving`` halves the learning rate until a cut equals ``eps``, or it reaches its floor."""
    exact = {**halving, "patience": 0, "cooldown": 0}
    absolute = {"threshold_mode": "abs"} if threshold == "threshold" else {}
    variants = {
        "infinite at first": Variant({"patience": 1}, _falling_after(np.inf)),
        "NaN at first": Variant({"patience": 1}, _falling_after(np.nan)),
        "near the threshold": Variant({threshold: 0.25}, _just_over_the_threshold(0.25)),
    }
    for name in halving.keys() & {"eps", "epsilon"}:
        least = {**exact, name: halving[name] / 1.005}
        variants["a cut just over the least"] = Variant(least, _tied_metrics(0))
    for mode, sign in (("min", -1), ("max", 1)):
        ties = _tied_metrics(sign)
        variants[f"ties, {mode}"] = Variant({**exact, "mode": mode, threshold: 0}, ties)
        at_threshold = {**exact, **absolute, "mode": mode, threshold: 0.25}
        variants[f"ties with the threshold, {mode}"] = Variant(at_threshold, ties)
    return variants


def scheduler(
    op: str,
    driver: str,
    framework: str,
    required: Args,
    options: Args,
    variants: Mapping[str, Variant | Args],
    refuses: Sequence[Args] = (),
    *,
    dtype: str = "float64",
    steps: int = STEPS,
    feeds: Feeds | None = None,
) -> Op:
    """The main case has ``required`` and ``options``. Each of ``refuses`` names its first key."""

    def config(name: str, base: Args, variant: Variant) -> Config:
        def build(dtype: str, random: Random) -> Case:
            fed = {k: x for make in (feeds, variant.feeds) if make for k, x in make(random).items()}
            start = {k: np.array(x) for k, x in {"lr": [0.5, 0.03], **variant.start}.items()}
            args = {**base, **variant.args}
            return Case(op, driver, dtype, variant.steps or steps, args, start, fed)

        return Config(name, build, variant.refused, variant.known, change=variant.change)

    def configs() -> Iterator[Config]:
        main = {**required, **options}
        yield config("main", main, Variant())
        if options:
            yield config("defaults", required, Variant())
        for name, variant in variants.items():
            yield config(name, main, variant if isinstance(variant, Variant) else Variant(variant))
        for changes in refuses:
            label = ", ".join(f"{key}={value!r}" for key, value in changes.items())
            yield config(label, main, Variant(changes, refused=next(iter(changes))))

    family = family_of(op)
    return Op(op, "scheduler", family, framework, list(configs()), dtypes=[dtype])
