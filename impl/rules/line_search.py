"""A step length that meets the strong Wolfe conditions.

Nocedal and Wright, "Numerical Optimization", algorithms 3.5 and 3.6, with the safeguards of
Schmidt's minFunc, which torch and Paddle follow.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from impl.operands import Array

_DECREASE, _CURVATURE, _SMALLEST_CHANGE = 1e-4, 0.9, 1e-9


class Probe(NamedTuple):
    """The function at a distance ``t`` along the direction."""

    t: Any
    loss: float
    grad: Array
    slope: Any


@np.errstate(all="ignore")
def _cubic_minimum(p: Probe, q: Probe, low: Any, high: Any) -> Any:
    """The minimum, within the bounds, of the cubic that has the two probes' values and slopes."""
    bend = p.slope + q.slope - 3 * (p.loss - q.loss) / (p.t - q.t)
    discriminant = bend**2 - p.slope * q.slope
    if not discriminant >= 0:
        return (low + high) / 2
    near, far = (p, q) if p.t <= q.t else (q, p)
    root = np.sqrt(discriminant)
    share = (far.slope + root - bend) / (far.slope - near.slope + 2 * root)
    return min(max(far.t - (far.t - near.t) * share, low), high)


def strong_wolfe(
    probe: Callable[[Any], Probe], origin: Probe, t: Any, reach: Any, budget: int
) -> Probe:
    """The best probe found with at most ``budget`` evaluations after the first.

    ``reach`` is the largest magnitude of any element of the search direction.
    """

    def too_high(p: Probe) -> bool:
        return bool(p.loss > origin.loss + _DECREASE * p.t * origin.slope)

    def flat(p: Probe) -> bool:
        return bool(abs(p.slope) <= -_CURVATURE * origin.slope)

    # Go further and further, until a minimum lies between the last two probes.
    before, now = origin, probe(t)
    for used in range(budget + 1):
        if used == budget:
            return origin if origin.loss <= now.loss else now
        if too_high(now) or (used > 1 and now.loss >= before.loss):
            break
        if flat(now):
            return now
        if now.slope >= 0:
            break
        further = _cubic_minimum(before, now, now.t + 0.01 * (now.t - before.t), now.t * 10)
        before, now = now, probe(further)

    # Close in on it, keeping a tenth of the interval away from its ends if they stall.
    ends, stalled = [before, now], False
    best = 0 if before.loss <= now.loss else 1
    for _ in range(used, budget):
        low, high = sorted(end.t for end in ends)
        if (high - low) * reach < _SMALLEST_CHANGE:
            break
        t, margin = _cubic_minimum(ends[0], ends[1], low, high), 0.1 * (high - low)
        cramped = min(high - t, t - low) < margin
        if cramped and (stalled or not low < t < high):
            t, cramped = high - margin if abs(t - high) < abs(t - low) else low + margin, False
        now, stalled = probe(t), cramped
        if too_high(now) or now.loss >= ends[best].loss:
            ends[1 - best] = now
            best = 0 if ends[0].loss <= ends[1].loss else 1
        elif flat(now):
            return now
        else:
            if now.slope * (ends[1 - best].t - ends[best].t) >= 0:
                ends[1 - best] = ends[best]
            ends[best] = now
    return ends[best]
