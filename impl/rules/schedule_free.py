"""Schedule-free AdamW (Defazio et al., "The Road Less Scheduled", 2024)."""

from impl.engine import modifier, rule
from impl.engine.ops import X, select, sqrt, square
from impl.rules.adam import descend, moments
from impl.rules.averages import approach, blend


def _schedule_free(
    lr: float,
    beta1: float,
    beta2: float,
    epsilon: float,
    beta2_power: float,
    warmup: float,
    t: float,
) -> dict[str, float]:
    root = sqrt(1 - beta2_power)
    warm = t / select(t < warmup, warmup, t)
    return dict(
        moments(beta1, beta2),
        rate=lr * warm * root,
        epsilon=epsilon * root,
        old=1 - 1 / t,
        new=1 / t,
    )


def mean_iterate(w: X, z: X, keep: X, mix: X) -> X:
    """Solve w = β₁·x + (1 − β₁)·z for x."""
    return (w - mix * z) / keep


def next_weight(x: X, z: X, old: X, new: X, keep1: X, mix1: X) -> X:
    """w, once z has been added to the mean x."""
    return blend(blend(x, z, old, new), z, keep1, mix1)


@modifier()
def following(w: X, g: X, z: X, /, old: X, new: X, keep1: X, mix1: X) -> tuple[X, X, X]:
    """z takes the step g, and g becomes the change that this makes to w."""
    x, z = mean_iterate(w, z, keep1, mix1), z + g
    return w, next_weight(x, z, old, new, keep1, mix1) - w, z


@rule(_schedule_free)
def schedule_free(
    w: X,
    g: X,
    z: X,
    v: X,
    /,
    rate: X,
    epsilon: X,
    keep1: X,
    mix1: X,
    keep2: X,
    mix2: X,
    old: X,
    new: X,
) -> tuple[X, ...]:
    """The iterate z takes RMSprop's step, x is the mean of all z, and w lies between the two.

    The mean x is not stored, but is recovered from w and z. The step size α warms up over W steps:

        x = (w − (1 − β₁)·z) / β₁
        v ← β₂·v + (1 − β₂)·g²
        α = lr·t / max(t, W)
        z ← z − α·g / (√(v / (1 − β₂ᵗ)) + ε)
        x ← (1 − 1/t)·x + z / t
        w ← β₁·x + (1 − β₁)·z
    """
    x = mean_iterate(w, z, keep1, mix1)
    v = approach(v, square(g), keep2, mix2)
    z = descend(z, g, v, rate, epsilon)
    return next_weight(x, z, old, new, keep1, mix1), z, v
