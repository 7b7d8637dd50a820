"""LAMB (You et al., "Large Batch Optimization for Deep Learning", 2020).

The moments m and v and their bias corrections are Adam's:

    m ← β₁·m + (1 − β₁)·g
    v ← β₂·v + (1 − β₂)·g²
    m̂ = m / (1 − β₁ᵗ)
    v̂ = v / (1 − β₂ᵗ)
"""

from impl.engine import Rule
from impl.engine.ops import X, like, sqrt, square
from impl.engine.stages import StagedRule, Total, stage
from impl.rules.adam import descend, from_powers
from impl.rules.averages import Average, approach, blend


def _lamb(lr: float, decay: float = 0.0, adapts: float = 1.0, **adam: float) -> dict[str, float]:
    return dict(from_powers(1.0, **adam), lr=lr, decay=decay, adapts=adapts)


def _update(w: X, m: X, v: X, rate: X, epsilon: X, decay: X) -> X:
    return descend(-decay * w if decay else like(w, 0), m, v, rate, epsilon)


def _trust_ratio(weight: X, size: X) -> X:
    """‖w‖ / ‖update‖, or 1 if either is 0."""
    return weight / size if weight > 0 and size > 0 else like(weight, 1)


def _averaging(average: Average) -> Rule:
    @stage("m", "v", Total("weights"), Total("updates"))
    def measure(
        w: X,
        g: X,
        m: X,
        v: X,
        /,
        rate: X,
        epsilon: X,
        decay: X,
        keep1: X,
        mix1: X,
        keep2: X,
        mix2: X,
    ) -> tuple[X, ...]:
        m, v = average(m, g, keep1, mix1), average(v, square(g), keep2, mix2)
        update = _update(w, m, v, rate, epsilon, decay)
        return m, v, w * w, update * update

    @stage("w")
    def lamb(
        w: X, m: X, v: X, weights: X, updates: X, /, lr: X, rate: X, epsilon: X, decay: X, adapts: X
    ) -> tuple[X]:
        """Each tensor's update u is rescaled by the trust ratio ‖w‖ / ‖u‖.

        The ratio is taken as 1 if either norm is 0.

            u = m̂ / (√v̂ + ε) + λ·w
            w ← w − lr·(‖w‖ / ‖u‖)·u

        Paddle has the weight decay λ inside u. Keras decays the weights before the step instead.
        """
        size = lr * _trust_ratio(sqrt(weights), sqrt(updates)) if adapts else lr
        return (w + size * _update(w, m, v, rate, epsilon, decay),)

    return StagedRule(_lamb, {"m": None, "v": None}, measure, lamb)


#: Keras decays the weights beforehand. Paddle's decay is part of the update that is rescaled.
lamb, blended_lamb = _averaging(approach), _averaging(blend)
