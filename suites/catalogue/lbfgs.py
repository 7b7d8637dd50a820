"""torch's and Paddle's L-BFGS."""

from dataclasses import replace
from typing import Any

import numpy as np

from reference.case import Case
from reference.trace import Trace
from suites.catalogue import inputs
from suites.catalogue.record import Arrays, Change, Config, Known, Op, Random

_IGNORED = Known(
    "refuses",
    "Paddle's LBFGS documents weight_decay and grad_clip and accepts several groups, but takes the "
    "same step without the first two, and updates only the last group. impl refuses them.",
)
_MAXIMIZE = Change("2.14", "accepts", "LBFGS has maximize.")
EMPTY_GROUP = Change(
    "2.14", "accepts", "LBFGS with an empty group only calls the closure. It used to fail."
)


_VALLEY, _RIPPLES = {"steepness": 100.0}, {"ripples": 5.0}
_ONE_SEARCH: dict[str, Any] = dict(max_iter=1, max_eval=26)
#: Starts and first lengths. Between them, their searches take every branch.
_SEARCHES = [(x, lr) for x in (-3.1, 0.3, 2.2, 9.0) for lr in (0.003, 0.4, 1.3, 7, 40)]


def _magnitudes(case: Case, trace: Trace) -> Arrays:
    """Dot products mix a vector's elements, so each is a sum of terms as large as the largest.
    One list holds differences of gradients, and ``ro`` and ``H_diag`` are ratios of those."""
    if "d/0" not in trace.values:
        return {}
    differences = "old_dirs/0" if "old_dirs/0" in trace.values else "old_yk/0"
    sizes = {name: np.abs(x).max(initial=0) for name, x in trace.values.items()}
    changes = np.abs(trace.values[differences]).max(axis=-1)
    gradient = max(sizes["prev_flat_grad/0"], sizes[differences])
    cancelled = gradient / changes[changes > 0].min(initial=gradient)
    return sizes | {differences: gradient} | {k: sizes[k] * cancelled for k in ("ro/0", "H_diag/0")}


def _op(op: str, rate: str, *refusals: tuple[str, str, Known | None, dict[str, Any]]) -> Op:
    """Each refusal is a name, the text that the error must have, and the arguments."""
    framework = op.partition(".")[0]

    def config(name: str, steps: int, **args: Any) -> Config:
        args = {rate if key == "lr" else key: x for key, x in args.items()}

        def build(dtype: str, random: Random) -> Case:
            start, feeds = inputs.network_data(random, steps, dtype)
            # One batch throughout: the curvature that it gathers is that of one function.
            feeds = {key: np.repeat(x[:1], steps, axis=0) for key, x in feeds.items()}
            return Case(op, f"{framework}.lbfgs", dtype, steps, args, start, feeds)

        return Config(name, build)

    def on(name: str, steps: int, feed: dict[str, float], start: Any, **args: Any) -> Config:
        """On another of `reference.drivers.optimizers.objective`'s functions."""

        def build(dtype: str, random: Random) -> Case:
            case = config(name, steps, **args).build(dtype, random)
            feeds = {key: np.full(steps, x, dtype) for key, x in feed.items()}
            return replace(case, start={"param/0": np.array(start, dtype)}, feeds=feeds)

        return Config(name, build)

    wolfe: dict[str, Any] = dict(line_search_fn="strong_wolfe", history_size=3)
    configs = [
        config("main", 3, lr=0.5, max_iter=2, history_size=3),
        config("defaults, for one iteration", 3, max_iter=1),
        *(
            config(f"strong Wolfe from {lr}", 2, lr=lr, max_iter=2, max_eval=20, **wolfe)
            for lr in (1, 0.01, 30)
        ),
        on("Rosenbrock, through negative curvature", 1, _VALLEY, [-1.2, 1], max_iter=7),
        on("Rosenbrock, strong Wolfe", 2, _VALLEY, [-1.2, 1], max_iter=2, max_eval=30, **wolfe),
        *(
            on(f"ripples, from {x} by {lr}", 1, _RIPPLES, [x], lr=lr, **_ONE_SEARCH, **wolfe)
            for x, lr in _SEARCHES
        ),
        # At (0, 0) the gradient is (−2, 0), so the slope along the first direction is −4.
        *(
            on(f"{name}={x}", 1, _VALLEY, [0, 0], lr=0.25, max_iter=1, **{name: x})
            for name, values in (("tolerance_grad", (2.0, 1.99)), ("tolerance_change", (4.0, 3.98)))
            for x in values
        ),
        config("a history of one", 1, lr=0.5, max_iter=4, max_eval=9, history_size=1),
        config("out of evaluations, with no search", 1, lr=0.5, max_iter=5, max_eval=3),
        config("out of evaluations", 2, lr=1e-3, max_iter=3, max_eval=2, **wolfe),
        config("gradient small enough", 2, tolerance_grad=10.0),
        config("change small enough", 2, lr=0.5, tolerance_change=0.02, history_size=5),
        *(
            Config(name, config("", 1, max_iter=1, **args).build, text, known)
            for name, text, known, args in refusals
        ),
    ]
    if framework == "torch":
        configs += [
            replace(config("maximize", 2, lr=0.1, max_iter=2, maximize=True), change=_MAXIMIZE),
            replace(
                config("maximize, strong Wolfe", 1, max_iter=1, max_eval=2, maximize=True, **wolfe),
                change=_MAXIMIZE,
            ),
            replace(config("an empty group", 1, groups=[{"params": []}]), change=EMPTY_GROUP),
        ]
    return Op(
        op,
        "optimizer",
        "L-BFGS",
        framework,
        configs,
        ["float64"],
        magnitudes=_magnitudes,
        halves=(),
    )


_GROUPS = {"groups": [{"params": [0]}, {"params": [1]}]}
_CLIP = {"grad_clip": {"$op": "paddle.nn.ClipGradByValue", "max": 1e-3}}

OPS = [
    _op(
        "torch.optim.LBFGS",
        "lr",
        ("lr=-0.1", "lr", None, {"lr": -0.1}),
        ("two groups", "param_groups", None, _GROUPS),
    ),
    _op(
        "paddle.optimizer.LBFGS",
        "learning_rate",
        ("weight_decay", "weight_decay", _IGNORED, {"weight_decay": 0.5}),
        ("grad_clip", "grad_clip", _IGNORED, _CLIP),
        ("two groups", "one group", _IGNORED, _GROUPS),
    ),
]
