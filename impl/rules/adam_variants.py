"""This is a variant of Adam. The first moment m is a moving average of the gradient, and the second
moment v measures the gradient's size. A hat marks the bias correction, which follows the update:

    m ← β₁·m + (1 − β₁)·g
    m̂ = m / (1 − β₁ᵗ)
    v̂ = v / (1 − β₂ᵗ)

With Nesterov momentum, m̂ looks one step ahead:

    m̂ = β₁·m / (1 − β₁ᵗ⁺¹)
        + (1 − β₁)·g / (1 − β₁ᵗ)
"""

from impl.engine import rule
from impl.engine.ops import X, like, maximum, select, sign, square
from impl.rules.adam import descend, from_powers
from impl.rules.averages import blend, weights


def _rooted(eps_root: float, **adam: float) -> dict[str, float]:
    return dict(from_powers(**adam), root=eps_root * (1 - adam["beta2_power"]))


def looking_ahead(
    beta: float, power: float, next_power: float, nesterov: float
) -> dict[str, float]:
    """The coefficients of m and g in (1 − β₁ᵗ)·m̂."""
    old = select(nesterov != 0, beta * (1 - power) / (1 - next_power), 1.0)
    return dict(old=old, new=select(nesterov != 0, 1 - beta, 0.0))


def _ahead(next_power: float, nesterov: float, **others: float) -> dict[str, float]:
    ahead = looking_ahead(others["beta1"], others["beta1_power"], next_power, nesterov)
    return dict(_rooted(**others), **ahead, floor=others["eps_root"])


def _general(adapts: float, **others: float) -> dict[str, float]:
    return dict(_ahead(**others), adapts=adapts, plain=others["lr"] / (1 - others["beta1_power"]))


@rule(_general, fades=True)
def general_adam(
    w: X,
    g: X,
    m: X,
    v: X,
    /,
    rate: X,
    epsilon: X,
    root: X,
    keep1: X,
    mix1: X,
    keep2: X,
    mix2: X,
    old: X,
    new: X,
    adapts: X,
    plain: X,
) -> tuple[X, ...]:
    """The second moment is Adam's.

    A second epsilon, ε̄, is added inside the square root:

        v ← β₂·v + (1 − β₂)·g²
        w ← w − lr·m̂ / (√(v̂ + ε̄) + ε)

    RAdam multiplies lr by its rectification term. In its first steps, it does not divide by v̂:

        w ← w − lr·m̂
    """
    m, v = blend(m, g, keep1, mix1), blend(v, square(g), keep2, mix2)
    ahead = blend(m, g, old, new) if new else m
    return descend(w, ahead, v + root, rate, epsilon) if adapts else w - plain * ahead, m, v


@rule(_ahead)
def belief(
    w: X,
    g: X,
    m: X,
    v: X,
    /,
    rate: X,
    epsilon: X,
    floor: X,
    keep1: X,
    mix1: X,
    keep2: X,
    mix2: X,
    old: X,
    new: X,
) -> tuple[X, ...]:
    """AdaBelief (Zhuang et al., "AdaBelief Optimizer", 2020).

    The second moment tracks the gradient's deviation from m, and gains a second epsilon, ε̄, at
    each step:

        v ← β₂·v + (1 − β₂)·(g − m)² + ε̄
        w ← w − lr·m̂ / (√v̂ + ε)
    """
    m = blend(m, g, keep1, mix1)
    v = blend(v, (g - m) * (g - m), keep2, mix2) + floor
    return descend(w, blend(m, g, old, new), v, rate, epsilon), m, v


@rule(_rooted)
def yogi(
    w: X, g: X, m: X, v: X, /, rate: X, epsilon: X, root: X, keep1: X, mix1: X, mix2: X
) -> tuple[X, ...]:
    """Yogi (Zaheer et al., "Adaptive Methods for Nonconvex Optimization", 2018).

    The second moment moves towards g² by an amount that does not depend on its own size:

        v ← v − (1 − β₂)·sign(v − g²)·g²
        w ← w − lr·m̂ / (√(v̂ + ε̄) + ε)
    """
    m, v = blend(m, g, keep1, mix1), v - mix2 * sign(v - square(g)) * square(g)
    return descend(w, m, v + root, rate, epsilon), m, v


