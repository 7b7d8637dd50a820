"""What an answer shows of a run that differs: where, the curve, and the input."""

from typing import Any

import numpy as np

from suites.core.log import Course, Log
from suites.core.replay import Divergence, Variant, blocks
from suites.core.spec import Spec


def where(spec: Spec, log: Log, found: Divergence) -> str:
    what = f"{found.column} ="
    if found.column == "param":
        what = "a learning rate of" if spec.schedules else "a weight of"
    return f"With {log.name}, expected {what} {found.expected:.9g}, got {found.observed:.9g}."


def curve(spec: Spec, log: Log, position: int, steps: int, dtype: str) -> dict[str, Any]:
    """The expected and the observed change of one element at each step, for the plot."""
    part = log.part(steps, [position])
    column = position if log.course.shapes else 0
    own = [block[0] for block in blocks(Variant(spec), part, dtype)]
    expected, observed, excess = (
        np.concatenate([getattr(b, name)[:, column] for b in own])
        for name in ("expected", "observed", "excess")
    )
    before = 0 if spec.schedules else part.params[:-1, column]
    with np.errstate(all="ignore"):
        return dict(
            steps=np.arange(len(expected)) + own[0].first,
            expected=expected - before,
            observed=observed - before,
            excess=excess,
            rates=spec.schedules,
        )


def as_input(spec: Spec, log: Log) -> dict[str, Any]:
    given: dict[str, Any] = {"settings": {name: log.settings[name] for name in sorted(log.chosen)}}
    if log.course != Course():
        parts = {name: x for name, x in vars(log.course).items() if x}
        given |= {name: sorted(x) if isinstance(x, set) else x for name, x in parts.items()}
    if spec.schedules:
        return given | {"step": len(log.grads)}
    given |= {"param": log.params[0].tolist(), "grads": log.grads.tolist()}
    return given | ({} if log.rates is None else {"lr": log.rates.tolist()})
