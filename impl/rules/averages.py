"""Moving averages, ρ·average + (1 − ρ)·x, in the three forms that the frameworks compute.

On finite numbers they agree up to rounding. They diverge once a value is infinite, which one form
keeps and another turns into NaN. So each rule names the form that its framework uses.
"""

from collections.abc import Callable
from typing import TypeAlias

from impl.engine.ops import X

Average: TypeAlias = Callable[[X, X, X, X], X]


def blend(average: X, x: X, keep: X, mix: X) -> X:
    return keep * average + mix * x


def approach(average: X, x: X, keep: X, mix: X) -> X:
    return average + mix * (x - average)


def lerp(average: X, x: X, keep: X, mix: X) -> X:
    """torch's form: `approach`, computed from whichever of its two ends is nearer to the result."""
    if mix < 0.5:
        return approach(average, x, keep, mix)
    return x - keep * (x - average)


def weights(rho: float) -> dict[str, float]:
    """The coefficients ``keep`` and ``mix`` of an average that decays by ρ."""
    return {"keep": rho, "mix": 1 - rho}