def _corrected_first(beta2_power: float, **others: float) -> dict[str, float]:
    return dict(_rooted(**others, beta2_power=0.0), scale=1 / (1 - beta2_power))


@rule(_corrected_first, fades=True)
def corrected_amsgrad(
    w: X,
    g: X,
    m: X,
    v: X,
    v_max: X,
    /,
    rate: X,
    epsilon: X,
    root: X,
    scale: X,
    keep1: X,
    mix1: X,
    keep2: X,
    mix2: X,
) -> tuple[X, ...]:
    """optax's AMSGrad keeps the largest v̂ so far.

    The other frameworks take the maximum before the bias correction.

        v ← β₂·v + (1 − β₂)·g²
        v_max ← max(v_max, v̂)
        w ← w − lr·m̂ / (√(v_max + ε̄) + ε)
    """
    m, v = blend(m, g, keep1, mix1), blend(v, square(g), keep2, mix2)
    v_max = maximum(v_max, scale * v)
    return descend(w, m, v_max + root, rate, epsilon), m, v, v_max


def _with_a_third(beta3: float, share: float, **others: float) -> dict[str, float]:
    third = weights(beta3)
    share = share * (1 - others["beta1_power"])
    return dict(_rooted(**others), keep3=third["keep"], mix3=third["mix"], share=share)


@rule(_with_a_third, fades=True)
def ademamix(
    w: X,
    g: X,
    m: X,
    slow: X,
    v: X,
    /,
    rate: X,
    epsilon: X,
    root: X,
    share: X,
    keep1: X,
    mix1: X,
    keep2: X,
    mix2: X,
    keep3: X,
    mix3: X,
) -> tuple[X, ...]:
    """AdEMAMix (Pagliardini, Ablin and Grangier, "The AdEMAMix Optimizer", 2024).

    It adds a slow moving average s of the gradient, which has no bias correction:

        s ← β₃·s + (1 − β₃)·g
        v ← β₂·v + (1 − β₂)·g²
        w ← w − lr·(m̂ + α·s) / (√(v̂ + ε̄) + ε)
    """
    m, slow = blend(m, g, keep1, mix1), blend(slow, g, keep3, mix3)
    v = blend(v, square(g), keep2, mix2)
    return descend(w, m + share * slow, v + root, rate, epsilon), m, slow, v


@rule(lambda is_first, **others: dict(_with_a_third(**others), is_first=is_first))
def adan(
    w: X,
    g: X,
    m: X,
    d: X,
    v: X,
    last: X,
    /,
    rate: X,
    epsilon: X,
    root: X,
    share: X,
    keep1: X,
    mix1: X,
    keep2: X,
    mix2: X,
    keep3: X,
    mix3: X,
    is_first: X,
) -> tuple[X, ...]:
    """Adan (Xie et al., "Adan", 2022).

    It also averages the change Δ in the gradient, which is 0 at the first step:

        Δ = g − g_previous
        d ← β₃·d + (1 − β₃)·Δ
        d̂ = d / (1 − β₃ᵗ)
        v ← β₂·v + (1 − β₂)·(g + (1 − β₃)·Δ)²
        u = m̂ + (1 − β₃)·d̂
        w ← w − lr·u / (√(v̂ + ε̄) + ε)

    The paper and optax swap the names of β₂ and β₃, so optax's b2 is the β₃ here.
    """
    change = select(is_first != 0, like(g, 0), g - last)
    m, d = blend(m, g, keep1, mix1), blend(d, change, keep3, mix3)
    ahead = g + mix3 * change
    v = blend(v, ahead * ahead, keep2, mix2)
    return descend(w, m + share * d, v + root, rate, epsilon), m, d, v, g
