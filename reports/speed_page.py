"""The timings, as the report's Speed page shows them."""

from typing import NamedTuple

import pandas as pd

from reports import plots
from reports.results import Results
from reports.speed import SizeSummary, by_size, contenders, timed
from reports.tables import Row
from reports.targets import Miss, missed


class SpeedPage(NamedTuple):
    #: How many ops were timed.
    ops: int
    #: The optimizers on one tensor: the sizes, and each op's ratio at each.
    sizes: list[int]
    by_op: dict[str, dict[int, Row]]
    by_size: list[SizeSummary]
    #: The ratios of all other work, and those of work so large that its memory matters.
    others: list[Row]
    memory: list[Row]
    #: The work on which a peer is faster beyond the noise, the worst first.
    losses: list[Row]
    missed: list[Miss]
    #: How often impl is faster than its rival, slower, or unclear.
    outcomes: dict[str, int]
    plots: dict[str, str]
    timings: list[Row]
    #: The user's own contenders.
    yours: list[Row]

    @property
    def has_peers(self) -> bool:
        return any(self.outcomes.get(outcome) for outcome in ("faster", "slower", "unclear"))


def _throughput_plots(results: Results, gallery: plots.Gallery) -> dict[str, str]:
    images = {}
    on_one_tensor = timed(results).query("workload == 'one tensor'")
    for _, timings in on_one_tensor.groupby(["algorithm", "machine"], sort=False):
        in_every_plot = timings["contender"].isin(["limit", "optax"])
        for op in timings[timings["contender"] == "impl"]["op"].unique():
            figure = plots.throughput(timings[(timings["op"] == op) | in_every_plot])
            images[op] = gallery.add(f"throughput {op}", figure)
    return images


def speed_page(results: Results, ratios: pd.DataFrame, gallery: plots.Gallery) -> SpeedPage:
    single = ratios["workload"] == "one tensor"
    large = (ratios["elements"] >= 25e6) & ratios["temporary_mb"].notna()
    return SpeedPage(
        ops=ratios["op"].nunique(),
        sizes=sorted(ratios[single]["elements"].unique()),
        by_op={
            op: {row.elements: row for row in rows.itertuples()}
            for op, rows in ratios[single].groupby("op", sort=False)
        },
        by_size=by_size(ratios),
        others=list(ratios[~single].itertuples()),
        memory=list(ratios[large].itertuples()),
        losses=list(
            ratios.query("rival_outcome == 'slower'").sort_values("rival_ratio").itertuples()
        ),
        missed=missed(results),
        outcomes=ratios["rival_outcome"].value_counts().to_dict(),
        plots=_throughput_plots(results, gallery),
        timings=list(results["benchmarks"].itertuples()),
        yours=list(contenders(results).itertuples()),
    )
