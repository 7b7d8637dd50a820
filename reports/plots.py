"""The plots, as images that are embedded in a page and as files."""

import io
import re
from collections.abc import Sequence
from itertools import cycle
from typing import Any
from urllib.parse import quote

import matplotlib as mpl
import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator
from numpy.typing import ArrayLike, NDArray

from reports import plot_files
from reports.differences import Difference
from reports.speed import label_of, size_label

# Okabe and Ito's colours, which most colour-blind readers tell apart. Lines differ in style too.
_BLUE = "#0072b2"
_SKY_BLUE = "#56b4e9"
_ORANGE = "#e69f00"
_GREEN = "#009e73"
_RED = "#d55e00"
_PINK = "#cc79a7"
_GREY = "#555555"
_STYLE: Any = {
    "svg.fonttype": "none",
    # Journals refuse the Type 3 fonts of the default.
    "pdf.fonttype": 42,
    "svg.hashsalt": "samestep",
    "text.parse_math": False,
    "font.size": 10,
    "font.sans-serif": ["DejaVu Sans"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
    "legend.fontsize": 9,
}
#: Errors are drawn within this range, so that 0 and Inf have a place on a logarithmic axis.
_FLOOR, _CEILING = 0.01, 1e9


def _saved(figure: Figure, suffix: str, title: str = "") -> bytes:
    """With no date in it, so that the same results give the same bytes."""
    metadata: dict[str, Any] = {
        "svg": dict.fromkeys(("Date", "Creator", "Type", "Format")),
        "pdf": {"CreationDate": None},
        "png": {},
    }[suffix]
    file = io.BytesIO()
    with mpl.rc_context(_STYLE):
        metadata |= {"Creator": title} if title else {}
        figure.savefig(file, format=suffix, dpi=300, metadata=metadata)
    return file.getvalue()


def _address(content: bytes) -> str:
    """Of an SVG file. A report has hundreds, so what no eye could see is left out."""
    svg = re.sub("<metadata>.*</metadata>", "", content.decode(), flags=re.DOTALL)
    svg = svg[svg.index("<svg") :].replace("'", "&apos;").replace('"', "'")
    svg = re.sub(r"<[^>]*>", lambda tag: _shortened(tag[0]), re.sub(r">\s+<", "><", svg))
    # It is safe between double quotes, as it has none, and no ampersand.
    return Markup("data:image/svg+xml," + quote(svg, safe=" '=:;/,()<>{}*"))


def embedded(figure: Figure) -> str:
    """As the address of an image in a page."""
    return _address(_saved(figure, "svg"))


class Gallery:
    """Keeps each plot of a report as a file too."""

    def __init__(self, suffix: str = "svg") -> None:
        self._suffix = suffix
        self.files: dict[str, bytes] = {}

    def add(self, title: str, figure: Figure) -> str:
        """It gives the plot as `embedded` does."""
        name = plot_files.file_name(title, self._suffix)
        self.files[name] = _saved(figure, self._suffix, plot_files.mark(name))
        return _address(self.files[name]) if self._suffix == "svg" else embedded(figure)


def _shortened(tag: str) -> str:
    tag = re.sub(r"(\.\d\d)\d+", r"\1", " ".join(tag.split()))
    return re.sub(r"<g id='[^']*'(/?)>", r"<g\1>", tag)


def _marker(marker: str, points: int) -> str:
    """A long line has none."""
    return marker if points < 60 else ""


def error_per_step(errors: pd.DataFrame, tolerance: float) -> Figure:
    """The worst of some rows of the table ``errors`` at each step, for both checks."""
    with mpl.rc_context(_STYLE):
        figure = Figure((5.4, 2.9))
        axes = figure.add_axes((0.16, 0.17, 0.82, 0.72), yscale="log")
        for check, colour, line, marker in (
            ("free-running", _BLUE, "-", "o"),
            ("stepwise", _ORANGE, "--", "x"),
        ):
            curve = errors[errors["check"] == check].groupby("step")["error"].max()
            steps, values = curve.index.to_numpy(int), curve.clip(_FLOOR, _CEILING).to_numpy()
            # A line would suggest errors at the steps that a recorded trace does not have.
            whole = len(steps) > 1 and (np.diff(steps) == 1).all()
            style: Any = dict(ls=line) if whole else dict(ls="", marker=marker, ms=4)
            axes.plot(steps, values, color=colour, lw=1, label=check, **style)
        axes.axhline(tolerance, color=_RED, ls=":", lw=1.6, label=f"tolerance, {tolerance:g}")
        axes.set_ylim(_FLOOR / 2, 4 * max(tolerance, min(errors["error"].max(), _CEILING)))
        axes.yaxis.set_major_formatter(
            FuncFormatter(lambda y, _: f"≤{y:g}" if y == _FLOOR else f"{y:g}")
        )
        axes.yaxis.set_minor_locator(NullLocator())
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set(xlabel="step", ylabel="error, in ε of the value")
        figure.legend(loc="upper center", ncols=3)
        return figure


def divergence(
    steps: NDArray[np.integer],
    expected: ArrayLike,
    observed: ArrayLike,
    excess: ArrayLike,
    rates: bool,
) -> Figure:
    """One element's changes, or a schedule's rates, above their error as a share of the
    tolerance."""
    with mpl.rc_context(_STYLE):
        figure = Figure((5.6, 4.6), layout="constrained")
        top, bottom = figure.subplots(2, sharex=True)
        circle, cross, dot = (_marker(marker, len(steps)) for marker in "ox.")
        top.plot(steps, expected, color=_BLUE, lw=1, marker=circle, ms=4, label="expected")
        top.plot(steps, observed, color=_ORANGE, lw=1, ls="--", marker=cross, ms=5, label="yours")
        top.set(ylabel="learning rate" if rates else "change in the weight")
        bottom.semilogy(steps, np.clip(excess, 1e-4, _CEILING), color=_GREY, lw=1, marker=dot)
        bottom.axhline(1, color=_RED, ls=":", lw=1.6, label="tolerance")
        bottom.yaxis.set_major_formatter(FuncFormatter(lambda y, _: f"{y:g}"))
        bottom.yaxis.set_minor_locator(NullLocator())
        bottom.set(xlabel="step", ylabel="error / tolerance")
        figure.legend(loc="outside upper center", ncols=3)
        return figure


def schedule(rates: pd.DataFrame, reference: str, subject: str) -> Figure:
    """One op's rows of the table ``schedules``."""
    with mpl.rc_context(_STYLE):
        figure = Figure((5.4, 2.9))
        axes = figure.add_axes((0.16, 0.17, 0.82, 0.72), xlabel="step", ylabel="learning rate")
        steps = rates["step"].to_numpy(int)
        axes.plot(steps, rates["expected"], color=_ORANGE, lw=5, alpha=0.6, label=reference)
        axes.plot(steps, rates["rate"], color=_BLUE, lw=1, marker=".", ms=3, label=subject)
        figure.legend(loc="upper center", ncols=2)
        return figure


def difference(found: Difference) -> Figure:
    """Both ops' values in the run that diverges first, and for optimizers, the gap in each run."""
    shown = min(found.runs, key=lambda run: np.inf if run.first_step is None else run.first_step)
    with mpl.rc_context(_STYLE):
        figure = Figure((5.6, 3.0 if found.schedules else 4.4))
        if found.schedules:
            top = bottom = figure.add_axes((0.14, 0.16, 0.83, 0.66))
        else:
            top = figure.add_axes((0.14, 0.53, 0.83, 0.34))
            bottom = figure.add_axes((0.14, 0.11, 0.83, 0.34), yscale="log")
            drawn = found.further_runs or found.runs
            for run, line in zip(drawn, ("-", "--"), strict=False):
                bottom.plot(
                    run.kept_steps[1:],
                    np.clip(run.gaps, 1e-17, _CEILING)[1:],
                    color=_GREY,
                    ls=line,
                    lw=1,
                    label=run.name,
                )
            bottom.set(ylabel="largest gap")
            bottom.yaxis.set_major_formatter(FuncFormatter(lambda y, _: f"{y:g}"))
            bottom.yaxis.set_minor_locator(NullLocator())
            low, high = bottom.get_ylim()
            bottom.set_ylim(min(low, high / 100) / 10, high)
            bottom.legend(loc="lower right", ncols=2)
        steps, (first, second) = shown.kept_steps, found.columns
        circle, cross = _marker("o", len(steps)), _marker("x", len(steps))
        top.plot(steps, shown.a, color=_BLUE, lw=1.2, marker=circle, ms=4, label=first)
        top.plot(steps, shown.b, color=_ORANGE, lw=1.2, ls="--", marker=cross, ms=5, label=second)
        top.set(ylabel="learning rate" if found.schedules else "one weight")
        bottom.set(xlabel="step")
        figure.legend(*top.get_legend_handles_labels(), loc="upper center")
        return figure


def loss_per_step(steps: Sequence[int], losses: Sequence[float]) -> bytes:
    """As a PNG file. A long run's losses are faint, under their running mean."""
    raw, width = np.asarray(losses, float), len(losses) // 40
    with mpl.rc_context(_STYLE):
        figure = Figure((6.4, 3.6), layout="constrained")
        axes = figure.add_subplot(xlabel="step", ylabel="loss")
        if width < 3:
            line = raw
            axes.plot(steps, raw, color=_BLUE, lw=1, marker="o" if len(raw) < 30 else "", ms=3)
        else:
            line = pd.Series(raw).rolling(width, min_periods=1, center=True).mean().to_numpy()
            axes.plot(steps, raw, color=_BLUE, lw=0.5, alpha=0.2, label="each step")
            axes.plot(steps, line, color=_BLUE, lw=1.8, label=f"mean of {width} steps")
            figure.legend(loc="outside upper right", ncols=2)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        positive = line[line > 0]
        if len(positive) and raw.max() > 10 * positive.min():
            axes.set_yscale("log")
            # Losses at or near 0 run off the bottom, so that they do not flatten the mean.
            axes.set_ylim(max(raw[raw > 0].min() / 1.5, positive.min() / 100), raw.max() * 1.5)
            axes.yaxis.set_major_formatter(FuncFormatter(lambda y, _: f"{y:g}"))
        png = io.BytesIO()
        figure.savefig(png, format="png", dpi=150)
        return png.getvalue()


def throughput(timings: pd.DataFrame) -> Figure:
    """One op's rows of the table ``benchmarks``: each contender's speed against the size."""
    limit = (
        timings[timings["contender"] == "limit"]
        .sort_values("median_us")
        .drop_duplicates("elements")
    )
    # Seven markers against four colours, so that no two of the first 28 peers look alike.
    colours = cycle([(_ORANGE, "--"), (_GREEN, "-."), (_PINK, "--"), (_RED, "-.")])
    peers = ((x, marker, line) for (x, line), marker in zip(colours, cycle("s^Dx*P<"), strict=True))
    lines = [] if limit.empty else [("bandwidth limit", limit, (_GREY, "", ":"))]
    for (name, mode), rows in timings[timings["contender"] != "limit"].groupby(
        ["contender", "mode"], sort=False
    ):
        ours = (_BLUE, "o", "-") if mode == "numba" else (_SKY_BLUE, "v", "-")
        lines.append((label_of(name, mode), rows, ours if name == "impl" else next(peers)))
    with mpl.rc_context(_STYLE):
        figure = Figure((5.4, 3.8))
        height = 0.85 - 0.055 * max(3, (len(lines) + 2) // 3)
        axes = figure.add_axes((0.14, 0.13, 0.83, height), xscale="log", yscale="log")
        for label, rows, (colour, marker, line) in lines:
            ordered = rows.sort_values("elements")
            size = ordered["elements"].to_numpy(float)
            low, median, high = (size / ordered[c] for c in ("high_us", "median_us", "low_us"))
            axes.plot(size, median, color=colour, marker=marker, ms=4, ls=line, label=label)
            axes.vlines(size, low, high, color=colour, lw=1)
        sizes = sorted(timings["elements"].unique())
        axes.set_xticks(sizes, [size_label(size) for size in sizes])
        axes.yaxis.set_major_formatter(FuncFormatter(lambda y, _: f"{y:,g}"))
        axes.minorticks_off()
        axes.set(xlabel="elements", ylabel="million elements a second")
        figure.legend(loc="upper center", ncols=3, columnspacing=1.2)
        return figure
